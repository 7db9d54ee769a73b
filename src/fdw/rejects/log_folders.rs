//! Where Greenplum's logs are kept, and how they go with their database.
//!
//! ```text
//! bucket_fdw/error_log/DATABASE/…, bucket_fdw/persistent_error_log/DATABASE/…    the logs
//! bucket_fdw/databases/DATABASE        empty: a database with this OID has claimed them
//! base/DATABASE/bucket_fdw_DATABASE    empty: it was this one
//! ```
//!
//! `DROP DATABASE` fires no trigger, but takes the last file along. So a later database that gets
//! the OID can tell that the logs are not its own. Those of 0.1.0 are unclaimed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::fdw::spool::checked;
use crate::pg::Oid;
use crate::pg::catalog::names;
use crate::pg::runtime::files;

const ROOT: &str = "bucket_fdw";

/// The normal log belongs to a table; the persistent one to a schema and a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogKind {
    Normal,
    Persistent,
}

impl LogKind {
    const ALL: [Self; 2] = [Self::Normal, Self::Persistent];

    /// Holds this database's logs of this kind, and no other's.
    pub(super) fn own_folder(self) -> PathBuf {
        sweep();
        claim();
        entry(&self.root(), names::current_database())
    }

    /// Removes this kind of log for every table of one database, or of all.
    pub fn remove_all(self, database: Option<Oid>) {
        sweep();
        let folder = database.map_or(self.root(), |database| entry(&self.root(), database));
        checked("remove", &folder, remove_folder(&folder));
    }

    fn root(self) -> PathBuf {
        Path::new(ROOT).join(match self {
            Self::Normal => "error_log",
            Self::Persistent => "persistent_error_log",
        })
    }
}

/// Claims the logs that 0.1.0 wrote for this database, if there are any.
pub fn upgrade() {
    if Path::new(ROOT).exists() {
        sweep();
        claim();
    }
}

/// Removes what dropped databases have left. A failure is no reason to fail another's statement.
pub(super) fn sweep() {
    let folders = LogKind::ALL
        .map(LogKind::root)
        .into_iter()
        .chain([claims()]);
    let entries = folders.flat_map(fs::read_dir).flatten().flatten();
    let databases = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let is_dropped = |database: &Oid| !names::database_exists(*database);
    for database in databases.map(Oid::from_u32).filter(is_dropped) {
        let _ = remove_logs(database).and_then(|()| fs::remove_file(entry(&claims(), database)));
    }
}

fn claim() {
    let database = names::current_database();
    let (claim, home) = (entry(&claims(), database), files::database_folder());
    // A copy of a template has the template's files, hence the OID in the name.
    let proof = home.join(format!("{ROOT}_{}", database.to_u32()));
    if proof.exists() && claim.exists() {
        return;
    }
    let steps = || {
        fs::create_dir_all(claims())?;
        // Or a slower session could remove what a faster one has logged since.
        let turn = File::open(claims())?;
        turn.lock()?;
        if !proof.try_exists()? {
            if claim.try_exists()? {
                remove_logs(database)?;
            }
            // A claim that outlived its proof in a crash would lose the logs.
            File::create(&proof)?.sync_all()?;
            File::open(&home)?.sync_all()?;
        }
        File::create(&claim).map(drop)
    };
    checked("create", &claim, steps());
}

fn claims() -> PathBuf {
    Path::new(ROOT).join("databases")
}

fn entry(folder: &Path, database: Oid) -> PathBuf {
    folder.join(database.to_u32().to_string())
}

fn remove_logs(database: Oid) -> io::Result<()> {
    (LogKind::ALL.iter()).try_for_each(|kind| remove_folder(&entry(&kind.root(), database)))
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    unless_missing(fs::remove_dir_all(folder)).map(drop)
}

pub(super) fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
