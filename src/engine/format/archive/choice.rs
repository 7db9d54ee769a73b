//! Which entries are read, and the errors and notices that follow from those that are not.

use std::collections::{HashMap, HashSet};
use std::slice;

use super::{Entry, EntryKind};
use crate::definition::{Container, TableDefinition};
use crate::files::members::{MemberFilter, MemberVerdict, TableLogs, is_named_as_archive};
use crate::memory::Reservation;
use crate::store::Object;
use crate::{Error, Notice, Result, SqlState};

const LEAVE_OUT: &str = "Leave it out with the option member_filter.";
/// What a set takes for a name, beside its text.
const NAME_BYTES: usize = 64;
const MAX_SUFFIXES: usize = 64;

const NOTE_NAMES: &[&str] = &[
    "readme",
    "read_me",
    "read me",
    "license",
    "licence",
    "copying",
    "md5sums",
    "sha256sums",
];
const NOTE_SUFFIXES: &[&str] = &[
    "md", "pdf", "html", "htm", "rtf", "doc", "docx", "crc", "md5", "sha1", "sha256", "manifest",
];

/// Whether a member is named like what lies beside the data: as lines, it could pass for rows.
pub fn is_note(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let (stem, suffix) = name.rsplit_once('.').unwrap_or((&name, ""));
    NOTE_SUFFIXES.contains(&suffix) || (matches!(suffix, "" | "txt") && NOTE_NAMES.contains(&stem))
}

pub enum Verdict {
    Read,
    /// Wanted only if it is an archive.
    LookInside,
    Skip,
    Tell(Notice),
}

pub struct Choice {
    filter: MemberFilter,
    takes_anything: bool,
    allow_empty: bool,
    /// Absent if the table reads such a table's files on purpose.
    logs: Option<TableLogs>,
    names: HashSet<String>,
    memory: Reservation,
    has_read: bool,
    read_suffixes: HashSet<String>,
    /// The URL of the first hidden member with each suffix.
    hidden: HashMap<String, String>,
    first_filtered: Option<String>,
}

impl Choice {
    pub fn new(table: &TableDefinition) -> Self {
        let takes_anything = table.format.container == Container::Value;
        Self {
            filter: MemberFilter::new(&table.selection),
            takes_anything,
            logs: (!takes_anything && !table.selection.ignore_table_log).then(TableLogs::default),
            allow_empty: table.selection.allow_empty,
            names: HashSet::new(),
            memory: Reservation::default(),
            has_read: false,
            read_suffixes: HashSet::new(),
            hidden: HashMap::new(),
            first_filtered: None,
        }
    }

    pub fn judge(&mut self, path: &str, entry: &Entry, member: &Object) -> Result<Verdict> {
        if entry.kind == EntryKind::Folder {
            return Ok(Verdict::Skip);
        }
        if let Some(logs) = &mut self.logs {
            logs.note_listed(slice::from_ref(&member.entry), &member.bucket)?;
        }
        let (verdict, url) = (self.filter.judge(path), &member.url);
        match verdict {
            MemberVerdict::Named | MemberVerdict::Admitted => {}
            MemberVerdict::Unnamed if is_named_as_archive(path) => {}
            MemberVerdict::Hidden => {
                if self.hidden.len() < MAX_SUFFIXES {
                    (self.hidden.entry(suffix(path))).or_insert_with(|| url.to_owned());
                }
                return Ok(Verdict::Skip);
            }
            MemberVerdict::Unnamed | MemberVerdict::Excluded => {
                self.first_filtered.get_or_insert_with(|| path.to_owned());
                return Ok(Verdict::Skip);
            }
        }
        match entry.kind {
            EntryKind::SymbolicLink => {
                let warning = Notice::warning("a symbolic link in an archive was not followed");
                let warning = warning.with_detail(format!("It is \"{url}\"."));
                return Ok(Verdict::Tell(warning.with_hint(LEAVE_OUT)));
            }
            EntryKind::Unreadable(what) => {
                let message = format!("the member is {what}, which cannot be read");
                return Err(Error::unsupported(message).with_hint(LEAVE_OUT));
            }
            EntryKind::File | EntryKind::Folder => {}
        }
        let is_doubtful = verdict == MemberVerdict::Admitted && entry.size > 0 && is_note(path);
        if is_doubtful && !self.takes_anything {
            return Err(
                Error::bad_file("the member is not named like data").with_hint(
                    "Leave it out with the option member_filter, or name it there if it is data.",
                ),
            );
        }
        self.require_new(path)?;
        Ok(match verdict {
            MemberVerdict::Unnamed => Verdict::LookInside,
            _ => Verdict::Read,
        })
    }

    /// One may be meant to replace the other, or to add to it.
    fn require_new(&mut self, path: &str) -> Result<()> {
        if !self.names.insert(path.to_owned()) {
            return Err(Error::bad_file("the archive has two members of this name")
                .with_hint("Make the archive again, with each name once."));
        }
        (self.memory).resize(self.memory.bytes() + NAME_BYTES + path.len());
        Ok(())
    }

    pub fn note_read(&mut self, member: &Object) -> Result<()> {
        self.has_read = true;
        if self.read_suffixes.len() < MAX_SUFFIXES {
            self.read_suffixes.insert(suffix(&member.key));
        }
        (self.logs.as_mut()).map_or(Ok(()), |logs| logs.note_read(&member.key, &member.bucket))
    }

    /// After the last entry.
    pub fn conclude(&self) -> Result<Option<Notice>> {
        const IF_DATA: &str = "If they are data, set the option include_hidden 'true'.";
        if self.has_read || self.allow_empty {
            let suffixes = self.read_suffixes.iter().filter(|it| !it.is_empty());
            let alike = suffixes.filter_map(|suffix| self.hidden.get(suffix)).min();
            return Ok(alike.map(|url| {
                Notice::new("hidden members that are named like the data were not read")
                    .with_detail(format!("One of them is \"{url}\"."))
                    .with_hint(IF_DATA)
            }));
        }
        // Not a store's code, so that on_bad_object can skip the archive.
        let error = Error::new(
            SqlState::DATA_EXCEPTION,
            "the archive has no member to read",
        );
        Err(match (&self.first_filtered, self.hidden.is_empty()) {
            (_, false) => error
                .with_detail("It has members whose names start with \"_\" or \".\".")
                .with_hint(IF_DATA),
            (Some(path), true) => error
                .with_detail(format!("Those that are left out include \"{path}\"."))
                .with_hint("Check the option member_filter. With allow_empty 'true', such an archive is zero rows."),
            (None, true) => error.with_hint("With allow_empty 'true', such an archive is zero rows."),
        })
    }
}

fn suffix(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default();
    let parts = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty());
    parts.map_or("", |(_, suffix)| suffix).to_lowercase()
}
