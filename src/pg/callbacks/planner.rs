//! The planner's callbacks: estimates, the one path, and the plan.

use std::{iter, ptr};

use pgrx::pg_sys::{self, Oid};

use super::routine::Routine;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::exec::expression::{columns_of, equated_column};
use crate::pg::exec::list;
use crate::pg::runtime::error::boundary;
use crate::pg::{aggregate, compat};

/// What the wrapper can say of a table.
pub struct Estimate {
    /// Used until the table is analyzed.
    pub assumed_rows: f64,
    pub startup_cost: f64,
    /// Besides the executor's own cost of a row.
    pub row_cost: f64,
    /// The places in a row of the columns that hold no value twice.
    pub unique_columns: Vec<usize>,
}

pub trait Planner {
    /// `reader` is given if the table's size is not known, and may be asked for with that role's
    /// credentials. It matters most if the table `is_joined`.
    fn estimate(relation: &Relation, reader: Option<Oid>, is_joined: bool) -> Estimate;
}

impl Routine {
    /// Leaves `IsForeignScanParallelSafe` unset: a safe scan would run whole in every worker.
    pub fn planner<P: Planner>(mut self) -> Self {
        self.0.GetForeignRelSize = Some(size::<P>);
        self.0.GetForeignPaths = Some(paths);
        self.0.GetForeignPlan = Some(plan);
        // The planner asks for the routine before it calls the hook, even for the first table.
        compat::keep_null_tests(self.0.GetForeignPaths);
        self
    }
}

/// Passed from `size` to `paths`.
struct Costs {
    startup: f64,
    total: f64,
}

unsafe extern "C-unwind" fn size<P: Planner>(
    root: *mut pg_sys::PlannerInfo,
    rel: *mut pg_sys::RelOptInfo,
    table: Oid,
) {
    // SAFETY: the planner passes live nodes, and has locked the table.
    unsafe {
        boundary(|| {
            // A partition is never asked, as there may be thousands.
            let reader = ((*rel).tuples < 0.0 && is_base(&*rel)).then(|| match (*rel).userid {
                Oid::INVALID => roles::current_user(),
                owner_of_view => owner_of_view,
            });
            let estimate = P::estimate(
                &Relation::open(table).expect("the table is locked"),
                reader,
                reader.is_some() && is_joined(root),
            );
            if (*rel).tuples < 0.0 {
                (*rel).tuples = estimate.assumed_rows;
            }
            pg_sys::set_baserel_size_estimates(root, rel);
            let fixes_unique_column = |clause: *mut pg_sys::RestrictInfo| {
                equated_column((*clause).clause)
                    .is_some_and(|index| estimate.unique_columns.contains(&index))
            };
            if list::members((*rel).baserestrictinfo).any(fixes_unique_column) {
                (*rel).rows = 1.0;
            }
            let quals = (*rel).baserestrictcost;
            let startup = estimate.startup_cost + quals.startup;
            let row_cost = estimate.row_cost + pg_sys::cpu_tuple_cost + quals.per_tuple;
            let costs = pg_sys::palloc(size_of::<Costs>()).cast::<Costs>();
            costs.write(Costs {
                startup,
                total: startup + row_cost * (*rel).tuples,
            });
            (*rel).fdw_private = costs.cast();
        });
    }
}

fn is_base(rel: &pg_sys::RelOptInfo) -> bool {
    rel.reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL
}

/// Whether the query, or one around it, joins anything.
unsafe fn is_joined(root: *mut pg_sys::PlannerInfo) -> bool {
    // SAFETY: the nodes are the planner's, and a level's array has as many places as it counts.
    unsafe {
        let mut levels = iter::successors(root.as_ref(), |level| level.parent_root.as_ref());
        levels.any(|level| {
            let places = 0..level.simple_rel_array_size as usize;
            let rels = places.filter_map(|place| (*level.simple_rel_array.add(place)).as_ref());
            rels.filter(|rel| is_base(rel)).count() > 1
        })
    }
}

unsafe extern "C-unwind" fn paths(
    root: *mut pg_sys::PlannerInfo,
    rel: *mut pg_sys::RelOptInfo,
    _: Oid,
) {
    // SAFETY: the planner passes live nodes, and has called `size`.
    unsafe {
        boundary(|| {
            let costs = &*(*rel).fdw_private.cast::<Costs>();
            pg_sys::add_path(
                rel,
                compat::foreign_path(root, rel, costs.startup, costs.total).cast(),
            );
        });
    }
}

/// Every clause stays a qual. `fdw_exprs` gets a copy of those that may be tested earlier too,
/// and `fdw_private` the places of the columns that the query uses.
unsafe extern "C-unwind" fn plan(
    root: *mut pg_sys::PlannerInfo,
    rel: *mut pg_sys::RelOptInfo,
    table: Oid,
    path: *mut pg_sys::ForeignPath,
    targets: *mut pg_sys::List,
    clauses: *mut pg_sys::List,
    outer: *mut pg_sys::Plan,
) -> *mut pg_sys::ForeignScan {
    // SAFETY: the planner passes live nodes; `clauses` is a list of RestrictInfo.
    unsafe {
        boundary(|| {
            if (*rel).reloptkind == pg_sys::RelOptKind::RELOPT_UPPER_REL {
                return aggregate::plan(path, targets, outer);
            }
            let nil = ptr::null_mut();
            let mut early = nil;
            for clause in list::members::<pg_sys::RestrictInfo>(clauses) {
                let expression = (*clause).clause.cast();
                if !(*clause).pseudoconstant
                    && pg_sys::restriction_is_securely_promotable(clause, rel)
                    && !pg_sys::contain_volatile_functions(expression)
                    && !pg_sys::contain_subplans(expression)
                {
                    early = pg_sys::lappend(early, pg_sys::copyObjectImpl(expression.cast()));
                }
            }
            let quals = pg_sys::extract_actual_clauses(clauses, false);
            let relation = Relation::open(table).expect("the table is locked");
            let used = used_columns(root, rel, quals, &relation);
            let used =
                (used.into_iter()).fold(nil, |list, index| pg_sys::lappend_int(list, index as i32));
            pg_sys::make_foreignscan(targets, quals, (*rel).relid, early, used, nil, nil, outer)
        })
    }
}

unsafe fn used_columns(
    root: *mut pg_sys::PlannerInfo,
    rel: *mut pg_sys::RelOptInfo,
    quals: *mut pg_sys::List,
    relation: &Relation,
) -> Vec<usize> {
    // SAFETY: the nodes are the planner's, and both lists hold expressions.
    unsafe {
        let expressions = pg_sys::list_concat_copy((*(*rel).reltarget).exprs, quals);
        let named = columns_of(expressions.cast(), (*rel).relid);
        let is_used = |attribute: &&crate::pg::catalog::relation::Attribute| {
            named
                .as_ref()
                .is_none_or(|named| named.contains(&attribute.index))
                || (attribute.column.not_null && compat::may_trust_not_null(root, rel))
        };
        let used = relation.attributes.iter().filter(is_used);
        used.map(|attribute| attribute.index).collect()
    }
}
