//! The callbacks of `ANALYZE`.

use std::ffi::c_int;

use pgrx::pg_sys;

use super::routine::Routine;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::row::{Row, RowBuffer};
use crate::pg::runtime::error::boundary;
use crate::pg::runtime::wait;

pub trait Analyzer {
    /// The size of the table's data, or `None` if it cannot be analyzed.
    fn bytes(relation: &Relation) -> Option<u64>;

    /// A function that fills in the next row, and is false at the end.
    fn rows(relation: &Relation) -> impl FnMut(&mut Row) -> bool;
}

impl Routine {
    pub fn analyzer<A: Analyzer>(mut self) -> Self {
        self.0.AnalyzeForeignTable = Some(analyze::<A>);
        self
    }
}

unsafe extern "C-unwind" fn analyze<A: Analyzer>(
    relation: pg_sys::Relation,
    sampler: *mut pg_sys::AcquireSampleRowsFunc,
    pages: *mut pg_sys::BlockNumber,
) -> bool {
    // SAFETY: the table is open, and the other two arguments are for the results.
    unsafe {
        let Some(bytes) = boundary(|| A::bytes(&Relation::describe(relation))) else {
            return false;
        };
        // pg_class holds the number as a signed integer.
        *pages = bytes
            .div_ceil(pg_sys::BLCKSZ.into())
            .clamp(1, i32::MAX as u64) as u32;
        *sampler = Some(sample::<A>);
        true
    }
}

/// Keeps a uniform sample of all the rows, by reservoir sampling.
unsafe extern "C-unwind" fn sample<A: Analyzer>(
    relation: pg_sys::Relation,
    _log_level: c_int,
    sample: *mut pg_sys::HeapTuple,
    capacity: c_int,
    total_rows: *mut f64,
    dead_rows: *mut f64,
) -> c_int {
    // SAFETY: the table is open, `sample` has `capacity` places, and each row is the table's.
    unsafe {
        boundary(|| {
            let described = Relation::describe(relation);
            let (mut next, mut buffer) = (A::rows(&described), RowBuffer::new(described.width));
            let (mut row, mut seen, capacity) = (buffer.row(), 0, capacity as u64);
            while next(&mut row) {
                wait::check_for_interrupts();
                let place = match seen < capacity {
                    true => seen,
                    false => {
                        pg_sys::pg_prng_uint64_range(&raw mut pg_sys::pg_global_prng_state, 0, seen)
                    }
                };
                if place < capacity {
                    let kept = sample.add(place as usize);
                    if seen >= capacity {
                        pg_sys::heap_freetuple(*kept);
                    }
                    *kept = pg_sys::heap_form_tuple(
                        (*relation).rd_att,
                        row.values.as_mut_ptr(),
                        row.nulls.as_mut_ptr(),
                    );
                }
                seen += 1;
            }
            (*total_rows, *dead_rows) = (seen as f64, 0.0);
            seen.min(capacity) as c_int
        })
    }
}
