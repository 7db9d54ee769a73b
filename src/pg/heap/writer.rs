//! One statement's inserts and updates, and the triggers that follow them.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use pgrx::pg_sys;

use super::after::AfterTriggers;
use super::insert::Inserter;
use super::parents::Parents;
use super::stored::Stored;
use super::unguarded as pg;
use super::update::{Assignment, Updated, Updater};
use super::window::Window;
use crate::pg::exec::plan::{Running, Statement};
use crate::pg::exec::row::Row;
use crate::pg::runtime::error::{debug, guard};
use crate::pg::runtime::violation::Violation;

/// The serial number of the row that an error now would be about.
pub type Blame = Rc<Cell<Option<u64>>>;

/// Hears what becomes of the rows that have waited in the window.
pub trait Witness {
    fn inserted(&mut self, serial: u64);

    /// Returns any rows that are to be left out with it. None of those has been stored.
    fn refused(&mut self, serial: u64, violation: Violation) -> Option<Range<u64>>;

    /// A row needs a statement of its own, and what has been written must be taken back.
    fn give_up(&mut self) -> !;
}

#[derive(Clone, Default)]
pub struct Manner {
    /// Keys are checked before a row is stored, so that a violation need not fail the statement.
    pub rejects: bool,
    /// Something could tell that a row is not yet in the table when the next is made.
    pub one_by_one: bool,
    /// Then the order of rows shows, and nothing may be left for the end.
    pub has_users_triggers: bool,
    /// Then a parent may be among the rows.
    pub refers_to_itself: bool,
    /// No row has the values of another in these columns, or of one in the table.
    pub distinct_columns: Vec<String>,
}

/// What the inserts and the updates of a statement have in common.
pub(super) struct Shared {
    pub manner: Manner,
    pub blame: Blame,
    pub parents: Parents,
    pub after: AfterTriggers,
}

/// For heap tables, partitioned or not. It must be used and finished in one memory context.
pub struct Writer {
    shared: Shared,
    inserter: Option<(Inserter, Window)>,
    updater: Option<Updater>,
}

impl Writer {
    /// Both statements take their rows from `given`, whose columns the rows here must start with.
    pub fn open(
        insert: Option<&Statement>,
        update: Option<(&Statement, &Assignment)>,
        manner: Manner,
        blame: Blame,
    ) -> Self {
        debug("storing the rows in bulk");
        // SAFETY: `finish` ends the query, or else the abort does.
        unsafe { pg_sys::AfterTriggerBeginQuery() };
        let inserter = insert.map(|insert| Inserter::new(start(insert)));
        let updater = update.map(|(update, assignment)| Updater::new(start(update), assignment));
        // SAFETY: the statements have been started.
        unsafe {
            if let Some(Inserter { modify, .. }) = inserter {
                guard(|| pg::ExecBSInsertTriggers((*modify).ps.state, (*modify).rootResultRelInfo));
            }
            if let Some(Updater { modify, .. }) = updater {
                guard(|| pg::ExecBSUpdateTriggers((*modify).ps.state, (*modify).rootResultRelInfo));
            }
        }
        Self {
            inserter: inserter.map(|inserter| (inserter, Window::new(&manner))),
            updater,
            shared: Shared {
                manner,
                blame,
                parents: Parents::default(),
                after: AfterTriggers::default(),
            },
        }
    }

    /// The witness hears later what became of the row, unless a trigger drops it.
    #[inline]
    pub fn insert(
        &mut self,
        serial: u64,
        row: &Row,
        witness: &mut impl Witness,
    ) -> Result<(), Violation> {
        let (inserter, window) = self.inserter.as_mut().expect("the writer inserts");
        if let Some((leaf, slot)) =
            inserter.prepare(serial, row, window, &mut self.shared, witness)?
        {
            window.push(serial, leaf, slot, &mut inserter.leaves);
            if window.is_full() {
                self.flush(witness);
            }
        }
        Ok(())
    }

