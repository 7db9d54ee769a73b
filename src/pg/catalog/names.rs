//! Finds tables and schemas by name, and deals with rights on them.

use std::ffi::CStr;
use std::ptr;

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, Oid};

use super::relation::Relation;
use super::roles;
use crate::pg::compat;
use crate::pg::exec::{list, spi};
use crate::pg::runtime::error::raise;
use crate::pg::runtime::text;

/// A table's name, unquoted.
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// Reads a name as SQL spells it, perhaps qualified or quoted.
    pub fn parse(spelling: &str) -> Self {
        Self::try_parse(spelling).unwrap_or_else(|| {
            let message = format!("invalid table name \"{spelling}\"");
            raise(Error::new(SqlState::INVALID_NAME, message).with_hint(
                "Write it as in SQL: name or schema.name, in double quotes where needed.",
            ))
        })
    }

    pub fn try_parse(spelling: &str) -> Option<Self> {
        let mut buffer = text::to_c(spelling).into_bytes_with_nul();
        let mut parts = ptr::null_mut();
        // SAFETY: it cuts the C string in `buffer` into C strings, and lists them.
        let parts: Vec<String> = unsafe {
            match pg_sys::SplitIdentifierString(
                buffer.as_mut_ptr().cast(),
                b'.' as _,
                &raw mut parts,
            ) {
                true => list::members(parts)
                    .map(|part| text::from_c(part))
                    .collect(),
                false => Vec::new(),
            }
        };
        let (schema, name) = match &parts[..] {
            [name] => (None, name.clone()),
            [schema, name] => (Some(schema.clone()), name.clone()),
            _ => return None,
        };
        (!name.is_empty()).then_some(Self { schema, name })
    }

    /// Looks it up as a query would, and takes the lock of a `SELECT`.
    pub fn find(&self) -> Option<Relation> {
        let (schema, name) = (
            self.schema.as_deref().map(text::to_c),
            text::to_c(&self.name),
        );
        let schema = schema
            .as_ref()
            .map_or(ptr::null(), |schema| schema.as_ptr());
        let (lock, missing_ok) = (
            pg_sys::AccessShareLock as i32,
            pg_sys::RVROption::RVR_MISSING_OK,
        );
        // SAFETY: the names are C strings, only read, that outlive the lookup.
        let oid = unsafe {
            let range = pg_sys::makeRangeVar(schema.cast_mut(), name.as_ptr().cast_mut(), -1);
            pg_sys::RangeVarGetRelidExtended(range, lock, missing_ok, None, ptr::null_mut())
        };
        (oid != Oid::INVALID).then(|| Relation::open(oid))?
    }

    /// The schemas in which a query would look for it.
    pub fn schemas(&self) -> Vec<Oid> {
        match &self.schema {
            Some(schema) => schema_oid(schema).into_iter().collect(),
            // SAFETY: it returns a new list of OIDs.
            None => unsafe { list::integers(pg_sys::fetch_search_path(false)) }
                .map(|oid| Oid::from_u32(oid as u32))
                .collect(),
        }
    }
}

pub fn schema_oid(name: &str) -> Option<Oid> {
    let name = text::to_c(name);
    // SAFETY: the name is a C string.
    Some(unsafe { pg_sys::get_namespace_oid(name.as_ptr(), true) })
        .filter(|&oid| oid != Oid::INVALID)
}

pub fn current_database() -> Oid {
    // SAFETY: the variable does not change in a connected backend.
    unsafe { pg_sys::MyDatabaseId }
}

/// As of this moment.
pub fn database_exists(database: Oid) -> bool {
    // SAFETY: a catalog lookup by value.
    unsafe {
        pg_sys::AcceptInvalidationMessages();
        !pg_sys::get_database_name(database).is_null()
    }
}

/// Whether it is of a kind that `INSERT` can name.
pub fn takes_rows(relation: Oid) -> bool {
    // SAFETY: a catalog lookup by value.
    let kind = unsafe { pg_sys::get_rel_relkind(relation) };
    matches!(
        kind as u8,
        pg_sys::RELKIND_RELATION
            | pg_sys::RELKIND_PARTITIONED_TABLE
            | pg_sys::RELKIND_FOREIGN_TABLE
            | pg_sys::RELKIND_VIEW
    )
}

/// The relation of this name beside `neighbour`. It is not locked, and no right is needed.
pub fn beside(neighbour: Oid, name: &str) -> Option<Oid> {
    let name = text::to_c(name);
    // SAFETY: the name is a C string.
    let oid =
        unsafe { pg_sys::get_relname_relid(name.as_ptr(), pg_sys::get_rel_namespace(neighbour)) };
    Some(oid).filter(|&oid| oid != Oid::INVALID)
}

