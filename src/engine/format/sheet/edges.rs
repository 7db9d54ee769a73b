//! Sets the options for the lines above and below the rows, and warns of each that is dropped.

use super::Placement;
use super::Sheet;
use crate::definition::{Format, loose_name};
use crate::format::draft::Draft;

/// How far down `header 'by_name'` looks.
const MAX_HEADER_LINE: usize = 50;
/// The most that `skip_footer` takes.
const MAX_FOOTER_LINES: usize = 10_000;

pub fn set_top(format: &'static Format, sheets: &[Sheet], placement: Placement, draft: &mut Draft) {
    let first = &sheets[0];
    match (&first.header, placement) {
        (Some(header), Placement::PastHeader { has_row_names }) => {
            draft.set("skip_lines", header.last_line + 1);
            let text = match has_row_names {
                true => "the header has no name for the first field; skip_lines drops it unchecked",
                false => {
                    "the header has fewer names than the rows have fields, so the columns are numbered \
                          and skip_lines drops it; if the names are the first columns', pass header 'true'"
                }
            };
            draft.note(text, Some(first.place(header.line)));
        }
        (Some(_), Placement::ByName) => draft.set("header", "by_name"),
        (Some(_), Placement::ByPosition) => draft.set("header", true),
        (None, _) if draft.is_given("header") || !format.lists("header") => {}
        (None, _) => {
            let text = "no header was found, so the columns are numbered; \
                        if the first record is one, pass header 'true', which drops it";
            draft.note(text, Some(first.place(first.title_lines)));
        }
    }
    if first.is_header_doubtful {
        let text = "the first record is taken for a header; if it is a row, pass header 'false'";
        draft.note(text, Some(first.place(first.title_lines)));
    }
    // A header that is found by name may have a longer or shorter title in the next object.
    let shortest = sheets.iter().map(|it| it.title_lines).min().unwrap_or(0);
    let by_name = placement == Placement::ByName;
    if shortest >= if by_name { MAX_HEADER_LINE } else { 1 } {
        draft.set("skip_lines", shortest);
    }
    if let Some(sheet) = sheets
        .iter()
        .find(|it| it.title_lines > 0 && (by_name || shortest > 0))
    {
        let text = "the first lines are taken for a title or another table, and dropped; \
                    if they hold the header or rows, pass header and skip_lines";
        let detail = format!(
            "The table starts below them. {}",
            sheet.place(sheet.title_lines)
        );
        draft.note(text, Some(detail));
    }
    if !by_name {
        note_other_tops(sheets, draft);
    }
}

/// Where fields bind by position, every object must start as the first does.
fn note_other_tops(sheets: &[Sheet], draft: &mut Draft) {
    let top = |sheet: &Sheet| {
        let names = sheet.names().into_iter().flatten().take(sheet.used_width());
        (Vec::from_iter(names.map(loose_name)), sheet.title_lines)
    };
    if let Some(sheet) = sheets.iter().find(|sheet| top(sheet) != top(&sheets[0])) {
        let text = "some objects have another title or header, and need a table of their own";
        draft.note(text, Some(sheet.as_example()));
    }
}

/// Dropping lines from an object that has no footer would lose its last rows.
pub fn set_footer(sheets: &[Sheet], draft: &mut Draft) {
    let seen = Vec::from_iter(
        sheets
            .iter()
            .filter_map(|it| Some((it, it.footer.as_ref()?))),
    );
    let Some(&(sheet, footer)) = seen.iter().find(|(_, footer)| footer.lines > 0) else {
        return;
    };
    let is_alike = seen.iter().all(|(_, other)| other.lines == footer.lines);
    if !draft.is_given("skip_footer") {
        let may_skip = is_alike && footer.lines <= MAX_FOOTER_LINES;
        let text = match (may_skip, footer.holds_table) {
            (true, true) => {
                "skip_footer drops what looks like a second table from the end of every object"
            }
            (true, false) => {
                "skip_footer drops what looks like totals or remarks from the end of every object"
            }
            (false, true) => {
                "only some objects end in a second table of one length, so its lines are rows or bad rows"
            }
            (false, false) => {
                "only some objects end in totals or remarks, so those lines are rows or bad rows"
            }
        };
        draft.note(text, Some(sheet.as_example()));
        if !may_skip {
            return;
        }
        draft.set("skip_footer", footer.lines);
    }
    // With it the reader takes a footer that reads as a row, and refuses an object that lacks one.
    let shared = seen
        .iter()
        .fold(footer.start.as_str(), |start, (_, other)| {
            let pairs = start.char_indices().zip(other.start.chars());
            let same = pairs.take_while(|((_, one), other)| one.eq_ignore_ascii_case(other));
            &start[..same
                .last()
                .map_or(0, |((at, last), _)| at + last.len_utf8())]
        });
    if !shared.is_empty() {
        draft.set("footer", shared);
    }
}
