//! Greenplum's four functions for its error log, and the trigger that drops a log with its table.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bucket_engine::{Error, SqlState};

use crate::fdw::rejects::greenplum_log::{LogFile, Logged};
use crate::fdw::rejects::log_folders::LogKind;
use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::catalog::names::{self, Privilege, TableName};
use crate::pg::catalog::roles;
use crate::pg::runtime::commit::{self, Participant, Subtransaction};
use crate::pg::runtime::datum::{DatabaseText, LossyText};
use crate::pg::runtime::error::raise;

sql_function!(bucket_fdw_read_error_log, |call| read(
    call,
    LogKind::Normal
));
sql_function!(bucket_fdw_read_persistent_error_log, |call| read(
    call,
    LogKind::Persistent
));
sql_function!(bucket_fdw_truncate_error_log, |call| truncate(
    call,
    LogKind::Normal
));
sql_function!(bucket_fdw_truncate_persistent_error_log, |call| truncate(
    call,
    LogKind::Persistent
));
sql_function!(bucket_fdw_drop_error_logs, drop_logs);

fn read(call: &Call, kind: LogKind) {
    let file = find(
        &call.required::<String>(0, "table_name"),
        kind,
        Privilege::Select,
    );
    let mut rows = call.result_rows();
    file.read(
        |Logged {
             began,
             table,
             entry,
         }| {
            let message = match entry.column {
                Some(column) => format!("{}, column {column}", entry.detail),
                None => entry.detail.to_owned(),
            };
            let (line, byte) = (i32::try_from(entry.line).ok(), None::<i32>);
            rows.push(&[
                &began,
                &table,
                &LossyText(entry.url),
                &line,
                &byte,
                &LossyText(&message),
                &DatabaseText(entry.raw_text),
                &entry.raw_bytes,
            ]);
        },
    );
}

fn truncate(call: &Call, kind: LogKind) -> bool {
    match call.required::<String>(0, "table_name").as_str() {
        "*.*" if roles::is_superuser(roles::current_user()) => kind.remove_all(None),
        "*.*" => deny("must be superuser to truncate the error logs of all databases"),
        "*" if names::owns_current_database() => kind.remove_all(Some(names::current_database())),
        "*" => deny("must be owner of the database to truncate all its error logs"),
        table => find(table, kind, Privilege::Truncate).remove(),
    }
    true
}

/// The log of the table that `spelling` names, if the caller has the right to it.
fn find(spelling: &str, kind: LogKind, privilege: Privilege) -> LogFile {
    let name = TableName::parse(spelling);
    if let Some(table) = name.find() {
        names::require_privilege(&table, privilege);
        return match (kind, names::schema_oid(&table.schema)) {
            (LogKind::Persistent, Some(schema)) => LogFile::persistent(schema, &table.name),
            _ => LogFile::normal(table.oid),
        };
    }
    let schemas = name
        .schemas()
        .into_iter()
        .filter(|_| kind == LogKind::Persistent);
    let mut logs = schemas.map(|schema| (schema, LogFile::persistent(schema, &name.name)));
    match logs.find(|(_, file)| file.exists()) {
        Some((schema, file)) if names::owns_schema(schema) => file,
        Some(_) => deny("must be owner of the schema to use the error log of a dropped table"),
        None => raise(Error::new(
            SqlState(*b"42P01"),
            format!("relation \"{spelling}\" does not exist"),
        )),
    }
}

fn deny(message: &str) -> ! {
    raise(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message))
}

fn drop_logs(call: &Call) {
    for table in call.event_trigger().dropped_tables() {
        let file = LogFile::normal(table);
        if file.exists() {
            commit::take_part::<DroppedLogs>();
            DroppedLogs::list().push((commit::current_subtransaction(), file));
        }
    }
}

/// The logs of the tables that this transaction has dropped, which go when it commits.
struct DroppedLogs;

impl DroppedLogs {
    fn list() -> MutexGuard<'static, Vec<(Subtransaction, LogFile)>> {
        static LIST: Mutex<Vec<(Subtransaction, LogFile)>> = Mutex::new(Vec::new());
        LIST.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Participant for DroppedLogs {
    /// This session will not learn how the transaction ends.
    fn before_prepare() {
        Self::list().clear();
    }

    fn after_commit() {
        Self::list().drain(..).for_each(|(_, file)| file.discard());
    }

    fn abort(from: Subtransaction) {
        Self::list().retain(|(dropped_in, _)| *dropped_in < from);
    }
}
