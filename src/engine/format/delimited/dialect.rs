//! The separators and quoting of a CSV or TEXT object, in the database's encoding.

use std::sync::Arc;

use super::Quotes;
use crate::Result;
use crate::definition::Encoding;
use crate::format::ReadPlan;
use crate::format::text::LineEnds;
use crate::value::charset::Charsets;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    None,
    /// CSV's.
    Quotes(Quotes),
    /// TEXT's: the byte after this one is data, or stands for some.
    Escapes(u8),
}

impl Quoting {
    pub fn quote(self) -> Option<u8> {
        match self {
            Self::Quotes(quotes) => Some(quotes.quote),
            _ => None,
        }
    }

    /// The escape, if it works outside quotes.
    #[inline]
    pub fn bare_escape(self) -> Option<u8> {
        match self {
            Self::Quotes(quotes) if quotes.escapes_any => Some(quotes.escape),
            Self::Escapes(escape) => Some(escape),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Dialect {
    /// Empty if a line is one field.
    pub delimiter: Vec<u8>,
    pub line_ends: LineEnds,
    pub quoting: Quoting,
    /// The bytes at which something other than data may start.
    pub(super) special: [bool; 256],
    /// Set if a separator could match the halves of two characters.
    pub(super) characters: Option<Arc<dyn Charsets>>,
}

impl Dialect {
    /// The delimiters that files have, each with its spelling as an option's value. Of the first
    /// seven, the earlier is the likelier to be part of a value; the others mostly are.
    pub const DELIMITERS: [(&str, &str); 10] = [
        (",", ","),
        (";", ";"),
        ("|", "|"),
        ("\t", "\\t"),
        ("||", "||"),
        ("|+|", "|+|"),
        ("\u{1}", "\\u0001"),
        ("^", "^"),
        ("~", "~"),
        (" ", "space"),
    ];

    /// Those that `header 'by_name'` finds by itself.
    pub const USUAL_DELIMITERS: &[(&str, &str)] = Self::DELIMITERS.split_at(4).0;

    /// The table's, with this delimiter.
    pub fn of(plan: &ReadPlan, delimiter: Option<&str>) -> Result<Self> {
        let options = &plan.table.text;
        let quoting = match (
            plan.table.format.has_quotes() || options.has_cells,
            options.quote,
            options.escape,
        ) {
            (true, Some(quote), escape) => Quoting::Quotes(Quotes {
                quote,
                escape: escape.unwrap_or(quote),
                escapes_any: options.escape_any,
                strays: options.stray_quotes,
            }),
            (true, None, _) | (_, _, None) => Quoting::None,
            (_, _, Some(escape)) => Quoting::Escapes(escape),
        };
        let delimiter = delimiter.unwrap_or_default();
        let mut dialect = Self::new(
            plan.charsets.to_database(delimiter)?,
            LineEnds::of(plan)?,
            quoting,
        );
        let is_ascii = delimiter.is_ascii() && options.eol.as_deref().is_none_or(str::is_ascii);
        if !is_ascii && plan.charsets.database() != Encoding::UTF8 {
            dialect.special[0x80..].fill(true);
            dialect.characters = Some(plan.charsets.clone());
        }
        Ok(dialect)
    }

    /// For `scalar` on records that something else has framed: a line break in one is data.
    pub fn without_line_ends(mut self) -> Self {
        self.special[usize::from(b'\r')] = false;
        self.special[usize::from(b'\n')] = false;
        self
    }

    pub fn new(delimiter: Vec<u8>, line_ends: LineEnds, quoting: Quoting) -> Self {
        let line_starts = match &line_ends {
            LineEnds::Any => b"\r\n",
            LineEnds::Exactly(eol) => &eol[..1],
        };
        let openers = quoting.quote().into_iter().chain(quoting.bare_escape());
        let mut special = [false; 256];
        for byte in line_starts
            .iter()
            .chain(delimiter.first())
            .copied()
            .chain(openers)
        {
            special[usize::from(byte)] = true;
        }
        Self {
            delimiter,
            line_ends,
            quoting,
            special,
            characters: None,
        }
    }
}

/// What may stand before a quote that still opens its field.
#[inline]
pub fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}
