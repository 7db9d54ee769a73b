//! A table that is being worked out, and its `CREATE FOREIGN TABLE` statement.

mod dates;
mod merge;
pub(super) mod moment;
pub(crate) mod names;
pub(super) mod number;
pub(super) mod separators;
pub(crate) mod types;

use std::collections::HashSet;
use std::fmt::Write;
use std::slice;

pub(super) use dates::TOO_PRECISE;
pub(crate) use merge::Merged;

use crate::definition::{DateOrder, InlineKeys, TableDefinition, split_names, table_option};
use crate::{Error, Notice, Result, SqlState};

/// The most columns that a table can have.
pub(super) const MAX_COLUMNS: usize = 1600;

pub type Options = Vec<(String, String)>;

pub struct Draft {
    /// The caller's, and then those that the sample calls for.
    pub options: Options,
    pub columns: Vec<DraftColumn>,
    pub(crate) server_date_order: Option<DateOrder>,
    given: usize,
    notes: Vec<Note>,
    names: HashSet<String>,
}

pub struct DraftColumn {
    pub name: String,
    pub sql_type: String,
    pub options: Options,
    /// Becomes an SQL comment, so it is never text from a file.
    pub note: Option<&'static str>,
    /// A value that the note is about. It goes only into the warning.
    pub(crate) example: Option<String>,
}

struct Note {
    text: &'static str,
    detail: Option<String>,
}

/// How the server writes names and strings in SQL.
pub struct SqlQuoting {
    pub identifier: fn(&str) -> String,
    pub literal: fn(&str) -> String,
}

impl Draft {
    pub(crate) fn new(given: Options) -> Self {
        Self {
            given: given.len(),
            options: given,
            columns: Vec::new(),
            server_date_order: None,
            notes: Vec::new(),
            names: HashSet::new(),
        }
    }

    pub(crate) fn is_given(&self, option: &str) -> bool {
        table_option(&self.options[..self.given], option).is_some()
    }

    pub(crate) fn option(&self, option: &str) -> Option<&str> {
        table_option(&self.options, option)
    }

    /// Whether an option that lists columns has this one.
    pub(crate) fn lists_column(&self, option: &str, column: &str) -> bool {
        let names = self.option(option).and_then(|list| split_names(list, ','));
        names.is_some_and(|names| names.iter().any(|name| name == "*" || name == column))
    }

    /// Whether the table will have the option `strict`. `table` has the caller's options.
    pub(crate) fn is_strict(&self, table: &TableDefinition) -> bool {
        let cannot_be = table.text.ignore_extra_data || !table.format.lists("strict");
        table.strict || !(self.is_given("strict") || cannot_be)
    }

    pub(crate) fn set_location(&mut self, change: fn(&str) -> Result<String>) -> Result<()> {
        for option in &mut self.options {
            if table_option(slice::from_ref(option), "location").is_some() {
                option.1 = change(&option.1)?;
            }
        }
        Ok(())
    }

    /// For objects that lack a column which others have.
    pub(crate) fn fill_missing_columns(&mut self, table: &TableDefinition, example: String) {
        let text = match self.is_given("fill_missing_fields") {
            true if table.fill_missing_fields => return,
            true => "some objects have other columns than these, and the table cannot read those",
            false if self.option("header").is_some() => {
                "some objects have other columns; fill_missing_fields reads those that one lacks as NULL, \
                 as it would the rest of a line that was cut off"
            }
            false => {
                "some objects have other columns; fill_missing_fields reads those that one lacks as NULL"
            }
        };
        self.set("fill_missing_fields", true);
        self.note(text, Some(example));
    }

    /// Does nothing if the option is already set.
    pub(crate) fn set(&mut self, option: &str, value: impl ToString) {
        if table_option(&self.options, option).is_none() {
            self.options.push((option.to_owned(), value.to_string()));
        }
    }

    /// `text` goes into the statement as a comment, and `detail` only into the warning.
    pub(crate) fn note(&mut self, text: &'static str, detail: Option<String>) {
        if self.notes.iter().all(|note| note.text != text) {
            self.notes.push(Note { text, detail });
        }
    }

