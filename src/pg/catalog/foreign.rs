//! Foreign servers and user mappings.

use pgrx::pg_sys::{self, Oid};

use super::roles;
use crate::pg::compat;
use crate::pg::exec::list;
use crate::pg::runtime::text;

/// Names and values, in the catalog's order.
pub type Options = Vec<(String, String)>;

/// # Safety
/// `list` must be NIL or a list of DefElem.
pub(in crate::pg) unsafe fn options(list: *mut pg_sys::List) -> Options {
    // SAFETY: the caller vouches for the list, and both texts are C strings.
    unsafe {
        list::members::<pg_sys::DefElem>(list)
            .map(|option| {
                (
                    text::from_c((*option).defname),
                    text::from_c(pg_sys::defGetString(option)),
                )
            })
            .collect()
    }
}

pub struct Server {
    pub oid: Oid,
    pub name: String,
    pub owner: Oid,
    /// The name of its foreign-data wrapper.
    pub wrapper: String,
    pub options: Options,
}

impl Server {
    pub fn get(oid: Oid) -> Self {
        // SAFETY: both lookups return a filled record or throw.
        unsafe {
            let server = &*pg_sys::GetForeignServer(oid);
            Self {
                oid,
                name: text::from_c(server.servername),
                owner: server.owner,
                wrapper: text::from_c((*pg_sys::GetForeignDataWrapper(server.fdwid)).fdwname),
                options: options(server.options),
            }
        }
    }

    /// Keeps others from dropping it until the transaction ends. `None` if it is gone.
    pub fn lock(oid: Oid) -> Option<Self> {
        let (catalog, mode) = (
            pg_sys::ForeignServerRelationId,
            pg_sys::AccessShareLock as i32,
        );
        // SAFETY: a lock and a lookup by value.
        let found = unsafe {
            pg_sys::LockDatabaseObject(catalog, oid, 0, mode);
            pg_sys::GetForeignServerExtended(oid, pg_sys::FSV_MISSING_OK as u16)
        };
        (!found.is_null()).then(|| Self::get(oid))
    }

    pub fn find(name: &str) -> Option<Self> {
        let name = text::to_c(name);
        // SAFETY: the name is a C string.
        let oid = unsafe { pg_sys::get_foreign_server_oid(name.as_ptr(), true) };
        (oid != Oid::INVALID).then(|| Self::get(oid))
    }

    /// Raises an error unless the current user has `USAGE`.
    pub fn require_usage(&self) {
        self.require_usage_of(roles::current_user());
    }

    pub fn require_usage_of(&self, role: Oid) {
        let verdict = compat::server_usage(self.oid, role);
        let name = text::to_c(&self.name);
        // SAFETY: the name is a C string; a verdict of "OK" raises nothing.
        unsafe {
            pg_sys::aclcheck_error(
                verdict,
                pg_sys::ObjectType::OBJECT_FOREIGN_SERVER,
                name.as_ptr(),
            )
        };
    }

    /// The options of [`Self::mapping`].
    pub fn user_mapping(&self, user: Oid) -> Option<Options> {
        self.mapping(user).map(|mapping| mapping.options)
    }

    /// The user's mapping, or else PUBLIC's.
    pub fn mapping(&self, user: Oid) -> Option<Mapping> {
        let cache = pg_sys::SysCacheIdentifier::USERMAPPINGUSERSERVER as i32;
        let unused = pg_sys::Datum::from(0);
        // SAFETY: catalog lookups by value; GetUserMapping returns a filled record or throws.
        unsafe {
            let exists = |role: Oid| {
                pg_sys::SearchSysCacheExists(cache, role.into(), self.oid.into(), unused, unused)
            };
            let is_public = !exists(user);
            (!is_public || exists(Oid::INVALID)).then(|| {
                let mapping = &*pg_sys::GetUserMapping(user, self.oid);
                Mapping {
                    oid: mapping.umid,
                    is_public,
                    options: options(mapping.options),
                }
            })
        }
    }
}

pub struct Mapping {
    pub oid: Oid,
    pub is_public: bool,
    pub options: Options,
}

/// Of a user mapping that is gone: whether this transaction dropped it, and so holds its lock.
pub fn dropped_own_mapping(mapping: Oid) -> bool {
    // SAFETY: the tag is that of SET_LOCKTAG_OBJECT, and the call does not wait.
    let outcome = unsafe {
        let tag = pg_sys::LOCKTAG {
            locktag_field1: pg_sys::MyDatabaseId.to_u32(),
            locktag_field2: pg_sys::UserMappingRelationId.to_u32(),
            locktag_field3: mapping.to_u32(),
            locktag_field4: 0,
            locktag_type: pg_sys::LockTagType::LOCKTAG_OBJECT as u8,
            locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
        };
        pg_sys::LockAcquire(
            &raw const tag,
            pg_sys::AccessExclusiveLock as i32,
            false,
            true,
        )
    };
    use pg_sys::LockAcquireResult::{LOCKACQUIRE_ALREADY_CLEAR, LOCKACQUIRE_ALREADY_HELD};
    matches!(
        outcome,
        LOCKACQUIRE_ALREADY_HELD | LOCKACQUIRE_ALREADY_CLEAR
    )
}
