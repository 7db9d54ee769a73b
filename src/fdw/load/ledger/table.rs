//! A ledger as a table: its name, its columns, and who writes it.

use bucket_engine::{Error, SqlState};

use super::{link, seal};
use crate::pg::Oid;
use crate::pg::catalog::names::{self, Persistence};
use crate::pg::catalog::relation::{Kind, Relation};
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::runtime::datum::Value;
use crate::pg::runtime::error::{raise, rewriting};
use crate::pg::runtime::text;

pub const SUFFIX: &str = "_loads";
const MAX_NAME_BYTES: usize = 63;

/// Also the replica identity, so it holds no OID.
pub const KEY: &str = "key, bucket, version";

/// The types are spelled as `format_type` spells them.
const COLUMNS: [(&str, &str); 13] = [
    ("url", "text"),
    ("etag", "text"),
    ("rows_loaded", "bigint"),
    ("rows_rejected", "bigint"),
    ("loaded_by", "text"),
    ("loaded_at", "timestamp with time zone"),
    ("source", "text"),
    ("target", "regclass"),
    ("bucket", "text"),
    ("key", "text"),
    ("version", "integer"),
    ("size", "bigint"),
    ("last_modified", "timestamp with time zone"),
];

/// Those that 0.1.0 did not have, with their definitions.
const LATER_COLUMNS: [(&str, &str); 12] = [
    ("rows_updated", "bigint NOT NULL DEFAULT 0"),
    ("rows_deleted", "bigint NOT NULL DEFAULT 0"),
    ("rows_skipped", "bigint NOT NULL DEFAULT 0"),
    ("warnings", "pg_catalog.text[]"),
    ("store", "pg_catalog.text COLLATE pg_catalog.\"C\""),
    ("load_id", "pg_catalog.uuid"),
    ("overtaken", "pg_catalog.text[] COLLATE pg_catalog.\"C\""),
    ("header", "pg_catalog.text"),
    ("date_order", "pg_catalog.text"),
    ("time_zone", "pg_catalog.text"),
    ("later_keys", "pg_catalog.bytea"),
    ("members", "pg_catalog.text"),
];

/// The clauses of an `ALTER TABLE` that gives a ledger all of today's columns.
pub fn additions() -> String {
    LATER_COLUMNS
        .map(|(name, definition)| format!("ADD IF NOT EXISTS {name} {definition}"))
        .join(", ")
}

/// Locks the table as a `SELECT` would.
pub fn open(table: Oid) -> Option<Relation> {
    // How the columns' types are spelled depends on the search path.
    roles::run_as(roles::current_user(), || Relation::open(table))
}

/// Runs statements on the ledger as its owner.
pub fn as_owner<T>(ledger: &Relation, statements: impl FnOnce() -> T) -> T {
    in_context(&ledger.name, || roles::run_as(ledger.owner, statements))
}

fn in_context<T>(ledger: &str, body: impl FnOnce() -> T) -> T {
    rewriting(body, |mut error| {
        error.context = Some(format!("ledger \"{ledger}\""));
        error
    })
}

/// The name that the target's ledger gets if `taken` others are in the way. One that is too long
/// is cut, and told from others that start alike by a hash of the whole.
pub fn name(target: &Relation, taken: usize) -> String {
    let suffix = match taken {
        0 => SUFFIX.to_owned(),
        _ => format!("{SUFFIX}_{}", taken + 1),
    };
    let fits = |name: &String| text::to_database(name).len() <= MAX_NAME_BYTES;
    let fnv = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let hash = target.name.bytes().fold(0x811c_9dc5, fnv);
    let cuts = target.name.char_indices().rev();
    let shortened = cuts.map(|(end, _)| format!("{}_{hash:08x}{suffix}", &target.name[..end]));
    let mut names = [format!("{}{suffix}", target.name)]
        .into_iter()
        .chain(shortened);
    names.find(fits).expect("the hash alone fits")
}

/// Why the table is no ledger.
pub fn misshape(table: &Relation) -> Option<String> {
    let has = |(name, type_name): &(&str, &str)| {
        (table.attributes.iter())
            .any(|own| own.column.name == *name && own.column.type_name == *type_name)
    };
    if table.kind != Kind::Table {
        return Some("It is not a plain table.".to_owned());
    }
    let (name, type_name) = COLUMNS.into_iter().find(|column| !has(column))?;
    Some(format!("It has no column \"{name}\" of type {type_name}."))
}

pub fn require_shape(table: &Relation, target: &Relation) {
    if let Some(detail) = misshape(table) {
        let hint = "If it is the target's ledger, restore its columns. If not, rename it.";
        raise(refusal(table, target).with_detail(detail).with_hint(hint));
    }
}

