//! What the planner is told of a table.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use bucket_engine::{Result, SqlState, scan};

use bucket_engine::files::Narrowing;
use bucket_engine::format::{self, Descriptor, ReadRequest};
use bucket_engine::store::Account;

use crate::fdw::catalog::Table;
use crate::pg::callbacks::planner::{Estimate, Planner};
use crate::pg::catalog::privileges::may_select_column;
use crate::pg::catalog::relation::Relation;
use crate::pg::runtime::{settings, transaction, wait};
use crate::pg::{self, Oid};

/// Too few rows would invite a nested loop.
const ASSUMED_ROWS: f64 = 100_000.0;
/// One page of a listing, as stores give them.
const MOST_OBJECTS: usize = 1000;
/// How long a plan may wait for a table's size.
const PATIENCE: Duration = Duration::from_secs(5);
/// A listing and a first read. High enough that an inner scan is materialised, not repeated.
const STARTUP_COST: f64 = 1000.0;
/// Fetching and decoding happen on other threads.
const ROW_COST: f64 = 0.01;

pub struct Estimator;

impl Planner for Estimator {
    fn estimate(relation: &Relation, reader: Option<Oid>, is_joined: bool) -> Estimate {
        let table = Table::define(relation);
        let told = table.definition.assumed_rows.map(|rows| rows as f64);
        let reader = reader.filter(|_| is_joined || table.definition.format.has_log());
        let size = told.or_else(|| measure(relation, &table, reader?));
        let columns = table.definition.columns;
        let unique =
            (relation.attributes.iter().zip(columns)).filter(|(_, column)| column.options.unique);
        Estimate {
            assumed_rows: size.unwrap_or(ASSUMED_ROWS),
            startup_cost: STARTUP_COST,
            row_cost: ROW_COST,
            unique_columns: unique.map(|(attribute, _)| attribute.index).collect(),
        }
    }
}

async fn count_rows(account: Account, request: ReadRequest) -> Result<f64> {
    let table = &request.table;
    if let Some(log) = Descriptor::of(table.format).log() {
        return Ok(log.count_rows(&account, table).await?.max(1) as f64);
    }
    let mut files = format::files(&account, table, Narrowing::default())?;
    let mut objects = Vec::new();
    while objects.len() < MOST_OBJECTS
        && let Some(object) = files.try_next().await?
    {
        objects.push(object);
    }
    let least = if objects.len() < MOST_OBJECTS {
        1.0
    } else {
        ASSUMED_ROWS
    };
    Ok(scan::rows_in(objects, request).await?.round().max(least))
}

/// Any failure is left for the scan to meet, which it may never do.
fn measure(relation: &Relation, table: &Table, reader: Oid) -> Option<f64> {
    let mut attributes = relation.attributes.iter();
    let may_read =
        attributes.any(|attribute| may_select_column(relation.oid, attribute.index, reader));
    if !may_read || table.definition.write.is_some() || !transaction::can_attempt() {
        return None;
    }
    let measured = transaction::attempt(|| {
        let definition = Arc::new(table.definition.clone());
        let charsets = pg::charsets(definition.text.encoding);
        let request = ReadRequest::of_all(definition, charsets, settings::max_record_size());
        let (mut size, deadline) = (
            pin!(count_rows(table.account(reader), request)),
            Instant::now() + PATIENCE,
        );
        wait::block_on(poll_fn(|cx| match size.as_mut().poll(cx) {
            Poll::Pending if Instant::now() >= deadline => Poll::Ready(None),
            polled => polled.map(Result::ok),
        }))
    });
    measured.unwrap_or_else(|failure| match failure.to_error() {
        Some(error) if error.sqlstate != SqlState::QUERY_CANCELED => None,
        _ => failure.resume(),
    })
}
