//! Whose credentials a statement uses, and where it may do what with them.

use super::identity::Identity;
use super::{Bucket, Store};
use crate::definition::{AllowedLocation, Credentials, ServerDefinition};
use crate::{Error, Result, SqlState};

#[derive(Debug)]
pub(super) struct Access {
    pub identity: Identity,
    credentials: Credentials,
    writable_locations: Option<Vec<AllowedLocation>>,
    is_guest: bool,
}

impl Access {
    pub fn new(
        server: &ServerDefinition,
        credentials: &Credentials,
        is_guest: bool,
    ) -> Result<Self> {
        Ok(Self {
            identity: Identity::new(credentials)?,
            credentials: credentials.clone(),
            writable_locations: server.writable_locations.clone(),
            is_guest,
        })
    }
}

impl Store {
    /// From now on, requests carry these credentials, and write where `server` now allows.
    /// A guest uses credentials that are meant for everyone, on a server that is not its own.
    pub fn authorize(
        &self,
        server: &ServerDefinition,
        credentials: &Credentials,
        is_guest: bool,
    ) -> Result<()> {
        *self.0.access.lock() = Access::new(server, credentials, is_guest)?.into();
        Ok(())
    }
}

impl Bucket {
    /// Whether one may do the other's work, without lending it any right.
    pub fn has_same_access(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.store().access(), other.store().access());
        mine.credentials == theirs.credentials
            && mine.writable_locations == theirs.writable_locations
            && mine.is_guest == theirs.is_guest
    }

    /// Refuses a key, or a prefix to list, that lies outside the server's `allowed_locations`.
    /// Every request is checked; call this to fail before there is anything to send.
    pub fn check_allowed(&self, key: &str) -> Result<()> {
        match &self.server().allowed_locations {
            Some(places) if !self.lies_in(places, key) => Err(denied(format!(
                "location \"{}\" is not allowed on this server",
                self.url(key)
            ))
            .with_detail("It is outside the server's allowed_locations.")),
            _ => Ok(()),
        }
    }

    /// Refuses a key at which no object may be created.
    pub fn check_writable(&self, key: &str) -> Result<()> {
        self.check_allowed(key)?;
        match &self.store().access().writable_locations {
            Some(places) if !self.lies_in(places, key) => Err(denied(format!(
                "location \"{}\" is not writable on this server",
                self.url(key)
            ))
            .with_detail(match places.is_empty() {
                true => "The server is read-only: its writable_locations is empty.",
                false => "It is outside the server's writable_locations.",
            })),
            _ => Ok(()),
        }
    }

    /// Refuses a key whose object may not be replaced or deleted.
    pub fn check_replaceable(&self, key: &str) -> Result<()> {
        self.check_writable(key)?;
        let access = self.store().access();
        if !access.is_guest || access.writable_locations.is_some() {
            return Ok(());
        }
        let url = self.url(key);
        Err(denied(format!(
            "permission denied to replace or delete object \"{url}\""
        ))
        .with_detail(
            "The table uses the user mapping for PUBLIC, and its owner does not own the server.",
        )
        .with_hint("The server's owner can list the location in the option writable_locations."))
    }
}

fn denied(message: String) -> Error {
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
}
