//! A table's column list: `LIKE`, `POSITION`, informational keys and DWS's types.

use std::collections::{HashMap, HashSet};

use super::cursor::Cursor;
use super::lexer::Lexer;
use super::option_list::OptionList;
use super::rehearsal::Rehearsal;
use super::{Database, Table, types};
use crate::{Error, Notice, Result, SqlState};

/// PostgreSQL's own limit, which also keeps `LIKE` from multiplying a short script.
const MAX_COLUMNS: usize = 1600;
const AFTER_TYPE: [&str; 16] = [
    "options",
    "position",
    "constraint",
    "not",
    "null",
    "default",
    "check",
    "collate",
    "primary",
    "unique",
    "generated",
    "references",
    "encoding",
    "compression",
    "storage",
    "deferrable",
];
const TABLE_CONSTRAINTS: [&str; 6] = [
    "constraint",
    "check",
    "primary key",
    "unique",
    "foreign key",
    "not null",
];

/// What the database and the script so far say of tables, types and servers.
pub struct Tables<'a> {
    pub database: &'a dyn Database,
    /// Stands before the database if the statements are not run.
    pub rehearsal: Option<Rehearsal<'a>>,
    pub created_types: HashSet<String>,
    pub created_dws_servers: HashSet<String>,
    /// By table and column, the options of DWS's types, which `LIKE` cannot see in the plain ones.
    type_options: HashMap<String, HashMap<String, &'static str>>,
}

/// The start of a column's definition.
pub struct Head<'a> {
    name: &'a str,
    /// `name type`.
    pub sql: String,
    pub is_translated: bool,
    type_option: Option<&'static str>,
}

pub struct Columns(Vec<Element>);

impl Columns {
    /// Sets a Boolean option on the column that `user` names.
    pub fn mark(&mut self, name: &str, option: &str, user: &str) -> Result<()> {
        let named = |element: &&mut Element| element.name.as_deref() == Some(name);
        let element = self.0.iter_mut().find(named).ok_or_else(|| {
            let message = format!("column \"{name}\" named in {user} does not exist");
            Error::new(SqlState::UNDEFINED_COLUMN, message)
        })?;
        element.options.set(option, "true");
        Ok(())
    }

    /// For a table with these options.
    pub fn sql(self, table: &OptionList) -> String {
        let line = |mut element: Element| {
            let is_spelled = table.holds_text() && element.options.get("partition").is_none();
            if let Some(option) = element
                .type_option
                .filter(|&option| option != "hex" || is_spelled)
            {
                element.options.set(option, "true");
            }
            format!(
                "\n  {}{}{}",
                element.head,
                element.options.sql(" "),
                element.tail
            )
        };
        format!(
            "({}\n)",
            Vec::from_iter(self.0.into_iter().map(line)).join(",")
        )
    }
}

#[derive(Default)]
struct Element {
    /// `None` for a constraint.
    name: Option<String>,
    /// `name type`, or a whole constraint.
    head: String,
    type_option: Option<&'static str>,
    options: OptionList,
    tail: String,
}

impl<'a> Tables<'a> {
    pub fn new(database: &'a dyn Database) -> Self {
        Self {
            database,
            rehearsal: None,
            created_types: HashSet::new(),
            created_dws_servers: HashSet::new(),
            type_options: HashMap::new(),
        }
    }

    /// `sql` is the name as it is written.
    pub fn is_foreign(&self, parts: &[&str], sql: &str) -> bool {
        match &self.rehearsal {
            Some(rehearsal) => rehearsal.is_foreign(parts),
            None => self.database.is_foreign(sql),
        }
    }

    pub fn is_dws_server(&self, name: &str) -> bool {
        self.created_dws_servers.contains(name) || self.database.is_dws_server(name)
    }

