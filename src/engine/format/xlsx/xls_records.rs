//! A walk over an xls workbook's records, before calamine reads them. It bounds the memory that
//! this takes, and notes the number formats, which calamine does not tell.

use std::collections::{HashMap, HashSet};
use std::iter;

use super::values::Shown;
use super::{damaged, encrypted, exceeds_memory};
use crate::{Error, Result, memory};

/// What calamine holds for a cell with a value, and for one within a sheet's used range.
pub const CELL_BYTES: usize = 64;

const FORMULA: u16 = 0x0006;
const EOF: u16 = 0x000A;
const FILE_PASS: u16 = 0x002F;
const CONTINUE: u16 = 0x003C;
const WRITE_ACCESS: u16 = 0x005C;
const BOUND_SHEET: u16 = 0x0085;
const MUL_RK: u16 = 0x00BD;
const XF: u16 = 0x00E0;
const SST: u16 = 0x00FC;
const LABEL_SST: u16 = 0x00FD;
const NUMBER: u16 = 0x0203;
const STRING: u16 = 0x0207;
const ARRAY: u16 = 0x0221;
const RK: u16 = 0x027E;
const FORMAT: u16 = 0x041E;
const SHARED_FORMULA: u16 = 0x04BC;
const BOF: u16 = 0x0809;
const BIFF8: usize = 0x0600;

/// A formula's result, if that is empty text.
const EMPTY_RESULT: &[u8] = b"\x03\0\0\0\0\0\xff\xff";

/// What calamine does not tell of a sheet's cells, by row and column.
#[derive(Clone, Default)]
pub struct Notes {
    /// For the numbers that are not shown as numbers.
    pub formats: HashMap<(u16, u16), Shown>,
    pub uncomputed: HashSet<(u16, u16)>,
}

/// Each one's type and content.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> + Clone {
    iter::from_fn(move || {
        let (kind, end) = (word(stream, 0) as u16, 4 + word(stream, 2));
        let data = stream.get(4..end)?;
        stream = &stream[end..];
        Some((kind, data))
    })
}

/// 0 beyond the end. calamine refuses a record that is too short.
fn word(data: &[u8], at: usize) -> usize {
    let bytes = data.get(at..).and_then(<[u8]>::first_chunk);
    bytes.map_or(0, |bytes| u16::from_le_bytes(*bytes).into())
}

fn double_word(data: &[u8], at: usize) -> usize {
    word(data, at) | word(data, at + 2) << 16
}

/// Each sheet's notes, and about how much memory calamine will take.
pub fn survey(stream: &[u8]) -> Result<(Vec<Notes>, usize)> {
    let mut is_computed = true;
    let (mut custom, mut styles, mut starts) = (HashMap::new(), Vec::new(), Vec::new());
    let (mut lengths, mut is_biff8, mut globals) = (Vec::new(), true, records(stream));
    while let Some((kind, data)) = globals.next().filter(|(kind, _)| *kind != EOF) {
        match kind {
            FILE_PASS => return Err(encrypted()),
            BOF => is_biff8 = word(data, 0) >= BIFF8,
            // xlwt stores empty text for every formula, and is known by a name without a length.
            WRITE_ACCESS => is_computed = !is_biff8 || word(data, 0) <= data.len(),
            BOUND_SHEET => starts.push(double_word(data, 0)),
            XF => styles.push(word(data, 2)),
            FORMAT => _ = custom.insert(word(data, 0), Shown::of_code(&code(data, is_biff8))),
            SST => {
                let more = globals.clone().take_while(|(kind, _)| *kind == CONTINUE);
                let first = data.get(8..).unwrap_or_default();
                lengths = string_lengths(first, more.map(|(_, data)| data));
            }
            _ => {}
        }
    }
    let styles = Shown::of_styles(&styles, &custom);
    let mut bytes = stream.len() + lengths.len() * size_of::<String>();
    let survey_sheet = |start: usize| {
        let sheet = stream.get(start..).unwrap_or_default();
        survey_sheet(sheet, &styles, &lengths, is_computed, &mut bytes)
    };
    let notes = starts
        .into_iter()
        .map(survey_sheet)
        .collect::<Result<_>>()?;
    Ok((notes, bytes))
}

