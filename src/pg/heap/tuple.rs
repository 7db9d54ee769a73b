//! Forms heap tuples: the bytes of `heap_form_tuple`, in one pass.
//!
//! Like its callers, [`super::bulk`] and [`crate::pg::callbacks::scan_slot`], it calls PostgreSQL unguarded.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr;

use pgrx::pg_sys::{self, Datum, HeapTuple, HeapTupleData, HeapTupleHeaderData, TupleTableSlot};

use crate::pg::compat;

/// Tuples are laid end to end in pieces of this size, the largest that a memory context serves
/// without `malloc`. One that does not fit is left to PostgreSQL.
const SPACE_BYTES: usize = 8 << 10;
/// Holds a handle, and a header with the bitmap of 1,600 columns.
const LEAST_ROOM: usize = 256;
const MAX_ALIGN: usize = pg_sys::MAXIMUM_ALIGNOF as usize;
const HANDLE_BYTES: usize = size_of::<HeapTupleData>().next_multiple_of(MAX_ALIGN);
const HEADER_BYTES: usize = offset_of!(HeapTupleHeaderData, t_bits);
const LENGTH_BYTES: usize = 4;
/// The longest content that a one-byte length can describe.
const MAX_SHORT_BYTES: usize = 126;
/// The place of a tuple that is in no table.
const NOWHERE: pg_sys::ItemPointerData = pg_sys::ItemPointerData {
    ip_blkid: pg_sys::BlockIdData {
        bi_hi: u16::MAX,
        bi_lo: u16::MAX,
    },
    ip_posid: 0,
};

unsafe extern "C-unwind" {
    fn MemoryContextAllocZero(context: pg_sys::MemoryContext, size: usize) -> *mut u8;
    fn palloc0(size: usize) -> *mut u8;
    fn pfree(start: *mut u8);
    fn heap_form_tuple(
        descriptor: pg_sys::TupleDesc,
        values: *mut Datum,
        nulls: *mut bool,
    ) -> HeapTuple;
}

#[derive(Clone, Copy)]
enum Storage {
    Byte,
    Short,
    Word,
    Long,
    /// So many bytes, behind a pointer.
    Fixed(u16),
    Varlena {
        may_shorten: bool,
    },
}

#[derive(Clone, Copy)]
struct Column {
    storage: Storage,
    /// Its alignment, less one.
    mask: u8,
}

pub struct Former {
    descriptor: pg_sys::TupleDesc,
    /// `None` if a column or the platform is of a kind that only PostgreSQL forms.
    columns: Option<Vec<Column>>,
    required: Vec<usize>,
    /// The zeroed space that is left.
    next: Cell<*mut u8>,
    room: Cell<usize>,
    /// For the next tuple that is allocated by itself, going by the last.
    guessed_room: Cell<usize>,
}

impl Former {
    /// # Safety
    /// The descriptor must outlive the result.
    pub unsafe fn new(descriptor: pg_sys::TupleDesc) -> Self {
        // SAFETY: passed on to the caller.
        let attributes = unsafe { compat::attributes(descriptor) };
        let column = |attribute: &pg_sys::FormData_pg_attribute| {
            let storage = match (attribute.attbyval, attribute.attlen) {
                _ if cfg!(not(all(
                    target_endian = "little",
                    target_pointer_width = "64"
                ))) =>
                {
                    return None;
                }
                (true, 1) => Storage::Byte,
                (true, 2) => Storage::Short,
                (true, 4) => Storage::Word,
                (true, 8) => Storage::Long,
                (false, length @ 1..) => Storage::Fixed(length as u16),
                (false, -1) => Storage::Varlena {
                    may_shorten: attribute.attstorage as u8 != pg_sys::TYPSTORAGE_PLAIN,
                },
                _ => return None,
            };
            let alignment = match attribute.attalign as u8 {
                pg_sys::TYPALIGN_CHAR => 1,
                pg_sys::TYPALIGN_SHORT => pg_sys::ALIGNOF_SHORT,
                pg_sys::TYPALIGN_INT => pg_sys::ALIGNOF_INT,
                _ => pg_sys::ALIGNOF_DOUBLE,
            };
            Some(Column {
                storage,
                mask: alignment as u8 - 1,
            })
        };
        Self {
            descriptor,
            columns: attributes.iter().map(column).collect(),
            required: (0..attributes.len())
                .filter(|&index| attributes[index].attnotnull)
                .collect(),
            next: Cell::new(ptr::null_mut()),
            room: Cell::new(0),
            guessed_room: Cell::new(LEAST_ROOM),
        }
    }

