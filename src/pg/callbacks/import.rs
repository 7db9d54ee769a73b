//! The callback of `IMPORT FOREIGN SCHEMA`.

use pgrx::pg_sys::{self, ImportForeignSchemaType, Oid};

use super::routine::Routine;
use crate::pg::catalog::foreign::{self, Options};
use crate::pg::exec::list;
use crate::pg::runtime::error::boundary;
use crate::pg::runtime::text;

pub struct ImportRequest {
    pub server: Oid,
    pub remote_schema: String,
    pub options: Options,
    pub tables: TableList,
}

/// PostgreSQL passes over any statement for a table that the list does not admit.
pub enum TableList {
    LimitTo(Vec<String>),
    /// Empty if the command has no list.
    Except(Vec<String>),
}

pub trait Importer {
    /// A `CREATE FOREIGN TABLE` statement for each table.
    fn statements(request: ImportRequest) -> Vec<String>;
}

impl Routine {
    pub fn importer<I: Importer>(mut self) -> Self {
        self.0.ImportForeignSchema = Some(import::<I>);
        self
    }
}

unsafe extern "C-unwind" fn import<I: Importer>(
    command: *mut pg_sys::ImportForeignSchemaStmt,
    server: Oid,
) -> *mut pg_sys::List {
    // SAFETY: the command has a list of RangeVar and one of DefElem; the result is of C strings.
    unsafe {
        boundary(|| {
            let tables = list::members::<pg_sys::RangeVar>((*command).table_list);
            let names = tables.map(|table| text::from_c((*table).relname)).collect();
            let statements = I::statements(ImportRequest {
                server,
                remote_schema: text::from_c((*command).remote_schema),
                options: foreign::options((*command).options),
                tables: match (*command).list_type {
                    ImportForeignSchemaType::FDW_IMPORT_SCHEMA_LIMIT_TO => {
                        TableList::LimitTo(names)
                    }
                    _ => TableList::Except(names),
                },
            });
            statements
                .iter()
                .fold(std::ptr::null_mut(), |list, statement| {
                    pg_sys::lappend(list, pg_sys::pstrdup(text::to_c(statement).as_ptr()).cast())
                })
        })
    }
}
