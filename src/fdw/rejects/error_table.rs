//! The table that `log_into` names. Whatever is done to it is done as the foreign table's owner.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bucket_engine::definition::table_option;
use bucket_engine::{Error, SqlState};

use super::bad_row::Entry;
use crate::pg::Oid;
use crate::pg::catalog::foreign::Options;
use crate::pg::catalog::names::{self, TableName};
use crate::pg::catalog::relation::{Kind, Relation};
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{ArrayOf, DatabaseText, LossyText, Timestamp, Value};
use crate::pg::runtime::error::{OrRaise, rewriting};
use crate::pg::runtime::{commit, text};

/// The types are spelled as `format_type` spells them.
const COLUMNS: [(&str, &str); 10] = [
    ("nodeid", "integer"),
    ("begintime", "timestamp with time zone"),
    ("filename", "text"),
    ("rownum", "bigint"),
    ("rawrecord", "text"),
    ("detail", "text"),
    ("relname", "text"),
    ("column_name", "text"),
    ("sqlstate", "text"),
    ("rawbytes", "bytea"),
];

/// Ties a row to the ledger's row of its object. A table of a user's own gets it when it is needed.
const LOAD_ID: (&str, &str) = ("load_id", "uuid");

/// What Greenplum's error table has besides. They are not generated, since PostgreSQL 18 would then
/// refuse a replay's changes to a published table.
const GREENPLUM_COLUMNS: [(&str, &str); 5] = [
    ("cmdtime", "timestamp with time zone"),
    ("linenum", "bigint"),
    ("bytenum", "integer"),
    ("errmsg", "text"),
    ("rawdata", "text"),
];

/// Whether a foreign table with these options is defined as Greenplum defines its own.
pub fn is_greenplums(options: &Options) -> bool {
    table_option(options, "execute_on").is_some()
}

fn has_columns(table: &Relation, columns: &[(&str, &str)]) -> bool {
    (columns.iter()).all(|(name, _)| table.attributes.iter().any(|own| own.column.name == *name))
}

/// Those that it lacks.
fn add_columns(table: &Relation, columns: &[(&str, &str)]) {
    let missing = columns
        .iter()
        .filter(|&&column| !has_columns(table, &[column]));
    let actions = Vec::from_iter(
        missing.map(|(name, type_name)| format!("ADD IF NOT EXISTS {name} {type_name}")),
    );
    if !actions.is_empty() {
        let sql = format!(
            "ALTER TABLE {} {}",
            table.qualified_name(),
            actions.join(", ")
        );
        roles::run_as(table.owner, || spi::execute(&sql, &[]));
    }
}

/// A published table with no replica identity refuses `UPDATE` and `DELETE`.
const LACKS_IDENTITY: &str = "c.relreplident = 'd'
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";

/// Unless it has one. Nothing tells its rows apart, so that is the whole row.
pub fn give_replica_identity(table: Oid) {
    let sql = format!("SELECT oid::regclass FROM pg_class c WHERE oid = $1 AND {LACKS_IDENTITY}");
    let names = spi::query_as_superuser(&sql, &[&table], |row| row.get::<String>(0));
    for name in names.iter().flatten() {
        spi::execute_as_superuser(&format!("ALTER TABLE {name} REPLICA IDENTITY FULL"));
    }
}

/// One of [`outdated`].
pub fn bring_along(table: Oid) {
    give_replica_identity(table);
    Relation::open(table).iter().for_each(add_load_id);
}

fn add_load_id(table: &Relation) {
    add_columns(table, &[LOAD_ID]);
}

/// The error tables that 0.1.0 made, whether or not a foreign table still logs into them.
pub fn outdated() -> Vec<Oid> {
    let sql = format!(
        "SELECT c.oid FROM pg_class c
         WHERE c.oid IN (SELECT attrelid FROM pg_attribute WHERE attname::text = ANY ($1)
                         GROUP BY 1 HAVING count(*) = cardinality($1))
           AND c.relkind = 'r' AND c.relpersistence <> 't' AND {LACKS_IDENTITY}"
    );
    spi::find_objects(&sql, &[&ArrayOf(&COLUMNS, |column| column.0)])
}

