//! Bad rows: what they are, their limits, and where they are kept.

mod error_table;
mod failed_statements;
mod greenplum_log;
mod kinds;
mod limits;
mod privacy;
mod privileges;

use bucket_e2e::*;

/// The table `t (id int)` over one CSV object.
fn with_table(content: &str, options: &str) -> Fixture {
    let t = Fixture::new();
    t.put("in/a.csv", content);
    let format = if options.contains("format") {
        ""
    } else {
        "format 'csv', "
    };
    t.table("t", "id int", "in/", &format!("{format}{options}"));
    t
}

/// The lines that the table `err` holds.
fn logged(t: &Session) -> Vec<String> {
    t.lines("SELECT rownum FROM err ORDER BY 1")
}
