//! What differs between PostgreSQL 15, 16, 17 and 18.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use bucket_engine::Error;
use pgrx::pg_sys::{self, Datum, Oid};

use super::runtime::error::try_guard;

/// Whether a subtransaction may start during a parallel operation.
pub const PARALLEL_SUBTRANSACTIONS: bool = !cfg!(any(feature = "pg15", feature = "pg16"));

/// The wait event of a backend that waits for storage or for its helper threads.
#[cfg(any(feature = "pg15", feature = "pg16"))]
pub fn storage_wait_event() -> u32 {
    pg_sys::PG_WAIT_EXTENSION
}

/// The wait event of a backend that waits for storage or for its helper threads.
#[cfg(not(any(feature = "pg15", feature = "pg16")))]
pub fn storage_wait_event() -> u32 {
    static EVENT: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    // SAFETY: the name is a C string.
    *EVENT.get_or_init(|| unsafe { pg_sys::WaitEventExtensionNew(c"BucketFdwStorage".as_ptr()) })
}

/// The attributes of a descriptor, dropped ones included.
///
/// # Safety
/// `descriptor` must stay valid for `'a`.
pub unsafe fn attributes<'a>(descriptor: pg_sys::TupleDesc) -> &'a [pg_sys::FormData_pg_attribute] {
    // SAFETY: a descriptor ends in `natts` attributes, which from 18 follow as many compact ones.
    unsafe {
        let count = (*descriptor).natts as usize;
        #[cfg(not(feature = "pg18"))]
        let first = (*descriptor).attrs.as_ptr();
        #[cfg(feature = "pg18")]
        let first = (*descriptor).compact_attrs.as_ptr().add(count).cast();
        std::slice::from_raw_parts(first, count)
    }
}

pub fn server_usage(server: pg_sys::Oid, role: pg_sys::Oid) -> pg_sys::AclResult::Type {
    let usage = pg_sys::ACL_USAGE as pg_sys::AclMode;
    // SAFETY: a catalog lookup by value.
    unsafe {
        #[cfg(feature = "pg15")]
        return pg_sys::pg_foreign_server_aclcheck(server, role, usage);
        #[cfg(not(feature = "pg15"))]
        return pg_sys::object_aclcheck(pg_sys::ForeignServerRelationId, server, role, usage);
    }
}

/// The view owner whose rights a statement writes `target` with, or no one.
///
/// # Safety
/// Both must be the executor's, during the statement.
pub unsafe fn result_check_as_user(
    target: *mut pg_sys::ResultRelInfo,
    executor: *mut pg_sys::EState,
) -> pg_sys::Oid {
    // SAFETY: a partition has no range table entry of its own, but its root has one.
    unsafe {
        #[cfg(feature = "pg15")]
        {
            let named = (*target).ri_RootResultRelInfo.as_ref().unwrap_or(&*target);
            let mut entries =
                super::exec::list::members::<pg_sys::RangeTblEntry>((*executor).es_range_table);
            let entry = (named.ri_RangeTableIndex as usize)
                .checked_sub(1)
                .and_then(|index| entries.nth(index));
            entry.map_or(pg_sys::Oid::INVALID, |entry| (*entry).checkAsUser)
        }
        #[cfg(not(feature = "pg15"))]
        pg_sys::ExecGetResultRelCheckAsUser(target, executor)
    }
}

/// The next value of a sort of datums, copied into the current context.
///
/// # Safety
/// The sort must have been performed, and hold no NULL.
pub unsafe fn next_sorted_datum(sort: *mut pg_sys::Tuplesortstate) -> Option<pg_sys::Datum> {
    let (mut value, mut null, no_key) = (pg_sys::Datum::null(), false, std::ptr::null_mut());
    // SAFETY: it fills the two variables.
    let found = unsafe {
        #[cfg(feature = "pg15")]
        {
            pg_sys::tuplesort_getdatum(sort, true, &raw mut value, &raw mut null, no_key)
        }
        #[cfg(not(feature = "pg15"))]
        pg_sys::tuplesort_getdatum(sort, true, true, &raw mut value, &raw mut null, no_key)
    };
    found.then_some(value)
}

