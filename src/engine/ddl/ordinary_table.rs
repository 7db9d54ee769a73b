//! Statements on ordinary tables: their types, and the clauses on storage that PostgreSQL lacks.

use super::columns::{Tables, is_table_constraint};
use super::cursor::Cursor;
use super::distribution;
use super::lexer::Token;
use crate::{Notice, Result};

/// Greenplum's, HAWQ's and DWS's.
const STORAGE_PARAMETERS: [&str; 21] = [
    "appendonly",
    "appendoptimized",
    "orientation",
    "compresstype",
    "compresslevel",
    "blocksize",
    "checksum",
    "analyze_hll_non_part_table",
    "bucketnum",
    "pagesize",
    "rowgroupsize",
    "compression",
    "colversion",
    "enable_delta",
    "enable_hstore",
    "deltarow_threshold",
    "max_batchrow",
    "partial_cluster_rows",
    "storage_type",
    "segment",
    "hashbucket",
];
const ACCESS_METHODS: [&str; 3] = ["using ao_row", "using ao_column", "using pax"];

/// What follows `CREATE … TABLE` or `CREATE MATERIALIZED VIEW`, and whether it is temporary.
pub fn after_create(mut cursor: Cursor) -> Option<(Cursor, bool)> {
    cursor.eat("create").then_some(())?;
    cursor.eat_any(&["global", "local", "unlogged"]);
    let is_temporary = cursor.eat_any(&["temp", "temporary"]);
    cursor
        .eat_any(&["table", "materialized view"])
        .then_some((cursor, is_temporary))
}

#[derive(Default)]
struct Changes {
    has_types: bool,
    has_storage: bool,
}

/// `None` if the statement needs no translation. `cursor` is from [`after_create`].
pub fn create(
    whole: Cursor,
    mut cursor: Cursor,
    tables: &Tables,
    notices: &mut Vec<Notice>,
) -> Result<Option<String>> {
    cursor.eat("if not exists");
    if cursor.name_parts().is_err() {
        return Ok(None);
    }
    let mut parts = vec![whole.up_to(&cursor).sql()];
    let mut changes = Changes::default();
    if cursor.sees_symbol('(') {
        let Ok(items) = cursor.list() else {
            return Ok(None);
        };
        let kept = items
            .into_iter()
            .filter_map(|item| element(item, tables, &mut changes));
        parts.push(format!("({})", Vec::from_iter(kept).join(", ")));
    }
    // A query may hold any word, but only a distribution follows it.
    let mut is_in_query = false;
    while !cursor.is_empty() {
        let start = cursor;
        if distribution::comes_next(cursor) {
            notices.push(distribution::skip(&mut cursor)?);
        } else if !is_in_query && let Some(kept) = storage_clause(&mut cursor) {
            changes.has_storage = true;
            parts.extend(kept);
        } else {
            is_in_query |= cursor.sees("as");
            cursor.skip();
            cursor.until(|rest| {
                distribution::comes_next(rest)
                    || !is_in_query && (rest.sees("as") || storage_clause(&mut { rest }).is_some())
            });
            parts.push(start.up_to(&cursor).sql());
        }
    }
    if changes.has_storage {
        notices.push(
            Notice::new("dropping the clauses on storage and compression")
                .with_detail("PostgreSQL keeps the table in its own heap."),
        );
    }
    Ok((changes.has_types || !notices.is_empty()).then(|| parts.join(" ")))
}

/// A column or constraint in plain SQL, unless it is only about storage.
fn element(item: Cursor, tables: &Tables, changes: &mut Changes) -> Option<String> {
    if ["partial cluster key", "default column encoding", "column"]
        .iter()
        .any(|words| item.sees(words))
    {
        changes.has_storage = true;
        return None;
    }
    let mut rest = item;
    let is_column = !is_table_constraint(item) && !item.sees("like") && !item.sees("exclude");
    let Some(column) = is_column
        .then(|| tables.name_and_type(&mut rest).ok())
        .flatten()
    else {
        return Some(item.sql());
    };
    changes.has_types |= column.is_translated;
    let mut parts = vec![column.sql];
    while !rest.is_empty() {
        parts.push(
            rest.until(|rest| eat_group(&mut { rest }, "encoding"))
                .sql(),
        );
        changes.has_storage |= eat_group(&mut rest, "encoding");
    }
    parts.retain(|part| !part.is_empty());
    Some(parts.join(" "))
}

fn eat_group(cursor: &mut Cursor, words: &str) -> bool {
    cursor.eat(words) && cursor.group().is_ok()
}

/// Takes a clause that PostgreSQL would refuse, and returns what is left of it.
fn storage_clause(cursor: &mut Cursor) -> Option<Option<String>> {
    if cursor.eat_any(&ACCESS_METHODS) || cursor.eat_any(&["compress", "nocompress"]) {
        return Some(None);
    }
    let mut ahead = *cursor;
    let parameters = (ahead.eat("with") && ahead.sees_symbol('(')).then(|| ahead.list().ok())??;
    let is_plain = |item: &&Cursor| {
        !(item.peek().and_then(Token::name)).is_some_and(|name| STORAGE_PARAMETERS.contains(&name))
    };
    let kept = Vec::from_iter(parameters.iter().filter(is_plain).map(Cursor::sql));
    (kept.len() < parameters.len()).then(|| {
        *cursor = ahead;
        (!kept.is_empty()).then(|| format!("WITH ({})", kept.join(", ")))
    })
}

/// From after `DROP TABLE`, which there also drops external tables. `None` if it names none.
pub fn drop(mut cursor: Cursor, tables: &Tables) -> Option<String> {
    let if_exists = if cursor.eat("if exists") {
        "IF EXISTS "
    } else {
        ""
    };
    let (mut foreign, mut ordinary) = (Vec::new(), Vec::new());
    loop {
        let start = cursor;
        let parts = cursor.name_parts().ok()?;
        let name = start.up_to(&cursor).sql();
        match tables.is_foreign(&parts, &name) {
            true => foreign.push(name),
            false => ordinary.push(name),
        }
        if !cursor.eat_symbol(',') {
            break;
        }
    }
    let statement = |kind: &str, names: &[String]| {
        let sql = format!(
            "DROP {kind} {if_exists}{} {}",
            names.join(", "),
            cursor.sql()
        );
        (!names.is_empty()).then(|| sql.trim_ascii_end().to_owned())
    };
    let first = statement("FOREIGN TABLE", &foreign)?;
    Some(Vec::from_iter([first].into_iter().chain(statement("TABLE", &ordinary))).join(";\n"))
}
