//! Looks at a bad row for the cause behind its error, and names the option that deals with it.

mod record;

use super::RawRecord;
use crate::definition::{Column, ColumnType, Container, Encoding, TableDefinition, WidthUnit};
use crate::value::charset::Charsets;
use crate::value::spelling::{date_advice, number_advice};
use crate::{Error, SqlState};
use record::Record;

/// No cause needs more of a record to show.
const MAX_EXAMINED_BYTES: usize = 64 << 10;

/// How programs and spreadsheets write a missing value.
const NULL_SPELLINGS: [&str; 13] = [
    "null", "\\n", "na", "n/a", "#n/a", "nan", "nat", "none", "nil", "-", "--", "(null)", "<null>",
];

/// A bad row.
pub struct Symptom<'a> {
    pub record: &'a RawRecord,
    pub line: u64,
    /// Whether no row of its object came before it.
    pub is_first: bool,
    pub column: Option<usize>,
    /// The text that the column's type refused.
    pub value: Option<&'a str>,
    pub error: &'a Error,
}

/// A better hint than the error's own, if the cause is visible.
pub fn hint(
    table: &TableDefinition,
    charsets: &dyn Charsets,
    symptom: &Symptom<'_>,
) -> Option<String> {
    // Each cause is in how values are spelled.
    if !table.format.lists("date_format") {
        return None;
    }
    let bytes = symptom
        .record
        .bytes
        .as_ref()
        .unwrap_or(&symptom.record.text);
    let bytes = &bytes[..bytes.len().min(MAX_EXAMINED_BYTES)];
    let is_invalid_text = matches!(
        symptom.error.sqlstate,
        SqlState::CHARACTER_NOT_IN_REPERTOIRE | SqlState::UNTRANSLATABLE_CHARACTER
    );
    if is_invalid_text {
        return symptom
            .error
            .hint
            .is_none()
            .then(|| encoding_hint(table, charsets, symptom.error, bytes));
    }
    let text = &symptom.record.text;
    let text = charsets.display(
        &text[..charsets.checked_len(
            charsets.database(),
            &text[..text.len().min(MAX_EXAMINED_BYTES)],
        )],
    );
    let record = has_fields(table).then(|| Record::new(table, &text, symptom));
    let by_value = || {
        value_hint(
            table,
            &table.columns[symptom.column?],
            refused_value(symptom)?,
        )
    };
    let by_record = |look: fn(&Record<'_>) -> Option<String>| record.as_ref().and_then(look);
    (by_record(|record| record.not_a_row()))
        .or_else(|| by_record(|record| record.escaped_separator()))
        .or_else(|| by_record(|record| record.other_dialect()))
        .or_else(|| {
            symptom
                .error
                .hint
                .clone()
                .filter(|_| knows_its_cause(symptom.error))
        })
        .or_else(by_value)
        .or_else(|| by_record(|record| record.last_resort()))
}

/// Whether a record is a list of fields, among which a word stands for NULL.
fn has_fields(table: &TableDefinition) -> bool {
    table.format.lists("null")
}

/// Whether CSV's objects would read as this format's do, but for their quotes.
fn may_be_csv(table: &TableDefinition) -> bool {
    table.format.has_escapes() && table.format.container == Container::Text
}

/// Those of stray quotes and of `strict`.
fn knows_its_cause(error: &Error) -> bool {
    matches!(
        error.sqlstate,
        SqlState::BAD_COPY_FILE_FORMAT | SqlState::DATA_EXCEPTION
    )
}

/// An error of the engine's own has the value only in its message.
fn refused_value<'a>(symptom: &Symptom<'a>) -> Option<&'a str> {
    symptom.value.or_else(|| {
        symptom
            .error
            .message
            .split_once(": \"")?
            .1
            .strip_suffix('"')
    })
}

