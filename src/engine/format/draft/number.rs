//! Recognises numbers, in each of the ways that people write them.

use std::net::Ipv4Addr;

/// The separators of a table's numbers.
#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub decimal: char,
    pub thousands: Option<char>,
}

/// The narrowest type that holds a number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    Bigint,
    Numeric,
}

/// An integer with a plus sign and this many digits is a telephone number.
const PHONE_DIGITS: usize = 8;
/// A longer run of digits is no quantity.
const MAX_BYTES: usize = 100;

impl Size {
    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Bigint => "bigint",
            Self::Numeric => "numeric",
        }
    }
}

impl Style {
    pub const PLAIN: Self = Self::new('.', None);

    /// The plainest first.
    pub const USUAL: [Self; 11] = [
        Self::PLAIN,
        Self::new(',', None),
        Self::new('.', Some(',')),
        Self::new(',', Some('.')),
        Self::new('.', Some(' ')),
        Self::new(',', Some(' ')),
        Self::new(',', Some('\u{a0}')),
        Self::new(',', Some('\u{202f}')),
        Self::new('.', Some('\u{a0}')),
        Self::new('.', Some('\'')),
        Self::new('.', Some('’')),
    ];

    pub const fn new(decimal: char, thousands: Option<char>) -> Self {
        Self { decimal, thousands }
    }

    /// `None` also for a code, such as `007`, which a number would spoil.
    pub fn read(self, text: &str) -> Option<Size> {
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (digits, exponent) = split(unsigned, &['e', 'E']);
        let (whole, fraction) = split(digits, &[self.decimal]);
        if text.len() > MAX_BYTES || !fraction.is_none_or(|it| is_digits(it) && !it.is_empty()) {
            return None;
        }
        if let Some(exponent) = exponent {
            // Without a point or a sign, `12E3` is more often a code.
            let size = exponent
                .strip_prefix(['-', '+'])
                .or(fraction.and(Some(exponent)))?;
            (is_digits(size) && (1..=3).contains(&size.len())).then_some(())?;
        }
        let mut groups = whole.split(|c| Some(c) == self.thousands);
        let first = groups.next()?;
        let is_grouped = first.len() < whole.len();
        let is_whole_valid = is_digits(first)
            && groups.all(|group| group.len() == 3 && is_digits(group))
            && match is_grouped {
                true => (1..=3).contains(&first.len()) && !first.starts_with('0'),
                false => {
                    first == "0"
                        || (!first.starts_with('0') && (!first.is_empty() || fraction.is_some()))
                }
            };
        let count = whole.bytes().filter(u8::is_ascii_digit).count();
        let is_integer = fraction.is_none() && exponent.is_none();
        match is_integer {
            _ if !is_whole_valid => None,
            true if text.starts_with('+') && count >= PHONE_DIGITS => None,
            true if count <= 18 || text.parse::<i64>().is_ok() => Some(Size::Bigint),
            _ => Some(Size::Numeric),
        }
    }

    /// The type that holds them all, if all are numbers.
    pub fn read_all(self, values: &[&str]) -> Option<Size> {
        if values.iter().all(|value| value.parse::<Ipv4Addr>().is_ok()) {
            return None;
        }
        let special = values
            .iter()
            .any(|it| is_special(it))
            .then_some(Size::Numeric);
        let mut sizes = (values.iter().filter(|it| !is_special(it))).map(|it| self.read(it));
        let widest = sizes.try_fold(None, |widest, size| Some(widest.max(Some(size?))))??;
        special.or(Some(widest))
    }

    /// Whether the groups of these numbers could as well be the items of lists, as in `101,102`, or
    /// the parts of telephone numbers.
    pub fn may_group_codes(self, values: &[&str]) -> bool {
        let Some(mark) = self.thousands.filter(|mark| !matches!(mark, '\'' | '’')) else {
            return false;
        };
        let is_quantity = |value: &&str| value.contains([self.decimal, '-']);
        let grouped = Vec::from_iter(values.iter().filter(|value| value.contains(mark)));
        let digits = |value: &str| value.bytes().filter(u8::is_ascii_digit).count();
        let is_phone =
            |value: &&&str| digits(value) > PHONE_DIGITS && value.len() == grouped[0].len();
        !grouped.is_empty()
            && !values.iter().any(is_quantity)
            && (grouped.iter().all(|value| digits(value) % 3 == 0)
                || (mark.is_whitespace() && grouped.iter().all(is_phone)))
    }

    /// Whether a decimal comma could as well join the two items of lists. Where commas also
    /// separate the fields, it is seldom one.
    pub fn may_join_pairs(self, values: &[&str], has_commas: bool) -> bool {
        let is_list = |(first, second): (&str, &str)| {
            let is_digits = first.bytes().all(|byte| byte.is_ascii_digit());
            let is_rising = has_commas && first < second && first != "0";
            is_digits && first.len() == second.len() && (first.len() == 3 || is_rising)
        };
        let mut pairs = values.iter().filter_map(|it| it.split_once(',')).peekable();
        self.decimal == ',' && pairs.peek().is_some() && pairs.all(is_list)
    }
}

/// Whether it is one of the words that `numeric` reads.
pub fn is_special(text: &str) -> bool {
    let words = ["nan", "inf", "-inf", "infinity", "-infinity"];
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn split<'a>(text: &'a str, separators: &[char]) -> (&'a str, Option<&'a str>) {
    let parts = text.split_once(separators);
    parts.map_or((text, None), |(before, after)| (before, Some(after)))
}

/// Whether it is a number in some style, perhaps with a currency or percent sign, or in brackets.
pub fn is_amount(text: &str) -> bool {
    let is_sign = |c: char| "$€£¥₹%()-− \u{a0}".contains(c);
    let bare = text.trim_matches(is_sign);
    Style::USUAL.iter().any(|style| style.read(bare).is_some())
}
