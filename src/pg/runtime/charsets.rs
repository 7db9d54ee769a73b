//! PostgreSQL's own character checks and conversions, made callable from any thread.
//!
//! The checks are pure functions. A built-in conversion, told not to raise errors, only reads
//! constant tables and writes to its caller's buffer. Conversions that users create promise
//! nothing of the kind, and are never used.

use std::ffi::{c_char, c_int};
use std::sync::{Arc, OnceLock};

use bucket_engine::definition::{Encoding, FileEncoding};
use bucket_engine::value::charset::{Charsets, MAX_CHAR_BYTES};
use pgrx::pg_sys::{self, Datum, Oid};

use super::error::guard;

unsafe extern "C-unwind" {
    fn GetDatabaseEncoding() -> c_int;
    fn pg_encoding_verifymbstr(encoding: c_int, text: *const c_char, length: c_int) -> c_int;
    fn pg_encoding_mblen(encoding: c_int, text: *const c_char) -> c_int;
    fn FindDefaultConversion(namespace: Oid, from: i32, to: i32) -> Oid;
}

type Conversion = unsafe extern "C-unwind" fn(pg_sys::FunctionCallInfo) -> Datum;

const ENCODINGS: usize = 42;
/// PostgreSQL's bound on the growth of converted text.
const MAX_GROWTH: usize = 4;
/// Bounds the room reserved for one call, and keeps lengths within an `int`.
const PIECE_BYTES: usize = 1 << 20;

/// By source and destination. A library stays loaded until the process ends.
static CONVERSIONS: [[OnceLock<Option<Conversion>>; ENCODINGS]; ENCODINGS] =
    [const { [const { OnceLock::new() }; ENCODINGS] }; ENCODINGS];

/// Conversions among the database's encoding, UTF-8 and a table's `encoding`.
pub fn charsets(file: Option<FileEncoding>) -> Arc<dyn Charsets> {
    let database = database_encoding();
    let file = match file {
        Some(FileEncoding::Postgres(encoding)) => encoding,
        Some(FileEncoding::Utf16) | None => database,
    };
    let encodings = [database, Encoding::UTF8, file];
    for from in encodings {
        for to in encodings.into_iter().filter(|&to| to != from) {
            load(from, to);
        }
    }
    Arc::new(BuiltIn { database })
}

pub(in crate::pg) fn database_encoding() -> Encoding {
    // SAFETY: it reads a variable.
    Encoding(unsafe { GetDatabaseEncoding() } as u8)
}

fn slot(from: Encoding, to: Encoding) -> &'static OnceLock<Option<Conversion>> {
    &CONVERSIONS[usize::from(from.0)][usize::from(to.0)]
}

fn load(from: Encoding, to: Encoding) {
    // SAFETY: catalog lookups by value, made only inside a transaction.
    unsafe {
        if slot(from, to).get().is_some() || !pg_sys::IsTransactionState() {
            return;
        }
        let catalog = Oid::from_u32(pg_sys::PG_CATALOG_NAMESPACE);
        let function = guard(|| FindDefaultConversion(catalog, from.0.into(), to.0.into()));
        let mut info = pg_sys::FmgrInfo::default();
        if (1..pg_sys::FirstNormalObjectId).contains(&function.to_u32()) {
            pg_sys::fmgr_info(function, &raw mut info);
        }
        let _ = slot(from, to).set(info.fn_addr);
    }
}

struct BuiltIn {
    database: Encoding,
}

impl Charsets for BuiltIn {
    fn database(&self) -> Encoding {
        self.database
    }

    fn valid_prefix(&self, encoding: Encoding, bytes: &[u8]) -> usize {
        in_pieces(bytes, PIECE_BYTES, |piece| {
            let (text, length) = (piece.as_ptr().cast(), piece.len() as c_int);
            // SAFETY: it reads at most `length` bytes.
            unsafe { pg_encoding_verifymbstr(encoding.0.into(), text, length) as usize }
        })
    }

