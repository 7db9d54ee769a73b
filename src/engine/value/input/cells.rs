//! Turns one column's values into cells.

use std::borrow::Cow;
use std::cell::RefCell;
use std::cmp::Ordering;
use std::mem;
use std::sync::Arc;

use super::arena::MAX_VARLENA_BYTES;
use super::jsonb::Jsonb;
use super::numeric::{self, Small};
use super::rows::{Cells, HAS_DEFERRED, IS_BAD, Shared, UNWANTED};
use super::{Decimal, Kind, Scalar, Sieve, Test, Zone, array, calendar, scalars};
use crate::definition::{Column, ColumnType, Encoding, TableDefinition};
use crate::value::charset::Charsets;
use crate::value::spelling::{Spelling, reorder};
use crate::value::strict;
use crate::{Error, Result, SqlState};

/// Wider padding is left to the backend, which makes one row of it at a time.
const MAX_PADDING: usize = 64;

/// A column that the scan converts.
pub struct Target {
    pub column: Column,
    pub tests: Vec<Test>,
    pub sieve: Sieve,
    pub spelling: Option<Spelling>,
    pub is_strict: bool,
    pub empty_as_null: bool,
    pub charsets: Arc<dyn Charsets>,
    pub zone: Arc<Zone>,
}

impl Target {
    pub fn new(
        table: &TableDefinition,
        column: &Column,
        tests: Vec<Test>,
        charsets: &Arc<dyn Charsets>,
        zone: &Arc<Zone>,
    ) -> Result<Self> {
        Ok(Self {
            column: column.clone(),
            sieve: Sieve::new(&tests, &column.ty),
            tests,
            spelling: Spelling::of(column, table, &**charsets)?,
            is_strict: table.strict,
            empty_as_null: table.empty_as_null,
            charsets: charsets.clone(),
            zone: zone.clone(),
        })
    }
}

/// Each `push` adds exactly one cell, for the next row that has none.
pub struct CellWriter<'a> {
    pub(super) target: &'a Target,
    pub(super) cells: &'a mut Cells,
    pub(super) shared: &'a mut Shared,
}

