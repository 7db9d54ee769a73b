//! The outgoing batch: datums as the backend copied them, to be formatted on other threads.

use std::sync::Arc;

use super::{Members, Numeric, Value};
use crate::definition::{ColumnType, Declares, TableDefinition};
use crate::{Result, memory};

/// More than this was one huge row, and says nothing of the next batch.
const MOST_EXPECTED_BYTES: usize = 16 << 20;
const MOST_KEPT_BYTES: usize = 64 << 10;

/// What the backend copies for a type, and so how the cell is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Uuid,
    Numeric,
    Bytea,
    Text,
    /// The text of the type's output function.
    Printed,
    /// What a [`super::Packer`] made of an array or a composite value.
    Members,
}

impl Carrier {
    fn of(ty: &ColumnType) -> Self {
        use ColumnType as T;
        match ty {
            T::Bool => Self::Bool,
            T::Int2 => Self::Int2,
            T::Int4 => Self::Int4,
            T::Int8 => Self::Int8,
            T::Float4 => Self::Float4,
            T::Float8 => Self::Float8,
            T::Date => Self::Date,
            T::Time { .. } => Self::Time,
            T::Timestamp { .. } => Self::Timestamp,
            T::TimestampTz { .. } => Self::TimestampTz,
            T::Uuid => Self::Uuid,
            T::Numeric(_) => Self::Numeric,
            T::Bytea => Self::Bytea,
            T::Text | T::Varchar { .. } | T::Char { .. } | T::Json => Self::Text,
            T::Jsonb | T::Array { .. } | T::Composite(_) | T::DateRange | T::Other => Self::Printed,
        }
    }

    /// Within a list or a struct. A struct needs at least one field.
    pub fn of_member(ty: &ColumnType) -> Self {
        match ty {
            ColumnType::Array { .. } => Self::Members,
            ColumnType::Composite(fields) if !fields.is_empty() => Self::Members,
            _ => Self::of(ty),
        }
    }

    /// For each column of a write-only table.
    pub fn of_columns(table: &TableDefinition) -> impl Iterator<Item = Self> {
        let has_types = table.format.declares == Declares::NamesAndTypes;
        table.columns.iter().map(move |column| {
            match has_types && column.is_in_file() && !column.options.as_text {
                true => Self::of_member(&column.ty),
                false => Self::of(&column.ty),
            }
        })
    }

    pub(super) fn has_bytes(self) -> bool {
        use Carrier::*;
        matches!(
            self,
            TimestampTz | Uuid | Numeric | Bytea | Text | Printed | Members
        )
    }

    /// Of a cell that is not NULL, and is either a word or bytes.
    #[inline(always)]
    pub(super) fn value<'a>(self, word: u64, bytes: impl FnOnce() -> &'a [u8]) -> Value<'a> {
        match self {
            Self::Bool => Value::Bool(word as u8 != 0),
            Self::Int2 => Value::Int((word as i16).into()),
            Self::Int4 => Value::Int((word as i32).into()),
            Self::Int8 => Value::Int(word as i64),
            Self::Float4 => Value::Float4(f32::from_bits(word as u32)),
            Self::Float8 => Value::Float8(f64::from_bits(word)),
            Self::Date => Value::Date(word as i32),
            Self::Time => Value::Time(word as i64),
            Self::Timestamp => Value::Timestamp(word as i64),
            Self::TimestampTz => {
                let both = i128::from_ne_bytes(bytes().as_chunks().0[0]);
                Value::TimestampTz {
                    micros: (both >> 64) as i64,
                    offset: both as i32,
                }
            }
            Self::Uuid => Value::Uuid(bytes()),
            Self::Numeric => Value::Numeric(Numeric(bytes())),
            Self::Bytea => Value::Bytea(bytes()),
            Self::Text | Self::Printed => Value::Text(bytes()),
            Self::Members => Value::Members(Members(bytes())),
        }
    }
}

#[inline]
pub(super) fn with_offset(micros: i64, offset: i32) -> [u8; 16] {
    (i128::from(micros) << 64 | i128::from(offset as u32)).to_ne_bytes()
}

/// Rows with a cell for every column of the table, those outside the file too. Cells are pushed
/// in order, and a batch holds less than 4 GB.
#[derive(Clone, Debug)]
pub struct Rows {
    carriers: Arc<[Carrier]>,
    /// A by-value datum, or an offset into `bytes` above a length.
    words: Vec<u64>,
    nulls: Vec<bool>,
    bytes: Vec<u8>,
    hidden_digits: usize,
    /// The cells and bytes of the batch before.
    last_size: (usize, usize),
}