    /// Whether a `NOT NULL` column is NULL.
    ///
    /// # Safety
    /// The slot must hold all the descriptor's columns.
    #[inline]
    pub unsafe fn lacks_required_value(&self, row: *mut TupleTableSlot) -> bool {
        // SAFETY: each index is that of a column.
        (self.required.iter()).any(|&index| unsafe { *(*row).tts_isnull.add(index) })
    }

    /// Call it when the context that [`Self::form`] was given is reset.
    pub fn forget_space(&self) {
        self.room.set(0);
    }

    /// The tuple lives in `memory`, and must not be freed by itself.
    ///
    /// # Safety
    /// The slot must hold all the descriptor's columns. Call it under a guard.
    #[inline]
    pub unsafe fn form(
        &self,
        row: *mut TupleTableSlot,
        memory: pg_sys::MemoryContext,
    ) -> HeapTuple {
        // SAFETY: `fill` is given zeroed, aligned space of the size that it is told.
        unsafe {
            let (values, nulls) = ((*row).tts_values, (*row).tts_isnull);
            if self.room.get() < SPACE_BYTES / 16 {
                self.next.set(MemoryContextAllocZero(memory, SPACE_BYTES));
                self.room.set(SPACE_BYTES);
            }
            let (start, room) = (self.next.get(), self.room.get());
            match self
                .columns
                .as_ref()
                .map(|columns| fill(columns, values, nulls, start, room))
            {
                Some(Ok(used)) => {
                    self.next.set(start.add(used));
                    self.room.set(room - used);
                    return start.cast();
                }
                Some(Err(spoiled)) => start.write_bytes(0, spoiled.min(room)),
                None => {}
            }
            let caller_memory = pg_sys::CurrentMemoryContext;
            pg_sys::CurrentMemoryContext = memory;
            let tuple = heap_form_tuple(self.descriptor, values, nulls);
            pg_sys::CurrentMemoryContext = caller_memory;
            tuple
        }
    }

    /// A tuple that is an allocation of its own in the current context.
    ///
    /// # Safety
    /// As for [`Self::form`].
    #[inline]
    pub unsafe fn form_alone(&self, row: *mut TupleTableSlot) -> HeapTuple {
        // SAFETY: passed on to the caller.
        unsafe {
            let (values, nulls) = ((*row).tts_values, (*row).tts_isnull);
            let tuple = (self.form_in_guessed_room(values, nulls))
                .unwrap_or_else(|| heap_form_tuple(self.descriptor, values, nulls));
            // A memory context rounds up to a power of two anyway.
            let size = HANDLE_BYTES + (*tuple).t_len as usize;
            let guess = (size + size / 4).next_power_of_two();
            self.guessed_room.set(guess.max(LEAST_ROOM));
            tuple
        }
    }

    #[inline]
    unsafe fn form_in_guessed_room(
        &self,
        values: *mut Datum,
        nulls: *mut bool,
    ) -> Option<HeapTuple> {
        let room = self.guessed_room.get();
        let columns = self.columns.as_ref().filter(|_| room <= SPACE_BYTES)?;
        // SAFETY: the space is zeroed and aligned, and has room for any header.
        unsafe {
            let start = palloc0(room);
            if fill(columns, values, nulls, start, room).is_err() {
                pfree(start);
                return None;
            }
            let tuple = &mut *start.cast::<HeapTupleData>();
            tuple.t_self = NOWHERE;
            (*tuple.t_data).t_ctid = NOWHERE;
            (*tuple.t_data).t_choice.t_datum = pg_sys::DatumTupleFields {
                datum_len_: (tuple.t_len << 2) as i32,
                datum_typmod: (*self.descriptor).tdtypmod,
                datum_typeid: (*self.descriptor).tdtypeid,
            };
            Some(tuple)
        }
    }
}

