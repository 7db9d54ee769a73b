//! The servers of the stores that are not S3, all on loopback.

mod azurite;
mod google;
mod gpfdist;
mod relay;
mod sftp;
mod web;

pub use azurite::Azurite;
pub use google::Google;
pub use gpfdist::{ClientIdentity, Gpfdist, Mishap};
pub use relay::Relay;
pub use sftp::{KeyPair, SftpServer};
pub use web::{Ask, Reply, Web};