    pub fn name_and_type<'s>(&self, item: &mut Cursor<'s>) -> Result<Head<'s>> {
        let start = *item;
        let name = item.name()?;
        let name_sql = start.up_to(item).sql();
        let type_start = *item;
        item.name_parts()
            .map_err(|_| type_start.expected("a type"))?;
        item.until(|rest| AFTER_TYPE.iter().any(|word| rest.sees(word)));
        let written = type_start.up_to(item);
        let exists = |name: &str| self.created_types.contains(name) || self.database.has_type(name);
        let translated = types::translate(written, exists);
        let is_translated = translated.is_some();
        let (type_sql, type_option) = translated.unwrap_or_else(|| (written.sql(), None));
        Ok(Head {
            name,
            sql: format!("{name_sql} {type_sql}"),
            is_translated,
            type_option,
        })
    }

    /// Takes `( … )`.
    pub fn translate(&self, cursor: &mut Cursor, notices: &mut Vec<Notice>) -> Result<Columns> {
        let mut elements = Vec::new();
        let mut unique = Vec::new();
        for mut item in cursor.list()? {
            let start = item;
            if item.eat("like") {
                let source = { item }.name_parts()?.pop();
                let type_options = source.and_then(|name| self.type_options.get(name));
                let copied = self.like(&mut item)?.into_iter();
                elements.extend(copied.map(|head| copied_column(head, type_options)));
                item.expect_end("\",\" or \")\"")?;
            } else if start_of_key(item) {
                unique.extend(table_key(item, notices)?.map(|name| (name, start)));
            } else if is_table_constraint(item) {
                elements.push(Element {
                    head: item.sql(),
                    ..Element::default()
                });
            } else {
                elements.push(column(self.name_and_type(&mut item)?, item)?);
            }
            if elements.len() > 2 * MAX_COLUMNS {
                let message = format!("tables can have at most {MAX_COLUMNS} columns");
                return Err(start.locate(Error::new(SqlState(*b"54011"), message)));
            }
        }
        let mut columns = Columns(elements);
        for (name, key) in unique {
            (columns.mark(name, "unique", "key")).map_err(|error| key.locate(error))?;
        }
        Ok(columns)
    }

    /// Notes the table whose name comes next.
    pub fn remember(&mut self, mut cursor: Cursor, is_temporary: bool, is_foreign: bool) {
        let unless_exists = cursor.eat("if not exists");
        let Ok(name) = cursor.name_parts() else {
            return;
        };
        let items = { cursor }.list().unwrap_or_default().into_iter();
        let heads = items
            .filter(|item| !item.sees("like"))
            .filter_map(|mut item| self.name_and_type(&mut item).ok());
        let options = heads
            .filter_map(|head| Some((head.name.to_owned(), head.type_option?)))
            .collect();
        self.type_options
            .insert(name[name.len() - 1].to_owned(), options);
        if self.rehearsal.is_none() {
            return;
        }
        let table = self.declared(cursor).map_or(Table::Unknown, Table::Columns);
        if let Some(rehearsal) = &mut self.rehearsal {
            rehearsal.create(&name, is_temporary, unless_exists, is_foreign, table);
        }
    }

    /// The columns of a new table, if the list that comes next holds them all.
    fn declared(&self, mut cursor: Cursor) -> Option<Vec<String>> {
        let items = cursor.list().ok().filter(|_| !cursor.sees("inherits"))?;
        let mut columns = Vec::new();
        for mut item in items.into_iter().filter(|item| !is_table_constraint(*item)) {
            match item.eat("like") {
                true => columns.extend(self.like(&mut item).ok()?),
                false => columns.push(self.name_and_type(&mut item).ok()?.sql),
            }
            (columns.len() <= MAX_COLUMNS).then_some(())?;
        }
        Some(columns)
    }

    fn like(&self, item: &mut Cursor) -> Result<Vec<String>> {
        let start = *item;
        let parts = item.name_parts()?;
        let table = match &self.rehearsal {
            Some(rehearsal) => rehearsal.find(&parts),
            None => self.database.table(&start.up_to(item).sql()),
        };
        let name = parts.join(".");
        Err(start.locate(match table {
            Table::Columns(columns) => return Ok(columns),
            Table::Private => Error::new(
                SqlState::INSUFFICIENT_PRIVILEGE,
                format!("permission denied for table {name}"),
            ),
            Table::Unknown => Error::unsupported(format!(
                "cannot tell the columns of \"{name}\" without running the script"
            ))
            .with_hint("Run the statements that shape it first, or use bucket_fdw.execute()."),
            Table::Absent => Error::new(
                SqlState(*b"42P01"),
                format!("relation \"{name}\" does not exist"),
            ),
        }))
    }
}

