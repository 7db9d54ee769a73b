//! Dates whose day and month are both numbers, such as `01/02/2024`.

use std::io::Write;

use crate::definition::DateOrder;
use crate::value::input::calendar::day_number;

/// What a value shows of the order that it is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// It is one day in the assumed order, and a different day in another.
    ReadsBothWays,
    /// It is a date in the assumed order alone.
    Confirms,
}

/// Three numbers, each with the count of its digits.
#[derive(Clone, Copy)]
struct Parts([(u32, usize); 3]);

impl Parts {
    /// The numbers that `text` starts with, and what follows them. A first one of more than two
    /// digits is a year in any order, so there is nothing to settle.
    fn at_start(mut text: &[u8]) -> Option<(Self, &[u8])> {
        let mut parts = [(0, 0); 3];
        for (place, part) in parts.iter_mut().enumerate() {
            if place > 0 {
                let joint = text
                    .iter()
                    .take_while(|byte| b"/.- ".contains(byte))
                    .count();
                text = text.get(joint..).filter(|_| (1..=2).contains(&joint))?;
            }
            let len = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let digits = text
                .split_off(..len)
                .filter(|_| (1..=if place == 2 { 4 } else { 2 }).contains(&len))?;
            *part = (
                digits
                    .iter()
                    .fold(0, |value, digit| value * 10 + u32::from(digit - b'0')),
                len,
            );
        }
        (!text.starts_with(b":")).then_some((Self(parts), text))
    }

    /// Year, month and day, if there is such a date.
    fn read(self, order: DateOrder) -> Option<(u32, u32, u32)> {
        let [first, second, third] = self.0;
        let (year, (month, _), (day, _)) = match order {
            DateOrder::Mdy => (third, first, second),
            DateOrder::Dmy => (third, second, first),
            DateOrder::Ymd => (first, second, third),
        };
        // As PostgreSQL completes two digits.
        let year = match year {
            (short @ ..70, ..=2) => 2000 + short,
            (short, ..=2) => 1900 + short,
            (year, _) => year,
        };
        day_number(year, month, day).map(|_| (year, month, day))
    }

    fn evidence(self, assumed: DateOrder) -> Option<Evidence> {
        let own = self.read(assumed)?;
        // Two digits of a year in front are rare enough to be no rival of the other orders.
        let rivals = [DateOrder::Mdy, DateOrder::Dmy]
            .into_iter()
            .filter(|&order| order != assumed);
        let mut readings = rivals.filter_map(|order| self.read(order)).peekable();
        if readings.peek().is_none() {
            return Some(Evidence::Confirms);
        }
        readings
            .any(|reading| reading != own)
            .then_some(Evidence::ReadsBothWays)
    }
}

/// What each date in `text` shows. An array or a range may have several.
pub fn order_evidence(text: &[u8], assumed: DateOrder) -> impl Iterator<Item = Evidence> {
    let may_start = move |&at: &usize| {
        text[at].is_ascii_digit()
            && text[..at]
                .last()
                .is_none_or(|before| b" \t\"{[(,".contains(before))
    };
    let mut taken_to = 0;
    (0..text.len()).filter(may_start).filter_map(move |at| {
        let follows_number = text[..at]
            .trim_ascii_end()
            .last()
            .is_some_and(u8::is_ascii_digit);
        let is_clock = || {
            text[..at]
                .trim_ascii_end()
                .iter()
                .rev()
                .take(6)
                .any(|&byte| byte == b':')
        };
        if at < taken_to || (follows_number && !is_clock()) {
            return None;
        }
        let (parts, rest) = Parts::at_start(&text[at..])?;
        taken_to = text.len() - rest.len();
        parts.evidence(assumed)
    })
}

/// Appends `text` with the date at its start in ISO 8601, and says whether it has one there.
pub fn reorder(text: &[u8], order: DateOrder, plain: &mut Vec<u8>) -> bool {
    let is_usual = |(parts, rest): &(Parts, &[u8])| {
        let date = &text[..text.len() - rest.len()];
        let mut joints = date.iter().filter(|byte| !byte.is_ascii_digit());
        // PostgreSQL has rules of its own for a year of one or three digits, and for mixed marks.
        matches!(parts.0[2].1, 2 | 4)
            && matches!((joints.next(), joints.next(), joints.next()), (Some(first), Some(second), None) if first == second)
            && matches!(rest, [] | [b' ', ..])
    };
    let found = Parts::at_start(text).filter(is_usual);
    let Some(((year, month, day), rest)) =
        found.and_then(|(parts, rest)| Some((parts.read(order)?, rest)))
    else {
        return false;
    };
    let _ = write!(plain, "{year:04}-{month:02}-{day:02}");
    plain.extend_from_slice(rest);
    true
}

#[cfg(test)]
mod tests {
    use super::Evidence::{Confirms, ReadsBothWays};
    use super::*;

    #[test]
    fn a_date_reads_both_ways_confirms_or_shows_nothing() {
        let shown = |text: &str, order| Vec::from_iter(order_evidence(text.as_bytes(), order));
        for text in [
            "01/02/2024",
            "1.2.24 10:00",
            " 1-2-2024",
            "10:00 01/02/2024",
            "01 02 2024",
        ] {
            assert_eq!(shown(text, DateOrder::Mdy), [ReadsBothWays], "{text}");
        }
        for text in [
            "2024-01-02",
            "2024 01 02 10:00",
            "02/02/2024",
            "13/02/2024",
            "1 Feb 2024",
            "2024-01-02 03:04:05.06",
        ] {
            assert_eq!(shown(text, DateOrder::Mdy), [], "{text}");
        }
        assert_eq!(shown("13/02/2024", DateOrder::Dmy), [Confirms]);
        assert_eq!(
            shown("{01/02/2024,\"01/13/2024\"}", DateOrder::Mdy),
            [ReadsBothWays, Confirms]
        );
        assert_eq!(shown("24/02/13", DateOrder::Ymd), [ReadsBothWays]);
        assert_eq!(shown("99/02/13", DateOrder::Ymd), [Confirms]);
    }
}
