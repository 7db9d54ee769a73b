//! Streams the rows of an xlsx sheet.

use std::sync::Arc;

use memchr::memmem;

use super::book::Rows;
use super::damaged;
use super::row::Row;
use super::xml::{Tag, Xml, whole_number};
use super::xml_book::Shared;
use crate::Result;

pub struct XmlSheet {
    xml: Xml,
    shared: Arc<Shared>,
    has_rows: bool,
    last_row: usize,
    value: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    SharedString,
    InlineString,
    /// A formula's result.
    String,
    Boolean,
    IsoDate,
    Error,
}

struct Cell {
    column: usize,
    style: usize,
    kind: Kind,
}

enum Child {
    Value,
    InlineString,
    Formula,
    Other,
}

impl XmlSheet {
    pub fn new(mut xml: Xml, shared: Arc<Shared>) -> Result<Self> {
        // A chart has none.
        let has_rows = xml.find(b"sheetData")?;
        if !has_rows {
            xml.finish()?;
        }
        Ok(Self {
            xml,
            shared,
            has_rows,
            last_row: 0,
            value: Vec::new(),
        })
    }

    fn read_cells(&mut self, row: &mut Row) -> Result<()> {
        let mut next = 0;
        loop {
            let (ahead, mut passed) = (self.xml.ahead(), 0);
            while let Some((cell, value, len)) = Cell::plain(&ahead[passed..], next) {
                cell.add_to(row, value, &self.shared)?;
                (next, passed) = (cell.column + 1, passed + len);
            }
            self.xml.pass(passed);
            match self.xml.enter(|tag| Cell::of(&tag, next))? {
                Some(Some(cell)) => {
                    next = cell.column + 1;
                    self.read_cell(cell, row)?;
                }
                Some(None) => self.xml.leave()?,
                None => return Ok(()),
            }
        }
    }

    #[inline]
    fn read_cell(&mut self, cell: Cell, row: &mut Row) -> Result<()> {
        let Self {
            xml, shared, value, ..
        } = self;
        let (mut has_value, mut has_formula, mut kind) = (false, false, cell.kind);
        value.clear();
        while let Some(child) = xml.enter(|tag| Ok(Child::of(&tag)))? {
            match child {
                Child::Value if kind != Kind::InlineString || !has_value => {
                    has_value = true;
                    xml.text(value)?;
                }
                Child::InlineString => {
                    (has_value, kind) = (true, Kind::InlineString);
                    value.clear();
                    read_string(xml, value)?;
                }
                other => {
                    has_formula |= matches!(other, Child::Formula);
                    xml.leave()?;
                }
            }
        }
        let is_text = matches!(kind, Kind::InlineString | Kind::String);
        let is_stand_in = shared.awaits_computing && kind == Kind::Number && value == b"0";
        if has_formula && (!has_value || (value.is_empty() && !is_text) || is_stand_in) {
            return row.add_uncomputed(cell.column);
        }
        if kind == Kind::String {
            unescape(value);
        }
        Cell { kind, ..cell }.add_to(row, value, shared)
    }
}

impl Rows for XmlSheet {
    fn read(&mut self, row: &mut Row) -> Result<bool> {
        while self.has_rows {
            let next = self.last_row.saturating_add(1);
            match self.xml.enter(|tag| row_number(&tag, next))? {
                Some(Some(number)) => {
                    self.last_row = number;
                    row.start(number);
                    self.read_cells(row)?;
                    if !row.is_empty() {
                        return Ok(true);
                    }
                }
                Some(None) => self.xml.leave()?,
                None => {
                    self.has_rows = false;
                    self.xml.finish()?;
                }
            }
        }
        Ok(false)
    }
}

/// `None` if the tag is no row's.
fn row_number(tag: &Tag<'_>, mut number: usize) -> Result<Option<usize>> {
    tag.each(|name, value| {
        if name == b"r" {
            number = whole_number(value)?;
        }
        Ok(())
    })?;
    Ok((tag.name() == b"row").then_some(number))
}

impl Cell {
    /// `column` is the place of a cell that names none.
    #[inline]
    fn of(tag: &Tag<'_>, column: usize) -> Result<Option<Self>> {
        if tag.name() != b"c" {
            return Ok(None);
        }
        let mut cell = Self::at(column);
        tag.each(|name, value| cell.set(name, value))?;
        Ok(Some(cell))
    }

