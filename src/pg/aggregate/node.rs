//! The executor's node that gives partial states, of the groups and rows of the scan below it.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::{mem, ptr};

use bucket_engine::definition::ColumnType;
use bucket_engine::value::aggregate::Aggregation;
use pgrx::pg_sys::{self, Datum, Expr, ExprState, ForeignScanState, NodeTag, TupleTableSlot};

use super::Aggregating;
use super::partial::{Partial, datum};
use super::split::{Output, Source, Split};
use super::translate::Translator;
use crate::pg::callbacks::scan::{Explain, state};

use crate::pg::catalog::relation::Relation;
use crate::pg::exec::list;
use crate::pg::exec::qual::Qual;
use crate::pg::exec::row::{self, Row};
use crate::pg::runtime::error::{boundary, guard};
use crate::pg::runtime::memory::{self, run_in};
use crate::pg::runtime::wait;

struct Node<S> {
    /// Its target list has the input of each output.
    scan: *mut ForeignScanState,
    outputs: Vec<Output>,
    /// Its scan tuple is a group's row.
    context: *mut pg_sys::ExprContext,
    /// Each expression is prepared once, however many passes there are.
    prepared: HashMap<*mut Expr, Qual>,
    pass: Pass,
    stage: Stage,
    kind: PhantomData<S>,
}

/// What is left for the backend to do with each group.
#[derive(Default)]
struct Pass {
    /// The place in a row and the type of each of its keys.
    keys: Vec<(usize, ColumnType)>,
    conditions: Vec<*mut ExprState>,
    /// For each output, with its input.
    sources: Vec<(Source, *mut ExprState)>,
}

#[derive(Clone, Copy)]
enum Stage {
    New,
    Reading,
    /// A row of the scan's, which follows the groups that are waiting.
    Holding(*mut TupleTableSlot),
    Ended,
}

/// Gives the node callbacks of its own.
///
/// # Safety
/// `node` must be being initialised, from a plan that [`super::plan`] has made.
pub unsafe fn begin<S: Aggregating>(node: *mut ForeignScanState) {
    // SAFETY: the executor has initialised the scan, and all that is made here lives in the query's memory.
    unsafe {
        let (executor, scan) = ((*node).ss.ps.state, (*node).ss.ps.lefttree);
        assert_eq!((*scan).type_, NodeTag::T_ForeignScanState);

        let plan = &*(*node).ss.ps.plan.cast::<pg_sys::ForeignScan>();
        let expressions =
            |entries| list::members::<pg_sys::TargetEntry>(entries).map(|entry| (*entry).expr);
        let pairs = expressions(plan.fdw_scan_tlist).zip(expressions((*(*scan).plan).targetlist));
        let outputs = pairs.map(|(output, input)| Output {
            input,
            partial: ((*output).type_ == NodeTag::T_Aggref)
                .then(|| Partial::of(&*output.cast()).expect("the planner has taken it")),
        });
        let ours = Node::<S> {
            scan: scan.cast(),
            outputs: outputs.collect(),
            context: Qual::context(scan.cast()),
            prepared: HashMap::new(),
            pass: Pass::default(),
            stage: Stage::New,
            kind: PhantomData,
        };
        let routine = pg_sys::FdwRoutine {
            IterateForeignScan: Some(iterate::<S>),
            RecheckForeignScan: Some(recheck::<S>),
            ReScanForeignScan: Some(restart::<S>),
            EndForeignScan: Some(end),
            ExplainForeignScan: Some(explain),
            ..*(*node).fdwroutine
        };
        (*node).fdwroutine = memory::attach((*executor).es_query_cxt, routine);
        (*node).fdw_state = memory::attach((*executor).es_query_cxt, ours).cast();
    }
}

unsafe extern "C-unwind" fn iterate<S: Aggregating>(
    node: *mut ForeignScanState,
) -> *mut TupleTableSlot {
    // SAFETY: the executor has called `begin`, and the slot is the node's own.
    unsafe {
        let slot = (*node).ss.ss_ScanTupleSlot;
        boundary(|| row::refill(slot, |row| state::<Node<S>>(node).next(row)));
        slot
    }
}

/// While a concurrently updated row is checked again, some releases ask this for every row of a
/// node that has no table, even in a subquery.
unsafe extern "C-unwind" fn recheck<S: Aggregating>(
    node: *mut ForeignScanState,
    _: *mut TupleTableSlot,
) -> bool {
    // SAFETY: the executor has called `begin`, and passes the node's own slot.
    unsafe { (*iterate::<S>(node)).tts_flags & pg_sys::TTS_FLAG_EMPTY as u16 == 0 }
}

unsafe extern "C-unwind" fn restart<S: Aggregating>(node: *mut ForeignScanState) {
    // SAFETY: the executor has called `begin`.
    unsafe { state::<Node<S>>(node).stage = Stage::New }
}

extern "C-unwind" fn end(_: *mut ForeignScanState) {}

unsafe extern "C-unwind" fn explain(_: *mut ForeignScanState, output: *mut pg_sys::ExplainState) {
    // SAFETY: PostgreSQL calls this function.
    unsafe { boundary(|| Explain(output).text(c"Aggregate Pushdown", "on helper threads")) }
}

