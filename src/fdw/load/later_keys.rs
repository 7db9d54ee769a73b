//! The keys of the rows that came after an object's first bad one. A replay must not put an
//! earlier line over a later one, and by then only the bad rows are left of the object.

use std::collections::HashSet;

use super::matching::Matching;
use super::score::Shared;
use super::stage::Stage;
use crate::fdw::spool::{Fields, Record};
use crate::pg::exec::row::Row;

/// 16 MB in the ledger, until the next load.
const MOST: usize = 1 << 20;

#[derive(Clone)]
pub struct LaterKeys {
    columns: String,
    /// The hash of each key and the position of a line that had it, sorted. `None` stands for every key.
    lines: Option<Vec<[u64; 2]>>,
}

impl LaterKeys {
    /// Adds the object's staged rows to those that the score has of it.
    pub fn note(object: usize, stage: &Stage, matching: &Matching, score: &Shared) {
        let mut bad = HashSet::new();
        score.borrow().bad_rows.for_each(|tag, _| {
            bad.extend((tag.object == object && bad.len() <= MOST).then_some(tag.serial));
        });
        let Some(&first) = bad.iter().min() else {
            return;
        };
        let columns = columns(matching);
        let known = score.borrow_mut().objects[object].later_keys.take();
        let known = known.filter(|known| known.columns == columns);
        let (mut lines, mut rows) = (
            known.map_or(Some(Vec::new()), |known| known.lines),
            stage.reader(&(object..object + 1)),
        );
        while let Some(list) = &mut lines
            && let Some((_, serial)) = rows.next(stage, score)
        {
            if serial > first && !bad.contains(&serial) {
                match matching
                    .hash(&rows.buffer.row())
                    .filter(|_| list.len() < MOST)
                {
                    Some(hash) => list.push([hash, score.borrow_mut().position(serial)]),
                    None => lines = None,
                }
            }
        }
        lines.iter_mut().for_each(|lines| lines.sort_unstable());
        score.borrow_mut().objects[object].later_keys = Some(Self { columns, lines }.into());
    }

    /// Whether a row after this line may have had its key.
    pub fn has(&self, row: &Row, line: u64, matching: &Matching) -> bool {
        let is_known = |lines: &Vec<[u64; 2]>| {
            let hash = matching.hash(row).unwrap_or_default();
            let next = lines.get(lines.partition_point(|other| *other <= [hash, line]));
            next.is_some_and(|[other, _]| *other == hash)
        };
        self.columns == columns(matching) && self.lines.as_ref().is_none_or(is_known)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut record = Record::default();
        record.bytes(&self.columns);
        if let Some(lines) = &self.lines {
            record.bytes(Vec::from_iter(
                lines
                    .as_flattened()
                    .iter()
                    .flat_map(|number| number.to_le_bytes()),
            ));
        }
        record.0
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let columns = fields.text()?.to_owned();
        let pairs = |bytes: &[u8]| {
            let pairs = bytes.as_chunks::<8>().0.as_chunks::<2>().0.iter();
            pairs.map(|pair| pair.map(u64::from_le_bytes)).collect()
        };
        Some(Self {
            columns,
            lines: fields.bytes().map(pairs),
        })
    }
}

fn columns(matching: &Matching) -> String {
    Vec::from_iter(matching.key_names()).join(",")
}
