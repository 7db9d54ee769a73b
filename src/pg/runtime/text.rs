//! Text between the database's encoding and Rust's UTF-8.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};

use bucket_engine::definition::Encoding;
use bucket_engine::{Error, SqlState};
use pgrx::pg_sys;

use super::charsets::{charsets, database_encoding};
use super::error::{OrRaise, raise};

/// What has no UTF-8 form becomes U+FFFD.
pub fn from_database(text: &[u8]) -> String {
    if text.is_ascii() || database_encoding() == Encoding::UTF8 {
        return String::from_utf8_lossy(text).into_owned();
    }
    charsets(None).display(text)
}

/// Raises an error if [`from_database`] has had to replace something in `text`, which is `what`.
pub fn require_intact(text: &str, what: &str) {
    if database_encoding() != Encoding::UTF8 && text.contains(char::REPLACEMENT_CHARACTER) {
        let message = format!("{what} holds a character that has no equivalent in UTF-8");
        raise(Error::new(SqlState(*b"22P05"), message).with_hint(
            "In a database with the encoding SQL_ASCII, write options and scripts in UTF-8.",
        ));
    }
}

/// # Safety
/// `text` must be a C string.
pub(in crate::pg) unsafe fn from_c(text: *const c_char) -> String {
    // SAFETY: passed on to the caller.
    from_database(unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// Raises an error for NUL, and for a character that the database's encoding lacks.
pub fn to_database(text: &str) -> Vec<u8> {
    charsets(None).to_database(text).or_raise()
}

/// [`to_database`], as a C string.
pub fn to_c(text: &str) -> CString {
    CString::new(to_database(text)).expect("conversion refuses NUL")
}

/// For messages: a character that the database cannot hold becomes `?`.
pub fn to_database_lossy(text: &str) -> Cow<'_, [u8]> {
    if (text.is_ascii() || database_encoding() == Encoding::UTF8) && !text.contains('\0') {
        return Cow::Borrowed(text.as_bytes());
    }
    let charsets = charsets(None);
    let (mut rest, mut output) = (text.as_bytes(), Vec::new());
    loop {
        rest = &rest[charsets.convert(Encoding::UTF8, charsets.database(), rest, &mut output)..];
        if rest.is_empty() {
            return Cow::Owned(output);
        }
        output.push(b'?');
        rest = &rest[charsets.char_len(Encoding::UTF8, rest).min(rest.len())..];
    }
}

pub(in crate::pg) fn to_c_lossy(text: &str) -> CString {
    CString::new(to_database_lossy(text)).expect("NUL was replaced")
}

/// The name, in double quotes if SQL needs them.
pub fn quote_identifier(name: &str) -> String {
    let name = to_c(name);
    // SAFETY: it takes a C string, and returns that or a new one.
    unsafe { from_c(pg_sys::quote_identifier(name.as_ptr())) }
}

/// `schema.name`, each quoted if SQL needs it.
pub fn quote_qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", quote_identifier(schema), quote_identifier(name))
}

/// A string constant that means the same under any `standard_conforming_strings`.
pub fn quote_literal(text: &str) -> String {
    let text = to_c(text);
    // SAFETY: it takes a C string and returns a new one.
    unsafe { from_c(pg_sys::quote_literal_cstr(text.as_ptr())) }
}