    /// A column whose name is made from `label`.
    pub(crate) fn add_column(&mut self, label: &str, sql_type: &str) -> &mut DraftColumn {
        let name = names::column_name(label, self.columns.len() + 1, &mut self.names);
        self.columns.push_mut(DraftColumn {
            name,
            sql_type: sql_type.to_owned(),
            options: Options::new(),
            note: None,
            example: None,
        })
    }

    /// A column that the file calls `spelling`.
    pub(crate) fn add_named_column(&mut self, spelling: &str, sql_type: &str) -> &mut DraftColumn {
        let column = self.add_column(spelling, sql_type);
        if !spelling.is_empty() && column.name != spelling {
            column.set("name", spelling);
        }
        column
    }

    /// One for each thing that the sample left open.
    pub fn warnings(&self) -> Vec<Notice> {
        let of_table = self.notes.iter().map(|note| Notice {
            detail: note.detail.clone(),
            ..Notice::warning(note.text)
        });
        let of_columns = self.columns.iter().filter_map(|column| {
            let message = format!("column \"{}\": {}", column.name, column.note?);
            let example = column.example.as_ref();
            Some(Notice {
                detail: example.map(|value| format!("One value is \"{value}\".")),
                ..Notice::warning(message)
            })
        });
        of_table.chain(of_columns).collect()
    }

    /// With masks in place of any keys.
    pub fn statement(&self, table: &str, server: &str, quoting: &SqlQuoting) -> Result<String> {
        let SqlQuoting {
            identifier,
            literal,
        } = quoting;
        let list = |options: &Options, separator: &str| {
            let option = |(name, value): &(String, String)| {
                format!("{} {}", option_name(name, *identifier), literal(value))
            };
            Vec::from_iter(options.iter().map(option)).join(separator)
        };
        let names = Vec::from_iter(self.columns.iter().map(|column| identifier(&column.name)));
        let width = names.iter().map(|name| name.chars().count()).max();

        let mut sql = format!("CREATE FOREIGN TABLE {table} (\n");
        for (index, (column, name)) in self.columns.iter().zip(&names).enumerate() {
            let _ = write!(sql, "  {name:0$} {1}", width.unwrap_or(0), column.sql_type);
            if !column.options.is_empty() {
                let _ = write!(sql, " OPTIONS ({})", list(&column.options, ", "));
            }
            if index + 1 < names.len() {
                sql.push(',');
            }
            if let Some(note) = column.note {
                let _ = write!(sql, "  -- {note}");
            }
            sql.push('\n');
        }
        let _ = writeln!(sql, ") SERVER {} OPTIONS (", identifier(server));
        for note in &self.notes {
            let _ = writeln!(sql, "  -- {}", note.text);
        }
        let options = list(&InlineKeys::mask(&self.options)?, ",\n  ");
        let _ = write!(sql, "  {options}\n);");
        Ok(sql)
    }
}

impl DraftColumn {
    pub(crate) fn name_in_file(&self) -> &str {
        let spelling = self.options.iter().find(|(option, _)| option == "name");
        spelling.map_or(&self.name, |(_, spelling)| spelling)
    }

    pub(crate) fn set(&mut self, option: &str, value: impl ToString) {
        self.options.push((option.to_owned(), value.to_string()));
    }
}

/// Any keyword may name an option, so a plain word needs no quotes.
fn option_name(name: &str, identifier: fn(&str) -> String) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    match is_plain && !name.is_empty() {
        true => name.to_owned(),
        false => identifier(name),
    }
}

pub(crate) fn check_width(columns: usize) -> Result<()> {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    let message =
        format!("the objects have {columns} columns, and a table can have at most {MAX_COLUMNS}");
    Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message))
}

pub(crate) fn nothing_to_describe() -> Error {
    let message = "the location holds no data to work out a table from";
    Error::new(SqlState::UNDEFINED_FILE, message).with_detail("Its objects are empty.")
}