/// The executor calls a node only while it, the scan and their plans are live, which makes each of
/// these methods safe to call from a callback.
impl<S: Aggregating> Node<S> {
    unsafe fn next(&mut self, row: &mut Row) -> bool {
        // SAFETY: see above. The scan's state is borrowed only between its callbacks.
        unsafe {
            loop {
                if matches!(self.stage, Stage::New) {
                    run_in(self.query_memory(), || self.start());
                }
                let scratch = (*self.context).ecxt_per_tuple_memory;
                pg_sys::MemoryContextReset(scratch);
                match (run_in(scratch, || self.take_group(row)), self.stage) {
                    (Some(true), _) => return true,
                    (Some(false), _) => wait::check_for_interrupts(),
                    (None, Stage::Holding(slot)) => {
                        self.stage = Stage::Reading;
                        run_in(scratch, || self.take_row(&Row::of_slot(slot), row));
                        return true;
                    }
                    (None, Stage::Ended) => return false,
                    (None, _) => self.stage = run_in(self.query_memory(), || self.read()),
                }
            }
        }
    }

    unsafe fn query_memory(&self) -> pg_sys::MemoryContext {
        // SAFETY: see above.
        unsafe { (*self.context).ecxt_per_query_memory }
    }

    unsafe fn start(&mut self) {
        // SAFETY: see above.
        unsafe {
            if !(*self.scan).ss.ps.chgParam.is_null() {
                pg_sys::ExecReScan(self.scan.cast());
            }
            state::<S>(self.scan).aggregate(|relation, in_file| self.plan(relation, in_file));
        }
        self.stage = Stage::Reading;
    }

    /// With the values that the parameters have now.
    unsafe fn plan(&mut self, relation: &Relation, in_file: &[bool]) -> Aggregation {
        // SAFETY: see above. The planner has seen to it that the columns are plain.
        unsafe {
            let plan = &*(*self.scan).ss.ps.plan.cast::<pg_sys::Scan>();
            let (conditions, outputs) = (
                Vec::from_iter(list::members(plan.plan.qual)),
                mem::take(&mut self.outputs),
            );
            let mut evaluate = |node| self.prepare(node).value();
            let mut translator = Translator::new(relation, in_file, &mut evaluate);
            let split = Split::new(&mut translator, plan.scanrelid, &conditions, &outputs);
            let keys = split
                .aggregation
                .keys
                .iter()
                .map(|&key| &relation.attributes[key]);
            let source = |(&source, output): (&Source, &Output)| match source {
                Source::Threads(_) => (source, ptr::null_mut()),
                _ => (source, self.prepare(output.input).state),
            };
            self.pass = Pass {
                keys: keys.map(|key| (key.index, key.column.ty.clone())).collect(),
                sources: split.sources.iter().zip(&outputs).map(source).collect(),
                conditions: (split
                    .conditions
                    .iter()
                    .map(|&node| self.prepare(node).state))
                .collect(),
            };
            self.outputs = outputs;
            split.aggregation
        }
    }

    unsafe fn prepare(&mut self, node: *mut Expr) -> &Qual {
        // SAFETY: it is a part of the scan's plan.
        (self.prepared.entry(node))
            .or_insert_with(|| unsafe { Qual::new(self.scan, self.context, node) })
    }

    unsafe fn read(&mut self) -> Stage {
        // SAFETY: this is ExecProcNode(), of a scan that has been restarted if need be.
        unsafe {
            let next = (*self.scan).ss.ps.ExecProcNode.expect("every node has it");
            let (slot, scan) = (guard(|| next(self.scan.cast())), state::<S>(self.scan));
            if !slot.is_null() && (*slot).tts_flags & pg_sys::TTS_FLAG_EMPTY as u16 == 0 {
                scan.release_earlier_groups();
                return Stage::Holding(slot);
            }
            if scan.is_paused() {
                Stage::Reading
            } else {
                Stage::Ended
            }
        }
    }

    /// `inputs` is the scan's virtual tuple.
    unsafe fn take_row(&self, inputs: &Row, row: &mut Row) {
        for (place, output) in self.outputs.iter().enumerate() {
            let input = inputs.get(place);
            // SAFETY: it is the aggregate's argument, and lasts until the scan's next row.
            let partial = |partial: &Partial| unsafe { partial.of_rows(input, 1) };
            row.set(place, output.partial.as_ref().map_or(input, partial));
        }
    }

    /// `None` if no group is waiting, and false for one that fails a condition.
    unsafe fn take_group(&self, row: &mut Row) -> Option<bool> {
        // SAFETY: see above. The group's row has every column that the expressions use.
        unsafe {
            let mut group = None;
            row::refill((*self.context).ecxt_scantuple, |columns| {
                group = state::<S>(self.scan).next_group(columns);
                let keys = group.iter().flat_map(|group| group.keys());
                for (key, (place, ty)) in keys.zip(&self.pass.keys) {
                    columns.set(*place, key.map(|key| datum(key, ty)));
                }
                group.is_some()
            });
            let states = group?.states;
            let holds = |&condition: &_| {
                self.evaluate(condition)
                    .is_some_and(|truth| truth.value() as u8 != 0)
            };
            if !self.pass.conditions.iter().all(holds) {
                return Some(false);
            }
            for (place, (output, &(source, input))) in
                self.outputs.iter().zip(&self.pass.sources).enumerate()
            {
                let value = match (source, &output.partial) {
                    (Source::Threads(at), Some(partial)) => partial.of_state(&states[at]),
                    (Source::Backend(at), Some(partial)) => {
                        partial.of_rows(self.evaluate(input), states[at].count())
                    }
                    _ => self.evaluate(input),
                };
                row.set(place, value);
            }
            Some(true)
        }
    }

    unsafe fn evaluate(&self, expression: *mut ExprState) -> Option<Datum> {
        let mut is_null = false;
        // SAFETY: this is ExecEvalExpr().
        let value = unsafe {
            let function = (*expression).evalfunc.expect("it has been prepared");
            guard(|| function(expression, self.context, &raw mut is_null))
        };
        (!is_null).then_some(value)
    }
}
