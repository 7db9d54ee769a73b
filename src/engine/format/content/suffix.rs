//! What an object's name promises.

use crate::Notice;
use crate::definition::Format;
use crate::files::members::ARCHIVE_SUFFIXES;
use crate::format::DESCRIPTORS;

const TEXT_SUFFIXES: &[&str] = &["txt", "log"];
const OTHER_SUFFIXES: &[&str] = &[
    "md", "pdf", "html", "xml", "crc", "md5", "sha256", "manifest", "done", "ok",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Promise {
    Format(&'static Format),
    /// Lines, in no particular format.
    Text,
    Archive,
    /// Notes, checksums and what else may lie beside the data.
    Other,
}

impl Promise {
    /// Also gives the name from that suffix on.
    pub fn of(key: &str) -> Option<(Self, &str)> {
        let is_plain = |rest: &str| rest.chars().all(|c| c.is_alphanumeric() || c == '.');
        (suffixes(key).filter(|(_, rest)| is_plain(rest)))
            .find_map(|(suffix, rest)| Some((Self::of_suffix(&suffix)?, rest)))
    }

    fn of_suffix(suffix: &str) -> Option<Self> {
        let own = (DESCRIPTORS.iter())
            .find(|it| it.suffixes.contains(&suffix) || it.likely_suffixes.contains(&suffix));
        own.map(|it| Self::Format(&it.format))
            .or(TEXT_SUFFIXES.contains(&suffix).then_some(Self::Text))
            .or(ARCHIVE_SUFFIXES.contains(&suffix).then_some(Self::Archive))
            .or(OTHER_SUFFIXES.contains(&suffix).then_some(Self::Other))
    }
}

/// The last two, as one may be a codec's: each in lower case, and with the name from there on.
fn suffixes(key: &str) -> impl Iterator<Item = (String, &str)> {
    let name = key.rsplit('/').next().unwrap_or_default();
    name.rmatch_indices('.').take(2).map(|(dot, _)| {
        let rest = &name[dot + 1..];
        let suffix = rest.split('.').next().unwrap_or_default();
        (suffix.to_ascii_lowercase(), rest)
    })
}

/// For an object whose name says that the default format is the wrong one.
pub fn format_warning(doing: &str, url: &str) -> Option<Notice> {
    let (suffix, format) = suffixes(url).find_map(|(suffix, _)| {
        let own = DESCRIPTORS
            .iter()
            .find(|it| it.suffixes.contains(&&*suffix))?;
        Some((suffix, own.format.name()))
    })?;
    let default = DESCRIPTORS[0].format.name();
    let warning = Notice::warning(format!(
        "{doing} an object named .{suffix} in format \"{default}\""
    ))
    .with_detail(format!("The object is \"{url}\"."))
    .with_hint(format!("Set the option format '{format}' on the table."));
    Some(warning)
}
