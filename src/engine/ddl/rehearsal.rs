//! What a script's statements would have done, for a translation that runs none of them.

use std::collections::{HashMap, HashSet};

use super::columns::is_table_constraint;
use super::cursor::Cursor;
use super::lexer::Token;
use super::literal::quote_name;
use super::{Database, Table};
use crate::definition::parse_bool;

const TEMPORARY_SCHEMA: &str = "pg_temp";
const MAX_REMEMBERED_COLUMNS: usize = 200_000;
const MAX_REMEMBERED_COLUMN_BYTES: usize = 256;
/// A `LIKE` asks the database once for each.
const MAX_PATH_SCHEMAS: usize = 100;

/// A schema, and a table's name in it.
type Place = (String, String);

pub struct Rehearsal<'a> {
    database: &'a dyn Database,
    pub standard_conforming_strings: Option<bool>,
    search_path: Option<Vec<String>>,
    schemas: HashSet<String>,
    /// They hide the database's.
    tables: HashMap<Place, Table>,
    /// Those among them that are foreign.
    foreign: HashSet<Place>,
    remembered_columns: usize,
}

impl<'a> Rehearsal<'a> {
    pub fn new(database: &'a dyn Database) -> Self {
        Self {
            database,
            standard_conforming_strings: None,
            search_path: None,
            schemas: HashSet::new(),
            tables: HashMap::new(),
            foreign: HashSet::new(),
            remembered_columns: 0,
        }
    }

    /// The table that a name means.
    pub fn find(&self, name: &[&str]) -> Table {
        self.resolve(name).map_or(Table::Absent, |(_, table)| table)
    }

    pub fn is_foreign(&self, name: &[&str]) -> bool {
        self.resolve(name)
            .is_some_and(|(place, _)| match self.tables.contains_key(&place) {
                true => self.foreign.contains(&place),
                false => self.database.is_foreign(&sql_name(&place)),
            })
    }

    pub fn create(
        &mut self,
        name: &[&str],
        is_temporary: bool,
        unless_exists: bool,
        is_foreign: bool,
        new: Table,
    ) {
        let schema = match name {
            [.., schema, _] => Some((*schema).to_owned()),
            _ if is_temporary => Some(TEMPORARY_SCHEMA.to_owned()),
            _ => self.path().into_iter().next(),
        };
        if let Some(place) = schema.zip(name.last().map(|name| (*name).to_owned()))
            && (!unless_exists || matches!(self.table_at(&place), Table::Absent))
        {
            self.put(place, new, is_foreign);
        }
    }

    /// Follows any statement but `CREATE … TABLE`.
    pub fn follow(&mut self, mut statement: Cursor) {
        if statement.eat_any(&["set session", "set local", "set", "reset"]) {
            self.set(statement);
        } else if statement.eat("create schema") {
            statement.eat("if not exists");
            statement.eat("authorization");
            self.schemas.extend(statement.name().map(str::to_owned));
        } else if statement.eat_any(&["create view", "create or replace view"]) {
            if let Ok(name) = statement.name_parts() {
                self.create(&name, false, false, false, Table::Unknown);
            }
        } else if eat_table(&mut statement, "drop") {
            while let Ok(name) = statement.name_parts() {
                if let Some((place, _)) = self.resolve(&name) {
                    self.put(place, Table::Absent, false);
                }
                if !statement.eat_symbol(',') {
                    break;
                }
            }
        } else if eat_table(&mut statement, "alter") {
            self.alter(statement);
        }
    }

    fn set(&mut self, mut rest: Cursor) {
        let setting = rest.take(Token::name).map(str::to_ascii_lowercase);
        let _ = rest.eat("to") || rest.eat_symbol('=');
        let mut values = Vec::new();
        while !rest.sees("default")
            && values.len() < MAX_PATH_SCHEMAS
            && let Some(value) =
                (rest.string().or_else(|| rest.number())).or_else(|| rest.take(Token::name))
        {
            values.push(value.to_owned());
            rest.eat_symbol(',');
        }
        if let Some("standard_conforming_strings" | "all") = setting.as_deref() {
            self.standard_conforming_strings = values.first().and_then(|value| parse_bool(value));
        }
        if let Some("search_path" | "schema" | "all") = setting.as_deref() {
            self.search_path = (!values.is_empty()).then_some(values);
        }
    }

