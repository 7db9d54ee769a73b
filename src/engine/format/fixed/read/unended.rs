//! Finds records that have no line end: each is as wide as the table, or as `fix` says.

use std::iter;

use super::{Layout, Unit};
use crate::format::text::{Cut, Window};
use crate::value::charset::MAX_CHAR_BYTES;

impl Layout {
    /// The bytes of the first record, or all of `text` if it holds less than one.
    pub(super) fn record_len(&self, text: &[u8]) -> usize {
        let width = (self.plan.table.text.record_width).unwrap_or(self.width.max(1));
        let plain = &text[..width.min(text.len())];
        if self.unit == Unit::Byte || plain.is_ascii() {
            return plain.len();
        }
        let (mut len, mut units) = (0, 0);
        while len < text.len() && units < width {
            let (bytes, own_units) = self.character(&text[len..]);
            (len, units) = (len + bytes, units + own_units);
        }
        len
    }

    /// Takes the window's whole records, up to `most` of them. Each counts as a line.
    pub(super) fn whole_records(&self, window: Window<'_>, most: usize) -> Option<Cut> {
        // The window may end inside a record, and inside its last character.
        let margin = if window.at_end { 0 } else { MAX_CHAR_BYTES };
        let after = |cut: &Cut| {
            let len = cut.len + self.record_len(&window.bytes[cut.len..]);
            let fits = cut.len < len && len + margin <= window.bytes.len();
            (fits && cut.len < Window::ENOUGH && cut.lines < most).then_some(Cut {
                len,
                lines: cut.lines + 1,
            })
        };
        iter::successors(after(&Cut { len: 0, lines: 0 }), after).last()
    }
}
