//! `bucket_fdw.upgrade_tables()`, which brings along what 0.1.0 stored, and the check that
//! `ALTER EXTENSION … UPDATE` has been run.

use bucket_engine::{Error, Notice, SqlState};

use crate::fdw::keys;
use crate::fdw::load::ledger;
use crate::fdw::rejects::{error_table, log_folders};
use crate::pg::Oid;
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::runtime::error::{notify, raise};
use crate::pg::runtime::transaction;

sql_function!(bucket_fdw_upgrade_tables, upgrade_tables);

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// For a function that needs this version's SQL, before it reads an argument.
pub fn require_current_sql(function: &str) {
    let sql =
        "SELECT extversion FROM pg_extension WHERE extname = 'bucket_fdw' AND extversion <> $1";
    let other = spi::query_as_superuser(sql, &[&VERSION], |row| row.get::<String>(0));
    if let Some(Some(installed)) = other.first() {
        let message = format!("{function}() needs version {VERSION} of the extension bucket_fdw");
        raise(
            Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_detail(format!(
                    "The library is {VERSION}, but this database has {installed}."
                ))
                .with_hint("Run ALTER EXTENSION bucket_fdw UPDATE."),
        );
    }
}

/// Returns how many tables are left for another transaction.
fn upgrade_tables(_: &Call) -> i64 {
    if !roles::is_superuser(roles::current_user()) {
        let message = "must be superuser to upgrade ledgers and error tables";
        raise(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
    }
    log_folders::upgrade();
    let with = |step: fn(Oid)| move |table| (table, step);
    let ledgers = ledger::upgrade::outdated().into_iter();
    let error_tables = error_table::outdated().into_iter();
    let mut work = (ledgers.map(with(ledger::upgrade::bring_along)))
        .chain(error_tables.map(with(error_table::bring_along)))
        .chain(keys::exposed_tables().into_iter().map(with(move_secrets)));
    transaction::outside_extension(|| {
        while may_lock_more()
            && let Some((table, step)) = work.next()
        {
            warn_on_failure(table, step);
        }
    });
    let left = work.count();
    if left > 0 {
        let message = format!("{left} ledgers and error tables are not upgraded yet");
        notify(&Notice::warning(message)
            .with_detail("One transaction cannot lock them all.")
            .with_hint("Run SELECT bucket_fdw.upgrade_tables(), each time in a new transaction, until it returns 0."));
    }
    left as i64
}

fn move_secrets(table: Oid) {
    Relation::open(table).iter().for_each(keys::settle);
}

/// Half of the lock table stays for the other sessions.
fn may_lock_more() -> bool {
    let sql = "SELECT 2 * count(*) < current_setting('max_locks_per_transaction')::int8
                 * current_setting('max_connections')::int8
        FROM pg_locks WHERE pid = pg_backend_pid()";
    spi::query_as_superuser(sql, &[], |row| row.get(0)) == [Some(true)]
}

/// Any role can make a table that looks like one of ours, and must not stop the upgrade with it.
fn warn_on_failure(table: Oid, step: fn(Oid)) {
    let Err(failure) = transaction::attempt(|| step(table)) else {
        return;
    };
    let is_tables_fault = |error: &Error| {
        !matches!(
            &error.sqlstate.0,
            [b'4', b'0', ..] | [b'5', b'3' | b'7' | b'8', ..] | b"55P03" | b"25006"
        )
    };
    let Some(error) = failure.to_error().filter(is_tables_fault) else {
        failure.resume()
    };
    let name =
        spi::query_as_superuser("SELECT $1::regclass", &[&table], |row| row.get::<String>(0));
    let name = String::from_iter(name.into_iter().flatten());
    let mut warning = Notice::warning(format!("{name} was not upgraded: {}", error.message));
    warning.detail.clone_from(&error.detail);
    let again = "Then run SELECT bucket_fdw.upgrade_tables().";
    notify(&warning.with_hint(format!(
        "{} {again}",
        error.hint.as_deref().unwrap_or("Mend that.")
    )));
}
