//! Reads an ORC file's tail, and hands out its stripes one by one.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use prost::Message;

use super::MAGIC;
use super::calendar::Calendar;
use super::messages::{
    ColumnStatistics, CompressionKind, Footer, PostScript, StreamKind, StripeFooter,
    StripeInformation, decode, entries,
};
use super::schema::Schema;
use super::statistics::Trust;
use super::stream::{Blocks, Stream};
use super::stripe::Streams;
use crate::format::columnar::fetch::{Fetcher, Span};
use crate::format::columnar::inflate::Compression;
use crate::format::columnar::scan::{File, Group, Selection, group_rows};
use crate::format::columnar::sift::Summary;
use crate::format::columnar::types::Field;
use crate::format::columnar::{damaged, limits};
use crate::store::source::Source;
use crate::{Error, Result, SqlState};

const MAX_FOOTER_BYTES: u64 = 16 << 20;
/// Statistics that are larger are not used.
const MAX_STATISTICS_BYTES: u64 = 64 << 20;
const DEFAULT_BLOCK_BYTES: u64 = 256 << 10;
/// A block's header cannot tell a greater length.
const MAX_BLOCK_BYTES: u64 = 1 << 23;
/// A stripe's streams are known only from its footer, so those are fetched early.
const FOOTERS_AHEAD: usize = 8;
/// The preview of version 2, which differs only in how it stores short decimals.
const PREVIEW_VERSION: [u32; 2] = [1, 9999];

struct Stripe {
    rows: Range<u64>,
    streams: Range<u64>,
    footer: Range<u64>,
}

struct OrcFile {
    fetcher: Fetcher,
    blocks: Blocks,
    schema: Schema,
    row_count: u64,
    trust: Trust,
    is_preview: bool,
    /// Each column's for the whole file, still encoded.
    totals: Vec<Vec<u8>>,
    /// Where the stripes' statistics lie, until they have been applied.
    statistics: Option<Range<u64>>,
    stripes: VecDeque<Stripe>,
    /// The footers of the first of `stripes`.
    footers: VecDeque<Span>,
}

pub fn open(source: Source) -> Result<Box<dyn File>> {
    let (object, fetcher) = (source.object().clone(), Fetcher::new(source)?);
    let (script, footer_end) = read_postscript(&fetcher)?;
    let blocks = blocks(&script)?;
    let before = |end: u64, length| match end.checked_sub(length) {
        Some(start) => Ok(start..end),
        None => Err(damaged("its footer claims more bytes than the file has")),
    };
    let place = before(footer_end, script.footer_length())?;
    let statistics = before(place.start, script.metadata_length())?;
    let footer: Footer = read_message(footer_span(&fetcher, place)?, blocks, "its footer")?;
    if footer.types.is_empty() && fetcher.size() > 0 {
        return Err(not_orc());
    }
    if footer.encryption.is_some() {
        return Err(Error::unsupported("encrypted ORC files are not supported"));
    }
    let (mut stripes, mut rows) = (VecDeque::new(), 0);
    for information in &footer.stripes {
        let stripe = stripe(&fetcher, information, rows)?;
        rows = stripe.rows.end;
        stripes.push_back(stripe);
    }
    if rows != footer.number_of_rows() {
        return Err(damaged("its row counts disagree"));
    }
    object.check_rows(rows)?;
    Ok(Box::new(OrcFile {
        schema: Schema::read(&footer.types)?,
        row_count: rows,
        trust: Trust {
            calendar: Calendar::of(&footer, script.writer_version()),
            writer: footer.writer,
            version: script.writer_version(),
        },
        is_preview: script.version == PREVIEW_VERSION,
        totals: footer.statistics,
        statistics: Some(statistics),
        footers: VecDeque::new(),
        stripes,
        blocks,
        fetcher,
    }))
}

