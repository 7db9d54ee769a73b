//! `bucket_fdw.preview()`: the first rows of the table that `describe()` gives.

use bucket_engine::{Error, SqlState};

use crate::fdw::catalog::{Table, open_server};
use crate::fdw::describe::{Description, given_options};
use crate::fdw::read::{Purpose, Reader};
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::roles;
use crate::pg::exec::row::RowBuffer;
use crate::pg::runtime::error::raise;
use crate::pg::runtime::memory::MemoryContext;

sql_function!(bucket_fdw_preview, preview);

fn preview(call: &Call) {
    let server = open_server(&call.required::<String>(0, "server"));
    let options = call.argument::<String>(2);
    let given = given_options(
        call.required(1, "location"),
        options.as_deref().unwrap_or("{}"),
    );
    let count: i64 = call.required(3, "n");
    if count < 0 {
        raise(Error::new(
            SqlState::INVALID_PARAMETER_VALUE,
            "argument \"n\" must not be negative",
        ));
    }
    let Description {
        draft, relation, ..
    } = Description::new(server.oid, given);
    let table = Table::new(server, &draft.options, relation.columns());
    let mut reader = Reader::new(
        &relation,
        &table,
        roles::current_user(),
        None,
        Purpose::Inspection,
    );
    let (mut rows, mut buffer) = (call.result_rows(), RowBuffer::new(relation.width));
    let mut memory = MemoryContext::new();
    for _ in 0..count {
        if !reader.next(&mut buffer.row()) {
            break;
        }
        rows.push(&[&memory.run(|| relation.row_as_json(&buffer.row()))]);
        memory.reset();
    }
    reader.finish();
}
