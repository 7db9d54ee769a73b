//! `bucket_fdw.export()`: writes a query's result, with no table.

use bucket_engine::definition::table_option;
use serde_json::{Map, Value};

use crate::fdw::catalog::open_server;
use crate::fdw::describe::{options_object, refuse_options, scalar_options, with_location};
use crate::fdw::export::query::export_query;
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::foreign::Options;
use crate::pg::runtime::transaction;

sql_function!(bucket_fdw_export, export);

fn export(call: &Call) {
    let query: String = call.required(0, "query");
    let server = open_server(&call.required::<String>(1, "server"));
    let mut members = options_object(call.argument::<String>(3).as_deref().unwrap_or("{}"));
    let columns = members.remove("columns").map(column_options);
    let mut options = scalar_options(members);
    if table_option(&options, "command").is_none() || call.argument::<String>(2).is_some() {
        options = with_location(call.required(2, "location"), options);
    }
    transaction::require_writable("export");
    let mut result = call.result_rows();
    for object in export_query(&query, server.oid, options, &columns.unwrap_or_default()) {
        result.push(&[&object.url, &(object.rows as i64), &(object.size as i64)]);
    }
}

fn column_options(columns: Value) -> Vec<(String, Options)> {
    let object = |value| -> Map<_, _> {
        match value {
            Value::Object(members) => members,
            _ => refuse_options(
                "\"columns\" must hold each column's options, as in {\"day\": {\"partition\": true}}.",
            ),
        }
    };
    let column = |(name, options)| (name, scalar_options(object(options)));
    object(columns).into_iter().map(column).collect()
}
