//! What a file's columns are and hold, and the types that suit those of several files.

use super::blocks::Blocks;
use super::item::Item;
use super::scan::File;
use super::types::{Clock, FileType, Unit};
use crate::Result;

/// How many rows are looked at for what the footer does not tell.
const SAMPLED_ROWS: usize = 64 << 10;

pub struct Survey {
    pub has_rows: bool,
    pub columns: Vec<SurveyedColumn>,
}

pub struct SurveyedColumn {
    pub name: String,
    /// What the file declares.
    pub declared: Content,
    /// `None` if it holds nothing but NULL.
    pub held: Option<Content>,
}

/// The values of a column, in one file or in several.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    ty: FileType,
    /// Why they are text, if the files do not say so.
    pub as_text: Option<AsText>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsText {
    Nanoseconds,
    /// Some timestamps have a zone, and others none.
    MixedClocks,
    MixedTypes,
}

pub fn survey(file: Box<dyn File>) -> Result<Survey> {
    let fields = file.fields().to_vec();
    let known = file.holds_values()?;
    let has_rows = file.has_rows();
    // Most writers count in nanoseconds whether or not they have any.
    let is_open = |&place: &usize| match known[place] {
        None => !fields[place].ty.is_nested() || counts_nanos(&fields[place].ty),
        Some(holds_values) => holds_values && counts_nanos(&fields[place].ty),
    };
    let open = Vec::from_iter((0..fields.len()).filter(is_open));
    let mut holds_values = Vec::from_iter(known.iter().map(|known| *known != Some(false)));
    let mut holds_nanos = vec![false; fields.len()];
    for &place in &open {
        holds_values[place] = known[place].is_some();
    }
    let (mut rows, mut seen) = (
        Blocks::new(file, |place, _| open.binary_search(&place).is_ok())?,
        0,
    );
    while seen < SAMPLED_ROWS
        && let Some(record) = rows.next_record()?
    {
        for (slot, &place) in open.iter().enumerate() {
            let item = record.at(slot);
            holds_values[place] |= !matches!(item, Item::Null);
            holds_nanos[place] |= has_nanos(&item);
        }
        seen += 1;
    }
    let columns = fields.into_iter().enumerate().map(|(place, field)| {
        let declared = Content::of(field.ty);
        let held = match &declared.ty {
            _ if !holds_nanos[place] => declared.clone(),
            FileType::List(_) => Content::text(AsText::Nanoseconds).listed(),
            _ => Content::text(AsText::Nanoseconds),
        };
        SurveyedColumn {
            name: field.name,
            declared,
            held: (has_rows && holds_values[place]).then_some(held),
        }
    });
    Ok(Survey {
        has_rows,
        columns: columns.collect(),
    })
}

/// JSON holds any time, so this looks no deeper than an array's elements.
fn counts_nanos(ty: &FileType) -> bool {
    match ty {
        FileType::List(item) => !item.is_nested() && counts_nanos(item),
        _ => matches!(
            ty,
            FileType::Time(Unit::Nanos)
                | FileType::Timestamp(Unit::Nanos, _)
                | FileType::Timestamp(_, Clock::Int96(_))
        ),
    }
}

fn has_nanos(item: &Item) -> bool {
    match item {
        Item::Time { nanos, .. } | Item::Timestamp { nanos, .. } => *nanos != 0,
        Item::List(items, rows) => rows.clone().any(|row| has_nanos(&items.item(row))),
        _ => false,
    }
}

impl Content {
    fn of(ty: FileType) -> Self {
        Self { ty, as_text: None }
    }

    fn text(why: AsText) -> Self {
        Self {
            ty: FileType::Text,
            as_text: Some(why),
        }
    }

    fn listed(self) -> Self {
        Self {
            ty: FileType::List(Box::new(self.ty)),
            ..self
        }
    }

    pub fn sql_type(&self) -> String {
        self.ty.sql_type()
    }

    /// What holds the values of both, unaltered.
    pub fn widen(self, other: Self) -> Self {
        let wider = widen(&self.ty, &other.ty);
        Self {
            as_text: self.as_text.or(other.as_text).or(wider.as_text),
            ..wider
        }
    }
}

fn widen(one: &FileType, other: &FileType) -> Content {
    let wider = widen_in_order(one, other).or_else(|| widen_in_order(other, one));
    wider.unwrap_or(Content::text(AsText::MixedTypes))
}

