//! A foreign table's options, turned into its definition.

use std::collections::BTreeSet;

use super::columns::{self, TableWide};
use super::formatter::{self, Formatter};
use super::{
    detour, export, gds, greenplum, lake, pipes, selection, server, split_locations, split_names,
    text,
};
use crate::definition::options::{
    Given, Scope, check_size, find, invalid, invalid_value, is_location, looks_secret, parse_bool,
    table_option,
};
use crate::definition::{
    Clock, Codec, Column, FixedClock, Formats, InlineKeys, Location, LogErrors, MASK, Protocol,
    RejectLimit, RejectOptions, TableDefinition,
};
use crate::{Error, Notice, Result, SqlState};

/// Macros are checked against this instant, in 2001, when a table is created.
const ANY_TIME: FixedClock = FixedClock(1_000_000_000_000_000);

impl TableDefinition {
    /// Each column comes with its own options, which are parsed into it.
    pub fn parse(
        formats: Formats,
        options: &[(String, String)],
        columns: Vec<(Column, Vec<(String, String)>)>,
        clock: &dyn Clock,
    ) -> Result<Self> {
        Self::parse_below(None, formats, options, columns, clock)
    }

    /// For a table whose server may have a `gds_root`.
    pub fn parse_below(
        gds_root: Option<&str>,
        formats: Formats,
        options: &[(String, String)],
        mut columns: Vec<(Column, Vec<(String, String)>)>,
        clock: &dyn Clock,
    ) -> Result<Self> {
        check_size(options)?;
        if let Some(obstacle) = greenplum::obstacle(options)? {
            return Err(obstacle.with_detail(
                "Such a table can be created, so that a Greenplum schema restores, but not used.",
            ));
        }
        let (mut table, table_wide) = parse_direct(gds_root, formats, options, clock)?;
        detour::add_paths(options, &mut columns)?;
        table.columns = columns::parse(formats, &table, &table_wide, columns)?;
        pipes::check_columns(&table)?;
        (table.format.check)(&table)?;
        Ok(table)
    }
}

pub fn validate(formats: Formats, options: &[(String, String)]) -> Result<Vec<Notice>> {
    if let Some(obstacle) = greenplum::obstacle(options)? {
        return keep_unusable(options, &obstacle);
    }
    let (table, _) = parse_direct(Some(gds::ANY_ROOT), formats, options, &ANY_TIME)?;
    (table.format.check)(&table)?;
    let mut notices = Vec::from_iter(pipes::public_command_warning(options));
    if InlineKeys::find(options)?.is_some_and(|keys| keys.any_is(MASK)) {
        notices.push(
            Notice::warning("the table's keys are masks, not real keys")
                .with_hint("Put the real keys in, or run the statement with bucket_fdw.execute()."),
        );
    }
    for (_, list) in options.iter().filter(|(name, _)| is_location(name)) {
        let pieces = split_locations(list)?;
        let mut parameters = pieces.iter().flat_map(|piece| &piece.parameters);
        if parameters
            .any(|parameter| matches!(parameter.name, "config" | "config_server" | "section"))
        {
            notices.push(
                Notice::new("the location's configuration file is not read")
                    .with_detail("Keys come from the user mapping."),
            );
        }
    }
    Ok(notices)
}

fn keep_unusable(options: &[(String, String)], why: &Error) -> Result<Vec<Notice>> {
    // A key under a name that is not known would stay where every role reads it.
    let may_be_key = |(name, value): &&(String, String)| {
        looks_secret(name) && !formatter::is_width(options, name, value)
    };
    Given::new(Scope::Table, options.iter().filter(may_be_key))?;
    InlineKeys::find(options)?;
    let mut warning = Notice::warning(why.message.clone())
        .with_detail("The table is kept, but using it is an error.");
    warning.hint.clone_from(&why.hint);
    let warnings = [Some(warning), pipes::public_command_warning(options)];
    Ok(warnings.into_iter().flatten().collect())
}

/// The protocols of a table's locations, whatever else is wrong with its options.
fn protocols(options: &[(String, String)]) -> impl Iterator<Item = &'static Protocol> {
    let lists = options.iter().filter(|(name, _)| is_location(name));
    let pieces = lists.flat_map(|(_, list)| split_locations(list).unwrap_or_default());
    (pieces.filter_map(|piece| Protocol::of(&piece.scheme)))
        .chain(pipes::has_command(options).then(Protocol::of_commands))
}

/// Whether a table with these options would be on gpfdist or a command.
pub fn names_stream(options: &[(String, String)]) -> bool {
    protocols(options).any(|protocol| protocol.is_piped)
}

/// The predefined roles that it takes to name a table's locations, or to own the table.
pub fn needed_roles(
    options: &[(String, String)],
    gds_root: Option<&str>,
) -> BTreeSet<&'static str> {
    let writes = table_option(options, "write_only").and_then(parse_bool) == Some(true);
    let direct = detour::direct_options(options, gds_root).ok().flatten();
    let roles = protocols(direct.as_deref().unwrap_or(options)).filter_map(|it| it.roles);
    roles.map(|roles| roles[usize::from(writes)]).collect()
}