fn survey_sheet(
    sheet: &[u8],
    styles: &[Shown],
    lengths: &[u16],
    is_computed: bool,
    bytes: &mut usize,
) -> Result<Notes> {
    let (mut notes, mut depth, mut last) = (Notes::default(), 0, 0);
    let (mut formulas, mut longest_shared) = (0, 0);
    for (kind, data) in records(sheet) {
        let mut add_number = |column: usize, style: usize| {
            if let Some(&shown) = styles.get(style).filter(|&&it| it != Shown::Number) {
                notes
                    .formats
                    .insert((word(data, 0) as u16, column as u16), shown);
            }
        };
        *bytes += CELL_BYTES + data.len();
        match kind {
            BOF => depth += 1,
            EOF if depth > 1 => depth -= 1,
            EOF => {
                // Each cell gets its own copy of a formula that it shares.
                *bytes += formulas * longest_shared;
                return check_memory(*bytes).map(|()| notes);
            }
            // A chart's.
            _ if depth > 1 => {}
            NUMBER | RK | FORMULA => {
                formulas += usize::from(kind == FORMULA);
                add_number(word(data, 2), word(data, 4));
                if kind == FORMULA && !is_computed && data.get(6..14) == Some(EMPTY_RESULT) {
                    let place = (word(data, 0) as u16, word(data, 2) as u16);
                    notes.uncomputed.insert(place);
                }
            }
            MUL_RK => {
                for cell in 0..data.len().saturating_sub(6) / 6 {
                    *bytes += CELL_BYTES;
                    add_number(word(data, 2) + cell, word(data, 4 + 6 * cell));
                }
            }
            LABEL_SST => {
                let length = lengths.get(double_word(data, 6));
                *bytes +=
                    usize::from(*length.ok_or_else(|| damaged("a cell's string is missing"))?);
            }
            SHARED_FORMULA | ARRAY => longest_shared = longest_shared.max(data.len()),
            // calamine would cut it off.
            CONTINUE if last == STRING => {
                let message = "a formula's text in the xls workbook is too long to read";
                return Err(Error::unsupported(message).with_hint("Have it saved as xlsx."));
            }
            _ => {}
        }
        check_memory(*bytes)?;
        last = kind;
    }
    Err(damaged("a sheet is cut off"))
}

fn check_memory(bytes: usize) -> Result<()> {
    match bytes > memory::limit() {
        true => Err(exceeds_memory("cells")),
        false => Ok(()),
    }
}

/// The text of a FORMAT record.
fn code(data: &[u8], is_biff8: bool) -> String {
    let text = data.get(if is_biff8 { 5 } else { 3 }..).unwrap_or_default();
    match is_biff8 && word(data, 3) & 0x100 != 0 {
        true => {
            let units = text.chunks(2).map(|unit| word(unit, 0) as u16);
            String::from_utf16_lossy(&Vec::from_iter(units))
        }
        false => text.iter().copied().map(char::from).collect(),
    }
}

/// In characters, for each shared string. One may go on in the next record, in another width.
fn string_lengths<'a>(mut data: &'a [u8], mut more: impl Iterator<Item = &'a [u8]>) -> Vec<u16> {
    let mut next = || {
        while data.is_empty() {
            data = more.next()?;
        }
        let (length, mut flags) = (word(data, 0), *data.get(2)?);
        let (has_runs, has_extra) = (usize::from(flags & 8 != 0), usize::from(flags & 4 != 0));
        let mut trailer =
            has_runs * 4 * word(data, 3) + has_extra * double_word(data, 3 + 2 * has_runs);
        data = data.get(3 + 2 * has_runs + 4 * has_extra..)?;
        let mut left = length;
        loop {
            let width = 1 + usize::from(flags & 1);
            let here = left.min(data.len() / width);
            (data, left) = (&data[here * width..], left - here);
            if left == 0 {
                break;
            }
            (flags, data) = more
                .next()?
                .split_first()
                .map(|(flags, rest)| (*flags, rest))?;
        }
        while trailer > data.len() {
            (trailer, data) = (trailer - data.len(), more.next()?);
        }
        data = &data[trailer..];
        Some(length as u16)
    };
    iter::from_fn(&mut next).collect()
}
