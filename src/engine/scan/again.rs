//! Reads again the records that an error table has kept, each as the one row of a batch.
//!
//! A record is read alone, so an open quote in one cannot swallow the next. It needs no thread
//! and no request.

use std::collections::VecDeque;
use std::iter::{self, Peekable};
use std::rc::Rc;
use std::sync::Arc;

use super::Event;
use crate::definition::{Codec, Declares, FileEncoding, Header, TableDefinition, WidthUnit};
use crate::format::read::{self, Yield};
use crate::format::{Batch, Descriptor, KeptAs, Origin, RawRecord, ReadPlan, ReadRequest};
use crate::store::Object;
use crate::store::source::{Lease, Source};
use crate::value::input::Rows;
use crate::{Error, Result};

pub struct Kept {
    /// The number of its object, among those that are pushed.
    pub object: usize,
    /// Its name, if the object is an archive.
    pub member: Option<String>,
    /// As [`crate::format::Check::Layout`] gave it.
    pub header: Option<Rc<str>>,
    pub line: u64,
    pub record: RawRecord,
}

/// Gives the events of a [`super::Scan`].
pub struct Rereading {
    /// `None` if the format keeps no records.
    plan: Option<Arc<ReadPlan>>,
    original: ReadPlan,
    records: Peekable<Box<dyn Iterator<Item = Kept>>>,
    objects: VecDeque<Arc<Object>>,
    /// The number of the first of those, and whether it has been started.
    first: (usize, bool),
    /// The name of the member that has been started.
    member: Option<String>,
    lease: Lease,
}

impl Rereading {
    /// The records come in the order of their objects.
    pub fn new(request: ReadRequest, records: Box<dyn Iterator<Item = Kept>>) -> Result<Self> {
        let variant = for_records(&request.table).map(|table| ReadRequest {
            table: table.into(),
            ..request.clone()
        });
        Ok(Self {
            plan: variant.map(ReadPlan::new).transpose()?.map(Arc::new),
            original: ReadPlan::new(request)?,
            records: records.peekable(),
            objects: VecDeque::new(),
            first: (0, false),
            member: None,
            lease: Lease::default(),
        })
    }

