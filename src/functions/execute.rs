//! `execute()` and `translate()`: scripts in the warehouses' own DDL.

use std::cell::Cell;

use bucket_engine::ddl::{DWS_SERVER_TYPE, Database, Statement, Table, Translator};
use bucket_engine::definition::Encoding;
use bucket_engine::{Error, SqlState};

use super::vendor_servers;
use crate::pg::Oid;
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::roles;
use crate::pg::charsets;
use crate::pg::exec::{spi, statement};
use crate::pg::runtime::datum::Value;
use crate::pg::runtime::error::{OrRaise, notify, raise, rewriting};
use crate::pg::runtime::{text, wait};

const MAX_TRANSLATION_BYTES: usize = 128 << 20;

sql_function!(bucket_fdw_execute, execute);
sql_function!(bucket_fdw_translate, translate);

fn execute(call: &Call) {
    let mut tags = call.result_rows();
    each_statement(call, true, |translated| {
        let position = Cell::default();
        let run = |sql: &str| {
            if let Some(server) = &translated.server {
                vendor_servers::require(server);
            }
            statement::run(sql, &position)
        };
        let explain = |error| translated.explain(error, position.get());
        let ran = (translated.sql.as_deref()).map(|sql| rewriting(|| run(sql), explain));
        tags.push(&[&translated.tag.or(ran.as_deref())]);
    });
}

fn translate(call: &Call) -> String {
    let mut plain = String::new();
    each_statement(call, false, |translated| {
        plain.extend(translated.masked_sql().map(|sql| sql + ";\n"));
        if plain.len() > MAX_TRANSLATION_BYTES {
            raise(Error::new(
                SqlState::PROGRAM_LIMIT_EXCEEDED,
                "the translation is longer than 128 MB",
            ));
        }
    });
    plain.pop();
    plain
}

fn each_statement(call: &Call, runs: bool, mut handle: impl FnMut(&Statement)) {
    let script: String = call.required(0, "script");
    text::require_intact(&script, "the script");
    let server: Option<String> = call.argument(1);
    let mut translator = Translator::new(&script, server.as_deref(), &Session).or_raise();
    if !runs {
        translator = translator.without_running();
    }
    for translated in translator {
        wait::check_for_interrupts();
        let translated = translated.or_raise();
        translated.notices.iter().for_each(notify);
        handle(&translated);
    }
}

fn in_catalog(rows: &str, parameters: &[&dyn Value]) -> bool {
    let sql = format!("SELECT EXISTS (SELECT FROM {rows})");
    roles::run_as(roles::current_user(), || spi::value(&sql, parameters)) == Some(true)
}

struct Session;

impl Database for Session {
    fn table(&self, name: &str) -> Table {
        // Only the name is looked up under the caller's search path.
        let Some(oid) = spi::value::<Oid>("SELECT pg_catalog.to_regclass($1)", &[&name]) else {
            return Table::Absent;
        };
        roles::run_as(roles::current_user(), || {
            if spi::value("SELECT has_table_privilege($1, 'SELECT')", &[&oid]) != Some(true) {
                return Table::Private;
            }
            let columns = spi::query(
                "SELECT concat(quote_ident(a.attname), ' ', format_type(a.atttypid, a.atttypmod))
                 FROM pg_attribute a
                 WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
                &[&oid],
                |row| row.get::<String>(0),
            );
            Table::Columns(columns.into_iter().flatten().collect())
        })
    }

    fn is_foreign(&self, name: &str) -> bool {
        let oid = spi::value::<Oid>("SELECT pg_catalog.to_regclass($1)", &[&name]);
        oid.is_some_and(|oid| in_catalog("pg_foreign_table WHERE ftrelid = $1", &[&oid]))
    }

    fn has_type(&self, name: &str) -> bool {
        let sql = "SELECT pg_catalog.to_regtype($1)::pg_catalog.oid";
        let oid = spi::value::<Oid>(sql, &[&name]);
        oid.is_some_and(|oid| {
            let own = "pg_type t LEFT JOIN pg_class c ON c.oid = typrelid WHERE t.oid = $1 AND coalesce(relkind, 'c') = 'c'";
            in_catalog(own, &[&oid])
        })
    }

    fn is_dws_server(&self, name: &str) -> bool {
        let ours = "pg_foreign_server JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw
                    WHERE srvname = $1::name AND srvtype = $2 AND fdwname = 'bucket_fdw'";
        in_catalog(ours, &[&name, &DWS_SERVER_TYPE])
    }

    fn search_path(&self) -> Vec<String> {
        let sql = "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))::pg_catalog.text";
        let schemas = spi::query(sql, &[], |row| row.get::<String>(0));
        schemas.into_iter().flatten().collect()
    }

    fn usable_schema(&self, entry: &str) -> Option<String> {
        let sql = "SELECT nspname::text FROM pg_namespace
                   WHERE nspname = CASE $1 WHEN '$user' THEN current_user ELSE $1::name END
                     AND has_schema_privilege(oid, 'USAGE')";
        roles::run_as(roles::current_user(), || spi::value(sql, &[&entry]))
    }

    fn encoding(&self) -> Encoding {
        charsets(None).database()
    }

    fn standard_conforming_strings(&self) -> bool {
        statement::standard_conforming_strings()
    }

    fn quote_identifier(&self, name: &str) -> String {
        text::quote_identifier(name)
    }
}
