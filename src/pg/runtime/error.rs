//! Errors between PostgreSQL's `longjmp` and Rust's unwinding.
//!
//! ```text
//! PostgreSQL ─► boundary ─► Rust code ─► guard ─► PostgreSQL
//!            ◄─ longjmp ─── ◄────── unwinding ─── ◄─ longjmp
//! ```
//!
//! pgrx guards every `pg_sys` function, but keeps only an error's message, detail and hint, read
//! as UTF-8. So whatever runs a user's code or checks a user's data is declared `extern` where
//! it is used, and called through [`guard`], which keeps the error whole.

use std::any::Any;
use std::ffi::c_char;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::Ordering;

use bucket_engine::error::Severity;
use bucket_engine::{Error, Notice, SqlState};
use pgrx::pg_sys::{self, panic::CaughtError};

use super::memory::{IS_ENDING, MemoryContext};
use super::text;

unsafe extern "C-unwind" {
    fn ReThrowError(error: *mut pg_sys::ErrorData) -> !;
    fn ThrowErrorData(error: *mut pg_sys::ErrorData);
    fn CopyErrorData() -> *mut pg_sys::ErrorData;
    fn FlushErrorState();
}

/// Fails the statement. Destructors run on the way out.
pub fn raise(error: Error) -> ! {
    panic::resume_unwind(Box::new(error))
}

pub trait OrRaise<T> {
    fn or_raise(self) -> T;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    #[inline]
    fn or_raise(self) -> T {
        self.unwrap_or_else(|error| raise(error.into()))
    }
}

/// Sends a NOTICE or a WARNING.
pub fn notify(notice: &Notice) {
    let (level, sqlstate) = match notice.severity {
        Severity::Notice => (pg_sys::NOTICE, *b"00000"),
        Severity::Warning => (pg_sys::WARNING, *b"01000"),
    };
    let mut report = Error::new(SqlState(sqlstate), &notice.message);
    report.detail.clone_from(&notice.detail);
    report.hint.clone_from(&notice.hint);
    send(level, &report);
}

/// Sends a message at level `DEBUG1`.
pub(in crate::pg) fn debug(message: &str) {
    send(pg_sys::DEBUG1, &Error::new(SqlState(*b"00000"), message));
}

fn send(level: u32, report: &Error) {
    let memory = MemoryContext::new();
    let mut data = memory.run(|| error_data(level, report));
    // SAFETY: the texts live in `memory`. Sending a message serves interrupts, so it may throw.
    unsafe { guard(|| ThrowErrorData(&raw mut data)) };
}

/// An error that PostgreSQL threw, with all its fields.
pub struct Thrown {
    data: *mut pg_sys::ErrorData,
    memory: MemoryContext,
    /// It has yet to get the context of whatever has called us.
    lacks_callers: bool,
}

// SAFETY: it is `Send` only to be a panic's payload, which stays on its thread.
unsafe impl Send for Thrown {}

impl Thrown {
    pub fn rethrow(self) -> ! {
        panic::resume_unwind(Box::new(self))
    }

    pub fn to_error(&self) -> Error {
        // SAFETY: `data` lives in `self.memory`.
        unsafe { from_error_data(self.data) }
    }
}

/// # Safety
/// `data` must be a complete error.
pub(in crate::pg) unsafe fn from_error_data(data: *const pg_sys::ErrorData) -> Error {
    // SAFETY: each text of an error is null or a C string.
    unsafe {
        let part = |part: *mut c_char| (!part.is_null()).then(|| text::from_c(part));
        let data = &*data;
        let mut error = Error::new(
            unpack(data.sqlerrcode),
            part(data.message).unwrap_or_default(),
        );
        error.detail = part(data.detail);
        error.hint = part(data.hint);
        error.context = part(data.context);
        error
    }
}

/// Calls PostgreSQL, and returns what it throws. Unless the call is known to hold no lock, pin or
/// other resource when it throws, the error must be rethrown or its subtransaction rolled back.
///
/// # Safety
/// `call` must not panic, call a `pg_sys` function, or own anything with a destructor.
#[inline]
pub(in crate::pg) unsafe fn try_guard<T>(call: impl FnOnce() -> T) -> Result<T, Thrown> {
    // SAFETY: this is PG_TRY and PG_CATCH; the jump skips only frames without destructors.
    unsafe {
        let caller_memory = pg_sys::CurrentMemoryContext;
        let outer_handler = pg_sys::PG_exception_stack;
        let outer_contexts = pg_sys::error_context_stack;
        let mut result = None;
        cee_scape::call_with_sigsetjmp(false, |buffer| {
            pg_sys::PG_exception_stack = ptr::from_ref(buffer).cast_mut().cast();
            result = Some(call());
            0
        });
        pg_sys::PG_exception_stack = outer_handler;
        pg_sys::error_context_stack = outer_contexts;
        result.ok_or_else(|| {
            pg_sys::CurrentMemoryContext = caller_memory;
            let memory = MemoryContext::new();
            let data = memory.run(|| CopyErrorData());
            FlushErrorState();
            Thrown {
                data,
                memory,
                lacks_callers: false,
            }
        })
    }
}

/// Calls PostgreSQL; what it throws unwinds to the [`boundary`].
///
/// # Safety
/// As for [`try_guard`].
#[inline]
pub(in crate::pg) unsafe fn guard<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: passed on to the caller.
    unsafe { try_guard(call) }.unwrap_or_else(|thrown| thrown.rethrow())
}

/// Whatever unwound out of a closure: an error of ours, one of PostgreSQL's, or a panic.
pub struct Failure(Box<dyn Any + Send>);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(Box::new(error))
    }
}

impl From<Thrown> for Failure {
    fn from(thrown: Thrown) -> Self {
        Self(Box::new(thrown))
    }
}

