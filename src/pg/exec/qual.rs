//! A scan's conditions, for testing them before the executor does.

use bucket_engine::value::input::{Comparison, Test};
use pgrx::pg_sys::{self, Datum, NodeTag};

use super::expression::{Operation, column, columns_of};
use super::list;
use super::operand::Operand;
use super::row::{self, Row};
use crate::pg::catalog::relation::Attribute;
use crate::pg::runtime::error::guard;
use crate::pg::runtime::{memory, text, transaction};

unsafe extern "C-unwind" {
    fn ExecSetParamPlanMulti(
        parameters: *const pg_sys::Bitmapset,
        context: *mut pg_sys::ExprContext,
    );
}

/// A condition with no volatile function, which row security allows to be tested first. It is
/// valid as long as its scan node.
pub struct Qual {
    expression: *mut pg_sys::Expr,
    pub(in crate::pg) state: *mut pg_sys::ExprState,
    /// Present if the condition is `column operator operand`.
    operation: Option<(Operation, *mut pg_sys::ExprState)>,
    columns: Option<Vec<usize>>,
    /// The parameters that other nodes of the plan set.
    parameters: *mut pg_sys::Bitmapset,
    context: *mut pg_sys::ExprContext,
}

impl Qual {
    /// The conditions in a plan's `fdw_exprs`.
    ///
    /// # Safety
    /// `node` must be a scan that is being initialised.
    pub(in crate::pg) unsafe fn of_scan(node: *mut pg_sys::ForeignScanState) -> Vec<Self> {
        // SAFETY: all that is made here lives in the query's memory, as the node does.
        unsafe {
            let (plan, context) = (
                (*node).ss.ps.plan.cast::<pg_sys::ForeignScan>(),
                Self::context(node),
            );
            let qual = |expression| Self::new(node, context, expression);
            list::members((*plan).fdw_exprs).map(qual).collect()
        }
    }

    /// One with an empty row of the scan's table.
    ///
    /// # Safety
    /// `node` must be a scan that has its slot.
    pub(in crate::pg) unsafe fn context(
        node: *mut pg_sys::ForeignScanState,
    ) -> *mut pg_sys::ExprContext {
        // SAFETY: passed on to the caller.
        unsafe {
            let (estate, descriptor) = (
                (*node).ss.ps.state,
                (*(*node).ss.ss_ScanTupleSlot).tts_tupleDescriptor,
            );
            let context = pg_sys::CreateExprContext(estate);
            (*context).ecxt_scantuple = pg_sys::ExecInitExtraTupleSlot(
                estate,
                descriptor,
                &raw const pg_sys::TTSOpsVirtual,
            );
            context
        }
    }

    /// # Safety
    /// The expression must be a part of the node's plan, and the query's memory the current one.
    pub(in crate::pg) unsafe fn new(
        node: *mut pg_sys::ForeignScanState,
        context: *mut pg_sys::ExprContext,
        expression: *mut pg_sys::Expr,
    ) -> Self {
        // SAFETY: passed on to the caller.
        unsafe {
            let plan = (*node).ss.ps.plan.cast::<pg_sys::Scan>();
            let prepare = |expression| pg_sys::ExecInitExpr(expression, node.cast());
            Self {
                expression,
                state: prepare(expression),
                operation: Operation::of(expression)
                    .map(|operation| (operation, prepare(operation.operand))),
                columns: columns_of(expression.cast(), (*plan).scanrelid),
                parameters: pg_sys::bms_intersect(
                    pg_sys::pull_paramids(expression),
                    (*plan).plan.allParam,
                ),
                context,
            }
        }
    }

    /// Of an expression that uses no column, as [`Self::evaluate`] gives it.
    pub(in crate::pg) fn value(&self) -> Option<Option<Datum>> {
        self.evaluate(self.state)
    }

    /// The places of the columns that it uses. `None` for the whole row or a system column.
    pub fn columns(&self) -> Option<&[usize]> {
        self.columns.as_deref()
    }

    /// Whether it may mean something else after a rescan.
    pub fn varies(&self) -> bool {
        !self.parameters.is_null()
    }

