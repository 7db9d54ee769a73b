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

/// Takes Greenplum's `DISTRIBUTED …` or DWS's `DISTRIBUTE BY …`.
pub fn skip(cursor: &mut Cursor) -> Result<Notice> {
    if cursor.eat("distributed by") {
        cursor.group()?;
    } else if !cursor.eat_any(&["distributed randomly", "distributed replicated"]) {
        cursor.expect("distribute by")?;
        if !cursor.eat_any(&["replication", "roundrobin"]) {
            cursor.eat_any(&["hash", "modulo"]);
            cursor.group()?;
        }
        if cursor.eat("to group") {
            cursor.name()?;
        } else if cursor.eat("to node") {
            cursor.group()?;
        }
    }
    Ok(Notice::new("dropping the distribution clause")
        .with_detail("PostgreSQL keeps a table on one node."))
}
