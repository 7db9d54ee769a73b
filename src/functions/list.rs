//! `bucket_fdw.list()`: the objects that a table at a location would read.

use bucket_engine::Notice;
use bucket_engine::definition::{SetKind, names_stream, table_option};
use bucket_engine::files::Narrowing;
use bucket_engine::store::Object;

use crate::fdw::catalog::{Table, open_server, require_storable_key};
use crate::fdw::describe::given_options;
use crate::fdw::streams;
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::roles;
use crate::pg::runtime::datum::{Timestamp, Value};
use crate::pg::runtime::error::notify;

type Objects = Box<dyn Iterator<Item = Object>>;

sql_function!(bucket_fdw_list_stream, |call| call
    .stream_rows(|| begin(call, None), next));
sql_function!(bucket_fdw_list_stream_with_options, |call| call
    .stream_rows(|| begin(call, call.argument(3)), next));

fn begin(call: &Call, options: Option<String>) -> Objects {
    let server = open_server(&call.required::<String>(0, "server"));
    let mut options = given_options(
        call.required(1, "location"),
        options.as_deref().unwrap_or("{}"),
    );
    if names_stream(&options) {
        streams::refuse_sample();
    }
    let defaults = [
        ("include_hidden", call.required(2, "include_hidden")),
        // The one format that needs no column.
        ("format", "binary".to_owned()),
    ];
    for (name, value) in defaults {
        if table_option(&options, name).is_none() {
            options.push((name.to_owned(), value));
        }
    }
    let mut table = Table::new(server, &options, Vec::new());
    table.definition.selection.is_inventory = true;
    table.definition.selection.allow_empty |= table_option(&options, "allow_empty").is_none();
    // That there is nothing at a prefix is an answer, but what a manifest or marker leaves out is news.
    let on_notice: fn(&Notice) = match table.definition.selection.set {
        SetKind::Prefixes => |_| {},
        _ => notify,
    };
    Box::new(table.objects(
        &table.account(roles::current_user()),
        Narrowing::default(),
        on_notice,
    ))
}

fn next(objects: &mut Objects) -> Option<Vec<Box<dyn Value>>> {
    let object = objects.next()?;
    require_storable_key(&object);
    let (size, time, object) = (object.known_size(), object.known_time(), object.entry);
    Some(vec![
        Box::new(object.key),
        Box::new(size.map(|size| size as i64)),
        Box::new(time.map(Timestamp::from_unix_micros)),
        Box::new(object.etag),
    ])
}
