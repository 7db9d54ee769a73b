//! A table's column list: `LIKE`, `POSITION`, informational keys and `smalldatetime`.

use super::cursor::Cursor;
use super::lexer::Lexer;
use super::option_list::OptionList;
use super::rehearsal::Rehearsal;
use super::{Database, Table};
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

/// Where `LIKE` looks.
pub struct Tables<'a> {
    pub database: &'a dyn Database,
    /// Stands before the database if the statements are not run.
    pub rehearsal: Option<Rehearsal<'a>>,
}

#[derive(Default)]
struct Element {
    /// `None` for a constraint.
    name: Option<String>,
    /// `name type`, or a whole constraint.
    head: String,
    options: OptionList,
    tail: String,
}

impl<'a> Tables<'a> {
    pub fn new(database: &'a dyn Database) -> Self {
        Self {
            database,
            rehearsal: None,
        }
    }

    /// Takes `( … )` and returns it in plain SQL.
    pub fn translate(&self, cursor: &mut Cursor, notices: &mut Vec<Notice>) -> Result<String> {
        let mut elements = Vec::new();
        let mut unique = Vec::new();
        for mut item in cursor.list()? {
            let start = item;
            if item.eat("like") {
                elements.extend(self.like(&mut item)?.into_iter().map(copied_column));
                item.expect_end("\",\" or \")\"")?;
            } else if start_of_key(item) {
                unique.extend(table_key(item, notices)?.map(|name| (name, start)));
            } else if is_table_constraint(item) {
                elements.push(Element {
                    head: item.sql(),
                    ..Element::default()
                });
            } else {
                elements.push(column(item)?);
            }
            if elements.len() > 2 * MAX_COLUMNS {
                let message = format!("tables can have at most {MAX_COLUMNS} columns");
                return Err(start.locate(Error::new(SqlState(*b"54011"), message)));
            }
        }
        for (name, key) in unique {
            let element = elements
                .iter_mut()
                .find(|element| element.name.as_deref() == Some(name));
            let message = format!("column \"{name}\" named in key does not exist");
            let element = element
                .ok_or_else(|| key.locate(Error::new(SqlState::UNDEFINED_COLUMN, message)))?;
            element.options.set("unique", "true");
        }
        let lines: Vec<_> = (elements.iter())
            .map(|element| {
                format!(
                    "\n  {}{}{}",
                    element.head,
                    element.options.sql(" "),
                    element.tail
                )
            })
            .collect();
        Ok(format!("({}\n)", lines.join(",")))
    }

    /// Notes the table whose name comes next.
    pub fn remember(&mut self, mut cursor: Cursor, is_temporary: bool) {
        let unless_exists = cursor.eat("if not exists");
        let (Some(_), Ok(name)) = (&self.rehearsal, cursor.name_parts()) else {
            return;
        };
        let table = self.declared(cursor).map_or(Table::Unknown, Table::Columns);
        if let Some(rehearsal) = &mut self.rehearsal {
            rehearsal.create(&name, is_temporary, unless_exists, table);
        }
    }

    /// The columns of a new table, if the list that comes next holds them all.
    fn declared(&self, mut cursor: Cursor) -> Option<Vec<String>> {
        let items = cursor.list().ok().filter(|_| !cursor.sees("inherits"))?;
        let mut columns = Vec::new();
        for mut item in items.into_iter().filter(|item| !is_table_constraint(*item)) {
            match item.eat("like") {
                true => columns.extend(self.like(&mut item).ok()?),
                false => columns.push(name_and_type(&mut item).ok()?.1),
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

fn copied_column(head: String) -> Element {
    let first = Lexer::new(&head, true).next().and_then(|token| token.ok());
    let name = first.and_then(|token| token.name().map(str::to_owned));
    Element {
        name,
        head,
        ..Element::default()
    }
}

pub fn is_table_constraint(item: Cursor) -> bool {
    TABLE_CONSTRAINTS.iter().any(|words| item.sees(words))
}

fn name_and_type<'a>(item: &mut Cursor<'a>) -> Result<(&'a str, String)> {
    let start = *item;
    let name = item.name()?;
    let name_sql = start.up_to(item).sql();
    let type_start = *item;
    item.name_parts()
        .map_err(|_| type_start.expected("a type"))?;
    let is_smalldatetime =
        type_start.sees("smalldatetime") && !type_start.up_to(item).sql().contains('.');
    let modifiers = item.until(|rest| AFTER_TYPE.iter().any(|word| rest.sees(word)));
    let type_sql = match is_smalldatetime {
        true => format!("timestamp(0){}", modifiers.sql()),
        false => type_start.up_to(item).sql(),
    };
    Ok((name, format!("{name_sql} {type_sql}")))
}

fn column(mut item: Cursor) -> Result<Element> {
    let (name, head) = name_and_type(&mut item)?;
    let mut element = Element {
        name: Some(name.to_owned()),
        head,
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
