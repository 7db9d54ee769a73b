//! Sets up a decoder for each needed column of a stripe, and chooses how many rows they read at once.

use std::collections::HashMap;

use super::calendar::Calendar;
use super::columns::{Column, Slots, Strings, Values};
use super::messages::{EncodingKind, StreamKind, StripeFooter};
use super::runs::{Coding, Runs};
use super::stream::{Blocks, Stream};
use crate::Result;
use crate::format::columnar::damaged;
use crate::format::columnar::fetch::Span;
use crate::format::columnar::limits::{Budget, batch_bytes};
use crate::format::columnar::scan::Decoder;
use crate::format::columnar::types::{Clock, FileType};
use crate::format::columnar::vector::Vector;

/// Nothing tells how large a stripe's rows are, so its batches start small and grow.
const FIRST_BATCH_ROWS: usize = 16;
const GROWTH: usize = 8;
/// What a column may decompress in a step, however few rows it reads.
const BLOCKS_IN_HAND_BYTES: u64 = 512 << 10;

/// How much a stream is taken to grow when it is decompressed.
const USUAL_RATIO: u64 = 8;

/// The streams of a stripe, which its columns take.
pub struct Streams<'a> {
    pub spans: HashMap<(u32, StreamKind), Span>,
    pub footer: &'a StripeFooter,
    pub blocks: Blocks,
    pub calendar: Calendar,
    /// Decimals of up to 18 digits are stored as integers.
    pub has_short_decimals: bool,
    pub budget: Budget,
}

