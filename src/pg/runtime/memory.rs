//! Memory contexts, and Rust state that lives as long as one.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

use std::ffi::c_void;

use bucket_engine::memory::Allocator;
use pgrx::pg_sys::{self, errcodes::PgSqlErrorCode};

/// For this library's Rust code alone.
#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

unsafe extern "C-unwind" {
    // Neither throws, so they need no guard.
    fn MemoryContextReset(context: pg_sys::MemoryContext);
    fn MemoryContextDelete(context: pg_sys::MemoryContext);
    fn ThrowErrorData(error: *mut pg_sys::ErrorData);
    fn on_proc_exit(
        callback: unsafe extern "C-unwind" fn(c_int, pg_sys::Datum),
        argument: pg_sys::Datum,
    );
}

/// Set by [`end_session`]. The code that it has interrupted may hold any of this library's locks,
/// so no callback or destructor may run.
pub(super) static IS_ENDING: AtomicBool = AtomicBool::new(false);

unsafe extern "C-unwind" fn exit_now(status: c_int, _: pg_sys::Datum) {
    unsafe extern "C" {
        safe fn _exit(status: c_int) -> !;
    }
    _exit(status)
}

/// The last resort when the backend's own thread is refused an allocation, out of which nothing
/// can unwind. Unlike an abort, it leaves the other sessions alone.
pub(super) fn end_session() -> ! {
    let mut error = pg_sys::ErrorData {
        elevel: pg_sys::FATAL as i32,
        filename: c"bucket_fdw".as_ptr(),
        sqlerrcode: PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY as i32,
        message: c"out of memory".as_ptr().cast_mut(),
        ..Default::default()
    };
    IS_ENDING.store(true, Ordering::Relaxed);
    // SAFETY: such a callback runs once shared memory is left. The texts are only read, and a FATAL
    // error exits without a jump.
    unsafe {
        on_proc_exit(exit_now, pg_sys::Datum::null());
        ThrowErrorData(&raw mut error);
    }
    unreachable!("a FATAL error does not return")
}

/// A memory context that Rust owns: no abort frees it, only its destructor.
pub struct MemoryContext(pg_sys::MemoryContext);

impl MemoryContext {
    pub fn new() -> Self {
        // SAFETY: the name is static, and the sizes are PostgreSQL's defaults.
        Self(unsafe {
            pg_sys::AllocSetContextCreateInternal(
                pg_sys::TopMemoryContext,
                c"bucket_fdw".as_ptr(),
                pg_sys::ALLOCSET_DEFAULT_MINSIZE as usize,
                pg_sys::ALLOCSET_DEFAULT_INITSIZE as usize,
                pg_sys::ALLOCSET_DEFAULT_MAXSIZE as usize,
            )
        })
    }

    /// Runs `body` with this as the current context.
    #[inline]
    pub fn run<T>(&self, body: impl FnOnce() -> T) -> T {
        // SAFETY: the context lives as long as `self`.
        unsafe { run_in(self.0, body) }
    }

    pub(in crate::pg) fn as_ptr(&self) -> pg_sys::MemoryContext {
        self.0
    }

    /// Frees all that was allocated in it.
    #[inline]
    pub fn reset(&mut self) {
        // SAFETY: the context is ours, and `&mut` shows that it is not the current one.
        unsafe {
            if !(*self.0).isReset || !(*self.0).firstchild.is_null() {
                MemoryContextReset(self.0);
            }
        }
    }

    /// # Safety
    /// `parent` must be a live context.
    pub(in crate::pg) unsafe fn give_to(self, parent: pg_sys::MemoryContext) {
        // SAFETY: both contexts are live, and this one is not deleted twice.
        unsafe { pg_sys::MemoryContextSetParent(self.0, parent) };
        std::mem::forget(self);
    }
}

impl Drop for MemoryContext {
    fn drop(&mut self) {
        // SAFETY: the context is ours. It is current only when a FATAL error ends the process.
        unsafe {
            if pg_sys::CurrentMemoryContext != self.0 {
                MemoryContextDelete(self.0);
            }
        }
    }
}

/// Runs `body` with `context` as the current one.
///
/// # Safety
/// `context`, and the one that is current now, must outlive the call.
#[inline]
pub(in crate::pg) unsafe fn run_in<T>(
    context: pg_sys::MemoryContext,
    body: impl FnOnce() -> T,
) -> T {
    struct Restore(pg_sys::MemoryContext);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the caller of `run_in` vouches for the former context.
            unsafe { pg_sys::CurrentMemoryContext = self.0 };
        }
    }
    // SAFETY: only the backend's thread uses the variable.
    let _restore = Restore(unsafe { pg_sys::MemoryContextSwitchTo(context) });
    body()
}

/// Hangs `state` on a context, which drops it when it is reset or deleted: also after an error,
/// when no End callback runs. Its destructor must neither block, panic nor call PostgreSQL.
///
/// # Safety
/// `context` must be live, and the pointer is valid only as long as it is.
pub(in crate::pg) unsafe fn attach<T>(context: pg_sys::MemoryContext, state: T) -> *mut T {
    unsafe extern "C-unwind" fn release<T>(state: *mut c_void) {
        // SAFETY: this is the box made below, and a reset callback runs once.
        drop(unsafe { Box::from_raw(state.cast::<T>()) });
    }
    // SAFETY: the callback's record lives in the context that it watches.
    unsafe {
        let size = size_of::<pg_sys::MemoryContextCallback>();
        let callback: *mut pg_sys::MemoryContextCallback =
            pg_sys::MemoryContextAllocZero(context, size).cast();
        let state = Box::into_raw(Box::new(state));
        (*callback).func = Some(release::<T>);
        (*callback).arg = state.cast();
        pg_sys::MemoryContextRegisterResetCallback(context, callback);
        state
    }
}

/// Asks the processor to bring the memory at `address` near, if there is any.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
