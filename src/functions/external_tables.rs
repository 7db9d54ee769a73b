//! The rows of the view `pg_exttable`.

use bucket_engine::ddl::ExternalTable;
use bucket_engine::definition::FileEncoding;

use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::foreign::Options;
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::{Oid, charsets};

sql_function!(bucket_fdw_external_tables, external_tables);

fn external_tables(call: &Call) {
    let sql = "SELECT t.ftrelid, t.ftoptions FROM pg_foreign_table t
               JOIN pg_foreign_server s ON s.oid = t.ftserver
               JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
               WHERE w.fdwname = 'bucket_fdw' ORDER BY 1";
    let tables = roles::run_as(roles::current_user(), || {
        spi::query(sql, &[], |row| (row.get::<Oid>(0), row.get::<Options>(1)))
    });
    let mut rows = call.result_rows();
    for (oid, options) in tables {
        let options = options.unwrap_or_default();
        let table = ExternalTable::of(&options);
        let encoding = match table.encoding.map(FileEncoding::from_name) {
            Some(Some(FileEncoding::Postgres(encoding))) => Some(encoding.name()),
            Some(_) => None,
            None => Some(charsets(None).database().name()),
        };
        rows.push(&[
            &oid,
            &table.locations,
            &vec![table.execute_on.to_owned()],
            &table.format_type,
            &table.format_options,
            &table.other_options,
            &table.command,
            &table.reject_limit,
            &table.reject_limit_type,
            &table.log_errors,
            &encoding,
            &table.is_writable,
        ]);
    }
}