#[derive(Clone, PartialEq, Eq)]
pub struct ErrorTable {
    pub schema: String,
    pub name: String,
    pub owner: Oid,
}

impl ErrorTable {
    pub fn of(foreign_table: &Relation, log_into: &str) -> Self {
        Self::new(log_into, &foreign_table.schema, foreign_table.owner)
    }

    fn new(log_into: &str, default_schema: &str, owner: Oid) -> Self {
        let TableName { schema, name } = TableName::parse(log_into);
        let schema = schema.unwrap_or_else(|| default_schema.to_owned());
        Self {
            schema,
            name,
            owner,
        }
    }

    /// Quoted, for SQL.
    pub fn qualified_name(&self) -> String {
        text::quote_qualified(&self.schema, &self.name)
    }

    /// Locks the table if it exists, so that it stays the one that was checked.
    pub fn find(&self) -> Result<Option<Oid>, Error> {
        if self.schema.starts_with("pg_temp") {
            return Err(self.refusal("It would be a temporary table.".to_owned()));
        }
        let Some(table) = self.unchecked() else {
            return Ok(None);
        };
        let has = |(name, type_name): &(&str, &str)| {
            (table.attributes.iter()).any(|attribute| {
                attribute.column.name == *name && attribute.column.type_name == *type_name
            })
        };
        if table.kind != Kind::Table {
            Err(self.refusal("It is not a plain table.".to_owned()))
        } else if table.owner != self.owner {
            let (actual, expected) = (roles::name(table.owner), roles::name(self.owner));
            Err(self.refusal(format!(
                "It belongs to \"{actual}\", and the foreign table to \"{expected}\"."
            )))
        } else if let Some((name, type_name)) = COLUMNS.iter().find(|column| !has(column)) {
            Err(self.refusal(format!("It has no column \"{name}\" of type {type_name}.")))
        } else {
            Ok(Some(table.oid))
        }
    }

    fn unchecked(&self) -> Option<Relation> {
        let name = TableName {
            schema: Some(self.schema.clone()),
            name: self.name.clone(),
        };
        roles::run_as(self.owner, || name.find())
    }

    fn open(&self) -> Option<Relation> {
        self.find().or_raise().and_then(Relation::open)
    }

    /// Makes an error table of one that Greenplum's dump or a script has created as its own.
    pub fn adopt_greenplums(&self) {
        if let Some(table) = self.unchecked()
            && table.kind == Kind::Table
            && table.owner == self.owner
            && has_columns(&table, &GREENPLUM_COLUMNS)
        {
            add_columns(&table, &COLUMNS);
        }
    }

    pub fn add_greenplums_columns(&self) {
        self.open()
            .inspect(|table| add_columns(table, &GREENPLUM_COLUMNS));
    }

    pub fn create_if_missing(&self) {
        let exists = || self.find().or_raise().is_some();
        if exists() {
            return;
        }
        // Of sessions that miss it at the same time, one creates it and the others wait.
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((&self.schema, &self.name));
        commit::lock(key, true);
        if exists() {
            return;
        }
        let columns = (COLUMNS.iter().chain([&LOAD_ID]))
            .map(|(name, type_name)| format!("{name} {type_name}"));
        let columns = Vec::from_iter(columns).join(", ");
        let create = format!("CREATE TABLE {} ({columns})", self.qualified_name());
        self.as_owner("creating", || spi::execute(&create, &[]));
        let table = self.find().or_raise().expect("the table was just created");
        names::make_private(table);
        give_replica_identity(table);
        if self.users().iter().any(is_greenplums) {
            self.add_greenplums_columns();
        }
    }

    /// Hands the table from `former_owner` to the foreign table's new owner, with the caller's own
    /// rights, unless another of the former's tables still logs into it.
    pub fn take_over_from(&self, former_owner: Oid) {
        let former = Self {
            owner: former_owner,
            ..self.clone()
        };
        if matches!(former.find(), Ok(Some(_))) && former.users().is_empty() {
            let owner = text::quote_identifier(&roles::name(self.owner));
            spi::execute(
                &format!("ALTER TABLE {} OWNER TO {owner}", self.qualified_name()),
                &[],
            );
        }
    }

