//! Runs SQL, as the current user and under the current `search_path`.
//!
//! Pass users' values as parameters (`$1`), and their names through `text::quote_identifier`.

use std::ffi::{c_char, c_int, c_long};

use bucket_engine::Error;
use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::callbacks::function::split_nulls;
use crate::pg::catalog::roles;
use crate::pg::compat;
use crate::pg::runtime::datum::{self, FromSql, Typed, Value};
use crate::pg::runtime::error::{guard, raise};
use crate::pg::runtime::{text, transaction};

unsafe extern "C-unwind" {
    fn SPI_execute_with_args(
        sql: *const c_char,
        count: c_int,
        types: *mut Oid,
        values: *mut Datum,
        nulls: *const c_char,
        read_only: bool,
        limit: c_long,
    ) -> c_int;
}

/// A row of a result.
pub struct Row {
    tuple: pg_sys::HeapTuple,
    descriptor: pg_sys::TupleDesc,
}

impl Row {
    /// The column at `index`, from 0. `None` is NULL.
    pub fn get<T: FromSql>(&self, index: usize) -> Option<T> {
        let mut is_null = false;
        // SAFETY: the tuple has this descriptor, and both live until SPI_finish.
        unsafe {
            let type_oid = compat::attributes(self.descriptor)[index].atttypid;
            let number = index as c_int + 1;
            let value =
                pg_sys::SPI_getbinval(self.tuple, self.descriptor, number, &raw mut is_null);
            (!is_null).then(|| datum::read(Typed::new(type_oid, value)))
        }
    }
}

/// Returns the number of rows that the statement handled.
pub fn execute(sql: &str, parameters: &[&dyn Value]) -> u64 {
    run(sql, parameters, false, |_| ())
}

/// Returns what `read` makes of each row.
pub fn query<T>(sql: &str, parameters: &[&dyn Value], mut read: impl FnMut(&Row) -> T) -> Vec<T> {
    let mut rows = Vec::new();
    run(sql, parameters, false, |row| rows.push(read(row)));
    rows
}

/// Like [`query`], but sees the catalogs as DDL does: with all that has been committed, also
/// under `REPEATABLE READ`.
pub fn query_catalogs<T>(
    sql: &str,
    parameters: &[&dyn Value],
    mut read: impl FnMut(&Row) -> T,
) -> Vec<T> {
    let mut rows = Vec::new();
    transaction::with_latest_snapshot(|| run(sql, parameters, true, |row| rows.push(read(row))));
    rows
}

/// [`query_catalogs`], with neither the caller's search path nor a revoked right in the way.
/// Not for a user's table: planning a query on it can run its owner's code.
pub fn query_as_superuser<T>(
    sql: &str,
    parameters: &[&dyn Value],
    read: impl FnMut(&Row) -> T,
) -> Vec<T> {
    roles::run_as(roles::BOOTSTRAP_SUPERUSER, || {
        query_catalogs(sql, parameters, read)
    })
}

/// The OIDs in the first column of [`query_as_superuser`].
pub fn find_objects(sql: &str, parameters: &[&dyn Value]) -> Vec<Oid> {
    let rows = query_as_superuser(sql, parameters, |row| row.get(0));
    rows.into_iter().flatten().collect()
}

/// For DDL that runs no user's code, and does no harm if a name in it has come to mean another object.
pub fn execute_as_superuser(sql: &str) {
    roles::run_as(roles::BOOTSTRAP_SUPERUSER, || execute(sql, &[]));
}

/// The first column of the first row. `None` is NULL or no row.
pub fn value<T: FromSql>(sql: &str, parameters: &[&dyn Value]) -> Option<T> {
    query(sql, parameters, |row| row.get(0))
        .into_iter()
        .next()?
}

/// Like [`value`], blind to what the current statement has changed.
pub(in crate::pg) fn value_before_statement<T: FromSql>(
    sql: &str,
    parameters: &[&dyn Value],
) -> Option<T> {
    let mut value = None;
    run(sql, parameters, true, |row| value = row.get(0));
    value
}

fn run(
    sql: &str,
    parameters: &[&dyn Value],
    keeps_snapshot: bool,
    mut each_row: impl FnMut(&Row),
) -> u64 {
    let sql = text::to_c(sql);
    // SAFETY: the arrays have a member for each parameter, and the result is read before
    // SPI_finish. After an error, the abort closes the connection.
    transaction::with_snapshot(|| unsafe {
        pg_sys::SPI_connect();
        let (mut types, cells): (Vec<_>, Vec<_>) =
            parameters.iter().map(|value| value.typed_datum()).unzip();
        let (mut values, nulls) = split_nulls(cells);
        let nulls: Vec<u8> = (nulls.iter().map(|&null| if null { b'n' } else { b' ' })).collect();
        let (count, types, values) = (
            types.len() as c_int,
            types.as_mut_ptr(),
            values.as_mut_ptr(),
        );
        // A parallel operation allows no new snapshot or command.
        let read_only = keeps_snapshot || transaction::is_parallel();
        let status = guard(|| {
            SPI_execute_with_args(
                sql.as_ptr(),
                count,
                types,
                values,
                nulls.as_ptr().cast(),
                read_only,
                0,
            )
        });
        match status {
            0.. => {}
            pg_sys::SPI_ERROR_TRANSACTION => raise(Error::unsupported(
                "transaction commands cannot run inside a function",
            )),
            pg_sys::SPI_ERROR_COPY => raise(Error::unsupported(
                "COPY to or from the client cannot run inside a function",
            )),
            _ => panic!("SPI_execute_with_args returned {status}"),
        }
        let processed = pg_sys::SPI_processed;
        if let Some(table) = pg_sys::SPI_tuptable.as_ref() {
            for index in 0..table.numvals as usize {
                each_row(&Row {
                    tuple: *table.vals.add(index),
                    descriptor: table.tupdesc,
                });
            }
        }
        pg_sys::SPI_finish();
        processed
    })
}
