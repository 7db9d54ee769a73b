//! What a file's statistics say, as far as they can be trusted.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::actions::Add;
use crate::format::columnar::types::FileType;
use crate::format::lake::prune::{Known, after_prefix};
use crate::format::lake::schema::Member;
use crate::format::lake::value::Value;

/// Some writers pass a decimal through a double, which keeps fewer digits than this for sure.
const EXACT_DIGITS: u16 = 15;

type ByColumn<'a> = Option<HashMap<Cow<'a, str>, &'a RawValue>>;

/// Damaged ones tell nothing.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statistics<'a> {
    num_records: Option<u64>,
    #[serde(borrow)]
    min_values: ByColumn<'a>,
    #[serde(borrow)]
    max_values: ByColumn<'a>,
    #[serde(borrow)]
    null_count: ByColumn<'a>,
}

fn json(add: &Add) -> Option<&str> {
    (add.stats.as_deref()).or(add.stats_parsed.as_deref().map(RawValue::get))
}

pub fn row_count(add: &Add) -> Option<u64> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Count {
        num_records: u64,
    }
    Some(serde_json::from_str::<Count>(json(add)?).ok()?.num_records)
}

impl<'a> Statistics<'a> {
    pub fn of(add: &'a Add) -> Self {
        (json(add).and_then(|json| serde_json::from_str(json).ok())).unwrap_or_default()
    }

    pub fn column(&self, member: &Member, ty: &FileType) -> Known {
        let own = |values: &ByColumn<'a>| {
            let raw = values
                .as_ref()?
                .get(member.stored_names.first()?.as_str())?
                .get();
            match raw.starts_with('"') {
                true => serde_json::from_str::<String>(raw).ok(),
                false => (raw != "null" && *ty != FileType::Text).then(|| raw.to_owned()),
            }
        };
        let nulls = (self.null_count.as_ref()).and_then(|counts| {
            counts
                .get(member.stored_names.first()?.as_str())?
                .get()
                .parse::<u64>()
                .ok()
        });
        let bounds = own(&self.min_values).zip(own(&self.max_values));
        Known {
            may_have_nulls: nulls != Some(0),
            may_have_values: nulls.is_none() || nulls != self.num_records,
            bounds: bounds.and_then(|(min, max)| Some([bound(&min, ty, -1)?, bound(&max, ty, 1)?])),
        }
    }
}

/// Moved outwards, to the `side` of -1 or 1, by what writers cut off or round.
fn bound(text: &str, ty: &FileType, side: i8) -> Option<Value> {
    let loose = |error: f64| {
        let value = text.parse::<f64>().ok().filter(|value| value.is_finite())?;
        Some(value + f64::from(side) * (value.abs() * error + f64::from(f32::MIN_POSITIVE)))
    };
    Some(match (ty, Value::parse(text, ty)) {
        (FileType::Binary, _) => return None,
        // A double's may be those of the float that it was widened from.
        (FileType::Float4 | FileType::Float8, _) => Value::float(loose(1e-6)?),
        (FileType::Decimal { .. }, Some(Value::Int(units)))
            if units.unsigned_abs() < 10_u128.pow(EXACT_DIGITS.into()) =>
        {
            Value::Int(units)
        }
        (&FileType::Decimal { scale, .. }, _) => {
            let units = loose(1e-12)? * 10_f64.powi(scale.into());
            Value::Int((units as i128).checked_add(side.into())?)
        }
        (FileType::Timestamp(..), Some(Value::Int(micros))) if side > 0 => Value::Int(micros + 999),
        (FileType::Text, Some(Value::Bytes(text))) if side > 0 => {
            // Spark ends a string that it cuts with a character that is not above all others.
            let text = text.strip_suffix("\u{FFFD}".as_bytes()).unwrap_or(&text);
            after_prefix(text.to_vec())
        }
        (_, value) => value?,
    })
}
