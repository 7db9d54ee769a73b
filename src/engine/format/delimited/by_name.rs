//! For `header 'by_name'`: finds the header line and its delimiter, and binds the columns.

use super::header::names;
use super::{Dialect, Index, Layout, scalar};
use crate::definition::Binding;
use crate::format::ReadPlan;
use crate::format::plan::lacks_column;
use crate::format::read::Yield;
use crate::format::text::heading::quoted_list;
use crate::format::text::{Block, Cut, TextInput, Window};
use crate::{Error, Result, SqlState};

/// How far down the header is looked for.
const MAX_HEADER_LINE: usize = 50;
/// How far a header with quoted line breaks may reach past its first line.
const MAX_WRAPPED_BYTES: usize = 64 << 10;

/// A line, split one way.
struct Candidate<'a> {
    dialect: &'a Dialect,
    names: Vec<String>,
    /// As they are written.
    fields: Vec<Vec<u8>>,
    /// For each column that is in the file.
    bindings: Vec<Binding>,
    missing: Vec<&'a str>,
    is_valid_text: bool,
    line: u64,
    /// The whole record, which may be more than its first line.
    cut: Cut,
}

impl Candidate<'_> {
    /// The lower, the more it looks like the header.
    fn rank(&self) -> (usize, bool) {
        (
            self.missing.len(),
            !self.missing.is_empty() && self.names.len() < 2,
        )
    }
}

/// Takes everything up to the header off `input`. Returns its names, and warnings of the columns
/// that it lacks.
pub fn find(
    plan: &ReadPlan,
    input: &mut TextInput,
    layout: &mut Layout,
) -> Result<(Vec<String>, Vec<Yield>)> {
    let dialects = dialects(plan, layout)?;
    let mut best: Option<Candidate<'_>> = None;
    let mut since_best: Vec<Block> = Vec::new();
    for _ in 0..MAX_HEADER_LINE {
        let Some((block, candidate)) =
            input.take(|window| Ok(try_line(plan, layout, &dialects, window)))?
        else {
            break;
        };
        let is_better =
            |new: &Candidate<'_>| best.as_ref().is_none_or(|best| new.rank() < best.rank());
        if let Some(candidate) = candidate.filter(is_better) {
            since_best.clear();
            best = Some(candidate);
        }
        since_best.push(block);
        if best.as_ref().is_some_and(|best| best.missing.is_empty()) {
            break;
        }
    }
    let Some(header) = best else {
        // An object of empty lines needs no header.
        return match input.take(|window| Ok(take_empty_lines(window)))? {
            Some((_, false)) => Err(missing_header(&plan.file_names().collect::<Vec<_>>())),
            _ => Ok((Vec::new(), Vec::new())),
        };
    };
    let may_lack = plan.table.fill_missing_fields && header.missing.len() < header.bindings.len();
    if !header.missing.is_empty() && !may_lack {
        return Err(layout.decoding.diagnose(no_header(&header)));
    }
    input.put_back(since_best);
    input.advance(header.cut);
    bind(plan, &header, layout).map_err(|error| error.with_context(input.context(header.line)))?;
    let warning = |name: &&str| Yield::Notice(lacks_column(name, input.url()));
    let warnings = header.missing.iter().map(warning).collect();
    Ok((header.names, warnings))
}

/// Takes everything that is left if it is only white space.
fn take_empty_lines(window: Window<'_>) -> Option<(Cut, bool)> {
    let is_empty = window.bytes.trim_ascii().is_empty();
    let all = Cut {
        len: window.bytes.len(),
        lines: 0,
    };
    (window.at_end || !is_empty).then_some((all, is_empty))
}

/// The dialects to try, the likeliest first.
fn dialects(plan: &ReadPlan, layout: &Layout) -> Result<Vec<Dialect>> {
    let options = &plan.table.text;
    if options.delimiter_given {
        return Ok(vec![layout.dialect.clone()]);
    }
    // Any of them splits a header of one name, and then the numbers below it must stay whole.
    let in_numbers = [options.decimal_separator, options.thousands_separator];
    let mut delimiters = Vec::from_iter(
        Dialect::USUAL_DELIMITERS
            .iter()
            .map(|(delimiter, _)| *delimiter),
    );
    delimiters.sort_by_key(|&delimiter| {
        (
            in_numbers.contains(&delimiter.chars().next()),
            options.delimiter.as_deref() != Some(delimiter),
        )
    });
    delimiters
        .into_iter()
        .map(|delimiter| Dialect::of(plan, Some(delimiter)))
        .collect()
}

