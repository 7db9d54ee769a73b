//! Loads the rows of the error table that now pass.
//!
//! ```text
//! the ledger's loads with bad rows ─► their rows in the error table ─► source ─► store ─► error table
//! ```

use std::collections::HashMap;
use std::iter;
use std::rc::Rc;

use bucket_engine::definition::SetKind;
use bucket_engine::format::RawRecord;
use bucket_engine::scan::Kept;
use bucket_engine::store::Object;
use bucket_engine::{Error, SqlState};

use super::call::{self, Call};
use super::claim::{Claim, Status};
use super::ledger::{Ledger, PAGE, Rejecting};
use super::request::Request;
use super::source::Reading;
use crate::fdw::rejects::error_table::ErrorTable;
use crate::fdw::spool::{Cursor, Fields, Record, Spool};
use crate::pg::exec::plan::{Statement, scratch};
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{ArrayOf, LossyText, Value};
use crate::pg::runtime::error::{OrRaise, raise};
use crate::pg::runtime::{clock, text};

/// Returns the rows loaded, updated and still rejected.
pub fn replay(request: &Request) -> [u64; 3] {
    let mut totals = [0; 3];
    call::run("replay", request, false, run, |score, rejected| {
        let counts = || score.objects.iter().map(|object| object.counts);
        totals = [
            counts().map(|counts| counts.loaded).sum(),
            counts().map(|counts| counts.updated).sum(),
            rejected,
        ];
    });
    totals
}

/// The error table's rows, by their loads and lines.
#[derive(Default)]
struct Rejected {
    records: Spool,
    /// The `ctid` of each. Its place here is its serial number.
    places: Vec<Box<str>>,
}

fn run(call: &Call, reading: Reading) -> u64 {
    let Call {
        source,
        target,
        score,
        store,
        ..
    } = call;
    let Some(log_into) = &source.declared().rejects.log_into else {
        let message = format!(
            "foreign table \"{}\" has no error table to replay",
            source.foreign.name
        );
        raise(
            Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_hint("Set the option log_into before a load."),
        );
    };
    let table = ErrorTable::of(&source.foreign, log_into);
    let Some(ledger) = Ledger::find(&target.relation).filter(|_| table.has_load_ids()) else {
        reading.finish();
        return 0;
    };
    let with_object = |load: Rejecting| {
        Some((
            object_of(&load, call, &reading).filter(|object| reading.wants(object))?,
            load,
        ))
    };
    let candidates = Vec::from_iter(ledger.rejecting().into_iter().filter_map(with_object));
    let (loads, rejected) = fetch(&table, call, candidates);
    if loads.is_empty() {
        reading.finish();
        return 0;
    }
    let (objects, Rejected { records, places }) = (0..loads.len(), rejected);
    let headers = Vec::from_iter(
        loads
            .iter()
            .map(|load| load.header.as_deref().map(Rc::from)),
    );
    let order = clock::session_date_order().name();
    let is_order_known = Vec::from_iter(
        loads
            .iter()
            .map(|load| load.date_order.as_deref() == Some(order)),
    );
    store.store(objects.clone(), || {
        reading.rows(objects, score, |intake| {
            intake
                .decoder
                .read_again(kept(records, headers), is_order_known)
        })
    });
    let still_bad = settle(&table, call, &places);
    let score = score.borrow();
    let done = (loads.iter().zip(&score.objects).enumerate()).map(|(object, (load, tally))| {
        let passed = tally.rows.unwrap_or(0) - still_bad.get(&object).copied().unwrap_or(0);
        (load, tally.counts, tally.skipped(), passed)
    });
    Vec::from_iter(done)
        .chunks(PAGE)
        .for_each(|page| ledger.record_replay(page));
    still_bad.values().sum()
}

/// As the source would list it, if it lies at one of its locations, or where its manifests may lead.
fn object_of(load: &Rejecting, call: &Call, reading: &Reading) -> Option<Object> {
    let account = &reading.intent.as_ref()?.account;
    let table = &call.source.definition;
    let locations = table.locations.iter().enumerate();
    let mut found = locations
        .filter(|(_, location)| {
            table.selection.set == SetKind::ManifestFile
                || load.entry.key.starts_with(&location.prefix)
        })
        .map(|(number, location)| (number, account.bucket(&location.bucket).or_raise()));
    let (location, bucket) = found.find(|(_, bucket)| bucket.name() == load.bucket)?;
    Some(Object {
        url: load.url.clone(),
        location,
        ..bucket.object(load.entry.clone())
    })
}

