//! Splits a script into statements, and translates each when its turn comes.

use super::columns::Tables;
use super::cursor::{Cursor, place};
use super::lexer::{Kind, Lexer, Token};
use super::mask::{Masked, mentions_key};
use super::option_list::OptionList;
use super::rehearsal::Rehearsal;
use super::{
    Database, GREENPLUM_SERVER, built_in, dws_server, external_table, foreign_table, ordinary_table,
};
use crate::definition::MASK;
use crate::{Error, Notice, Result, SqlState};

const MAX_SCRIPT_BYTES: usize = 64 << 20;
const MAX_STATEMENT_TOKENS: usize = 1_000_000;
const MAX_TABLE_TOKENS: usize = 50_000;

/// Yields a script's statements. Each is read only when asked for, so that it sees the tables and
/// settings that the ones before it made.
pub struct Translator<'a> {
    script: &'a str,
    server: Option<&'a str>,
    lexer: Lexer<'a>,
    tables: Tables<'a>,
    /// Where a `BEGIN` stands that no `COMMIT` has followed yet.
    begun_at: Option<usize>,
}

pub struct Statement<'a> {
    /// Plain SQL with its secrets in it, or `None` for a statement that is skipped.
    pub sql: Option<String>,
    /// Its command tag, if it is skipped or has become several statements.
    pub tag: Option<&'static str>,
    pub notices: Vec<Notice>,
    /// The foreign server that must exist for it.
    pub server: Option<String>,
    /// `sql` without comments, in which old keys often linger.
    bare_sql: String,
    standard_conforming_strings: bool,
    script: &'a str,
    offset: usize,
}

/// A `CREATE FOREIGN TABLE` in the making.
#[derive(Default)]
pub(super) struct NewTable {
    /// All between `TABLE` and `SERVER`.
    pub head: String,
    pub server: Option<String>,
    pub options: OptionList,
    pub notices: Vec<Notice>,
}

impl Statement<'_> {
    pub fn masked_sql(&self) -> Option<String> {
        self.sql.is_some().then(|| self.masked().sql)
    }

    /// An error that running this statement raised, without its secrets and with its place.
    /// `position` is the character of `sql`, from 1, at which the server points.
    pub fn explain(&self, mut error: Error, position: Option<usize>) -> Error {
        let masked = self.masked();
        let report = &mut *error;
        // After a slip, the token that the parser quotes may be any part of a key.
        if report.sqlstate == SqlState::SYNTAX_ERROR
            && (position.is_some() || report.message.contains(" at or near "))
            && mentions_key(&self.bare_sql)
            && let Some(quote) = report.message.find(['"', '«', '»'])
        {
            report.message = format!("{}\"{MASK}\"", &report.message[..quote]);
        }
        let parts = [&mut report.detail, &mut report.hint, &mut report.context];
        for part in parts.into_iter().flatten().chain([&mut report.message]) {
            *part = masked.scrub(part);
        }
        let as_written = self
            .sql
            .as_ref()
            .filter(|sql| self.script[self.offset..].starts_with(*sql));
        let own = match as_written.zip(position) {
            Some((sql, position)) => {
                let within = sql.char_indices().nth(position.saturating_sub(1));
                place(
                    self.script,
                    self.offset + within.map_or(sql.len(), |(at, _)| at),
                )
            }
            None => format!("statement at {}", place(self.script, self.offset)),
        };
        report.context = Some(match report.context.take() {
            Some(inner) => format!("{inner}\n{own}"),
            None => own,
        });
        error
    }

    fn masked(&self) -> Masked {
        Masked::new(&self.bare_sql, self.standard_conforming_strings)
    }

    fn set_sql(&mut self, sql: String) {
        self.bare_sql.clone_from(&sql);
        self.sql = Some(sql);
    }

    fn set_several(&mut self, tag: &'static str, sql: String) {
        self.tag = Some(tag);
        self.set_sql(sql);
    }

    fn skip(&mut self, tag: &'static str, notice: Notice) {
        (self.sql, self.tag) = (None, Some(tag));
        self.notices.push(notice);
    }
}

