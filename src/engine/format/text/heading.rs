//! Checks a header that is skipped, while its fields bind by position.

use crate::definition::{Binding, loose_name};
use crate::format::ReadPlan;
use crate::{Error, Result};

/// Fails if a column's name stands in another place. Returns whether any column is named.
pub fn check_places(plan: &ReadPlan, names: &[String]) -> Result<bool> {
    let bindings = plan.matcher.bind(names.iter().map(String::as_str));
    let mut names_a_column = false;
    for (place, (column, binding)) in plan.file_names().zip(bindings).enumerate() {
        let is_in_place =
            (names.get(place)).is_some_and(|name| loose_name(name) == loose_name(column));
        match binding {
            Binding::Missing => continue,
            Binding::Field(field) if field == place => {}
            Binding::Repeated(_) | Binding::Ambiguous if is_in_place => {}
            _ => return Err(other_order(column, names)),
        }
        names_a_column = true;
    }
    Ok(names_a_column)
}

fn other_order(column: &str, names: &[String]) -> Error {
    Error::bad_file(format!(
        "the header has the columns in another order: \"{column}\" is not in its place"
    ))
    .with_detail(format!(
        "Fields are read by position, and the header is {}.",
        quoted_list(names)
    ))
    .with_hint(ORDER_HINT)
}

/// The error for a header with the names of the object at `other`, in another order.
pub fn headers_disagree(names: &[String], other: &str) -> Error {
    Error::bad_file(format!(
        "the header has the same names as that of \"{other}\", in another order"
    ))
    .with_detail(format!(
        "Fields are read by position, and the header is {}.",
        quoted_list(names)
    ))
    .with_hint(ORDER_HINT)
}

const ORDER_HINT: &str = "Set the option header 'by_name' to bind the fields by their names. \
    If the names are wrong and the positions right, set skip_lines '1' in place of header.";

/// The error if the header turns out to be a row.
pub fn header_is_a_row() -> Error {
    Error::bad_file("the object has no header: its first line names no column, and reads as a row").with_hint(
        "Read objects without a header through a table without the option header. \
         If the line is a header after all, set skip_lines '1' in place of header, which drops it unchecked.",
    )
}

/// Names from a file, cut short for a message.
pub fn quoted_list(names: &[String]) -> String {
    const MAX_NAMES: usize = 20;
    let shown = (names.iter().take(MAX_NAMES)).map(|name| format!("\"{name:.100}\""));
    let more = (names.len() > MAX_NAMES).then(|| "...".to_owned());
    shown.chain(more).collect::<Vec<_>>().join(", ")
}
