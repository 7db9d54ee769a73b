//! What a call of `load()` or `replay()` asks for.

use bucket_engine::{Error, SqlState};

use crate::pg::Oid;
use crate::pg::runtime::error::raise;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Insert,
    Merge,
    Update,
    Ignore,
    Replace,
}

impl Mode {
    pub const NAMES: [(&str, Self); 5] = [
        ("insert", Self::Insert),
        ("merge", Self::Merge),
        ("update", Self::Update),
        ("ignore", Self::Ignore),
        ("replace", Self::Replace),
    ];

    /// Whether it looks for each row's match in the target.
    pub fn matches(self) -> bool {
        matches!(self, Self::Merge | Self::Update | Self::Ignore)
    }

    pub fn updates(self) -> bool {
        matches!(self, Self::Merge | Self::Update)
    }

    pub fn inserts(self) -> bool {
        self != Self::Update
    }
}

pub struct Request {
    pub source: Oid,
    pub target: Oid,
    pub reloads: bool,
    pub mode: Mode,
    pub match_columns: Option<Vec<String>>,
    pub update_columns: Option<Vec<String>>,
    pub latest_by: Option<String>,
    /// A violation is a bad row.
    pub rejects: bool,
    /// A bad object is set aside.
    pub skips: bool,
    pub is_dry_run: bool,
    pub max_objects: Option<usize>,
}

impl Request {
    /// Refuses an argument that the mode has no use for.
    pub fn validate(&self) {
        let unused = [
            (
                "match_columns",
                self.match_columns.is_some() && !self.mode.matches(),
                "'merge', 'update' or 'ignore'",
            ),
            (
                "latest_by",
                self.latest_by.is_some() && !self.mode.matches(),
                "'merge', 'update' or 'ignore'",
            ),
            (
                "update_columns",
                self.update_columns.is_some() && !self.mode.updates(),
                "'merge' or 'update'",
            ),
        ];
        if let Some((argument, _, modes)) = unused.into_iter().find(|(_, is_unused, _)| *is_unused)
        {
            raise(invalid(format!(
                "argument \"{argument}\" needs the mode {modes}"
            )));
        }
    }

    /// Whether an object's earlier rows are deleted.
    pub fn replaces(&self) -> bool {
        self.mode == Mode::Replace && self.reloads
    }

    /// Whether rows that come late could overwrite those of a later object.
    pub fn minds_overtaking(&self) -> bool {
        self.mode.updates() && self.latest_by.is_none()
    }
}

/// The value that an argument names, in any letter case.
pub fn choice<T: Copy>(argument: &str, given: &str, choices: &[(&str, T)]) -> T {
    let found = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(given.trim()));
    found.map(|(_, value)| *value).unwrap_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| format!("'{name}'")));
        raise(
            invalid(format!(
                "invalid value for argument \"{argument}\": \"{given}\""
            ))
            .with_hint(format!("It is one of {}.", names.join(", "))),
        )
    })
}

pub fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
