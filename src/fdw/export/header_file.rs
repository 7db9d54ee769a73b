//! `fileheader`: an export's header, taken from the first line of another object.

use bucket_engine::definition::Selection;
use bucket_engine::files::Narrowing;
use bucket_engine::{Error, SqlState};

use crate::fdw::catalog::Table;
use crate::pg::Oid;
use crate::pg::runtime::error::{OrRaise, notify, raise};
use crate::pg::runtime::wait::block_on;

const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Without its line end. It takes the rights of a table that reads the object.
pub fn read(mut reader: Table, name: &str, user: Oid) -> Vec<u8> {
    let definition = &mut reader.definition;
    definition.write = None;
    definition.selection = Selection {
        exact: true,
        include_hidden: true,
        ..Selection::default()
    };
    let key = &mut definition.locations[0].prefix;
    *key = match name.strip_prefix('/') {
        Some(absolute) => absolute.to_owned(),
        None => format!("{}{name}", &key[..key.rfind('/').map_or(0, |at| at + 1)]),
    };
    let mut objects = reader.objects(&reader.account(user), Narrowing::default(), notify);
    let object = objects.next().filter(|object| object.entry.size > 0);
    let Some(object) = object else {
        let message = format!("header file \"{name}\" is empty");
        raise(Error::new(SqlState::DATA_EXCEPTION, message));
    };
    let size = object.entry.size;
    let start = block_on(object.get_range(0..size.min(MAX_HEADER_BYTES))).or_raise();
    let line = start.split(|&byte| byte == b'\n').next().unwrap_or(&[]);
    if line.len() as u64 == MAX_HEADER_BYTES {
        let message = format!("the first line of \"{}\" is longer than 1 MB", object.url);
        raise(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    line.strip_suffix(b"\r").unwrap_or(line).to_vec()
}
