//! Makes the very bytes that `array_in` would make of a plain list, such as `{1,2}` or `{a,"b c"}`.
//!
//! It declines NULL, whose meaning is a setting's, as it does spaces, bounds and more dimensions.

use super::arena::varlena_header;
use super::{Decimal, Zone, calendar, numeric, scalars};
use crate::definition::ColumnType;

const WORD: usize = size_of::<u32>();
/// Far from PostgreSQL's limits.
const MAX_BYTES: usize = 1 << 20;

/// Appends what follows the datum's length.
pub fn build(
    text: &[u8],
    element: &ColumnType,
    element_oid: u32,
    zone: &Zone,
    out: &mut Vec<u8>,
) -> Option<()> {
    let mut rest = text
        .strip_prefix(b"{")?
        .strip_suffix(b"}")
        .filter(|_| text.len() <= MAX_BYTES)?;
    // Its dimensions, where its bitmap of NULLs ends, and its type; then its length and first index.
    let header = [u32::from(!rest.is_empty()), 0, element_oid, 0, 1].map(u32::to_ne_bytes);
    out.extend_from_slice(header[..if rest.is_empty() { 3 } else { 5 }].as_flattened());
    let (mut count, mut unescaped) = (0_u32, Vec::new());
    while !rest.is_empty() {
        let (value, after) = split_element(rest, &mut unescaped)?;
        push(value, element, zone, out)?;
        count += 1;
        rest = match after {
            [] => after,
            [b',', rest @ ..] if !rest.is_empty() => rest,
            _ => return None,
        };
    }
    if count > 0 {
        out[3 * WORD..][..WORD].copy_from_slice(&count.to_ne_bytes());
    }
    Some(())
}

#[inline]
fn split_element<'a: 'b, 'b>(
    text: &'a [u8],
    unescaped: &'b mut Vec<u8>,
) -> Option<(&'b [u8], &'a [u8])> {
    let Some(mut rest) = text.strip_prefix(b"\"") else {
        let is_plain = |byte: &&u8| !matches!(byte, b',' | b'"' | b'\\' | b'{' | b'}' | ..=b' ');
        let (value, after) = text.split_at(text.iter().take_while(is_plain).count());
        return (!value.is_empty() && !value.eq_ignore_ascii_case(b"null"))
            .then_some((value, after));
    };
    unescaped.clear();
    loop {
        let (plain, mark) = rest.split_at(memchr::memchr2(b'"', b'\\', rest)?);
        match mark[0] {
            b'"' if unescaped.is_empty() => return Some((plain, &mark[1..])),
            b'"' => {
                unescaped.extend_from_slice(plain);
                return Some((unescaped, &mark[1..]));
            }
            _ => unescaped.extend(plain.iter().chain([mark.get(1)?])),
        }
        rest = &mark[2..];
    }
}

#[inline]
fn push(text: &[u8], ty: &ColumnType, zone: &Zone, out: &mut Vec<u8>) -> Option<()> {
    let mut varlena = |content: &[u8]| {
        out.extend(varlena_header(WORD + content.len()).to_ne_bytes());
        out.extend_from_slice(content);
        out.resize(out.len().next_multiple_of(WORD), 0);
    };
    match *ty {
        ColumnType::Varchar {
            length: Some(length),
        } if text.len() > length as usize => return None,
        ColumnType::Text | ColumnType::Varchar { .. } => varlena(text),
        ColumnType::Numeric(size) => {
            numeric::with_image(Decimal::parse(text)?.fit(size)?, varlena)?
        }
        ColumnType::Bool => out.push(scalars::bool(text)?.into()),
        ColumnType::Int2 => out.extend((scalars::integer::<i16>(text)? as i16).to_ne_bytes()),
        ColumnType::Int4 => out.extend((scalars::integer::<i32>(text)? as i32).to_ne_bytes()),
        ColumnType::Int8 => out.extend(scalars::integer::<i64>(text)?.to_ne_bytes()),
        ColumnType::Float4 => out.extend((scalars::float4(text)? as f32).to_ne_bytes()),
        ColumnType::Float8 => out.extend(scalars::float8(text)?.to_ne_bytes()),
        ColumnType::Date => out.extend((calendar::date(text)? as i32).to_ne_bytes()),
        ColumnType::Timestamp { precision } => {
            out.extend(calendar::round(calendar::timestamp(text)?, precision).to_ne_bytes());
        }
        ColumnType::TimestampTz { precision } => {
            out.extend(
                calendar::round(calendar::timestamptz(text, zone)?, precision).to_ne_bytes(),
            );
        }
        ColumnType::Uuid => out.extend(scalars::uuid(text)?),
        _ => return None,
    }
    Some(())
}
