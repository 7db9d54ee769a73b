//! What an object's first bytes show it to be.

use crate::definition::{Codec, Format};
use crate::format::archive::is_tar;
use crate::format::{DESCRIPTORS, Descriptor};
use crate::{Error, Result, codec};

/// How much of an object's start is looked at.
pub const HEAD_BYTES: usize = 512;

/// A kind of content that is not the text that a table expects.
#[derive(Clone, Copy)]
pub struct Foreign {
    name: &'static str,
    remedy: Remedy,
    /// It has lines, which a table could be meant to read.
    pub is_text: bool,
}

#[derive(Clone, Copy)]
enum Remedy {
    Advice(&'static str),
    SetFormat(&'static Format),
}

const LEAVE_OUT: &str =
    "Leave it out with the option file_filter, or if it is in an archive, member_filter.";

const fn binary(name: &'static str, remedy: &'static str) -> Foreign {
    Foreign {
        name,
        remedy: Remedy::Advice(remedy),
        is_text: false,
    }
}

const fn markup(name: &'static str) -> Foreign {
    Foreign {
        name,
        remedy: Remedy::Advice(LEAVE_OUT),
        is_text: true,
    }
}

const UTF32: Foreign = binary("UTF-32", "Save it as UTF-8.");
const ZIP: Foreign = binary(
    "a ZIP archive or an Excel workbook (xlsx)",
    "To read an archive's members, leave the option compression unset. For a workbook, set format 'xlsx'.",
);
const TAR: Foreign = binary(
    "a tar archive",
    "Leave the option compression unset to read its members.",
);
const UNPACK: &str =
    "Set the option compression 'auto'; an object that was compressed twice must be unpacked once.";
const GZIP: Foreign = binary("compressed with gzip", UNPACK);
const COMPRESSED: Foreign = binary("compressed", UNPACK);
const UTF16_LE: Foreign = binary(
    "UTF-16 without a byte order mark",
    "Set the option encoding 'UTF-16'.",
);
const UTF16_BE: Foreign = binary("big-endian UTF-16", "Save it with a byte order mark.");

const SIGNATURES: &[(&[u8], Foreign)] = &[
    (b"\xff\xfe\0\0", UTF32),
    (b"\0\0\xfe\xff", UTF32),
    (b"PK\x03\x04", ZIP),
    (b"PK\x05\x06", ZIP),
    (b"PK\x07\x08", ZIP),
    (
        b"7z\xbc\xaf\x27\x1c",
        binary("a 7-Zip archive", "Unpack it."),
    ),
    (b"%PDF-", binary("a PDF document", LEAVE_OUT)),
    (b"<?xml ", markup("XML")),
    (b"<!DOCTYPE ", markup("a web page")),
    (b"<html", markup("a web page")),
];

impl Foreign {
    pub fn hint(self) -> String {
        format!("The object is {}. {}", self.name, self.remedy())
    }

    pub fn refusal(self, format: &Format) -> Error {
        let message = format!(
            "the object is {}, and not in format \"{}\"",
            self.name,
            format.name()
        );
        Error::bad_file(message).with_hint(self.remedy())
    }

    fn remedy(self) -> String {
        match self.remedy {
            Remedy::Advice(text) => text.to_owned(),
            Remedy::SetFormat(format) => format!("Set the option format '{}'.", format.name()),
        }
    }
}

/// The format of an object that starts with `head`, if that shows it.
pub fn format_by_magic(head: &[u8]) -> Option<&'static Descriptor> {
    let matches = |it: &&Descriptor| it.magic.as_ref().is_some_and(|magic| (magic.matches)(head));
    DESCRIPTORS.iter().copied().find(matches)
}

/// Refuses what no encoding makes text of. Read as lines, it could give no row and no error.
pub fn require_text(head: &[u8], format: &Format) -> Result<()> {
    match by_signature(head) {
        Some(kind) if !kind.is_text => Err(kind.refusal(format)),
        _ => Ok(()),
    }
}

/// What an object that starts with `head` is, or looks like.
pub fn foreign_content(head: &[u8]) -> Option<Foreign> {
    by_signature(head)
        .or_else(|| has_nul_at(head, 1).then_some(UTF16_LE))
        .or_else(|| has_nul_at(head, 0).then_some(UTF16_BE))
}

fn by_signature(head: &[u8]) -> Option<Foreign> {
    let head = &head[..head.len().min(HEAD_BYTES)];
    if let Some(Descriptor {
        format,
        magic: Some(magic),
        ..
    }) = format_by_magic(head)
    {
        return Some(Foreign {
            name: magic.noun,
            remedy: Remedy::SetFormat(format),
            is_text: false,
        });
    }
    if let Some(&(_, kind)) = SIGNATURES.iter().find(|(mark, _)| head.starts_with(mark)) {
        return Some(kind);
    }
    match codec::detect(head, "") {
        Codec::Gzip => Some(GZIP),
        Codec::None => is_tar(head).then_some(TAR),
        // bzip2's mark is all letters and digits.
        _ => has_control_bytes(head).then_some(COMPRESSED),
    }
}

/// Text has a separator or two at most, and Hive's three.
pub fn has_control_bytes(head: &[u8]) -> bool {
    let is_control = |byte: &u8| !matches!(byte, 1..=3 | b'\t' | b'\n' | b'\r');
    (0..b' ')
        .filter(is_control)
        .filter(|byte| head.contains(byte))
        .count()
        > 2
}

/// Whether most pairs of bytes have a lone NUL at `place`, as ASCII in UTF-16 does.
fn has_nul_at(head: &[u8], place: usize) -> bool {
    let pairs = head.chunks_exact(2).take(HEAD_BYTES / 2);
    let count = pairs
        .clone()
        .filter(|pair| pair[place] == 0 && pair[1 - place] != 0)
        .count();
    count > 1 && count * 2 > pairs.len()
}
