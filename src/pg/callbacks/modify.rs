//! The callbacks of `INSERT`, `COPY FROM` and tuple routing, and of the changes that are refused.

use std::ffi::{CStr, c_int};
use std::ptr;

use pgrx::pg_sys::{self, CmdType, ModifyTableState, Oid, ResultRelInfo, TupleTableSlot};

use super::routine::Routine;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::compat;
use crate::pg::exec::list;
use crate::pg::exec::outgoing::Slot;
use crate::pg::runtime::error::boundary;
use crate::pg::runtime::{memory, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Insert,
    InsertOnConflict,
    Update,
    Delete,
    Truncate,
}

/// One statement's rows for one foreign table.
pub trait Insertion: Sized {
    /// Raises an error unless the table takes this change.
    fn check(relation: &Relation, change: Change);

    /// `user` chooses the user mapping. Rows are `routed` when they come through a parent.
    fn begin(relation: &Relation, user: Oid, routed: bool) -> Self;

    /// False if the row is left out.
    fn insert(&mut self, row: &Slot) -> bool;

    /// Not called after an error.
    fn end(&mut self);

    /// Labels and values for `EXPLAIN`.
    fn explain(relation: &Relation) -> Vec<(&'static CStr, String)>;
}

impl Routine {
    pub fn modify<I: Insertion>(mut self) -> Self {
        self.0.AddForeignUpdateTargets = Some(add_update_targets::<I>);
        self.0.PlanForeignModify = Some(plan_modify::<I>);
        self.0.BeginForeignModify = Some(begin_modify::<I>);
        self.0.BeginForeignInsert = Some(begin_insert::<I>);
        self.0.ExecForeignInsert = Some(insert::<I>);
        self.0.EndForeignModify = Some(end::<I>);
        self.0.EndForeignInsert = Some(end::<I>);
        self.0.ExplainForeignModify = Some(explain::<I>);
        self.0.ExecForeignTruncate = Some(truncate::<I>);
        self
    }
}

fn change(command: CmdType::Type, on_conflict: pg_sys::OnConflictAction::Type) -> Change {
    match command {
        CmdType::CMD_DELETE => Change::Delete,
        CmdType::CMD_INSERT => insertion(on_conflict),
        _ => Change::Update,
    }
}

fn insertion(on_conflict: pg_sys::OnConflictAction::Type) -> Change {
    match on_conflict {
        pg_sys::OnConflictAction::ONCONFLICT_NONE => Change::Insert,
        _ => Change::InsertOnConflict,
    }
}

/// Refuses before the table's scan is planned, whose own refusal would mislead. A child of the
/// statement's table may yet be excluded, so it waits for [`plan_modify`].
unsafe extern "C-unwind" fn add_update_targets<I: Insertion>(
    root: *mut pg_sys::PlannerInfo,
    index: pg_sys::Index,
    _: *mut pg_sys::RangeTblEntry,
    relation: pg_sys::Relation,
) {
    // SAFETY: the planner passes its own state and an open relation.
    unsafe {
        boundary(|| {
            let query = &*(*root).parse;
            if query.resultRelation == index as c_int {
                let no_conflict = pg_sys::OnConflictAction::ONCONFLICT_NONE;
                I::check(
                    &Relation::describe(relation),
                    change(query.commandType, no_conflict),
                );
            }
        });
    }
}

unsafe extern "C-unwind" fn plan_modify<I: Insertion>(
    root: *mut pg_sys::PlannerInfo,
    plan: *mut pg_sys::ModifyTable,
    index: pg_sys::Index,
    _: c_int,
) -> *mut pg_sys::List {
    // SAFETY: by now the planner has made its array of range table entries, which holds `index`.
    unsafe {
        boundary(|| {
            let entry = *(*root).simple_rte_array.add(index as usize);
            if let Some(relation) = Relation::open((*entry).relid) {
                I::check(
                    &relation,
                    change((*plan).operation, (*plan).onConflictAction),
                );
            }
            ptr::null_mut()
        })
    }
}

unsafe extern "C-unwind" fn begin_modify<I: Insertion>(
    state: *mut ModifyTableState,
    target: *mut ResultRelInfo,
    _: *mut pg_sys::List,
    _: c_int,
    flags: c_int,
) {
    // SAFETY: the arguments are the executor's.
    unsafe {
        // To recheck a row that another session has changed, the executor starts a second copy of
        // every WITH query, and never runs one that writes.
        let is_recheck = !(*(*state).ps.state).es_epq_active.is_null();
        if flags & pg_sys::EXEC_FLAG_EXPLAIN_ONLY as c_int == 0 && !is_recheck {
            begin_insert::<I>(state, target);
        }
    }
}

unsafe extern "C-unwind" fn begin_insert<I: Insertion>(
    state: *mut ModifyTableState,
    target: *mut ResultRelInfo,
) {
    // SAFETY: the arguments are the executor's, whose plan is null for COPY. The insertion lives
    // as long as the query's memory, and so as long as `target`.
    unsafe {
        boundary(|| {
            let executor = (*state).ps.state;
            let relation = Relation::describe((*target).ri_RelationDesc);
            let plan = (*state).ps.plan.cast::<pg_sys::ModifyTable>().as_ref();
            I::check(
                &relation,
                plan.map_or(Change::Insert, |plan| insertion(plan.onConflictAction)),
            );
            let user = match compat::result_check_as_user(target, executor) {
                Oid::INVALID => roles::current_user(),
                view_owner => view_owner,
            };
            let routed = !(*target).ri_RootResultRelInfo.is_null();
            let query_memory = (*executor).es_query_cxt;
            let insertion = memory::run_in(query_memory, || I::begin(&relation, user, routed));
            (*target).ri_FdwState = memory::attach(query_memory, insertion).cast();
        });
    }
}

unsafe extern "C-unwind" fn insert<I: Insertion>(
    _: *mut pg_sys::EState,
    target: *mut ResultRelInfo,
    slot: *mut TupleTableSlot,
    _: *mut TupleTableSlot,
) -> *mut TupleTableSlot {
    // SAFETY: `begin_insert` stored the state, and the slot holds a row of the table.
    let inserted =
        unsafe { boundary(|| (*(*target).ri_FdwState.cast::<I>()).insert(&Slot::new(slot))) };
    if inserted { slot } else { ptr::null_mut() }
}

unsafe extern "C-unwind" fn end<I: Insertion>(_: *mut pg_sys::EState, target: *mut ResultRelInfo) {
    // SAFETY: the state is what `begin_insert` stored, or null if `begin_modify` began nothing.
    unsafe { boundary(|| (*target).ri_FdwState.cast::<I>().as_mut().map(I::end)) };
}

unsafe extern "C-unwind" fn explain<I: Insertion>(
    _: *mut ModifyTableState,
    target: *mut ResultRelInfo,
    _: *mut pg_sys::List,
    _: c_int,
    output: *mut pg_sys::ExplainState,
) {
    // SAFETY: the relation is open, and both texts are C strings.
    unsafe {
        boundary(|| {
            for (label, value) in I::explain(&Relation::describe((*target).ri_RelationDesc)) {
                let value = text::to_c_lossy(&value);
                pg_sys::ExplainPropertyText(label.as_ptr(), value.as_ptr(), output);
            }
        });
    }
}

unsafe extern "C-unwind" fn truncate<I: Insertion>(
    relations: *mut pg_sys::List,
    _: pg_sys::DropBehavior::Type,
    _: bool,
) {
    // SAFETY: the list holds open relations.
    unsafe {
        boundary(|| {
            for relation in list::members(relations) {
                I::check(&Relation::describe(relation), Change::Truncate);
            }
        });
    }
}