impl Streams<'_> {
    /// `fields` gives each needed field's first column and type.
    pub fn decoder<'a>(
        mut self,
        fields: impl Iterator<Item = (u32, &'a FileType)>,
        max_rows: usize,
    ) -> Result<Box<dyn Decoder>> {
        let in_hand = |span: &Span| {
            (span.remaining().saturating_mul(USUAL_RATIO)).min(self.blocks.max_bytes as u64)
        };
        let working_bytes = self.spans.values().map(in_hand).sum::<u64>() as usize;
        let columns = fields.map(|(mut id, ty)| self.column(ty, &mut id));
        let columns = columns.collect::<Result<_>>()?;
        Ok(Box::new(StripeDecoder {
            columns,
            root: self.present(0),
            working_bytes,
            budget: self.budget,
            next_rows: FIRST_BATCH_ROWS.min(max_rows),
            max_rows,
        }))
    }

    fn stream(&mut self, id: u32, kind: StreamKind) -> Stream {
        Stream::new(
            self.spans.remove(&(id, kind)),
            self.blocks,
            self.budget.clone(),
        )
    }

    fn present(&mut self, id: u32) -> Option<Runs> {
        let has_nulls = self.spans.get(&(id, StreamKind::Present))?.remaining() > 0;
        has_nulls.then(|| Runs::new(self.stream(id, StreamKind::Present), Coding::Bits))
    }

    fn column(&mut self, ty: &FileType, next_id: &mut u32) -> Result<Column> {
        let id = std::mem::replace(next_id, *next_id + 1);
        let invalid = || damaged("a column's encoding is missing or unknown");
        let described = self.footer.columns.get(id as usize).ok_or_else(invalid)?;
        let encoding =
            EncodingKind::try_from(described.kind.unwrap_or(0)).map_err(|_| invalid())?;
        let runs = |streams: &mut Self, kind, coding| Runs::new(streams.stream(id, kind), coding);
        let integers = |streams: &mut Self, kind, signed| match encoding {
            EncodingKind::Direct | EncodingKind::Dictionary => {
                runs(streams, kind, Coding::IntegersV1 { signed })
            }
            _ => runs(streams, kind, Coding::IntegersV2 { signed }),
        };
        let mut children = |streams: &mut Self, types: Vec<&FileType>| -> Result<Vec<Column>> {
            types
                .into_iter()
                .map(|ty| streams.column(ty, next_id))
                .collect()
        };
        let values = match ty {
            FileType::Bool => Values::Integers(runs(self, StreamKind::Data, Coding::Bits)),
            FileType::Int { bits: 8, .. } => {
                Values::Integers(runs(self, StreamKind::Data, Coding::Bytes))
            }
            FileType::Date => Values::Dates(integers(self, StreamKind::Data, true), self.calendar),
            FileType::Int { .. } => Values::Integers(integers(self, StreamKind::Data, true)),
            FileType::Float4 => Values::Float4(self.stream(id, StreamKind::Data)),
            FileType::Float8 => Values::Float8(self.stream(id, StreamKind::Data)),
            FileType::Decimal {
                precision: 1..=18, ..
            } if self.has_short_decimals => Values::Integers(runs(
                self,
                StreamKind::Data,
                Coding::IntegersV2 { signed: true },
            )),
            &FileType::Decimal { scale, .. } => Values::Decimals {
                units: self.stream(id, StreamKind::Data),
                scales: integers(self, StreamKind::Secondary, true),
                scale,
            },
            FileType::Timestamp(_, clock) => Values::Timestamps {
                seconds: integers(self, StreamKind::Data, true),
                nanos: integers(self, StreamKind::Secondary, false),
                clock: match clock {
                    Clock::Wall => self.calendar.clock(self.footer.writer_timezone())?,
                    _ => self.calendar.clock("UTC")?,
                },
            },
            FileType::List(item) => Values::List {
                lengths: integers(self, StreamKind::Length, false),
                items: Box::new(children(self, vec![item])?.remove(0)),
            },
            FileType::Map(sides) => Values::List {
                lengths: integers(self, StreamKind::Length, false),
                items: Box::new(Column {
                    present: None,
                    values: Values::Struct(children(self, sides.iter().collect())?),
                }),
            },
            FileType::Struct(fields) => Values::Struct(children(
                self,
                fields.iter().map(|field| &field.ty).collect(),
            )?),
            FileType::Union(variants) => Values::Union {
                tags: runs(self, StreamKind::Data, Coding::Bytes),
                variants: children(self, variants.iter().collect())?,
            },
            _ if matches!(encoding, EncodingKind::Direct | EncodingKind::DirectV2) => {
                Values::Strings(Strings {
                    lengths: integers(self, StreamKind::Length, false),
                    bytes: self.stream(id, StreamKind::Data),
                })
            }
            _ => Values::Dictionary {
                keys: integers(self, StreamKind::Data, false),
                source: Box::new(Strings {
                    lengths: integers(self, StreamKind::Length, false),
                    bytes: self.stream(id, StreamKind::DictionaryData),
                }),
                size: described.dictionary_size() as usize,
                entries: None,
            },
        };
        let present = self.present(id);
        Ok(Column { present, values })
    }
}

struct StripeDecoder {
    /// A whole row may be NULL.
    root: Option<Runs>,
    columns: Vec<Column>,
    working_bytes: usize,
    budget: Budget,
    next_rows: usize,
    max_rows: usize,
}

impl Decoder for StripeDecoder {
    fn working_bytes(&self) -> usize {
        self.working_bytes
    }

    fn decode(&mut self, left: u64) -> Result<(usize, Vec<Vector>)> {
        let mut count = left.min(self.next_rows as u64) as usize;
        for column in &mut self.columns {
            count = column.fitting_rows(count)?;
        }
        let slots = Slots::all(count).narrow(self.root.as_mut())?;
        let columns = self.columns.iter_mut();
        let vectors = columns.map(|column| column.read(&slots, &self.budget));
        let vectors = vectors.collect::<Result<_>>()?;
        let allowed = batch_bytes() + self.columns.len() as u64 * BLOCKS_IN_HAND_BYTES;
        let fitting = (count as u64 * allowed / self.budget.renew().max(1)) as usize;
        self.next_rows = fitting.min(count * GROWTH).clamp(1, self.max_rows);
        Ok((count, vectors))
    }
}
