//! Turns PostgreSQL's expressions into the helper threads', where those give the very same values.

use bucket_engine::definition::ColumnType;
use bucket_engine::value::aggregate::{Expression, Operator, Pattern};
use bucket_engine::value::input::{Comparison, Scalar, Test};
use pgrx::pg_sys::{self, Datum, Expr, NodeTag, Oid};

use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::types;
use crate::pg::exec::expression::{column, compares_bytes};
use crate::pg::exec::list;
use crate::pg::exec::operand::Operand;
use crate::pg::runtime::text;

/// The threads evaluate by recursion, and check no stack.
const MAX_DEPTH: usize = 200;
/// The finite ones, in days from 2000.
const DATES: std::ops::RangeInclusive<i64> = -2_451_545..=2_145_031_948;

/// Gives the value of an expression that uses no column, or NULL. `None` if it cannot.
pub type Evaluate<'a> = &'a mut dyn FnMut(*mut Expr) -> Option<Option<Datum>>;

pub struct Translator<'a> {
    pub relation: &'a Relation,
    pub in_file: &'a [bool],
    evaluate: Evaluate<'a>,
    depth: usize,
}

/// The types whose values the threads compare with each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Bool,
    Integer,
    Float,
    Numeric,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Uuid,
    Text,
    Char,
    Bytea,
}

impl Class {
    pub fn of(ty: &ColumnType) -> Option<Self> {
        use ColumnType as T;
        Some(match ty {
            T::Bool => Self::Bool,
            T::Int2 | T::Int4 | T::Int8 => Self::Integer,
            T::Float4 | T::Float8 => Self::Float,
            T::Numeric(_) => Self::Numeric,
            T::Date => Self::Date,
            T::Time { .. } => Self::Time,
            T::Timestamp { .. } => Self::Timestamp,
            T::TimestampTz { .. } => Self::TimestampTz,
            T::Uuid => Self::Uuid,
            T::Text | T::Varchar { .. } => Self::Text,
            T::Char { .. } => Self::Char,
            T::Bytea => Self::Bytea,
            _ => return None,
        })
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Char)
    }
}

/// # Safety
/// `node` must be live.
pub unsafe fn type_of(node: *mut Expr) -> ColumnType {
    // SAFETY: passed on to the caller.
    unsafe {
        types::column_type(
            pg_sys::exprType(node.cast()),
            pg_sys::exprTypmod(node.cast()),
        )
    }
}

impl<'a> Translator<'a> {
    pub fn new(relation: &'a Relation, in_file: &'a [bool], evaluate: Evaluate<'a>) -> Self {
        Self {
            relation,
            in_file,
            evaluate,
            depth: 0,
        }
    }

    /// The number of the column at a place, if it is in the file.
    pub fn file_column(&self, place: usize) -> Option<usize> {
        let number = (self.relation.attributes.iter()).position(|one| one.index == place)?;
        self.in_file[number].then_some(number)
    }

    /// # Safety
    /// `node` must be an expression on the table alone, as must those of the methods below.
    pub unsafe fn translate(&mut self, node: *mut Expr) -> Option<Expression> {
        self.depth += 1;
        // SAFETY: passed on to the caller.
        let translated = (self.depth < MAX_DEPTH).then(|| unsafe { self.by_kind(node) });
        self.depth -= 1;
        translated?
    }