impl<'a> CellWriter<'a> {
    pub fn target(&self) -> &'a Target {
        self.target
    }

    /// The row that the next cell belongs to.
    #[inline]
    pub fn row(&self) -> usize {
        self.cells.kinds.len()
    }

    /// Like `push_text`, for text that the table's date templates and number separators describe.
    #[inline]
    pub fn push_field(&mut self, text: &[u8]) {
        match &self.target.spelling {
            Some(spelling) if !self.means_null(text) => self.push_respelled(spelling, text),
            _ => self.push_text(text),
        }
    }

    /// Pushes what `field` makes of each item: text as for `push_field` but never empty, unless it
    /// has pushed the cell itself. The commonest types each get a loop of their own.
    #[inline(always)]
    pub fn push_fields<'t, T>(
        &mut self,
        items: &[T],
        mut field: impl FnMut(&mut Self, &T) -> Option<&'t [u8]>,
    ) {
        macro_rules! each {
            (|$text:ident| $push:expr) => {
                for item in items {
                    if let Some($text) = field(self, item) {
                        $push;
                    }
                }
            };
            ($ty:expr) => {{
                let ty = $ty;
                each!(|text| self.push_as(&ty, text))
            }};
        }
        match self.target.column.ty {
            _ if self.target.spelling.is_some() => each!(|text| self.push_field(text)),
            ColumnType::Int4 => each!(ColumnType::Int4),
            ColumnType::Int8 => each!(ColumnType::Int8),
            ColumnType::Numeric(None) => each!(ColumnType::Numeric(None)),
            ColumnType::Numeric(Some(size)) => each!(ColumnType::Numeric(Some(size))),
            ColumnType::Date => each!(ColumnType::Date),
            ColumnType::Text => each!(ColumnType::Text),
            ColumnType::Char { length } => each!(ColumnType::Char { length }),
            ref other => each!(|text| self.push_as(other, text)),
        }
    }

    #[inline(never)]
    fn push_respelled(&mut self, spelling: &Spelling, text: &[u8]) {
        let mut plain = mem::take(&mut self.shared.scratch);
        plain.clear();
        if spelling.respell(text, &mut plain) {
            self.push_text(&plain);
        } else {
            self.push_bad(spelling.refusal(text, &self.target.column, &*self.target.charsets));
        }
        self.shared.scratch = plain;
    }

    /// Like `push_text`, for bytes that should be UTF-8 and have not been checked.
    pub fn push_utf8(&mut self, text: &[u8]) {
        let charsets = &self.target.charsets;
        match charsets.convert_all(Encoding::UTF8, charsets.database(), text) {
            Ok(text) => self.push_text(&text),
            Err(error) => self.push_bad(error),
        }
    }

    /// What the type's input function makes of `text`, which is valid in the database's encoding.
    pub fn push_text(&mut self, text: &[u8]) {
        match self.means_null(text) {
            true => self.push_null(),
            false => self.push_as(&self.target.column.ty, text),
        }
    }

    #[inline]
    fn means_null(&self, text: &[u8]) -> bool {
        text.is_empty() && self.target.empty_as_null
    }

    /// `ty` is the column's, as a constant where the caller knows it.
    #[inline(always)]
    fn push_as(&mut self, ty: &ColumnType, text: &[u8]) {
        if self.target.is_strict && strict::may_alter(ty, text) && self.refuse_alteration(text) {
            return;
        }
        if self.push_plain(ty, text).is_none() {
            self.push_odd(text);
        }
    }

    /// Says whether it has pushed the cell.
    #[inline(never)]
    fn refuse_alteration(&mut self, text: &[u8]) -> bool {
        let shown = match str::from_utf8(text) {
            Ok(ascii) if text.is_ascii() => Cow::Borrowed(ascii),
            _ => Cow::Owned(self.target.charsets.display(text)),
        };
        let refusal = strict::refusal(&self.target.column.ty, &shown);
        refusal.map(|error| self.push_bad(error)).is_some()
    }

    #[inline(never)]
    fn push_odd(&mut self, text: &[u8]) {
        let column = &self.target.column;
        if let Some(order) = column.options.date_order.filter(|_| column.ty.has_day()) {
            let mut plain = Vec::with_capacity(text.len() + "20".len());
            if reorder(text, order, &mut plain) && self.push_plain(&column.ty, &plain).is_some() {
                return;
            }
        }
        self.defer(text);
    }

    #[inline(always)]
    fn push_plain(&mut self, ty: &ColumnType, text: &[u8]) -> Option<()> {
        match *ty {
            ColumnType::Bool => self.push_int(scalars::bool(text)?.into()),
            ColumnType::Int2 => self.push_int(scalars::integer::<i16>(text)?),
            ColumnType::Int4 => self.push_int(scalars::integer::<i32>(text)?),
            ColumnType::Int8 => self.push_int(scalars::integer::<i64>(text)?),
            ColumnType::Float4 => self.push_float(scalars::float4(text)?),
            ColumnType::Float8 => self.push_float(scalars::float8(text)?),
            ColumnType::Numeric(ref size) => {
                match Small::parse(text).and_then(|value| value.fit(size.as_ref())) {
                    Some(value) => self.push_small(value),
                    None => self.push_numeric(Decimal::parse(text)?)?,
                }
            }
            ColumnType::Date => self.push_int(calendar::date(text)?),
            ColumnType::Time { precision } => {
                self.push_int(calendar::round(calendar::time(text)?, precision));
            }
            ColumnType::Timestamp { precision } => {
                self.push_int(calendar::round(calendar::timestamp(text)?, precision));
            }
            ColumnType::TimestampTz { precision } => {
                let micros = calendar::timestamptz(text, &self.target.zone)?;
                self.push_int(calendar::round(micros, precision));
            }
            ColumnType::Uuid => self.push_uuid(&scalars::uuid(text)?),
            ColumnType::Varchar {
                length: Some(length),
            } if text.len() > length as usize && self.char_count(text) > length as usize => {
                return None;
            }
            ColumnType::Text | ColumnType::Varchar { .. } => self.push_bytes(text),
            ColumnType::Char { length } => self.push_char(text, length)?,
            ColumnType::Jsonb | ColumnType::Array { .. } => self.push_nested(text)?,
            _ => return None,
        }
        Some(())
    }

    #[inline(never)]
    fn push_nested(&mut self, text: &[u8]) -> Option<()> {
        thread_local! {
            static SCRATCH: RefCell<(Jsonb, Vec<u8>)> = RefCell::default();
        }
        let Target {
            column,
            charsets,
            zone,
            ..
        } = self.target;
        let datum = SCRATCH.with_borrow_mut(|(jsonb, content)| {
            content.clear();
            match &column.ty {
                ColumnType::Array {
                    element, plain_oid, ..
                } => array::build(text, element, (*plain_oid)?, zone, content),
                _ => jsonb.build(text, charsets.database() == Encoding::UTF8, content),
            }?;
            Some(self.shared.arena.aligned_varlena(content))
        })?;
        self.push_datum(datum, |_| None);
        Some(())
    }

    #[inline]
    fn char_count(&self, text: &[u8]) -> usize {
        let charsets = &self.target.charsets;
        if text.is_ascii() {
            return text.len();
        }
        charsets.char_count(charsets.database(), text)
    }

    #[inline(always)]
    fn push_char(&mut self, text: &[u8], length: Option<u32>) -> Option<()> {
        let blanks = match length {
            Some(length) => (length as usize).checked_sub(self.char_count(text))?,
            None => 0,
        };
        if blanks > MAX_PADDING || text.len() + blanks > MAX_VARLENA_BYTES {
            return None;
        }
        let datum = self.shared.arena.varlena(text, blanks);
        self.push_datum(datum, |constant| {
            let end = text.iter().rposition(|&byte| byte != b' ');
            constant.order_bytes(&text[..end.map_or(0, |last| last + 1)])
        });
        Some(())
    }

    /// For a boolean, integer, date, time or timestamp column: a value that it holds as it is,
    /// in PostgreSQL's units.
    #[inline(always)]
    pub fn push_int(&mut self, value: i64) {
        let is_within = self.target.sieve.is_within(value.into());
        self.push_sifted(Kind::Datum, value as usize, is_within, move |constant| {
            constant.order_int(value)
        });
    }

    /// For a float column: a value that it holds as it is.
    #[inline]
    pub fn push_float(&mut self, value: f64) {
        let datum = match self.target.column.ty {
            ColumnType::Float4 => (value as f32).to_bits().cast_signed() as usize,
            _ => value.to_bits() as usize,
        };
        self.push_datum(datum, |constant| constant.order_float(value));
    }

    /// As `push_text` with the number's digits, so a `numeric(p, s)` column rounds it.
    #[inline(always)]
    pub fn push_decimal(&mut self, value: Decimal) {
        if let ColumnType::Numeric(size) = &self.target.column.ty {
            if let Some(small) = Small::of(value).and_then(|small| small.fit(size.as_ref())) {
                return self.push_small(small);
            }
            if self.push_numeric(value).is_some() {
                return;
            }
        }
        self.push_text(value.to_string().as_bytes());
    }

    #[inline(always)]
    fn push_small(&mut self, value: Small) {
        let is_within = self.target.sieve.is_within(value.units.into());
        self.push_sifted(Kind::Unbuilt, value.pack(), is_within, move |constant| {
            constant.order_decimal(value.into())
        });
    }

    #[inline(never)]
    fn push_numeric(&mut self, value: Decimal) -> Option<()> {
        let ColumnType::Numeric(size) = self.target.column.ty else {
            return None;
        };
        let value = value.fit(size)?;
        if let Some(small) = Small::of(value) {
            self.push_small(small);
            return Some(());
        }
        let datum = numeric::store(value, &mut self.shared.arena)?;
        let is_within = self.target.sieve.is_within(value.units);
        self.push_sifted(Kind::Datum, datum, is_within, |constant| {
            constant.order_decimal(value)
        });
        Some(())
    }

    /// For a `uuid` column.
    pub fn push_uuid(&mut self, value: &[u8; 16]) {
        let datum = self.shared.arena.short(*value, value.len());
        self.push_datum(datum, |constant| constant.order_bytes(value));
    }

    /// For a `bytea` column.
    #[inline(always)]
    pub fn push_bytes(&mut self, value: &[u8]) {
        if value.len() > MAX_VARLENA_BYTES {
            let message = format!(
                "a value of {} bytes is too long for PostgreSQL",
                value.len()
            );
            return self.push_bad(Error::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message));
        }
        let datum = self.shared.arena.varlena(value, 0);
        self.push_datum(datum, |constant| constant.order_bytes(value));
    }

    /// In a `NOT NULL` column it makes a bad row.
    #[inline]
    pub fn push_null(&mut self) {
        if self.target.column.not_null {
            return self.refuse_null();
        }
        let unwanted = self
            .target
            .tests
            .iter()
            .any(|test| !matches!(test, Test::IsNull));
        self.push(Kind::Null, 0, UNWANTED * u8::from(unwanted));
    }

    #[cold]
    fn refuse_null(&mut self) {
        self.push_bad(Error::null_in(&self.target.column.name));
    }

    /// Makes a bad row. The message should show the value. Only a row's first error is kept.
    #[cold]
    pub fn push_bad(&mut self, error: Error) {
        if self.shared.flags[self.row()] & IS_BAD != 0 {
            return self.push(Kind::Null, 0, IS_BAD);
        }
        self.push(Kind::Bad, self.shared.errors.len(), IS_BAD);
        self.shared.errors.push(error);
    }

    fn defer(&mut self, text: &[u8]) {
        self.push(Kind::Deferred, self.shared.texts.len(), HAS_DEFERRED);
        self.shared.texts.extend_from_slice(text);
        self.shared.texts.push(0);
    }

    #[inline(always)]
    fn push_datum(&mut self, datum: usize, order: impl Fn(&Scalar) -> Option<Ordering>) {
        self.push_sifted(Kind::Datum, datum, true, order);
    }

    #[inline(always)]
    fn push_sifted(
        &mut self,
        kind: Kind,
        value: usize,
        is_within: bool,
        order: impl Fn(&Scalar) -> Option<Ordering>,
    ) {
        let sieve = &self.target.sieve;
        if !self.target.tests.is_empty() {
            let wanted = is_within & (sieve.others.is_empty() || sieve.passes_others(order));
            let row = self.row();
            self.shared.flags[row] |= UNWANTED * u8::from(!wanted);
        }
        self.cells.values.push(value);
        self.cells.kinds.push(kind);
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, value: usize, flags: u8) {
        let row = self.row();
        self.shared.flags[row] |= flags;
        self.cells.values.push(value);
        self.cells.kinds.push(kind);
    }
}
