//! The option `command`, which stands in the place of a location.

use super::{BucketRef, Protocol};
use crate::definition::Location;

pub static PROTOCOL: Protocol = Protocol {
    roles: Some(["pg_execute_server_program"; 2]),
    ..Protocol::piped(&[], |_, _| unreachable!("no scheme names a command"))
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Command {
    pub text: String,
    /// It is declared `ON COORDINATOR`, and not on segments.
    pub is_coordinators: bool,
}

impl Command {
    /// What messages call any command, as its text may hold a password.
    pub const URL: &str = "command";

    pub(in crate::definition) fn into_location(self) -> Location {
        Location {
            bucket: BucketRef::Command(self),
            is_vendors: true,
            url_root: Self::URL.to_owned(),
            prefix: String::new(),
            glob: None,
        }
    }
}