pub fn owns_database(database: Oid, role: Oid) -> bool {
    // SAFETY: a catalog lookup by value.
    unsafe {
        #[cfg(feature = "pg15")]
        return pg_sys::pg_database_ownercheck(database, role);
        #[cfg(not(feature = "pg15"))]
        return pg_sys::object_ownercheck(pg_sys::DatabaseRelationId, database, role);
    }
}

pub fn owns_schema(schema: Oid, role: Oid) -> bool {
    // SAFETY: a catalog lookup by value.
    unsafe {
        #[cfg(feature = "pg15")]
        return pg_sys::pg_namespace_ownercheck(schema, role);
        #[cfg(not(feature = "pg15"))]
        return pg_sys::object_ownercheck(pg_sys::NamespaceRelationId, schema, role);
    }
}

/// Whether a collation orders text as its bytes do.
pub fn orders_by_bytes(collation: Oid) -> bool {
    #[cfg(not(feature = "pg18"))]
    {
        unsafe extern "C-unwind" {
            fn lc_collate_is_c(collation: Oid) -> bool;
        }
        // SAFETY: a catalog lookup by value.
        unsafe { super::runtime::error::guard(|| lc_collate_is_c(collation)) }
    }
    #[cfg(feature = "pg18")]
    {
        /// The start of `pg_locale_struct`.
        #[repr(C)]
        struct Locale {
            provider: c_char,
            deterministic: bool,
            collate_is_c: bool,
        }
        unsafe extern "C-unwind" {
            fn pg_newlocale_from_collation(collation: Oid) -> *const Locale;
        }
        // SAFETY: a catalog lookup by value, whose result lasts for the session.
        unsafe {
            (*super::runtime::error::guard(|| pg_newlocale_from_collation(collation))).collate_is_c
        }
    }
}

/// The role whose rights a scan is checked with.
///
/// # Safety
/// `node` must be an initialised scan of one table.
pub unsafe fn scan_user(node: *mut pg_sys::ForeignScanState) -> Oid {
    // SAFETY: passed on to the caller.
    let user = unsafe {
        let plan = (*node).ss.ps.plan.cast::<pg_sys::ForeignScan>();
        #[cfg(feature = "pg15")]
        let plan = pg_sys::exec_rt_fetch((*plan).scan.scanrelid, (*node).ss.ps.state);
        (*plan).checkAsUser
    };
    if user == Oid::INVALID {
        super::catalog::roles::current_user()
    } else {
        user
    }
}

/// # Safety
/// The nodes must be the planner's.
pub unsafe fn foreign_path(
    root: *mut pg_sys::PlannerInfo,
    rel: *mut pg_sys::RelOptInfo,
    startup_cost: f64,
    total_cost: f64,
) -> *mut pg_sys::ForeignPath {
    // SAFETY: passed on to the caller; each null is an empty list or a default.
    unsafe {
        pg_sys::create_foreignscan_path(
            root,
            rel,
            ptr::null_mut(),
            (*rel).rows,
            #[cfg(feature = "pg18")]
            0,
            startup_cost,
            total_cost,
            ptr::null_mut(),
            (*rel).lateral_relids,
            ptr::null_mut(),
            #[cfg(not(any(feature = "pg15", feature = "pg16")))]
            ptr::null_mut(),
            ptr::null_mut(),
        )
    }
}

/// A path that gives its rows once `outer` has been read.
///
/// # Safety
/// The nodes must be the planner's.
pub unsafe fn foreign_upper_path(
    root: *mut pg_sys::PlannerInfo,
    rel: *mut pg_sys::RelOptInfo,
    target: *mut pg_sys::PathTarget,
    rows: f64,
    outer: *mut pg_sys::Path,
) -> *mut pg_sys::ForeignPath {
    // SAFETY: passed on to the caller; each null is an empty list.
    unsafe {
        pg_sys::create_foreign_upper_path(
            root,
            rel,
            target,
            rows,
            #[cfg(feature = "pg18")]
            0,
            (*outer).total_cost,
            (*outer).total_cost + rows * pg_sys::cpu_tuple_cost,
            ptr::null_mut(),
            outer,
            #[cfg(not(any(feature = "pg15", feature = "pg16")))]
            ptr::null_mut(),
            ptr::null_mut(),
        )
    }
}