fn copied_column(head: String, type_options: Option<&HashMap<String, &'static str>>) -> Element {
    let first = Lexer::new(&head, true).next().and_then(|token| token.ok());
    let name = first.and_then(|token| token.name().map(str::to_owned));
    Element {
        type_option: type_options
            .zip(name.as_ref())
            .and_then(|(all, name)| all.get(name).copied()),
        name,
        head,
        ..Element::default()
    }
}

pub fn is_table_constraint(item: Cursor) -> bool {
    TABLE_CONSTRAINTS.iter().any(|words| item.sees(words))
}

/// `item` is what follows the head.
fn column(head: Head, mut item: Cursor) -> Result<Element> {
    let mut element = Element {
        name: Some(head.name.to_owned()),
        head: head.sql,
        type_option: head.type_option,
        ..Element::default()
    };
    if item.eat("options") {
        element.options = OptionList::parse(&mut item)?;
    }
    loop {
        let plain = item.until(|rest| start_of_key(rest) || position(&mut { rest }).is_some());
        if !plain.is_empty() {
            element.tail += &format!(" {}", plain.sql());
        }
        if item.is_empty() {
            return Ok(element);
        }
        if let Some(position) = position(&mut item) {
            element.options.push("position", position);
            continue;
        }
        let key = item;
        eat_key(&mut item);
        if is_for_planner(&mut item, key)? {
            element.options.set("unique", "true");
        }
    }
}

/// Takes `POSITION(offset, length)`, which the function of that name never looks like.
fn position(item: &mut Cursor) -> Option<String> {
    let mut ahead = *item;
    (ahead.eat("position") && ahead.eat_symbol('(')).then_some(())?;
    let offset = ahead.number()?;
    let length = ahead.eat_symbol(',').then(|| ahead.number())??;
    ahead.eat_symbol(')').then(|| {
        *item = ahead;
        format!("({offset},{length})")
    })
}

fn start_of_key(mut item: Cursor) -> bool {
    eat_key(&mut item)
}

fn eat_key(item: &mut Cursor) -> bool {
    if item.eat("constraint") {
        item.skip();
    }
    item.eat_any(&["primary key", "unique"])
}

/// Takes what follows a key, and tells whether the planner may rely on it.
fn is_for_planner(item: &mut Cursor, key: Cursor) -> Result<bool> {
    if !item.eat("not enforced") {
        return Err(key.locate(
            Error::unsupported("a key on a foreign table must be NOT ENFORCED")
                .with_hint("Add NOT ENFORCED to make it informational, or remove it."),
        ));
    }
    Ok(item.eat("enable query optimization") || !item.eat("disable query optimization"))
}

/// The column that a table's key makes unique.
fn table_key<'a>(mut item: Cursor<'a>, notices: &mut Vec<Notice>) -> Result<Option<&'a str>> {
    let key = item;
    eat_key(&mut item);
    let mut names = Vec::new();
    for mut column in item.list()? {
        names.push(column.name()?);
        column.expect_end("\",\" or \")\"")?;
    }
    let is_for_planner = is_for_planner(&mut item, key)?;
    item.expect_end("\",\" or \")\"")?;
    match names[..] {
        [] => Err(key.error("syntax error: a key needs a column")),
        [name] => Ok(is_for_planner.then_some(name)),
        _ => {
            notices.push(
                Notice::new("dropping the informational key of several columns")
                    .with_detail("The planner can only be told of a single unique column."),
            );
            Ok(None)
        }
    }
}
