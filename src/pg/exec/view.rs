//! Runs a `SELECT` over one foreign table, or a view of one, so that each result names the row
//! that it came from.
//!
//! The scan puts a serial number in each row's `ctid`, which is added to every subquery on the way.

use std::ffi::c_void;
use std::ptr;

use pgrx::pg_sys::{
    self, JoinType, Node, NodeTag, Oid, PlanState, Query, RTEKind, RangeTblEntry, TargetEntry,
};

use super::expression::{any_node, column};
use super::list;
use super::plan::{Field, Running, Statement};
use super::row::Row;
use crate::pg::callbacks::scan::{self, ForeignScan};
use crate::pg::catalog::relation::Relation;
use crate::pg::runtime::error::{boundary, guard};
use crate::pg::runtime::text;

unsafe extern "C-unwind" {
    fn find_inheritance_children(parent: Oid, lock: pg_sys::LOCKMODE) -> *mut pg_sys::List;
}

/// What a view must not have.
type Obstacle = &'static str;

pub struct View {
    statement: Statement,
    pub table: Oid,
    /// For each column, the place of the table's column that it is, if it is just that.
    pub origins: Vec<Option<usize>>,
    /// It reads all of the table before it gives a row, and may read it more than once.
    pub is_joined: bool,
}

impl View {
    /// `is_ours` picks the table out. Gives the rows in the order of their serial numbers.
    pub fn plan(
        source: &Relation,
        fields: &[Field],
        is_ours: fn(Oid) -> bool,
    ) -> Result<Self, Obstacle> {
        let view = Self::plan_ordered(source, fields, is_ours, "")?;
        match view.is_joined {
            true => Self::plan_ordered(
                source,
                fields,
                is_ours,
                &format!("ORDER BY {}", fields.len() + 1),
            ),
            false => Ok(view),
        }
    }

    fn plan_ordered(
        source: &Relation,
        fields: &[Field],
        is_ours: fn(Oid) -> bool,
        order: &str,
    ) -> Result<Self, Obstacle> {
        let names = String::from_iter(
            fields
                .iter()
                .map(|field| text::quote_identifier(&field.name) + ", "),
        );
        let sql = format!(
            "SELECT {names}NULL::pg_catalog.tid FROM ONLY {} {order}",
            source.qualified_name()
        );
        let mut traced = Err("no query");
        // SAFETY: the query is a rewritten SELECT with the columns above, and its plan is whole.
        unsafe {
            let statement = Statement::plan_edited(&sql, None, |query| {
                traced = trace(query, is_ours);
            });
            let (table, origins) = traced?;
            let is_joined = !is_linear((*statement.plans[0]).planTree);
            Ok(Self {
                statement,
                table,
                origins,
                is_joined,
            })
        }
    }

    /// Fails unless the current user may run it.
    pub fn start(&self) -> Started {
        let running = self.statement.start(self.statement.plans[0], 0);
        let mut search = (self.table, ptr::null_mut());
        // SAFETY: the plan has been started, and the walker takes that pair.
        unsafe { find_scan(running.top(), (&raw mut search).cast()) };
        Started {
            running,
            scan: search.1,
            width: self.origins.len(),
        }
    }
}

pub struct Started {
    running: Running,
    /// Null if the planner has seen that no row passes.
    scan: *mut pg_sys::ForeignScanState,
    width: usize,
}

impl Started {
    /// `S` must be what scans the table.
    pub fn scan<S: ForeignScan>(&mut self) -> Option<&mut S> {
        // SAFETY: the node is a started scan of the table, and the plan is not running now.
        (!self.scan.is_null()).then(|| unsafe { scan::state(self.scan) })
    }

    /// If the rows are the scan's own, the place in those of each column.
    pub fn bare_places(&self) -> Option<Vec<usize>> {
        // SAFETY: a scan's plan has a list of target entries.
        unsafe {
            let plan = &*self
                .scan
                .as_ref()
                .filter(|_| self.running.top() == self.scan.cast())?
                .ss
                .ps
                .plan;
            let entries = list::members::<TargetEntry>(plan.targetlist).take(self.width);
            let place = |entry: *mut TargetEntry| {
                column((*entry).expr).filter(|_| (*(*entry).expr).type_ == NodeTag::T_Var)
            };
            entries
                .map(place)
                .collect::<Option<_>>()
                .filter(|_| plan.qual.is_null())
        }
    }

    /// The row lasts until the next call.
    #[inline]
    pub fn next(&mut self) -> Option<(u64, Row<'_>)> {
        let row = self.running.next()?;
        // SAFETY: the value after the columns is a ctid, and never NULL.
        let serial = scan::serial_of(unsafe { *row.values[self.width].cast_mut_ptr() });
        Some((serial, row))
    }