/// The keys that an aggregate node groups by. From 16, those that can have only one value are left out.
///
/// # Safety
/// `root` must be the planner's.
pub unsafe fn group_clause(root: *mut pg_sys::PlannerInfo) -> *mut pg_sys::List {
    // SAFETY: passed on to the caller.
    unsafe {
        #[cfg(feature = "pg15")]
        return (*(*root).parse).groupClause;
        #[cfg(not(feature = "pg15"))]
        return (*root).processed_groupClause;
    }
}

/// From 17 the planner answers a test for NULL on a `NOT NULL` column itself, and so would hide a
/// file's bad rows. This stops it, for the tables that have `paths` as their callback.
#[cfg(not(any(feature = "pg15", feature = "pg16")))]
pub fn keep_null_tests(paths: pg_sys::GetForeignPaths_function) {
    type Hooks = (
        pg_sys::GetForeignPaths_function,
        pg_sys::get_relation_info_hook_type,
    );
    static OURS_AND_EARLIER: std::sync::OnceLock<Hooks> = std::sync::OnceLock::new();

    unsafe extern "C-unwind" fn forget_not_null(
        root: *mut pg_sys::PlannerInfo,
        table: Oid,
        is_parent: bool,
        rel: *mut pg_sys::RelOptInfo,
    ) {
        let &(ours, earlier) = OURS_AND_EARLIER.wait();
        // SAFETY: the planner passes live nodes, and an error here skips no destructor.
        unsafe {
            if let Some(earlier) = earlier {
                earlier(root, table, is_parent, rel);
            }
            let theirs = (*rel)
                .fdwroutine
                .as_ref()
                .and_then(|all| all.GetForeignPaths);
            if ours.zip(theirs).is_some_and(|(a, b)| ptr::fn_addr_eq(a, b)) {
                (*rel).notnullattnums = ptr::null_mut();
            }
        }
    }

    OURS_AND_EARLIER.get_or_init(|| {
        let hook = &raw mut pg_sys::get_relation_info_hook;
        // SAFETY: only the backend's own thread uses the hook.
        (paths, unsafe { hook.replace(Some(forget_not_null)) })
    });
}

#[cfg(any(feature = "pg15", feature = "pg16"))]
pub fn keep_null_tests(_: pg_sys::GetForeignPaths_function) {}

/// Whether the planner may have dropped `IS NOT NULL` on the word of a partitioned parent, as it
/// does from 17. The scan must then check the `NOT NULL` columns.
///
/// # Safety
/// The nodes must be the planner's.
#[cfg(not(any(feature = "pg15", feature = "pg16")))]
pub unsafe fn may_trust_not_null(
    root: *mut pg_sys::PlannerInfo,
    rel: *mut pg_sys::RelOptInfo,
) -> bool {
    // SAFETY: passed on to the caller.
    let entry = unsafe { &**(*root).simple_rte_array.add((*rel).relid as usize) };
    // Only a partition or child has no record of rights of its own.
    entry.perminfoindex == 0
}

#[cfg(any(feature = "pg15", feature = "pg16"))]
pub unsafe fn may_trust_not_null(_: *mut pg_sys::PlannerInfo, _: *mut pg_sys::RelOptInfo) -> bool {
    false
}

/// Calls an input function. From 16, most of them report a bad value without throwing.
///
/// # Safety
/// `function`, `io_parameter` and `typmod` must belong to one type.
pub unsafe fn call_input(
    function: *mut pg_sys::FmgrInfo,
    text: &CStr,
    io_parameter: Oid,
    typmod: i32,
) -> Result<Datum, Error> {
    #[cfg(feature = "pg15")]
    {
        unsafe extern "C-unwind" {
            fn InputFunctionCall(
                function: *mut pg_sys::FmgrInfo,
                text: *const c_char,
                io_parameter: Oid,
                typmod: i32,
            ) -> Datum;
        }
        // SAFETY: passed on to the caller.
        unsafe { try_guard(|| InputFunctionCall(function, text.as_ptr(), io_parameter, typmod)) }
            .map_err(|thrown| thrown.to_error())
    }
    #[cfg(not(feature = "pg15"))]
    {
        unsafe extern "C-unwind" {
            fn InputFunctionCallSafe(
                function: *mut pg_sys::FmgrInfo,
                text: *const c_char,
                io_parameter: Oid,
                typmod: i32,
                errors: *mut pg_sys::ErrorSaveContext,
                result: *mut Datum,
            ) -> bool;
        }
        let mut result = Datum::from(0);
        let mut errors = pg_sys::ErrorSaveContext {
            type_: pg_sys::NodeTag::T_ErrorSaveContext,
            details_wanted: true,
            ..Default::default()
        };
        // SAFETY: passed on to the caller; a call that returns false has saved its error.
        unsafe {
            match try_guard(|| {
                InputFunctionCallSafe(
                    function,
                    text.as_ptr(),
                    io_parameter,
                    typmod,
                    &raw mut errors,
                    &raw mut result,
                )
            }) {
                Ok(true) => Ok(result),
                Ok(false) => Err(super::runtime::error::from_error_data(errors.error_data)),
                Err(thrown) => Err(thrown.to_error()),
            }
        }
    }
}

