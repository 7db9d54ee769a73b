//! Column options, and the table options that speak of columns.

use super::column_set::check_together;
use super::formatter::value_of;
use super::places::{MAX_POSITION, json_path, position};
use super::split_names;
use crate::definition::options::{Given, Scope, invalid, invalid_value, parse_bool};
use crate::definition::{
    Column, ColumnOptions, ColumnSource, ColumnType, DateOrder, DateTemplate, Declares, Formats,
    Header, Meta, Position, TableDefinition, TemplateKind,
};
use crate::{Error, Result, SqlState};

const TEMPLATES: [(&str, TemplateKind); 4] = [
    ("date_format", TemplateKind::Date),
    ("time_format", TemplateKind::Time),
    ("timestamp_format", TemplateKind::Timestamp),
    ("smalldatetime_format", TemplateKind::Timestamp),
];
const LISTS: [&str; 3] = ["force_not_null", "force_null", "force_quote"];
const FILE_OPTIONS: [&str; 7] = [
    "hex",
    "force_not_null",
    "force_null",
    "force_quote",
    "position",
    "width",
    "path",
];

type Templates = Vec<(&'static str, DateTemplate)>;

/// The table options that are resolved once the columns are known.
pub struct TableWide {
    templates: Templates,
    date_order: Option<DateOrder>,
    lists: Vec<(&'static str, String)>,
    widths: Vec<(String, String)>,
    field_order: Vec<String>,
}

impl TableWide {
    pub fn parse(given: &Given, widths: &[&(String, String)]) -> Result<Self> {
        let mut lists = Vec::new();
        for name in LISTS {
            let Some(list) = given.text(name) else {
                continue;
            };
            if split_names(list, ',').is_none() {
                return Err(invalid_value(
                    name,
                    list,
                    "The value must be * or a list of column names.",
                ));
            }
            lists.push((name, list.to_owned()));
        }
        let field_order = given.text("field_order").map(|list| {
            split_names(list, ',')
                .filter(|_| !widths.is_empty())
                .ok_or_else(|| {
                    let expected = "The value must list columns to which a formatter gives widths.";
                    invalid_value("field_order", list, expected)
                })
        });
        Ok(Self {
            field_order: field_order.transpose()?.unwrap_or_default(),
            templates: templates(given)?,
            date_order: date_order(given),
            lists,
            widths: widths.iter().copied().cloned().collect(),
        })
    }
}

pub fn validate(options: &[(String, String)]) -> Result<()> {
    own_options(&Given::new(Scope::Column, options)?).map(drop)
}

pub fn parse(
    formats: Formats,
    table: &TableDefinition,
    table_wide: &TableWide,
    written: Vec<(Column, Vec<(String, String)>)>,
) -> Result<Vec<Column>> {
    let (mut columns, mut options): (Vec<_>, Vec<_>) = written.into_iter().unzip();
    place_formatters_fields(table_wide, &columns, &mut options)?;
    let mut next_offset = 0;
    for (column, options) in columns.iter_mut().zip(&options) {
        column.options = resolve(
            formats,
            table,
            table_wide,
            column,
            options,
            &mut next_offset,
        )
        .map_err(|error| error.with_context(format!("options of column \"{}\"", column.name)))?;
        if is_smalldatetime(options) {
            column.ty = ColumnType::Timestamp {
                precision: ColumnType::TO_MINUTE,
            };
        }
    }
    for (option, list) in &table_wide.lists {
        for index in listed_columns(&columns, option, list)? {
            let options = &mut columns[index].options;
            *match *option {
                "force_not_null" => &mut options.force_not_null,
                "force_null" => &mut options.force_null,
                _ => &mut options.force_quote,
            } = true;
        }
    }
    check_together(table, &columns)?;
    Ok(columns)
}

/// Gives the columns the formatter's widths: one after the other, or else as `field_order` has them.
fn place_formatters_fields(
    table_wide: &TableWide,
    columns: &[Column],
    options: &mut [Vec<(String, String)>],
) -> Result<()> {
    let mut widths = vec![None; columns.len()];
    for (name, width) in &table_wide.widths {
        let index = find_column(
            columns,
            &[name, &name.to_ascii_lowercase()],
            "the formatter",
        )?;
        widths[index] = width.parse::<usize>().ok();
        if table_wide.field_order.is_empty() {
            options[index].push(("width".to_owned(), width.clone()));
        }
    }
    if table_wide.field_order.is_empty() {
        return Ok(());
    }
    if options.iter().any(|own| value_of(own, "width").is_some()) {
        return Err(invalid(
            "options \"field_order\" and \"width\" cannot be used together",
        ));
    }
    let listed = (table_wide.field_order.iter())
        .map(|name| find_column(columns, &[name], "option \"field_order\""))
        .collect::<Result<Vec<_>>>()?;
    let mut offset = 0;
    for index in listed.into_iter().chain(0..columns.len()) {
        if let Some(width) = widths[index].take() {
            options[index].push(("position".to_owned(), format!("({offset},{width})")));
            offset += width;
        }
    }
    Ok(())
}

/// What a column's options say by themselves, and its templates.
fn own_options(given: &Given) -> Result<(ColumnOptions, Templates)> {
    given.check_apart("meta", "partition")?;
    given.check_apart("meta", "name")?;
    given.check_apart("meta", "date_order")?;
    given.check_apart("meta", "smalldatetime")?;
    given.check_apart("partition", "as_text")?;
    given.check_apart("position", "width")?;
    given.check_apart("name", "path")?;
    for name in FILE_OPTIONS
        .into_iter()
        .chain(TEMPLATES.map(|(name, _)| name))
    {
        given.check_apart("meta", name)?;
        given.check_apart("partition", name)?;
    }
    if given.text("name") == Some("") {
        return Err(invalid_value("name", "", "The name cannot be empty."));
    }
    let source = match given.word("meta") {
        Some("key") => ColumnSource::Meta(Meta::Key),
        Some("bucket") => ColumnSource::Meta(Meta::Bucket),
        Some("etag") => ColumnSource::Meta(Meta::Etag),
        Some("size") => ColumnSource::Meta(Meta::Size),
        Some("last_modified") => ColumnSource::Meta(Meta::LastModified),
        Some(_) => ColumnSource::Meta(Meta::Line),
        None if given.is_set("partition") => ColumnSource::Partition,
        None => ColumnSource::File,
    };
    let options = ColumnOptions {
        source,
        name: given.text("name").map(str::to_owned),
        force_not_null: given.is_set("force_not_null"),
        force_null: given.is_set("force_null"),
        force_quote: given.is_set("force_quote"),
        is_hex: given.is_set("hex"),
        as_text: given.is_set("as_text"),
        date_template: None,
        date_order: date_order(given),
        position: given.text("position").map(position).transpose()?,
        json_path: given
            .text("path")
            .map(|text| json_path("path", text))
            .transpose()?,
        unique: given.is_set("unique"),
    };
    Ok((options, templates(given)?))
}

fn resolve(
    formats: Formats,
    table: &TableDefinition,
    table_wide: &TableWide,
    column: &Column,
    written: &[(String, String)],
    next_offset: &mut usize,
) -> Result<ColumnOptions> {
    let given = Given::with_formats(formats, Scope::Column, written)?;
    given.check_applies(table.format, table.write.is_some())?;
    let (mut options, own_templates) = own_options(&given)?;
    if column.is_generated && table.write.is_none() {
        return generated(&options, written);
    }
    let typed = [
        ("date_order", column.ty.may_hold_dates()),
        ("hex", column.ty == ColumnType::Bytea),
        // A string would read back as its own bytes.
        ("as_text", column.ty != ColumnType::Bytea),
        (
            "smalldatetime",
            column.ty == ColumnType::Timestamp { precision: 0 },
        ),
    ];
    if let Some((name, _)) = typed
        .iter()
        .find(|(name, fits)| given.is_set(name) && !fits)
    {
        return Err(invalid(format!(
            "option \"{name}\" does not apply to type {}",
            column.type_name
        )));
    }
    if table.strict && given.is_set("smalldatetime") {
        return Err(invalid(
            "options \"strict\" and \"smalldatetime\" cannot be used together",
        ));
    }
    options.date_order = options.date_order.or(table_wide.date_order);
    let fitting = template_names(&column.ty);
    let pick = |templates: &Templates| {
        let named = |name: &&str| templates.iter().find(|(own, _)| own == name);
        fitting
            .iter()
            .find_map(named)
            .map(|(_, template)| template.clone())
    };
    if matches!(options.source, ColumnSource::File | ColumnSource::Partition) {
        options.date_template = pick(&own_templates).or_else(|| pick(&table_wide.templates));
    }
    if options.source != ColumnSource::File {
        return Ok(options);
    }
    let has_names = table.text.header != Header::None || table.format.declares >= Declares::Names;
    if options.name.is_some() && !has_names {
        return Err(
            invalid("option \"name\" does not apply to a file without column names").with_hint(
                "If the file has a header, set the option header 'by_name' on the table.",
            ),
        );
    }
    if table.text.quote.is_none() && (options.force_quote || options.force_null) {
        return Err(invalid(
            "options \"force_quote\" and \"force_null\" do not apply with quote 'off'",
        ));
    }

    if let Some((name, _)) = own_templates
        .iter()
        .find(|(name, _)| !fitting.contains(name))
    {
        return Err(invalid(format!(
            "option \"{name}\" does not apply to type {}",
            column.type_name
        )));
    }

    if table.format.has_positions() {
        let by_width = |width| Position {
            offset: *next_offset,
            length: width as usize,
        };
        let position =
            (options.position.or(given.integer("width").map(by_width))).ok_or_else(|| {
                Error::new(
                    SqlState::INVALID_COLUMN_DEFINITION,
                    format!("column \"{}\" has no position", column.name),
                )
                .with_hint("Set the column option position '(offset,length)' or width.")
            })?;
        *next_offset = position.offset + position.length;
        if *next_offset > MAX_POSITION {
            return Err(invalid("a fixed-width record cannot be longer than 1 GB"));
        }
        if table
            .text
            .record_width
            .is_some_and(|width| width < *next_offset)
        {
            return Err(invalid(
                "the column ends beyond the length that \"fix\" gives a record",
            ));
        }
        options.position = Some(position);
    }
    Ok(options)
}

fn generated(options: &ColumnOptions, written: &[(String, String)]) -> Result<ColumnOptions> {
    if let Some((name, _)) = written
        .iter()
        .find(|(name, _)| !name.eq_ignore_ascii_case("unique"))
    {
        return Err(invalid(format!(
            "option \"{name}\" does not apply to a generated column"
        ))
        .with_hint("To read the column from the objects, use ALTER COLUMN ... DROP EXPRESSION."));
    }
    Ok(ColumnOptions {
        source: ColumnSource::Generated,
        unique: options.unique,
        ..ColumnOptions::default()
    })
}

pub fn date_order(given: &Given) -> Option<DateOrder> {
    let word = given.word("date_order")?;
    [DateOrder::Mdy, DateOrder::Dmy, DateOrder::Ymd]
        .into_iter()
        .find(|order| order.name() == word)
}

/// The template options for a type, the most particular first.
fn template_names(ty: &ColumnType) -> &'static [&'static str] {
    match ty {
        ColumnType::Date => &["date_format"],
        ColumnType::Time { .. } => &["time_format"],
        ColumnType::Timestamp { precision: 0 } => &["smalldatetime_format", "timestamp_format"],
        ColumnType::Timestamp { .. } | ColumnType::TimestampTz { .. } => &["timestamp_format"],
        _ => &[],
    }
}

fn templates(given: &Given) -> Result<Templates> {
    let parse = |(name, kind)| {
        let parsed = DateTemplate::parse(given.text(name)?, kind);
        Some(
            parsed
                .map(|template| (name, template))
                .map_err(|error| error.with_context(format!("option \"{name}\""))),
        )
    };
    TEMPLATES.into_iter().filter_map(parse).collect()
}

/// The first of `spellings` that is a column's name.
fn find_column(columns: &[Column], spellings: &[&str], user: &str) -> Result<usize> {
    let named = |name: &&str| columns.iter().position(|column| column.name == *name);
    spellings.iter().find_map(named).ok_or_else(|| {
        Error::new(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{}\" named by {user} does not exist", spellings[0]),
        )
    })
}

fn listed_columns(columns: &[Column], option: &str, list: &str) -> Result<Vec<usize>> {
    if list.trim() == "*" {
        return Ok((0..columns.len())
            .filter(|&index| columns[index].is_in_file())
            .collect());
    }
    let user = format!("option \"{option}\"");
    if list.contains('"') {
        let names = split_names(list, ',').unwrap_or_default();
        return names
            .iter()
            .map(|name| find_column(columns, &[name], &user))
            .collect();
    }
    // Greenplum's dumps list names as they are, without quotes.
    (list.split(',').map(str::trim))
        .map(|name| find_column(columns, &[name, &name.to_ascii_lowercase()], &user))
        .collect()
}

/// Whether a column's options make it DWS's `smalldatetime`.
pub fn is_smalldatetime(options: &[(String, String)]) -> bool {
    value_of(options, "smalldatetime").and_then(parse_bool) == Some(true)
}
