//! Greenplum's formatters, as the formats that read and write the same bytes.

use super::names::quote_name;
use crate::Result;
use crate::definition::TextOptions;
use crate::definition::options::{Given, Kind, Scope, find, invalid};

type Options = [(String, String)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Formatter {
    FixedWidth { writes: bool },
    Delimited,
}

const FORMATTERS: [(&str, Formatter); 4] = [
    ("fixedwidth_in", Formatter::FixedWidth { writes: false }),
    ("fixedwidth_out", Formatter::FixedWidth { writes: true }),
    ("pxfdelimited_import", Formatter::Delimited),
    ("delimiter_in", Formatter::Delimited),
];

/// Numbers under these names are never the width of a column.
const NUMERIC_OPTIONS: [&str; 5] = [
    "null",
    "encoding",
    "reject_limit",
    "max_file_size",
    "preserve_blanks",
];
/// These are DWS's, so beside a formatter they name columns.
const DWS_NUMBERS: [&str; 2] = ["fix", "totalrows"];

pub fn value_of<'a>(options: &'a Options, name: &str) -> Option<&'a str> {
    let found = options
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value.as_str())
}

impl Formatter {
    /// The one that a table's options name, with or without its schema.
    pub fn of(options: &Options) -> Option<Self> {
        let name = value_of(options, "formatter")?.rsplit('.').next()?;
        let found = FORMATTERS
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name));
        found.map(|(_, formatter)| *formatter)
    }

    pub fn names() -> String {
        FORMATTERS.map(|(name, _)| name).join(", ")
    }

    pub fn writes(self) -> bool {
        self == Self::FixedWidth { writes: true }
    }
}

/// Whether this option is `column 'width'`. A column may be called `region` or `location`.
pub fn is_width(options: &Options, name: &str, value: &str) -> bool {
    let is_own_option = || {
        find(Scope::Table, name).is_some_and(|spec| {
            matches!(spec.kind, Kind::Integer(..) | Kind::Secret)
                && !DWS_NUMBERS.contains(&spec.name)
                || NUMERIC_OPTIONS.contains(&spec.name)
        })
    };
    value
        .parse::<u32>()
        .is_ok_and(|width| (1..=1 << 30).contains(&width))
        && !is_own_option()
        && matches!(Formatter::of(options), Some(Formatter::FixedWidth { .. }))
}

/// The value for `field_order` that a new table needs, if its formatter's arguments are not in the
/// order of its columns. Their own order cannot be relied on later, since `pg_dump` sorts options.
pub fn new_field_order(
    options: &Options,
    columns: &[&str],
    is_restoring: bool,
) -> Result<Option<String>> {
    let widths = (options.iter()).filter(|(name, value)| is_width(options, name, value));
    let place = |(name, _): &(String, String)| {
        let named = |name: &str| columns.iter().position(|column| *column == name);
        named(name).or_else(|| named(&name.to_ascii_lowercase()))
    };
    let places = Vec::from_iter(widths.filter_map(place));
    if places.is_sorted() || value_of(options, "field_order").is_some() {
        return Ok(None);
    }
    let names = places.iter().map(|&place| quote_name(columns[place]));
    let order = Vec::from_iter(names).join(",");
    match (options.is_sorted_by_key(|(name, _)| name), is_restoring) {
        (false, _) => Ok(Some(order)),
        (true, true) => Ok(None),
        (true, false) => Err(invalid("the order of the formatter's fields is unclear")
            .with_detail("The options are sorted by name, as in a dump, and the columns are in another order.")
            .with_hint("List the columns from left to right in the option field_order.")),
    }
}

/// The options, with a delimited formatter's replaced by those of CSV or TEXT.
pub fn as_plain(options: &Options) -> Result<Vec<(String, String)>> {
    let mut plain = options.to_vec();
    if Formatter::of(options) != Some(Formatter::Delimited) {
        return Ok(plain);
    }
    let has = |name| value_of(options, name).is_some();
    if !has("delimiter") && !has("entry_delim") {
        return Err(invalid("the formatter needs the option \"delimiter\""));
    }
    let is_custom = |(name, value): &(String, String)| {
        find(Scope::Table, name).is_some_and(|spec| spec.name == "format")
            && ["custom", "b"].contains(&value.to_ascii_lowercase().as_str())
    };
    plain.retain(|option| !is_custom(option) && !option.0.eq_ignore_ascii_case("formatter"));
    let own: &[_] = match (has("quote"), has("escape")) {
        (true, _) => &[("format", "csv")],
        (false, false) => &[("format", "csv"), ("quote", "off")],
        (false, true) => &[("format", "text")],
    };
    let defaults = [("null", ""), ("empty_as_null", "true")];
    let added = own.iter().chain(defaults.iter().filter(|it| !has(it.0)));
    plain.extend(added.map(|&(name, value)| (name.to_owned(), value.to_owned())));
    Ok(plain)
}

/// What no option of the format says.
pub fn adjust(formatter: Formatter, given: &Given, text: &mut TextOptions) {
    text.is_greenplums = true;
    match formatter {
        Formatter::FixedWidth { .. } => text.blank_is_value = given.is_set("null"),
        Formatter::Delimited => text.escapes_marks_only = true,
    }
}
