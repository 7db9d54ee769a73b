//! Reads expression trees: the columns that they use, and the simple shapes of a condition.

use std::ffi::c_void;
use std::ptr;

use bucket_engine::definition::ColumnType;
use bucket_engine::value::input::Comparison;
use pgrx::pg_sys::{self, NodeTag, Oid};

use super::list;
use crate::pg::catalog::relation::Attribute;
use crate::pg::catalog::types;
use crate::pg::compat;
use crate::pg::runtime::error::boundary;

/// `column operator operand`, where the operand uses no column.
#[derive(Clone, Copy)]
pub struct Operation {
    pub column: usize,
    /// With the column on its left.
    pub operator: Oid,
    pub collation: Oid,
    pub operand: *mut pg_sys::Expr,
    /// The operand is an array, as in `IN`.
    pub is_any: bool,
}

impl Operation {
    /// # Safety
    /// `expression` must be a restriction of one table, and outlive the result.
    pub unsafe fn of(expression: *mut pg_sys::Expr) -> Option<Self> {
        // SAFETY: a node is read as the type that its tag names.
        unsafe {
            let (operator, collation, arguments, is_any) = match (*expression).type_ {
                NodeTag::T_OpExpr => {
                    let node = &*expression.cast::<pg_sys::OpExpr>();
                    (node.opno, node.inputcollid, node.args, false)
                }
                NodeTag::T_ScalarArrayOpExpr => {
                    let node = &*expression.cast::<pg_sys::ScalarArrayOpExpr>();
                    (
                        node.useOr.then_some(node.opno)?,
                        node.inputcollid,
                        node.args,
                        true,
                    )
                }
                _ => return None,
            };
            let [left, right] = list::members::<pg_sys::Expr>(arguments)
                .collect::<Vec<_>>()
                .try_into()
                .ok()?;
            let (column, operator, operand) = match column(left) {
                Some(column) => (column, operator, right),
                None if !is_any => (column(right)?, pg_sys::get_commutator(operator), left),
                None => return None,
            };
            (operator != Oid::INVALID && !pg_sys::contain_var_clause(operand.cast())).then_some(
                Self {
                    column,
                    operator,
                    collation,
                    operand,
                    is_any,
                },
            )
        }
    }

    pub fn operand_type(&self) -> Oid {
        let (mut left, mut right) = (Oid::INVALID, Oid::INVALID);
        // SAFETY: a catalog lookup that fills the two variables.
        unsafe { pg_sys::op_input_types(self.operator, &raw mut left, &raw mut right) };
        right
    }

    /// Only for a built-in operator that orders the column's type as its bytes or its number do.
    pub fn comparison(&self, attribute: &Attribute) -> Option<Comparison> {
        if self.operator.to_u32() >= pg_sys::FirstNormalObjectId {
            return None;
        }
        let (base_type, _) = types::base_type(attribute.type_oid, attribute.typmod);
        // SAFETY: catalog lookups by value; the type cache's entries are never freed.
        unsafe {
            let family =
                (*pg_sys::lookup_type_cache(base_type, pg_sys::TYPECACHE_BTREE_OPFAMILY as i32))
                    .btree_opf;
            let strategy = |operator| pg_sys::get_op_opfamily_strategy(operator, family) as u32;
            let comparison = match strategy(self.operator) {
                pg_sys::BTLessStrategyNumber => Comparison::Less,
                pg_sys::BTLessEqualStrategyNumber => Comparison::LessOrEqual,
                pg_sys::BTEqualStrategyNumber => Comparison::Equal,
                pg_sys::BTGreaterEqualStrategyNumber => Comparison::GreaterOrEqual,
                pg_sys::BTGreaterStrategyNumber => Comparison::Greater,
                _ if strategy(pg_sys::get_negator(self.operator))
                    == pg_sys::BTEqualStrategyNumber =>
                {
                    Comparison::NotEqual
                }
                _ => return None,
            };
            let is_text = matches!(
                attribute.column.ty,
                ColumnType::Text | ColumnType::Varchar { .. } | ColumnType::Char { .. }
            );
            (!is_text || compares_bytes(comparison, self.collation)).then_some(comparison)
        }
    }
}

/// Whether texts compare so under the collation as their bytes do.
pub fn compares_bytes(comparison: Comparison, collation: Oid) -> bool {
    match comparison {
        _ if collation == Oid::INVALID => false,
        // SAFETY: a catalog lookup by value.
        Comparison::Equal | Comparison::NotEqual => unsafe {
            pg_sys::get_collation_isdeterministic(collation)
        },
        _ => compat::orders_by_bytes(collation),
    }
}

