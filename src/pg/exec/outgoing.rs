//! Copies rows out of slots into an outgoing batch, calling nothing for the common types.

use std::ffi::{CStr, c_char, c_int};
use std::{mem, slice};

use bucket_engine::definition::{ColumnType, TableDefinition, is_smalldatetime};
use bucket_engine::value::input::calendar::round_to_minute;
use bucket_engine::value::output::{Carrier, Packer, Rows};
use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::varlena;

use super::input::TypeInput;
use super::members::{Flaw, Packing, Shape};
use crate::pg::catalog::relation::Relation;
use crate::pg::runtime::error::{OrRaise, guard};
use crate::pg::runtime::memory::MemoryContext;

unsafe extern "C-unwind" {
    static mut extra_float_digits: c_int;
    static mut bytea_output: c_int;
    // These three do not throw, so they need no guard.
    fn slot_getsomeattrs_int(slot: *mut pg_sys::TupleTableSlot, count: c_int);
    fn pg_get_timezone_offset(zone: *const pg_sys::pg_tz, offset: *mut std::ffi::c_long) -> bool;
    fn pg_localtime(
        time: *const pg_sys::pg_time_t,
        zone: *const pg_sys::pg_tz,
    ) -> *mut pg_sys::pg_tm;
    fn OutputFunctionCall(function: *mut pg_sys::FmgrInfo, value: Datum) -> *mut c_char;
}

const BYTEA_OUTPUT_HEX: c_int = 1;
pub(super) const UUID_BYTES: usize = 16;
/// Of the buffer of a huge array.
const MOST_KEPT_BYTES: usize = 64 << 10;
const UNIX_SECONDS_IN_2000: i64 = 946_684_800;

/// A row of the table that a statement writes.
pub struct Slot<'a> {
    values: &'a [Datum],
    nulls: &'a [bool],
}

impl Slot<'_> {
    /// # Safety
    /// `slot` must hold a row for as long as the result lives.
    #[inline]
    pub(in crate::pg) unsafe fn new(slot: *mut pg_sys::TupleTableSlot) -> Self {
        // SAFETY: once deformed, a slot has a value and a flag for each attribute.
        unsafe {
            let count = (*(*slot).tts_tupleDescriptor).natts;
            if c_int::from((*slot).tts_nvalid) < count {
                slot_getsomeattrs_int(slot, count);
            }
            Self {
                values: slice::from_raw_parts((*slot).tts_values, count as usize),
                nulls: slice::from_raw_parts((*slot).tts_isnull, count as usize),
            }
        }
    }
}

/// Why a row cannot be written.
pub enum Unfit {
    /// This column is `NOT NULL`.
    Null(usize),
    TooLarge,
    /// Of this column's array or composite value.
    Members(usize, Flaw),
}

struct Outgoing {
    index: usize,
    carrier: Carrier,
    not_null: bool,
    is_padded: bool,
    is_to_minute: bool,
    /// A domain, which must allow the NULL that `empty_as_null` makes.
    domain: Option<TypeInput>,
    /// For [`Carrier::Printed`].
    output: Option<Box<pg_sys::FmgrInfo>>,
    /// For [`Carrier::Members`].
    shape: Option<Shape>,
}

impl Outgoing {
    fn is_empty_string(&self, bytes: &[u8]) -> bool {
        !matches!(self.carrier, Carrier::Bytea | Carrier::Members)
            && bytes.iter().all(|&byte| self.is_padded && byte == b' ')
    }
}

/// Made for one table, whose rows alone it may be given.
pub struct RowCopier {
    sources: Vec<Outgoing>,
    empty_as_null: bool,
    max_row_bytes: usize,
    /// The session's time zone when last seen, with its offset if it only ever had one.
    zone: (*const pg_sys::pg_tz, Option<i32>),
    packer: Packer,
    scratch: MemoryContext,
    _function_caches: MemoryContext,
}