/// Also gives where it starts. Hive writes an object of no bytes for a file with no rows.
fn read_postscript(fetcher: &Fetcher) -> Result<(PostScript, u64)> {
    let Some((&length, rest)) = fetcher.tail().split_last() else {
        return Ok((PostScript::default(), 0));
    };
    let start = rest.len().checked_sub(length.into());
    let script = start.and_then(|start| PostScript::decode(&rest[start..]).ok());
    let script = (script.filter(|script| script.footer_length() > 0)).ok_or_else(not_orc)?;
    // Hive 0.11 put the magic only at the start of the file.
    let first_bytes = || fetcher.span(0..MAGIC.len() as u64).take(MAGIC.len());
    if script.magic() != MAGIC && first_bytes()? != MAGIC {
        return Err(not_orc());
    }
    if let [major @ (1..), minor, ..] = script.version[..]
        && script.version != PREVIEW_VERSION
    {
        return Err(Error::unsupported(format!(
            "ORC version {major}.{minor} is not supported"
        )));
    }
    Ok((script, fetcher.size() - 1 - u64::from(length)))
}

fn not_orc() -> Error {
    Error::bad_file("the object is not an ORC file, or is cut off")
        .with_detail("It does not end in a postscript.")
}

fn blocks(script: &PostScript) -> Result<Blocks> {
    let compression = match CompressionKind::try_from(script.compression.unwrap_or(0)) {
        Ok(CompressionKind::None) => None,
        Ok(CompressionKind::Zlib) => Some(Compression::RawDeflate),
        Ok(CompressionKind::Snappy) => Some(Compression::Snappy),
        Ok(CompressionKind::Lzo) => Some(Compression::Lzo),
        Ok(CompressionKind::Lz4) => Some(Compression::Lz4Block),
        Ok(CompressionKind::Zstd) => Some(Compression::Zstd),
        Ok(CompressionKind::Brotli) => Some(Compression::Brotli),
        Err(_) => return Err(Error::unsupported("the file's codec is not supported")),
    };
    let size = script.block_size.unwrap_or(DEFAULT_BLOCK_BYTES);
    Ok(Blocks {
        compression,
        max_bytes: size.min(MAX_BLOCK_BYTES) as usize,
    })
}

fn footer_span(fetcher: &Fetcher, place: Range<u64>) -> Result<Span> {
    limits::check(
        "a footer",
        place.end - place.start,
        MAX_FOOTER_BYTES,
        "bytes",
    )?;
    Ok(fetcher.span(place))
}

fn read_message<M: Message + Default>(span: Span, blocks: Blocks, what: &str) -> Result<M> {
    decode(
        what,
        &Stream::read_whole(span, blocks, what, MAX_FOOTER_BYTES)?,
    )
}

fn stripe(fetcher: &Fetcher, information: &StripeInformation, rows_before: u64) -> Result<Stripe> {
    let length = information
        .index_length()
        .saturating_add(information.data_length());
    let streams = fetcher.range(information.offset(), length)?;
    Ok(Stripe {
        rows: group_rows(rows_before, information.number_of_rows())?,
        footer: fetcher.range(streams.end, information.footer_length())?,
        streams,
    })
}

impl File for OrcFile {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn has_rows(&self) -> bool {
        self.row_count > 0
    }

    fn holds_values(&self) -> Result<Vec<Option<bool>>> {
        let holds_values = |columns: &Range<u32>| {
            let encoded = self.totals.get(columns.start as usize)?;
            let statistics = ColumnStatistics::decode(&encoded[..]).ok()?;
            match (statistics.number_of_values?, statistics.has_null) {
                (1.., _) => Some(true),
                (0, has_null) => (has_null == Some(true)).then_some(false),
            }
        };
        Ok(self.schema.columns.iter().map(holds_values).collect())
    }

