//! The listed objects of a load, each with the ledger's verdict on it.

use std::iter;

use bucket_engine::store::{Object, Packer};

use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::exec::sorter::Sorter;
use crate::pg::runtime::wait;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It would be read, but has not been claimed.
    Pending,
    Loaded,
    Skipped,
    Changed,
    Failed,
}

impl Status {
    const ALL: [Self; 5] = [
        Self::Pending,
        Self::Loaded,
        Self::Skipped,
        Self::Changed,
        Self::Failed,
    ];

    pub fn name(self) -> &'static str {
        ["pending", "loaded", "skipped", "changed", "failed"][self as usize]
    }
}

pub struct Claim {
    pub object: Object,
    pub status: Status,
    /// Of its row in the ledger, if this call is to read it.
    pub version: Option<i64>,
    /// The ledger has its key from another bucket or store.
    pub has_namesake: bool,
}

impl Claim {
    pub fn pending(object: Object) -> Self {
        Self {
            object,
            status: Status::Pending,
            version: None,
            has_namesake: false,
        }
    }
}

/// They spill to a file, so there may be any number.
#[derive(Default)]
pub struct Claims {
    records: Spool,
    packer: Packer,
}

impl Claims {
    /// All pending.
    pub fn in_key_order(objects: impl Iterator<Item = Object>) -> Self {
        let (mut sorter, mut packer) = (Sorter::in_current_context(), Packer::default());
        for object in objects {
            let (key, bucket) = (object.key.as_bytes(), object.bucket.name().as_bytes());
            sorter.push(&[key, bucket, &packer.pack(&object)].join(&0));
        }
        let mut claims = Self::default();
        sorter.drain(|record| {
            let packed = record.splitn(3, |&byte| byte == 0).last();
            claims.push(&Claim::pending(
                packer.unpack(packed.expect("a split has a piece")),
            ));
        });
        claims
    }

    /// Returns its offset.
    pub fn push(&mut self, claim: &Claim) -> u64 {
        let (mut record, offset) = (Record::default(), self.records.end());
        record
            .bytes(self.packer.pack(&claim.object))
            .number(claim.status as u64);
        record
            .number(claim.version.unwrap_or(0) as u64)
            .number(claim.has_namesake.into());
        self.records.push(&record.0);
        offset
    }

    pub fn iter(&self) -> impl Iterator<Item = Claim> {
        let mut cursor = Cursor::default();
        iter::from_fn(move || self.next(&mut cursor))
    }

    pub fn next(&self, cursor: &mut Cursor) -> Option<Claim> {
        wait::check_for_interrupts();
        let record = self.records.next(cursor)?;
        Some(self.read(&record).expect("a spooled claim is whole"))
    }

    fn read(&self, record: &[u8]) -> Option<Claim> {
        let mut fields = Fields(record);
        Some(Claim {
            object: self.packer.unpack(fields.bytes()?),
            status: Status::ALL[fields.number()? as usize],
            version: Some(fields.number()? as i64).filter(|&version| version > 0),
            has_namesake: fields.number()? != 0,
        })
    }
}
