//! The fields of a line that stands for a sheet's row. Text is quoted. Anything else is a value in
//! PostgreSQL's spelling, or starts with `#` and is an error.

use super::Quoting;
use super::field::Form;
use crate::value::input::CellWriter;
use crate::{Error, SqlState};

/// In the place of a formula with no stored value.
pub const UNCOMPUTED: &[u8] = b"#UNCOMPUTED!";
/// In the place of text that holds the character that ends a row.
pub const CONTROL_CHARACTER: &[u8] = b"#CONTROL!";

pub fn is_error(bare: &[u8]) -> bool {
    bare.starts_with(b"#")
}

/// No spreadsheet shows a difference between an empty cell and empty text, so both are NULL.
#[inline]
pub fn push(
    raw: &[u8],
    quoting: Quoting,
    (null, trims): (&[u8], bool),
    cells: &mut CellWriter<'_>,
    buffer: &mut Vec<u8>,
) {
    let (mut value, form) = quoting.value(raw, buffer);
    if trims {
        value = Quoting::None.trim(value);
    }
    // A template is for text, and for a number such as 20240131.
    let is_moment = || value.iter().any(|byte| b"-:".contains(byte));
    match form {
        _ if value.is_empty() || value == null => cells.push_null(),
        Form::Plain if is_error(value) => cells.push_bad(error(value)),
        Form::Plain if cells.target().column.ty.is_number() || is_moment() => {
            cells.push_text(value);
        }
        _ => cells.push_field(value),
    }
}

#[cold]
fn error(name: &[u8]) -> Error {
    let error = |message: &str| Error::new(SqlState::DATA_EXCEPTION, message);
    match name {
        UNCOMPUTED => error("the cell's formula has no stored value")
            .with_hint("Have the workbook computed and saved by a spreadsheet program."),
        CONTROL_CHARACTER => error("the cell holds the control character U+0017"),
        name => {
            let name = format!("{:.40}", name.escape_ascii().to_string());
            error(&format!("the cell holds the error {name}")).with_hint(format!(
                "If this stands for a missing value, set the option null '{name}'."
            ))
        }
    }
}
