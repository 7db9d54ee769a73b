//! Loads the rows of the error table that now pass.
//!
//! ```text
//! the ledger's loads with bad rows ─► their rows in the error table ─► source ─► store ─► error table
//! ```

mod fetch;
mod settle;

use bucket_engine::{Error, Notice, SqlState};

use self::fetch::Rejected;
use self::settle::settle;
use super::call::{self, Call};
use super::ledger::{Ledger, PAGE};
use super::request::Request;
use super::source::Reading;
use crate::fdw::rejects::error_table::ErrorTable;
use crate::pg::exec::spi;
use crate::pg::runtime::clock;
use crate::pg::runtime::error::{notify, raise};

#[derive(Default)]
struct Left {
    rejected: u64,
    /// They have passed, and were neither inserted nor made an update.
    dropped: u64,
    /// They are from a bucket that the source no longer names.
    strays: u64,
}

/// Returns the rows loaded, updated and still rejected.
pub fn replay(request: &Request) -> [u64; 3] {
    let mut totals = [0; 3];
    call::run("replay", request, false, run, |score, left| {
        if left.dropped > 0 {
            let message = format!("{} of the rows that now pass changed nothing", left.dropped);
            notify(
                &Notice::new(message)
                    .with_detail("The view, the mode or a trigger has skipped them, as in a load."),
            );
        }
        if left.strays > 0 {
            let message = format!("{} of the rejected rows were not replayed", left.strays);
            notify(
                &Notice::warning(message)
                    .with_detail("They are from a bucket that the foreign table no longer names."),
            );
        }
        let counts = || score.objects.iter().map(|object| object.counts);
        totals = [
            counts().map(|counts| counts.loaded).sum(),
            counts().map(|counts| counts.updated).sum(),
            left.rejected,
        ];
    });
    totals
}

fn run(call: &Call, reading: Reading) -> Left {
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
        return Left::default();
    };
    let Rejected {
        loads,
        groups,
        places,
        strays,
    } = Rejected::fetch(&table, call, &reading, ledger.rejecting());
    reading.finish();
    let order = clock::session_date_order().name();
    for group in groups {
        let (objects, own) = (group.objects.clone(), &loads[group.objects.clone()]);
        let is_order_known = Vec::from_iter(
            own.iter()
                .map(|load| load.date_order.as_deref() == Some(order)),
        );
        in_time_zone(own[0].time_zone.as_deref(), || {
            store.store(objects.clone(), || {
                source.start().rows(objects, score, |intake| {
                    intake.decoder.read_again(group.kept(own), is_order_known)
                })
            });
        });
    }
    // Another view must not do away with rows that it has no use for.
    let is_own = Vec::from_iter(
        loads
            .iter()
            .map(|load| load.source == source.relation.qualified_name()),
    );
    let staying = settle(&table, call, &places, &is_own);
    let score = score.borrow();
    let done = (loads.iter().zip(&score.objects).enumerate()).map(|(object, (load, tally))| {
        let passed = tally.rows.unwrap_or(0) - staying.get(&object).copied().unwrap_or(0);
        (
            load,
            tally,
            if is_own[object] { tally.skipped() } else { 0 },
            passed,
        )
    });
    let done = Vec::from_iter(done);
    done.chunks(PAGE)
        .for_each(|page| ledger.record_replay(page));
    Left {
        rejected: staying.values().sum(),
        dropped: done.iter().map(|(_, _, skipped, _)| skipped).sum(),
        strays,
    }
}

/// A time with no offset means what it meant to the load.
fn in_time_zone(zone: Option<&str>, body: impl FnOnce()) {
    const SET: &str = "SELECT pg_catalog.set_config('TimeZone', $1, true)";
    let own = Ledger::time_zone();
    let Some(zone) = zone.filter(|zone| *zone != own) else {
        return body();
    };
    spi::execute(SET, &[&zone]);
    body();
    spi::execute(SET, &[&own]);
}
