//! The translator: nothing in a statement, once quoted anew, makes a second statement.
#![no_main]

use bucket_engine::ddl::{Database, Statement, Table, Translator};
use bucket_engine::definition::Encoding;
use bucket_engine::{Error, SqlState};

struct OneTable;

impl Database for OneTable {
    fn table(&self, name: &str) -> Table {
        match name {
            r#""public"."orders""# => Table::Columns(vec!["id bigint".to_owned()]),
            _ => Table::Absent,
        }
    }

    fn is_foreign(&self, _: &str) -> bool {
        false
    }

    fn has_type(&self, _: &str) -> bool {
        false
    }

    fn is_dws_server(&self, _: &str) -> bool {
        false
    }

    fn search_path(&self) -> Vec<String> {
        vec!["public".to_owned()]
    }

    fn usable_schema(&self, entry: &str) -> Option<String> {
        Some(entry.to_owned())
    }

    fn encoding(&self) -> Encoding {
        Encoding::UTF8
    }

    fn standard_conforming_strings(&self) -> bool {
        true
    }

    fn quote_identifier(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// Up to the first error, as `translate()` reads them.
fn statements(script: &str) -> impl Iterator<Item = Statement<'_>> {
    let translator = Translator::new(script, None, &OneTable).map(Translator::without_running);
    translator.into_iter().flatten().map_while(Result::ok)
}

libfuzzer_sys::fuzz_target!(|script: &str| {
    for statement in statements(script) {
        let failure = Error::new(SqlState::SYNTAX_ERROR, "syntax error at or near \"x\"");
        statement.explain(failure, Some(script.len() / 2));
        for sql in [statement.masked_sql(), statement.sql].iter().flatten() {
            assert!(statements(sql).count() <= 1, "{sql}");
        }
    }
});