/// A free name for something that belongs to `table`, chosen as those of its indexes are.
pub fn derived_name(table: &Relation, label: &CStr) -> String {
    let name = text::to_c(&table.name);
    // SAFETY: it takes C strings, of which the second is optional, and returns one.
    unsafe {
        let schema = pg_sys::get_rel_namespace(table.oid);
        let chosen =
            pg_sys::ChooseRelationName(name.as_ptr(), ptr::null(), label.as_ptr(), schema, false);
        text::from_c(chosen)
    }
}

/// Whether this transaction created the table, so that no other can see it yet.
pub fn is_uncommitted(table: Oid) -> bool {
    // SAFETY: the entry is read while it is open.
    unsafe {
        let open = pg_sys::relation_open(table, pg_sys::AccessShareLock as i32);
        let is_new = (*open).rd_createSubid != 0;
        pg_sys::relation_close(open, pg_sys::NoLock as i32);
        is_new
    }
}

#[derive(Clone, Copy)]
pub enum Privilege {
    Select,
    Insert,
    Truncate,
}

/// Raises an error unless the current user has the privilege on the whole table.
pub fn require_privilege(table: &Relation, privilege: Privilege) {
    let mode = match privilege {
        Privilege::Select => pg_sys::ACL_SELECT,
        Privilege::Insert => pg_sys::ACL_INSERT,
        Privilege::Truncate => pg_sys::ACL_TRUNCATE,
    };
    let name = text::to_c(&table.name);
    // SAFETY: catalog lookups; a verdict of "OK" raises nothing.
    unsafe {
        let verdict =
            pg_sys::pg_class_aclcheck(table.oid, roles::current_user(), mode as pg_sys::AclMode);
        let kind = pg_sys::get_relkind_objtype(pg_sys::get_rel_relkind(table.oid));
        pg_sys::aclcheck_error(verdict, kind, name.as_ptr());
    }
}

/// Raises an error unless the current user has the rights of the table's owner.
pub fn require_ownership(table: &Relation) {
    if !roles::has_privileges_of(roles::current_user(), table.owner) {
        let name = text::to_c(&table.name);
        // SAFETY: a catalog lookup, and an error.
        unsafe {
            let kind = pg_sys::get_relkind_objtype(pg_sys::get_rel_relkind(table.oid));
            pg_sys::aclcheck_error(pg_sys::AclResult::ACLCHECK_NOT_OWNER, kind, name.as_ptr());
        }
    }
}

pub fn may_create_triggers(role: Oid, table: Oid) -> bool {
    // SAFETY: a catalog lookup by value.
    let verdict =
        unsafe { pg_sys::pg_class_aclcheck(table, role, pg_sys::ACL_TRIGGER as pg_sys::AclMode) };
    verdict == pg_sys::AclResult::ACLCHECK_OK
}

/// Checks no right. It goes by OID, as a schema's owner can make a name mean another table.
pub fn set_owner(table: Oid, owner: Oid) {
    // SAFETY: a catalog update by value, as REASSIGN OWNED makes it.
    unsafe {
        pg_sys::ATExecChangeOwner(table, owner, true, pg_sys::AccessExclusiveLock as i32);
        pg_sys::CommandCounterIncrement();
    }
}

/// Undoes what default privileges have done to a new table or sequence.
pub fn make_private(table: Oid) {
    let scripts = spi::query_as_superuser(
        "SELECT relowner, format('REVOKE ALL ON %1$s FROM %2$s; GRANT ALL ON %1$s TO %3$s', oid::regclass,
           array_to_string('PUBLIC'::text
             || ARRAY(SELECT grantee::regrole::text FROM aclexplode(relacl) WHERE grantee <> 0), ', '),
           relowner::regrole)
         FROM pg_class WHERE oid = $1 AND relacl IS NOT NULL",
        &[&table],
        |row| row.get::<Oid>(0).zip(row.get::<String>(1)),
    );
    for (owner, script) in scripts.into_iter().flatten() {
        roles::run_as(owner, || spi::execute(&script, &[]));
    }
}

pub fn owns_current_database() -> bool {
    compat::owns_database(current_database(), roles::current_user())
}

pub fn owns_schema(schema: Oid) -> bool {
    compat::owns_schema(schema, roles::current_user())
}

/// Whether policies limit what the current user may do with the table.
pub fn has_row_security(table: Oid) -> bool {
    // SAFETY: a catalog lookup by value.
    let verdict = unsafe { pg_sys::check_enable_rls(table, Oid::INVALID, true) };
    verdict == pg_sys::CheckEnableRlsResult::RLS_ENABLED as i32
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Persistence {
    Logged,
    Unlogged,
    Temporary,
}

pub fn persistence(table: Oid) -> Persistence {
    // SAFETY: a catalog lookup by value.
    match unsafe { pg_sys::get_rel_persistence(table) } as u8 {
        pg_sys::RELPERSISTENCE_UNLOGGED => Persistence::Unlogged,
        pg_sys::RELPERSISTENCE_TEMP => Persistence::Temporary,
        _ => Persistence::Logged,
    }
}