/// Locks the rows, and gives the score the objects that have any. Returns their loads too.
fn fetch(
    table: &ErrorTable,
    call: &Call,
    candidates: Vec<(Object, Rejecting)>,
) -> (Vec<Rejecting>, Rejected) {
    let ids = Vec::from_iter(candidates.iter().map(|(_, load)| &*load.load_id)).join(",");
    let sql = format!(
        "SELECT load_id, ctid, rownum, convert_to(rawrecord, getdatabaseencoding()), rawbytes FROM ONLY {}
         WHERE load_id = ANY ('{{{ids}}}') AND relname = {} ORDER BY load_id, rownum, ctid FOR UPDATE",
        table.qualified_name(),
        text::quote_literal(&call.source.foreign.name),
    );
    let (mut candidates, mut loads, mut rejected) = (
        candidates.into_iter(),
        Vec::<Rejecting>::new(),
        Rejected::default(),
    );
    let read = || {
        Statement::plan(&sql, None).read(|row| {
            let load_id = row.get::<String>(0);
            if loads.last().map(|load| &load.load_id) != load_id.as_ref() {
                let (object, load) = candidates
                    .find(|(_, load)| Some(&load.load_id) == load_id.as_ref())
                    .expect("both are in order");
                let claim = Claim {
                    status: Status::Loaded,
                    version: Some(load.version),
                    ..Claim::pending(object)
                };
                call.score
                    .borrow_mut()
                    .add_object(&claim, load.is_overtaken);
                loads.push(load);
            }
            let mut record = Record::default();
            record
                .number(loads.len() as u64 - 1)
                .number(row.get::<i64>(2).unwrap_or(0) as u64);
            record.bytes(row.get::<Vec<u8>>(3).unwrap_or_default());
            row.get::<Vec<u8>>(4)
                .into_iter()
                .for_each(|bytes| _ = record.bytes(bytes));
            rejected.records.push(&record.0);
            rejected
                .places
                .push(row.get::<String>(1).unwrap_or_default().into());
        })
    };
    table.as_owner("reading", || scratch(read));
    (loads, rejected)
}

fn kept(records: Spool, headers: Vec<Option<Rc<str>>>) -> impl Iterator<Item = Kept> {
    let mut cursor = Cursor::default();
    iter::from_fn(move || {
        let record = records.next(&mut cursor)?;
        let mut fields = Fields(&record);
        let (object, line) = (fields.number()? as usize, fields.number()?);
        let record = RawRecord {
            text: fields.bytes()?.to_vec(),
            bytes: fields.bytes().map(<[u8]>::to_vec),
        };
        Some(Kept {
            object,
            header: headers[object].clone(),
            line,
            record,
        })
    })
}

/// Why a row is still bad.
struct Verdict<'a> {
    place: &'a str,
    detail: String,
    column: Option<String>,
    sqlstate: String,
    is_replayable: bool,
}

/// Deletes the rows that have passed, and gives the others their new causes. Returns how many of
/// those each object has.
fn settle(table: &ErrorTable, call: &Call, places: &[Box<str>]) -> HashMap<usize, u64> {
    let (name, score) = (table.qualified_name(), call.score.borrow());
    let update = |page: &[Verdict]| {
        let sql = format!(
            "UPDATE ONLY {name} own SET detail = new.detail, column_name = new.column_name, sqlstate = new.sqlstate,
               load_id = CASE WHEN new.is_replayable THEN own.load_id END
             FROM unnest($1::tid[], $2, $3, $4, $5) AS new (place, detail, column_name, sqlstate, is_replayable)
             WHERE own.ctid = ANY ($1::tid[]) AND own.ctid = new.place"
        );
        let parameters: [&dyn Value; _] = [
            &ArrayOf(page, |verdict| verdict.place),
            &ArrayOf(page, |verdict| LossyText(&verdict.detail)),
            &ArrayOf(page, |verdict| verdict.column.as_deref().map(LossyText)),
            &ArrayOf(page, |verdict| &*verdict.sqlstate),
            &ArrayOf(page, |verdict| verdict.is_replayable),
        ];
        table.as_owner("writing to", || spi::execute(&sql, &parameters));
    };
    let (mut is_bad, mut counts, mut page) =
        (vec![false; places.len()], HashMap::new(), Vec::new());
    score.bad_rows.for_each(|tag, entry| {
        if std::mem::replace(&mut is_bad[tag.serial as usize], true) {
            return;
        }
        *counts.entry(tag.object).or_default() += 1;
        page.push(Verdict {
            place: &places[tag.serial as usize],
            detail: entry.detail.to_owned(),
            column: entry.column.map(str::to_owned),
            sqlstate: entry.sqlstate.to_owned(),
            is_replayable: !score.is_multiplied(tag.serial),
        });
        if page.len() == PAGE {
            update(&std::mem::take(&mut page));
        }
    });
    update(&page);
    let passed = Vec::from_iter(
        places
            .iter()
            .zip(is_bad)
            .filter(|(_, is_bad)| !is_bad)
            .map(|(place, _)| &**place),
    );
    for page in passed.chunks(PAGE) {
        let sql = format!("DELETE FROM ONLY {name} WHERE ctid = ANY ($1::tid[])");
        let deleted = table.as_owner("deleting from", || {
            spi::execute(&sql, &[&ArrayOf(page, |place| *place)])
        });
        if deleted != page.len() as u64 {
            raise(
                Error::new(
                    SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
                    format!("could not delete the replayed rows from {name}"),
                )
                .with_detail("They would be loaded again.")
                .with_hint("Remove any trigger or policy of the error table that keeps its rows."),
            );
        }
    }
    counts
}
