//! Starts helper threads that are safe inside a PostgreSQL backend.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Wake, Waker};
use std::{ptr, thread};

use crate::{Error, Result, SqlState, memory};

/// Room for the nesting that the readers allow; untouched pages cost nothing.
const STACK_BYTES: usize = 16 << 20;

/// Starts a detached thread with every signal blocked, as are the threads that it starts in turn.
/// PostgreSQL's handlers must run on the backend's own thread.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    // The C library ends the process if a new thread gets a stack, and then nothing else.
    memory::check(STACK_BYTES).map_err(|_| not_started(&"no memory for its stack"))?;
    let builder = thread::Builder::new()
        .name(name.to_owned())
        .stack_size(STACK_BYTES);
    let mut all = MaybeUninit::<libc::sigset_t>::uninit();
    let mut before = MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: sigfillset initialises `all` before it is read, and both sets outlive the calls.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let started = builder.spawn(body);
    // SAFETY: the call above stored the former mask in `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    started.map(drop).map_err(|error| not_started(&error))
}

fn not_started(why: &dyn std::fmt::Display) -> Error {
    Error::out_of_memory().with_detail(format!("Could not start a helper thread: {why}."))
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A waker that unparks the calling thread.
pub fn unparker() -> Waker {
    Arc::new(Unpark(thread::current())).into()
}

/// Waits for a future on a helper thread. The backend has its own way, which serves interrupts.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let waker = unparker();
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => thread::park(),
        }
    }
}

thread_local! {
    static PANIC_IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body`, turning a panic into an internal error: a bug fails the statement, not the server.
pub fn catch_bug<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = (payload.downcast_ref::<String>().map(String::as_str))
            .or_else(|| payload.downcast_ref::<&str>().copied())
            .unwrap_or("unknown cause");
        Err(panicked(format!(
            "a bucket_fdw helper thread failed: {text}"
        )))
    })
}

/// Libraries also panic when they are refused a thread, or memory by `malloc`.
pub fn panicked(message: String) -> Error {
    let shortage = memory::check(STACK_BYTES).err();
    shortage.unwrap_or_else(|| Error::new(SqlState::INTERNAL_ERROR, message))
}

/// Runs a library that panics on damaged input. Returns `None` if it did, and logs nothing.
pub fn catch_quietly<T>(body: impl FnOnce() -> T) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !PANIC_IS_EXPECTED.get() {
                report(info);
            }
        }));
    });
    let before = PANIC_IS_EXPECTED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    PANIC_IS_EXPECTED.set(before);
    outcome.ok()
}