/// For a table that a restore could not create. 0.1.0 checked nothing of one that is not on S3.
pub fn excuse_restored(options: &[(String, String)], error: Error) -> Result<Vec<Notice>> {
    check_size(options)?;
    match protocols(options).all(Protocol::is_s3) && !detour::is_taken(options) {
        true => Err(error),
        false => keep_unusable(options, &error),
    }
}

/// As `parse_options`, with the files' own location in the place of PXF's or GDS's.
fn parse_direct(
    gds_root: Option<&str>,
    formats: Formats,
    options: &[(String, String)],
    clock: &dyn Clock,
) -> Result<(TableDefinition, TableWide)> {
    let Some(direct) = detour::direct_options(options, gds_root)? else {
        return parse_options(formats, options, clock);
    };
    let (mut table, table_wide) = parse_options(formats, &direct, clock)?;
    table.selection.has_whole_names = true;
    (table.locations.iter_mut()).for_each(|location| location.is_vendors = true);
    Ok((table, table_wide))
}

/// Everything that does not need the columns.
fn parse_options(
    formats: Formats,
    options: &[(String, String)],
    clock: &dyn Clock,
) -> Result<(TableDefinition, TableWide)> {
    let formatter = Formatter::of(options);
    let options = &formatter::as_plain(options)?;
    let (widths, options): (Vec<_>, Vec<_>) = options
        .iter()
        .partition(|(name, value)| formatter::is_width(options, name, value));
    let mut given = Given::with_formats(formats, Scope::Table, [])?;
    for (name, value) in options {
        if name.eq_ignore_ascii_case("foldername") {
            given.add(name, &folders_as_locations(value)?)?;
        } else {
            given.add(name, value)?;
        }
    }
    let command = pipes::command(&given)?;
    let needs_none = command.is_some() || given.is_set("table_name");
    let list = (given.text("location").map(str::to_owned)).or(needs_none.then(String::new));
    let list = list.ok_or_else(|| {
        Error::new(
            SqlState::INVALID_TABLE_DEFINITION,
            "option \"location\" is required",
        )
        .with_hint("Name a bucket and a prefix, as in location 's3://bucket/orders/'.")
    })?;
    for piece in split_locations(&list)? {
        if let Some(codec) = piece.parameter("compressType") {
            // Not through `add`'s own error, which would repeat a value that a key may be glued to.
            given.add("compressType", codec).map_err(|_| {
                invalid("invalid location").with_detail(
                    "Parameter \"compressType\" must name a codec, and the same one wherever it is set.",
                )
            })?;
        }
    }

    let format = given.format();
    let writes = given.is_set("write_only");
    given.check_applies(format, writes)?;
    greenplum::check(&given, formatter, writes)?;

    let mut table = TableDefinition::new(format, Vec::new());
    table.format_given = given.is_set("format");
    table.selection = selection::parse(&given, writes)?;
    table.locations = match command {
        Some(command) => vec![command],
        None if !given.is_set("location") => Vec::new(),
        None => Location::parse_list(&list, table.selection.exact, clock)?,
    };
    if given.bool("allow_empty").is_none() && !writes && !table.selection.exact {
        table.selection.allow_empty = table.locations.iter().all(is_greenplums_s3);
    }
    if format.has_log() {
        table.lake = lake::parse(&given, &table, clock)?;
    }
    table.region = server::region(&given)?;
    table.encrypt = given.bool("encrypt");
    check_locations(&table, &given)?;
    (table.locations.iter())
        .try_for_each(|location| selection::check_location(&given, location))?;
    table.codec = codec(&given);
    table.codec_given = given.word("compression").is_some();
    if let Some(megabytes) = given.integer("chunksize") {
        table.read_ahead_bytes = (megabytes as usize) << 20;
    }
    table.text = text::parse(&given, format, writes)?;
    if let Some(formatter) = formatter {
        formatter::adjust(formatter, &given, &mut table.text);
    }
    table.empty_as_null = given.is_set("empty_as_null");
    table.assumed_rows = given.integer("totalrows").map(|rows| rows as u64);
    table.fill_missing_fields = given.is_set("fill_missing_fields");
    table.strict = given.is_set("strict");
    given.check_apart("strict", "ignore_extra_data")?;
    table.rejects = rejects(&given)?;
    pipes::settle(&given, &mut table)?;
    if writes {
        table.write = Some(export::parse(&given, &table, clock)?);
        export::start_names(&given, &mut table.locations[0], clock)?;
    }
    Ok((table, TableWide::parse(&given, &widths)?))
}

/// There a prefix with no object is no rows.
fn is_greenplums_s3(location: &Location) -> bool {
    location.is_vendors && location.url_root.starts_with("s3://")
}

