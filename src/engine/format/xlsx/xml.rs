//! Walks a part's elements from the top down, in bounded memory. Prefixes of names are ignored.

use std::io::{self, BufRead, BufReader, Read};

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use super::{damaged, too_large};
use crate::{Error, Result};

/// For a tag, and for a cell's text. A spreadsheet allows 32,767 characters in a cell.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;
const BUFFER_BYTES: usize = 64 << 10;

pub struct Xml {
    reader: Reader<Input>,
    buffer: Vec<u8>,
    depth: usize,
    /// The element that was last entered has no content and no end tag.
    is_in_empty: bool,
}

pub struct Tag<'a>(&'a BytesStart<'a>);

impl Xml {
    /// Enters the root element.
    pub fn new(part: Box<dyn Read + Send>) -> Result<Self> {
        let mut xml = Self {
            reader: Reader::from_reader(Input {
                part: BufReader::with_capacity(BUFFER_BYTES, part),
                taken: 0,
            }),
            buffer: Vec::new(),
            depth: 0,
            is_in_empty: false,
        };
        xml.enter(|_| Ok(()))?;
        Ok(xml)
    }

    /// Enters the next child of the current element, and gives what `look` makes of its tag. If
    /// there is none, leaves the current element.
    #[inline]
    pub fn enter<T>(&mut self, look: impl FnOnce(Tag<'_>) -> Result<T>) -> Result<Option<T>> {
        self.enter_after_text(None, look)
    }

    /// Like `enter`, and appends the text on the way.
    #[inline]
    pub fn enter_after_text<T>(
        &mut self,
        mut text: Option<&mut Vec<u8>>,
        look: impl FnOnce(Tag<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.is_in_empty {
            (self.is_in_empty, self.depth) = (false, self.depth - 1);
            return Ok(None);
        }
        loop {
            self.buffer.clear();
            self.reader.get_mut().taken = 0;
            let event = self.reader.read_event_into(&mut self.buffer);
            let event = event.map_err(failure)?;
            match (&event, &mut text) {
                (Event::Start(tag) | Event::Empty(tag), _) => {
                    self.is_in_empty = matches!(event, Event::Empty(_));
                    self.depth += 1;
                    if self.depth > MAX_DEPTH {
                        let what = format!("elements nested more than {MAX_DEPTH} deep");
                        return Err(too_large(what));
                    }
                    return look(Tag(tag)).map(Some);
                }
                (Event::End(_), _) => {
                    self.depth = self.depth.saturating_sub(1);
                    return Ok(None);
                }
                (Event::Eof, _) => return Err(damaged("a part ends too soon")),
                (event, Some(text)) => append(event, text)?,
                (_, None) => {}
            }
        }
    }

    /// Enters the next child of this name. If there is none, leaves the current element.
    pub fn find(&mut self, name: &[u8]) -> Result<bool> {
        while let Some(is_it) = self.enter(|tag| Ok(tag.name() == name))? {
            if is_it {
                return Ok(true);
            }
            self.leave()?;
        }
        Ok(false)
    }

    /// Passes over what is left of the current element.
    pub fn leave(&mut self) -> Result<()> {
        self.visit(|_| Ok(()))
    }

    /// Shows `look` every tag that is left within the current element, and leaves that.
    pub fn visit(&mut self, mut look: impl FnMut(Tag<'_>) -> Result<()>) -> Result<()> {
        let depth = self.depth;
        while self.depth >= depth.max(1) {
            self.enter(&mut look)?;
        }
        Ok(())
    }

    /// Appends the current element's own text, and leaves it.
    #[inline]
    pub fn text(&mut self, text: &mut Vec<u8>) -> Result<()> {
        while self.enter_after_text(Some(text), |_| Ok(()))?.is_some() {
            self.leave()?;
        }
        Ok(())
    }

    /// Some of what comes next within the current element, as it is written.
    #[inline]
    pub fn ahead(&self) -> &[u8] {
        match self.is_in_empty {
            true => &[],
            false => self.reader.get_ref().part.buffer(),
        }
    }

    /// Passes over whole elements that `ahead` has shown.
    #[inline]
    pub fn pass(&mut self, bytes: usize) {
        self.reader.get_mut().part.consume(bytes);
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Reads on to the part's end, where its checksum is tested.
    pub fn finish(&mut self) -> Result<()> {
        io::copy(&mut self.reader.get_mut().part, &mut io::sink())?;
        Ok(())
    }
}

impl Tag<'_> {
    #[inline]
    pub fn name(&self) -> &[u8] {
        self.0.local_name().into_inner()
    }

    /// Shows `look` each attribute's name, and its value as it is written.
    #[inline]
    pub fn each(&self, mut look: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        for attribute in self.0.attributes().with_checks(false) {
            let attribute = attribute.map_err(damaged)?;
            match attribute.key.into_inner() {
                name @ [_] => look(name, &attribute.value)?,
                name if name.starts_with(b"xmlns") => {}
                _ => look(attribute.key.local_name().into_inner(), &attribute.value)?,
            }
        }
        Ok(())
    }

    /// An attribute's value, which is empty if there is none.
    pub fn get(&self, wanted: &str) -> Result<String> {
        let mut found = String::new();
        self.each(|name, value| {
            if name == wanted.as_bytes() {
                found = unescaped(value)?;
            }
            Ok(())
        })?;
        Ok(found)
    }

    pub fn is_true(&self, attribute: &str) -> Result<bool> {
        Ok(matches!(&*self.get(attribute)?, "1" | "true"))
    }
}

pub fn unescaped(value: &[u8]) -> Result<String> {
    let value = str::from_utf8(value).map_err(damaged)?;
    Ok(unescape(value).map_err(damaged)?.into_owned())
}

/// A count or an index.
#[inline]
pub fn whole_number(digits: &[u8]) -> Result<usize> {
    let add = |sum: usize, digit: &u8| {
        let digit = digit.is_ascii_digit().then(|| usize::from(digit - b'0'))?;
        Some(sum.saturating_mul(10).saturating_add(digit))
    };
    let number = Some(digits.trim_ascii()).filter(|digits| !digits.is_empty());
    (number.and_then(|digits| digits.iter().try_fold(0, add)))
        .ok_or_else(|| damaged("a count or an index is not a number"))
}

pub fn check_length(bytes: usize) -> Result<()> {
    match bytes > MAX_TEXT_BYTES {
        false => Ok(()),
        true => Err(too_large(format_args!(
            "a cell or tag of more than {} MB",
            MAX_TEXT_BYTES >> 20
        ))),
    }
}

#[inline]
fn append(event: &Event<'_>, text: &mut Vec<u8>) -> Result<()> {
    match event {
        Event::Text(run) if !run.contains(&b'\r') => text.extend_from_slice(run),
        Event::Text(run) => text.extend(run.xml10_content().map_err(damaged)?.bytes()),
        Event::CData(run) => text.extend(run.xml10_content().map_err(damaged)?.bytes()),
        Event::GeneralRef(name) => match name.resolve_char_ref().map_err(damaged)? {
            Some(character) => text.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            None => {
                let known = str::from_utf8(name).ok().and_then(resolve_xml_entity);
                let known = known.ok_or_else(|| damaged("a cell holds an unknown entity"))?;
                text.extend(known.bytes());
            }
        },
        _ => {}
    }
    check_length(text.len())
}

#[cold]
fn failure(error: quick_xml::Error) -> Error {
    let own = match &error {
        quick_xml::Error::Io(error) => error.get_ref().and_then(|it| it.downcast_ref::<Error>()),
        _ => None,
    };
    own.cloned().unwrap_or_else(|| damaged(&error))
}

/// The parser holds a tag or a run of text whole, so this bounds what it takes for one.
struct Input {
    part: BufReader<Box<dyn Read + Send>>,
    taken: usize,
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Input {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        check_length(self.taken)?;
        self.part.fill_buf()
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.taken += count;
        self.part.consume(count);
    }
}