    /// The cell that `xml` starts with, its value and its length, if it is whole and written as
    /// nearly all are. That spares the parser five events.
    #[inline]
    fn plain(xml: &[u8], column: usize) -> Option<(Self, &[u8], usize)> {
        let (mut cell, mut rest) = (Self::at(column), xml.strip_prefix(b"<c")?);
        while let [b' ', name, b'=', b'"', after @ ..] = rest {
            let end = after.iter().position(|&byte| byte == b'"')?;
            cell.set(&[*name], &after[..end]).ok()?;
            rest = &after[end + 1..];
        }
        if let Some(after) = rest.strip_prefix(b"/>") {
            return Some((cell, &[], xml.len() - after.len()));
        }
        let (rest, end_tags): (_, &[u8]) = match cell.kind {
            Kind::InlineString => (rest.strip_prefix(b"><is><t>")?, b"</t></is></c>"),
            _ => (rest.strip_prefix(b"><v>")?, b"</v></c>"),
        };
        let end = (rest.iter()).position(|byte| matches!(byte, b'<' | b'&' | b'_' | b'\r'))?;
        let after = rest[end..].strip_prefix(end_tags)?;
        Some((cell, &rest[..end], xml.len() - after.len()))
    }

    fn at(column: usize) -> Self {
        Self {
            column,
            style: 0,
            kind: Kind::Number,
        }
    }

    #[inline]
    fn set(&mut self, attribute: &[u8], value: &[u8]) -> Result<()> {
        match attribute {
            b"r" => self.column = column_of(value)?,
            b"s" if !value.is_empty() => self.style = whole_number(value)?,
            b"t" => self.kind = Kind::of(value)?,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn add_to(&self, row: &mut Row, value: &[u8], shared: &Shared) -> Result<()> {
        let column = self.column;
        match self.kind {
            _ if value.is_empty() => Ok(()),
            Kind::Number => {
                let shown = shared.styles.get(self.style).copied().unwrap_or_default();
                row.add_spelled_number(column, value.trim_ascii(), shown, shared.epoch)
            }
            Kind::SharedString => row.add_text(column, shared.strings.get(whole_number(value)?)?),
            Kind::InlineString | Kind::String => row.add_text(column, value),
            Kind::Boolean => row.add_spelled_boolean(column, value),
            Kind::IsoDate => row.add_iso_moment(column, value),
            Kind::Error => row.add_error(column, value),
        }
    }
}

/// From 0, for a name such as `AB12`.
#[inline]
fn column_of(name: &[u8]) -> Result<usize> {
    let letters = name.iter().take_while(|byte| byte.is_ascii_alphabetic());
    let number = letters.take(4).fold(0, |number: usize, letter| {
        number * 26 + usize::from(letter.to_ascii_uppercase() - b'A') + 1
    });
    (number.checked_sub(1)).ok_or_else(|| damaged("a cell's name has no column"))
}

impl Kind {
    #[inline]
    fn of(name: &[u8]) -> Result<Self> {
        Ok(match name {
            b"n" | b"" => Self::Number,
            b"s" => Self::SharedString,
            b"inlineStr" => Self::InlineString,
            b"str" => Self::String,
            b"b" => Self::Boolean,
            b"d" => Self::IsoDate,
            b"e" => Self::Error,
            _ => return Err(damaged("a cell is of an unknown type")),
        })
    }
}

impl Child {
    #[inline]
    fn of(tag: &Tag<'_>) -> Self {
        match tag.name() {
            b"v" => Self::Value,
            b"is" => Self::InlineString,
            b"f" => Self::Formula,
            _ => Self::Other,
        }
    }
}

/// The text of the current element, which may be in runs of several fonts. Phonetic guides are left out.
pub fn read_string(xml: &mut Xml, string: &mut Vec<u8>) -> Result<()> {
    let depth = xml.depth();
    while xml.depth() >= depth {
        match xml.enter(|tag| Ok((tag.name() == b"t", tag.name() == b"r")))? {
            Some((true, _)) => xml.text(string)?,
            Some((_, false)) => xml.leave()?,
            _ => {}
        }
    }
    unescape(string);
    Ok(())
}

/// What XML cannot hold is written as `_x000D_`.
#[inline]
fn unescape(string: &mut Vec<u8>) {
    if !string.contains(&b'_') {
        return;
    }
    let (mut plain, mut rest) = (Vec::with_capacity(string.len()), &string[..]);
    while let Some(at) = memmem::find(rest, b"_x") {
        plain.extend_from_slice(&rest[..at]);
        rest = &rest[at..];
        let digits = (rest.get(2..7).and_then(|it| it.strip_suffix(b"_")))
            .filter(|digits| digits.iter().all(u8::is_ascii_hexdigit));
        let code = digits.and_then(|it| u32::from_str_radix(str::from_utf8(it).ok()?, 16).ok());
        let (character, len) = code.and_then(char::from_u32).map_or(('_', 1), |it| (it, 7));
        plain.extend(character.encode_utf8(&mut [0; 4]).bytes());
        rest = &rest[len..];
    }
    plain.extend_from_slice(rest);
    *string = plain;
}
