//! The causes that show in a line as a whole: it is no row, or its fields are separated otherwise.

use super::{Symptom, may_be_csv};
use crate::SqlState;
use crate::definition::{Binding, Column, Header, Matcher, TableDefinition, WidthUnit};
use crate::format::delimited::{CSV, Dialect, Guess, Quotes, Quoting};

/// How a summary under a table starts.
const TOTALS: [&str; 13] = [
    "total",
    "totals",
    "totale",
    "totaal",
    "grand",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "trailer",
    "итого",
    "合计",
    "合計",
];

const MAX_TITLE_LINES: u64 = 50;

pub struct Record<'a> {
    table: &'a TableDefinition,
    symptom: &'a Symptom<'a>,
    text: &'a str,
    columns: Vec<&'a Column>,
    /// Without quotes and outer spaces.
    fields: Vec<String>,
}

/// As usual CSV, which is near enough for a hint, whatever the table's own quoting.
fn split(text: &str, delimiter: &str) -> Vec<String> {
    let guess = Guess {
        format: &CSV.format,
        delimiter: Some(delimiter.to_owned()),
        quoting: Quoting::Quotes(Quotes::USUAL),
    };
    let fields = guess
        .split(text, true)
        .into_iter()
        .flat_map(|record| record.fields);
    fields.map(|field| field.text.trim().to_owned()).collect()
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Record<'a> {
    pub fn new(table: &'a TableDefinition, text: &'a str, symptom: &'a Symptom<'a>) -> Self {
        let fields = match &table.text.delimiter {
            _ if !table.format.is_delimited() && !table.text.has_cells => {
                text.split_whitespace().map(str::to_owned).collect()
            }
            Some(delimiter)
                if table.text.delimiter_given || table.text.header != Header::ByName =>
            {
                split(text, delimiter)
            }
            Some(_) => (Dialect::USUAL_DELIMITERS
                .iter()
                .map(|(delimiter, _)| split(text, delimiter)))
            .max_by_key(Vec::len)
            .unwrap_or_default(),
            None => vec![text.trim().to_owned()],
        };
        let columns = table
            .columns
            .iter()
            .filter(|column| column.is_in_file())
            .collect();
        Self {
            table,
            symptom,
            text,
            columns,
            fields,
        }
    }

    fn is_delimited(&self) -> bool {
        self.table.format.is_delimited() || self.table.text.has_cells
    }

    fn has_wrong_length(&self) -> bool {
        self.symptom.error.sqlstate == SqlState::BAD_COPY_FILE_FORMAT
    }

    fn is_too_long(&self) -> bool {
        self.has_wrong_length() && self.symptom.error.message.starts_with("extra")
    }

    fn filled(&self) -> impl Iterator<Item = &String> {
        self.fields.iter().filter(|field| !field.is_empty())
    }

    /// Whether at least half of the columns are named.
    fn are_names(&self, fields: &[String]) -> bool {
        let matcher = Matcher::new(self.columns.iter().map(|column| column.name_in_file()));
        let bindings = matcher.bind(fields.iter().map(String::as_str));
        let named = bindings.iter().filter(|it| **it != Binding::Missing);
        named.count() * 2 >= self.columns.len().max(1)
    }

    /// Whether fields that should hold a number or a date hold no digit at all.
    fn has_only_words(&self) -> bool {
        self.symptom.is_first
            && self.fields.len() == self.columns.len()
            && self
                .fields
                .iter()
                .all(|field| field.starts_with(char::is_alphabetic))
            && super::refused_value(self.symptom).is_some_and(|value| {
                !value.contains(|c: char| c.is_ascii_digit())
                    && !super::NULL_SPELLINGS.contains(&&*value.to_lowercase())
            })
    }

    /// Not so if the fault is elsewhere in a line whose first field is JSON.
    fn looks_like_json(&self) -> bool {
        let line = self.text.trim();
        let object = line.trim_start_matches(['[', ' ']).strip_prefix('{');
        let opens = matches!(line, "[" | "{" | "[{")
            || object.is_some_and(|rest| rest.trim_start().starts_with('"'));
        let is_at_fault = self.has_wrong_length()
            || self
                .symptom
                .value
                .is_some_and(|value| line.starts_with(value));
        self.symptom.is_first && opens && is_at_fault
    }

    /// JSON, a header, a row of separators or a summary.
    pub fn not_a_row(&self) -> Option<String> {
        let (options, line) = (&self.table.text, self.symptom.line);
        let start = self.text.trim();
        if self.looks_like_json() {
            return Some("The object looks like JSON. Set the option format 'json'.".to_owned());
        }
        if self.filled().next().is_none() {
            return (self.is_delimited() && !options.trim).then(|| {
                "Every field is blank. Set the option trim 'true' to skip such lines.".to_owned()
            });
        }
        if self.are_names(&self.fields) || (options.header == Header::None && self.has_only_words())
        {
            return Some(match options.header {
                Header::None if self.symptom.is_first => "The line looks like a header. Set the option header 'true'.".to_owned(),
                _ if self.symptom.is_first || (line <= MAX_TITLE_LINES && options.header == Header::None) => format!(
                    "The line looks like the header. Set the options skip_lines '{}' and header 'true'{}.",
                    line - 1,
                    if self.is_delimited() { ", or header 'by_name', which finds it" } else { "" }
                ),
                _ => "The line looks like a second header, as in joined files. The option reject_limit passes over it, as over any bad row.".to_owned(),
            });
        }
        let first = self.filled().next()?.to_lowercase();
        let first_word = first.split(|c: char| !c.is_alphabetic()).next()?;
        let is_row_count = start.starts_with('(') && start.ends_with(')') && start.contains(" row");
        (!self.symptom.is_first && (TOTALS.contains(&first_word) || is_row_count)).then(|| {
            "The line looks like a summary. If it ends every object, set the option skip_footer '1'.".to_owned()
        })
    }

    /// A backslash that ends a field, as in a Windows path, and so joins it to the next.
    pub fn escaped_separator(&self) -> Option<String> {
        let options = &self.table.text;
        let escape = char::from(options.escape.filter(|_| self.table.format.has_escapes())?);
        let separators = ["\n", "\r"].into_iter().chain(options.delimiter.as_deref());
        let is_escaped = |separator| self.text.contains(&format!("{escape}{separator}"));
        (self.has_wrong_length() && { separators }.any(is_escaped)).then(|| {
format!("A \"{escape}\" stands before a delimiter or a line end, and makes it data. If it is an ordinary character in this file, set the option noescaping 'true'.")
})
    }

    /// Another delimiter, or one too many.
    pub fn other_dialect(&self) -> Option<String> {
        let options = &self.table.text;
        let is_delimited = self.table.format.is_delimited();
        if !is_delimited || options.header == Header::ByName || self.columns.len() < 2 {
            return None;
        }
        let (wanted, found) = (self.columns.len(), self.fields.len());
        // Any sentence has spaces, and one line cannot show that they separate fields.
        let others = (Dialect::DELIMITERS.iter()).filter(|(delimiter, _)| {
            ![options.delimiter.as_deref(), Some(" ")].contains(&Some(delimiter))
        });
        let splits = others.map(|(delimiter, spelled)| (split(self.text, delimiter), *spelled));
        let is_blank_surplus = |fields: &[String]| {
            fields.len() >= wanted && fields[wanted..].iter().all(String::is_empty)
        };
        let fitting = splits
            .filter(|(fields, _)| {
                fields.iter().filter(|field| !field.is_empty()).count() > 1
                    || fields.len() == wanted
            })
            .filter(|(fields, _)| is_blank_surplus(fields) || (found == 1 && fields.len() > wanted))
            .min_by_key(|(fields, _)| fields.len());
        if let Some((fields, spelled)) = fitting.filter(|_| self.symptom.is_first || found == 1) {
            let format = if may_be_csv(self.table) && !spelled.contains('\\') {
                "s format 'csv' and"
            } else {
                ""
            };
            let header = if options.header == Header::None && self.are_names(&fields) {
                " The line also looks like a header: set header 'true'."
            } else {
                ""
            };
            return Some(format!(
                "The fields seem to be separated otherwise. Set the option{format} delimiter '{spelled}'.{header}"
            ));
        }

        if !self.is_too_long() {
            return None;
        }
        let hint = if found == wanted + 1 && is_blank_surplus(&self.fields) {
            "The line ends in a separator. Set the option trailing_delimiter 'true'."
        } else if found > wanted && is_blank_surplus(&self.fields) {
            "The line ends in several separators. If the object has a header, set the option header 'by_name'. Otherwise add a column for each."
        } else if found == wanted && self.text.contains('"') && options.quote != Some(b'"') {
            "A delimiter stands between quotes. Set the option format 'csv', with its usual quote."
        } else if options.delimiter.as_deref() == Some(",")
            && options
                .decimal_separator
                .or(options.thousands_separator)
                .is_some()
            && self.fields.iter().skip(1).any(|field| is_digits(field))
        {
            "A number that holds a comma must be quoted, or the option delimiter must be another."
        } else {
            return None;
        };
        Some(hint.to_owned())
    }

    /// A title, or else what would let a line of this length pass.
    pub fn last_resort(&self) -> Option<String> {
        let (options, line) = (&self.table.text, self.symptom.line);
        let is_lone = self.columns.len() > 1
            && !self
                .text
                .trim_start()
                .starts_with(|c: char| c.is_ascii_digit())
            && (self.filled().count() == 1 || (!self.is_delimited() && self.has_wrong_length()));
        let hint = if is_lone
            && self.symptom.is_first
            && options.header != Header::ByName
            && !self.is_too_long()
        {
            let by_name = if self.is_delimited() {
                ", or header 'by_name', which finds the header"
            } else {
                ""
            };
            return Some(format!(
                "The line looks like a title. If every object has it, set the option skip_lines '{line}'{by_name}."
            ));
        } else if !self.has_wrong_length() {
            is_lone.then_some(
                "If the line is a note at the end of the object, set the option skip_footer.",
            )?
        } else if !self.is_delimited()
            && !self.text.is_ascii()
            && options.width_unit == WidthUnit::Bytes
            && self.is_too_long()
        {
            "If widths count characters, set the option width_unit 'chars'."
        } else if options.has_cells {
            "A cell outside the table's columns holds a value. Add a column for it; ignore_extra_data 'true' would drop it."
        } else if self.is_too_long() && self.is_delimited() {
            "A field that holds the delimiter must be quoted or escaped. If the file has more fields than the table, add columns for them: ignore_extra_data 'true' would drop them, and would also load a line whose values a stray delimiter has shifted."
        } else if self.is_too_long() {
            "Check the widths. The option ignore_extra_data 'true' would drop whatever follows the last column."
        } else if is_lone {
            "If the line is a note at the end of the object, set the option skip_footer."
        } else if self.is_delimited() {
            "A field that holds a line break must be quoted or escaped. If the sender leaves empty fields off the end, fill_missing_fields 'true' reads them as NULL, but also loads a line that was cut off or broken in two."
        } else {
            "If the sender leaves blanks off the end, fill_missing_fields 'true' takes such lines, but also those that were cut off."
        };
        Some(hint.to_owned())
    }
}