    /// Whether it may hold for a row that `fill` gives the condition's columns.
    pub fn may_hold(&self, fill: impl FnOnce(&mut Row)) -> bool {
        // SAFETY: the slot is this scan's own.
        unsafe {
            row::refill((*self.context).ecxt_scantuple, |row| {
                fill(row);
                true
            });
        }
        self.evaluate(self.state)
            .is_none_or(|result| result.is_some_and(|truth| truth.value() as u8 != 0))
    }

    /// The condition as helper threads can test it on `attribute`, with its parameters' values of now.
    pub fn test(&self, attribute: &Attribute) -> Option<Test> {
        // SAFETY: the expression is live, and the operand's value has the operator's right type.
        unsafe {
            if (*self.expression).type_ == NodeTag::T_NullTest {
                let node = &*self.expression.cast::<pg_sys::NullTest>();
                let test = match node.nulltesttype {
                    pg_sys::NullTestType::IS_NULL => Test::IsNull,
                    _ => Test::IsNotNull,
                };
                return (!node.argisrow && column(node.arg) == Some(attribute.index))
                    .then_some(test);
            }
            let (operation, state) = self
                .operation
                .filter(|(operation, _)| operation.column == attribute.index)?;
            let comparison = operation.comparison(attribute)?;
            if operation.is_any && comparison != Comparison::Equal {
                return None;
            }
            let Some(value) = self.evaluate(state)? else {
                return Some(Test::AnyOf(Vec::new()));
            };
            let operand = Operand::new(operation.operand_type(), value);
            memory::run_in((*self.context).ecxt_per_tuple_memory, || {
                match operation.is_any {
                    true => operand.any_of(&attribute.column.ty),
                    false => operand.compared(comparison, &attribute.column.ty),
                }
            })
        }
    }

    /// What a text in `attribute` must start with, under `LIKE` or `^@`.
    pub fn required_prefix(&self, attribute: &Attribute) -> Option<String> {
        let (operation, state) = self
            .operation
            .filter(|(operation, _)| operation.column == attribute.index && !operation.is_any)?;
        // SAFETY: catalog lookups by value; both functions take a text on their right.
        let (function, pattern) = unsafe {
            let function = pg_sys::get_opcode(operation.operator).to_u32();
            if !matches!(function, pg_sys::F_TEXTLIKE | pg_sys::F_STARTS_WITH)
                || !pg_sys::get_collation_isdeterministic(operation.collation)
            {
                return None;
            }
            (
                function,
                text::from_database(
                    &Operand::new(pg_sys::TEXTOID, self.evaluate(state)??).content(),
                ),
            )
        };
        if function == pg_sys::F_STARTS_WITH {
            return Some(pattern);
        }
        let mut characters = pattern.chars();
        let literal = std::iter::from_fn(|| match characters.next()? {
            '%' | '_' => None,
            '\\' => characters.next(),
            plain => Some(plain),
        });
        Some(literal.collect())
    }

    /// A value or NULL, which lives until the next evaluation. `None` after a data exception: that
    /// is left for the executor to meet, which it does only if a row gets that far.
    fn evaluate(&self, state: *mut pg_sys::ExprState) -> Option<Option<Datum>> {
        // SAFETY: this is ExecEvalExprSwitchContext(), on one of this condition's own states.
        unsafe {
            // A subquery must not start in a subtransaction, which would own its resources.
            guard(|| ExecSetParamPlanMulti(self.parameters, self.context));
            let (function, scratch) = ((*state).evalfunc?, (*self.context).ecxt_per_tuple_memory);
            pg_sys::MemoryContextReset(scratch);
            let run = || {
                let mut is_null = false;
                let value = memory::run_in(scratch, || {
                    guard(|| function(state, self.context, &raw mut is_null))
                });
                (!is_null).then_some(value)
            };
            let cannot_fail = matches!((*(*state).expr).type_, NodeTag::T_Const | NodeTag::T_Param);
            if cannot_fail || !transaction::can_attempt() {
                return Some(run());
            }
            transaction::attempt(run)
                .map(Some)
                .unwrap_or_else(|failure| match failure.to_error() {
                    Some(error) if error.sqlstate.0.starts_with(b"22") => None,
                    _ => failure.resume(),
                })
        }
    }
}
