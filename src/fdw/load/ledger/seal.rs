//! Whether a ledger can be believed: a copy of the schema or a crash can part it from its target.
//!
//! Each ledger owns a sequence, its seal, which is set once the two are known to agree. Its value
//! is data, so a full dump has it and a copy of the schema does not. It is unlogged if any part
//! of the target is, so that a crash which empties that part unsets it.

use bucket_engine::{Error, SqlState};

use super::contents::Contents;
use super::{create_ledger_call, table};
use crate::pg::Oid;
use crate::pg::catalog::names::{self, Persistence};
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::runtime::text;

/// Pairs of a relation and one that may keep its rows: a partition, a child, a view's table.
const PARTS: &str = "parts (whole, part) AS NOT MATERIALIZED (
    SELECT inhparent, inhrelid FROM pg_inherits
    UNION ALL
    SELECT r.ev_class, d.refobjid FROM pg_rewrite r JOIN pg_depend d
      ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass)";

struct Seal {
    oid: Oid,
    /// Quoted, for SQL.
    name: String,
    owner: Oid,
}

impl Seal {
    fn of(ledger: Oid) -> Option<Self> {
        let sql = "SELECT s.oid::regclass, s.relowner FROM pg_depend d
            JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
            JOIN pg_class s ON s.oid = d.objid AND d.classid = 'pg_class'::regclass
            WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1
              AND a.attname = 'target' AND s.relkind = 'S'";
        let read = |row: &spi::Row| {
            let (oid, name, owner) = (row.get(0)?, row.get(0)?, row.get(1)?);
            Some(Self { oid, name, owner })
        };
        spi::query_as_superuser(sql, &[&ledger], read).pop()?
    }

    fn create(ledger: &Relation) -> Self {
        let own_name = names::derived_name(ledger, c"seal");
        let name = text::quote_qualified(&ledger.schema, &own_name);
        let create = format!("CREATE SEQUENCE {name}");
        match names::persistence(ledger.oid) {
            // A restricted operation cannot create it.
            Persistence::Temporary => drop(spi::execute(&create, &[])),
            _ => spi::execute_as_superuser(&create),
        }
        let oid = names::beside(ledger.oid, &own_name).expect("the seal was just created");
        let owner = ledger.owner;
        names::set_owner(oid, owner);
        names::make_private(oid);
        // Whoever may dump the ledger must be able to dump this too.
        let script = format!(
            "ALTER SEQUENCE {name} OWNED BY {}.target; GRANT SELECT ON {name} TO PUBLIC;
             COMMENT ON SEQUENCE {name} IS 'set while its ledger is known to agree with its target'",
            ledger.qualified_name()
        );
        let seal = Self { oid, name, owner };
        seal.run(&script);
        seal
    }

    fn is_set(&self) -> bool {
        self.run(&format!("SELECT FROM {} WHERE is_called", self.name)) > 0
    }

    fn run(&self, sql: &str) -> u64 {
        roles::run_as(self.owner, || spi::execute(sql, &[]))
    }
}

/// How a ledger and its seal are to be stored.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Storage {
    ledger: Persistence,
    seal: Persistence,
}

impl Storage {
    /// A crash must empty the ledger only if it empties the whole target.
    fn for_target(target: Oid, ledger: Option<Oid>) -> Self {
        if names::persistence(target) == Persistence::Temporary {
            let (ledger, seal) = (Persistence::Temporary, Persistence::Temporary);
            return Self { ledger, seal };
        }
        // A partitioned table's own mark says nothing of where its rows are, and a published
        // table cannot be unlogged.
        let sql = format!(
            "WITH RECURSIVE {PARTS}, tree (member) AS (
               SELECT $1 UNION SELECT part FROM tree, LATERAL (SELECT part FROM parts WHERE whole = member OFFSET 0) p)
             SELECT bool_and(relpersistence = 'u') AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = $2),
               bool_or(relpersistence = 'u')
             FROM pg_class WHERE oid = ANY (ARRAY(TABLE tree)) AND relkind NOT IN ('p', 'S')"
        );
        let persistence = |is_unlogged| match is_unlogged {
            Some(true) => Persistence::Unlogged,
            _ => Persistence::Logged,
        };
        let read = |row: &spi::Row| Self {
            ledger: persistence(row.get(0)),
            seal: persistence(row.get(1)),
        };
        spi::query_as_superuser(&sql, &[&target, &ledger], read)[0]
    }

    fn of(ledger: Oid, seal: &Seal) -> Self {
        Self {
            ledger: names::persistence(ledger),
            seal: names::persistence(seal.oid),
        }
    }
}