/// Writes a tuple's handle, header and data at `start`, and returns how many bytes that took.
/// Gives up, with how many it has touched, if they do not fit or a value is toasted.
///
/// # Safety
/// The arrays must hold a value for each column, and `start` be `room` aligned, zeroed bytes,
/// enough for the handle and any header.
#[inline]
unsafe fn fill(
    columns: &[Column],
    values: *const Datum,
    nulls: *const bool,
    start: *mut u8,
    room: usize,
) -> Result<usize, usize> {
    // SAFETY: each write follows a test that it ends within `room`. Offsets align as addresses do.
    unsafe {
        let nulls = std::slice::from_raw_parts(nulls, columns.len());
        let has_null = nulls.iter().fold(false, |any, &is_null| any | is_null);
        let bitmap_bytes = if has_null {
            columns.len().div_ceil(8)
        } else {
            0
        };
        let header_bytes = (HEADER_BYTES + bitmap_bytes).next_multiple_of(MAX_ALIGN);
        let mut flags = if has_null { pg_sys::HEAP_HASNULL } else { 0 };
        let mut end = HANDLE_BYTES + header_bytes;
        for (index, (column, &is_null)) in columns.iter().zip(nulls).enumerate() {
            if is_null {
                continue;
            }
            if has_null {
                *start.add(HANDLE_BYTES + HEADER_BYTES + index / 8) |= 1 << (index % 8);
            }
            let value = *values.add(index);
            let mask = usize::from(column.mask);
            let at = (end + mask) & !mask;
            if at + MAX_ALIGN > room {
                return Err(end);
            }
            let (mut at, mut source, mut length) = match column.storage {
                Storage::Fixed(length) => (at, value.cast_mut_ptr::<u8>(), usize::from(length)),
                Storage::Varlena { .. } => (at, value.cast_mut_ptr::<u8>(), 0),
                by_value => {
                    let (bits, place) = (value.value(), start.add(at));
                    end = at
                        + match by_value {
                            Storage::Byte => put(place, bits as u8),
                            Storage::Short => put(place, bits as u16),
                            Storage::Word => put(place, bits as u32),
                            _ => put(place, bits as u64),
                        };
                    continue;
                }
            };
            if let Storage::Varlena { may_shorten } = column.storage {
                flags |= pg_sys::HEAP_HASVARWIDTH;
                match *source {
                    // Stored elsewhere, or expanded.
                    1 => return Err(end),
                    short if short & 1 == 1 => (at, length) = (end, usize::from(short >> 1)),
                    first => {
                        length = (source.cast::<u32>().read_unaligned() >> 2) as usize;
                        let (content, is_compressed) = (length - LENGTH_BYTES, first & 2 != 0);
                        if may_shorten && !is_compressed && content <= MAX_SHORT_BYTES {
                            *start.add(end) = ((content + 1) << 1 | 1) as u8;
                            end += 1;
                            (at, source, length) = (end, source.add(LENGTH_BYTES), content);
                        }
                    }
                }
            }
            if at + length > room {
                return Err(end);
            }
            ptr::copy_nonoverlapping(source, start.add(at), length);
            end = at + length;
        }
        let header = start.add(HANDLE_BYTES).cast::<HeapTupleHeaderData>();
        (*header).t_infomask = flags as u16;
        (*header).t_infomask2 = columns.len() as u16;
        (*header).t_hoff = header_bytes as u8;
        let tuple = start.cast::<HeapTupleData>();
        (*tuple).t_len = (end - HANDLE_BYTES) as u32;
        (*tuple).t_data = header;
        Ok(end.next_multiple_of(MAX_ALIGN))
    }
}

/// Returns the value's size.
#[inline]
unsafe fn put<T>(place: *mut u8, value: T) -> usize {
    // SAFETY: the caller has checked that there is room.
    unsafe { place.cast::<T>().write_unaligned(value) };
    size_of::<T>()
}
