//! Offers the planner an aggregate that is begun on the threads, in place of its own.

use std::ffi::{c_int, c_void};
use std::ptr;

use bucket_engine::definition::ColumnType;
use pgrx::pg_sys::{self, Expr, List, NodeTag, Path, PathTarget, PlannerInfo, RelOptInfo};

use super::Aggregating;
use super::partial::Partial;
use super::split::{Output, Split};
use super::translate::Translator;
use crate::pg::catalog::relation::{Attribute, Relation};
use crate::pg::compat;
use crate::pg::exec::expression::{any_node, column, columns_of};
use crate::pg::exec::list;
use crate::pg::runtime::error::{boundary, guard};
use crate::pg::runtime::settings;

/// Grouping by columns that the query does not group by pays only if this many rows share a group.
const LEAST_GROUP_ROWS: f64 = 10.0;
/// If this many mostly have one row each, PostgreSQL takes the rows more quickly than the groups.
const MANY_GROUPS: f64 = 10_000.0;

unsafe extern "C-unwind" {
    fn get_agg_clause_costs(
        root: *mut PlannerInfo,
        split: pg_sys::AggSplit::Type,
        costs: *mut pg_sys::AggClauseCosts,
    );
}

pub unsafe extern "C-unwind" fn add<S: Aggregating>(
    root: *mut PlannerInfo,
    stage: pg_sys::UpperRelationKind::Type,
    table: *mut RelOptInfo,
    grouped: *mut RelOptInfo,
    extra: *mut c_void,
) {
    // SAFETY: the planner passes live nodes, and this `extra` at this stage.
    unsafe {
        boundary(|| {
            if stage == pg_sys::UpperRelationKind::UPPERREL_GROUP_AGG
                && (*table).reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL
                && settings::enable_aggregate_pushdown()
            {
                let extra = &*extra.cast();
                Query {
                    root,
                    table,
                    grouped,
                    extra,
                }
                .add_paths::<S>();
            }
        });
    }
}

/// # Safety
/// `path` must be the one that [`add`] has made, and `scan` the plan of its outer path.
pub unsafe fn plan(
    path: *mut pg_sys::ForeignPath,
    targets: *mut List,
    scan: *mut pg_sys::Plan,
) -> *mut pg_sys::ForeignScan {
    let nil = ptr::null_mut();
    // SAFETY: passed on to the caller.
    unsafe {
        let outputs = pg_sys::make_tlist_from_pathtarget((*path).path.pathtarget);
        pg_sys::make_foreignscan(targets, nil, 0, nil, nil, outputs, nil, scan)
    }
}

/// Its nodes are the planner's, which makes each of its methods safe to call.
struct Query<'a> {
    root: *mut PlannerInfo,
    table: *mut RelOptInfo,
    grouped: *mut RelOptInfo,
    extra: &'a pg_sys::GroupPathExtraData,
}

