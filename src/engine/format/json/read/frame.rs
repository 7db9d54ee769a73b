//! Finds an object's layout, and cuts it into blocks of whole records.

use super::syntax::{Scanner, broken};
use super::wrapper::Wrapper;
use crate::definition::PathStep;
use crate::format::text::{Cut, LineEnds, Span, Window};
use crate::{Error, Result};

/// What a block holds.
pub enum Framing {
    /// Whole lines, of which a broken one is a bad row.
    Lines,
    /// These records, of which a broken one fails the statement.
    Records(Vec<Span>),
}

/// What comes next in the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Start,
    Lines,
    BackToBack,
    FirstElement,
    Element,
    AfterElement,
    AfterArray,
    /// What stands around the array that the option `records` names.
    Wrapper,
}

/// An error and its line.
type Failure = (Error, u64);

pub struct Framer {
    state: State,
    /// A line this long that holds several records is not kept whole.
    long_line: usize,
    records_are_arrays: bool,
    wrapper: Option<Wrapper>,
    /// The wrapper's, which waits until the records before it are out.
    failure: Option<Failure>,
}

impl Framer {
    pub fn new(
        max_record_size: usize,
        records_are_arrays: bool,
        path: Option<&[PathStep]>,
    ) -> Self {
        Self {
            state: path.map_or(State::Start, |_| State::Wrapper),
            wrapper: path.map(|path| Wrapper::new(path.to_vec())),
            failure: None,
            long_line: Window::ENOUGH.min(max_record_size),
            records_are_arrays,
        }
    }

    pub fn frame(&mut self, window: Window<'_>) -> Result<Option<(Cut, Framing)>, Failure> {
        let line = || {
            LineEnds::Any
                .find(window.bytes, true)
                .map_or(0, |end| end.start)
        };
        let is_first_record = match window.bytes {
            _ if self.state != State::Start => false,
            // A top-level array of such records opens with two brackets, unless it is empty.
            [b'[', rest @ ..] if self.records_are_arrays => match rest.trim_ascii_start().first() {
                None if !window.at_end => return Ok(None),
                next => !matches!(next, None | Some(b'[' | b']')),
            },
            bytes => !bytes[0].is_ascii_whitespace() && bytes[0] != b'[',
        };
        if is_first_record {
            let line = line();
            let is_whole = line < window.bytes.len() || window.at_end;
            self.state = match Scanner::value_len(&window.bytes[..line], is_whole) {
                Some(_) => State::Lines,
                None if is_whole => State::BackToBack,
                None => return Ok(None),
            };
        }
        if self.state == State::Lines {
            let line = line();
            if line < self.long_line || !is_run_of_records(&window.bytes[..line]) {
                return Ok(LineEnds::Any
                    .whole_lines(window)
                    .map(|cut| (cut, Framing::Lines)));
            }
            self.state = State::BackToBack;
        }
        self.records(window)
    }

    /// Takes records, and what stands between them, up to the first that is cut off or out of place.
    fn records(&mut self, window: Window<'_>) -> Result<Option<(Cut, Framing)>, Failure> {
        let (mut scanner, mut spans) = (Scanner::new(window.bytes, window.at_end), Vec::new());
        let (mut cut, mut complaint) = (Cut { len: 0, lines: 0 }, None);
        while complaint.is_none() && self.failure.is_none() && cut.len < Window::ENOUGH {
            if let (State::Wrapper, Some(wrapper)) = (self.state, &mut self.wrapper) {
                match wrapper.skip(window.bytes, &mut cut) {
                    Ok(true) => self.state = State::FirstElement,
                    Ok(false) => break,
                    Err(error) => self.failure = Some((error, window.line + cut.lines as u64)),
                }
                scanner.resume(cut);
                continue;
            }
            let next = scanner.skip_white_space();
            cut = scanner.cut();
            let Some(next) = next else { break };
            let after_mark = match (self.state, next) {
                (State::Start, b'[') if cut.len == 0 => State::FirstElement,
                (State::Start, _) => break,
                (State::FirstElement | State::AfterElement, b']') => match self.wrapper {
                    Some(_) => State::Wrapper,
                    None => State::AfterArray,
                },
                (State::AfterElement, b',') => State::Element,
                (State::AfterElement, _) if self.wrapper.is_some() => {
                    complaint = Some("Expected \",\" or \"]\" after a record.");
                    continue;
                }
                (State::AfterElement, _) => {
                    complaint =
                        Some("Expected \",\" or \"]\" after an element of the top-level array.");
                    continue;
                }
                (State::AfterArray, _) => {
                    complaint = Some("Expected the end of the object after the top-level array.");
                    continue;
                }
                _ if scanner.skip_value() => {
                    let end = scanner.cut();
                    spans.push(Span {
                        start: cut.len as u32,
                        end: end.len as u32,
                        line: cut.lines as u32,
                    });
                    cut = end;
                    if self.state != State::BackToBack {
                        self.state = State::AfterElement;
                    }
                    continue;
                }
                _ => break,
            };
            self.state = after_mark;
            scanner.skip_byte();
            cut = scanner.cut();
        }
        match complaint {
            _ if cut.len > 0 => Ok(Some((cut, Framing::Records(spans)))),
            Some(detail) => Err((broken(detail, window.bytes), window.line)),
            None => self.failure.take().map_or(Ok(None), Err),
        }
    }

    /// Checks that the object may end here.
    pub fn finish(&self) -> Result<()> {
        match self.state {
            State::Wrapper => self.wrapper.iter().try_for_each(Wrapper::finish),
            _ if self.wrapper.is_some() => Err(broken(
                "The object ends before its array of records does.",
                b"",
            )),
            State::FirstElement | State::Element | State::AfterElement => Err(broken(
                "The object ends before its top-level array does.",
                b"",
            )),
            _ => Ok(()),
        }
    }
}

/// The records that `text` holds whole, in the arrays at `path`.
pub fn wrapped_records<'a>(
    text: &'a str,
    is_whole: bool,
    path: &[PathStep],
) -> Result<Vec<&'a str>> {
    let (mut framer, mut records) = (Framer::new(text.len(), false, Some(path)), Vec::new());
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        let window = Window {
            bytes: rest,
            at_end: is_whole,
            line: 1,
        };
        let framed = framer.records(window).map_err(|(error, _)| error)?;
        let Some((cut, Framing::Records(spans))) = framed else {
            break;
        };
        let texts = spans.iter().map(|span| str::from_utf8(&rest[span.range()]));
        records.extend(texts.flatten());
        rest = &rest[cut.len..];
    }
    if is_whole {
        framer.finish()?;
    }
    Ok(records)
}

/// Whether a second record follows the first.
fn is_run_of_records(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    Scanner::value_len(line, false)
        .is_some_and(|len| matches!(line[len..].trim_ascii_start(), [b'{' | b'[', ..]))
}