impl Failure {
    /// PostgreSQL may be in any state afterwards: [`Self::resume`], or roll back a subtransaction.
    pub fn catch<T>(body: impl FnOnce() -> T) -> Result<T, Self> {
        panic::catch_unwind(AssertUnwindSafe(body)).map_err(Self)
    }

    pub fn resume(self) -> ! {
        panic::resume_unwind(self.0)
    }

    /// For a failure from `without_context`: adds `place` to its context, and the callers' lines.
    /// Unlike [`rewriting`], it keeps the names of the table and the constraint.
    pub fn resume_at(mut self, place: Option<&str>) -> ! {
        let Some(mut error) = self.to_error() else {
            self.resume()
        };
        let lines = error.context.iter().map(String::as_str).chain(place);
        error.context = lines
            .map(str::to_owned)
            .reduce(|inner, outer| format!("{inner}\n{outer}"));
        let Some(thrown) = self.0.downcast_mut::<Thrown>() else {
            raise(error)
        };
        let context = thrown
            .memory
            .run(|| error_data(pg_sys::PGERROR, &error).context);
        // SAFETY: the record and the text live in the same memory. A position would be in our own SQL.
        unsafe { ((*thrown.data).context, (*thrown.data).cursorpos) = (context, 0) };
        thrown.lacks_callers = true;
        self.resume()
    }

    /// The column that PostgreSQL has named in it.
    pub fn column(&self) -> Option<String> {
        // SAFETY: the record is whole, and the name null or a C string.
        unsafe {
            Some(text::from_c(
                (*self.0.downcast_ref::<Thrown>()?.data)
                    .column_name
                    .as_ref()?,
            ))
        }
    }

    pub fn drop_detail(&mut self) {
        if let Some(thrown) = self.0.downcast_mut::<Thrown>() {
            // SAFETY: the record is ours.
            unsafe { (*thrown.data).detail = ptr::null_mut() };
        } else if let Some(error) = self.0.downcast_mut::<Error>() {
            error.detail = None;
        }
    }

    /// `None` for a panic.
    pub fn to_error(&self) -> Option<Error> {
        if let Some(thrown) = self.0.downcast_ref::<Thrown>() {
            return Some(thrown.to_error());
        }
        if let Some(CaughtError::PostgresError(report)) = self.0.downcast_ref() {
            let mut error = Error::new(unpack(report.sql_error_code() as i32), report.message());
            error.detail = report.detail().map(str::to_owned);
            error.hint = report.hint().map(str::to_owned);
            return Some(error);
        }
        self.0.downcast_ref::<Error>().cloned()
    }
}

/// Runs `body`; if it fails, raises what `rewrite` makes of the error. Only the fields of
/// [`Error`] are kept, so a failed statement's text is dropped with its context.
pub fn rewriting<T>(body: impl FnOnce() -> T, rewrite: impl FnOnce(Error) -> Error) -> T {
    Failure::catch(body).unwrap_or_else(|failure| match failure.to_error() {
        Some(error) => {
            drop(failure);
            raise(rewrite(error))
        }
        None => failure.resume(),
    })
}

/// Wraps the body of a function that PostgreSQL calls, and throws what unwinds out of it.
///
/// # Safety
/// The caller must be that function, and own nothing with a destructor.
#[inline]
pub unsafe fn boundary<T>(body: impl FnOnce() -> T) -> T {
    if size_of::<T>() == 0 && IS_ENDING.load(Ordering::Relaxed) {
        std::mem::forget(body);
        // SAFETY: a callback with no result returns `()`.
        return unsafe { std::mem::zeroed() };
    }
    // SAFETY: passed on to the caller.
    Failure::catch(body).unwrap_or_else(|failure| unsafe { throw(failure) })
}

#[cold]
unsafe fn throw(failure: Failure) -> ! {
    // SAFETY: every Rust value is gone before a call that jumps.
    unsafe {
        if failure.0.is::<Thrown>() {
            let Thrown {
                data,
                memory,
                lacks_callers,
            } = *failure.0.downcast().unwrap_unchecked();
            memory.give_to(pg_sys::ErrorContext);
            if lacks_callers {
                ThrowErrorData(data);
            }
            ReThrowError(data);
        }
        let mut data = pg_sys::panic::pgrx_extern_c_guard(|| match failure.to_error() {
            Some(error) => {
                drop(failure);
                error_data(pg_sys::PGERROR, &error)
            }
            None => failure.resume(),
        });
        ThrowErrorData(&raw mut data);
        unreachable!("an ERROR does not return")
    }
}

/// Its texts are allocated in the current memory context.
fn error_data(level: u32, error: &Error) -> pg_sys::ErrorData {
    // SAFETY: pstrdup copies a C string.
    let copy = |part: &str| unsafe { pg_sys::pstrdup(text::to_c_lossy(part).as_ptr()) };
    let optional = |part: &Option<String>| part.as_deref().map_or(ptr::null_mut(), copy);
    pg_sys::ErrorData {
        elevel: level as i32,
        filename: c"bucket_fdw".as_ptr(),
        sqlerrcode: pack(error.sqlstate),
        message: copy(&error.message),
        detail: optional(&error.detail),
        hint: optional(&error.hint),
        context: optional(&error.context),
        ..Default::default()
    }
}

fn pack(sqlstate: SqlState) -> i32 {
    let sixbit = |character: &u8| i32::from(character.wrapping_sub(b'0') & 0x3F);
    (sqlstate.0.iter().rev()).fold(0, |code, character| code << 6 | sixbit(character))
}

fn unpack(code: i32) -> SqlState {
    SqlState(std::array::from_fn(|place| {
        (code >> (6 * place) & 0x3F) as u8 + b'0'
    }))
}
