//! Reads the start and the end of an object, as text.

use super::{Chunks, LineEnds, codec_of, convert, decoded, drop_byte_order_mark};
use crate::definition::{Codec, Encoding, FileEncoding, TableDefinition};
use crate::format::content::foreign_content;
use crate::format::draft::nothing_to_describe;
use crate::format::{ReadPlan, Sampler};
use crate::store::source::{Access, Source};
use crate::{Error, Result};

pub const HEAD_BYTES: usize = 1 << 20;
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
}

/// The text of the sampler's objects, read in `encoding` or else the database's.
pub async fn texts(sampler: &Sampler, encoding: Option<FileEncoding>) -> Result<Vec<Sample>> {
    let mut table = TableDefinition::clone(&sampler.table);
    if !table.text.has_line_ends() {
        return Err(
            Error::unsupported("cannot describe records with an empty eol").with_hint(
                "Nothing shows where they end. Create the table with each column's width.",
            ),
        );
    }
    table.text.encoding = encoding;
    let plan = sampler.plan(table)?;
    let samples = sampler.read_each(Access::Sequential, move |source| read_text(&plan, source));
    from_first_filled(samples.await?)
}

/// Describers go by the first sample, so that one must hold something.
pub fn from_first_filled(mut samples: Vec<Sample>) -> Result<Vec<Sample>> {
    let first = samples.iter().position(|one| !one.head.trim().is_empty());
    Ok(samples.split_off(first.ok_or_else(nothing_to_describe)?))
}

/// What follows the first `count` lines.
pub fn after_lines(mut text: &str, count: usize) -> &str {
    for _ in 0..count.min(text.len()) {
        let end = LineEnds::Any.find(text.as_bytes(), true);
        text = &text[end.map_or(0, |end| end.end)..];
    }
    text
}

fn read_text(plan: &ReadPlan, mut source: Source) -> Result<Sample> {
    let (object, ranges) = (source.object().clone(), source.ranges().clone());
    let codec = codec_of(&mut source, plan.table.codec)?;
    let foreign = foreign_content(source.peek()?)
        .filter(|_| codec == Codec::None)
        .map(|kind| kind.hint());
    let (chunks, encoding) = drop_byte_order_mark(decoded(source, codec)?, plan)?;
    let is_utf16 = encoding == FileEncoding::Utf16;
    if let Some(hint) = foreign.filter(|_| !is_utf16) {
        return Err(Error::bad_file("the object does not hold a table as text").with_hint(hint));
    }
    let (mut chunks, decoding) = convert(chunks, encoding.decoded(), plan);

    let (mut head, is_whole) = take(&mut chunks, Vec::new(), HEAD_BYTES)?;
    let tail = if is_whole {
        None
    } else if codec == Codec::None && !is_utf16 && !object.is_stream() {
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
pub fn on_one_line(record: &str) -> String {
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