    unsafe fn by_kind(&mut self, node: *mut Expr) -> Option<Expression> {
        use Expression as E;
        // SAFETY: a node is read as the type that its tag names.
        unsafe {
            let ty = type_of(node);
            let class = Class::of(&ty)?;
            if is_constant(node) {
                return Some(E::Constant(match self.operand(node)? {
                    // Its scalar has lost the blanks.
                    Some(_) if class == Class::Char => return None,
                    Some(operand) => Some(operand.scalar(&ty)?),
                    None => None,
                }));
            }
            match (*node).type_ {
                NodeTag::T_Var => self.file_column(column(node)?).map(E::Column),
                NodeTag::T_RelabelType => {
                    let inner = (*node.cast::<pg_sys::RelabelType>()).arg;
                    let from = Class::of(&type_of(inner))?;
                    (from == class || from.is_text() && class.is_text()).then_some(())?;
                    self.translate(inner)
                }
                NodeTag::T_FuncExpr => self.cast(&*node.cast(), &ty),
                NodeTag::T_OpExpr => self.operation(&*node.cast(), &ty),
                NodeTag::T_ScalarArrayOpExpr => self.membership(&*node.cast()),
                NodeTag::T_CaseExpr => self.case(&*node.cast()),
                NodeTag::T_BoolExpr => {
                    let node = &*node.cast::<pg_sys::BoolExpr>();
                    let all = list::members(node.args).map(|one| self.translate(one));
                    let mut all: Vec<_> = all.collect::<Option<_>>()?;
                    Some(match node.boolop {
                        pg_sys::BoolExprType::AND_EXPR => E::And(all),
                        pg_sys::BoolExprType::OR_EXPR => E::Or(all),
                        _ => E::Not(all.pop()?.into()),
                    })
                }
                NodeTag::T_NullTest => {
                    let node = &*node.cast::<pg_sys::NullTest>();
                    let test = E::IsNull(self.translate(node.arg)?.into());
                    Some(negated(
                        test,
                        node.nulltesttype != pg_sys::NullTestType::IS_NULL,
                    ))
                }
                NodeTag::T_BooleanTest => {
                    use pg_sys::BoolTestType::*;
                    let node = &*node.cast::<pg_sys::BooleanTest>();
                    let (kind, truth) = (node.booltesttype, self.translate(node.arg)?);
                    let test = match kind {
                        IS_UNKNOWN | IS_NOT_UNKNOWN => E::IsNull(truth.into()),
                        _ => {
                            let holds = negated(truth, matches!(kind, IS_FALSE | IS_NOT_FALSE));
                            E::Case([holds, E::TRUE, E::FALSE].into())
                        }
                    };
                    Some(negated(
                        test,
                        matches!(kind, IS_NOT_TRUE | IS_NOT_FALSE | IS_NOT_UNKNOWN),
                    ))
                }
                _ => None,
            }
        }
    }

    /// It lasts until the next. The inner `None` is NULL.
    unsafe fn operand(&mut self, node: *mut Expr) -> Option<Option<Operand>> {
        // SAFETY: the value has the expression's type.
        unsafe {
            let (type_oid, _) = types::base_type(pg_sys::exprType(node.cast()), -1);
            Some((self.evaluate)(node)?.map(|value| Operand::new(type_oid, value)))
        }
    }

    /// Only between numbers, without rounding a decimal, and from `char` to `text`.
    unsafe fn cast(&mut self, node: &pg_sys::FuncExpr, to: &ColumnType) -> Option<Expression> {
        use ColumnType as T;
        // SAFETY: the arguments are expressions, and the name is a C string.
        unsafe {
            let [argument] = arguments(node.args)?;
            let name = text::from_c(pg_sys::get_func_name(built_in(node.funcid)?));
            let (from, inner) = (type_of(argument), self.translate(argument)?);
            Some(match (name.as_str(), from) {
                ("int2" | "int4" | "int8" | "numeric", from) if from.is_integer() => {
                    fitted(inner, to)
                }
                ("float8", from) if from.is_integer() => Expression::Double(inner.into()),
                ("float8", T::Float4) => inner,
                ("text", T::Char { .. }) => Expression::Trimmed(inner.into()),
                _ => return None,
            })
        }
    }