impl Rows {
    /// What each cell adds to [`Self::size`], besides its bytes.
    pub const CELL_BYTES: usize = size_of::<u64>() + size_of::<bool>();

    /// An empty batch for at least one column.
    pub fn new(carriers: impl Iterator<Item = Carrier>) -> Self {
        Self {
            carriers: carriers.collect(),
            words: Vec::new(),
            nulls: Vec::new(),
            bytes: Vec::new(),
            hidden_digits: 0,
            last_size: (0, 0),
        }
    }

    /// Moves the rows out. The next row makes room for as many again.
    pub fn take(&mut self) -> Self {
        let empty = Self {
            carriers: self.carriers.clone(),
            words: Vec::new(),
            nulls: Vec::new(),
            bytes: Vec::new(),
            hidden_digits: 0,
            last_size: (self.words.len(), self.bytes.len()),
        };
        std::mem::replace(self, empty)
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.nulls.clear();
        self.bytes.clear();
        self.bytes.shrink_to(MOST_KEPT_BYTES);
        self.hidden_digits = 0;
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.carriers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The bytes that the rows take, plus the digits of numerics that print far longer than that.
    #[inline]
    pub fn size(&self) -> usize {
        self.words.len() * Self::CELL_BYTES + self.bytes.len() + self.hidden_digits
    }

    /// For `bytes` and a row of cells of fixed size, as a push cannot fail.
    #[inline]
    pub fn make_room(&mut self, bytes: usize) -> Result<()> {
        let cells = self.carriers.len();
        let bytes = bytes + cells * size_of::<i128>();
        if bytes > self.bytes.capacity() - self.bytes.len()
            || cells > self.words.capacity() - self.words.len()
        {
            return self.grow(bytes);
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> Result<()> {
        let (last_cells, last_bytes) = std::mem::take(&mut self.last_size);
        let cells = self.carriers.len().max(last_cells * 9 / 8);
        let bytes = bytes + last_bytes.min(MOST_EXPECTED_BYTES) * 9 / 8;
        memory::check(2 * self.size() + cells * Self::CELL_BYTES + bytes)?;
        self.words.reserve(cells);
        self.nulls.reserve(cells);
        self.bytes.reserve(bytes);
        Ok(())
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.words.push(0);
        self.nulls.push(true);
    }

    /// A by-value datum.
    #[inline]
    pub fn push_word(&mut self, datum: u64) {
        self.words.push(datum);
        self.nulls.push(false);
    }

    /// A `uuid`, a detoasted value without its length word, or an output function's text.
    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.push_word((self.bytes.len() as u64) << 32 | bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }

    /// [`Self::push_bytes`], minding the column's type.
    #[inline]
    pub fn push_carried(&mut self, carrier: Carrier, bytes: &[u8]) {
        if carrier == Carrier::Numeric {
            self.hidden_digits += Numeric(bytes).hidden_digits();
        }
        self.push_bytes(bytes);
    }

    #[inline]
    pub fn push_timestamptz(&mut self, micros: i64, offset: i32) {
        self.push_bytes(&with_offset(micros, offset));
    }

    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> Value<'_> {
        let index = row * self.carriers.len() + column;
        if self.nulls[index] {
            return Value::Null;
        }
        let word = self.words[index];
        self.carriers[column].value(word, || self.bytes_of(word))
    }

    #[inline]
    fn bytes_of(&self, word: u64) -> &[u8] {
        &self.bytes[(word >> 32) as usize..][..word as u32 as usize]
    }

    /// Appends every row in the form that [`Self::push_packed`] takes.
    pub fn pack(&self, out: &mut Vec<u8>) {
        let cells = self.words.iter().zip(&self.nulls);
        for ((&word, &null), carrier) in cells.zip(self.carriers.iter().cycle()) {
            out.push(null.into());
            if null {
                continue;
            }
            if carrier.has_bytes() {
                out.extend_from_slice(&(word as u32).to_ne_bytes());
                out.extend_from_slice(self.bytes_of(word));
            } else {
                out.extend_from_slice(&word.to_ne_bytes());
            }
        }
    }

    /// Appends one packed row.
    pub fn push_packed(&mut self, mut packed: &[u8]) {
        let mut next = |count: usize| packed.split_off(..count).expect("a whole packed row");
        for column in 0..self.carriers.len() {
            if next(1) != [0] {
                self.push_null();
            } else if self.carriers[column].has_bytes() {
                let length = u32::from_ne_bytes(next(4).as_chunks().0[0]);
                self.push_carried(self.carriers[column], next(length as usize));
            } else {
                self.push_word(u64::from_ne_bytes(next(8).as_chunks().0[0]));
            }
        }
    }
}
