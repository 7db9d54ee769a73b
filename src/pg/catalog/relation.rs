//! Tables, foreign or not.

use bucket_engine::definition::Column;
use pgrx::pg_sys::{self, Oid};

use super::foreign::{self, Options, Server};
use super::types;
use crate::pg::compat;
use crate::pg::runtime::text;

/// What the catalog said of a table when it was read: plain data, which holds nothing open.
#[derive(Clone)]
pub struct Relation {
    pub oid: Oid,
    pub name: String,
    pub schema: String,
    pub owner: Oid,
    pub kind: Kind,
    /// The columns that are not dropped, in order.
    pub attributes: Vec<Attribute>,
    /// The length of a row's arrays, which have a place for dropped columns too.
    pub width: usize,
    /// Empty unless the table is foreign.
    pub options: Options,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Table,
    Partitioned,
    Foreign,
    View,
    Other,
}

#[derive(Clone)]
pub struct Attribute {
    /// Its place in a row's arrays: `attnum - 1`.
    pub index: usize,
    pub type_oid: Oid,
    pub typmod: i32,
    pub collation: Oid,
    /// Generated when it is read, so that a row has no value for it.
    pub is_virtual: bool,
    /// Without its options applied.
    pub column: Column,
    pub options: Options,
}

impl Relation {
    /// Takes the lock of a `SELECT`, until the transaction ends. `None` if the table is gone.
    pub fn open(oid: Oid) -> Option<Self> {
        // SAFETY: the relation is read while it is open; after an error the abort closes it.
        unsafe {
            let open = pg_sys::try_relation_open(oid, pg_sys::AccessShareLock as i32);
            (!open.is_null()).then(|| {
                let relation = Self::describe(open);
                pg_sys::relation_close(open, pg_sys::NoLock as i32);
                relation
            })
        }
    }

    /// # Safety
    /// `open` must be an open relation.
    pub(in crate::pg) unsafe fn describe(open: pg_sys::Relation) -> Self {
        // SAFETY: an open relation has its class row and descriptor; the rest are lookups.
        unsafe {
            let (oid, class) = ((*open).rd_id, *(*open).rd_rel);
            let kind = match class.relkind as u8 {
                pg_sys::RELKIND_RELATION => Kind::Table,
                pg_sys::RELKIND_PARTITIONED_TABLE => Kind::Partitioned,
                pg_sys::RELKIND_FOREIGN_TABLE => Kind::Foreign,
                pg_sys::RELKIND_VIEW => Kind::View,
                _ => Kind::Other,
            };
            let all = compat::attributes((*open).rd_att).to_vec();
            let live = all.iter().filter(|attribute| !attribute.attisdropped);
            Self {
                oid,
                name: text::from_c(class.relname.data.as_ptr()),
                schema: text::from_c(pg_sys::get_namespace_name(class.relnamespace)),
                owner: class.relowner,
                kind,
                attributes: live
                    .map(|attribute| Attribute::describe(oid, attribute))
                    .collect(),
                width: all.len(),
                options: match kind {
                    Kind::Foreign => foreign::options((*pg_sys::GetForeignTable(oid)).options),
                    _ => Options::new(),
                },
            }
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.kind, Kind::Table | Kind::Partitioned)
    }

    /// Quoted, for SQL.
    pub fn qualified_name(&self) -> String {
        text::quote_qualified(&self.schema, &self.name)
    }

    /// The server of a foreign table; an error for any other.
    pub fn server(&self) -> Server {
        // SAFETY: it returns a filled record or throws.
        Server::get(unsafe { (*pg_sys::GetForeignTable(self.oid)).serverid })
    }

    /// As `TableDefinition::parse` takes them.
    pub fn columns(&self) -> Vec<(Column, Options)> {
        let with_options =
            |attribute: &Attribute| (attribute.column.clone(), attribute.options.clone());
        self.attributes.iter().map(with_options).collect()
    }
}

impl Attribute {
    fn describe(relation: Oid, attribute: &pg_sys::FormData_pg_attribute) -> Self {
        let (type_oid, typmod) = (attribute.atttypid, attribute.atttypmod);
        // SAFETY: a name is a C string, and column options are a list of DefElem.
        let (name, options) = unsafe {
            let options = pg_sys::GetForeignColumnOptions(relation, attribute.attnum);
            (
                text::from_c(attribute.attname.data.as_ptr()),
                foreign::options(options),
            )
        };
        let mut column = Column::new(
            &name,
            types::column_type(type_oid, typmod),
            &types::type_name(type_oid, typmod),
        );
        column.not_null = attribute.attnotnull;
        column.is_generated = attribute.attgenerated as u8 == b's';
        Self {
            index: attribute.attnum as usize - 1,
            type_oid,
            typmod,
            collation: attribute.attcollation,
            is_virtual: attribute.attgenerated as u8 == b'v',
            column,
            options,
        }
    }
}
