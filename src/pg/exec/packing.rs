//! Some of a row's values as words, from which they can be used in place.

use std::{ptr, slice};

use pgrx::pg_sys::{self, Datum};

use super::outgoing::detoasted;
use super::row::Row;
use crate::pg::catalog::relation::Relation;
use crate::pg::runtime::memory::MemoryContext;

pub type Word = usize;

const WORD_BYTES: usize = size_of::<Word>();
const HEADER_BYTES: usize = 4;

/// For each run of as many columns as a word has bits: a word of NULL bits, and then each value.
pub struct Packer {
    columns: Vec<(usize, Storage)>,
    scratch: MemoryContext,
}

#[derive(Clone, Copy)]
enum Storage {
    ByValue,
    Fixed(usize),
    Varlena,
}

impl Packer {
    /// For the columns at these places.
    pub fn new(relation: &Relation, places: &[usize]) -> Self {
        let chosen = (relation.attributes.iter()).filter(|one| places.contains(&one.index));
        let columns = chosen.map(|attribute| {
            let (mut length, mut by_value) = (0, false);
            // SAFETY: a catalog lookup that fills the two variables.
            unsafe {
                pg_sys::get_typlenbyval(attribute.type_oid, &raw mut length, &raw mut by_value)
            };
            let storage = match usize::try_from(length) {
                _ if by_value => Storage::ByValue,
                Ok(length) => Storage::Fixed(length),
                Err(_) => Storage::Varlena,
            };
            (attribute.index, storage)
        });
        Self {
            columns: columns.collect(),
            scratch: MemoryContext::new(),
        }
    }

    /// Appends whole words. The row must be one of the relation's.
    pub fn pack(&mut self, row: &Row, out: &mut Vec<u8>) {
        for run in self.columns.chunks(Word::BITS as usize) {
            let nulls = (run.iter().rev()).fold(0, |bits, &(place, _)| {
                bits << 1 | Word::from(row.nulls[place])
            });
            out.extend(nulls.to_ne_bytes());
            for &(place, storage) in run.iter().filter(|(place, _)| !row.nulls[*place]) {
                let value = row.values[place];
                // SAFETY: the value is stored as its type says.
                unsafe {
                    match storage {
                        Storage::ByValue => out.extend(value.value().to_ne_bytes()),
                        Storage::Fixed(length) => {
                            out.extend(slice::from_raw_parts(value.cast_mut_ptr::<u8>(), length))
                        }
                        Storage::Varlena => {
                            let content = detoasted(value, &self.scratch);
                            let mut header = 0_u32;
                            pgrx::set_varsize_4b(
                                (&raw mut header).cast(),
                                (HEADER_BYTES + content.len()) as i32,
                            );
                            out.extend(header.to_ne_bytes());
                            out.extend(content);
                        }
                    }
                }
                out.resize(out.len().next_multiple_of(WORD_BYTES), 0);
            }
        }
        self.scratch.reset();
    }

    /// Fills every place of `row` from the start of `words`, which its values then point into.
    /// Returns how many it took.
    #[inline]
    pub fn unpack(&self, words: &[Word], row: &mut Row) -> usize {
        row.nulls.fill(true);
        let mut at = 0;
        for run in self.columns.chunks(Word::BITS as usize) {
            let nulls = words[at];
            at += 1;
            for (_, &(place, storage)) in run
                .iter()
                .enumerate()
                .filter(|(bit, _)| nulls >> bit & 1 == 0)
            {
                let start = ptr::from_ref(&words[at..]).cast::<Word>();
                let (value, bytes) = match storage {
                    Storage::ByValue => (Datum::from(words[at]), WORD_BYTES),
                    Storage::Fixed(length) => (start.into(), length),
                    // SAFETY: the word starts with the header that `pack` has made.
                    Storage::Varlena => (start.into(), unsafe {
                        pgrx::varsize_4b(ptr::from_ref(&words[at]).cast())
                    }),
                };
                row.set(place, Some(value));
                at += bytes.div_ceil(WORD_BYTES);
            }
        }
        at
    }
}
