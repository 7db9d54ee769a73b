//! Which members of an archive a table reads.

use super::glob::Glob;
pub(crate) use super::table_logs::TableLogs;
use crate::definition::{Codec, Container, Selection, TableDefinition, is_hidden_name};

pub const ARCHIVE_SUFFIXES: &[&str] = &["zip", "tar", "tgz", "tbz", "tbz2", "txz", "tzst"];

/// Also under a codec's suffix.
pub fn is_named_as_archive(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or_default();
    let mut suffixes = name.rsplit('.').take(name.matches('.').count().min(2));
    suffixes.any(|suffix| {
        ARCHIVE_SUFFIXES
            .iter()
            .any(|own| own.eq_ignore_ascii_case(suffix))
    })
}

/// Whether an archive is read as its members. A format of whole objects must be asked to.
pub fn unpacks(table: &TableDefinition) -> bool {
    let is_usual = table.format.container != Container::Value && table.codec != Some(Codec::None);
    !table.format.has_log() && (is_usual || !table.selection.member_filter.is_empty())
}

/// For what must be decided before an object is read, and shows what it is.
pub fn may_have_members(table: &TableDefinition, key: &str) -> bool {
    !table.selection.member_filter.is_empty() || (unpacks(table) && is_named_as_archive(key))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemberVerdict {
    /// A pattern has asked for it.
    Named,
    /// Nothing speaks against it.
    Admitted,
    /// No pattern has asked for it, though one may for what lies in it.
    Unnamed,
    Excluded,
    Hidden,
}

pub struct MemberFilter {
    includes: Vec<Glob>,
    excludes: Vec<Glob>,
    include_hidden: bool,
}

impl MemberFilter {
    pub fn new(selection: &Selection) -> Self {
        let globs = |excludes| {
            let chosen = (selection.member_filter.iter()).filter(|it| it.excludes == excludes);
            Vec::from_iter(chosen.map(|it| Glob::new(it.pattern.trim_matches('/'))))
        };
        Self {
            includes: globs(false),
            excludes: globs(true),
            include_hidden: selection.include_hidden,
        }
    }

    pub fn judge(&self, path: &str) -> MemberVerdict {
        // A pattern may name the member, its path, or a folder or archive that it lies in.
        let matches = |glob: &Glob| {
            let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
            (path.split('/').chain(folders).chain([path])).any(|name| glob.matches(name))
        };
        let is_hidden = |name: &str| name != "../" && is_hidden_name(name);
        let is_from_finder = |name: &str| name == "__MACOSX" || name.starts_with("._");
        let is_named = self.includes.iter().any(matches);
        if path.split('/').any(is_from_finder) || self.excludes.iter().any(matches) {
            MemberVerdict::Excluded
        } else if !self.include_hidden && path.split_inclusive('/').any(is_hidden) {
            match is_named || self.includes.is_empty() {
                true => MemberVerdict::Hidden,
                false => MemberVerdict::Excluded,
            }
        } else if is_named {
            MemberVerdict::Named
        } else if self.includes.is_empty() {
            MemberVerdict::Admitted
        } else {
            MemberVerdict::Unnamed
        }
    }
}
