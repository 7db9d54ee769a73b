//! The listed objects of a load, each with the ledger's verdict on it.

use std::iter;

use bucket_engine::store::{Object, Packer};

use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::exec::sorter::Sorter;
use crate::pg::runtime::wait;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Loaded,
    Skipped,
    Changed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Loaded => "loaded",
            Self::Skipped => "skipped",
            Self::Changed => "changed",
        }
    }
}

pub struct Claim {
    pub object: Object,
    pub status: Status,
    /// Of its row in the ledger, if this load is to read it.
    pub version: Option<i64>,
}

/// In key order. They spill to a file, so there may be any number.
#[derive(Default)]
pub struct Claims {
    records: Spool,
    packer: Packer,
}

impl Claims {
    /// Each is skipped, until the ledger says otherwise.
    pub fn in_key_order(objects: impl Iterator<Item = Object>) -> Self {
        let (mut sorter, mut packer) = (Sorter::in_current_context(), Packer::default());
        for object in objects {
            let (key, bucket) = (object.key.as_bytes(), object.bucket.name().as_bytes());
            sorter.push(&[key, bucket, &packer.pack(&object)].join(&0));
        }
        let mut claims = Self::default();
        sorter.drain(|record| {
            let packed = record.splitn(3, |&byte| byte == 0).last();
            claims.push(&Claim {
                object: packer.unpack(packed.expect("a split has a piece")),
                status: Status::Skipped,
                version: None,
            });
        });
        claims
    }

    pub fn push(&mut self, claim: &Claim) {
        let mut record = Record::default();
        record
            .bytes(self.packer.pack(&claim.object))
            .number(claim.status as u64);
        record.number(claim.version.unwrap_or(0) as u64);
        self.records.push(&record.0);
    }

    pub fn iter(&self) -> impl Iterator<Item = Claim> {
        let mut cursor = Cursor::default();
        iter::from_fn(move || self.next(&mut cursor))
    }

    /// The next of those that this load is to read.
    pub fn next_granted(&self, cursor: &mut Cursor) -> Option<Claim> {
        iter::from_fn(|| self.next(cursor)).find(|claim| claim.version.is_some())
    }

    fn next(&self, cursor: &mut Cursor) -> Option<Claim> {
        wait::check_for_interrupts();
        let record = self.records.next(cursor)?;
        Some(self.read(&record).expect("a spooled claim is whole"))
    }

    fn read(&self, record: &[u8]) -> Option<Claim> {
        let mut fields = Fields(record);
        Some(Claim {
            object: self.packer.unpack(fields.bytes()?),
            status: [Status::Loaded, Status::Skipped, Status::Changed][fields.number()? as usize],
            version: Some(fields.number()? as i64).filter(|&version| version > 0),
        })
    }
}