impl Query<'_> {
    unsafe fn add_paths<S: Aggregating>(&self) -> Option<()> {
        // SAFETY: the nodes are the planner's.
        unsafe {
            let is_shortcut = |path: *mut Path| (*path).type_ == NodeTag::T_MinMaxAggPath;
            let is_possible = self.can(pg_sys::GROUPING_CAN_PARTIAL_AGG)
                && !pg_sys::is_dummy_rel(self.table)
                && !list::members((*self.grouped).pathlist).any(is_shortcut);
            let partials = is_possible.then(|| self.partial_target())?;
            let outputs = list::members((*partials).exprs).map(|node| output(node));
            let outputs: Vec<Output> = outputs.collect::<Option<_>>()?;
            let groups = self.judge::<S>(&outputs)?;

            let inputs = pg_sys::create_empty_pathtarget();
            (outputs.iter()).for_each(|one| pg_sys::add_column_to_pathtarget(inputs, one.input, 0));
            let usual = &*(*self.table).cheapest_total_path;
            let scan =
                compat::foreign_path(self.root, self.table, usual.startup_cost, usual.total_cost);
            (*scan).path.pathtarget = pg_sys::set_pathtarget_cost_width(self.root, inputs);
            let path =
                compat::foreign_upper_path(self.root, self.grouped, partials, groups, scan.cast());
            self.finalize(path.cast());
        }
        Some(())
    }

    fn can(&self, flag: u32) -> bool {
        self.extra.flags & flag as c_int != 0
    }

    /// The keys and partial aggregates, as PostgreSQL has them below a Finalize node.
    unsafe fn partial_target(&self) -> *mut PathTarget {
        // SAFETY: the nodes are the planner's, and each aggregate is copied before it is marked.
        unsafe {
            let (whole, partials) = (
                &*(*self.grouped).reltarget,
                pg_sys::create_empty_pathtarget(),
            );
            let mut others = pg_sys::lappend(ptr::null_mut(), self.extra.havingQual.cast());
            for (at, node) in list::members::<Expr>(whole.exprs).enumerate() {
                let label = if whole.sortgrouprefs.is_null() {
                    0
                } else {
                    *whole.sortgrouprefs.add(at)
                };
                if pg_sys::get_sortgroupref_clause_noerr(label, compat::group_clause(self.root))
                    .is_null()
                {
                    others = pg_sys::lappend(others, node.cast());
                } else {
                    pg_sys::add_column_to_pathtarget(partials, node, label);
                }
            }
            let flags = pg_sys::PVC_INCLUDE_AGGREGATES
                | pg_sys::PVC_RECURSE_WINDOWFUNCS
                | pg_sys::PVC_INCLUDE_PLACEHOLDERS;
            for mut node in
                list::members::<Expr>(pg_sys::pull_var_clause(others.cast(), flags as c_int))
            {
                if (*node).type_ == NodeTag::T_Aggref {
                    node = pg_sys::copyObjectImpl(node.cast()).cast();
                    pg_sys::mark_partial_aggref(
                        node.cast(),
                        pg_sys::AggSplit::AGGSPLIT_INITIAL_SERIAL,
                    );
                }
                pg_sys::add_new_column_to_pathtarget(partials, node);
            }
            pg_sys::set_pathtarget_cost_width(self.root, partials)
        }
    }

    /// How many groups the threads would make, if they can and should.
    unsafe fn judge<S: Aggregating>(&self, outputs: &[Output]) -> Option<f64> {
        // SAFETY: the nodes are the planner's, and it has locked the table.
        unsafe {
            let table = &*self.table;
            let clauses = list::members::<pg_sys::RestrictInfo>(table.baserestrictinfo);
            // A condition that uses no column would put a node of its own above the scan.
            let conditions =
                clauses.map(|clause| (!(*clause).pseudoconstant).then_some((*clause).clause));
            let conditions: Vec<*mut Expr> = conditions.collect::<Option<_>>()?;
            let all =
                to_list((outputs.iter().map(|one| one.input)).chain(conditions.iter().copied()))
                    .cast();
            let mut is_foreign = |node: *mut pg_sys::Node| {
                matches!(
                    (*node).type_,
                    NodeTag::T_PlaceHolderVar | NodeTag::T_GroupingFunc
                )
            };
            if pg_sys::contain_volatile_functions(all)
                || pg_sys::contain_subplans(all)
                || pg_sys::expression_returns_set(all)
                || any_node(all, &mut is_foreign)
            {
                return None;
            }
            let entry = &**(*self.root).simple_rte_array.add(table.relid as usize);
            let relation = Relation::open(entry.relid).expect("the table is locked");
            let in_file = S::columns_in_file(&relation, &columns_of(all, table.relid)?)?;
            // Any value will do for a parameter.
            let mut evaluate = |node: *mut Expr| match (*node).type_ {
                NodeTag::T_Const => {
                    let constant = &*node.cast::<pg_sys::Const>();
                    Some((!constant.constisnull).then_some(constant.constvalue))
                }
                _ => Some(None),
            };
            let mut translator = Translator::new(&relation, &in_file, &mut evaluate);
            let split = Split::new(&mut translator, table.relid, &conditions, outputs);

            let keys = split
                .aggregation
                .keys
                .iter()
                .map(|&key| &relation.attributes[key]);
            let variable = |key: &Attribute| {
                let number = key.index as i16 + 1;
                pg_sys::makeVar(
                    table.relid as _,
                    number,
                    key.type_oid,
                    key.typmod,
                    key.collation,
                    0,
                )
                .cast()
            };
            let grouped_by = Vec::from_iter(
                list::members(self.group_expressions()).filter_map(|key| column(key)),
            );
            let mut doubtful = keys.clone().filter(|key| {
                let is_coarse = matches!(key.column.ty, ColumnType::Bool | ColumnType::Date);
                !is_coarse && !grouped_by.contains(&key.index)
            });
            let (groups, is_known) = self.estimate(to_list(keys.map(variable)), table.rows);
            let pays = match doubtful.next() {
                Some(_) => is_known && groups * LEAST_GROUP_ROWS <= table.rows,
                None => !is_known || groups < MANY_GROUPS.max(table.rows / 2.0),
            };
            pays.then_some(groups)
        }
    }

    unsafe fn group_expressions(&self) -> *mut List {
        // SAFETY: the nodes are the planner's.
        unsafe {
            pg_sys::get_sortgrouplist_exprs(
                (*(*self.root).parse).groupClause,
                self.extra.targetList,
            )
        }
    }

    /// How many groups, and whether statistics say so.
    unsafe fn estimate(&self, keys: *mut List, rows: f64) -> (f64, bool) {
        let mut basis = pg_sys::EstimationInfo::default();
        // SAFETY: the keys are expressions on the table.
        let groups = unsafe {
            pg_sys::estimate_num_groups(self.root, keys, rows, ptr::null_mut(), &raw mut basis)
        };
        (groups, basis.flags & pg_sys::SELFLAG_USED_DEFAULT == 0)
    }

    /// Replaces the planner's own paths, so that a guess at a cost does not decide against the threads.
    unsafe fn finalize(&self, partials: *mut Path) {
        use pg_sys::AggStrategy::{AGG_HASHED, AGG_PLAIN, AGG_SORTED};
        let (root, grouped, split) = (
            self.root,
            self.grouped,
            pg_sys::AggSplit::AGGSPLIT_FINAL_DESERIAL,
        );
        // SAFETY: this follows add_paths_to_grouping_rel().
        unsafe {
            let mut costs = pg_sys::AggClauseCosts::default();
            guard(|| get_agg_clause_costs(root, split, &raw mut costs));
            let (groups, _) = self.estimate(self.group_expressions(), (*self.table).rows);
            let (keys, having) = (compat::group_clause(root), self.extra.havingQual.cast());
            (*grouped).pathlist = ptr::null_mut();
            let add = |input, strategy| {
                let target = (*grouped).reltarget;
                let path = pg_sys::create_agg_path(
                    root, grouped, input, target, strategy, split, keys, having, &costs, groups,
                );
                pg_sys::add_path(grouped, path.cast());
            };

            if self.can(pg_sys::GROUPING_CAN_USE_SORT) {
                let sorted = match (*root).group_pathkeys {
                    order if order.is_null() => partials,
                    order => pg_sys::create_sort_path(root, grouped, partials, order, -1.0).cast(),
                };
                let is_grouped = !(*(*root).parse).groupClause.is_null();
                add(sorted, if is_grouped { AGG_SORTED } else { AGG_PLAIN });
            }
            if self.can(pg_sys::GROUPING_CAN_USE_HASH) {
                add(partials, AGG_HASHED);
            }
        }
    }
}