    unsafe fn operation(&mut self, node: &pg_sys::OpExpr, ty: &ColumnType) -> Option<Expression> {
        // SAFETY: the arguments are expressions.
        unsafe {
            let name = operator_name(node.opno)?;
            if let (Some([only]), "-") = (arguments(node.args), name.as_str()) {
                let factor = match Class::of(ty)? {
                    Class::Float => Scalar::Float(-1.0),
                    _ => Scalar::Int(-1),
                };
                let both = [self.translate(only)?, Expression::Constant(Some(factor))];
                return Some(fitted(
                    Expression::Arithmetic(Operator::Multiply, both.into()),
                    ty,
                ));
            }
            let (both, collation) = (arguments(node.args)?, node.inputcollid);
            match name.as_str() {
                "+" => self.arithmetic(Operator::Add, both, ty),
                "-" => self.arithmetic(Operator::Subtract, both, ty),
                "*" => self.arithmetic(Operator::Multiply, both, ty),
                "~~" | "!~~" => Some(negated(self.like(both, collation)?, name != "~~")),
                _ => self.comparison(node.opno, both, collation),
            }
        }
    }

    unsafe fn arithmetic(
        &mut self,
        operator: Operator,
        both: [*mut Expr; 2],
        ty: &ColumnType,
    ) -> Option<Expression> {
        let is_number = |ty: &ColumnType| ty.is_number() || *ty == ColumnType::Date;
        let [left, right] = both.map(|node| {
            // SAFETY: it is an expression.
            let (ty, operand) = unsafe { (type_of(node), self.translate(node)?) };
            match ty {
                ColumnType::Date => Some(fitted(operand, &ty)),
                _ => is_number(&ty).then_some(operand),
            }
        });
        let result = Expression::Arithmetic(operator, [left?, right?].into());
        is_number(ty).then(|| fitted(result, ty))
    }

    unsafe fn comparison(
        &mut self,
        operator: Oid,
        [left, right]: [*mut Expr; 2],
        collation: Oid,
    ) -> Option<Expression> {
        // SAFETY: both are expressions, and the rest are catalog lookups.
        unsafe {
            if is_constant(left) {
                return self.comparison(pg_sys::get_commutator(operator), [right, left], collation);
            }
            let comparison = comparison_named(&operator_name(operator)?)?;
            let (ty, first) = (type_of(left), self.compared(left, comparison, collation)?);
            let classes = [Class::of(&ty)?, Class::of(&type_of(right))?];
            let is_on_wall = |class| matches!(class, Class::Date | Class::Timestamp);
            let is_fit = classes[0] == classes[1]
                || is_constant(right) && classes.into_iter().all(is_on_wall);
            let (comparison, second) = match is_constant(right) {
                _ if !is_fit => return None,
                true => match self.operand(right)? {
                    Some(operand) => match operand.compared(comparison, &ty)? {
                        Test::Compare(exact, scalar) => (exact, Expression::Constant(Some(scalar))),
                        _ => return None,
                    },
                    None => (comparison, Expression::Constant(None)),
                },

                false => (comparison, self.compared(right, comparison, collation)?),
            };
            Some(Expression::Compare(comparison, [first, second].into()))
        }
    }

    /// One side of a comparison.
    unsafe fn compared(
        &mut self,
        node: *mut Expr,
        comparison: Comparison,
        collation: Oid,
    ) -> Option<Expression> {
        // SAFETY: it is an expression.
        let (class, side) = unsafe { (Class::of(&type_of(node))?, self.translate(node)?) };
        match class {
            _ if class.is_text() && !compares_bytes(comparison, collation) => None,
            Class::Char => Some(Expression::Trimmed(side.into())),
            _ => Some(side),
        }
    }

    /// `IN` and `NOT IN`.
    unsafe fn membership(&mut self, node: &pg_sys::ScalarArrayOpExpr) -> Option<Expression> {
        use Expression as E;
        // SAFETY: the arguments are expressions, and the second is an array.
        unsafe {
            let [left, array] = arguments(node.args)?;
            let expected = if node.useOr { "=" } else { "<>" };
            (operator_name(node.opno)? == expected && is_constant(array)).then_some(())?;
            let side = self.compared(left, Comparison::Equal, node.inputcollid)?;
            let Some(value) = (self.evaluate)(array)? else {
                return Some(E::Constant(None));
            };
            let element = pg_sys::get_base_element_type(pg_sys::exprType(array.cast()));
            let (scalars, has_null) =
                Operand::new(element, value).elements(&type_of(left), usize::MAX)?;
            let found = match (scalars.is_empty(), has_null) {
                (true, false) => E::FALSE,
                (_, false) => side.any_of(scalars),
                (_, true) => E::Or(vec![side.any_of(scalars), E::Constant(None)]),
            };
            Some(negated(found, !node.useOr))
        }
    }

