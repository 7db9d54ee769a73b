//! Brings the error table up to date with what a replay has found.

use std::collections::HashMap;

use bucket_engine::{Error, SqlState};

use crate::fdw::load::call::Call;
use crate::fdw::load::ledger::PAGE;
use crate::fdw::rejects::error_table::ErrorTable;
use crate::pg::exec::spi;
use crate::pg::runtime::datum::{ArrayOf, LossyText, Value};
use crate::pg::runtime::error::raise;

/// Why a row is still bad.
struct Verdict<'a> {
    place: &'a str,
    detail: String,
    column: Option<String>,
    sqlstate: String,
    is_replayable: bool,
}

/// Deletes the rows that have passed, and gives the bad ones their new causes. A row that was
/// skipped passes only where `is_own` is true of its object. Returns how many stay of each object.
pub fn settle(
    table: &ErrorTable,
    call: &Call,
    places: &[Box<str>],
    is_own: &[bool],
) -> HashMap<usize, u64> {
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
    for object in (0..is_own.len()).filter(|&object| !is_own[object]) {
        let serials = score.serials(object..object + 1);
        for serial in (serials.start..serials.end.min(places.len() as u64))
            .filter(|&serial| !score.was_written(serial))
        {
            *counts.entry(object).or_default() +=
                u64::from(!std::mem::replace(&mut is_bad[serial as usize], true));
        }
    }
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
