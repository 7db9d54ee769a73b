//! Shares an aggregate's work between the threads and the backend.
//!
//! Whatever the threads cannot compute, they group by the columns of. The backend then computes it
//! once for each group, on a row that has only those columns and the object's.

use bucket_engine::definition::ColumnType;
use bucket_engine::value::aggregate::{Aggregate, Aggregation, Expression, Function};
use bucket_engine::value::input::Comparison;
use pgrx::pg_sys::{self, Expr};

use super::partial::Partial;
use super::translate::{Class, Translator, type_of};
use crate::pg::exec::expression::{columns_of, compares_bytes};

/// A column of the node's result: a key, or an aggregate's partial state.
pub struct Output {
    /// The key or the argument.
    pub input: *mut Expr,
    pub partial: Option<Partial>,
}

/// Where a group gets an output from.
#[derive(Clone, Copy)]
pub enum Source {
    Key,
    /// The state at this place.
    Threads(usize),
    /// The argument is the same in each row, which the state at this place counts.
    Backend(usize),
}

#[derive(Default)]
pub struct Split {
    pub aggregation: Aggregation,
    /// For the backend to test.
    pub conditions: Vec<*mut Expr>,
    /// For each output.
    pub sources: Vec<Source>,
}

impl Split {
    /// # Safety
    /// The expressions must use only plain columns of the table with this place in the range table.
    pub unsafe fn new(
        translator: &mut Translator,
        table: pg_sys::Index,
        conditions: &[*mut Expr],
        outputs: &[Output],
    ) -> Self {
        let (mut split, mut for_backend) = (Self::default(), Vec::new());
        // SAFETY: passed on to the caller.
        unsafe {
            for &condition in conditions {
                match translator.translate(condition) {
                    Some(exact) => split.aggregation.conditions.push(exact),
                    None => split.conditions.push(condition),
                }
            }
            for output in outputs {
                let source = split.source(translator, output);
                if !matches!(source, Source::Threads(_)) {
                    for_backend.push(output.input);
                }
                split.sources.push(source);
                let function = output.partial.as_ref().map(|partial| partial.function);
                split.aggregation.keeps_order |=
                    matches!(function, None | Some(Function::Extreme { .. }))
                        && has_variants(output.input);
            }
            let places = (for_backend.iter().chain(&split.conditions))
                .flat_map(|node| columns_of(node.cast(), table).expect("the columns are plain"));
            split.aggregation.keys = places
                .filter_map(|place| translator.file_column(place))
                .collect();
        }
        split.aggregation.keys.sort_unstable();
        split.aggregation.keys.dedup();
        split
    }

    unsafe fn source(&mut self, translator: &mut Translator, output: &Output) -> Source {
        let Some(partial) = &output.partial else {
            return Source::Key;
        };
        let needs_collation = partial.function != Function::Count
            && Class::of(&partial.ty).is_some_and(Class::is_text)
            && !compares_bytes(Comparison::Less, partial.collation);
        // SAFETY: it is an expression on the table.
        match unsafe { translator.translate(output.input) }.filter(|_| !needs_collation) {
            Some(argument) => Source::Threads(self.place_of(partial.function, argument)),
            None => Source::Backend(self.place_of(Function::Count, Expression::TRUE)),
        }
    }

    fn place_of(&mut self, function: Function, argument: Expression) -> usize {
        let (all, wanted) = (
            &mut self.aggregation.aggregates,
            Aggregate { function, argument },
        );
        all.iter()
            .position(|one| *one == wanted)
            .unwrap_or_else(|| {
                all.push(wanted);
                all.len() - 1
            })
    }
}

/// Whether two of its values may be equal and yet look different.
unsafe fn has_variants(node: *mut Expr) -> bool {
    // SAFETY: it is an expression.
    let (ty, collation) = unsafe { (type_of(node), pg_sys::exprCollation(node.cast())) };
    match Class::of(&ty) {
        _ if matches!(
            ty,
            ColumnType::Numeric(None) | ColumnType::Char { length: None }
        ) =>
        {
            true
        }
        None | Some(Class::Float) => true,
        Some(class) => class.is_text() && !compares_bytes(Comparison::Equal, collation),
    }
}
