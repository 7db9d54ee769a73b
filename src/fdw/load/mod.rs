//! Loads the objects that a target has not had yet.
//!
//! ```text
//! listing ─► claims in the ledger ─► INSERT … SELECT of the claimed objects ─► counts in the ledger
//! ```
//!
//! All of it happens in the caller's transaction, so claims and rows commit or vanish together.

mod claim;
mod feed;
pub mod ledger;

use std::rc::Rc;

use bucket_engine::definition::{ColumnSource, TableDefinition};

use bucket_engine::{Error, Notice, SqlState};

use self::claim::{Claim, Claims, Status};
pub use self::feed::Feed;
use self::ledger::Ledger;
use super::catalog::{Table, require_storable_key};
use super::read::require_readable;
use crate::pg::Oid;
use crate::pg::catalog::names::{self, Privilege};
use crate::pg::catalog::relation::{Kind, Relation};
use crate::pg::catalog::roles;
use crate::pg::exec::spi;
use crate::pg::runtime::error::{notify, raise, rewriting};

use crate::pg::runtime::{text, transaction};

/// How many objects one statement on the ledger handles.
const PAGE: usize = 1000;

/// What became of one object.
pub struct Outcome {
    pub claim: Claim,
    pub rows_loaded: i64,
    pub rows_rejected: i64,
}

/// Calls `report` for each object of the source, in key order, once all are loaded.
pub fn load(source: Oid, target: Oid, reloads: bool, mut report: impl FnMut(&Outcome)) {
    require_writable("load");
    let (source, target) = (open(source), open(target));
    if source.kind != Kind::Foreign || source.server().wrapper != "bucket_fdw" {
        let message = format!("\"{}\" is not a bucket_fdw foreign table", source.name);
        raise(
            Error::new(SqlState::WRONG_OBJECT_TYPE, message)
                .with_hint("The source comes first, and then the target."),
        );
    }
    let table = Table::define(&source);
    require_readable(&source, &table.definition);
    let insert = insert_statement(&source, &table.definition, &target);
    // Whoever may not run the statement gets no further, even if there is nothing to load.
    rewriting(
        || spi::execute(&format!("EXPLAIN {insert}"), &[]),
        |mut error| {
            error.context = None;
            error
        },
    );
    let account = table.account(roles::current_user());
    let objects = table
        .objects(&account, notify)
        .inspect(require_storable_key);

    let ledger = Ledger::open(&target);
    let listed = Claims::in_key_order(objects);
    let (mut claims, mut unjudged) = (Claims::default(), listed.iter());
    while let Some(mut page) = next_page(unjudged.by_ref()) {
        ledger.claim(&source, &mut page, reloads);
        page.iter().for_each(|claim| claims.push(claim));
    }
    warn_of_changes(&claims, reloads);

    let feed = Rc::new(Feed::new(source.oid, account, claims));
    feed.run(&insert);
    let mut outcomes = feed.outcomes();
    while let Some(page) = next_page(outcomes.by_ref()) {
        ledger.record(&page);
        page.iter().for_each(&mut report);
    }
}

/// Returns how many loads it took out of the ledger.
pub fn forget(target: Oid, key: Option<&str>) -> u64 {
    require_writable("forget");
    let target = open(target);
    names::require_privilege(&target, Privilege::Insert);
    // The next load may be someone else's, who would add rows that this role could not.
    if names::has_row_security(target.oid) {
        let message = format!(
            "permission denied to forget the loads of \"{}\"",
            target.name
        );
        raise(
            Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
                .with_detail("Row security limits which rows this role may insert.")
                .with_hint("Delete the rows from the ledger instead."),
        );
    }
    Ledger::find(&target).map_or(0, |ledger| ledger.forget(key))
}

/// Returns the target's ledger, which from now on is believed whatever rows the target has.
pub fn create_ledger(target: Oid) -> Oid {
    require_writable("create_ledger");
    let target = open(target);
    names::require_ownership(&target);
    if !names::takes_rows(target.oid) {
        let message = format!("\"{}\" is not a table or a view", target.name);
        raise(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
    }
    Ledger::create(&target)
}

fn next_page<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items.take(PAGE))).filter(|page| !page.is_empty())
}

fn require_writable(function: &str) {
    if transaction::is_read_only() {
        let message = format!("cannot execute {function}() in a read-only transaction");
        raise(Error::new(SqlState(*b"25006"), message));
    }
}

fn open(table: Oid) -> Relation {
    Relation::open(table).unwrap_or_else(|| {
        let message = format!("relation with OID {} does not exist", table.to_u32());
        raise(Error::new(SqlState(*b"42P01"), message))
    })
}

/// A column of data that the target lacks is an error, as the object would not be read again.
fn insert_statement(source: &Relation, table: &TableDefinition, target: &Relation) -> String {
    let mut names = Vec::new();
    for column in &table.columns {
        if target
            .attributes
            .iter()
            .any(|own| own.column.name == column.name)
        {
            names.push(text::quote_identifier(&column.name));
        } else if !matches!(column.options.source, ColumnSource::Meta(_)) {
            let message = format!(
                "column \"{}\" of relation \"{}\" does not exist",
                column.name, target.name
            );
            raise(Error::new(SqlState::UNDEFINED_COLUMN, message)
                .with_detail(format!("Each column of \"{}\" is loaded into the column of the same name.", source.name))
                .with_hint("Add the column to the target, or rename it in the source or drop it there."));
        }
    }
    if names.is_empty() {
        let message = format!(
            "\"{}\" and \"{}\" have no column in common",
            source.name, target.name
        );
        raise(Error::new(SqlState::UNDEFINED_COLUMN, message));
    }
    let (names, alias) = (names.join(", "), feed::ALIAS);
    let (source, target) = (source.qualified_name(), target.qualified_name());
    format!("INSERT INTO {target} ({names}) SELECT {names} FROM ONLY {source} AS {alias}")
}

fn warn_of_changes(claims: &Claims, reloads: bool) {
    let mut changed = claims
        .iter()
        .filter(|claim| claim.status == Status::Changed);
    let Some(first) = changed.next() else { return };
    let warning = Notice::warning(match changed.count() {
        0 => format!(
            "object \"{}\" has changed since it was loaded",
            first.object.url
        ),
        others => format!(
            "object \"{}\" and {others} more have changed since they were loaded",
            first.object.url
        ),
    });
    notify(&match reloads {
        true => warning
            .with_detail("The new rows are added, and the rows loaded before stay in the target."),
        false => warning
            .with_detail("The new content is not loaded.")
            .with_hint("reload_changed => true adds its rows to those loaded before."),
    });
}
