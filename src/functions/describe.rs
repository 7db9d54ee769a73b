//! `bucket_fdw.describe()`: the `CREATE FOREIGN TABLE` statement for a location.

use crate::fdw::catalog::open_server;
use crate::fdw::describe::{Description, given_options};
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::names::TableName;
use crate::pg::runtime::text::{quote_identifier, quote_qualified};

sql_function!(bucket_fdw_describe, describe);

fn describe(call: &Call) -> String {
    let server = open_server(&call.required::<String>(0, "server"));
    let options = call.argument::<String>(3);
    let given = given_options(
        call.required(1, "location"),
        options.as_deref().unwrap_or("{}"),
    );
    let description = Description::new(server.oid, given);
    let table = match call.argument::<String>(2).filter(|name| !name.is_empty()) {
        None => quote_identifier(&description.relation.name),
        Some(spelling) => match TableName::try_parse(&spelling) {
            Some(TableName {
                schema: Some(schema),
                name,
            }) => quote_qualified(&schema, &name),
            Some(TableName { schema: None, name }) => quote_identifier(&name),
            None => quote_identifier(&spelling),
        },
    };
    description.statement(&table)
}
