//! Brings along the ledgers of 0.1.0.
//!
//! Those have no link and no seal. Each row names its target by an OID, which is part of the
//! primary key, so one table could serve a renamed target and its successor alike.

use bucket_engine::Notice;

use super::{link, seal, table};
use crate::pg::Oid;
use crate::pg::catalog::relation::Relation;
use crate::pg::catalog::{names, roles};
use crate::pg::exec::spi;
use crate::pg::runtime::error::{notify, raise};
use crate::pg::runtime::{text, transaction};

/// Over `pg_class c`: it has 0.1.0's primary key.
const IS_OUTDATED: &str = "c.relkind = 'r' AND right(c.relname, 6) = '_loads'
    AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND conkey = '{8,10,9,11}')
    AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'rows_rejected')";

pub fn outdated() -> Vec<Oid> {
    let sql = format!(
        "SELECT c.oid FROM pg_class c WHERE {IS_OUTDATED} AND c.relpersistence <> 't' ORDER BY c.oid"
    );
    spi::find_objects(&sql, &[])
}

/// One of [`outdated`]. It is refused if its targets have all gone to other owners.
pub fn bring_along(ledger: Oid) {
    let Some(ledger) = table::open(ledger).filter(|table| table::misshape(table).is_none()) else {
        return;
    };
    let targets = Vec::from_iter(named_in(&ledger).into_iter().filter_map(unlinked_target));
    if let Some(target) = targets.first()
        && !targets.iter().any(|target| may_serve(&ledger, target))
    {
        raise(table::strangers(&ledger, target));
    }
    convert(&ledger);
}

/// For a database that was restored from a dump of 0.1.0: links the ledger whose rows name the
/// target, whatever its name. A stranger's tables are not searched, or anyone could stop a load.
pub fn bring_along_for(target: &Relation) {
    let sql = format!(
        "SELECT c.oid FROM pg_class c
         WHERE {IS_OUTDATED} AND NOT pg_is_other_temp_schema(c.relnamespace)
           AND (pg_has_role(c.relowner, $1, 'MEMBER') OR pg_has_role($2, c.relowner, 'MEMBER'))
           AND has_schema_privilege(c.relowner, c.relnamespace, 'USAGE')
           AND has_table_privilege(c.relowner, c.oid, 'SELECT')
         ORDER BY c.relname <> $3, c.relowner <> $1, c.oid"
    );
    let (caller, name) = (roles::current_user(), table::name(target, 0));
    let names_target = |&candidate: &Oid| {
        let look = || {
            table::open(candidate).is_some_and(|table| {
                table::misshape(&table).is_none() && table::names_target(&table, target)
            })
        };
        transaction::probe(look).unwrap_or_else(|failure| failure.resume())
    };
    let candidates = spi::find_objects(&sql, &[&target.owner, &caller, &name]);
    if let Some(ledger) = candidates
        .into_iter()
        .find(names_target)
        .and_then(table::open)
    {
        if !may_serve(&ledger, target) {
            raise(table::strangers(&ledger, target));
        }
        convert(&ledger);
    }
}

/// Leaves a table that has a ledger's columns with today's key and the loads of one target, and
/// links it if that still exists.
pub fn convert(ledger: &Relation) {
    if has_current_key(ledger) {
        return;
    }
    let name = ledger.qualified_name();
    let run = |sql: String| table::as_owner(ledger, || spi::execute(&sql, &[]));
    run(format!("LOCK TABLE ONLY {name}"));
    if has_current_key(ledger) {
        return;
    }
    let target = match is_binary_subscriber(ledger) {
        true => keep_publishers_loads(ledger),
        false => keep_one_targets_loads(ledger),
    };
    let old_key = spi::query_as_superuser(
        "SELECT format('DROP CONSTRAINT %I,', conname) FROM pg_constraint WHERE conrelid = $1 AND contype = 'p'",
        &[&ledger.oid],
        |row| row.get::<String>(0),
    );
    let drop_old = String::from_iter(old_key.into_iter().flatten());
    run(format!(
        "ALTER TABLE {name} {drop_old} ADD PRIMARY KEY ({}), {}",
        table::KEY,
        table::additions()
    ));
    let on_index = "SELECT oid FROM pg_class WHERE oid = $1 AND relreplident = 'i'";
    if !spi::find_objects(on_index, &[&ledger.oid]).is_empty() {
        run(format!("ALTER TABLE {name} REPLICA IDENTITY DEFAULT"));
    }
    if let Some(target) = target {
        link::create(ledger, &target);
        seal::set(ledger, &target);
    }
}