    fn next_group(&mut self, selection: &Selection) -> Result<Option<Group>> {
        if let Some(place) = self.statistics.take() {
            self.skip_stripes(place, selection)?;
            self.stripes.retain(|stripe| !stripe.rows.is_empty());
        }
        if !selection.places().is_empty() {
            for stripe in self
                .stripes
                .iter()
                .take(FOOTERS_AHEAD)
                .skip(self.footers.len())
            {
                self.footers
                    .push_back(footer_span(&self.fetcher, stripe.footer.clone())?);
            }
        }
        match (self.stripes.pop_front(), self.footers.pop_front()) {
            (Some(stripe), Some(footer)) => self.start(stripe, footer, selection).map(Some),
            (stripe, _) => Ok(stripe.map(|stripe| Group {
                rows: stripe.rows,
                bytes: 0,
                decoder: None,
            })),
        }
    }
}

impl OrcFile {
    /// Drops the stripes that their statistics rule out.
    fn skip_stripes(&mut self, place: Range<u64>, selection: &Selection) -> Result<()> {
        let is_usable =
            self.trust.has_statistics() && place.end - place.start <= MAX_STATISTICS_BYTES;
        if !is_usable || !selection.has_tests() {
            return Ok(());
        }
        let span = self.fetcher.span(place);
        let message =
            match Stream::read_whole(span, self.blocks, "its statistics", MAX_STATISTICS_BYTES) {
                Err(error) if error.sqlstate == SqlState::PROGRAM_LIMIT_EXCEEDED => {
                    return Ok(());
                }
                read => read?,
            };
        if entries(&message).count() != self.stripes.len() {
            return Ok(());
        }
        let mut all = entries(&message);
        self.stripes.retain(|stripe| {
            let columns = entries(all.next().unwrap_or_default().1).take(limits::MAX_COLUMNS);
            let columns: Vec<&[u8]> = columns.map(|(_, bytes)| bytes).collect();
            let decoded = selection.places().iter().filter_map(|&place| {
                let bytes = columns.get(self.schema.columns[place].start as usize)?;
                Some((place, ColumnStatistics::decode(*bytes).ok()?))
            });
            let decoded: HashMap<usize, ColumnStatistics> = decoded.collect();
            let rows = stripe.rows.end - stripe.rows.start;
            selection.may_match(|place| match decoded.get(&place) {
                Some(statistics) => {
                    self.trust
                        .summary(statistics, &self.schema.fields[place].ty, rows)
                }
                None => Summary::UNKNOWN,
            })
        });
        Ok(())
    }

    fn start(&self, stripe: Stripe, footer: Span, selection: &Selection) -> Result<Group> {
        let footer: StripeFooter = read_message(footer, self.blocks, "a stripe's footer")?;
        let is_needed = |column: u32| {
            let place = self
                .schema
                .columns
                .partition_point(|columns| columns.end <= column);
            column == 0 || selection.places().binary_search(&place).is_ok()
        };
        let (mut needed, mut at) = (HashMap::new(), stripe.streams.start);
        for stream in &footer.streams {
            let range = at..at.saturating_add(stream.length());
            if range.end > stripe.streams.end {
                return Err(damaged("a stream lies outside its stripe"));
            }
            at = range.end;
            if let Ok(kind) = StreamKind::try_from(stream.kind.unwrap_or(0))
                && is_needed(stream.column())
            {
                needed.insert((stream.column(), kind), range);
            }
        }
        let (names, ranges): (Vec<_>, Vec<_>) = needed.into_iter().unzip();
        let spans = self.fetcher.spans(&ranges, selection.ahead_bytes());
        let bytes = spans.iter().map(Span::held).sum();
        let streams = Streams {
            spans: names.into_iter().zip(spans).collect(),
            footer: &footer,
            blocks: self.blocks,
            calendar: self.trust.calendar,
            has_short_decimals: self.is_preview,
            budget: selection.budget(),
        };
        let fields = (selection.places().iter()).map(|&place| {
            (
                self.schema.columns[place].start,
                &self.schema.fields[place].ty,
            )
        });
        Ok(Group {
            rows: stripe.rows,
            bytes,
            decoder: Some(streams.decoder(fields, selection.batch_rows())?),
        })
    }
}