    pub fn has_room(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn push(&mut self, object: Object) {
        self.objects.push_back(object.into());
    }

    /// `None` means that every object pushed so far is done.
    pub fn next_event(&mut self) -> Option<Event> {
        let (object, (number, is_started)) = (self.objects.front()?.clone(), self.first);
        if !is_started {
            self.first.1 = true;
            return Some(Event::ObjectStart(object));
        }
        let next = self.records.peek().filter(|kept| kept.object == number);
        let member = next.and_then(|kept| kept.member.as_ref());
        if member != self.member.as_ref() {
            if self.member.take().is_some() {
                return Some(Event::MemberDone);
            }
            self.member = member.cloned();
            return member.map(|name| Event::MemberStart(object.member(name).into()));
        }
        let Some(kept) = self.records.next_if(|kept| kept.object == number) else {
            self.abandon_object();
            return Some(Event::ObjectDone);
        };
        let rows = self.read(&kept, object).unwrap_or_else(|mut error| {
            error.context = None;
            let mut rows = self.original.rows(1);
            rows.add_rows(1);
            rows.fail_row(0, None, error);
            rows.pad();
            rows.finish()
        });
        let origin = Box::new(Alone(kept.line, kept.record));
        Some(Event::Batch(Box::new(Batch { rows, origin })))
    }

    pub fn abandon_object(&mut self) {
        let number = self.first.0;
        while self.records.next_if(|kept| kept.object == number).is_some() {}
        self.objects.pop_front();
        (self.first, self.member) = ((number + 1, false), None);
    }

    fn read(&self, kept: &Kept, object: Arc<Object>) -> Result<Rows> {
        let Some(plan) = &self.plan else {
            let format = self.original.table.format.name();
            return Err(Error::unsupported(format!(
                "the error table keeps no record of format \"{format}\""
            )));
        };
        let content = content(plan, kept)?;
        let whole = iter::once(0..content.len());
        let source = Source::in_memory(object, content.into(), whole, &self.lease);
        let (mut splitter, mut batches) = (read::open(plan, source)?, Vec::new());
        while let Some(next) = splitter.advance()? {
            if let Yield::Part(mut part) = next {
                while let Some(batch) = part.next_batch()? {
                    batches.extend((!batch.rows.is_empty()).then_some(batch.rows));
                }
            }
        }
        match batches.iter().map(Rows::len).sum() {
            1 => Ok(batches.remove(0)),
            count => Err(Error::bad_file(format!(
                "rawrecord holds {count} records, and must hold one"
            ))),
        }
    }
}

/// The table, for an object of one record and perhaps its header.
fn for_records(table: &TableDefinition) -> Option<TableDefinition> {
    let mut own = table.clone();
    match Descriptor::of(table.format).kept_as {
        KeptAs::Itself => {}
        KeptAs::Other(other) => own.format = &other.format,
        KeptAs::Nothing => return None,
    }
    // A typed file's value is exact or bad, and as text it would be rounded.
    own.strict |= table.format.declares == Declares::NamesAndTypes;
    own.codec = Some(Codec::None);
    let text = &mut own.text;
    (text.skip_lines, text.skip_footer, text.footer) = (0, 0, None);
    (text.is_header_fitted, text.records) = (true, None);
    if text.header != Header::ByName {
        text.header = Header::None;
    }
    let counts_bytes = table.format.has_positions() && text.width_unit == WidthUnit::Bytes;
    let encoding = text.encoding.filter(|_| counts_bytes);
    text.encoding = encoding.map(|encoding| FileEncoding::Postgres(encoding.decoded()));
    Some(own)
}

fn content(plan: &ReadPlan, kept: &Kept) -> Result<Vec<u8>> {
    require_mended(&kept.record)?;
    let (options, charsets) = (&plan.table.text, &plan.charsets);
    let line_end = charsets.to_database(options.eol.as_deref().unwrap_or("\n"))?;
    let mut content = Vec::new();
    if options.header == Header::ByName {
        let header = kept.header.as_ref().ok_or_else(|| {
            Error::bad_file("the object's header was not kept, as it was not read by name")
        })?;
        content = [charsets.to_database(header)?, line_end.clone()].concat();
    }
    content.extend([&kept.record.text[..], &line_end].concat());
    match options.encoding {
        Some(encoding) => charsets
            .convert_all(charsets.database(), encoding.decoded(), &content)
            .map(Vec::from),
        None => Ok(content),
    }
}

/// The marks of bytes that were not text would load as if they were the data.
fn require_mended(record: &RawRecord) -> Result<()> {
    let Some(bytes) = &record.bytes else {
        return Ok(());
    };
    let is_marked = |digits: &[u8]| {
        let byte = str::from_utf8(digits).map(|digits| u8::from_str_radix(digits, 16));
        matches!(byte, Ok(Ok(byte @ (0 | 0x80..))) if bytes.contains(&byte))
    };
    let mut marks = record.text.windows(4).filter(|it| it.starts_with(b"\\x"));
    let message = match marks.find(|mark| is_marked(&mark[2..])) {
        Some(mark) => format!(
            "rawrecord still has {} in the place of a byte that is not text",
            String::from_utf8_lossy(mark)
        ),
        None if record.text.is_empty() => "rawrecord does not hold the record".to_owned(),
        None => return Ok(()),
    };
    Err(Error::bad_file(message).with_detail("The record's own bytes are in rawbytes."))
}

struct Alone(u64, RawRecord);

impl Origin for Alone {
    fn line(&self, _row: usize) -> u64 {
        self.0
    }

    fn record(&self, _row: usize) -> RawRecord {
        self.1.clone()
    }

    fn bytes(&self) -> usize {
        self.1.text.len()
    }
}
