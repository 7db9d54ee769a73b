//! ZIP and tar. An archive is one object to listings and ledgers, and shows its members only to
//! the thread that reads it.
//!
//! ```text
//! Source ─► recognise ─► Zip or Tar ─► entries ─► the filter ─► a Source for each member
//!               └────────────────── an archive in it ◄─┘
//! ```

mod choice;
pub(super) mod directory;
mod input;
mod names;
mod recognise;
mod survey;
mod tar;
mod zip;

use std::sync::Arc;

pub use self::choice::is_note;
use self::choice::{Choice, Verdict};
pub(super) use self::input::as_stream;
use self::recognise::{Recognised, recognise};
pub use self::recognise::{is_tar, may_be_archive};
use super::content::Promise;
use crate::definition::TableDefinition;
pub use crate::files::members::may_have_members;

use crate::files::members::unpacks;
use crate::store::source::{Access, Source};
use crate::store::{Expansion, Object};
use crate::{Error, Notice, Result, SqlState};

/// The stored archive counts as one.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 1_000_000;

/// One archive, as its format lays it out.
trait Archive: Send {
    /// Passes over what is left of the entry before.
    fn next_entry(&mut self) -> Result<Option<Entry>>;

    /// The content of the entry that was last given, as the bytes of `member`.
    fn open(&mut self, member: Object) -> Result<Source>;

    /// Checks that entry, however little of it has been read.
    fn finish_entry(&mut self) -> Result<()>;

    /// About how many bytes it takes to look at the start of such an entry, and get past it.
    fn cost_of_a_look(&self, entry: &Entry) -> u64;
}

#[derive(Clone)]
pub(super) struct Entry {
    pub name: String,
    pub size: u64,
    kind: EntryKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EntryKind {
    File,
    Folder,
    SymbolicLink,
    /// Completes "the member is …".
    Unreadable(&'static str),
}

pub enum Opened<T> {
    Plain(T),
    Archive(Box<Members>),
}

/// Gives an object to `read`, unless it is an archive. `source` was made with `access`.
pub fn open<T>(
    table: &Arc<TableDefinition>,
    mut source: Source,
    access: Access,
    read: impl FnOnce(Source) -> Result<T>,
) -> Result<Opened<T>> {
    if !unpacks(table) {
        return read(source).map(Opened::Plain);
    }
    let object = source.object().clone();
    let members = |archive| Opened::Archive(Members::new(table, object.clone(), archive).into());
    if access != Access::Tail {
        return match recognise(table, source)? {
            Recognised::Other(source) => read(source).map(Opened::Plain),
            Recognised::Archive(archive) => Ok(members(archive)),
        };
    }
    // To look at the start of every object would take a request more.
    let whole = source.whole_from_tail()?;
    match read(source) {
        Err(error) if error.sqlstate.0.starts_with(b"22") => match recognise(table, whole)? {
            Recognised::Other(_) => Err(error),
            Recognised::Archive(archive) => Ok(members(archive)),
        },
        outcome => outcome.map(Opened::Plain),
    }
}

pub enum Found {
    /// As [`Object::member`] gives it, and its content.
    Member(Arc<Object>, Box<Source>),
    Notice(Notice),
}

/// The members that a table reads of one stored archive, and of those within it.
pub struct Members {
    table: Arc<TableDefinition>,
    object: Arc<Object>,
    /// From the outermost on, each with what the paths of its members start with.
    open: Vec<(Box<dyn Archive>, String)>,
    choice: Choice,
    entries: usize,
    /// By [`Archive::cost_of_a_look`].
    passed_bytes: u64,
}

impl Members {
    fn new(table: &Arc<TableDefinition>, object: Arc<Object>, archive: Box<dyn Archive>) -> Self {
        Self {
            choice: Choice::new(table),
            table: table.clone(),
            object,
            open: vec![(archive, String::new())],
            entries: 0,
            passed_bytes: 0,
        }
    }

    /// The source of the member before must not be read any more.
    pub fn next(&mut self, access: Access) -> Result<Option<Found>> {
        while let Some((archive, folder)) = self.open.last_mut() {
            let context = |error: Error| match folder.strip_suffix('/') {
                Some(path) => within(error, &self.object.member(path)),
                None => error,
            };
            let Some(entry) = archive.next_entry().map_err(context)? else {
                self.open.pop();
                match self.open.is_empty() {
                    true => return Ok(self.choice.conclude()?.map(Found::Notice)),
                    false => self.finish_member()?,
                }
                continue;
            };
            self.entries += 1;
            require_few(self.entries as u64)?;
            self.passed_bytes = self
                .passed_bytes
                .saturating_add(archive.cost_of_a_look(&entry));
            let member = self.object.member(&format!("{folder}{}", entry.name));
            let found = self.take(&entry, &member, access);
            if let Some(found) = found.map_err(|error| within(error, &member))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Fails if the member that was last given is damaged, also where its reader has not looked.
    pub fn finish_member(&mut self) -> Result<()> {
        (self.open.last_mut()).map_or(Ok(()), |(archive, _)| archive.finish_entry())
    }

    fn take(&mut self, entry: &Entry, member: &Object, access: Access) -> Result<Option<Found>> {
        let path = member.name_in(&self.object);
        let is_wanted = match self.choice.judge(path, entry, member)? {
            Verdict::Skip => return Ok(None),
            Verdict::Tell(notice) => return Ok(Some(Found::Notice(notice))),
            Verdict::Read => true,
            Verdict::LookInside => false,
        };
        let (archive, _) = self.open.last_mut().expect("the entry has its archive");
        let source = archive.open(input::as_stream(member, Some(entry.size)))?;
        let source = match recognise(&self.table, source)? {
            Recognised::Archive(_) if self.open.len() == MAX_DEPTH => {
                let message = format!("archives are nested more than {MAX_DEPTH} deep");
                return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
            }
            Recognised::Archive(inner) => {
                self.open.push((inner, format!("{path}/")));
                return Ok(None);
            }
            Recognised::Other(_) if !is_wanted => return Ok(None),
            Recognised::Other(source) if access == Access::Tail => source.into_tail()?,
            Recognised::Other(source) => source,
        };
        self.choice.note_read(member)?;
        Ok(Some(Found::Member(member.clone().into(), source.into())))
    }
}

fn within(error: Error, object: &Object) -> Error {
    error.with_context(format!("object \"{}\"", object.url))
}

fn require_few(entries: u64) -> Result<()> {
    if entries <= MAX_ENTRIES as u64 {
        return Ok(());
    }
    let message = format!("the archive has more than {MAX_ENTRIES} members");
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
}

/// `kind` is "ZIP" or "tar".
fn damaged(kind: &str, why: &str) -> Error {
    Error::bad_file(format!("the {kind} archive is damaged: {why}"))
}

fn cut_off(kind: &str) -> Error {
    Error::bad_file(format!("the {kind} archive is cut off"))
}

/// What counts against the limit of the stored archive that `source` is, or lies in.
fn expansion(source: &Source) -> Arc<Expansion> {
    (source.expansion().cloned()).expect("an archive's source is metered")
}

/// Whether a query may skip the object by its own key and folders, without a look inside.
pub fn is_surely_plain(table: &TableDefinition, key: &str) -> bool {
    let is_named_as_data = matches!(
        Promise::of(key),
        Some((Promise::Format(_) | Promise::Text, _))
    );
    !may_have_members(table, key) && (is_named_as_data || !unpacks(table))
}
