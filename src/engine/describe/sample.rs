//! Reads the start and the end of an object, as text.

use std::future::poll_fn;
use std::sync::Arc;

use super::split::{Record, after_lines};
use crate::definition::{
    Codec, Column, ColumnType, Encoding, FileEncoding, Format, TableDefinition, TextOptions,
};
use crate::format::hints::foreign_content;
use crate::format::text::{Chunks, convert, decompressed, drop_byte_order_mark};
use crate::format::{ReadPlan, ReadRequest};
use crate::scan::{Event, Scan};
use crate::store::Object;
use crate::store::read_ahead::ReadAhead;
use crate::store::source::{Access, Lease, Source};
use crate::value::charset::Charsets;
use crate::{Error, Result, codec, pool};

const HEAD_BYTES: usize = 1 << 20;
const TAIL_BYTES: usize = 16 << 10;
/// How much text is passed over to reach an end that cannot be fetched by itself.
const MAX_PASSED_BYTES: usize = 16 << 20;

/// UTF-8, with the option `eol` turned into a line feed.
pub struct Sample {
    pub url: String,
    pub head: String,
    pub rest: Rest,
    pub codec: Codec,
}

/// What follows the head.
#[derive(PartialEq)]
pub enum Rest {
    Nothing,
    /// The last whole lines of the object.
    Tail(String),
    Unseen,
}

impl Sample {
    pub fn is_whole(&self) -> bool {
        self.rest == Rest::Nothing
    }

    /// The head, without the lines that the caller's `skip_lines` drops.
    pub fn below_title(&self, table: &TableDefinition) -> &str {
        after_lines(&self.head, table.text.skip_lines as usize)
    }

    pub fn tail(&self) -> Option<&str> {
        match &self.rest {
            Rest::Tail(tail) => Some(tail),
            _ => None,
        }
    }

    /// All that was seen below the title.
    pub fn parts(&self, table: &TableDefinition) -> impl Iterator<Item = &str> {
        [self.below_title(table)].into_iter().chain(self.tail())
    }

    /// The tail's records. `first` are the head's.
    pub fn last_records(
        &self,
        first: &[Record],
        split: impl Fn(&str) -> Vec<Record>,
    ) -> Vec<Record> {
        let tail = self.tail().unwrap_or_default();
        let mut records = split(tail);
        // The tail may start within a value of several lines, which then ends at a quote.
        if first.iter().any(|record| record.last_line > record.line) {
            let quote = tail.find('"').unwrap_or(0);
            records.drain(..records.partition_point(|record| record.offset <= quote));
        }
        records
    }
}

/// Dropping it stops the threads that read for it.
pub struct Sampler {
    pub table: Arc<TableDefinition>,
    charsets: Arc<dyn Charsets>,
    lease: Lease,
}

pub async fn format_by_magic(object: &Object) -> Result<Option<Format>> {
    let start = object.get_range(0..object.size.min(4096)).await?;
    // A header may start with these letters too, but a text holds no control characters.
    let is_binary = start.iter().any(|byte| matches!(byte, 0..=8 | 0x15));
    Ok(match *start {
        [b'P', b'A', b'R', b'1', ..] if is_binary => Some(Format::Parquet),
        [b'O', b'R', b'C', ..] if is_binary => Some(Format::Orc),
        [b'S', b'E', b'Q', 1..=6, ..] => Some(Format::SequenceFile),
        _ => None,
    })
}

impl Sampler {
    pub fn new(table: &TableDefinition, charsets: Arc<dyn Charsets>) -> Self {
        Self {
            table: Arc::new(table.clone()),
            charsets,
            lease: Lease::default(),
        }
    }

    pub fn source(&self, object: Arc<Object>, access: Access) -> Source {
        let ahead = Arc::new(ReadAhead::new(HEAD_BYTES));
        Source::new(object, access, &ahead, &self.lease)
    }

    fn request(&self, table: Arc<TableDefinition>) -> ReadRequest {
        ReadRequest {
            needed: vec![true; table.columns.len()],
            table,
            charsets: self.charsets.clone(),
            conditions: Vec::new(),
            zone: Default::default(),
            max_record_size: MAX_PASSED_BYTES,
        }
    }

    /// JSON is UTF-8 in any database, unless the caller says otherwise.
    pub fn misreads_json(&self) -> bool {
        self.table.text.encoding.is_none() && self.charsets.database() != Encoding::UTF8
    }

    pub async fn text(&self, object: Arc<Object>, is_utf8: bool) -> Result<Sample> {
        let mut table = self.table.clone();
        if !table.text.has_line_ends() {
            return Err(
                Error::unsupported("cannot describe records with an empty eol").with_hint(
                    "Nothing shows where they end. Create the table with each column's width.",
                ),
            );
        }
        if is_utf8 {
            Arc::make_mut(&mut table).text.encoding = Some(FileEncoding::Postgres(Encoding::UTF8));
        }
        let context = format!("object \"{}\"", object.url);
        let plan = ReadPlan::new(self.request(table))?;
        let source = self.source(object, Access::Sequential);
        let sample = pool::run(move || read_text(&plan, source)).await;
        sample.map_err(|error| error.with_context(context))
    }

