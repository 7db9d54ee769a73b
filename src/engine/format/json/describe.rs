//! Works out a table for JSON: a column for each key of the records.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::JSON;
use super::read::{spell, wrapped, wrapped_records};
use crate::definition::{PathStep, TableDefinition};
use crate::format::draft::{Draft, Merged, types};
use crate::format::text::LineEnds;
use crate::format::text::sample::{Sample, after_lines};
use crate::{Error, Result};

/// Each broken line may cost a pass over the whole sample.
const MAX_BROKEN: usize = 100;

/// Keys that services give the array of their results.
const USUAL_WRAPPERS: &str =
    "records data results result items value values rows features hits entries events";

/// Whether the text starts with a record, and not just with a bracket, as a log line may.
pub fn is_json(sample: &Sample) -> bool {
    let text = sample.head.trim_start();
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    match values.next() {
        Some(Ok(_)) => {
            let rest = text[values.byte_offset()..].trim_start_matches([' ', '\t', ',']);
            text.starts_with(['{', '['])
                && (rest.is_empty() || rest.starts_with(['\r', '\n', '{', '[']))
        }
        Some(Err(error)) if error.is_eof() => text.starts_with(['{', '[']),
        // Read as CSV, broken JSON would give rows of its pieces, or fail for a reason that misleads.
        _ => opens_record(below_remarks(text)),
    }
}

fn below_remarks(mut text: &str) -> &str {
    while text.starts_with(['/', '#', '`']) {
        text = after_lines(text, 1).trim_start();
    }
    text
}

/// Whether an object's first key comes first, in a line that does not go on as CSV does.
fn opens_record(text: &str) -> bool {
    let line = text.lines().next().unwrap_or_default().trim_end();
    let object = text
        .trim_start_matches(['[', ' ', '\t', '\r', '\n'])
        .strip_prefix('{');
    object.is_some_and(|rest| rest.trim_start().starts_with(['"', '\'']))
        && line.ends_with(['[', ']', '{', '}', ','])
}

pub fn describe(table: &TableDefinition, samples: &[Sample], draft: &mut Draft) -> Result<()> {
    draft.set("format", JSON.format.name());
    let path = (table.text.records.clone()).or_else(|| find_wrapper(samples, draft));
    let (records, by_index) = match path {
        Some(path) => (records_at(&path, samples)?, None),
        None => {
            // A scan takes an opening bracket for a record's only if every path starts with an index.
            let head = &samples[0].head;
            let by_index = head.trim_start().starts_with('[') && !is_one_array(head);
            (bare_records(samples, draft)?, Some(by_index))
        }
    };
    let by_index = by_index.unwrap_or_else(|| records.iter().all(|it| it.starts_with('[')));
    add_columns(table, &records, by_index, draft);
    Ok(())
}

/// The path of the array that holds the rows, if each document is no more than a wrapper of it. A
/// record with an array of its own, as an order has its items, is none.
fn find_wrapper(samples: &[Sample], draft: &mut Draft) -> Option<Vec<PathStep>> {
    let text = &samples[0].head;
    let found = wrapped::find(text.as_bytes())?;
    let mut documents = Deserializer::from_str(text).into_iter::<&RawValue>();
    let is_long = documents.next()?.is_err_and(|error| error.is_eof());
    let is_alone = documents.next().is_none();
    let is_usual = found.path.iter().any(|step| {
        let mut usual = USUAL_WRAPPERS.split(' ');
        matches!(step, PathStep::Key(key) if usual.any(|it| it.eq_ignore_ascii_case(key)))
    });
    let names_a_thing = |key: &String| {
        let key = key.to_lowercase();
        key.ends_with("id") && !key.contains("request")
    };
    let is_wrapper = match found.others.is_empty() {
        true => is_usual || is_alone,
        false => is_long || (is_usual && is_alone && !found.others.iter().any(names_a_thing)),
    };
    let spelled = spell(&found.path);
    if !is_wrapper || records_at(&found.path, samples).is_err() {
        if is_alone && 2 * found.len > text.len() {
            let text =
                "each document is one row; if the rows are the elements of its array, pass records";
            draft.note(text, Some(format!("The array is at \"{spelled}\".")));
        }
        return None;
    }
    draft.set("records", spelled);
    if let Some(other) = found.others.first() {
        let text = "the rows are the elements of one array, and what stands around it is left out";
        let other = other.replace('\0', "");
        draft.note(text, Some(format!("One key there is \"{other:.100}\".")));
    }
    Some(found.path)
}

fn records_at<'a>(path: &[PathStep], samples: &'a [Sample]) -> Result<Vec<&'a str>> {
    let mut records = Vec::new();
    for sample in samples {
        let found = wrapped_records(&sample.head, sample.is_whole(), path);
        let context = || format!("object \"{}\"", sample.url);
        records.extend(found.map_err(|error| error.with_context(context()))?);
    }
    match records.is_empty() {
        true => Err(Error::bad_file(format!(
            "the sample holds no JSON record at \"{}\"",
            spell(path)
        ))),
        false => Ok(records),
    }
}

