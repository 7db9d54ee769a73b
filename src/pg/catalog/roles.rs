//! Roles, and acting as one.

use pgrx::pg_sys::{self, Oid};

use crate::pg::runtime::text;

/// The superuser that made the cluster.
pub const BOOTSTRAP_SUPERUSER: Oid = Oid::from_u32(10);

pub fn current_user() -> Oid {
    // SAFETY: it reads a variable.
    unsafe { pg_sys::GetUserId() }
}

/// The role of the session, or of its `SET ROLE`, whatever function or view is at work.
pub fn outer_user() -> Oid {
    // SAFETY: it reads a variable.
    unsafe { pg_sys::GetOuterUserId() }
}

pub fn is_superuser(role: Oid) -> bool {
    // SAFETY: a catalog lookup by value.
    unsafe { pg_sys::superuser_arg(role) }
}

/// Whether `member` has the rights of `role`, as an owner's must.
pub fn has_privileges_of(member: Oid, role: Oid) -> bool {
    // SAFETY: a catalog lookup by value.
    unsafe { pg_sys::has_privs_of_role(member, role) }
}

/// One that must exist.
pub fn named(name: &str) -> Oid {
    let name = text::to_c(name);
    // SAFETY: it takes a C string, and returns or throws.
    unsafe { pg_sys::get_role_oid(name.as_ptr(), false) }
}

pub fn name(role: Oid) -> String {
    // SAFETY: it returns a C string or throws.
    unsafe { text::from_c(pg_sys::GetUserNameFromId(role, false)) }
}

/// Runs `body` as `role`, the way maintenance commands run an owner's code: security-restricted,
/// with only `pg_catalog` on the search path, and with any setting that it changes put back.
pub fn run_as<T>(role: Oid, body: impl FnOnce() -> T) -> T {
    switch_to(role, 0, body)
}

/// Like [`run_as`], and an owner sees all its rows in spite of `FORCE ROW LEVEL SECURITY`.
pub fn run_unforced_as<T>(role: Oid, body: impl FnOnce() -> T) -> T {
    switch_to(role, pg_sys::SECURITY_NOFORCE_RLS, body)
}

fn switch_to<T>(role: Oid, flags: u32, body: impl FnOnce() -> T) -> T {
    let (mut caller, mut context) = (Oid::INVALID, 0);
    let restricted = pg_sys::SECURITY_LOCAL_USERID_CHANGE | pg_sys::SECURITY_RESTRICTED_OPERATION;
    // SAFETY: both changes are undone below, or after an error by the abort.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&raw mut caller, &raw mut context);
        pg_sys::SetUserIdAndSecContext(role, context | (restricted | flags) as i32);
        let level = pg_sys::NewGUCNestLevel();
        // A parallel operation refuses changes of settings, except those saved like this one.
        pg_sys::set_config_option(
            c"search_path".as_ptr(),
            c"pg_catalog, pg_temp".as_ptr(),
            pg_sys::GucContext::PGC_USERSET,
            pg_sys::GucSource::PGC_S_SESSION,
            pg_sys::GucAction::GUC_ACTION_SAVE,
            true,
            0,
            false,
        );
        let result = body();
        pg_sys::AtEOXact_GUC(false, level);
        pg_sys::SetUserIdAndSecContext(caller, context);
        result
    }
}
