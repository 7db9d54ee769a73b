//! DWS's `CREATE FOREIGN TABLE`, of which PostgreSQL's own is a part.

use super::columns::{Columns, Tables};
use super::cursor::Cursor;
use super::option_list::{OptionList, OptionValue};
use super::script::NewTable;
use super::{DWS_SERVER, distribution, dws_options};
use crate::definition::as_folder;
use crate::{Notice, Result};

/// From after `CREATE FOREIGN TABLE`.
pub fn parse(mut cursor: Cursor, tables: &Tables) -> Result<NewTable> {
    let mut table = NewTable::default();
    let start = cursor;
    cursor.eat("if not exists");
    cursor.name_parts()?;
    let is_partition = cursor.eat("partition of");
    if is_partition {
        cursor.name_parts()?;
        cursor.until(|rest| rest.sees("server"));
    }
    let mut head = vec![start.up_to(&cursor).sql()];
    let mut columns = (!is_partition)
        .then(|| tables.translate(&mut cursor, &mut table.notices))
        .transpose()?;
    let inherits = cursor;
    if cursor.eat("inherits") {
        cursor.group()?;
        head.push(inherits.up_to(&cursor).sql());
    }
    if cursor.eat("server") {
        table.server = Some(cursor.name()?.to_owned());
    }
    if cursor.eat("options") {
        table.options = OptionList::parse(&mut cursor)?;
    }
    let mut is_dws = dws_options::are_its_own(&table.options)
        || (table.server.as_deref())
            .is_some_and(|name| name == DWS_SERVER || tables.is_dws_server(name));
    let logs =
        |table: &NewTable| ["log_into", "log_errors"].map(|name| table.options.get(name).is_some());
    let logged = logs(&table);
    while !cursor.is_empty() {
        is_dws |= !cursor.sees("distributed");
        if distribution::comes_next(cursor) {
            table.notices.push(distribution::skip(&mut cursor)?);
        } else if let Some(columns) = &mut columns
            && cursor.eat("partition by")
        {
            partition_columns(&mut cursor, columns)?;
        } else {
            clause(&mut cursor, &mut table)?;
        }
    }
    // There a log may come without a limit, and the first bad row then fails.
    if logs(&table) != logged && table.options.get("reject_limit").is_none() {
        table.options.push("reject_limit", "0");
    }
    if is_dws {
        dws_options::translate(&mut table.options, &mut table.notices)
            .map_err(|error| start.locate(error))?;
    }
    if let Some(columns) = columns {
        head.insert(1, columns.sql(&table.options));
    }
    table.head = head.join(" ");
    Ok(table)
}

fn partition_columns(cursor: &mut Cursor, columns: &mut Columns) -> Result<()> {
    for mut item in cursor.list()? {
        let start = item;
        (columns.mark(item.name()?, "partition", "partition key"))
            .map_err(|error| start.locate(error))?;
        item.expect_end("\",\" or \")\"")?;
    }
    cursor.eat("automapped");
    Ok(())
}

fn clause(cursor: &mut Cursor, table: &mut NewTable) -> Result<()> {
    let options = &mut table.options;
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
    } else if cursor.eat("remote log") {
        cursor.expect_string()?;
        options.set("log_errors", "enable");
        table.notices.push(
            Notice::new("the remote log is kept on the database server")
                .with_hint("Read it with bucket_fdw.gp_read_error_log()."),
        );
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
            cursor.expected("READ ONLY, WRITE ONLY, LOG INTO, WITH, REMOTE LOG, PER NODE REJECT LIMIT, DISTRIBUTE BY or PARTITION BY")
        );
    }
    Ok(())
}
