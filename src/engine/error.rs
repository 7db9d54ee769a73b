//! Errors and notices in PostgreSQL's shape, for the backend to raise.

use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A five-character SQLSTATE.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SqlState(pub [u8; 5]);

impl SqlState {
    pub const FEATURE_NOT_SUPPORTED: Self = Self(*b"0A000");
    pub const CONNECTION_FAILURE: Self = Self(*b"08006");
    pub const TRANSACTION_RESOLUTION_UNKNOWN: Self = Self(*b"08007");
    pub const DATA_EXCEPTION: Self = Self(*b"22000");
    pub const STRING_DATA_RIGHT_TRUNCATION: Self = Self(*b"22001");
    pub const NUMERIC_VALUE_OUT_OF_RANGE: Self = Self(*b"22003");
    pub const INVALID_DATETIME_FORMAT: Self = Self(*b"22007");
    pub const DATETIME_FIELD_OVERFLOW: Self = Self(*b"22008");
    pub const CHARACTER_NOT_IN_REPERTOIRE: Self = Self(*b"22021");
    pub const INVALID_PARAMETER_VALUE: Self = Self(*b"22023");
    pub const INVALID_TEXT_REPRESENTATION: Self = Self(*b"22P02");
    pub const INVALID_BINARY_REPRESENTATION: Self = Self(*b"22P03");
    pub const BAD_COPY_FILE_FORMAT: Self = Self(*b"22P04");
    pub const UNTRANSLATABLE_CHARACTER: Self = Self(*b"22P05");
    pub const NOT_NULL_VIOLATION: Self = Self(*b"23502");
    pub const INVALID_AUTHORIZATION: Self = Self(*b"28000");
    pub const SERIALIZATION_FAILURE: Self = Self(*b"40001");
    pub const INSUFFICIENT_PRIVILEGE: Self = Self(*b"42501");
    pub const SYNTAX_ERROR: Self = Self(*b"42601");
    pub const INVALID_NAME: Self = Self(*b"42602");
    pub const INVALID_COLUMN_DEFINITION: Self = Self(*b"42611");
    pub const AMBIGUOUS_COLUMN: Self = Self(*b"42702");
    pub const UNDEFINED_COLUMN: Self = Self(*b"42703");
    pub const UNDEFINED_OBJECT: Self = Self(*b"42704");
    pub const AMBIGUOUS_ALIAS: Self = Self(*b"42P09");
    pub const DATATYPE_MISMATCH: Self = Self(*b"42804");
    pub const WRONG_OBJECT_TYPE: Self = Self(*b"42809");
    pub const UNDEFINED_FUNCTION: Self = Self(*b"42883");
    pub const INVALID_TABLE_DEFINITION: Self = Self(*b"42P16");
    pub const INSUFFICIENT_RESOURCES: Self = Self(*b"53000");
    pub const OUT_OF_MEMORY: Self = Self(*b"53200");
    pub const PROGRAM_LIMIT_EXCEEDED: Self = Self(*b"54000");
    pub const OBJECT_NOT_IN_PREREQUISITE_STATE: Self = Self(*b"55000");
    pub const QUERY_CANCELED: Self = Self(*b"57014");
    pub const IO_ERROR: Self = Self(*b"58030");
    pub const UNDEFINED_FILE: Self = Self(*b"58P01");
    pub const DUPLICATE_FILE: Self = Self(*b"58P02");
    pub const FDW_INVALID_OPTION_NAME: Self = Self(*b"HV00D");
    pub const INTERNAL_ERROR: Self = Self(*b"XX000");

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or("XX000")
    }
}

impl fmt::Debug for SqlState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The parts of an error. Each follows PostgreSQL's message style guide and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub sqlstate: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    pub context: Option<String>,
}

/// Boxed, so that a `Result` stays small on hot paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Report>);

impl Error {
    pub fn new(sqlstate: SqlState, message: impl Into<String>) -> Self {
        Self(Box::new(Report {
            sqlstate,
            message: message.into(),
            detail: None,
            hint: None,
            context: None,
        }))
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(SqlState::FEATURE_NOT_SUPPORTED, message)
    }

    /// The object's bytes are not what its format or codec prescribes.
    pub fn bad_file(message: impl Into<String>) -> Self {
        Self::new(SqlState::BAD_COPY_FILE_FORMAT, message)
    }

    /// The system has refused memory or a thread.
    pub fn out_of_memory() -> Self {
        Self::new(SqlState::OUT_OF_MEMORY, "out of memory").with_hint(
            "Lower bucket_fdw.max_memory or bucket_fdw.max_threads, or raise the system's limits for the process.",
        )
    }

    pub fn null_in(column: &str) -> Self {
        let message = format!("null value in column \"{column}\" violates not-null constraint");
        Self::new(SqlState::NOT_NULL_VIOLATION, message)
    }

    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// For a fault that is not certain. The context joins the detail.
    pub fn into_warning(self) -> Notice {
        let Report {
            message,
            detail,
            hint,
            context,
            ..
        } = *self.0;
        let place = context.map(|context| format!("It is in {context}."));
        Notice {
            detail: detail
                .into_iter()
                .chain(place)
                .reduce(|detail, place| format!("{detail} {place}")),
            hint,
            ..Notice::warning(message)
        }
    }

    /// Sets the context unless there is one, which the code nearer the fault made more precise.
    #[must_use]
    pub fn with_context(mut self, context: impl Into<String>) -> Self {
        self.0.context.get_or_insert_with(|| context.into());
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl std::ops::DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Report {
        &mut self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Carries an error through `Read` and `Write` adapters; the reverse conversion unwraps it.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error
            .downcast::<Self>()
            .unwrap_or_else(|other| Self::new(SqlState::IO_ERROR, other.to_string()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Notice,
    Warning,
}

/// A message that does not stop the statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub severity: Severity,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
}

impl Notice {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Notice,
            message: message.into(),
            detail: None,
            hint: None,
        }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::new(message)
        }
    }

    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}
