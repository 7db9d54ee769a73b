//! Splits regular records 64 bytes at a time, from a bit for each byte that matters.
//!
//! It stops before a record with a quote or escape in an unusual place, and leaves that one, and
//! the last bytes of the window, to `scalar`.

use super::index::MAX_FIELDS;
use super::{Dialect, Index, Quotes, Quoting};
use crate::format::text::{LineEnds, Window};

const WORD_BYTES: usize = 64;

type Word = [u8; WORD_BYTES];

/// The bytes to look for, in a dialect whose separators are one byte each.
#[derive(Clone, Copy)]
pub struct Vectors {
    delimiter: Option<u8>,
    line_feed: u8,
    carriage_return: Option<u8>,
    quote: Option<u8>,
    /// Unless it is the quote.
    escape: Option<u8>,
    /// The escape works outside quotes.
    escapes_separators: bool,
    /// Use no instruction that only some processors have.
    pub portable: bool,
}

impl Vectors {
    pub fn of(dialect: &Dialect) -> Option<Self> {
        let (line_feed, carriage_return) = match &dialect.line_ends {
            LineEnds::Any => (b'\n', Some(b'\r')),
            LineEnds::Exactly(eol) if eol.len() == 1 => (eol[0], None),
            LineEnds::Exactly(_) => return None,
        };
        let (quote, escape) = match dialect.quoting {
            Quoting::None => (None, None),
            Quoting::Quotes(Quotes { quote, escape, .. }) => {
                (Some(quote), (escape != quote).then_some(escape))
            }
            Quoting::Escapes(escape) => (None, Some(escape)),
        };
        let delimiter = dialect.delimiter.first().copied();
        let vectors = Self {
            delimiter,
            line_feed,
            carriage_return,
            quote,
            escape,
            escapes_separators: dialect.quoting.bare_escape().is_some(),
            portable: false,
        };
        (dialect.delimiter.len() <= 1 && dialect.characters.is_none()).then_some(vectors)
    }

    /// Adds the regular records from `index.len` on.
    pub fn add_records(&self, bytes: &[u8], index: &mut Index) {
        #[cfg(target_arch = "x86_64")]
        if !self.portable && avx2::is_available() {
            // SAFETY: the processor has the features that the function is compiled for.
            return unsafe { avx2::add_records(self, bytes, index) };
        }
        self.add_records_with(bytes, index, portable_matches);
    }

    #[inline(always)]
    fn add_records_with(
        &self,
        bytes: &[u8],
        index: &mut Index,
        matches: impl Fn(&Word, u8) -> u64,
    ) {
        // One byte is kept back, to see whether LF follows CR.
        let words = bytes[index.len..bytes.len() - 1]
            .as_chunks::<WORD_BYTES>()
            .0;
        let (mut start, mut lines, mut first_field) = (index.len, index.lines, index.ends.len());
        // What the last byte of the word before means for the first of this one.
        let (mut was_inside, mut after_separator, mut after_escape, mut after_return) =
            (0, 1, 0, 0);
        let mut after_closing = 0;
        let doubles_quotes = if self.escape.is_none() { u64::MAX } else { 0 };
        let escapes_separators = if self.escapes_separators { u64::MAX } else { 0 };
        for word in words {
            let find = |byte: Option<u8>| byte.map_or(0, |byte| matches(word, byte));
            let (delimiters, quotes, escapes) =
                (find(self.delimiter), find(self.quote), find(self.escape));
            let (feeds, returns) = (matches(word, self.line_feed), find(self.carriage_return));
            let separators = delimiters | feeds | returns;
            let line_ends = returns | (feeds & !(returns << 1 | after_return));

            let mut field_ends = delimiters | line_ends;
            let mut unusual = 0;
            if quotes | escapes | was_inside | after_escape | after_closing != 0 {
                let inside = prefix_xor(quotes) ^ was_inside;
                let may_open = (separators | quotes) << 1 | after_separator;
                let escapable = quotes | (separators & escapes_separators);
                let closing = quotes & !inside;
                let may_follow = separators | (quotes & doubles_quotes);
                unusual = (quotes & inside & !may_open)
                    | ((escapes << 1 | after_escape) & escapable)
                    | ((closing << 1 | after_closing) & !may_follow);
                after_closing = closing >> 63;
                field_ends &= !inside & (!unusual & unusual.wrapping_sub(1));
                was_inside = (inside.cast_signed() >> 63).cast_unsigned();
                after_escape = escapes >> 63;
            }
            after_separator = (separators | quotes) >> 63;
            after_return = returns >> 63;

            let fields_before = index.ends.len();
            push_places(&mut index.ends, start as u32, field_ends);
            let mut record_ends = field_ends & line_ends;
            while record_ends != 0 {
                let bit = record_ends.trailing_zeros();
                let so_far = record_ends ^ (record_ends - 1);
                let end = start + bit as usize;
                let is_pair = returns >> bit & 1 == 1 && bytes[end + 1] == b'\n';
                let last_field = fields_before + (field_ends & so_far).count_ones() as usize;
                let lines = lines + (line_ends & so_far).count_ones() as usize;
                index.add_record(
                    first_field..last_field,
                    end..end + 1 + usize::from(is_pair),
                    lines,
                );
                first_field = last_field;
                record_ends &= record_ends - 1;
            }
            lines += line_ends.count_ones() as usize;
            start += WORD_BYTES;
            let is_too_wide = index.ends.len() - first_field > MAX_FIELDS - WORD_BYTES;
            if unusual != 0 || is_too_wide || index.len >= Window::ENOUGH {
                break;
            }
        }
        index.ends.truncate(first_field);
    }
}

