//! The clauses that spread a table over a cluster, which one node has no use for.

use super::cursor::Cursor;
use crate::{Notice, Result};

pub fn comes_next(cursor: Cursor) -> bool {
    [
        "distributed by",
        "distributed randomly",
        "distributed replicated",
        "distribute by",
    ]
    .iter()
    .any(|words| cursor.sees(words))
        || places_table(&mut { cursor })
}

/// Takes DWS's `TO GROUP name` or `TO NODE (…)`.
fn places_table(cursor: &mut Cursor) -> bool {
    if cursor.eat("to group") {
        return cursor.name().is_ok();
    }
    cursor.eat("to node") && cursor.group().is_ok()
}

/// For Greenplum's `ALTER TABLE … SET DISTRIBUTED …`, if the statement does nothing else.
pub fn skip_alteration(mut cursor: Cursor) -> Option<Notice> {
    cursor.eat("alter table").then_some(())?;
    cursor.eat("if exists");
    cursor.eat("only");
    cursor.name_parts().ok()?;
    cursor.eat("set").then_some(())?;
    if cursor.eat("with") {
        cursor.group().ok()?;
    }
    comes_next(cursor).then_some(())?;
    skip(&mut cursor).ok().filter(|_| cursor.is_empty())
}

/// Takes Greenplum's `DISTRIBUTED …` or DWS's `DISTRIBUTE BY …` and `TO …`.
pub fn skip(cursor: &mut Cursor) -> Result<Notice> {
    if cursor.eat("distributed by") {
        cursor.group()?;
    } else if cursor.eat("distribute by") {
        if !cursor.eat_any(&["replication", "roundrobin"]) {
            cursor.eat_any(&["hash", "modulo"]);
            cursor.group()?;
        }
    } else {
        cursor.eat_any(&["distributed randomly", "distributed replicated"]);
    }
    if cursor.sees("to") && !places_table(cursor) {
        return Err(cursor.expected("TO GROUP or TO NODE"));
    }
    Ok(Notice::new("dropping the distribution clause")
        .with_detail("PostgreSQL keeps a table on one node."))
}