impl<'a> Iterator for Translator<'a> {
    type Item = Result<Statement<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let rehearsal = self.tables.rehearsal.as_ref();
        self.lexer.standard_conforming_strings = rehearsal
            .and_then(|rehearsal| rehearsal.standard_conforming_strings)
            .unwrap_or_else(|| self.tables.database.standard_conforming_strings());
        match self.statement_tokens() {
            Ok(tokens) if tokens.is_empty() => self.begun_at.take().map(|offset| {
                let message = "the script begins a transaction, and does not commit it";
                Err(Error::unsupported(message).with_context(place(self.script, offset)))
            }),
            tokens => Some(tokens.and_then(|tokens| self.translate(&tokens))),
        }
    }
}

impl<'a> Translator<'a> {
    /// With `server`, every table goes on that one.
    pub fn new(
        script: &'a str,
        server: Option<&'a str>,
        database: &'a dyn Database,
    ) -> Result<Self> {
        if script.len() > MAX_SCRIPT_BYTES {
            return Err(Error::new(
                SqlState::PROGRAM_LIMIT_EXCEEDED,
                "the script is longer than 64 MB",
            ));
        }
        // Editors on Windows start a file with a byte order mark.
        let script = script.trim_start_matches('\u{FEFF}');
        Ok(Self {
            script,
            server,
            lexer: Lexer::new(script, true),
            tables: Tables::new(database),
            begun_at: None,
        })
    }

    /// For statements that are not run: each still sees the tables and settings of those before it.
    pub fn without_running(mut self) -> Self {
        self.tables.rehearsal = Some(Rehearsal::new(self.tables.database));
        self
    }

    /// Up to a semicolon outside parentheses and function bodies, as psql splits.
    fn statement_tokens(&mut self) -> Result<Vec<Token>> {
        let mut tokens: Vec<Token> = Vec::new();
        let (mut parentheses, mut blocks) = (0_usize, 0_usize);
        for token in &mut self.lexer {
            let token = token.map_err(|error| {
                Error::new(SqlState::SYNTAX_ERROR, error.message)
                    .with_context(place(self.script, error.offset))
            })?;
            match &token.kind {
                Kind::Symbol(';') if tokens.is_empty() => continue,
                Kind::Symbol(';') if parentheses == 0 && blocks == 0 => break,
                Kind::Symbol('(') => parentheses += 1,
                Kind::Symbol(')') => parentheses = parentheses.saturating_sub(1),
                Kind::Word(word) if parentheses == 0 => match word.as_str() {
                    "atomic"
                        if tokens.last().is_some_and(|last| last.is("begin"))
                            && tokens[0].is("create") =>
                    {
                        blocks += 1
                    }
                    "case" if blocks > 0 => blocks += 1,
                    "end" => blocks = blocks.saturating_sub(1),
                    _ => {}
                },
                _ => {}
            }
            check_length(
                Cursor::new(self.script, &tokens),
                tokens.len(),
                MAX_STATEMENT_TOKENS,
            )?;
            tokens.push(token);
        }
        Ok(tokens)
    }