/// For a table that nothing but its name or its rows ties to the target, as anyone may plant one.
pub fn strangers(table: &Relation, target: &Relation) -> Error {
    let (actual, expected) = (roles::name(table.owner), roles::name(target.owner));
    refusal(table, target)
        .with_detail(format!(
            "It belongs to \"{actual}\", and the target to \"{expected}\"."
        ))
        .with_hint(
            "If it is the target's ledger, give it to the target's owner. If not, rename it.",
        )
}

fn refusal(table: &Relation, target: &Relation) -> Error {
    let (table, target) = (table.qualified_name(), target.qualified_name());
    let message = format!("cannot use {table} as the ledger of {target}");
    Error::new(SqlState::WRONG_OBJECT_TYPE, message)
}

pub fn has_loads(ledger: &Relation) -> bool {
    has_rows(ledger, "version > 0", &[])
}

/// Whether its rows name the target. That proves nothing if they don't: see [`link`].
pub fn names_target(ledger: &Relation, target: &Relation) -> bool {
    has_rows(ledger, "version > 0 AND target::oid = $1", &[&target.oid])
}

/// By all that is committed, whatever the isolation level.
fn has_rows(ledger: &Relation, condition: &str, parameters: &[&dyn Value]) -> bool {
    let name = ledger.qualified_name();
    let sql = format!("SELECT FROM ONLY {name} WHERE {condition} LIMIT 1");
    !as_owner(ledger, || spi::query_catalogs(&sql, parameters, |_| ())).is_empty()
}

/// Turns the loads that meet `condition` into history, which has a negative version and no target.
/// The condition may use `is_repeat`: a later row has the same key, bucket and version.
pub fn retire(ledger: &Relation, condition: &str, parameters: &[&dyn Value]) {
    let sql = format!(
        "UPDATE ONLY {ledger} own SET target = 0, version = gone.version
         FROM (
           SELECT place, lowest - row_number() OVER (PARTITION BY key, bucket ORDER BY loaded_at, version)
           FROM (
             SELECT ctid AS place, target, key, bucket, version, loaded_at,
               least(min(version) OVER (PARTITION BY key, bucket), 0) AS lowest,
               row_number() OVER (PARTITION BY {KEY} ORDER BY loaded_at DESC) > 1 AS is_repeat
             FROM ONLY {ledger}) old
           WHERE version > 0 AND ({condition})) gone (place, version)
         WHERE own.ctid = gone.place",
        ledger = ledger.qualified_name()
    );
    as_owner(ledger, || spi::execute(&sql, parameters));
}

/// Adds the loads that another table of the same owner records for the target.
pub fn copy_loads(from: &Relation, ledger: &Relation, target: &Relation) {
    let columns = COLUMNS.map(|(name, _)| name).join(", ");
    let (from, to) = (from.qualified_name(), ledger.qualified_name());
    let sql = format!(
        "INSERT INTO {to} ({columns}) SELECT {columns} FROM ONLY {from} WHERE target::oid = $1"
    );
    as_owner(ledger, || spi::execute(&sql, &[&target.oid]));
}

/// An empty ledger beside the target, linked to it and not yet sealed.
pub fn create(target: &Relation, name: &str) -> Relation {
    let persistence = seal::persistence_for(target);
    let ledger = text::quote_qualified(&target.schema, name);
    let columns = COLUMNS.map(|(name, type_name)| match type_name {
        "text" => format!("{name} pg_catalog.text COLLATE pg_catalog.\"C\" NOT NULL"),
        "regclass" => format!("{name} pg_catalog.regclass NOT NULL"),
        _ => format!("{name} {type_name} NOT NULL"),
    });
    let script = format!(
        "CREATE {kind} TABLE {ledger} ({columns}, {later}, PRIMARY KEY ({KEY}));
         COMMENT ON TABLE {ledger} IS 'the objects that bucket_fdw.load() has loaded'",
        kind = if persistence == Persistence::Unlogged {
            "UNLOGGED"
        } else {
            ""
        },
        columns = columns.join(", "),
        later = LATER_COLUMNS
            .map(|(name, definition)| format!("{name} {definition}"))
            .join(", "),
    );
    // A restricted operation cannot create a temporary table, and a superuser may have given
    // the owner a table in a schema where it can create none.
    let (caller, run) = (roles::current_user(), || spi::execute(&script, &[]));
    in_context(name, || match persistence {
        Persistence::Temporary => run(),
        _ if roles::is_superuser(caller) => roles::run_as(caller, run),
        _ => roles::run_as(target.owner, run),
    });
    let ledger = names::beside(target.oid, name).expect("the ledger was just created");
    names::set_owner(ledger, target.owner);
    let ledger = open(ledger).expect("the ledger was just created");
    names::make_private(ledger.oid);
    link::create(&ledger, target);
    ledger
}
