//! Tables that are worked out from a sample: for `describe()`, `preview()` and
//! `IMPORT FOREIGN SCHEMA`.

use std::slice;

use bucket_engine::definition::{InlineKeys, ServerDefinition, TableDefinition, table_option};
use bucket_engine::describe::{self, Draft, Folder, SqlQuoting};
use bucket_engine::{Error, Notice, Result, SqlState, format};
use serde_json::{Map, Value};

use super::catalog::Table;
use crate::pg::callbacks::import::{ImportRequest, Importer, TableList};
use crate::pg::catalog::foreign::{Options, Server};
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::runtime::clock::StatementClock;
use crate::pg::runtime::error::{OrRaise, notify, raise};
use crate::pg::runtime::text;
use crate::pg::runtime::wait::block_on;
use crate::pg::{self, Oid};

pub struct Description {
    pub draft: Draft,
    /// Its name is made from the location.
    pub relation: Relation,
    server: String,
}

/// A function's arguments as a table's options. `json` is the text of a `jsonb`.
pub fn given_options(location: String, json: &str) -> Options {
    with_location(location, scalar_options(options_object(json)))
}

pub fn refuse_options(detail: &str) -> ! {
    let message = "argument \"options\" must be an object of options and their values";
    raise(
        Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
            .with_detail(detail)
            .with_hint("Write it as '{\"delimiter\": \";\", \"header\": true}'."),
    )
}

pub fn options_object(json: &str) -> Map<String, Value> {
    serde_json::from_str(json).unwrap_or_else(|_| refuse_options("It is not an object."))
}

pub fn scalar_options(members: Map<String, Value>) -> Options {
    let option = |(name, value): (String, Value)| match value {
        Value::String(text) => (name, text),
        Value::Bool(_) | Value::Number(_) => (name, value.to_string()),
        _ => refuse_options("A value must be a string, a number or a boolean."),
    };
    members.into_iter().map(option).collect()
}

pub fn with_location(location: String, mut options: Options) -> Options {
    if table_option(&options, "location").is_some() {
        refuse_options("The location is an argument of its own.");
    }
    options.insert(0, ("location".to_owned(), location));
    options
}

impl Description {
    /// The current user must have `USAGE` on the server. Warns of what the sample leaves open.
    pub fn new(server: Oid, mut given: Options) -> Self {
        // What is no URL is a name in the server's catalog.
        if has_catalog(server) && !given[0].1.contains("://") {
            match table_option(&given, "table_name") {
                Some(_) if given[0].1.is_empty() => drop(given.remove(0)),
                _ => given[0].0 = "table_name".to_owned(),
            }
        }
        let description = Self::try_new(server, given).or_raise();
        description.draft.warnings().iter().for_each(notify);
        description
    }

    fn try_new(server: Oid, given: Options) -> Result<Self> {
        let table = provisional_table(server, &given)?;
        let date_order = ServerDefinition::parse(&Server::get(server).options)?.date_order;
        let (account, table) = (table.account(roles::current_user()), &table.definition);
        let charsets = pg::charsets(table.text.encoding);
        let draft = block_on(describe::describe(
            &account, table, given, date_order, charsets,
        ))?;
        let columns = (draft.columns.iter()).map(|column| {
            (
                column.name.as_str(),
                column.sql_type.as_str(),
                &column.options,
            )
        });
        let relation = Relation::unnamed(&describe::table_name(table), columns);
        // The caller's options may not suit the format that was found.
        TableDefinition::parse(
            format::all(),
            &draft.options,
            relation.columns(),
            &StatementClock,
        )?;
        Ok(Self {
            draft,
            relation,
            server: Server::get(server).name,
        })
    }

    /// `table` is quoted.
    pub fn statement(&self, table: &str) -> String {
        let quoting = SqlQuoting {
            identifier: text::quote_identifier,
            literal: text::quote_literal,
        };
        self.draft
            .statement(table, &self.server, &quoting)
            .or_raise()
    }
}

fn has_catalog(server: Oid) -> bool {
    ServerDefinition::parse(&Server::get(server).options)
        .or_raise()
        .catalog
        .is_some()
}

