//! The `bucket_fdw.*` settings, defined when the library is loaded.

use bucket_engine::store::descriptors;
use bucket_engine::{memory, pool};
use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_sys};

use super::error::boundary;

/// One backend cannot consume what more threads than this decode.
const MOST_AUTOMATIC_THREADS: usize = 8;

static ENABLE_AGGREGATE_PUSHDOWN: GucSetting<bool> = GucSetting::<bool>::new(true);
static MAX_THREADS: GucSetting<i32> = GucSetting::<i32>::new(0);
static MAX_MEMORY_KILOBYTES: GucSetting<i32> = GucSetting::<i32>::new(256 << 10);
static MAX_RECORD_KILOBYTES: GucSetting<i32> = GucSetting::<i32>::new(64 << 10);
static REJECT_PERCENT_THRESHOLD: GucSetting<i32> = GucSetting::<i32>::new(300);
static INITIAL_BAD_ROW_LIMIT: GucSetting<i32> = GucSetting::<i32>::new(1000);

#[unsafe(no_mangle)]
extern "C-unwind" fn _PG_init() {
    // SAFETY: PostgreSQL calls this function.
    unsafe { boundary(define) }
}

fn define() {
    memory::on_exhaustion(super::memory::end_session);
    descriptors::ration();
    // SAFETY: the hooks neither throw nor start a thread.
    unsafe {
        GucRegistry::define_int_guc_with_hooks(
            c"bucket_fdw.max_memory",
            c"Sets the memory that all of a backend's scans and exports share.",
            c"Near it they go slower. A record or page that needs more is taken alone.",
            &MAX_MEMORY_KILOBYTES,
            16 << 10,
            i32::MAX,
            GucContext::Suset,
            GucFlags::UNIT_KB,
            None,
            Some(assign_max_memory),
            None,
        );
        GucRegistry::define_int_guc_with_hooks(
            c"bucket_fdw.max_threads",
            c"Sets the most threads that decode and encode objects for one backend.",
            c"0 means one for each processor, up to 8.",
            &MAX_THREADS,
            0,
            64,
            GucContext::Userset,
            GucFlags::default(),
            None,
            Some(assign_max_threads),
            None,
        );
    }
    GucRegistry::define_int_guc(
        c"bucket_fdw.max_record_size",
        c"Sets the size of the largest record that a scan accepts.",
        c"A larger record fails the statement, whatever the reject limit.",
        &MAX_RECORD_KILOBYTES,
        1,
        1 << 20,
        GucContext::Userset,
        GucFlags::UNIT_KB,
    );
    GucRegistry::define_int_guc(
        c"bucket_fdw.reject_percent_threshold",
        c"Sets how many rows are read before a percentage reject limit applies.",
        c"The limit is tested on each bad row after that many rows.",
        &REJECT_PERCENT_THRESHOLD,
        0,
        i32::MAX,
        GucContext::Userset,
        GucFlags::default(),
    );
    GucRegistry::define_int_guc(
        c"bucket_fdw.initial_bad_row_limit",
        c"Fails a scan whose first rows, this many, are all bad.",
        c"It applies to tables with reject_limit_type. 0 turns it off.",
        &INITIAL_BAD_ROW_LIMIT,
        0,
        i32::MAX,
        GucContext::Userset,
        GucFlags::default(),
    );
    GucRegistry::define_bool_guc(
        c"bucket_fdw.enable_aggregate_pushdown",
        c"Lets the helper threads compute aggregates over one foreign table.",
        c"The result is the same either way.",
        &ENABLE_AGGREGATE_PUSHDOWN,
        GucContext::Userset,
        GucFlags::EXPLAIN,
    );
    // SAFETY: the prefix is a C string.
    unsafe { pg_sys::MarkGUCPrefixReserved(c"bucket_fdw".as_ptr()) };
}

extern "C-unwind" fn assign_max_memory(kilobytes: i32, _extra: *mut std::ffi::c_void) {
    memory::set_limit((kilobytes as usize).saturating_mul(1 << 10));
}

extern "C-unwind" fn assign_max_threads(value: i32, _extra: *mut std::ffi::c_void) {
    let processors = || std::thread::available_parallelism().map_or(2, usize::from);
    pool::set_max_threads(match value {
        0 => processors().min(MOST_AUTOMATIC_THREADS),
        count => count as usize,
    });
}

/// In bytes.
pub fn max_record_size() -> usize {
    (MAX_RECORD_KILOBYTES.get() as usize) << 10
}

pub fn enable_aggregate_pushdown() -> bool {
    ENABLE_AGGREGATE_PUSHDOWN.get()
}

pub fn reject_percent_threshold() -> u64 {
    REJECT_PERCENT_THRESHOLD.get() as u64
}

pub fn initial_bad_row_limit() -> u64 {
    INITIAL_BAD_ROW_LIMIT.get() as u64
}

/// Whether a dump is being restored, as far as one can tell: dumps turn `check_function_bodies` off.
pub fn is_restoring() -> bool {
    // SAFETY: only the backend's thread uses the variable.
    unsafe { !pg_sys::check_function_bodies }
}

/// Runs `body` with a `work_mem` of at least this.
pub fn with_work_memory<T>(bytes: usize, body: impl FnOnce() -> T) -> T {
    struct Restore(i32);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: only the backend's thread uses the variable.
            unsafe { pg_sys::work_mem = self.0 };
        }
    }
    // SAFETY: only the backend's thread uses the variable.
    let _restore = Restore(unsafe {
        (&raw mut pg_sys::work_mem).replace(pg_sys::work_mem.max((bytes >> 10) as i32))
    });
    body()
}