    pub fn finish(self) {
        self.running.finish();
    }
}

unsafe extern "C-unwind" fn find_scan(node: *mut PlanState, search: *mut c_void) -> bool {
    // SAFETY: a node is read as the type that its tag names.
    unsafe {
        boundary(|| {
            let (table, found) = &mut *search.cast::<(Oid, *mut pg_sys::ForeignScanState)>();
            if (*node).type_ == NodeTag::T_ForeignScanState
                && let Some(scanned) = (*node.cast::<pg_sys::ScanState>())
                    .ss_currentRelation
                    .as_ref()
                && scanned.rd_id == *table
            {
                *found = node.cast();
                return true;
            }
            pg_sys::planstate_tree_walker(node, Some(find_scan), search)
        })
    }
}

/// Whether each node hands its one child's rows on as they come.
unsafe fn is_linear(plan: *mut pg_sys::Plan) -> bool {
    // SAFETY: a node is read as the type that its tag names.
    unsafe {
        match plan.as_ref().map(|plan| plan.type_) {
            None | Some(NodeTag::T_ForeignScan) => true,
            Some(NodeTag::T_Result | NodeTag::T_ProjectSet) => is_linear((*plan).lefttree),
            Some(NodeTag::T_SubqueryScan) => {
                is_linear((*plan.cast::<pg_sys::SubqueryScan>()).subplan)
            }
            Some(_) => false,
        }
    }
}

/// Makes the query's last column the table's `ctid`. Returns the table, and the others' origins.
unsafe fn trace(
    query: *mut Query,
    is_ours: fn(Oid) -> bool,
) -> Result<(Oid, Vec<Option<usize>>), Obstacle> {
    // SAFETY: the query has a target list.
    unsafe {
        let table = match tables(query, is_ours)[..] {
            [] => return Err("no bucket_fdw table"),
            [table] => table,
            _ => return Err("more than one scan of a bucket_fdw table"),
        };
        let mut entries = Vec::from_iter(list::members::<TargetEntry>((*query).targetList));
        let last = entries.pop().expect("the ctid has its place");
        (*last).expr = expose(query, is_ours)?.cast();
        Ok((
            table,
            entries
                .iter()
                .map(|&entry| origin(query, (*entry).expr, table))
                .collect(),
        ))
    }
}

/// Each use of such a table, at any depth.
unsafe fn tables(query: *mut Query, is_ours: fn(Oid) -> bool) -> Vec<Oid> {
    let mut found = Vec::new();
    // SAFETY: a node is read as the type that its tag names.
    unsafe {
        any_node(query.cast(), &mut |node| {
            if (*node).type_ == NodeTag::T_RangeTblEntry {
                let entry = &*node.cast::<RangeTblEntry>();
                found.extend(
                    (entry.rtekind == RTEKind::RTE_RELATION && is_ours(entry.relid))
                        .then_some(entry.relid),
                );
            }
            false
        });
    }
    found
}

unsafe fn entry(query: *mut Query, number: i32) -> *mut RangeTblEntry {
    // SAFETY: the number is that of a variable or a reference in this query.
    unsafe { list::members((*query).rtable).nth(number as usize - 1) }.expect("the entry exists")
}