fn bare_records<'a>(samples: &'a [Sample], draft: &mut Draft) -> Result<Vec<&'a str>> {
    let (mut records, mut flaw) = (Vec::new(), None);
    for sample in samples {
        let first = records.len();
        if let Some((offset, error)) = add_records(&sample.head, sample.is_whole(), &mut records) {
            let above = LineEnds::Any.count(&sample.head.as_bytes()[..offset]);
            let complaint = error.to_string();
            let detail = format!(
                "At line {} of \"{}\": {}.",
                above + error.line().max(1),
                sample.url,
                complaint.split(" at line ").next().unwrap_or_default()
            );
            let text = "some text is not valid JSON, and the table cannot read it";
            flaw.get_or_insert_with(|| detail.clone());
            draft.note(text, Some(detail));
        }
        // Only in JSON Lines does a line's start show where a record starts.
        let is_lines = !is_one_array(&sample.head)
            && !records[first..].iter().any(|it| it.contains(['\r', '\n']));
        if let Some(tail) = sample.tail().filter(|_| is_lines && records.len() > first) {
            add_records(tail, true, &mut records);
        }
    }
    if records.is_empty() && (samples[0].is_whole() || flaw.is_some()) {
        let error = Error::bad_file("the object holds no JSON record");
        return Err(flaw.into_iter().fold(error, Error::with_detail));
    }
    Ok(records)
}

fn add_columns(table: &TableDefinition, records: &[&str], by_index: bool, draft: &mut Draft) {
    let Some(columns) = columns(records, by_index) else {
        let column = draft.add_column("record", "jsonb");
        column.set("path", "$");
        return;
    };
    let mut strings = Vec::new();
    for (key, values) in &columns {
        let first_bytes = || values.iter().map(|value| value.as_bytes()[0]);
        let all =
            |starts: &[u8]| !values.is_empty() && first_bytes().all(|it| starts.contains(&it));
        let sql_type = match () {
            () if first_bytes().any(|byte| matches!(byte, b'{' | b'[')) => "jsonb",
            () if all(b"tf") => "boolean",
            () if all(b"-0123456789") => match values.iter().all(|it| it.parse::<i64>().is_ok()) {
                true => "bigint",
                false => "numeric",
            },
            () => "text",
        };
        match key.as_str() {
            path if by_index => draft.add_column("", sql_type).set("path", path),
            "" => draft.add_column("", sql_type).set("path", "\"\""),
            name => _ = draft.add_named_column(name, sql_type),
        }
        if sql_type == "text" && first_bytes().any(|byte| byte != b'"') {
            let column = draft.columns.last_mut().expect("it was just added");
            column.note = Some("kept as text: its values are of several JSON types");
        }
        let text = |value: &&str| serde_json::from_str::<String>(value).unwrap_or_default();
        strings.push(Vec::from_iter(
            values.iter().filter(|_| sql_type == "text").map(text),
        ));
    }
    types::set_string_types(table, &strings, draft);
}

fn is_one_array(text: &str) -> bool {
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    let is_followed = values.next().is_some_and(|first| first.is_ok()) && values.next().is_some();
    text.trim_start().starts_with('[') && !is_followed
}

/// Adds the records that the text holds whole, and returns where the first broken one starts and
/// what is wrong with it. That is passed over up to its line's end.
fn add_records<'a>(
    text: &'a str,
    is_whole: bool,
    records: &mut Vec<&'a str>,
) -> Option<(usize, serde_json::Error)> {
    let is_array = is_one_array(text);
    let mut rest = &text.trim_start()[usize::from(is_array)..];
    let mut broken = Vec::new();
    while broken.len() < MAX_BROKEN {
        rest = rest.trim_start();
        let mut values = Deserializer::from_str(rest).into_iter::<&RawValue>();
        match values.next() {
            Some(Ok(record)) => {
                records.push(record.get());
                rest = rest[values.byte_offset()..].trim_start();
                rest = rest.strip_prefix(',').filter(|_| is_array).unwrap_or(rest);
            }
            Some(Err(error))
                if (is_whole || !error.is_eof()) && !(is_array && rest.starts_with(']')) =>
            {
                broken.push((text.len() - rest.len(), error));
                rest = if is_array { "" } else { after_lines(rest, 1) };
            }
            _ => break,
        }
    }
    broken.into_iter().next()
}

/// An object's members or, `by_index`, an array's elements under their paths.
fn members(record: &str, by_index: bool) -> Option<Vec<(String, &RawValue)>> {
    if !by_index {
        return Deserializer::from_str(record).deserialize_map(Members).ok();
    }
    let elements: Vec<&RawValue> = serde_json::from_str(record).ok()?;
    Some(
        (0..)
            .map(|index| format!("[{index}]"))
            .zip(elements)
            .collect(),
    )
}

/// Each key with its values other than null, in order of appearance. `None` if a record is of
/// another kind, or they have no keys or too many for a table.
fn columns<'a>(records: &[&'a str], by_index: bool) -> Option<Vec<(String, Vec<&'a str>)>> {
    let records = records
        .iter()
        .map(|record| members(record, by_index))
        .collect::<Option<Vec<_>>>()?;
    let keys = Vec::from_iter(
        records
            .iter()
            .map(|members| Vec::from_iter(members.iter().map(|(key, _)| key.as_str()))),
    );
    // Most records have the keys of an earlier one.
    let mut seen = HashSet::new();
    let distinct = Vec::from_iter(keys.iter().filter(|keys| seen.insert(*keys)).cloned());
    let merged = Merged::of(&distinct);
    // No option can spell a key that holds NUL.
    if merged.names.is_empty()
        || merged.is_too_wide()
        || merged.names.iter().any(|it| it.contains('\0'))
    {
        return None;
    }
    let mut columns = Vec::from_iter(merged.names.iter().map(|&it| (it.to_owned(), Vec::new())));
    let places: HashMap<_, _> = distinct
        .iter()
        .map(|keys| (keys, merged.places(keys)))
        .collect();
    for (members, keys) in records.iter().zip(&keys) {
        for ((_, value), &place) in members.iter().zip(&places[keys]) {
            columns[place?]
                .1
                .extend(Some(value.get()).filter(|it| *it != "null"));
        }
    }
    Some(columns)
}

/// Reads an object's members in the file's order, which serde_json's own map forgets.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
