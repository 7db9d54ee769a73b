//! What a table's command is told of the session that runs it.

use std::ffi::c_char;

use pgrx::pg_sys;

use super::text;
use crate::pg::catalog::roles;

pub struct Facts {
    pub database: String,
    pub user: String,
    pub port: i32,
    pub data_directory: String,
    /// In microseconds.
    pub transaction_start: i64,
    pub command_id: u32,
    /// As the client sent it.
    pub query: String,
}

pub fn facts() -> Facts {
    // SAFETY: only the backend's thread uses the variables, and each text is null or a C string.
    unsafe {
        let read = |text: *const c_char| match text.is_null() {
            true => String::new(),
            false => text::from_c(text),
        };
        Facts {
            database: read(pg_sys::get_database_name(pg_sys::MyDatabaseId)),
            user: roles::name(pg_sys::GetSessionUserId()),
            port: pg_sys::PostPortNumber,
            data_directory: read(pg_sys::DataDir),
            transaction_start: pg_sys::GetCurrentTransactionStartTimestamp(),
            command_id: pg_sys::GetCurrentCommandId(false),
            query: read(pg_sys::debug_query_string),
        }
    }
}
