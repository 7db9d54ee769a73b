//! Creates and drops foreign servers with no SQL text, which an error, a log or another event
//! trigger could show. Rights are the caller's to check.

use std::ffi::c_char;
use std::ptr;

use pgrx::pg_sys::{self, NodeTag, ObjectAddress, Oid};

use crate::pg::runtime::text;

/// An object in the catalogs.
#[derive(Clone, Copy)]
pub enum Object {
    Table(Oid),
    Server(Oid),
    UserMapping(Oid),
}

impl Object {
    fn address(self) -> ObjectAddress {
        let (class, oid) = match self {
            Self::Table(oid) => (pg_sys::RelationRelationId, oid),
            Self::Server(oid) => (pg_sys::ForeignServerRelationId, oid),
            Self::UserMapping(oid) => (pg_sys::UserMappingRelationId, oid),
        };
        ObjectAddress {
            classId: class,
            objectId: oid,
            objectSubId: 0,
        }
    }

    /// Has this object dropped with `parent`, as an index is with its table.
    pub fn attach_to(self, parent: Self) {
        let automatic = pg_sys::DependencyType::DEPENDENCY_AUTO;
        // SAFETY: both addresses are read during the call.
        unsafe {
            pg_sys::recordDependencyOn(&self.address(), &parent.address(), automatic);
            pg_sys::CommandCounterIncrement();
        }
    }

    /// Drops this object and what is attached to it.
    pub fn remove(self) {
        let internal = pg_sys::PERFORM_DELETION_INTERNAL as i32;
        // SAFETY: the address is read during the call.
        unsafe {
            pg_sys::performDeletion(
                &self.address(),
                pg_sys::DropBehavior::DROP_RESTRICT,
                internal,
            );
            pg_sys::CommandCounterIncrement();
        }
    }
}

/// Creates a server for the current user, with a PUBLIC mapping attached to it.
pub fn create_server<'a>(
    name: &str,
    wrapper: &str,
    mapping_options: impl Iterator<Item = (&'a str, &'a str)>,
) -> Oid {
    let mut server = pg_sys::CreateForeignServerStmt {
        type_: NodeTag::T_CreateForeignServerStmt,
        servername: copy(name),
        fdwname: copy(wrapper),
        ..Default::default()
    };
    let mut public = pg_sys::RoleSpec {
        type_: NodeTag::T_RoleSpec,
        roletype: pg_sys::RoleSpecType::ROLESPEC_PUBLIC,
        rolename: ptr::null_mut(),
        location: -1,
    };
    let mut mapping = pg_sys::CreateUserMappingStmt {
        type_: NodeTag::T_CreateUserMappingStmt,
        user: &raw mut public,
        servername: server.servername,
        ..Default::default()
    };
    // SAFETY: both statements are as the grammar builds them, and outlive the calls.
    unsafe {
        for (name, value) in mapping_options {
            let option =
                pg_sys::makeDefElem(copy(name), pg_sys::makeString(copy(value)).cast(), -1);
            mapping.options = pg_sys::lappend(mapping.options, option.cast());
        }
        let server = pg_sys::CreateForeignServer(&raw mut server).objectId;
        pg_sys::CommandCounterIncrement();
        let mapping = pg_sys::CreateUserMapping(&raw mut mapping).objectId;
        Object::UserMapping(mapping).attach_to(Object::Server(server));
        server
    }
}

pub fn set_server_owner(server: Oid, owner: Oid) {
    // SAFETY: a catalog update by value.
    unsafe {
        pg_sys::AlterForeignServerOwner_oid(server, owner);
        pg_sys::CommandCounterIncrement();
    }
}

fn copy(text: &str) -> *mut c_char {
    // SAFETY: pstrdup copies a C string.
    unsafe { pg_sys::pstrdup(text::to_c(text).as_ptr()) }
}
