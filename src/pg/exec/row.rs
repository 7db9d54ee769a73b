//! A row as the executor holds it.

use pgrx::pg_sys::Datum;

/// Two arrays with a place for every column, dropped ones included.
pub struct Row<'a> {
    pub values: &'a mut [Datum],
    pub nulls: &'a mut [bool],
}

impl Row<'_> {
    #[inline]
    pub fn get(&self, index: usize) -> Option<Datum> {
        (!self.nulls[index]).then_some(self.values[index])
    }
    #[inline]
    pub fn set(&mut self, index: usize, value: Option<Datum>) {
        self.values[index] = value.unwrap_or(Datum::from(0));
        self.nulls[index] = value.is_none();
    }

    /// # Safety
    /// `slot` must be live, and nothing else may use its arrays meanwhile.
    #[inline]
    pub(in crate::pg) unsafe fn of_slot(slot: *mut pgrx::pg_sys::TupleTableSlot) -> Self {
        // SAFETY: both arrays have a place for each of the descriptor's attributes.
        unsafe {
            let width = (*(*slot).tts_tupleDescriptor).natts as usize;
            Self {
                values: std::slice::from_raw_parts_mut((*slot).tts_values, width),
                nulls: std::slice::from_raw_parts_mut((*slot).tts_isnull, width),
            }
        }
    }
}

/// Empties a slot, and marks it full if `fill` says that it made a row. This is `ExecClearTuple`
/// and `ExecStoreVirtualTuple`, which cannot throw, without the cost of a guard.
///
/// # Safety
/// As for [`Row::of_slot`].
#[inline]
pub(in crate::pg) unsafe fn refill(
    slot: *mut pgrx::pg_sys::TupleTableSlot,
    fill: impl FnOnce(&mut Row) -> bool,
) {
    // SAFETY: every kind of slot has `clear`, and can hold a virtual tuple.
    unsafe {
        (*(*slot).tts_ops).clear.unwrap_unchecked()(slot);
        let mut row = Row::of_slot(slot);
        if fill(&mut row) {
            (*slot).tts_nvalid = row.values.len() as i16;
            (*slot).tts_flags &= !(pgrx::pg_sys::TTS_FLAG_EMPTY as u16);
        }
    }
}

/// The arrays of a row that is in no slot.
pub struct RowBuffer {
    values: Vec<Datum>,
    nulls: Vec<bool>,
}

impl RowBuffer {
    /// All NULL.
    pub fn new(width: usize) -> Self {
        Self {
            values: vec![Datum::from(0); width],
            nulls: vec![true; width],
        }
    }

    /// With the first `count` values of another row.
    pub fn starting_with(&mut self, other: &Row, count: usize) -> Row<'_> {
        self.values[..count].copy_from_slice(&other.values[..count]);
        self.nulls[..count].copy_from_slice(&other.nulls[..count]);
        self.row()
    }

    pub fn row(&mut self) -> Row<'_> {
        Row {
            values: &mut self.values,
            nulls: &mut self.nulls,
        }
    }
}
