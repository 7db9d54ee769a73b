//! Runs a user's query, and hands over each row as the executor makes it.

use std::cell::Cell;
use std::ffi::c_int;

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, DestReceiver, Oid, Portal, RawStmt, TupleDesc, TupleTableSlot};

use super::list;
use super::outgoing::Slot;
use super::statement::{
    close_portal, in_scratch, noting_position, open_portal, pg_parse_query, run_portal,
};
use crate::pg::compat;
use crate::pg::runtime::error::{boundary, guard, raise, rewriting};
use crate::pg::runtime::text;

/// Of a query that is planned, and has not run yet.
pub struct Unread(Portal);

/// `sql` must be one statement that returns rows. Its text is added to no message. What `body`
/// makes in the current memory context, and its temporary files, must end with it.
pub fn with_result<T>(sql: &str, body: impl FnOnce(Unread) -> T) -> T {
    let position = Cell::default();
    let locate = |error: Error| match position.get() {
        Some(at) => error.with_context(format!("the query, at character {at}")),
        None => error,
    };
    let refuse = |message| raise(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
    // SAFETY: the portal is closed within the scratch context that holds its plans.
    unsafe {
        in_scratch(sql, |sql| {
            let open = || {
                let statements = list::members::<RawStmt>(guard(|| pg_parse_query(sql)));
                match Vec::from_iter(statements)[..] {
                    [statement] => open_portal(statement, sql),
                    _ => refuse("the query must be exactly one statement"),
                }
            };
            let portal = rewriting(|| noting_position(&position, open), locate);
            if (*portal).tupDesc.is_null() {
                refuse("the query must be a statement that returns rows");
            }
            let result = body(Unread(portal));
            close_portal(portal);
            result
        })
    }
}

impl Unread {
    /// Each one's name, type and modifier.
    pub fn columns(&self) -> Vec<(String, Oid, i32)> {
        // SAFETY: the portal is open, and has a descriptor.
        unsafe {
            let describe = |it: &pg_sys::FormData_pg_attribute| {
                (
                    text::from_c(it.attname.data.as_ptr()),
                    it.atttypid,
                    it.atttypmod,
                )
            };
            compat::attributes((*self.0).tupDesc)
                .iter()
                .map(describe)
                .collect()
        }
    }

    /// False for a statement that may change data.
    pub fn is_plain_select(&self) -> bool {
        // SAFETY: the portal is open, and has been started.
        unsafe { (*self.0).strategy == pg_sys::PortalStrategy::PORTAL_ONE_SELECT }
    }

    pub fn each_row(self, each: &mut dyn FnMut(&Slot)) {
        // SAFETY: the receiver starts with PostgreSQL's record, and outlives the run.
        unsafe {
            let mut receiver = Receiver {
                base: DestReceiver {
                    receiveSlot: Some(receive),
                    rStartup: Some(start),
                    rShutdown: Some(do_nothing),
                    rDestroy: Some(do_nothing),
                    mydest: pg_sys::CommandDest::DestNone,
                },
                promised: (*self.0).tupDesc,
                each,
            };
            run_portal(self.0, (&raw mut receiver).cast());
        }
    }
}

#[repr(C)]
struct Receiver<'a> {
    base: DestReceiver,
    promised: TupleDesc,
    each: &'a mut dyn FnMut(&Slot),
}

/// A utility statement tells its columns before it runs, and could give others.
unsafe extern "C-unwind" fn start(receiver: *mut DestReceiver, _: c_int, given: TupleDesc) {
    // SAFETY: the receiver is ours, and both descriptors are live.
    unsafe {
        boundary(|| {
            let types = |all| compat::attributes(all).iter().map(|it| it.atttypid);
            if !types(given).eq(types((*receiver.cast::<Receiver>()).promised)) {
                raise(Error::unsupported("the query's result changed its types"));
            }
        });
    }
}

unsafe extern "C-unwind" fn receive(
    slot: *mut TupleTableSlot,
    receiver: *mut DestReceiver,
) -> bool {
    // SAFETY: the receiver is ours, and the slot holds a row.
    unsafe { boundary(|| ((*receiver.cast::<Receiver>()).each)(&Slot::new(slot))) };
    true
}

unsafe extern "C-unwind" fn do_nothing(_: *mut DestReceiver) {}