    /// Its values, a line each.
    pub async fn sequence_file(&self, object: Arc<Object>) -> Result<Sample> {
        let line = Column::new("line", ColumnType::Text, "text");
        let mut table = TableDefinition::new(Format::SequenceFile, vec![line]);
        table.read_ahead_bytes = 2 * HEAD_BYTES;
        table.text = TextOptions {
            delimiter: None,
            encoding: self.table.text.encoding,
            ..table.text
        };
        let mut scan = Scan::new(self.request(Arc::new(table)))?;
        let (url, mut head) = (object.url.clone(), String::new());
        scan.push(object);
        while head.len() < HEAD_BYTES
            && let Some(event) = poll_fn(|cx| scan.poll_next(cx)).await.transpose()?
        {
            let Event::Batch(batch) = event else { continue };
            for row in 0..batch.rows.len() {
                head += &on_one_line(&self.charsets.display(&batch.origin.record(row).text));
                head.push('\n');
            }
        }
        Ok(Sample {
            url,
            head,
            rest: Rest::Unseen,
            codec: Codec::None,
        })
    }
}

fn read_text(plan: &ReadPlan, mut source: Source) -> Result<Sample> {
    let (object, ranges) = (source.object().clone(), source.ranges().clone());
    let codec = match plan.table.codec {
        Some(codec) => codec,
        None => codec::detect(source.peek()?, &object.key),
    };
    let foreign = foreign_content(source.peek()?)
        .filter(|_| codec == Codec::None)
        .map(|kind| kind.hint());
    let (chunks, encoding) = drop_byte_order_mark(decompressed(source, Some(codec))?, plan)?;
    let is_utf16 = encoding == FileEncoding::Utf16;
    if let Some(hint) = foreign.filter(|_| !is_utf16) {
        return Err(Error::bad_file("the object does not hold a table as text").with_hint(hint));
    }
    let (mut chunks, decoding) = convert(chunks, encoding.decoded(), plan);

    let (mut head, is_whole) = take(&mut chunks, Vec::new(), HEAD_BYTES)?;
    let tail = if is_whole {
        None
    } else if codec == Codec::None && !is_utf16 {
        let start = object.size.saturating_sub(TAIL_BYTES as u64);
        let mut tail = Vec::new();
        decoding.convert(&ranges.fetch(start..object.size).wait()?, true, &mut tail);
        Some(tail)
    } else {
        let start = head[head.len() - TAIL_BYTES..].to_vec();
        let (passed, has_ended) = take(&mut chunks, start, MAX_PASSED_BYTES)?;
        has_ended.then(|| passed[passed.len() - TAIL_BYTES..].to_vec())
    };
    if !is_whole {
        let is_ascii = |byte: &u8| (1..0x80).contains(byte);
        let end = head[..HEAD_BYTES].iter().rposition(is_ascii);
        head.truncate(end.unwrap_or(0));
    }
    let has_limit = plan.table.rejects.limit.is_some();
    if let Some(flaw) = decoding.flaw(&head).filter(|_| !has_limit) {
        // No other encoding helps with a NUL among valid text.
        let without_nul = Vec::from_iter(head.iter().copied().filter(|&byte| byte != 0));
        let has_only_nul = !decoding.converts() && decoding.flaw(&without_nul).is_none();
        return Err(match has_only_nul {
            true => holds_nul(flaw),
            false => not_text(flaw, encoding.decoded()),
        });
    }
    let text = |bytes: &[u8]| {
        let text = plan.charsets.display(&decoding.raw_record(bytes).text);
        match plan.table.text.eol.as_deref() {
            Some(eol) => Vec::from_iter(text.split(eol).map(on_one_line)).join("\n"),
            None => text,
        }
    };
    Ok(Sample {
        url: object.url.clone(),
        head: text(&head),
        rest: match tail {
            _ if is_whole => Rest::Nothing,
            Some(tail) => Rest::Tail(after_lines(&text(&tail), 1).to_owned()),
            None => Rest::Unseen,
        },
        codec,
    })
}

/// For a record in which a line break is data. To a type, that is a blank like any other.
fn on_one_line(record: &str) -> String {
    record.replace(['\r', '\n'], " ")
}

/// Adds chunks to `bytes` until there are more than `enough`, and says whether they ran out.
fn take(chunks: &mut Chunks, mut bytes: Vec<u8>, enough: usize) -> Result<(Vec<u8>, bool)> {
    while bytes.len() <= enough {
        match chunks.next().transpose()? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => return Ok((bytes, true)),
        }
    }
    Ok((bytes, false))
}

fn holds_nul(flaw: Error) -> Error {
    flaw.with_detail("The object holds NUL, which PostgreSQL's text cannot.")
        .with_hint(
            "Pass compatible_illegal_chars 'true' to have each NUL replaced by a space, \
             or format 'binary' to read each object whole.",
        )
}

fn not_text(flaw: Error, encoding: Encoding) -> Error {
    flaw.with_detail(format!(
        "The object is not text in encoding \"{}\".",
        encoding.name()
    ))
    .with_hint(
        "Pass the option encoding, such as 'WIN1252', 'GBK' or 'UTF-16', \
             or format 'binary' to read each object whole.",
    )
}
