//! Decodes ORC's protocol buffers, whose entries are far larger in memory than in the file.

use std::iter;

use orc_rust::proto::{StripeInformation, Type};
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::Result;
use crate::format::columnar::{damaged, limits};

const MAX_ENTRIES: usize = 500_000;

/// What a reader needs of a file's footer. Its statistics may hold strings that are not UTF-8,
/// which would fail the whole message.
#[derive(Message)]
pub struct Footer {
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<StripeInformation>,
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<Type>,
    #[prost(message, repeated, tag = "5")]
    pub metadata: Vec<UserItem>,
    #[prost(uint64, tag = "6")]
    pub number_of_rows: u64,
    /// Each column's, still encoded.
    #[prost(bytes = "vec", repeated, tag = "7")]
    pub statistics: Vec<Vec<u8>>,
    #[prost(uint32, tag = "9")]
    pub writer: u32,
    #[prost(bytes = "vec", optional, tag = "10")]
    pub encryption: Option<Vec<u8>>,
    #[prost(int32, tag = "11")]
    pub calendar: i32,
}

/// One of the writer's own keys, without its value.
#[derive(Message)]
pub struct UserItem {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
}

/// The number and bytes of each string or message in a message, up to the first damage.
pub fn entries(mut message: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    iter::from_fn(move || {
        loop {
            let (number, kind) = decode_key(&mut message).ok()?;
            if kind == WireType::LengthDelimited {
                let length = decode_varint(&mut message).ok()? as usize;
                return Some((number, message.split_off(..length)?));
            }
            skip_field(kind, number, &mut message, DecodeContext::default()).ok()?;
        }
    })
}

/// `what` names the message in an error.
pub fn decode<M: Message + Default>(what: &str, message: &[u8]) -> Result<M> {
    let count = entries(message).count();
    limits::check(what, count as u64, MAX_ENTRIES as u64, "entries")?;
    M::decode(message).map_err(|_| damaged(format!("{what} is not valid")))
}
