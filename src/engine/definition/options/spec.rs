//! What the option table says of one option.

/// The kind of object that carries options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Wrapper,
    Server,
    UserMapping,
    Table,
    Column,
}

impl Scope {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Wrapper => "foreign-data wrapper",
            Self::Server => "server",
            Self::UserMapping => "user mapping",
            Self::Table => "foreign table",
            Self::Column => "column",
        }
    }
}

/// Keywords, each as its own spelling followed by its aliases.
pub type Keywords = &'static [&'static [&'static str]];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    BoolOr(Keywords),
    Keyword(Keywords),
    /// One of the formats' keywords.
    Format,
    Integer(i64, i64),
    /// Bytes, with PostgreSQL's units.
    Size,
    /// Seconds, or a time with PostgreSQL's units; held in milliseconds.
    Duration,
    Encoding,
    /// Text in which `\t`, `0x08`, `space` and the like spell characters, or else a keyword.
    Characters(Keywords),
    /// Text with a syntax of its own, which the typed definition checks.
    Text,
    /// Text that no message repeats.
    Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Both,
    Read,
    Write,
}

#[derive(Debug)]
pub struct Spec {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub scopes: &'static [Scope],
    pub kind: Kind,
    pub direction: Direction,
}

impl Spec {
    pub const fn new(scopes: &'static [Scope], name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            aliases: &[],
            scopes,
            kind,
            direction: Direction::Both,
        }
    }

    pub const fn aka(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn read(self) -> Self {
        Self {
            direction: Direction::Read,
            ..self
        }
    }

    pub const fn write(self) -> Self {
        Self {
            direction: Direction::Write,
            ..self
        }
    }

    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.spellings().any(|own| own.eq_ignore_ascii_case(name))
    }
}
