//! `bucket_fdw.list()`: the objects that a table at a location would read.

use bucket_engine::store::Listing;

use crate::fdw::catalog::{Table, open_server, require_storable_key};
use crate::pg::datum::{Timestamp, Value};
use crate::pg::error::OrRaise;
use crate::pg::function::{Call, sql_function};
use crate::pg::roles;
use crate::pg::wait::block_on;

sql_function!(bucket_fdw_list_stream, |call| call
    .stream_rows(|| begin(call), next));

fn begin(call: &Call) -> Listing {
    let server = open_server(&call.required::<String>(0, "server"));
    let options = [
        ("location", call.required(1, "location")),
        ("include_hidden", call.required(2, "include_hidden")),
        ("allow_empty", "true".to_owned()),
        // The one format that needs no column.
        ("format", "binary".to_owned()),
    ];
    let options = options.map(|(name, value)| (name.to_owned(), value));
    let mut table = Table::new(server, &options, Vec::new());
    table.definition.selection.is_inventory = true;
    let store = table.store(roles::current_user());
    Listing::new(&store, &table.definition).or_raise()
}

fn next(listing: &mut Listing) -> Option<Vec<Box<dyn Value>>> {
    let object = block_on(listing.try_next()).or_raise()?;
    require_storable_key(&object);
    Some(vec![
        Box::new(object.key),
        Box::new(object.size as i64),
        Box::new(Timestamp::from_unix_micros(object.last_modified)),
        Box::new(object.etag),
    ])
}