fn widen_in_order(one: &FileType, other: &FileType) -> Option<Content> {
    use FileType as F;
    const ANY_NUMBER: FileType = F::Decimal {
        precision: 0,
        scale: 0,
    };
    Some(Content::of(match (one, other) {
        _ if one == other => one.clone(),
        (F::Int { .. }, F::Int { .. }) => match (signed_bits(one)?).max(signed_bits(other)?) {
            bits @ ..=64 => F::signed(bits),
            _ => F::Decimal {
                precision: 20,
                scale: 0,
            },
        },
        (F::Int { .. } | F::Decimal { .. }, F::Decimal { .. }) => {
            digits(one).zip(digits(other)).map_or(ANY_NUMBER, |(a, b)| {
                let scale = a.1.max(b.1);
                F::Decimal {
                    precision: a.0.max(b.0).saturating_add(scale.into()),
                    scale,
                }
            })
        }
        (F::Float16, F::Float4) => F::Float4,
        (F::Float16 | F::Float4, F::Float8) => F::Float8,
        (F::Int { bits: ..=32, .. }, _) if other.is_float() => F::Float8,
        (F::Int { .. } | F::Decimal { .. }, _) if other.is_float() => ANY_NUMBER,
        (F::Time(_), F::Time(_)) => one.clone(),
        // Nothing says in which zone the times without one are.
        (F::Date | F::Timestamp(_, Clock::Wall), F::Timestamp(_, Clock::Instant)) => {
            return Some(Content::text(AsText::MixedClocks));
        }
        (F::Date, &F::Timestamp(unit, _)) => F::Timestamp(unit, Clock::Wall),
        (F::Timestamp(_, Clock::Int96(_)), F::Timestamp(..)) => other.clone(),
        (F::Timestamp(_, a), F::Timestamp(_, b)) if a == b => one.clone(),
        (F::Text | F::Json | F::Uuid | F::UuidText, F::Binary) => F::Binary,
        (F::Json | F::Uuid | F::UuidText, F::Text) => F::Text,
        (F::UuidText, F::Uuid) => F::Uuid,
        (F::List(a), F::List(b)) if !a.is_nested() && !b.is_nested() => {
            return Some(widen(a, b).listed());
        }
        _ if one.is_nested() && (other.is_nested() || *other == F::Json) => F::Json,
        _ => return None,
    }))
}

fn signed_bits(ty: &FileType) -> Option<u8> {
    match *ty {
        FileType::Int { bits, signed } => Some(bits + u8::from(!signed)),
        _ => None,
    }
}

/// How many digits a number may have before the point and after it, if that is known.
fn digits(ty: &FileType) -> Option<(u16, u8)> {
    match *ty {
        FileType::Decimal { precision: 0, .. } => None,
        FileType::Decimal { precision, scale } => {
            Some((precision.saturating_sub(scale.into()), scale))
        }
        _ => Some(((1_u128 << (signed_bits(ty)? - 1)).ilog10() as u16 + 1, 0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use FileType as F;

    #[test]
    fn a_wider_type_holds_the_values_of_both() {
        let unsigned = |bits| F::Int {
            bits,
            signed: false,
        };
        let decimal = |precision, scale| F::Decimal { precision, scale };
        let clock = |clock| F::Timestamp(Unit::Micros, clock);
        let list = |item| F::List(Box::new(item));
        for (one, other, expected) in [
            (F::signed(32), F::signed(64), "bigint"),
            (F::signed(8), unsigned(32), "bigint"),
            (F::signed(8), unsigned(64), "numeric(20,0)"),
            (F::signed(64), decimal(5, 2), "numeric(21,2)"),
            (decimal(10, 1), decimal(5, 4), "numeric(13,4)"),
            (decimal(0, 0), decimal(5, 4), "numeric"),
            (F::signed(32), F::Float4, "double precision"),
            (F::signed(64), F::Float8, "numeric"),
            (F::Date, clock(Clock::Wall), "timestamp"),
            (F::Date, clock(Clock::Instant), "text"),
            (clock(Clock::Wall), clock(Clock::Instant), "text"),
            (F::Text, F::Binary, "bytea"),
            (F::Bool, F::signed(32), "text"),
            (list(F::signed(32)), list(F::signed(64)), "bigint[]"),
            (list(F::Date), F::Struct(Vec::new()), "jsonb"),
            (list(F::Date), F::Date, "text"),
        ] {
            assert_eq!(widen(&one, &other).sql_type(), expected);
            assert_eq!(widen(&other, &one).sql_type(), expected);
        }
    }
}
