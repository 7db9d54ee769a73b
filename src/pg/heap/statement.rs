//! What the plan of an `INSERT` or `UPDATE` shows of its table, and an `INSERT` that PostgreSQL runs
//! itself over rows that come one at a time.

use pgrx::pg_sys::{self, CmdType, NodeTag, Oid, PlanState, PlannedStmt, TupleTableSlot};

use super::unguarded as pg;
use crate::pg::compat;
use crate::pg::exec::expression::may_see_rows;
use crate::pg::exec::list;
use crate::pg::exec::plan::Statement;
use crate::pg::runtime::error::{boundary, guard};

/// A statement that no rule has changed.
pub struct Direct {
    /// The one that it writes, which for a view may be the table below.
    pub table: Oid,

    /// A default, a check or a policy may see the rows that were stored before.
    pub sees_rows: bool,
}

impl Statement {
    pub fn direct(&self) -> Option<Direct> {
        let [plan] = self.plans[..] else { return None };
        // SAFETY: a node is read as the type that its tag names, and the planner has locked the table.
        unsafe {
            let PlannedStmt {
                planTree,
                canSetTag,
                commandType,
                rtable,
                subplans,
                ..
            } = *plan;
            let modify = &*planTree
                .as_ref()
                .filter(|top| canSetTag && top.type_ == NodeTag::T_ModifyTable)
                .map(std::ptr::from_ref)?
                .cast::<pg_sys::ModifyTable>();
            let scan = &*modify.plan.lefttree;
            let is_plain = scan.type_ == NodeTag::T_NamedTuplestoreScan
                && scan.qual.is_null()
                && modify.onConflictAction == pg_sys::OnConflictAction::ONCONFLICT_NONE
                && modify.returningLists.is_null();
            if commandType == CmdType::CMD_INSERT && !is_plain {
                return None;
            }
            let table = (*list::members::<pg_sys::RangeTblEntry>(rtable)
                .nth(modify.nominalRelation as usize - 1)?)
            .relid;
            let open = pg_sys::relation_open(table, pg_sys::NoLock as i32);
            let checks = compat::enforced_checks(open);
            pg_sys::relation_close(open, pg_sys::NoLock as i32);
            let mut expressions = checks
                .into_iter()
                .map(|(_, check)| check)
                .chain([scan.targetlist.cast(), modify.withCheckOptionLists.cast()]);
            Some(Direct {
                table,

                sees_rows: !subplans.is_null() || expressions.any(|node| may_see_rows(node)),
            })
        }
    }

    /// Whether rules have left nothing of it.
    pub fn does_nothing(&self) -> bool {
        self.plans.is_empty()
    }

    /// Runs a direct `INSERT`. Before each row, `refill` is told how many the table has taken so
    /// far, and puts the next among the given ones, if there is one.
    pub fn execute_fed(&self, mut refill: &mut dyn FnMut(u64)) {
        let running = self.start(self.plans[0], 0);
        // SAFETY: that kind of scan has no use for the field, and the feed outlives the run.
        unsafe {
            let scan = (*running.top()).lefttree.cast::<pg_sys::ScanState>();
            let mut feed = Feed {
                refill: &mut refill,
                scan: (*scan).ps.ExecProcNodeReal,
            };
            (*scan).ss_currentScanDesc = (&raw mut feed).cast();
            (*scan).ps.ExecProcNodeReal = Some(next_row);
            running.run();
        }
    }
}

struct Feed<'a> {
    refill: &'a mut dyn FnMut(u64),
    scan: pg_sys::ExecProcNodeMtd,
}

unsafe extern "C-unwind" fn next_row(node: *mut PlanState) -> *mut TupleTableSlot {
    // SAFETY: the node is the one that `execute_fed` has changed.
    unsafe {
        let (feed, executor) = (
            &mut *(*node.cast::<pg_sys::ScanState>())
                .ss_currentScanDesc
                .cast::<Feed>(),
            &*(*node).state,
        );
        boundary(|| {
            // A foreign table that takes batches counts its rows only when it sends them.
            let batching =
                list::members::<pg_sys::ResultRelInfo>(executor.es_insert_pending_result_relations);
            let waiting: u64 = batching.map(|table| (*table).ri_NumSlots as u64).sum();
            (feed.refill)(executor.es_processed + waiting);
        });
        feed.scan.unwrap_unchecked()(node)
    }
}

/// Runs `body` with the table open, and on request its partitions and children, so that no function
/// of a user's can alter them meanwhile.
pub fn holding<T>(table: Oid, with_parts: bool, body: impl FnOnce() -> T) -> T {
    const LOCK: i32 = pg_sys::AccessShareLock as i32;
    // SAFETY: the tables are locked. After an error the abort closes them.
    unsafe {
        let tables = match with_parts {
            true => guard(|| pg::find_all_inheritors(table, LOCK, std::ptr::null_mut())),
            false => pg_sys::lappend_oid(std::ptr::null_mut(), table),
        };
        let open = |place| {
            pg_sys::relation_open(
                (*(*tables).elements.add(place)).oid_value,
                pg_sys::NoLock as i32,
            )
        };
        let open = Vec::from_iter((0..(*tables).length as usize).map(open));
        let result = body();
        open.into_iter()
            .for_each(|table| pg_sys::relation_close(table, pg_sys::NoLock as i32));
        result
    }
}
