//! DWS's type names, as PostgreSQL's.

use super::cursor::Cursor;
use super::lexer::Kind;

pub struct VendorType {
    name: &'static str,
    plain: &'static str,
    keeps_size: bool,
    /// The column option with which a foreign table reads and writes the plain type as this one.
    pub option: Option<&'static str>,
}

const fn alias(name: &'static str, plain: &'static str) -> VendorType {
    VendorType {
        name,
        plain,
        keeps_size: false,
        option: None,
    }
}

const fn sized(name: &'static str, plain: &'static str) -> VendorType {
    VendorType {
        keeps_size: true,
        ..alias(name, plain)
    }
}

const fn marked(name: &'static str, plain: &'static str, option: &'static str) -> VendorType {
    VendorType {
        option: Some(option),
        ..alias(name, plain)
    }
}

static TYPES: [VendorType; 14] = [
    alias("tinyint", "smallint"),
    alias("int1", "smallint"),
    alias("binary_integer", "integer"),
    alias("binary_float", "real"),
    alias("binary_double", "double precision"),
    sized("number", "numeric"),
    sized("varchar2", "varchar"),
    sized("nvarchar2", "varchar"),
    sized("nvarchar", "varchar"),
    alias("clob", "text"),
    marked("blob", "bytea", "hex"),
    marked("raw", "bytea", "hex"),
    sized("datetime", "timestamp"),
    marked("smalldatetime", "timestamp(0)", "smalldatetime"),
];

/// For a whole type that PostgreSQL would not take: its plain SQL, and the column option that goes
/// with it. `exists` tells whether a name is that of a user's own type.
pub fn translate(
    mut written: Cursor,
    exists: impl Fn(&str) -> bool,
) -> Option<(String, Option<&'static str>)> {
    let start = written;
    let name = written.take(|token| match &token.kind {
        Kind::Word(name) => Some(name.as_str()),
        _ => None,
    })?;
    if written.sees_symbol('.') {
        return None;
    }
    if name == "interval" {
        return interval(written).map(|sql| (sql, None));
    }
    let vendors = TYPES.iter().find(|it| it.name == name && !exists(name));
    written.eat("varying");
    let own_name = start.up_to(&written).sql();
    let size = written
        .sees_symbol('(')
        .then(|| written.group())
        .transpose()
        .ok()?;
    let length = size.and_then(length_without_unit);
    let plain = match vendors {
        Some(vendors) => vendors.plain,
        None if name == "integer" && size.is_some() => "numeric",
        None if length.is_some() => &own_name,
        None => return None,
    };
    let size = size
        .filter(|_| vendors.is_none_or(|it| it.keeps_size))
        .map(|size| format!("({})", length.map_or_else(|| size.sql(), str::to_owned)));
    let gap = if written.is_empty() || written.sees_symbol('[') {
        ""
    } else {
        " "
    };
    let sql = format!("{plain}{}{gap}{}", size.unwrap_or_default(), written.sql());
    Some((
        sql,
        vendors
            .and_then(|it| it.option)
            .filter(|_| written.is_empty()),
    ))
}

/// From after `INTERVAL`. There its first field may have a number of digits, as in `DAY(3) TO SECOND`.
fn interval(mut rest: Cursor) -> Option<String> {
    let start = rest;
    rest.eat_any(&["year", "month", "day", "hour", "minute"])
        .then_some(())?;
    let field = start.up_to(&rest).sql();
    rest.group().ok()?;
    Some(
        format!("interval {field} {}", rest.sql())
            .trim_ascii_end()
            .to_owned(),
    )
}

/// The number in `10 CHAR` or `10 BYTE`.
fn length_without_unit<'a>(mut size: Cursor<'a>) -> Option<&'a str> {
    let length = size.number()?;
    (size.eat_any(&["char", "character", "byte"]) && size.is_empty()).then_some(length)
}