/// DWS names a folder on OBS as `/bucket/dir/`.
fn folders_as_locations(list: &str) -> Result<String> {
    let pieces = split_locations(list)?;
    if pieces.iter().all(|piece| !piece.scheme.is_empty()) {
        return Ok(list.to_owned());
    }
    let locations: Vec<_> = (pieces.iter())
        .map(|piece| format!("obs://{}", piece.address.trim_start_matches('/')))
        .collect();
    Ok(locations.join("|"))
}

fn check_locations(table: &TableDefinition, given: &Given) -> Result<()> {
    for Location { bucket, prefix, .. } in &table.locations {
        let protocol = bucket.protocol();
        protocol.check_options(|name| {
            find(Scope::Table, name).is_some() && given.value(name).is_some()
        })?;
        if given.is_set("write_only") && !protocol.is_writable {
            return Err(Error::unsupported(format!(
                "{} cannot be written to",
                protocol.noun()
            )));
        }
        if table.selection.exact && (prefix.is_empty() || prefix.ends_with('/')) {
            return Err(invalid(
                "option \"exact\" needs a location that names an object, not a folder",
            ));
        }
        let Some(bucket) = bucket.as_s3() else {
            continue;
        };
        if let (Some(own), Some(named)) = (&table.region, &bucket.region)
            && !own.eq_ignore_ascii_case(named)
        {
            return Err(invalid(
                "option \"region\" and the location's own region disagree",
            ));
        }
        if table
            .encrypt
            .zip(bucket.https)
            .is_some_and(|(own, named)| own != named)
        {
            return Err(invalid(
                "option \"encrypt\" and the location's parameter \"https\" disagree",
            ));
        }
    }
    Ok(())
}

fn codec(given: &Given) -> Option<Codec> {
    Some(match given.word("compression")? {
        "none" => Codec::None,
        "gzip" => Codec::Gzip,
        "deflate" => Codec::Deflate,
        "bzip2" => Codec::Bzip2,
        "zstd" => Codec::Zstd,
        "xz" => Codec::Xz,
        "lz4" => Codec::Lz4,
        "hadoop-lz4" => Codec::HadoopLz4,
        "snappy" => Codec::Snappy,
        "hadoop-snappy" => Codec::HadoopSnappy,
        _ => return None,
    })
}

fn log_errors(given: &Given) -> Result<LogErrors> {
    match (given.word("log_errors"), given.bool("error_log_persistent")) {
        (Some("enable"), None | Some(false)) => Ok(LogErrors::Enable),
        (Some("persistently"), Some(false)) => Err(invalid(
            "options \"log_errors\" and \"error_log_persistent\" disagree",
        )),
        (Some("enable" | "persistently"), _) => Ok(LogErrors::Persistently),
        (_, Some(true)) => Err(invalid(
            "option \"error_log_persistent\" needs log_errors 'enable'",
        )),
        _ => Ok(LogErrors::Disable),
    }
}

fn rejects(given: &Given) -> Result<RejectOptions> {
    let log_errors = log_errors(given)?;
    let log_into = given.text("log_into");
    if let Some(name) = log_into
        && split_names(name, '.').is_none_or(|parts| parts.len() > 2)
    {
        return Err(invalid_value(
            "log_into",
            name,
            "The value must be a table's name, with or without its schema.",
        ));
    }
    let limit = (given.text("reject_limit"))
        .map(|text| reject_limit(text, given.word("reject_limit_type")))
        .transpose()?;
    let dependants = [
        ("reject_limit_type", given.is_set("reject_limit_type")),
        ("log_into", log_into.is_some()),
        ("log_errors", log_errors != LogErrors::Disable),
    ];
    if let (None, Some((name, _))) = (limit, dependants.iter().find(|(_, is_set)| *is_set)) {
        return Err(invalid(format!(
            "option \"{name}\" needs the option \"reject_limit\""
        ))
        .with_hint("Set reject_limit to a number of bad rows, or to 'unlimited'."));
    }
    Ok(RejectOptions {
        limit,
        log_into: log_into.map(str::to_owned),
        log_errors,
    })
}

fn reject_limit(text: &str, rule: Option<&str>) -> Result<RejectLimit> {
    let refuse = |expected| Err(invalid_value("reject_limit", text, expected));
    match (rule, text.trim().parse::<u64>()) {
        (None, Ok(rows)) => Ok(RejectLimit::Allow(rows)),
        (None, _) if text.trim().eq_ignore_ascii_case("unlimited") => Ok(RejectLimit::Unlimited),
        (None, _) => refuse("The value must be a number of rows, or unlimited."),
        (Some("rows"), Ok(rows @ 2..)) => Ok(RejectLimit::Rows(rows)),
        (Some("rows"), _) => refuse("With reject_limit_type 'rows', the limit must be 2 or more."),
        (Some(_), Ok(percent @ 1..=100)) => Ok(RejectLimit::Percentage(percent as u8)),
        (Some(_), _) => refuse("A percentage must be from 1 to 100."),
    }
}