    /// Like [`Self::insert`], but finds any violation at once. Unless `is_real`, that is all it does.
    pub fn insert_checked(
        &mut self,
        serial: u64,
        row: &Row,
        is_real: bool,
        witness: &mut impl Witness,
    ) -> Result<(), Violation> {
        let (inserter, window) = self.inserter.as_mut().expect("the writer inserts");
        if window.holds_checked_keys {
            window.flush(&mut inserter.leaves, &mut self.shared, witness);
        }
        if let Some((leaf, slot)) =
            inserter.prepare(serial, row, window, &mut self.shared, witness)?
        {
            // SAFETY: the slot holds a row of that table.
            unsafe { inserter.leaves[leaf].check_keys(slot, None, &mut self.shared.parents) }?;
            if is_real {
                window.push(serial, leaf, slot, &mut inserter.leaves);
            }
        }
        if window.is_full() {
            self.flush(witness);
        }
        Ok(())
    }

    /// Unless `is_real`, it only looks for a violation.
    pub fn update(
        &mut self,
        serial: u64,
        stored: Stored,
        row: &Row,
        is_real: bool,
        witness: &mut impl Witness,
    ) -> Result<Updated, Violation> {
        let updater = self.updater.as_mut().expect("the writer updates");
        let inserter = &mut self.inserter;
        let updated = updater.update(serial, stored, row, is_real, &mut self.shared, |shared| {
            if let Some((inserter, window)) = inserter {
                window.flush(&mut inserter.leaves, shared, witness);
            }
        })?;
        Ok(updated.unwrap_or_else(|| witness.give_up()))
    }

    /// Leaves out the rows with these serial numbers that wait in the window.
    pub fn withdraw(&mut self, serials: Range<u64>) {
        if let Some((_, window)) = &mut self.inserter {
            window.withdraw(serials);
        }
    }

    /// For a place at which the window had better end than in the next few rows.
    pub fn pause(&mut self, witness: &mut impl Witness) {
        if self
            .inserter
            .as_ref()
            .is_some_and(|(_, window)| window.is_half_full())
        {
            self.flush(witness);
        }
    }

    #[inline(never)]
    fn flush(&mut self, witness: &mut impl Witness) {
        let Some((inserter, window)) = &mut self.inserter else {
            return;
        };
        let lacks_parent = window.flush(&mut inserter.leaves, &mut self.shared, witness);
        // Nothing is going to add the parent, so its trigger may as well fail now.
        if lacks_parent && !self.shared.manner.has_users_triggers {
            // SAFETY: the query is ours, and has no transition tables, which only users' triggers have.
            unsafe {
                self.shared
                    .after
                    .fire(inserter.running.executor(), &self.shared.blame);
                pg_sys::AfterTriggerBeginQuery();
            }
        }
    }

    pub fn finish(mut self, witness: &mut impl Witness) {
        self.flush(witness);
        self.shared.blame.set(None);
        let inserter = self.inserter.map(|(inserter, _)| inserter);
        // SAFETY: this follows ExecModifyTable() and ExecutorFinish(), for either statement.
        unsafe {
            let mut executor = std::ptr::null_mut();
            if let Some(Updater { modify, .. }) = self.updater {
                executor = (*modify).ps.state;
                guard(|| {
                    pg::ExecASUpdateTriggers(
                        executor,
                        (*modify).rootResultRelInfo,
                        (*modify).mt_transition_capture,
                    )
                });
            }
            if let Some(Inserter { modify, leaves, .. }) = &inserter {
                let modify = *modify;
                leaves.iter().for_each(|leaf| leaf.close());
                executor = (*modify).ps.state;
                guard(|| {
                    pg::ExecASInsertTriggers(
                        executor,
                        (*modify).rootResultRelInfo,
                        (*modify).mt_transition_capture,
                    )
                });
            }
            self.shared.after.fire(executor, &self.shared.blame);
        }
        self.updater
            .into_iter()
            .for_each(|updater| updater.running.finish());
        inserter
            .into_iter()
            .for_each(|inserter| inserter.running.finish());
    }
}

fn start(statement: &Statement) -> Running {
    let running = statement.start(statement.plans[0], pg_sys::EXEC_FLAG_SKIP_TRIGGERS);
    // SAFETY: the executor is running.
    unsafe {
        let executor = running.executor();
        if (*executor).es_per_tuple_exprcontext.is_null() {
            pg_sys::MakePerTupleExprContext(executor);
        }
    }
    running
}
