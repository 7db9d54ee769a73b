//! Runs a user's statement as a client's would run. Unlike SPI, this gives its command tag and
//! adds its text, which may hold keys, to no message.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::ptr;

use bucket_engine::Error;
use pgrx::pg_sys::{self, DestReceiver, List, NodeTag, Portal, QueryCompletion, RawStmt};

use super::list;
use crate::pg::runtime::error::{guard, raise};
use crate::pg::runtime::{memory, text};

unsafe extern "C-unwind" {
    fn geterrposition() -> c_int;
    pub(in crate::pg) fn pg_parse_query(sql: *const c_char) -> *mut List;
    pub(in crate::pg) fn pg_analyze_and_rewrite_fixedparams(
        statement: *mut RawStmt,
        sql: *const c_char,
        types: *const pg_sys::Oid,
        count: c_int,
        environment: *mut pg_sys::QueryEnvironment,
    ) -> *mut List;
    pub(in crate::pg) fn pg_plan_queries(
        queries: *mut List,
        sql: *const c_char,
        options: c_int,
        parameters: pg_sys::ParamListInfo,
    ) -> *mut List;
    fn PortalStart(
        portal: Portal,
        parameters: pg_sys::ParamListInfo,
        flags: c_int,
        snapshot: pg_sys::Snapshot,
    );
    fn PortalRun(
        portal: Portal,
        count: c_long,
        is_top_level: bool,
        #[cfg(not(feature = "pg18"))] run_once: bool,
        receiver: *mut DestReceiver,
        other_receiver: *mut DestReceiver,
        completion: *mut QueryCompletion,
    ) -> bool;
    fn PortalDrop(portal: Portal, is_top_commit: bool);
}

pub fn standard_conforming_strings() -> bool {
    // SAFETY: only the backend's thread uses the variable.
    unsafe { pg_sys::standard_conforming_strings }
}

/// Puts the callers' error callbacks back.
struct CallersContext(*mut pg_sys::ErrorContextCallback);

impl Drop for CallersContext {
    fn drop(&mut self) {
        // SAFETY: the callers' records are still on the stack.
        unsafe { pg_sys::error_context_stack = self.0 };
    }
}

unsafe extern "C-unwind" fn note_position(position: *mut c_void) {
    // SAFETY: this is the cell that `noting_position` was given, and a message is being built.
    let (position, found) = unsafe { (&*position.cast::<Cell<Option<usize>>>(), geterrposition()) };
    position.set((found > 0).then_some(found as usize));
}

/// Runs `sql` in the current transaction, discards its rows and returns its command tag. If it
/// fails, `position` is the character, from 1, at which the error points.
pub fn run(sql: &str, position: &Cell<Option<usize>>) -> String {
    // SAFETY: each portal is closed within the scratch context that holds its plans.
    let run_all = |sql| unsafe {
        let statements = list::members::<RawStmt>(guard(|| pg_parse_query(sql)));
        statements.fold(String::new(), |_, statement| {
            let portal = open_portal(statement, sql);
            let completion = run_portal(portal, pg_sys::None_Receiver);
            close_portal(portal);
            command_tag(&completion)
        })
    };
    noting_position(position, || in_scratch(sql, run_all))
}

/// The callers' lines of CONTEXT quote their SQL, so they are left out meanwhile.
pub(super) fn noting_position<T>(position: &Cell<Option<usize>>, body: impl FnOnce() -> T) -> T {
    let mut context = pg_sys::ErrorContextCallback {
        previous: ptr::null_mut(),
        callback: Some(note_position),
        arg: ptr::from_ref(position).cast_mut().cast(),
    };
    // SAFETY: the record is taken off the stack before it ends.
    let _callers =
        unsafe { CallersContext((&raw mut pg_sys::error_context_stack).replace(&raw mut context)) };
    body()
}