/// Gives every other target that shared the ledger one of its own.
fn keep_one_targets_loads(ledger: &Relation) -> Option<Relation> {
    let named = named_in(ledger);
    let mut targets = Vec::from_iter(named.iter().copied().filter_map(unlinked_target));
    targets.sort_by_key(|target| {
        let bears_name = table::name(target, 0) == ledger.name;
        (!may_serve(ledger, target), !bears_name)
    });
    // The loads of the last table that was dropped stay, for a rebuild to take over.
    let keeper = (targets.first().map(|target| target.oid)).or(named.first().copied());
    for other in targets.iter().skip(1) {
        move_loads(ledger, other);
    }
    table::retire(ledger, "target::oid IS DISTINCT FROM $1", &[&keeper]);
    (targets.into_iter().next()).filter(|target| may_serve(ledger, target))
}

fn move_loads(shared: &Relation, target: &Relation) {
    let (from, of) = (shared.qualified_name(), target.qualified_name());
    if target.owner != shared.owner {
        let message = format!("the loads of {of} that {from} records no longer count");
        let detail = "The ledger is another table's too, and has another owner.";
        return notify(&Notice::warning(message).with_detail(detail));
    }
    let mut names = (0..).map(|taken| table::name(target, taken));
    let name = names.find(|name| names::beside(target.oid, name).is_none());
    let name = name.expect("the names never end");
    let ledger = table::create(target, &name);
    table::copy_loads(shared, &ledger, target);
    seal::set(&ledger, target);
    let to = text::quote_qualified(&target.schema, &name);
    notify(&Notice::warning(format!(
        "the loads of {of} have moved from {from} to a ledger of its own, {to}"
    )));
}

/// Their OIDs are another database's, so only the ledger's name tells the target.
fn keep_publishers_loads(ledger: &Relation) -> Option<Relation> {
    table::retire(ledger, "target::oid = 0 OR is_repeat", &[]);
    let target = names::beside(ledger.oid, ledger.name.strip_suffix(table::SUFFIX)?)?;
    let target = unlinked_target(target).filter(|target| may_serve(ledger, target))?;
    let relabel = format!(
        "UPDATE ONLY {} SET target = $1 WHERE version > 0",
        ledger.qualified_name()
    );
    table::as_owner(ledger, || spi::execute(&relabel, &[&target.oid]));
    Some(target)
}

/// The OIDs in its rows, the last loaded first.
fn named_in(ledger: &Relation) -> Vec<Oid> {
    let sql = format!(
        "SELECT target FROM ONLY {} WHERE target::oid <> 0 GROUP BY 1 ORDER BY max(loaded_at) DESC",
        ledger.qualified_name()
    );
    let rows = table::as_owner(ledger, || spi::query_catalogs(&sql, &[], |row| row.get(0)));
    rows.into_iter().flatten().collect()
}

fn unlinked_target(oid: Oid) -> Option<Relation> {
    (names::takes_rows(oid) && link::ledger_of(oid).is_none()).then(|| Relation::open(oid))?
}

/// Whether its owner could make the link itself.
fn may_serve(ledger: &Relation, target: &Relation) -> bool {
    ledger.owner == target.owner || names::may_create_triggers(ledger.owner, target.oid)
}

fn has_current_key(ledger: &Relation) -> bool {
    let sql = "SELECT k.oid FROM pg_constraint k
        WHERE conrelid = $1 AND contype = 'p' AND NOT EXISTS (
          SELECT FROM pg_attribute WHERE attrelid = $1 AND attname = 'target' AND attnum = ANY (conkey))";
    !spi::find_objects(sql, &[&ledger.oid]).is_empty()
}

fn is_binary_subscriber(ledger: &Relation) -> bool {
    let sql = "SELECT s.oid FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid
        WHERE srrelid = $1 AND subbinary";
    !spi::find_objects(sql, &[&ledger.oid]).is_empty()
}
