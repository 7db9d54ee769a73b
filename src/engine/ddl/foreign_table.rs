//! DWS's `CREATE FOREIGN TABLE`, of which PostgreSQL's own is a part.

use super::columns::Tables;
use super::cursor::Cursor;
use super::distribution;
use super::option_list::{OptionList, OptionValue};
use super::script::NewTable;
use crate::Result;
use crate::definition::as_folder;

/// From after `CREATE FOREIGN TABLE`.
pub fn parse(mut cursor: Cursor, tables: &Tables) -> Result<NewTable> {
    let mut table = NewTable::default();
    let start = cursor;
    cursor.eat("if not exists");
    cursor.name_parts()?;
    if cursor.eat("partition of") {
        cursor.name_parts()?;
        cursor.until(|rest| rest.sees("server"));
        table.head = start.up_to(&cursor).sql();
    } else {
        let name = start.up_to(&cursor).sql();
        table.head = format!(
            "{name} {}",
            tables.translate(&mut cursor, &mut table.notices)?
        );
        let inherits = cursor;
        if cursor.eat("inherits") {
            cursor.group()?;
            table.head += &format!(" {}", inherits.up_to(&cursor).sql());
        }
    }
    if cursor.eat("server") {
        table.server = Some(cursor.name()?.to_owned());
    }
    if cursor.eat("options") {
        table.options = OptionList::parse(&mut cursor)?;
    }
    let had_error_table = table.options.get("log_into").is_some();
    while !cursor.is_empty() {
        if distribution::comes_next(cursor) {
            table.notices.push(distribution::skip(&mut cursor)?);
        } else {
            clause(&mut cursor, &mut table.options)?;
        }
    }
    // There an error table may come without a limit, and the first bad row then fails.
    if table.options.get("log_into").is_some() != had_error_table
        && table.options.get("reject_limit").is_none()
    {
        table.options.push("reject_limit", "0");
    }
    Ok(table)
}

fn clause(cursor: &mut Cursor, options: &mut OptionList) -> Result<()> {
    if cursor.eat("read only") {
        if options
            .get("write_only")
            .or(options.get("is_writable"))
            .is_some()
        {
            options.set("write_only", "false");
        }
    } else if cursor.eat("write only") {
        options.set("write_only", "true");
        for (name, value) in &mut options.0 {
            if let OptionValue::Text(location) = value
                && ["location", "foldername"]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(name))
            {
                *location = as_folder(location).map_err(|error| cursor.locate(error))?;
            }
        }
    } else if cursor.eat_any(&["log into", "with"]) {
        options.set("log_into", &cursor.qualified_name()?);
    } else if cursor.eat("per") {
        cursor.expect("node reject limit")?;
        let limit = (cursor.string().or_else(|| cursor.number()))
            .or_else(|| cursor.eat("unlimited").then_some("unlimited"));
        options.set(
            "reject_limit",
            limit.ok_or_else(|| cursor.expected("a number or 'unlimited'"))?,
        );
    } else {
        return Err(
            cursor.expected("READ ONLY, WRITE ONLY, LOG INTO, WITH or PER NODE REJECT LIMIT")
        );
    }
    Ok(())
}