    unsafe fn like(
        &mut self,
        [text, pattern]: [*mut Expr; 2],
        collation: Oid,
    ) -> Option<Expression> {
        // SAFETY: both are expressions, and a pattern for a text is a text.
        unsafe {
            let finds_by_bytes = pg_sys::pg_database_encoding_max_length() == 1
                || pg_sys::GetDatabaseEncoding() == pg_sys::pg_enc::PG_UTF8 as i32;
            let is_fit = finds_by_bytes
                && Class::of(&type_of(text))?.is_text()
                && compares_bytes(Comparison::Equal, collation)
                && is_constant(pattern);
            let text = is_fit.then(|| self.translate(text))??;
            Some(match self.operand(pattern)? {
                Some(pattern) => Expression::Like(text.into(), Pattern::new(&pattern.content())?),
                None => Expression::Constant(None),
            })
        }
    }

    unsafe fn case(&mut self, node: &pg_sys::CaseExpr) -> Option<Expression> {
        // SAFETY: its arguments are its branches.
        unsafe {
            let branches = Vec::from_iter(list::members::<pg_sys::CaseWhen>(node.args));
            (node.arg.is_null() && self.depth + branches.len() < MAX_DEPTH).then_some(())?;
            self.depth += branches.len();
            let otherwise = self.translate(node.defresult);
            let whole = branches.iter().rev().fold(otherwise, |otherwise, &branch| {
                let (when, then) = ((*branch).expr, (*branch).result);
                Some(Expression::Case(
                    [self.translate(when)?, self.translate(then)?, otherwise?].into(),
                ))
            });
            self.depth -= branches.len();
            whole
        }
    }
}

/// Leaves a row to the backend if the type would not hold the value.
fn fitted(value: Expression, ty: &ColumnType) -> Expression {
    let range = match ty {
        ColumnType::Int2 => i16::MIN.into()..=i16::MAX.into(),
        ColumnType::Int4 => i32::MIN.into()..=i32::MAX.into(),
        ColumnType::Int8 => i64::MIN..=i64::MAX,
        ColumnType::Date => DATES,
        ColumnType::Float4 => return Expression::Single(value.into()),
        _ => return value,
    };
    Expression::Within(value.into(), range)
}

fn negated(truth: Expression, is_negated: bool) -> Expression {
    match is_negated {
        true => Expression::Not(truth.into()),
        false => truth,
    }
}

fn comparison_named(name: &str) -> Option<Comparison> {
    Some(match name {
        "<" => Comparison::Less,
        "<=" => Comparison::LessOrEqual,
        "=" => Comparison::Equal,
        "<>" => Comparison::NotEqual,
        ">=" => Comparison::GreaterOrEqual,
        ">" => Comparison::Greater,
        _ => return None,
    })
}

/// A name tells what a function or operator does only if it is PostgreSQL's own.
pub fn built_in(oid: Oid) -> Option<Oid> {
    (1..pg_sys::FirstGenbkiObjectId)
        .contains(&oid.to_u32())
        .then_some(oid)
}

fn operator_name(operator: Oid) -> Option<String> {
    // SAFETY: a built-in operator has a name.
    Some(unsafe { text::from_c(pg_sys::get_opname(built_in(operator)?)) })
}

unsafe fn is_constant(node: *mut Expr) -> bool {
    // SAFETY: it is an expression.
    unsafe { !pg_sys::contain_var_clause(node.cast()) }
}

unsafe fn arguments<const N: usize>(all: *mut pg_sys::List) -> Option<[*mut Expr; N]> {
    // SAFETY: it is a list of expressions.
    Vec::from_iter(unsafe { list::members(all) })
        .try_into()
        .ok()
}
