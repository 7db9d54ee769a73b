//! The options of tables on gpfdist or a command, whose rows pass by once and have no name.

use super::formatter::is_width;
use crate::definition::options::{Given, invalid};
use crate::definition::{
    BucketRef, Codec, ColumnSource, Command, Container, Header, Location, Meta, Records,
    TableDefinition,
};
use crate::{Notice, Result};

/// These choose, name or list objects.
const OBJECT_OPTIONS: [&str; 13] = [
    "exact",
    "include_hidden",
    "allow_empty",
    "ignore_table_log",
    "manifest",
    "manifest_file",
    "require_marker",
    "path_filter",
    "file_filter",
    "shard",
    "write_mode",
    "file_name",
    "max_file_size",
];

pub fn has_command(options: &[(String, String)]) -> bool {
    options.iter().any(|(name, value)| {
        name.eq_ignore_ascii_case("command") && !is_width(options, name, value)
    })
}

pub fn public_command_warning(options: &[(String, String)]) -> Option<Notice> {
    has_command(options).then(|| {
        Notice::warning("every role can read the table's command")
            .with_hint("Keep passwords in a file that the command reads.")
    })
}

pub fn command(given: &Given) -> Result<Option<Location>> {
    given.check_apart("command", "location")?;
    let Some(text) = given.text("command") else {
        return Ok(None);
    };
    if text.trim().is_empty() {
        return Err(invalid("option \"command\" is empty"));
    }
    let place = given.text("execute_on").unwrap_or_default();
    let command = Command {
        text: text.to_owned(),
        is_coordinators: ["COORDINATOR_ONLY", "MASTER_ONLY"]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(place)),
    };
    Ok(Some(command.into_location()))
}

/// Checks a table that has such a location, and tells gpfdist's what they must know of it.
pub fn settle(given: &Given, table: &mut TableDefinition) -> Result<()> {
    let mut protocols = table.locations.iter().map(|it| it.bucket.protocol());
    let Some(piped) = protocols.clone().find(|protocol| protocol.is_piped) else {
        return Ok(());
    };
    let noun = piped.noun();
    if !protocols.all(|protocol| protocol.is_piped) {
        return Err(invalid(format!("{noun} cannot be mixed with other kinds")));
    }
    if let Some(name) = OBJECT_OPTIONS.iter().find(|name| given.is_set(name)) {
        return Err(invalid(format!(
            "option \"{name}\" does not apply to {noun}"
        )));
    }
    if table.format.container != Container::Text {
        let format = table.format.name();
        return Err(
            invalid(format!("format \"{format}\" does not apply to {noun}"))
                .with_detail("Only formats that are lines of text do."),
        );
    }
    if table.locations[0].bucket.as_gpfdist().is_some() {
        settle_gpfdist(table, given.is_set("write_only"))?;
    }
    Ok(())
}

fn settle_gpfdist(table: &mut TableDefinition, writes: bool) -> Result<()> {
    if writes {
        check_appendable(table)?;
    }
    let text = &table.text;
    let records = Records {
        eol: (text.eol.clone().filter(|eol| !eol.is_empty())).unwrap_or_else(|| "\n".to_owned()),
        quoting: (text.quote).map(|quote| (quote, text.escape.unwrap_or(quote))),
    };
    let mut partners = Vec::new();
    for (index, location) in table.locations.iter_mut().enumerate().rev() {
        if let BucketRef::Gpfdist(place) | BucketRef::Gpfdists(place) = &mut location.bucket {
            if place.path.trim_matches(['/', ' ']).is_empty() {
                return Err(invalid("a gpfdist location needs a path")
                    .with_hint("To read all that gpfdist serves, end the location in \"/*\"."));
            }
            if writes && place.path.contains(['*', '?', ' ']) {
                return Err(invalid(
                    "the gpfdist location of a write-only table cannot hold a glob or a space",
                ));
            }
            place.records = records.clone();
            match index {
                0 => place.partners = std::mem::take(&mut partners),
                _ if writes => partners.insert(0, place.clone()),
                _ => {}
            }
        }
    }
    Ok(())
}

fn check_appendable(table: &TableDefinition) -> Result<()> {
    let unfit = [
        ("a header", table.text.header != Header::None),
        ("a byte-order mark", table.text.bom),
        ("records with no line end", !table.text.has_line_ends()),
        (
            "compressed rows",
            table.codec.is_some_and(|codec| codec != Codec::None),
        ),
    ];
    match unfit.iter().find(|(_, is_asked)| *is_asked) {
        Some((what, _)) => Err(invalid(format!("cannot write {what} to gpfdist"))
            .with_detail("It appends whole lines to a file that may already have some.")),
        None => Ok(()),
    }
}

pub fn check_columns(table: &TableDefinition) -> Result<()> {
    let is_of_object = |source| match source {
        ColumnSource::Partition => true,
        ColumnSource::Meta(meta) => meta != Meta::Line,
        ColumnSource::File | ColumnSource::Generated => false,
    };
    let column = (table.columns.iter()).find(|column| is_of_object(column.options.source));
    match column.filter(|_| table.is_piped()) {
        Some(column) => Err(invalid(format!(
            "column \"{}\" cannot be a partition or meta column in a table on a stream",
            column.name
        ))
        .with_detail("Of those, only meta 'line' applies.")),
        None => Ok(()),
    }
}