fn encoding_hint(
    table: &TableDefinition,
    charsets: &dyn Charsets,
    error: &Error,
    bytes: &[u8],
) -> String {
    let replace = "compatible_illegal_chars 'true' to replace such characters";
    let is_utf8 = !bytes.is_ascii() && str::from_utf8(bytes).is_ok();
    let names_utf8 = error.message.contains("\"UTF8\":") || error.message.contains("\"UTF8\" has");
    if error.message.ends_with(": 0x00") {
        format!("PostgreSQL's text cannot hold NUL. Set the option {replace}.")
    } else if is_utf8 && !names_utf8 {
        "The line looks like UTF-8. Set the option encoding 'UTF8'.".to_owned()
    } else if error.sqlstate == SqlState::UNTRANSLATABLE_CHARACTER
        && charsets.database() != Encoding::UTF8
    {
        format!(
            "The database's encoding lacks this character. Check the option encoding, or set {replace}."
        )
    } else if is_utf8 && table.format.has_positions() && table.text.width_unit == WidthUnit::Bytes {
        "A field ends inside a character. If widths count characters, set the option width_unit 'chars'.".to_owned()
    } else {
        format!(
            "Set the option encoding to the file's, such as {}, or {replace}.",
            likely_encodings(bytes)
        )
    }
}

/// Western text has its accented letters one by one; other scripts have them in runs.
fn likely_encodings(bytes: &[u8]) -> &'static str {
    let mut runs = bytes.split(u8::is_ascii).filter(|run| !run.is_empty());
    if runs.all(|run| run.len() % 2 == 0) {
        "'GBK', 'SJIS' or 'BIG5'"
    } else {
        "'WIN1252', 'WIN1250' or 'WIN1251'"
    }
}

fn value_hint(table: &TableDefinition, column: &Column, value: &str) -> Option<String> {
    let (trimmed, has_null) = (value.trim(), has_fields(table));
    let is_quoted_null = table.format.has_quotes() && value == table.text.null;
    if is_quoted_null && !column.options.force_not_null {
        return Some(
            "A quoted field is never NULL unless the column is named in the option force_null."
                .to_owned(),
        );
    }
    if has_null && trimmed.is_empty() && !value.is_empty() && !table.text.trim {
        return Some("Set the option trim 'true' to drop the spaces around fields.".to_owned());
    }
    if value.is_empty() || NULL_SPELLINGS.contains(&trimmed.to_lowercase().as_str()) {
        return (has_null && !is_quoted_null).then(|| {
            let before = match table.text.null.as_str() {
"" => "An empty field".to_owned(),
null => format!("\"{null}\""),
};
format!("If this stands for a missing value, set the option null '{value}'. It is then NULL in text columns too. {before} no longer is.")
        });
    }
    if may_be_csv(table) && value.len() > 1 && value.starts_with('"') && value.ends_with('"') {
        return Some(
            "Quotes mean nothing in format 'text'. Set the option format 'csv'.".to_owned(),
        );
    }
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_time = matches!(
        column.ty,
        ColumnType::Date | ColumnType::Timestamp { .. } | ColumnType::TimestampTz { .. }
    );
    let advice = date_advice(value, &column.ty).or_else(|| number_advice(value, &column.ty));
    // Its own template would fit a value that was refused for another reason, such as a domain's.
    let own = column
        .options
        .date_template
        .as_ref()
        .map(|own| format!("'{}'", own.text));
    let advice = advice.filter(|advice| own.is_none_or(|own| !advice.contains(&own)));
    advice.or_else(|| match trimmed.split_once('.') {
        None if is_time && digits(trimmed) && matches!(trimmed.len(), 5 | 10 | 13) => Some(
            "The value looks like a count of days or seconds. Declare the column as bigint, and convert it in the query."
                .to_owned(),
        ),
        Some((_, fraction)) if column.ty.is_integer() && digits(fraction) => {
            Some("The value has decimals. Declare the column as numeric.".to_owned())
        }
        _ => None,
    })
}