/// Makes SIGTERM end a worker at its next check for interrupts, as it ends a backend.
pub fn handle_termination() {
    unsafe extern "C" {
        fn die(signal: c_int);
        #[cfg_attr(feature = "pg18", link_name = "pqsignal_be")]
        fn pqsignal(signal: c_int, handler: unsafe extern "C" fn(c_int));
    }
    // SAFETY: `die` is the handler that every backend has for this signal.
    unsafe { pqsignal(libc::SIGTERM, die) }
}

/// The name and expression of each `CHECK` constraint that new rows must meet.
///
/// # Safety
/// `table` must be an open relation.
pub unsafe fn enforced_checks(table: pg_sys::Relation) -> Vec<(String, *mut pg_sys::Node)> {
    // SAFETY: a descriptor's constraints are null, or hold as many checks as they count.
    unsafe {
        let Some(constraints) = (*(*table).rd_att).constr.as_ref() else {
            return Vec::new();
        };
        let checks =
            (0..constraints.num_check).map(|number| &*constraints.check.add(number.into()));
        #[cfg(feature = "pg18")]
        let checks = checks.filter(|check| check.ccenforced);
        let expression = |check: &pg_sys::ConstrCheck| {
            let node = pg_sys::stringToNode(check.ccbin).cast();
            #[cfg(feature = "pg18")]
            let node = pg_sys::expand_generated_columns_in_expr(node, table, 1);
            (super::runtime::text::from_c(check.ccname), node)
        };
        checks.map(expression).collect()
    }
}

/// Whether this transaction has created or truncated the table, so that no other sees its rows.
///
/// # Safety
/// `table` must be an open relation.
pub unsafe fn has_new_storage(table: pg_sys::Relation) -> bool {
    // SAFETY: passed on to the caller.
    let table = unsafe { &*table };
    #[cfg(feature = "pg15")]
    let truncated_in = table.rd_firstRelfilenodeSubid;
    #[cfg(not(feature = "pg15"))]
    let truncated_in = table.rd_firstRelfilelocatorSubid;
    table.rd_createSubid != 0 || truncated_in != 0
}

/// # Safety
/// `index` must be an open B-tree, and the comparer name one of its columns.
pub unsafe fn prepare_index_comparer(
    index: pg_sys::Relation,
    is_descending: bool,
    comparer: pg_sys::SortSupport,
) {
    #[cfg(not(feature = "pg18"))]
    let is_descending = match is_descending {
        true => pg_sys::BTGreaterStrategyNumber as i16,
        false => pg_sys::BTLessStrategyNumber as i16,
    };
    // SAFETY: passed on to the caller.
    unsafe { pg_sys::PrepareSortSupportFromIndexRel(index, is_descending, comparer) }
}

/// A scan that gives every entry.
///
/// # Safety
/// Both must be open, and the index a B-tree of the table.
pub unsafe fn scan_whole_index(
    table: pg_sys::Relation,
    index: pg_sys::Relation,
) -> pg_sys::IndexScanDesc {
    // SAFETY: passed on to the caller.
    unsafe {
        let any = &raw mut pg_sys::SnapshotAnyData;
        let scan = pg_sys::index_beginscan(
            table,
            index,
            any,
            #[cfg(feature = "pg18")]
            ptr::null_mut(),
            0,
            0,
        );
        (*scan).xs_want_itup = true;
        pg_sys::index_rescan(scan, ptr::null_mut(), 0, ptr::null_mut(), 0);
        scan
    }
}