/// Each aggregate gets one input, which is NULL in the rows that it is to pass over.
unsafe fn output(node: *mut Expr) -> Option<Output> {
    // SAFETY: a node is read as the type that its tag names, and new ones are filled whole.
    unsafe {
        if (*node).type_ != NodeTag::T_Aggref {
            return Some(Output {
                input: node,
                partial: None,
            });
        }
        let aggregate = &*node.cast::<pg_sys::Aggref>();
        let partial = Partial::of(aggregate)?;
        let argument = list::members::<pg_sys::TargetEntry>(aggregate.args).next();
        let mut input = argument.map_or(pg_sys::makeBoolConst(true, false).cast(), |entry| {
            (*entry).expr
        });
        if !aggregate.aggfilter.is_null() {
            let (type_oid, collation) = (
                pg_sys::exprType(input.cast()),
                pg_sys::exprCollation(input.cast()),
            );
            let branch = copied(&pg_sys::CaseWhen {
                xpr: Expr {
                    type_: NodeTag::T_CaseWhen,
                },
                expr: aggregate.aggfilter,
                result: input,
                location: -1,
            });
            input = copied(&pg_sys::CaseExpr {
                xpr: Expr {
                    type_: NodeTag::T_CaseExpr,
                },
                casetype: type_oid,
                casecollid: collation,
                arg: ptr::null_mut(),
                args: to_list([branch].into_iter()),
                defresult: pg_sys::makeNullConst(
                    type_oid,
                    pg_sys::exprTypmod(input.cast()),
                    collation,
                )
                .cast(),
                location: -1,
            });
        }
        Some(Output {
            input,
            partial: Some(partial),
        })
    }
}

/// Into PostgreSQL's memory.
unsafe fn copied<T>(node: &T) -> *mut Expr {
    // SAFETY: the caller passes a whole node.
    unsafe { pg_sys::copyObjectImpl(ptr::from_ref(node).cast()).cast() }
}

fn to_list(nodes: impl Iterator<Item = *mut Expr>) -> *mut List {
    // SAFETY: the list is NIL or the last result.
    nodes.fold(ptr::null_mut(), |all, node| unsafe {
        pg_sys::lappend(all, node.cast())
    })
}
