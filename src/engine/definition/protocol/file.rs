//! `file:///path`, and Greenplum's `file://host/path`, whose host means nothing on one node.

use super::{BucketRef, Parsed, Protocol, check_path, split_authority};
use crate::Result;
use crate::definition::parse::{Written, invalid_location, is_authority};

pub static PROTOCOL: Protocol = Protocol {
    roles: Some(["pg_read_server_files", "pg_write_server_files"]),

    ..Protocol::new(&["file"], parse)
};

fn parse(_: &Written, rest: &str) -> Result<Parsed> {
    let (host, path) = split_authority(rest)?;
    if !rest.contains('/') || !(host.is_empty() || is_authority(host)) {
        return Err(invalid_location("It names no absolute path.").with_hint("Write file:///path."));
    }
    check_path(path)?;
    Ok(Parsed::new(BucketRef::File, host, path))
}
