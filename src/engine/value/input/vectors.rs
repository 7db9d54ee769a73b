//! Reads a column's cells back as a vector, for an aggregation.

use super::arena::Arena;
use super::numeric::Small;
use super::rows::Cells;
use super::{Decimal, Kind};
use crate::definition::ColumnType;
use crate::value::aggregate::{Value, Values, Vector};
use crate::value::output::Numeric;

/// The `rows` are in order, and each of their cells is a datum or NULL.
pub fn vector<'a>(cells: &Cells, ty: &ColumnType, rows: &[u32], arena: &'a Arena) -> Vector<'a> {
    use ColumnType as T;
    let values = || rows.iter().map(|&row| cells.values[row as usize]);
    let kinds = || rows.iter().map(|&row| cells.kinds[row as usize]);
    let has_nulls = cells.kinds.contains(&Kind::Null);
    let nulls = has_nulls.then(|| kinds().map(|kind| kind == Kind::Null).collect());
    let mut stored = arena.reader();
    let values = match ty {
        T::Numeric(_) => {
            let first = kinds().zip(values()).find(|(kind, _)| *kind != Kind::Null);
            let scale = first.map_or(0, |(_, cell)| Small::unpack(cell).scale);
            let is_narrow = |(kind, cell)| {
                (kind == Kind::Null)
                    | ((kind == Kind::Unbuilt) & (Small::unpack(cell).scale == scale))
            };
            if !kinds().zip(values()).all(is_narrow) {
                return Vector::of_values(kinds().zip(values()).map(|(kind, cell)| match kind {
                    Kind::Null => None,
                    Kind::Unbuilt => Some(Value::Number(Small::unpack(cell).into())),
                    _ => Some(Value::Number(decimal(stored.varlena(cell)))),
                }));
            }
            Values::narrow(
                values().map(|cell| Small::unpack(cell).units).collect(),
                scale,
            )
        }
        T::Float4 => Values::Floats(
            values()
                .map(|cell| f32::from_bits(cell as u32).into())
                .collect(),
        ),
        T::Float8 => Values::Floats(values().map(|cell| f64::from_bits(cell as u64)).collect()),
        T::Uuid | T::Text | T::Varchar { .. } | T::Char { .. } | T::Bytea => {
            let is_uuid = *ty == T::Uuid;
            let content = |(kind, cell)| match kind {
                Kind::Null => &[],
                _ if is_uuid => &stored.at(cell)[..16],
                _ => stored.varlena(cell),
            };
            Values::Bytes(kinds().zip(values()).map(content).collect())
        }
        _ => Values::narrow(values().map(|cell| cell as i64).collect(), 0),
    };
    Vector { values, nulls }
}

fn decimal(content: &[u8]) -> Decimal {
    (Numeric(content).decimal()).expect("the datum was made of a decimal")
}
