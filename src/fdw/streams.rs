//! What tables on gpfdist or a command need of the backend, and what cannot be done with them.

use std::sync::atomic::{AtomicU64, Ordering};

use bucket_engine::Error;
use bucket_engine::definition::expand_macros;
use bucket_engine::store::Session;

use crate::pg::Oid;
use crate::pg::catalog::roles;
use crate::pg::runtime::clock::StatementClock;
use crate::pg::runtime::error::{OrRaise, raise};
use crate::pg::runtime::{files, session};

/// Linux refuses to start a program with a variable of 128 kB.
const MAX_QUERY_BYTES: usize = 64 << 10;

pub fn session(owner: Oid) -> Session {
    Session {
        is_superusers: roles::is_superuser(owner),
        variables: variables(),
        ..temporary_files()
    }
}

/// All that any other table needs, for a copy of an archive or a member.
pub fn temporary_files() -> Session {
    Session {
        temporary_path: files::temporary_path(),
        temporary_limit: files::temporary_limit(),
        ..Session::default()
    }
}

/// Greenplum's, but for those of the segment, which the table decides.
fn variables() -> Vec<(&'static str, String)> {
    static SCANS: AtomicU64 = AtomicU64::new(0);
    let (mut facts, process) = (session::facts(), std::process::id());
    (facts.query).truncate(facts.query.floor_char_boundary(MAX_QUERY_BYTES));
    let now = |pattern| {
        let written = format!("@{{dateformat(\"{pattern}\")}}@");
        expand_macros(&written, &StatementClock).or_raise()
    };
    vec![
        ("GP_MASTER_HOST", "localhost".to_owned()),
        ("GP_COORDINATOR_HOST", "localhost".to_owned()),
        ("GP_MASTER_PORT", facts.port.to_string()),
        ("GP_COORDINATOR_PORT", facts.port.to_string()),
        ("GP_SEG_PORT", facts.port.to_string()),
        ("GP_SEG_DATADIR", facts.data_directory),
        ("GP_DATABASE", facts.database),
        ("GP_USER", facts.user),
        ("GP_DATE", now("yyyyMMdd")),
        ("GP_TIME", now("HHmmss")),
        ("GP_XID", format!("{}-{process}", facts.transaction_start)),
        ("GP_CID", facts.command_id.to_string()),
        ("GP_SN", SCANS.fetch_add(1, Ordering::Relaxed).to_string()),
        ("GP_SESSION_ID", process.to_string()),
        ("GP_QUERY_STRING", facts.query),
    ]
}

pub fn refuse_load() -> ! {
    raise(
        Error::unsupported("cannot load a stream once, as it cannot be named again")
            .with_hint("Use INSERT ... SELECT, or name the files with file:// or sftp://."),
    )
}

/// For the functions that look at a location.
pub fn refuse_sample() -> ! {
    raise(
        Error::unsupported("cannot list or sample a stream")
            .with_detail("To look at it could use up its rows.")
            .with_hint("Name the files with file:// or sftp://."),
    )
}
