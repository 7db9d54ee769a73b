//! Greenplum's file server. It speaks HTTP/1.0, one request a connection, and compares some
//! headers' names in exact case, so its requests are written here and not by a library.

mod exchange;
mod read;
mod write;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use super::pipe::{Conduit, Content, Item, Pipe};
use super::{Account, Bucket};
use crate::definition::{AllowedLocation, GPFDIST_PORT, Gpfdist};
use crate::{Error, Result, SqlState};

#[derive(Clone, Debug)]
pub struct Server {
    account: Account,
    place: Gpfdist,
}

impl Server {
    pub fn new(account: &Account, place: &Gpfdist) -> Result<Self> {
        let server = Self {
            account: account.clone(),
            place: place.clone(),
        };
        let (host, definition) = (&place.authority, account.server());
        if !account.session().is_superusers {
            definition.check_host(host, Some(GPFDIST_PORT))?;
        }
        if definition.encrypt == Some(true) && !place.is_tls {
            let message =
                format!("host \"{host}\" is allowed on this server only with gpfdists://");
            return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
        }
        let bucket = server.bucket();
        (place.path.split(' ').filter(|path| !path.is_empty()))
            .try_for_each(|path| bucket.check_allowed(path))?;
        server.partners()?;
        Ok(server)
    }

    /// For the server's rules.
    fn bucket(&self) -> Bucket {
        let store = Pipe::new(&self.account, self.clone());
        Bucket::new(&self.account, Arc::new(store))
    }

    fn partners(&self) -> Result<Vec<Self>> {
        let checked = |place: &Gpfdist| {
            let partner = Self::new(&self.account, place)?;
            partner.bucket().check_writable(&place.path)?;
            Ok(partner)
        };
        self.place.partners.iter().map(checked).collect()
    }
}

#[async_trait]
impl Conduit for Server {
    fn name(&self) -> &str {
        &self.place.authority
    }

    fn url(&self) -> String {
        let Gpfdist {
            is_tls,
            authority,
            path,
            transform,
            ..
        } = &self.place;
        let scheme = if *is_tls { "gpfdists" } else { "gpfdist" };
        let fragment = transform.as_ref().map(|name| format!("#transform={name}"));
        format!(
            "{scheme}://{authority}/{path}{}",
            fragment.unwrap_or_default()
        )
    }

    fn is_named_by(&self, place: &AllowedLocation) -> bool {
        place.bucket.as_gpfdist().is_some_and(|named| {
            (named.is_tls, &named.authority) == (self.place.is_tls, &self.place.authority)
        })
    }

    fn receive(self: Arc<Self>) -> BoxStream<'static, Result<Item>> {
        read::items(self)
    }

    async fn send(&self, content: Content, is_in_doubt: &AtomicBool) -> Result<()> {
        let servers = Vec::from_iter([self.clone()].into_iter().chain(self.partners()?));
        write::send(&servers, content, is_in_doubt).await
    }
}