    fn alter(&mut self, mut rest: Cursor) {
        rest.eat("only");
        let name = rest.name_parts().unwrap_or_default();
        let Some((place, table)) = self.resolve(&name) else {
            return;
        };
        let is_foreign = self.is_foreign(&name);
        rest.eat_symbol('*');
        let mut moved = place.clone();
        let changed_part = if rest.eat("rename to") {
            &mut moved.1
        } else if rest.eat("set schema") {
            &mut moved.0
        } else {
            while !rest.is_empty() {
                if changes_columns(rest.until(|rest| rest.sees_symbol(','))) {
                    return self.put(place, Table::Unknown, is_foreign);
                }
                rest.eat_symbol(',');
            }
            return;
        };
        if let Ok(name) = rest.name() {
            name.clone_into(changed_part);
            self.put(place, Table::Absent, false);
            self.put(moved, table, is_foreign);
        }
    }

    fn put(&mut self, place: Place, mut table: Table, is_foreign: bool) {
        match is_foreign {
            true => self.foreign.insert(place.clone()),
            false => self.foreign.remove(&place),
        };
        if let Table::Columns(columns) = &table {
            self.remembered_columns += columns.len();
            if self.remembered_columns > MAX_REMEMBERED_COLUMNS
                || (columns.iter()).any(|column| column.len() > MAX_REMEMBERED_COLUMN_BYTES)
            {
                table = Table::Unknown;
            }
        }
        self.tables.insert(place, table);
    }

    /// The schemas of the search path that exist.
    fn path(&self) -> Vec<String> {
        let entries = (self.search_path.clone()).unwrap_or_else(|| self.database.search_path());
        let schema = |entry: String| {
            if self.schemas.contains(&entry) || entry == TEMPORARY_SCHEMA {
                Some(entry)
            } else {
                self.database.usable_schema(&entry)
            }
        };
        entries.into_iter().filter_map(schema).collect()
    }

    fn resolve(&self, name: &[&str]) -> Option<(Place, Table)> {
        let (name, qualifiers) = name.split_last()?;
        let schemas = match qualifiers.last() {
            Some(schema) => vec![(*schema).to_owned()],
            None => {
                let path = self.path();
                let implicit = [TEMPORARY_SCHEMA, "pg_catalog"].map(str::to_owned);
                let unnamed = implicit.into_iter().filter(|own| !path.contains(own));
                unnamed.chain(path.iter().cloned()).collect()
            }
        };
        schemas.into_iter().find_map(|schema| {
            let place = (schema, (*name).to_owned());
            match self.table_at(&place) {
                Table::Absent => None,
                table => Some((place, table)),
            }
        })
    }

    fn table_at(&self, place: &Place) -> Table {
        (self.tables.get(place).cloned()).unwrap_or_else(|| self.database.table(&sql_name(place)))
    }
}

fn sql_name((schema, name): &Place) -> String {
    format!("{}.{}", quote_name(schema), quote_name(name))
}

/// Takes `verb` and what stands between it and a table's name, if they come next.
fn eat_table(statement: &mut Cursor, verb: &str) -> bool {
    let mut rest = *statement;
    let has_verb = rest.eat(verb);
    rest.eat_any(&["foreign", "external web", "external", "materialized"]);
    let is_table = has_verb && rest.eat_any(&["table", "view"]);
    rest.eat("if exists");
    if is_table {
        *statement = rest;
    }
    is_table
}

/// Whether an action of `ALTER TABLE` changes the names or types of columns.
fn changes_columns(mut action: Cursor) -> bool {
    if action.eat_any(&["add", "drop", "rename"]) {
        return !is_table_constraint(action);
    }
    action.eat_any(&["alter column", "alter"])
        && action.skip()
        && action.eat_any(&["type", "set data type"])
}