/// The table's `ctid`, as a variable of this query.
unsafe fn expose(
    query: *mut Query,
    is_ours: fn(Oid) -> bool,
) -> Result<*mut pg_sys::Var, Obstacle> {
    // SAFETY: the query is a SELECT that is not planned yet, and ours to change.
    unsafe {
        let q = &*query;
        let obstacles = [
            (
                q.hasAggs
                    || !q.groupClause.is_null()
                    || !q.groupingSets.is_null()
                    || !q.havingQual.is_null(),
                "aggregates",
            ),
            (!q.distinctClause.is_null(), "DISTINCT"),
            (q.hasWindowFuncs, "window functions"),
            (!q.setOperations.is_null(), "UNION, INTERSECT or EXCEPT"),
            (
                !q.limitCount.is_null() || !q.limitOffset.is_null(),
                "LIMIT or OFFSET",
            ),
            (!q.rowMarks.is_null(), "FOR UPDATE or FOR SHARE"),
        ];
        if let Some((_, obstacle)) = obstacles.into_iter().find(|(has, _)| *has) {
            return Err(obstacle);
        }
        let number = find_in_joins(query, q.jointree.cast(), is_ours)?
            .ok_or("the foreign table in WITH, or in a subquery outside FROM")?;
        let from = &mut *entry(query, number);
        let variable =
            |column| pg_sys::makeVar(number, column, pg_sys::TIDOID, -1, Oid::INVALID, 0);
        if from.rtekind == RTEKind::RTE_RELATION {
            let has_children =
                from.inh && !guard(|| find_inheritance_children(from.relid, 0)).is_null();
            return if has_children {
                Err("the foreign table without ONLY, and that has children")
            } else {
                Ok(variable(pg_sys::SelfItemPointerAttributeNumber as i16))
            };
        }
        let is_whole_row = &mut |node: *mut Node| {
            (*node).type_ == NodeTag::T_Var
                && (
                    (*node.cast::<pg_sys::Var>()).varno,
                    (*node.cast::<pg_sys::Var>()).varattno,
                ) == (number, 0)
        };
        if any_node(q.targetList.cast(), is_whole_row) || any_node(q.jointree.cast(), is_whole_row)
        {
            return Err("the whole row of a view or subquery as a value");
        }
        if from.lateral {
            return Err("the foreign table in a LATERAL subquery");
        }
        let (inner, name) = (from.subquery, c"ctid".as_ptr().cast_mut());
        let ctid = expose(inner, is_ours)?;
        // Columns that serve only an ORDER BY come last.
        let (hidden, shown): (Vec<_>, Vec<_>) =
            list::members::<TargetEntry>((*inner).targetList).partition(|&entry| (*entry).resjunk);
        hidden.iter().for_each(|&entry| (*entry).resno += 1);
        let column = shown.len() as i16 + 1;
        let added = pg_sys::makeTargetEntry(ctid.cast(), column, name, false);
        (*inner).targetList =
            pg_sys::list_insert_nth((*inner).targetList, shown.len() as i32, added.cast());
        while list::members::<Node>((*from.eref).colnames).count() < column as usize {
            (*from.eref).colnames =
                pg_sys::lappend((*from.eref).colnames, pg_sys::makeString(name).cast());
        }
        Ok(variable(column))
    }
}

/// The number of the entry below `node` that is the table or holds it.
unsafe fn find_in_joins(
    query: *mut Query,
    node: *mut Node,
    is_ours: fn(Oid) -> bool,
) -> Result<Option<i32>, Obstacle> {
    // SAFETY: a join tree has these three kinds of node.
    unsafe {
        let find = |node| find_in_joins(query, node, is_ours);
        match (*node).type_ {
            NodeTag::T_FromExpr => list::members((*node.cast::<pg_sys::FromExpr>()).fromlist)
                .try_fold(None, |found, item| Ok(found.or(find(item)?))),
            NodeTag::T_JoinExpr => {
                let join = &*node.cast::<pg_sys::JoinExpr>();
                match (find(join.larg)?, find(join.rarg)?, join.jointype) {
                    (Some(_), _, JoinType::JOIN_RIGHT | JoinType::JOIN_FULL)
                    | (_, Some(_), JoinType::JOIN_LEFT | JoinType::JOIN_FULL) => {
                        Err("the foreign table on the nullable side of an outer join")
                    }
                    (left, right, _) => Ok(left.or(right)),
                }
            }
            _ => {
                let number = (*node.cast::<pg_sys::RangeTblRef>()).rtindex;
                let from = &*entry(query, number);
                let holds_it = match from.rtekind {
                    RTEKind::RTE_RELATION => is_ours(from.relid),
                    RTEKind::RTE_SUBQUERY => !tables(from.subquery, is_ours).is_empty(),
                    _ => false,
                };
                Ok(holds_it.then_some(number))
            }
        }
    }
}

unsafe fn origin(
    query: *mut Query,
    mut expression: *mut pg_sys::Expr,
    table: Oid,
) -> Option<usize> {
    // SAFETY: an expression that is a column is a variable of this query, perhaps relabelled.
    unsafe {
        let place = column(expression.as_mut()?)?;
        while (*expression).type_ == NodeTag::T_RelabelType {
            expression = (*expression.cast::<pg_sys::RelabelType>()).arg;
        }
        let variable = Some(&*expression.cast::<pg_sys::Var>()).filter(|it| it.varlevelsup == 0)?;
        let from = &*entry(query, variable.varno);
        match from.rtekind {
            RTEKind::RTE_RELATION => (from.relid == table).then_some(place),
            RTEKind::RTE_JOIN => {
                origin(query, list::members(from.joinaliasvars).nth(place)?, table)
            }
            RTEKind::RTE_SUBQUERY => {
                let inner = list::members::<TargetEntry>((*from.subquery).targetList).nth(place)?;
                origin(from.subquery, (*inner).expr, table)
            }
            _ => None,
        }
    }
}