/// Takes one line, whose quotes mean nothing: a title may hold a stray one.
fn try_line<'a>(
    plan: &'a ReadPlan,
    layout: &Layout,
    dialects: &'a [Dialect],
    window: Window<'_>,
) -> Option<(Cut, Option<Candidate<'a>>)> {
    let (one_line, len) = layout.dialect.line_ends.first_line(window)?;
    let line = &window.bytes[..len];
    if line.trim_ascii().is_empty() {
        return Some((one_line, None));
    }
    let reach = (one_line.len + MAX_WRAPPED_BYTES).min(plan.max_record_size);
    let near = match window.bytes.get(..reach) {
        Some(bytes) => Window {
            bytes,
            at_end: false,
            ..window
        },
        None => window,
    };
    let mut candidates = Vec::new();
    for dialect in dialects {
        let mut index = Index::default();
        let names = match scalar::add_record(dialect, near, &mut index) {
            Ok(()) => names(plan, dialect, near.bytes, &index),
            Err(_) if !near.at_end && near.bytes.len() < reach => return None,
            Err(_) => Vec::new(),
        };
        let fields = index.records.iter().flat_map(|record| {
            let place = |field| record.field(field, &index.ends, dialect.delimiter.len());
            (0..record.fields as usize).map(move |field| near.bytes[place(field)].to_vec())
        });
        let bindings = plan.matcher.bind(names.iter().map(String::as_str));
        let missing = (plan.file_names().zip(&bindings))
            .filter_map(|(name, binding)| (*binding == Binding::Missing).then_some(name));
        candidates.push(Candidate {
            dialect,
            names,
            fields: fields.collect(),
            missing: missing.collect(),
            bindings,
            is_valid_text: layout.decoding.is_valid(line),
            line: window.line,
            cut: index.cut().unwrap_or(one_line),
        });
    }
    Some((one_line, candidates.into_iter().min_by_key(Candidate::rank)))
}

fn bind(plan: &ReadPlan, header: &Candidate<'_>, layout: &mut Layout) -> Result<()> {
    layout.dialect = header.dialect.clone();
    layout.fields = header.names.len();
    layout.header.clone_from(&header.fields);
    layout.skips_empty_lines = layout.fields > 1;
    layout.bindings.clear();
    let mut is_bound = vec![false; header.names.len()];
    for (column, binding) in plan.file_columns().into_iter().zip(&header.bindings) {
        match *binding {
            Binding::Missing => {}
            Binding::Field(field) => {
                layout.bindings.push((column, field));
                is_bound[field] = true;
            }
            Binding::Repeated(_) | Binding::Ambiguous => {
                let name = plan.table.columns[column].name_in_file();
                return Err(Error::new(
                    SqlState::AMBIGUOUS_COLUMN,
                    format!("the header holds the name \"{name}\" more than once"),
                )
                .with_detail(format!("The header is {}.", quoted_list(&header.names)))
                .with_hint(
                    "Give the exact spelling in the column option name, or set the option header 'true' to bind the fields by position.",
                ));
            }
        }
    }
    if plan.table.strict {
        for (field, name) in header
            .names
            .iter()
            .enumerate()
            .filter(|(field, _)| !is_bound[*field])
        {
            match name.as_str() {
                "" => layout.blank_fields.push(field),
                name if plan.has_elsewhere(name) => {}
                name => return Err(plan.unknown_field("header name", name)),
            }
        }
    }
    Ok(())
}

fn missing_header(missing: &[&str]) -> Error {
    let noun = if missing.len() == 1 {
        "column"
    } else {
        "columns"
    };
    let missing: Vec<String> = missing.iter().map(|name| format!("\"{name}\"")).collect();
    Error::bad_file(format!(
        "no header in the first {MAX_HEADER_LINE} lines names {noun} {}",
        missing.join(", ")
    ))
}

fn no_header(best: &Candidate<'_>) -> Error {
    let is_quoted = |name: &String| name.len() > 1 && name.starts_with('"') && name.ends_with('"');
    let hint = if !best.is_valid_text {
        "The line is not valid text: set the option encoding, such as 'WIN1252', 'GBK' or 'UTF-16'."
    } else if best.names.iter().any(is_quoted) {
        "The names are in quotes: set the option format 'csv', with its usual quote."
    } else if best.missing.len() < best.bindings.len() {
        "Give the file's spelling in the column option name. If the object is from before the column was added, \
         fill_missing_fields 'true' reads it as NULL, as it does the rest of any line that is cut short."
    } else {
        "Give the file's spelling in the column option name, or set the table's option delimiter or skip_lines."
    };
    missing_header(&best.missing)
        .with_detail(format!(
            "Line {} comes closest, with {}.",
            best.line,
            quoted_list(&best.names)
        ))
        .with_hint(hint)
}
