//! Chooses the one style in which a table's numbers are read.

use super::Draft;
use super::number::{Size, Style};
use crate::definition::TableDefinition;

/// A column's values, and the type that each style gives them.
struct Readings {
    sizes: Vec<Option<Size>>,
    has_separator: bool,
    /// Its separator marks decimals in one style, and thousands in another.
    is_ambiguous: bool,
    may_be_lists: bool,
}

pub fn is_given(table: &TableDefinition) -> bool {
    (table
        .text
        .decimal_separator
        .or(table.text.thousands_separator))
    .is_some()
}

/// The plainest first.
fn styles(table: &TableDefinition) -> Vec<Style> {
    match (table.text.decimal_separator, table.text.thousands_separator) {
        (None, None) => Style::USUAL.to_vec(),
        (Some(decimal), None) => {
            let usual = Style::USUAL.into_iter().filter(|it| it.decimal == decimal);
            [Style::new(decimal, None)]
                .into_iter()
                .chain(usual)
                .collect()
        }
        (decimal, thousands) => vec![Style::new(decimal.unwrap_or('.'), thousands)],
    }
}

impl Readings {
    fn of(table: &TableDefinition, styles: &[Style], values: &[&str], has_commas: bool) -> Self {
        // Nothing but digits reads the same in every style.
        let mut sizes = match values
            .iter()
            .all(|it| it.bytes().all(|byte| byte.is_ascii_digit()))
        {
            true => vec![Style::PLAIN.read_all(values); styles.len()],
            false => Vec::from_iter(styles.iter().map(|style| style.read_all(values))),
        };
        let has_separator = values.iter().any(|value| value.contains(['.', ',']));
        let fits = |decimal| {
            (styles.iter().zip(&sizes)).any(|(it, size)| it.decimal == decimal && size.is_some())
        };
        let is_ambiguous = has_separator && fits('.') && fits(',');
        let mut may_be_lists = false;
        for (style, size) in styles
            .iter()
            .zip(&mut sizes)
            .filter(|(_, size)| size.is_some())
        {
            let of_thousands =
                table.text.thousands_separator.is_none() && style.may_group_codes(values);
            let of_decimals = !is_given(table) && style.may_join_pairs(values, has_commas);
            if of_thousands || of_decimals {
                (*size, may_be_lists) = (None, true);
            }
        }
        Self {
            sizes,
            has_separator,
            is_ambiguous,
            may_be_lists,
        }
    }
}

/// The table gets the plainest of the styles that read the most columns.
/// `has_commas` says that commas separate the fields.
pub fn set_numbers(
    table: &TableDefinition,
    columns: &[Vec<&str>],
    has_commas: bool,
    draft: &mut Draft,
) {
    let styles = styles(table);
    let has_semicolons = draft.option("delimiter") == Some(";");
    let readings = Vec::from_iter(
        columns
            .iter()
            .map(|it| Readings::of(table, &styles, it, has_commas)),
    );
    let score = |&style: &usize| {
        let fitting = || readings.iter().filter(|it| it.sizes[style].is_some());
        let sure = || fitting().filter(|it| !it.is_ambiguous);
        let is_settled = sure().any(|it| it.has_separator);
        (sure().count(), is_settled.then(|| fitting().count()))
    };
    let best = (0..styles.len())
        .rev()
        .max_by_key(score)
        .expect("there is a style");
    let (style, is_settled) = (styles[best], score(&best).1.is_some());

    let mut needs_style = false;
    for ((column, values), readings) in draft.columns.iter_mut().zip(columns).zip(&readings) {
        let size = readings.sizes[best];
        // With a decimal point the digits stay as they are, whatever they mean.
        let is_plain = size.is_some() && Style::PLAIN.read_all(values) == size;
        let (size, note) = match size {
            None if readings.may_be_lists => (None, LISTS),
            _ if !readings.is_ambiguous => (size, ""),
            Some(_) if is_settled => (size, SETTLED_ELSEWHERE),
            Some(_) if is_plain && !has_semicolons => (size, DECIMAL_POINT),
            _ => (None, AMBIGUOUS),
        };
        column.note = Some(note).filter(|note| !note.is_empty());
        if let Some(size) = size {
            column.sql_type = size.sql_type().to_owned();
            needs_style |= !is_plain;
        }
    }
    if needs_style && style.decimal != '.' {
        draft.set("decimal_separator", style.decimal);
    }
    if let Some(thousands) = style.thousands.filter(|_| needs_style) {
        draft.set("thousands_separator", thousands);
    }
}

const LISTS: &str = "ambiguous, so kept as text: it may hold lists or telephone numbers; \
    if each is one number, pass thousands_separator or decimal_separator";
const SETTLED_ELSEWHERE: &str = "ambiguous: the separator may mark decimals or thousands, \
    and is read as in another column; if that is wrong, make the column text";
const DECIMAL_POINT: &str = "ambiguous: the point is read as a decimal point; \
    if it marks thousands, pass decimal_separator ','";
const AMBIGUOUS: &str = "ambiguous, so kept as text: the separator may mark decimals or thousands; \
    pass decimal_separator ',' or '.'";
