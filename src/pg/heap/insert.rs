//! Makes a row ready to be stored: its defaults, its partition, its triggers and its constraints.

use std::ptr;

use pgrx::pg_sys::{self, CmdType, ModifyTableState, ResultRelInfo, TupleTableSlot};

use super::leaf::Leaf;
use super::routes::Routes;
use super::unguarded as pg;
use super::window::Window;
use super::writer::{Shared, Witness};
use crate::pg::exec::list;
use crate::pg::exec::plan::Running;
use crate::pg::exec::projection::Projection;
use crate::pg::exec::row::{self, Row};
use crate::pg::runtime::error::guard;
use crate::pg::runtime::memory::run_in;
use crate::pg::runtime::violation::{Violation, catch_violation};

pub struct Inserter {
    pub running: Running,
    pub modify: *mut ModifyTableState,
    /// In the order of their first rows.
    pub leaves: Vec<Leaf>,
    defaults: Projection,
    routes: Option<Routes>,
    /// Has the columns of the table that the statement names.
    slot: *mut TupleTableSlot,
}

impl Inserter {
    /// `running` is an `INSERT` straight from a scan.
    pub fn new(running: Running) -> Self {
        // SAFETY: the top of such a plan is this node, whose child gives every column of the table.
        unsafe {
            let modify = running.top().cast::<ModifyTableState>();
            let scan = (*modify).ps.lefttree.cast::<pg_sys::ScanState>();
            let columns = (*(*(*modify).rootResultRelInfo).ri_RelationDesc).rd_att;
            let values = Vec::from_iter(
                list::members::<pg_sys::TargetEntry>((*(*scan).ps.plan).targetlist)
                    .map(|entry| (*entry).expr),
            );
            assert!(
                (*scan).ps.type_ == pg_sys::NodeTag::T_NamedTuplestoreScanState
                    && values.len() == (*columns).natts as usize
            );
            Self {
                defaults: Projection::new(
                    (*(*scan).ss_ScanTupleSlot).tts_tupleDescriptor,
                    values.into_iter(),
                ),
                slot: pg_sys::ExecInitExtraTupleSlot(
                    running.executor(),
                    columns,
                    &raw const pg_sys::TTSOpsVirtual,
                ),
                routes: ((*modify).mt_partition_tuple_routing.as_ref()).and_then(|_| {
                    Routes::of((*(*(*modify).rootResultRelInfo).ri_RelationDesc).rd_id)
                }),
                running,
                modify,
                leaves: Vec::new(),
            }
        }
    }

    /// The number of the row's leaf, and the slot that holds it. `None` if a trigger has dropped it.
    #[inline]
    pub fn prepare(
        &mut self,
        serial: u64,
        row: &Row,
        window: &mut Window,
        shared: &mut Shared,
        witness: &mut impl Witness,
    ) -> Result<Option<(usize, *mut TupleTableSlot)>, Violation> {
        shared.blame.set(Some(serial));
        let mut made = Ok(());
        // SAFETY: the slot is ours, and the statement is running.
        unsafe {
            row::refill(self.slot, |own| {
                made = self.defaults.apply(row, own);
                true
            });
            made.map_err(|(_, violation)| violation)?;
            let known =
                (self.routes.as_ref()).and_then(|routes| routes.find(&Row::of_slot(self.slot)));
            let number = match known {
                Some(number) => number,
                None => self.find_leaf(window, shared, witness)?,
            };
            let leaf = &self.leaves[number];
            if leaf.is_plain && !leaf.former.lacks_required_value(self.slot) {
                return Ok(Some((number, self.slot)));
            }
            shared.blame.set(Some(serial));
            Ok(self.examine(leaf)?.map(|slot| (number, slot)))
        }
    }

    #[inline]
    unsafe fn find_leaf(
        &mut self,
        window: &mut Window,
        shared: &mut Shared,
        witness: &mut impl Witness,
    ) -> Result<usize, Violation> {
        // SAFETY: the slot holds a row of the root.
        unsafe {
            let table = self.route()?;
            // The field is only for foreign tables, so it is free to hold the leaf's number.
            let number = match (*table).ri_FdwState.addr().checked_sub(1) {
                Some(number) if (*table).ri_FdwRoutine.is_null() => number,
                _ => self.open_leaf(table, window, shared, witness),
            };
            if let Some(routes) = self
                .routes
                .as_mut()
                .filter(|_| self.leaves[number].is_roots_child)
            {
                routes.note(&Row::of_slot(self.slot), number);
            }
            Ok(number)
        }
    }

    #[inline]
    unsafe fn route(&self) -> Result<*mut ResultRelInfo, Violation> {
        // SAFETY: the slot holds a row of the root.
        unsafe {
            let (root, routing) = (
                (*self.modify).rootResultRelInfo,
                (*self.modify).mt_partition_tuple_routing,
            );
            if routing.is_null() {
                return Ok(root);
            }
            let executor = (*self.modify).ps.state;
            let memory = pg::row_memory(executor);
            if !(*memory).isReset {
                pg::MemoryContextReset(memory);
            }
            catch_violation(|| {
                pg::ExecFindPartition(self.modify, root, routing, self.slot, executor)
            })
        }
    }

    #[cold]
    unsafe fn open_leaf(
        &mut self,
        table: *mut ResultRelInfo,
        window: &mut Window,
        shared: &mut Shared,
        witness: &mut impl Witness,
    ) -> usize {
        // SAFETY: the executor has opened the table.
        unsafe {
            let mut leaf = Leaf::open(self.modify, table, shared);
            leaf.prepare_for_inserts(&shared.manner);
            if leaf.needs_rows_at_once(&shared.manner) {
                window.flush(&mut self.leaves, shared, witness);
            }
            window.fit(&leaf, self.leaves.len(), &shared.manner);
            self.leaves.push(leaf);
            (*table).ri_FdwState = ptr::without_provenance_mut(self.leaves.len());
        }
        self.leaves.len() - 1
    }

    /// This follows ExecInsert().
    #[inline(never)]
    unsafe fn examine(&self, leaf: &Leaf) -> Result<Option<*mut TupleTableSlot>, Violation> {
        // SAFETY: the slot holds a row of the root, and the leaf is the one that it belongs in.
        unsafe {
            let (executor, table) = ((*self.modify).ps.state, leaf.table);
            pg::MemoryContextReset(pg::row_memory(executor));
            let slot = leaf.convert(self.slot);
            (*slot).tts_tableOid = leaf.oid;
            if leaf.has_before_trigger {
                if !guard(|| pg::ExecBRInsertTriggers(executor, table, slot)) {
                    return Ok(None);
                }
                guard(|| pg::deform(slot, leaf.width));
            }
            let is_routed = table != (*self.modify).rootResultRelInfo;
            let may_be_misplaced = leaf.is_partition && (!is_routed || leaf.has_before_trigger);
            let policies = |kind| {
                if !(*table).ri_WithCheckOptions.is_null() {
                    guard(|| pg::ExecWithCheckOptions(kind, table, slot, executor));
                }
            };
            run_in(pg::row_memory(executor), || {
                leaf.generate(slot, CmdType::CMD_INSERT)?;
                policies(pg_sys::WCOKind::WCO_RLS_INSERT_CHECK);
                leaf.check_constraints(slot, may_be_misplaced)?;
                policies(pg_sys::WCOKind::WCO_VIEW_CHECK);
                Ok(Some(slot))
            })
        }
    }
}
