//! Forms heap tuples: the bytes of `heap_form_tuple`, in one pass.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr;

use pgrx::pg_sys::{self, Datum, HeapTuple, HeapTupleData, HeapTupleHeaderData, TupleTableSlot};

use crate::pg::compat;
use crate::pg::exec::plan::{Field, descriptor};
use crate::pg::exec::row::Row;
use crate::pg::runtime::error::guard;
use crate::pg::runtime::memory::MemoryContext;

/// The largest that a memory context serves without `malloc`.
const SPACE_BYTES: usize = 8 << 10;
/// [`Tuples`] are laid end to end in pieces of this size. One that does not fit is left to PostgreSQL.
const PIECE_BYTES: usize = 64 << 10;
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
    fn heap_deform_tuple(
        tuple: HeapTuple,
        descriptor: pg_sys::TupleDesc,
        values: *mut Datum,
        nulls: *mut bool,
    );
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

    /// A tuple that is an allocation of its own in the current context.
    ///
    /// # Safety
    /// The slot must hold all the descriptor's columns. It calls PostgreSQL unguarded.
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

/// Tuples that go all at once.
#[derive(Default)]
pub struct Tuples {
    pieces: Vec<Box<[u64]>>,
    /// How many of them are in use.
    used: usize,
    /// The zeroed space that is left in the last of those.
    room: usize,
    others: Option<MemoryContext>,
}

impl Tuples {
    /// # Safety
    /// The arrays must hold a value for each of the former's columns.
    #[inline]
    pub(super) unsafe fn form(
        &mut self,
        former: &Former,
        values: *mut Datum,
        nulls: *mut bool,
    ) -> HeapTuple {
        if self.room < PIECE_BYTES / 32 {
            self.add_piece();
        }
        // SAFETY: `fill` is given zeroed, aligned space of the size that it is told.
        unsafe {
            let start = self.pieces[self.used - 1]
                .as_mut_ptr()
                .cast::<u8>()
                .add(PIECE_BYTES - self.room);
            match (former.columns.as_ref())
                .map(|columns| fill(columns, values, nulls, start, self.room))
            {
                Some(Ok(used)) => {
                    self.room -= used;
                    return start.cast();
                }
                Some(Err(spoiled)) => start.write_bytes(0, spoiled.min(self.room)),
                None => {}
            }
            let others = self.others.get_or_insert_with(MemoryContext::new);
            others.run(|| guard(|| heap_form_tuple(former.descriptor, values, nulls)))
        }
    }

    pub(super) fn clear(&mut self) {
        // A few small tuples should not cost the zeroing of a whole piece.
        if self.used > 1 || self.room < PIECE_BYTES / 2 {
            (self.used, self.room) = (0, 0);
        }
        self.others.iter_mut().for_each(MemoryContext::reset);
    }

    #[cold]
    fn add_piece(&mut self) {
        match self.pieces.get_mut(self.used) {
            Some(piece) => piece.fill(0),
            None => self
                .pieces
                .push(vec![0; PIECE_BYTES / size_of::<u64>()].into()),
        }
        (self.used, self.room) = (self.used + 1, PIECE_BYTES);
    }
}

/// Turns rows into bytes and back, within one statement. It lives in the current memory context.
pub struct Packer {
    former: Former,
    tuples: Tuples,
    /// The last tuple that was unpacked, aligned.
    unpacked: Vec<u64>,
}

impl Packer {
    pub fn new(fields: &[Field]) -> Self {
        Self {
            // SAFETY: the descriptor lasts as long as the context.
            former: unsafe { Former::new(descriptor(fields)) },
            tuples: Tuples::default(),
            unpacked: Vec::new(),
        }
    }

    /// The row starts with a value of each field's type.
    #[inline]
    pub fn pack(&mut self, row: &Row) -> &[u8] {
        self.tuples.clear();
        // SAFETY: the values are only read.
        unsafe {
            assert!(row.values.len() >= (*self.former.descriptor).natts as usize);
            let tuple = &*self.tuples.form(
                &self.former,
                row.values.as_ptr().cast_mut(),
                row.nulls.as_ptr().cast_mut(),
            );
            std::slice::from_raw_parts(tuple.t_data.cast(), tuple.t_len as usize)
        }
    }

    /// For bytes that [`Self::pack`] has given. The values last until the next call.
    #[inline]
    pub fn unpack(&mut self, packed: &[u8], row: &mut Row) {
        self.unpacked
            .resize(packed.len().div_ceil(size_of::<u64>()), 0);
        // SAFETY: the bytes are a whole tuple, whose deforming cannot fail.
        unsafe {
            assert!(row.values.len() >= (*self.former.descriptor).natts as usize);
            ptr::copy_nonoverlapping(
                packed.as_ptr(),
                self.unpacked.as_mut_ptr().cast(),
                packed.len(),
            );
            let mut tuple = HeapTupleData {
                t_len: packed.len() as u32,
                t_data: self.unpacked.as_mut_ptr().cast(),
                ..Default::default()
            };
            heap_deform_tuple(
                &raw mut tuple,
                self.former.descriptor,
                row.values.as_mut_ptr(),
                row.nulls.as_mut_ptr(),
            );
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