impl RowCopier {
    pub fn new(relation: &Relation, table: &TableDefinition, max_row_bytes: usize) -> Self {
        let (function_caches, empty_as_null) = (MemoryContext::new(), table.empty_as_null);
        let carried = relation.attributes.iter().zip(Carrier::of_columns(table));
        let sources = carried.map(|(attribute, carrier)| Outgoing {
            index: attribute.index,
            carrier,
            not_null: attribute.column.not_null,
            is_padded: matches!(attribute.column.ty, ColumnType::Char { .. }),
            is_to_minute: is_smalldatetime(&attribute.options),
            domain: empty_as_null
                .then(|| TypeInput::new(attribute, None, false))
                .filter(TypeInput::has_constraints),
            output: (carrier == Carrier::Printed)
                .then(|| function_caches.run(|| output_function(attribute.type_oid))),
            shape: (carrier == Carrier::Members)
                .then(|| function_caches.run(|| Shape::new(attribute.type_oid))),
        });
        Self {
            sources: sources.collect(),
            empty_as_null,
            max_row_bytes,
            zone: (std::ptr::null(), None),
            packer: Packer::default(),
            scratch: MemoryContext::new(),
            _function_caches: function_caches,
        }
    }

    /// After an error, `rows` holds part of a row and is of no further use.
    #[inline]
    pub fn copy(&mut self, slot: &Slot, rows: &mut Rows) -> Result<(), Unfit> {
        let limit = rows.size() + Rows::CELL_BYTES * self.sources.len() + self.max_row_bytes;
        rows.make_room(0).or_raise();
        for (column, source) in self.sources.iter_mut().enumerate() {
            let datum = slot.values[source.index];
            let bytes = match source.carrier {
                _ if slot.nulls[source.index] => None,
                // SAFETY: the datum is of the column's type, and what is made of it stays in
                // `scratch` until the row is done.
                Carrier::Numeric | Carrier::Bytea | Carrier::Text => unsafe {
                    Some(detoasted(datum, &self.scratch))
                },
                Carrier::Uuid => {
                    // SAFETY: as above.
                    Some(unsafe { slice::from_raw_parts(datum.cast_mut_ptr(), UUID_BYTES) })
                }
                Carrier::Printed => source.output.as_deref_mut().map(|function| {
                    // SAFETY: as above.
                    unsafe { printed(function, datum, &self.scratch) }
                }),
                Carrier::Members => {
                    self.packer.0.clear();
                    self.packer.0.shrink_to(MOST_KEPT_BYTES);
                    let mut packing = Packing {
                        out: &mut self.packer,
                        scratch: &self.scratch,
                        max_bytes: self.max_row_bytes,
                    };
                    let shape = source.shape.as_mut().expect("it was made for this carrier");
                    // SAFETY: as above.
                    let packed = unsafe { packing.members(shape, datum) };
                    packed.map_err(|flaw| Unfit::Members(column, flaw))?;
                    Some(&self.packer.0[..])
                }
                Carrier::TimestampTz => {
                    let micros = datum.value() as i64;
                    rows.push_timestamptz(micros, zone_offset(&mut self.zone, micros));
                    continue;
                }
                _ if source.is_to_minute => {
                    rows.push_word(round_to_minute(datum.value() as i64) as u64);
                    continue;
                }
                _ => {
                    rows.push_word(datum.value() as u64);
                    continue;
                }
            };
            match bytes.filter(|bytes| !(self.empty_as_null && source.is_empty_string(bytes))) {
                Some(bytes) if rows.size() + bytes.len() > limit => return Err(Unfit::TooLarge),
                Some(bytes) => {
                    rows.make_room(bytes.len()).or_raise();
                    rows.push_carried(source.carrier, bytes);
                }
                None if source.not_null => return Err(Unfit::Null(column)),
                None => {
                    if let Some(domain) = &source.domain {
                        self.scratch.run(|| domain.check(None)).or_raise();
                    }
                    rows.push_null();
                }
            }
        }
        self.scratch.reset();
        Ok(())
    }
}