/// The place of the column that `expression` is, perhaps relabelled as another type.
///
/// # Safety
/// `expression` must be live.
pub unsafe fn column(mut expression: *mut pg_sys::Expr) -> Option<usize> {
    // SAFETY: a node is read as the type that its tag names.
    unsafe {
        while (*expression).type_ == NodeTag::T_RelabelType {
            expression = (*expression.cast::<pg_sys::RelabelType>()).arg;
        }
        let number = ((*expression).type_ == NodeTag::T_Var)
            .then(|| (*expression.cast::<pg_sys::Var>()).varattno)?;
        usize::try_from(number - 1).ok()
    }
}

/// The place of the column, if `expression` is `column = constant or parameter`.
///
/// # Safety
/// `expression` must be a restriction of one table.
pub unsafe fn equated_column(expression: *mut pg_sys::Expr) -> Option<usize> {
    // SAFETY: passed on to the caller; the rest is a catalog lookup.
    unsafe {
        let operation = Operation::of(expression).filter(|operation| !operation.is_any)?;
        (pg_sys::get_oprrest(operation.operator).to_u32() == pg_sys::F_EQSEL)
            .then_some(operation.column)
    }
}

/// The places of a table's columns in an expression. `None` if the whole row is, or a system column.
///
/// # Safety
/// `node` must be null, an expression or a list of them.
pub unsafe fn columns_of(node: *mut pg_sys::Node, table: pg_sys::Index) -> Option<Vec<usize>> {
    let mut set = ptr::null_mut();
    // SAFETY: passed on to the caller.
    unsafe { pg_sys::pull_varattnos(node, table, &raw mut set) };
    let after = |member: &i32| {
        // SAFETY: the set was just made.
        Some(unsafe { pg_sys::bms_next_member(set, *member) }).filter(|&next| next >= 0)
    };
    std::iter::successors(after(&-1), after)
        .map(|member| usize::try_from(member + pg_sys::FirstLowInvalidHeapAttributeNumber - 1).ok())
        .collect()
}

type Visit<'a> = &'a mut dyn FnMut(*mut pg_sys::Node) -> bool;

/// Whether `visit` is true of any node, in subqueries and their range tables too.
///
/// # Safety
/// `node` must be null, a query, an expression or a list of them.
pub unsafe fn any_node(node: *mut pg_sys::Node, mut visit: Visit) -> bool {
    unsafe extern "C-unwind" fn walk(node: *mut pg_sys::Node, visit: *mut c_void) -> bool {
        // SAFETY: the argument is the one below, and a node is read as the type that its tag names.
        unsafe { boundary(|| step(node, visit)) }
    }
    unsafe fn step(node: *mut pg_sys::Node, visit: *mut c_void) -> bool {
        let entries_too = pg_sys::QTW_EXAMINE_RTES_BEFORE as i32;
        // SAFETY: as above.
        !node.is_null()
            && unsafe {
                (*visit.cast::<Visit>())(node)
                    || match (*node).type_ {
                        NodeTag::T_Query => {
                            pg_sys::query_tree_walker(node.cast(), Some(walk), visit, entries_too)
                        }
                        NodeTag::T_RangeTblEntry => false,
                        _ => pg_sys::expression_tree_walker(node, Some(walk), visit),
                    }
            }
    }
    // SAFETY: passed on to the caller.
    unsafe { step(node, (&raw mut visit).cast()) }
}

/// Whether it calls a volatile function in SQL or a procedural language. Such a one may write, and
/// sees the rows that its statement has stored so far.
///
/// # Safety
/// As for [`any_node`].
pub unsafe fn may_see_rows(node: *mut pg_sys::Node) -> bool {
    unsafe extern "C-unwind" fn is_such(function: Oid, _: *mut c_void) -> bool {
        // SAFETY: a function's catalog row is read while it is held.
        unsafe {
            boundary(|| {
                let row = pg_sys::SearchSysCache1(
                    pg_sys::SysCacheIdentifier::PROCOID as i32,
                    function.into(),
                );
                let function = &*pg_sys::GETSTRUCT(row).cast::<pg_sys::FormData_pg_proc>();
                let (volatility, language) =
                    (function.provolatile as u8, function.prolang.to_u32());
                pg_sys::ReleaseSysCache(row);
                const INTERNAL_OR_C: [u32; 2] = [12, 13];
                volatility == pg_sys::PROVOLATILE_VOLATILE && !INTERNAL_OR_C.contains(&language)
            })
        }
    }
    // SAFETY: passed on to the caller.
    unsafe {
        any_node(node, &mut |node| {
            pg_sys::check_functions_in_node(node, Some(is_such), ptr::null_mut())
        })
    }
}