    fn translate(&mut self, tokens: &[Token]) -> Result<Statement<'a>> {
        let whole = Cursor::new(self.script, tokens);
        let mut statement = Statement {
            sql: Some(whole.verbatim().to_owned()),
            tag: None,
            notices: Vec::new(),
            server: None,
            bare_sql: whole.sql(),
            standard_conforming_strings: self.lexer.standard_conforming_strings,
            script: self.script,
            offset: tokens[0].span.start,
        };
        let mut cursor = whole;
        if cursor.eat("create foreign table") {
            check_length(whole, tokens.len(), MAX_TABLE_TOKENS)?;
            let table = foreign_table::parse(cursor, &self.tables)?;
            self.tables.remember(cursor, false, true);
            self.create(table, &mut statement);
        } else if cursor.eat_any(&[
            "create external",
            "create readable external",
            "create writable external",
        ]) {
            check_length(whole, tokens.len(), MAX_TABLE_TOKENS)?;
            let table =
                external_table::parse(cursor, whole.sees("create writable"), &mut self.tables)?;
            self.create(table, &mut statement);
        } else if cursor.eat_any(&["drop external table", "drop external web table"]) {
            statement.set_sql(format!("DROP FOREIGN TABLE {}", cursor.sql()));
        } else if cursor.eat("alter external table") {
            statement.set_sql(format!("ALTER FOREIGN TABLE {}", cursor.sql()));
        } else if cursor.eat("drop table") {
            if let Some(sql) = ordinary_table::drop(cursor, &self.tables) {
                statement.set_several("DROP TABLE", sql);
            }
        } else if cursor.eat("create server") {
            if let Some((name, sql)) = dws_server::create(cursor)? {
                self.tables.created_dws_servers.insert(name.to_owned());
                statement.set_several("CREATE SERVER", sql);
            }
        } else if cursor.eat("drop server") {
            if let Some(sql) = dws_server::drop(cursor, |name| self.tables.is_dws_server(name)) {
                statement.set_several("DROP SERVER", sql);
            }
        } else if cursor.eat_any(&["create domain", "create type"]) {
            let name = cursor.name_parts().unwrap_or_default().pop();
            self.tables.created_types.extend(name.map(str::to_owned));
        } else if let Some((tag, notice)) =
            built_in::skip(whole).or_else(|| self.transaction(whole, statement.offset))
        {
            statement.skip(tag, notice);
        } else if let Some((sql, notice)) = built_in::without_rights(whole) {
            statement.set_sql(sql);
            statement.notices.push(notice);
        } else if let Some((after_table, is_temporary)) = ordinary_table::after_create(whole) {
            if let Some(sql) =
                ordinary_table::create(whole, after_table, &self.tables, &mut statement.notices)?
            {
                statement.set_sql(sql);
            }
            self.tables.remember(after_table, is_temporary, false);
        } else if cursor.eat_any(&["create user mapping", "grant", "alter"]) {
            cursor.until(|rest| rest.sees("server"));
            statement.server = cursor
                .eat("server")
                .then(|| cursor.take(Token::name))
                .flatten()
                .map(str::to_owned);
        }
        if let Some(rehearsal) = &mut self.tables.rehearsal {
            rehearsal.follow(whole);
        }
        if tokens.iter().any(built_in::is_named) {
            for sql in statement.sql.iter_mut().chain([&mut statement.bare_sql]) {
                *sql = built_in::qualify(sql, self.lexer.standard_conforming_strings);
            }
        }
        Ok(statement)
    }

    /// Skips a plain `BEGIN` and its `COMMIT`, if the script is run: that is in a transaction anyway.
    fn transaction(&mut self, mut cursor: Cursor, offset: usize) -> Option<(&'static str, Notice)> {
        let (words, tag, begun_at) = match self.begun_at {
            None => (["begin", "start transaction"], "BEGIN", Some(offset)),
            Some(_) => (["commit", "end"], "COMMIT", None),
        };
        (self.tables.rehearsal.is_none() && cursor.eat_any(&words)).then_some(())?;
        cursor.eat_any(&["work", "transaction"]);
        cursor.is_empty().then(|| {
            self.begun_at = begun_at;
            let notice = Notice::new(format!("skipping {tag}"));
            (
                tag,
                notice.with_detail("The whole script runs in the caller's transaction."),
            )
        })
    }

    fn create(&self, table: NewTable, statement: &mut Statement) {
        let server = self
            .server
            .or(table.server.as_deref())
            .unwrap_or(GREENPLUM_SERVER);
        let quoted = self.tables.database.quote_identifier(server);
        let options = table.options.sql("\n");
        statement.set_sql(format!(
            "CREATE FOREIGN TABLE {} SERVER {quoted}{options}",
            table.head
        ));
        statement.server = Some(server.to_owned());
        statement.notices = table.notices;
    }
}

fn check_length(statement: Cursor, tokens: usize, limit: usize) -> Result<()> {
    if tokens <= limit {
        return Ok(());
    }
    let message = format!("the statement has more than {limit} tokens");
    Err(statement.locate(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)))
}