pub(super) fn output_function(type_oid: Oid) -> Box<pg_sys::FmgrInfo> {
    let (mut oid, mut is_varlena) = (Oid::INVALID, false);
    let mut function = Box::<pg_sys::FmgrInfo>::default();
    // SAFETY: catalog lookups that fill the variables given.
    unsafe {
        pg_sys::getTypeOutputInfo(type_oid, &raw mut oid, &raw mut is_varlena);
        pg_sys::fmgr_info(oid, &raw mut *function);
    }
    function
}

/// The contents of a value of variable length.
///
/// # Safety
/// `datum` must be such a value, and both it and what `scratch` holds must last for `'a`.
#[inline(always)]
pub(in crate::pg) unsafe fn detoasted<'a>(datum: Datum, scratch: &MemoryContext) -> &'a [u8] {
    let mut value = datum.cast_mut_ptr::<pg_sys::varlena>();
    // SAFETY: the header tells which form the value has.
    unsafe {
        if varlena::varatt_is_1b_e(value) || varlena::varatt_is_4b_c(value) {
            value = fetched(value, scratch);
        }
        varlena::varlena_to_byte_slice(value)
    }
}

/// Out of line, so that its guard costs the other values nothing.
///
/// # Safety
/// As for [`detoasted`].
#[inline(never)]
unsafe fn fetched(value: *mut pg_sys::varlena, scratch: &MemoryContext) -> *mut pg_sys::varlena {
    // SAFETY: passed on to the caller.
    scratch.run(|| unsafe { pg_sys::pg_detoast_datum_packed(value) })
}

/// The output function's text, in the styles that every session reads back exactly. The variables
/// are set directly, as going through the settings would cost more than the call.
///
/// # Safety
/// `datum` must be of the function's type, and what `scratch` holds must last for `'a`.
#[inline(never)]
pub(super) unsafe fn printed<'a>(
    function: &mut pg_sys::FmgrInfo,
    datum: Datum,
    scratch: &MemoryContext,
) -> &'a [u8] {
    struct Styles([c_int; 4]);
    impl Styles {
        fn swap(&mut self) {
            let variables = [
                &raw mut pg_sys::DateStyle,
                &raw mut pg_sys::IntervalStyle,
                &raw mut extra_float_digits,
                &raw mut bytea_output,
            ];
            for (variable, value) in variables.into_iter().zip(&mut self.0) {
                // SAFETY: only the backend's thread uses these variables.
                *value = unsafe { variable.replace(mem::take(value)) };
            }
        }
    }
    impl Drop for Styles {
        fn drop(&mut self) {
            self.swap();
        }
    }
    let mut styles = Styles([
        pg_sys::USE_ISO_DATES as c_int,
        pg_sys::INTSTYLE_POSTGRES as c_int,
        1,
        BYTEA_OUTPUT_HEX,
    ]);
    styles.swap();
    // SAFETY: an output function returns a C string or throws.
    unsafe {
        CStr::from_ptr(scratch.run(|| guard(|| OutputFunctionCall(function, datum)))).to_bytes()
    }
}

/// The offset of the session's time zone at a moment, in seconds east.
#[inline]
fn zone_offset(cache: &mut (*const pg_sys::pg_tz, Option<i32>), micros: i64) -> i32 {
    // SAFETY: the session always has a zone, and zones are never freed.
    unsafe {
        let zone = pg_sys::session_timezone.cast_const();
        if cache.0 != zone {
            let mut offset = 0;
            *cache = (
                zone,
                pg_get_timezone_offset(zone, &raw mut offset).then_some(offset as i32),
            );
        }
        cache.1.unwrap_or_else(|| {
            let seconds = micros.div_euclid(1_000_000) + UNIX_SECONDS_IN_2000;
            let local = pg_localtime(&raw const seconds, zone).as_ref();
            local.map_or(0, |local| local.tm_gmtoff as i32)
        })
    }
}
