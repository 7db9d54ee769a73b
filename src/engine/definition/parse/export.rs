//! The options of write-only tables.

use super::is_label;
use crate::Result;
use crate::definition::macros::expand;
use crate::definition::options::{Given, invalid, invalid_value};
use crate::definition::{
    Clock, Codec, Container, Location, TableDefinition, WriteMode, WriteOptions, is_hidden_name,
};

const DEFAULT_FILE_SIZE: u64 = 1 << 30;
const NO_APPEND: &str = "Choose another write_mode, or drop the option file_name.";

pub fn parse(given: &Given, table: &TableDefinition, clock: &dyn Clock) -> Result<WriteOptions> {
    let (location, is_piped) = (&table.locations[0], table.is_piped());
    if table.locations.len() > 1 && !is_piped {
        return Err(invalid("a write-only table takes one location"));
    }
    if location.glob.is_some() {
        return Err(
            invalid("the location of a write-only table cannot hold a glob")
                .with_hint("Write \\* and \\? for those characters themselves."),
        );
    }
    given.check_apart("file_name", "max_file_size")?;
    let file_name = (given.text("file_name"))
        .map(|name| file_name(name, location, clock))
        .transpose()?;
    let mode = match given.word("write_mode") {
        Some("rename") => WriteMode::Rename,
        Some("error") => WriteMode::Error,
        Some("ignore") => WriteMode::Ignore,
        Some("overwrite") => WriteMode::Overwrite,
        None if file_name.is_some() => WriteMode::Error,
        _ => WriteMode::Append,
    };
    if mode == WriteMode::Append && file_name.is_some() && table.format.container != Container::Text
    {
        return Err(invalid(format!(
            "cannot append to an object of format \"{}\"",
            table.format.name()
        ))
        .with_hint(NO_APPEND));
    }
    // A stray byte at the object's end would shift every new record.
    if mode == WriteMode::Append && file_name.is_some() && !table.text.has_line_ends() {
        return Err(invalid("cannot append to an object with an empty eol").with_hint(NO_APPEND));
    }
    if mode == WriteMode::Overwrite && file_name.is_none() && location.prefix.is_empty() {
        return Err(
            invalid("write_mode 'overwrite' cannot be used on a whole bucket")
                .with_hint("Name a folder in the location."),
        );
    }
    check_inner_codec(given, table)?;
    Ok(WriteOptions {
        is_piped,
        mode,
        file_name,
        max_file_size: given
            .integer("max_file_size")
            .map_or(DEFAULT_FILE_SIZE, |size| size as u64),
        compression_level: compression_level(given, table)?,
        header_file: header_file(given, location)?,
        manifest: given.is_set("manifest"),
        storage_class: given.text("storage_class").map(storage_class).transpose()?,
    })
}

/// Makes the location a folder, followed by what `fileName` says that new names start with.
pub fn start_names(given: &Given, location: &mut Location, clock: &dyn Clock) -> Result<()> {
    let Some(written) = given.text("fileName") else {
        return Ok(());
    };
    given.check_apart("fileName", "file_name")?;
    given.check_apart("fileName", "manifest")?;
    if !location.bucket.protocol().is_listable {
        return Err(invalid("option \"fileName\" needs a location with folders"));
    }
    let start = expand(written, clock)?;
    if start.is_empty() || start.contains('/') || is_hidden_name(&start) {
        let expected =
            "The value must be the start of a name, with no slash, and no \"_\" or \".\" in front.";
        return Err(invalid_value("fileName", written, expected));
    }
    if !location.is_folder() {
        location.prefix.push('/');
    }
    location.prefix += &start;
    Ok(())
}

fn header_file(given: &Given, location: &Location) -> Result<Option<String>> {
    let Some(name) = given.text("fileheader") else {
        return Ok(None);
    };
    given.check_apart("fileheader", "file_name")?;
    if !given.is_set("header") || !location.bucket.protocol().is_listable {
        return Err(invalid(
            "option \"fileheader\" needs header 'true', and a location with folders",
        ));
    }
    let is_local = location.url_root.starts_with("file://");
    let path = name.strip_prefix('/').filter(|_| is_local).unwrap_or(name);
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        let expected = "The value must name an object in the location's folder, or for file:// be an absolute path.";
        return Err(invalid_value("fileheader", name, expected));
    }
    Ok(Some(name.to_owned()))
}

/// Each provider has classes of its own, so the store judges the name.
fn storage_class(name: &str) -> Result<String> {
    match is_label(name) {
        true => Ok(name.to_owned()),
        false => Err(invalid_value(
            "storage_class",
            name,
            "The value must be the name of a class, such as STANDARD_IA.",
        )),
    }
}

fn file_name(written: &str, location: &Location, clock: &dyn Clock) -> Result<String> {
    let name = expand(written, clock)?;
    if name
        .split('/')
        .any(|segment| matches!(segment, "" | "." | ".."))
    {
        return Err(invalid_value(
            "file_name",
            written,
            "It has an empty, \".\" or \"..\" segment.",
        ));
    }
    // After `dir/abc`, the first segment only continues a name.
    let mut new_segments = name
        .split_inclusive('/')
        .skip(usize::from(!location.is_folder()));
    if new_segments.any(is_hidden_name) {
        return Err(invalid_value(
            "file_name",
            written,
            "A read of this location would skip a name that starts with \"_\" or \".\".",
        ));
    }
    Ok(name)
}

fn check_inner_codec(given: &Given, table: &TableDefinition) -> Result<()> {
    let Container::Blocks(codecs) = table.format.container else {
        return Ok(());
    };
    match given.word("compression") {
        Some(codec) if codec != "auto" && !codecs.contains(&codec) => Err(invalid(format!(
            "compression \"{codec}\" does not apply to format \"{}\"",
            table.format.name()
        ))
        .with_hint(format!("Its codecs are {}.", codecs.join(", ")))),
        _ => Ok(()),
    }
}

fn compression_level(given: &Given, table: &TableDefinition) -> Result<Option<i32>> {
    let Some(level) = given.integer("compression_level") else {
        return Ok(None);
    };
    let (min, max) = match table.codec {
        Some(Codec::Gzip | Codec::Deflate | Codec::Xz) => (0, 9),
        Some(Codec::Bzip2) => (1, 9),
        Some(Codec::Zstd) => (1, 22),
        _ => {
            return Err(invalid(
                "option \"compression_level\" needs a compression that has levels",
            )
            .with_hint("Those are gzip, deflate, bzip2, zstd and xz."));
        }
    };
    if !(min..=max).contains(&level) {
        let expected = format!("This codec's levels are {min} to {max}.");
        return Err(invalid_value(
            "compression_level",
            &level.to_string(),
            expected,
        ));
    }
    Ok(Some(level as i32))
}
