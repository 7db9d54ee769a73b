//! Splits one record of any dialect, a byte at a time. It defines what `simd` must find.

use std::ops::Range;

use super::dialect::is_blank;
use super::index::{MAX_FIELDS, Stray};
use super::{Dialect, Index, Quotes, Quoting};
use crate::definition::StrayQuotes;
use crate::format::text::Window;

/// Why a window holds no whole record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    NeedsMore,
    /// The quote at this place is still open at the end of the object.
    OpenQuote(usize),
    /// Text follows a closing quote, in a field that holds a line end. These are the places of its
    /// opening quote and of that text.
    Swallowed(usize, usize),
}

/// Adds the record that starts at `index.len`.
pub fn add_record(dialect: &Dialect, window: Window<'_>, index: &mut Index) -> Result<(), Stop> {
    let (start, first) = (index.len, index.ends.len());
    let mut stray = None;
    let line_end = split(dialect, window, start, &mut index.ends, &mut stray)
        .inspect_err(|_| index.ends.truncate(first))?;
    index.strays.extend(stray.map(|at| Stray {
        record: start as u32,
        field: index.ends[first..].partition_point(|&end| (end as usize) < at),
        at,
    }));
    index.ends.push(line_end.start as u32);
    let lines = index.lines + dialect.line_ends.count(&window.bytes[start..line_end.end]);
    index.add_record(first..index.ends.len(), line_end, lines);
    Ok(())
}

/// Pushes the place of each delimiter, and returns that of the line end. Sets `stray` to the place
/// of the first text after a closing quote.
fn split(
    dialect: &Dialect,
    window: Window<'_>,
    start: usize,
    ends: &mut Vec<u32>,
    stray: &mut Option<usize>,
) -> Result<Range<usize>, Stop> {
    let Window { bytes, at_end, .. } = window;
    let delimiter = dialect.delimiter.as_slice();
    let max_ends = ends.len() + MAX_FIELDS - 1;
    let (mut at, mut field_start) = (start, start);
    // Decided by the field's first quote: after other text, its quotes are data.
    let mut is_quoted = None;
    let mut field = QuotedField::default();
    loop {
        let rest = bytes.get(at..).unwrap_or_default();
        let Some(skipped) = rest
            .iter()
            .position(|&byte| dialect.special[usize::from(byte)])
        else {
            return if at_end {
                Ok(bytes.len()..bytes.len())
            } else {
                Err(Stop::NeedsMore)
            };
        };
        at += skipped;
        let rest = &bytes[at..];
        let may_be_delimiter = rest.len() < delimiter.len() && delimiter.starts_with(rest);
        if !at_end && (may_be_delimiter || dialect.line_ends.is_undecided(rest)) {
            return Err(Stop::NeedsMore);
        }
        // Where one separator starts with the other, the longer wins.
        let is_delimiter =
            !delimiter.is_empty() && delimiter.iter().eq(rest.iter().take(delimiter.len()));
        let line_end = dialect.line_ends.len_at(rest);
        if let Some(len) = line_end.filter(|&len| !is_delimiter || len > delimiter.len()) {
            return Ok(at..at + len);
        }
        if is_delimiter {
            if ends.len() < max_ends {
                ends.push(at as u32);
            }
            at += delimiter.len();
            (field_start, is_quoted, field.stray) = (at, None, None);
            continue;
        }
        at = match dialect.quoting {
            Quoting::Quotes(quotes)
                if rest[0] == quotes.quote
                    && *is_quoted
                        .get_or_insert_with(|| bytes[field_start..at].iter().all(is_blank)) =>
            {
                let end = field.pass_quotes(dialect, quotes, window, at)?;
                match quotes.strays {
                    StrayQuotes::Keep => is_quoted = Some(false),
                    _ => *stray = stray.or(field.stray),
                }
                end
            }
            quoting if quoting.bare_escape() == Some(rest[0]) => {
                at + 1 + character_len(dialect, &rest[1..])
            }
            _ => at + character_len(dialect, rest),
        };
    }
}

#[derive(Default)]
struct QuotedField {
    /// The place of the first text after a closing quote.
    stray: Option<usize>,
    opened_at: usize,
    /// Up to here, a search for an earlier field has found no quote that ends one.
    searched_to: usize,
}

impl QuotedField {
    /// Returns where the quotes that open at `at` end.
    #[inline]
    fn pass_quotes(
        &mut self,
        dialect: &Dialect,
        quotes: Quotes,
        window: Window<'_>,
        at: usize,
    ) -> Result<usize, Stop> {
        let open = if window.at_end {
            Stop::OpenQuote(at)
        } else {
            Stop::NeedsMore
        };
        let end = quotes.closed_after(window.bytes, at + 1).ok_or(open)?;
        if self.stray.is_none() {
            if quotes.strays == StrayQuotes::Drop || ends_field(dialect, window, end)? {
                return Ok(end);
            }
            (self.opened_at, self.stray) = (at, Some(end));
        }
        if dialect.line_ends.count(&window.bytes[at..end]) > 0 {
            return Err(Stop::Swallowed(self.opened_at, end));
        }
        match quotes.strays {
            StrayQuotes::Keep => Ok(self
                .last_quote_end(dialect, quotes.quote, window, end)?
                .unwrap_or(end)),
            _ => Ok(end),
        }
    }

    /// Just past the first quote from `at` on that ends a field, if this line has one.
    fn last_quote_end(
        &mut self,
        dialect: &Dialect,
        quote: u8,
        window: Window<'_>,
        at: usize,
    ) -> Result<Option<usize>, Stop> {
        for place in at.max(self.searched_to)..window.bytes.len() {
            self.searched_to = place;
            if dialect.line_ends.len_at(&window.bytes[place..]).is_some() {
                return Ok(None);
            }
            if window.bytes[place] == quote && ends_field(dialect, window, place + 1)? {
                return Ok(Some(place + 1));
            }
        }
        if window.at_end {
            Ok(None)
        } else {
            Err(Stop::NeedsMore)
        }
    }
}

/// Whether nothing but blanks stands between `at` and the end of its field.
#[inline]
fn ends_field(dialect: &Dialect, window: Window<'_>, at: usize) -> Result<bool, Stop> {
    let delimiter = dialect.delimiter.as_slice();
    let mut rest = &window.bytes[at..];
    loop {
        if (!delimiter.is_empty() && rest.starts_with(delimiter))
            || dialect.line_ends.len_at(rest).is_some()
        {
            return Ok(true);
        }
        if !window.at_end && (delimiter.starts_with(rest) || dialect.line_ends.is_undecided(rest)) {
            return Err(Stop::NeedsMore);
        }
        match rest {
            // With `eol 'LF'`, the CR of a CRLF is data after any other field too.
            [blank, after @ ..] if is_blank(blank) || *blank == b'\r' => rest = after,
            _ => return Ok(rest.is_empty()),
        }
    }
}

fn character_len(dialect: &Dialect, rest: &[u8]) -> usize {
    let Some(charsets) = dialect.characters.as_ref().filter(|_| !rest.is_empty()) else {
        return 1;
    };
    let claimed = charsets.char_len(charsets.database(), rest);
    1 + rest
        .iter()
        .take(claimed)
        .skip(1)
        .take_while(|byte| !byte.is_ascii())
        .count()
}