/// Runs `body` in a memory context for the plans of `sql`, which it gets as a C string there.
pub(super) fn in_scratch<T>(sql: &str, body: impl FnOnce(*const c_char) -> T) -> T {
    let sql = text::to_c(sql);
    // SAFETY: after an error the failed portal still points into the context, so only success
    // deletes it; otherwise it goes with its parent.
    unsafe {
        let scratch = pg_sys::AllocSetContextCreateInternal(
            pg_sys::CurrentMemoryContext,
            c"bucket_fdw statement".as_ptr(),
            pg_sys::ALLOCSET_DEFAULT_MINSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_INITSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_MAXSIZE as usize,
        );
        let result = memory::run_in(scratch, || body(pg_sys::pstrdup(sql.as_ptr())));
        pg_sys::MemoryContextDelete(scratch);
        result
    }
}

/// Plans a statement. This and the next two follow exec_simple_query(); after an error the abort
/// drops portal and snapshot.
///
/// # Safety
/// `statement` must be what the parser made of `sql`.
pub(super) unsafe fn open_portal(statement: *mut RawStmt, sql: *const c_char) -> Portal {
    // SAFETY: passed on to the caller.
    unsafe {
        let node = (*statement).stmt;
        match (*node).type_ {
            NodeTag::T_TransactionStmt => raise(
                Error::unsupported("transaction commands cannot run inside a function")
                    .with_hint("The whole script runs in the caller's transaction."),
            ),
            NodeTag::T_CopyStmt if (*node.cast::<pg_sys::CopyStmt>()).filename.is_null() => raise(
                Error::unsupported("COPY to or from the client cannot run inside a function"),
            ),
            _ => {}
        }
        let tag = pg_sys::CreateCommandTag(node);
        pg_sys::CommandCounterIncrement();
        pg_sys::PushActiveSnapshot(pg_sys::GetTransactionSnapshot());
        let plans = guard(|| {
            let queries =
                pg_analyze_and_rewrite_fixedparams(statement, sql, ptr::null(), 0, ptr::null_mut());
            pg_plan_queries(
                queries,
                sql,
                pg_sys::CURSOR_OPT_PARALLEL_OK as c_int,
                ptr::null_mut(),
            )
        });
        pg_sys::PopActiveSnapshot();

        let portal = pg_sys::CreateNewPortal();
        (*portal).visible = false;
        pg_sys::PortalDefineQuery(portal, ptr::null(), sql, tag, plans, ptr::null_mut());
        guard(|| PortalStart(portal, ptr::null_mut(), 0, ptr::null_mut()));
        portal
    }
}

/// # Safety
/// `portal` must be open, and not have run.
pub(super) unsafe fn run_portal(portal: Portal, receiver: *mut DestReceiver) -> QueryCompletion {
    let mut completion = QueryCompletion::default();
    // SAFETY: passed on to the caller.
    unsafe {
        guard(|| {
            PortalRun(
                portal,
                c_long::MAX,
                false,
                #[cfg(not(feature = "pg18"))]
                true,
                receiver,
                pg_sys::None_Receiver,
                &raw mut completion,
            )
        });
    }
    completion
}

/// # Safety
/// `portal` must be open.
pub(super) unsafe fn close_portal(portal: Portal) {
    // SAFETY: passed on to the caller.
    unsafe {
        guard(|| PortalDrop(portal, false));
        pg_sys::CommandCounterIncrement();
    }
}

fn command_tag(completion: &QueryCompletion) -> String {
    // SAFETY: both look the tag up in a static table.
    unsafe {
        let name =
            CStr::from_ptr(pg_sys::GetCommandTagName(completion.commandTag)).to_string_lossy();
        match (
            pg_sys::command_tag_display_rowcount(completion.commandTag),
            &*name,
        ) {
            (false, _) => name.into_owned(),
            (true, "INSERT") => format!("INSERT 0 {}", completion.nprocessed),
            (true, _) => format!("{name} {}", completion.nprocessed),
        }
    }
}