    fn char_len(&self, encoding: Encoding, bytes: &[u8]) -> usize {
        let start = [0, 1].map(|index| bytes.get(index).copied().unwrap_or(0));
        // SAFETY: no encoding needs more than two bytes to tell a character's length.
        unsafe { pg_encoding_mblen(encoding.0.into(), start.as_ptr().cast()) }.max(1) as usize
    }

    fn convert(&self, from: Encoding, to: Encoding, input: &[u8], output: &mut Vec<u8>) -> usize {
        if from == to || from == Encoding::SQL_ASCII || to == Encoding::SQL_ASCII {
            let checked = if to == Encoding::SQL_ASCII { from } else { to };
            let valid = (self as &dyn Charsets).checked_len(checked, input);
            output.extend_from_slice(&input[..valid]);
            return valid;
        }
        if let Some(direct) = Step::between(from, to) {
            return in_pieces(input, PIECE_BYTES, |piece| direct.apply(piece, output));
        }
        let steps = Step::between(from, Encoding::UTF8).zip(Step::between(Encoding::UTF8, to));
        if let Some(steps) = steps {
            return self.convert_through_utf8(steps, input, output);
        }
        let plain = (input.iter()).take_while(|&&byte| matches!(byte, 1..=0x7F));
        let length = plain.count();
        output.extend_from_slice(&input[..length]);
        length
    }
}

impl BuiltIn {
    fn convert_through_utf8(
        &self,
        (first, second): (Step, Step),
        input: &[u8],
        output: &mut Vec<u8>,
    ) -> usize {
        let mut utf8 = Vec::new();
        let mut both = |piece: &[u8]| {
            let start = output.len();
            utf8.clear();
            let taken = first.apply(piece, &mut utf8);
            if second.apply(&utf8, output) == utf8.len() {
                return Some(taken);
            }
            output.truncate(start);
            None
        };
        // Small pieces, as one that fails is done again a character at a time.
        in_pieces(input, 256, |piece| {
            both(piece).unwrap_or_else(|| {
                let mut taken = 0;
                while taken < piece.len() {
                    let rest = &piece[taken..];
                    match both(&rest[..self.char_len(first.from, rest).min(rest.len())]) {
                        Some(length @ 1..) => taken += length,
                        _ => break,
                    }
                }
                taken
            })
        })
    }
}

#[derive(Clone, Copy)]
struct Step {
    from: Encoding,
    to: Encoding,
    function: Conversion,
}

impl Step {
    fn between(from: Encoding, to: Encoding) -> Option<Self> {
        let function = (*slot(from, to).get()?)?;
        Some(Self { from, to, function })
    }

    fn apply(self, input: &[u8], output: &mut Vec<u8>) -> usize {
        #[repr(C)]
        struct Call(pg_sys::FunctionCallInfoBaseData, [pg_sys::NullableDatum; 6]);

        output.reserve(input.len() * MAX_GROWTH + 1);
        let end = output.spare_capacity_mut().as_mut_ptr();
        let no_error = true;
        let arguments = [
            Datum::from(self.from.0),
            Datum::from(self.to.0),
            Datum::from(input.as_ptr()),
            Datum::from(end),
            Datum::from(input.len()),
            Datum::from(no_error),
        ];
        let mut call = Call(
            pg_sys::FunctionCallInfoBaseData {
                nargs: 6,
                ..Default::default()
            },
            arguments.map(|value| pg_sys::NullableDatum {
                value,
                isnull: false,
            }),
        );
        // SAFETY: the function is built in and made for these encodings, so it does not throw. It
        // writes a C string that fits the room reserved, and returns how much input it took.
        unsafe {
            let taken = (self.function)((&raw mut call).cast()).value() as u32;
            output.set_len(output.len() + libc::strlen(end.cast()));
            taken as usize
        }
    }
}

/// Feeds `input` to `take` until it stops for another reason than a character cut by a piece's end.
fn in_pieces(input: &[u8], piece_bytes: usize, mut take: impl FnMut(&[u8]) -> usize) -> usize {
    let mut done = 0;
    while done < input.len() {
        let end = input.len().min(done + piece_bytes);
        done += take(&input[done..end]);
        if end == input.len() || end - done >= MAX_CHAR_BYTES {
            break;
        }
    }
    done
}