pub fn persistence_for(target: &Relation) -> Persistence {
    Storage::for_target(target.oid, None).ledger
}

/// The relations whose rows `part` may keep, and itself.
pub fn wholes_of(part: Oid) -> Vec<Oid> {
    let sql = format!(
        "WITH RECURSIVE {PARTS}, tree (member) AS (
           SELECT $1 UNION SELECT whole FROM tree, LATERAL (SELECT whole FROM parts WHERE part = member OFFSET 0) p)
         TABLE tree"
    );
    spi::find_objects(&sql, &[&part])
}

pub fn is_stored_rightly(ledger: Oid, target: Oid) -> bool {
    let wanted = Storage::for_target(target, Some(ledger));
    Seal::of(ledger).is_some_and(|seal| Storage::of(ledger, &seal) == wanted)
}

pub fn is_set(ledger: Oid) -> bool {
    Seal::of(ledger).is_some_and(|seal| seal.is_set())
}

/// Why the ledger may not say what the target holds.
pub fn doubt(ledger: &Relation, target: &Relation) -> Option<Error> {
    let seal = Seal::of(ledger.oid);
    if seal.as_ref().is_some_and(Seal::is_set) {
        return None;
    }
    let (ledger_name, target_name) = (ledger.qualified_name(), target.qualified_name());
    let (state, call) = (
        SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
        create_ledger_call(target),
    );
    if table::has_loads(ledger) {
        seal.filter(|seal| names::persistence(seal.oid) == Persistence::Unlogged)?;
        let message =
            format!("{target_name} may have lost rows that its ledger {ledger_name} records");
        return Some(Error::new(state, message)
            .with_detail("A part of it is unlogged, and was emptied by a crash or left behind by a switchover or a copy.")
            .with_hint(format!("To load everything again, empty it and call bucket_fdw.forget(). To go on with the rows that it has, run {call}.")));
    }
    Contents::of(target).objection().map(|has_rows| {
        let message = format!("{target_name} {has_rows}, but its ledger {ledger_name} is empty");
        Error::new(state, message)
            .with_detail("The ledger's rows were not copied, restored or replicated with the target's, so every object would load again.")
            .with_hint(format!("Copy the rows of the original ledger into it. If none of the target's rows came from the source's objects, run {call}."))
    })
}

/// Stores the ledger as the target needs it now, and vouches for it.
pub fn set(ledger: &Relation, target: &Relation) {
    let wanted = Storage::for_target(target.oid, Some(ledger.oid));
    let seal = Seal::of(ledger.oid).unwrap_or_else(|| Seal::create(ledger));
    if Storage::of(ledger.oid, &seal) == wanted && seal.is_set() {
        return;
    }
    let change = |relation, wanted| match (names::persistence(relation), wanted) {
        (Persistence::Logged, Persistence::Unlogged) => Some("UNLOGGED"),
        (Persistence::Unlogged, Persistence::Logged) => Some("LOGGED"),
        _ => None,
    };
    if let Some(change) = change(ledger.oid, wanted.ledger) {
        let alter = format!("ALTER TABLE {} SET {change}", ledger.qualified_name());
        table::as_owner(ledger, || spi::execute(&alter, &[]));
    }
    let name = &seal.name;
    if let Some(change) = change(seal.oid, wanted.seal) {
        seal.run(&format!("ALTER SEQUENCE {name} SET {change}"));
    }
    // RESTART makes new storage, which a crash puts back to unset and a rollback discards.
    seal.run(&format!(
        "ALTER SEQUENCE {name} RESTART; SELECT setval({}::oid::regclass, 1)",
        seal.oid.to_u32()
    ));
}