fn provisional_table(server: Oid, given: &Options) -> Result<Table> {
    let options = describe::provisional_options(given, &StatementClock)?;
    Ok(Table::new(Server::get(server), &options, Vec::new()))
}

/// Makes a table of each folder, or of each table in a catalog's namespace.
pub struct Folders;

impl Importer for Folders {
    fn statements(request: ImportRequest) -> Vec<String> {
        let ImportRequest {
            server,
            remote_schema,
            options,
            tables,
        } = request;
        // PostgreSQL shows a generated statement that fails.
        if InlineKeys::find(&options).or_raise().is_some() {
            let message = "IMPORT FOREIGN SCHEMA takes no keys";
            raise(Error::unsupported(message).with_hint("Put the keys in the user mapping."));
        }
        let is_location =
            |option: &(String, String)| table_option(slice::from_ref(option), "location").is_some();
        let others = Vec::from_iter(options.iter().filter(|it| !is_location(it)).cloned());
        let folders = match table_option(&options, "location") {
            None if has_catalog(server) => tables_in(server, &remote_schema, options),
            _ => folders_at(server, &options),
        };
        if let TableList::LimitTo(names) = &tables {
            let is_found = |name: &&String| {
                folders
                    .iter()
                    .any(|folder| [&folder.table_name, &folder.name].contains(name))
            };
            for name in names.iter().filter(|name| !is_found(name)) {
                notify(&Notice::warning(format!(
                    "no folder gives a table \"{name}\""
                )));
            }
        }
        let statement = |folder: &Folder| {
            let name = chosen_name(folder, &tables)?;
            let mut given = vec![folder.option.clone()];
            given.extend(others.iter().cloned());
            let description = describe_folder(server, folder, given)?;
            for mut warning in description.draft.warnings() {
                warning.message = format!("table \"{name}\": {}", warning.message);
                notify(&warning);
            }
            Some(description.statement(&text::quote_identifier(name)))
        };
        folders.iter().filter_map(statement).collect()
    }
}

fn tables_in(server: Oid, namespace: &str, mut options: Options) -> Vec<Folder> {
    options.push(("table_name".to_owned(), format!("{namespace}.*")));
    let table = provisional_table(server, &options).or_raise();
    let account = table.account(roles::current_user());
    block_on(describe::namespace(&account, &table.definition)).or_raise()
}

fn folders_at(server: Oid, options: &Options) -> Vec<Folder> {
    let table = provisional_table(server, options).or_raise();
    let account = table.account(roles::current_user());
    let written = table_option(options, "location").unwrap_or_default();
    let folders = block_on(describe::folders(&account, &table.definition, written)).or_raise();
    if folders.is_empty() {
        let message = "the location has no folder to make a table of";
        raise(
            Error::new(SqlState::UNDEFINED_FILE, message)
                .with_hint("bucket_fdw.describe() makes one table of the objects at a location."),
        );
    }
    folders
}

/// A list may name a folder as it is spelled, or by the table's name that is made from that.
fn chosen_name<'a>(folder: &'a Folder, tables: &TableList) -> Option<&'a String> {
    let mut spellings = [&folder.table_name, &folder.name].into_iter();
    match tables {
        TableList::LimitTo(names) => spellings.find(|name| names.contains(name)),
        TableList::Except(names) => {
            (!spellings.any(|name| names.contains(name))).then_some(&folder.table_name)
        }
    }
}

/// A folder that holds no table is passed over, but a failure of the store is not.
fn describe_folder(server: Oid, folder: &Folder, given: Options) -> Option<Description> {
    let of_content = [
        SqlState::UNDEFINED_FILE,
        SqlState::FEATURE_NOT_SUPPORTED,
        SqlState::PROGRAM_LIMIT_EXCEEDED,
        SqlState::AMBIGUOUS_COLUMN,
    ];
    match Description::try_new(server, given) {
        Ok(description) => Some(description),
        Err(error)
            if error.sqlstate.0.starts_with(b"22") || of_content.contains(&error.sqlstate) =>
        {
            notify(&Notice {
                detail: error.detail.clone(),
                hint: error.hint.clone(),
                ..Notice::warning(format!(
                    "skipping folder \"{}\": {}",
                    folder.name, error.message
                ))
            });
            None
        }
        Err(error) => raise(error),
    }
}
