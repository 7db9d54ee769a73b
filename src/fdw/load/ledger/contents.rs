//! Whether a target holds rows that an earlier load may have put there.

use bucket_engine::SqlState;

use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::runtime::transaction;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Empty,
    Rows,
    /// Its owner is not allowed to find out.
    Hidden,
    /// Nobody can read it.
    WriteOnly,
}

impl Contents {
    /// What a refusal says of the target, if there is cause for one.
    pub fn objection(self) -> Option<&'static str> {
        match self {
            Self::Rows => Some("has rows"),
            Self::Hidden => Some("cannot be read by its owner and may have rows"),
            Self::Empty | Self::WriteOnly => None,
        }
    }

    /// By all that is committed, whatever the isolation level.
    pub fn of(target: &Relation) -> Self {
        let sql = format!("SELECT FROM {} LIMIT 1", target.qualified_name());
        let look = || spi::query_catalogs(&sql, &[], |_| ());
        match transaction::probe(|| roles::run_unforced_as(target.owner, look)) {
            Ok(rows) if rows.is_empty() => Self::Empty,
            Ok(_) => Self::Rows,
            Err(failure) => match failure.to_error().map(|error| error.sqlstate) {
                Some(SqlState::WRONG_OBJECT_TYPE) => Self::WriteOnly,
                Some(SqlState([b'4', b'2', ..] | [b'0', b'A', ..] | [b'2', b'F', ..])) => {
                    Self::Hidden
                }
                _ => failure.resume(),
            },
        }
    }
}