/// Sets the bits from each odd set bit up to the next one: those inside quotes.
#[inline(always)]
fn prefix_xor(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

/// Pushes `start` plus the number of each set bit. Writing a few too many avoids a branch a bit.
#[inline(always)]
fn push_places(places: &mut Vec<u32>, start: u32, mut bits: u64) {
    const AT_ONCE: usize = 12;
    let count = bits.count_ones() as usize;
    places.reserve(WORD_BYTES + AT_ONCE);
    let spare = &mut places.spare_capacity_mut()[..WORD_BYTES + AT_ONCE];
    for group in spare.as_chunks_mut::<AT_ONCE>().0 {
        if bits == 0 {
            break;
        }
        for place in group {
            place.write(start + bits.trailing_zeros());
            bits &= bits.wrapping_sub(1);
        }
    }
    // SAFETY: the loop wrote a place for each of the `count` bits, within the reserved capacity.
    unsafe { places.set_len(places.len() + count) };
}

/// A bit for each byte of `word` that equals `byte`, found eight at a time in ordinary integers.
#[inline(always)]
fn portable_matches(word: &Word, byte: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7F; 8]);
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let pattern = u64::from_ne_bytes([byte; 8]);
    let lanes = word.as_chunks::<8>().0.iter().enumerate();
    lanes.fold(0, |found, (number, lane)| {
        let difference = u64::from_le_bytes(*lane) ^ pattern;
        let zeros = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
        found | ((zeros >> 7).wrapping_mul(GATHER) >> 56) << (8 * number)
    })
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        _MM_HINT_T0, _mm_prefetch, _mm256_cmpeq_epi8, _mm256_loadu_si256, _mm256_movemask_epi8,
        _mm256_set1_epi8,
    };

    use super::{Index, Vectors, Word};

    /// The text was fetched long ago, and the processor's own prefetching stops at each page.
    const PREFETCH_BYTES: usize = 2048;

    pub fn is_available() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
    }

    #[target_feature(enable = "avx2,bmi1,popcnt")]
    pub fn add_records(vectors: &Vectors, bytes: &[u8], index: &mut Index) {
        vectors.add_records_with(bytes, index, |word: &Word, byte| {
            _mm_prefetch::<_MM_HINT_T0>(word.as_ptr().wrapping_add(PREFETCH_BYTES).cast());
            let pattern = _mm256_set1_epi8(byte.cast_signed());
            let half = |start: usize| {
                // SAFETY: `start` is 0 or 32, so the 32 bytes lie inside the word.
                let half = unsafe { _mm256_loadu_si256(word[start..].as_ptr().cast()) };
                u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(half, pattern)).cast_unsigned())
            };
            half(0) | half(32) << 32
        });
    }
}
