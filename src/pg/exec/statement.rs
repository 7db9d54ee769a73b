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
    // SAFETY: this is the cell that `run` was given, and a message is being built.
    let (position, found) = unsafe { (&*position.cast::<Cell<Option<usize>>>(), geterrposition()) };
    position.set((found > 0).then_some(found as usize));
}

/// Runs `sql` in the current transaction, discards its rows and returns its command tag. If it
/// fails, `position` is the character, from 1, at which the error points.
pub fn run(sql: &str, position: &Cell<Option<usize>>) -> String {
    let sql = text::to_c(sql);
    // SAFETY: the scratch context holds the text and the plans. After an error the failed portal
    // still points there, so only success deletes it; otherwise it goes with its parent.
    unsafe {
        // The callers' lines of CONTEXT quote their SQL, so they are left out meanwhile.
        let mut context = pg_sys::ErrorContextCallback {
            previous: ptr::null_mut(),
            callback: Some(note_position),
            arg: ptr::from_ref(position).cast_mut().cast(),
        };
        let _callers = CallersContext(pg_sys::error_context_stack);
        pg_sys::error_context_stack = &raw mut context;
        let scratch = pg_sys::AllocSetContextCreateInternal(
            pg_sys::CurrentMemoryContext,
            c"bucket_fdw statement".as_ptr(),
            pg_sys::ALLOCSET_DEFAULT_MINSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_INITSIZE as usize,
            pg_sys::ALLOCSET_DEFAULT_MAXSIZE as usize,
        );
        let tag = memory::run_in(scratch, || {
            let sql = pg_sys::pstrdup(sql.as_ptr());
            let statements = list::members::<RawStmt>(guard(|| pg_parse_query(sql)));
            statements.fold(String::new(), |_, statement| run_parsed(statement, sql))
        });
        pg_sys::MemoryContextDelete(scratch);
        tag
    }
}

/// # Safety
/// `statement` must be what the parser made of `sql`.
unsafe fn run_parsed(statement: *mut RawStmt, sql: *const c_char) -> String {
    // SAFETY: this follows exec_simple_query(); after an error the abort drops portal and snapshot.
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
        let mut completion = QueryCompletion::default();
        let nowhere = pg_sys::None_Receiver;
        guard(|| {
            PortalStart(portal, ptr::null_mut(), 0, ptr::null_mut());
            PortalRun(
                portal,
                c_long::MAX,
                false,
                #[cfg(not(feature = "pg18"))]
                true,
                nowhere,
                nowhere,
                &raw mut completion,
            );
            PortalDrop(portal, false);
        });
        pg_sys::CommandCounterIncrement();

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
