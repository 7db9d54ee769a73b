//! Makes one row of another: by copying values, assignment casts, and a target's defaults.

use std::ptr;

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, Datum, Expr, NodeTag};

use super::expression::column;
use super::plan::{Field, descriptor};
use super::row::Row;
use crate::pg::catalog::types::type_name;
use crate::pg::runtime::error::{guard, raise};
use crate::pg::runtime::memory::run_in;
use crate::pg::runtime::violation::{Violation, catch_violation};

unsafe extern "C-unwind" {
    fn expression_planner(expression: *mut Expr) -> *mut Expr;
    fn MemoryContextReset(context: pg_sys::MemoryContext);
}

/// It lives in the current memory context.
pub struct Projection {
    /// So many values at the start keep their places.
    unmoved: usize,
    /// From where, and to where.
    copies: Vec<(usize, usize)>,
    constants: Vec<(usize, Option<Datum>)>,
    computed: Vec<(usize, *mut pg_sys::ExprState)>,
    context: *mut pg_sys::ExprContext,
}

impl Projection {
    /// Converts the value at each of `places` to the next field of `to`, as an `INSERT` would.
    pub fn casts(input: &[Field], places: &[usize], to: &[Field]) -> Self {
        let cast = |(&place, to): (&usize, &Field)| {
            let (from, number) = (&input[place], place as i16 + 1);
            // SAFETY: the nodes are made here.
            unsafe {
                let value =
                    pg_sys::makeVar(1, number, from.type_oid, from.typmod, from.collation, 0);
                let cast = pg_sys::coerce_to_target_type(
                    ptr::null_mut(),
                    value.cast(),
                    from.type_oid,
                    to.type_oid,
                    to.typmod,
                    pg_sys::CoercionContext::COERCION_ASSIGNMENT,
                    pg_sys::CoercionForm::COERCE_IMPLICIT_CAST,
                    -1,
                );
                if cast.is_null() {
                    raise(mismatch(from, to));
                }
                pg_sys::assign_expr_collations(ptr::null_mut(), cast);
                guard(|| expression_planner(cast.cast()))
            }
        };
        let casts = Vec::from_iter(places.iter().zip(to).map(cast));
        // SAFETY: the expressions are planned, and over these fields.
        unsafe { Self::new(descriptor(input), casts.into_iter()) }
    }

    /// # Safety
    /// The expressions must be planned, and their variables those of `input`.
    pub(in crate::pg) unsafe fn new(
        input: pg_sys::TupleDesc,
        expressions: impl Iterator<Item = *mut Expr>,
    ) -> Self {
        // SAFETY: passed on to the caller; a node is read as the type that its tag names.
        unsafe {
            let context = pg_sys::CreateStandaloneExprContext();
            (*context).ecxt_scantuple =
                pg_sys::MakeSingleTupleTableSlot(input, &raw const pg_sys::TTSOpsVirtual);

            let mut projection = Self {
                unmoved: 0,
                copies: Vec::new(),
                constants: Vec::new(),
                computed: Vec::new(),
                context,
            };
            for (place, expression) in expressions.enumerate() {
                match column(expression) {
                    Some(from) if from == place && place == projection.unmoved => {
                        projection.unmoved += 1
                    }
                    Some(from) => projection.copies.push((from, place)),
                    None if (*expression).type_ == NodeTag::T_Const => {
                        let constant = &*expression.cast::<pg_sys::Const>();
                        projection.constants.push((
                            place,
                            (!constant.constisnull).then_some(constant.constvalue),
                        ));
                    }

                    None => projection
                        .computed
                        .push((place, pg_sys::ExecInitExpr(expression, ptr::null_mut()))),
                }
            }
            projection
        }
    }

    /// Whether the input's first values are the output.
    pub fn changes_nothing(&self) -> bool {
        self.copies.is_empty() && self.constants.is_empty() && self.computed.is_empty()
    }

    /// What is computed lasts until the next call. A violation comes with the place of its value.
    #[inline]
    pub fn apply(&mut self, input: &Row, output: &mut Row) -> Result<(), (usize, Violation)> {
        output.values[..self.unmoved].copy_from_slice(&input.values[..self.unmoved]);
        output.nulls[..self.unmoved].copy_from_slice(&input.nulls[..self.unmoved]);
        for &(from, to) in &self.copies {
            (output.values[to], output.nulls[to]) = (input.values[from], input.nulls[from]);
        }
        for &(place, value) in &self.constants {
            output.set(place, value);
        }
        if self.computed.is_empty() {
            Ok(())
        } else {
            self.compute(input, output)
        }
    }

    fn compute(&mut self, input: &Row, output: &mut Row) -> Result<(), (usize, Violation)> {
        let (context, mut current) = (self.context, 0);
        // SAFETY: the slot borrows the input's arrays, which expressions only read. This is ExecEvalExpr().
        unsafe {
            let slot = &mut *(*context).ecxt_scantuple;
            // The executor refuses to read beyond it.
            let width = input
                .values
                .len()
                .min((*slot.tts_tupleDescriptor).natts as usize);
            assert!(
                self.computed
                    .last()
                    .is_none_or(|last| last.0 < output.values.len())
            );
            (slot.tts_values, slot.tts_isnull) = (
                input.values.as_ptr().cast_mut(),
                input.nulls.as_ptr().cast_mut(),
            );
            slot.tts_nvalid = width as i16;
            slot.tts_flags &= !(pg_sys::TTS_FLAG_EMPTY as u16);
            let (values, nulls) = (output.values.as_mut_ptr(), output.nulls.as_mut_ptr());
            MemoryContextReset((*context).ecxt_per_tuple_memory);
            run_in((*context).ecxt_per_tuple_memory, || {
                catch_violation(|| {
                    for &(place, state) in &self.computed {
                        (&raw mut current).write_volatile(place);
                        *values.add(place) =
                            (*state).evalfunc.unwrap_unchecked()(state, context, nulls.add(place));
                    }
                })
            })
        }
        .map_err(|violation| (current, violation))
    }
}

fn mismatch(from: &Field, to: &Field) -> Error {
    let (given, wanted) = (type_name(from.type_oid, -1), type_name(to.type_oid, -1));
    let message = format!(
        "column \"{}\" is of type {wanted} but expression is of type {given}",
        to.name
    );
    Error::new(SqlState::DATATYPE_MISMATCH, message)
        .with_hint("Give the source's column that type, or load from a view that casts it.")
}
