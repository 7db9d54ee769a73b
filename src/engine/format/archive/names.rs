//! Members' names, which are only ever text.

use crate::{Error, Result, SqlState};

pub const MAX_NAME_BYTES: usize = 4096;

/// The upper half of the code page that ZIP prescribes for names.
const CP437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
                     └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";

pub fn cp437(byte: u8) -> char {
    let upper = || CP437.chars().nth(usize::from(byte.checked_sub(0x80)?));
    upper().unwrap_or(byte.into())
}

/// UTF-8 if the bytes are that, as many writers do not say. It has no `/` or `./` at its start.
pub fn decode(bytes: &[u8], otherwise: fn(u8) -> char) -> Result<String> {
    if bytes.len() > MAX_NAME_BYTES {
        return Err(too_long());
    }
    let name = str::from_utf8(bytes).map_or_else(
        |_| bytes.iter().copied().map(otherwise).collect(),
        str::to_owned,
    );
    let parts = name.split('/').filter(|part| !matches!(*part, "" | "."));
    Ok(Vec::from_iter(parts).join("/").replace('\0', "\u{fffd}"))
}

pub fn too_long() -> Error {
    let message = format!("a member's name is longer than {MAX_NAME_BYTES} bytes");
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}
