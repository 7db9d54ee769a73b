//! Sorts byte strings within `work_mem` and the memory budget, spilling to PostgreSQL's temporary files.

use std::ptr;

use bucket_engine::memory::Reservation;
use pgrx::pg_sys::{self, Datum, Oid};

use super::outgoing::detoasted;
use crate::pg::compat;
use crate::pg::runtime::memory::{MemoryContext, run_in};

const BYTEA_LESS_THAN: Oid = Oid::from_u32(1957);

/// Each sort leaves most of the budget to the others, of which every partition may have one.
const BUDGET_DIVISOR: usize = 32;
const LEAST_KILOBYTES: usize = 64;

/// It must not outlive the memory context in which it was made; after an error, that frees it.
pub struct Sorter {
    memory: pg_sys::MemoryContext,
    /// Null until the first record.
    sort: *mut pg_sys::Tuplesortstate,
    reserved: Reservation,
}

impl Sorter {
    pub fn in_current_context() -> Self {
        Self {
            // SAFETY: only the backend's thread uses the variable.
            memory: unsafe { pg_sys::CurrentMemoryContext },
            sort: ptr::null_mut(),
            reserved: Reservation::default(),
        }
    }

    pub fn push(&mut self, record: &[u8]) {
        // SAFETY: the context is live, and the sort copies the value, which is then freed.
        unsafe {
            if self.sort.is_null() {
                let kilobytes = ((self.reserved.room() / BUDGET_DIVISOR) >> 10)
                    .min(pg_sys::work_mem as usize)
                    .max(LEAST_KILOBYTES);
                self.reserved.resize(kilobytes << 10);
                self.sort = run_in(self.memory, || {
                    pg_sys::tuplesort_begin_datum(
                        pg_sys::BYTEAOID,
                        BYTEA_LESS_THAN,
                        Oid::INVALID,
                        false,
                        kilobytes as i32,
                        ptr::null_mut(),
                        pg_sys::TUPLESORT_NONE as i32,
                    )
                });
            }
            let value =
                pg_sys::cstring_to_text_with_len(record.as_ptr().cast(), record.len() as i32);
            pg_sys::tuplesort_putdatum(self.sort, Datum::from(value), false);
            pg_sys::pfree(value.cast());
        }
    }

    /// Hands over the records in order, and ends the sort.
    pub fn drain(&mut self, mut each: impl FnMut(&[u8])) {
        let sort = std::mem::replace(&mut self.sort, ptr::null_mut());
        if sort.is_null() {
            return;
        }
        let mut scratch = MemoryContext::new();
        // SAFETY: each datum is a bytea that stays in `scratch` until `each` has returned.
        unsafe {
            pg_sys::tuplesort_performsort(sort);
            while let Some(datum) = scratch.run(|| compat::next_sorted_datum(sort)) {
                each(detoasted(datum, &scratch));
                scratch.reset();
            }
            pg_sys::tuplesort_end(sort);
        }
        self.reserved.resize(0);
    }
}