    /// The options of each foreign table that logs into it.
    fn users(&self) -> Vec<Options> {
        const OWNERS_TABLES: &str = "
            SELECT n.nspname, t.ftoptions FROM pg_foreign_table t
            JOIN pg_class c ON c.oid = t.ftrelid
            JOIN pg_namespace n ON n.oid = c.relnamespace
            JOIN pg_foreign_server s ON s.oid = t.ftserver
            JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
            WHERE c.relowner = $1 AND w.fdwname = 'bucket_fdw'";
        let logs_here = |row: &spi::Row| {
            let (schema, options) = (row.get::<String>(0)?, row.get::<Options>(1)?);
            (Self::new(table_option(&options, "log_into")?, &schema, self.owner) == *self)
                .then_some(options)
        };
        roles::run_as(self.owner, || {
            spi::query(OWNERS_TABLES, &[&self.owner], logs_here)
        })
        .into_iter()
        .flatten()
        .collect()
    }

    /// Whether it exists, and can hold rows for a replay.
    pub fn has_load_ids(&self) -> bool {
        self.open()
            .is_some_and(|table| has_columns(&table, &[LOAD_ID]))
    }

    /// Each entry comes with its `load_id`.
    pub fn insert(&self, foreign_table: &str, began: Timestamp, entries: &[(Entry, Option<&str>)]) {
        let (id, ids) = match entries.iter().any(|(_, load_id)| load_id.is_some()) {
            true => (", load_id", ", unnest($10)::uuid"),
            false => ("", ""),
        };
        let table = self.open();
        if !id.is_empty() {
            table.iter().for_each(add_load_id);
        }
        let (twins, their_values) =
            match table.is_some_and(|table| has_columns(&table, &GREENPLUM_COLUMNS)) {
                true => (
                    ", cmdtime, linenum, rawdata, errmsg",
                    ", $1, unnest($4), unnest($5), concat_ws(', column ', unnest($6), unnest($7))",
                ),
                false => ("", ""),
            };
        let insert = format!(
            "INSERT INTO {} (nodeid, begintime, relname, filename, rownum, rawrecord, detail, column_name, sqlstate, rawbytes{id}{twins})
             SELECT 0, $1, $2, unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), unnest($8), unnest($9){ids}{their_values}",
            self.qualified_name()
        );
        let parameters: [&dyn Value; _] = [
            &began,
            &foreign_table,
            &ArrayOf(entries, |(entry, _)| LossyText(entry.url)),
            &ArrayOf(entries, |(entry, _)| {
                Some(entry.line as i64).filter(|&line| line > 0)
            }),
            &ArrayOf(entries, |(entry, _)| DatabaseText(entry.raw_text)),
            &ArrayOf(entries, |(entry, _)| LossyText(entry.detail)),
            &ArrayOf(entries, |(entry, _)| entry.column.map(LossyText)),
            &ArrayOf(entries, |(entry, _)| LossyText(entry.sqlstate)),
            &ArrayOf(entries, |(entry, _)| entry.raw_bytes),
            &ArrayOf(entries, |(_, load_id)| *load_id),
        ];
        self.as_owner("writing to", || spi::execute(&insert, &parameters));
    }

    pub fn as_owner<T>(&self, doing: &str, statement: impl FnOnce() -> T) -> T {
        let context = format!("{doing} error table {}", self.qualified_name());
        rewriting(
            || roles::run_as(self.owner, statement),
            |mut error| {
                error.context = Some(context);
                error
            },
        )
    }

    fn refusal(&self, detail: String) -> Error {
        let message = format!("cannot use {} as an error table", self.qualified_name());
        Error::new(SqlState::WRONG_OBJECT_TYPE, message).with_detail(detail).with_hint(
            "Set log_into to a new name, or to a plain table with an error table's columns and the foreign table's owner.",
        )
    }
}
