//! PostgreSQL's types, described for the engine.

use bucket_engine::definition::{ColumnType, NumericSize};
use pgrx::pg_sys::{self, Oid};

use crate::pg::compat;
use crate::pg::runtime::text;

/// A length word, which the modifiers of strings and numerics count in.
const HEADER_BYTES: i32 = 4;
const FULL_PRECISION: u8 = 6;

pub fn type_name(type_oid: Oid, typmod: i32) -> String {
    // SAFETY: it returns a C string or throws.
    unsafe { text::from_c(pg_sys::format_type_with_typemod(type_oid, typmod)) }
}

/// The type and modifier beneath any domains.
pub fn base_type(type_oid: Oid, mut typmod: i32) -> (Oid, i32) {
    // SAFETY: a catalog lookup by value.
    let base = unsafe { pg_sys::getBaseTypeAndTypmod(type_oid, &raw mut typmod) };
    (base, typmod)
}

/// Whether it holds a string as it is given, or refuses it.
pub fn is_text(type_oid: Oid) -> bool {
    matches!(
        base_type(type_oid, -1).0,
        pg_sys::TEXTOID | pg_sys::VARCHAROID
    )
}

pub fn column_type(type_oid: Oid, typmod: i32) -> ColumnType {
    let (type_oid, typmod) = base_type(type_oid, typmod);
    let size = (typmod >= HEADER_BYTES).then(|| (typmod - HEADER_BYTES) as u32);
    let precision = u8::try_from(typmod).unwrap_or(FULL_PRECISION);
    match type_oid {
        pg_sys::BOOLOID => ColumnType::Bool,
        pg_sys::INT2OID => ColumnType::Int2,
        pg_sys::INT4OID => ColumnType::Int4,
        pg_sys::INT8OID => ColumnType::Int8,
        pg_sys::FLOAT4OID => ColumnType::Float4,
        pg_sys::FLOAT8OID => ColumnType::Float8,
        pg_sys::NUMERICOID => ColumnType::Numeric(size.map(|packed| NumericSize {
            precision: (packed >> 16) as u16,
            // The scale is a signed number of 11 bits.
            scale: ((packed & 0x7FF) as i16 ^ 0x400) - 0x400,
        })),
        pg_sys::DATEOID => ColumnType::Date,
        pg_sys::TIMEOID => ColumnType::Time { precision },
        pg_sys::TIMESTAMPOID => ColumnType::Timestamp { precision },
        pg_sys::TIMESTAMPTZOID => ColumnType::TimestampTz { precision },
        pg_sys::UUIDOID => ColumnType::Uuid,
        pg_sys::TEXTOID => ColumnType::Text,
        pg_sys::VARCHAROID => ColumnType::Varchar { length: size },
        pg_sys::BPCHAROID => ColumnType::Char { length: size },
        pg_sys::BYTEAOID => ColumnType::Bytea,
        pg_sys::JSONOID => ColumnType::Json,
        pg_sys::JSONBOID => ColumnType::Jsonb,
        _ => container_type(type_oid, typmod),
    }
}

fn container_type(type_oid: Oid, typmod: i32) -> ColumnType {
    // SAFETY: catalog lookups by value; the descriptor is a copy in the current context.
    unsafe {
        pg_sys::check_stack_depth();
        let element = pg_sys::get_element_type(type_oid);
        // int2vector and oidvector have elements too, but are not written in braces.
        if element != Oid::INVALID && pg_sys::get_array_type(element) == type_oid {
            return ColumnType::Array {
                element: Box::new(column_type(element, typmod)),
                delimiter: array_delimiter(element),
                plain_oid: (pg_sys::getBaseType(element) == element).then_some(element.to_u32()),
            };
        }
        let range =
            Some(pg_sys::get_multirange_range(type_oid)).filter(|&range| range != Oid::INVALID);
        let bound = pg_sys::get_range_subtype(range.unwrap_or(type_oid));
        if bound != Oid::INVALID && column_type(bound, -1).has_day() {
            return ColumnType::DateRange;
        }
        if pg_sys::get_typtype(type_oid) as u8 != pg_sys::TYPTYPE_COMPOSITE {
            return ColumnType::Other;
        }
        let fields = compat::attributes(pg_sys::lookup_rowtype_tupdesc_copy(type_oid, -1));
        let fields = fields
            .iter()
            .filter(|field| !field.attisdropped)
            .map(|field| {
                let name = text::from_c(field.attname.data.as_ptr());
                (name, column_type(field.atttypid, field.atttypmod))
            });
        ColumnType::Composite(fields.collect())
    }
}

fn array_delimiter(element: Oid) -> u8 {
    let (mut length, mut by_value, mut align, mut delimiter) = (0, false, 0, 0);
    let (mut parameter, mut function) = (Oid::INVALID, Oid::INVALID);
    // SAFETY: a catalog lookup that fills the six variables.
    unsafe {
        pg_sys::get_type_io_data(
            element,
            pg_sys::IOFuncSelector::IOFunc_input,
            &raw mut length,
            &raw mut by_value,
            &raw mut align,
            &raw mut delimiter,
            &raw mut parameter,
            &raw mut function,
        );
    }
    delimiter as u8
}

/// SQL for an operator between two expressions of these types, whatever the search path.
pub fn operation(left: (&str, Oid), operator: Oid, right: (&str, Oid)) -> String {
    let (left_sql, right_sql) = (text::to_c(left.0), text::to_c(right.0));
    // SAFETY: it appends to the buffer, which then holds a C string.
    unsafe {
        let sql = pg_sys::makeStringInfo();
        pg_sys::generate_operator_clause(
            sql,
            left_sql.as_ptr(),
            left.1,
            operator,
            right_sql.as_ptr(),
            right.1,
        );
        text::from_c((*sql).data)
    }
}

/// The type's own `=` and `<`, if it has an order.
pub fn comparisons(type_oid: Oid) -> Option<(Oid, Oid)> {
    let wanted = pg_sys::TYPECACHE_EQ_OPR | pg_sys::TYPECACHE_LT_OPR;
    // SAFETY: a catalog lookup by value; the type cache's entries are never freed.
    let entry = unsafe { &*pg_sys::lookup_type_cache(base_type(type_oid, -1).0, wanted as i32) };
    (entry.eq_opr != Oid::INVALID && entry.lt_opr != Oid::INVALID)
        .then_some((entry.eq_opr, entry.lt_opr))
}
