//! Chooses the objects of a `load()`, has them stored, and records them.

use std::iter::Peekable;

use bucket_engine::Notice;
use bucket_engine::files::members::may_have_members;

use super::call::Call;
use super::claim::{Claim, Claims, Status};
use super::ledger::{Ledger, LoadIds, PAGE, Past};
use super::request::{Mode, Request, invalid};
use super::source::Reading;
use crate::pg::runtime::error::{notify, raise};

pub struct Loaded {
    /// Every listed object. Those with a version are the score's, in the same order.
    pub claims: Claims,
    pub ids: LoadIds,
}

pub fn load(call: &Call, reading: Reading) -> Loaded {
    let Call {
        request,
        source,
        target,
        score,
        store,
    } = call;
    let ledger = Ledger::open(&target.relation);
    let mut listed = Claims::in_key_order(reading.list());
    if request.max_objects.is_some() {
        listed = judged(&listed, &ledger, call);
    }
    let (mut claims, mut unclaimed) = (Claims::default(), listed.iter().peekable());
    let (mut reading, ids) = (Some(reading), LoadIds::new());
    let mut overtaken = None;
    // An object that fails leaves its place to the next, or it could hold up the others for good.
    loop {
        let first = score.borrow().objects.len();
        let loaded = score
            .borrow()
            .objects
            .iter()
            .filter(|object| !object.counts.has_failed)
            .count();
        let mut room = request.max_objects.map_or(usize::MAX, |most| most - loaded);
        while let Some(mut page) = next_page(&mut unclaimed, room) {
            ledger.claim(&source.relation, &mut page, request.reloads, true);
            let pasts = request.replaces().then(|| ledger.pasts(&page));
            for (place, claim) in page.iter().enumerate() {
                claims.push(claim);
                if claim.version.is_some() {
                    refuse_namesake(claim, request);
                    let is_overtaken = request.minds_overtaking()
                        && overtaken
                            .get_or_insert_with(|| ledger.overtaken())
                            .contains(&claim.object.key);
                    score.borrow_mut().add_object(claim, is_overtaken);
                    if let Some(pasts) = &pasts {
                        let is_archive = is_archive(claim, &pasts[place], call);
                        let mut score = score.borrow_mut();
                        (score.objects.last_mut().into_iter())
                            .for_each(|tally| tally.may_have_had_members = is_archive);
                    }
                    room -= 1;
                }
            }
        }
        let objects = first..score.borrow().objects.len();
        if objects.is_empty() {
            break;
        }
        let reading = reading.take().unwrap_or_else(|| source.start());
        store.store(objects.clone(), || reading.rows(objects, score, |_| {}));
    }
    reading.into_iter().for_each(Reading::finish);
    unclaimed.for_each(|claim| _ = claims.push(&claim));
    ledger.record(&mut score.borrow_mut(), &ids);
    Loaded { claims, ids }
}

/// Leaves pending only those that would be read.
fn judged(listed: &Claims, ledger: &Ledger, call: &Call) -> Claims {
    let (mut judged, mut listed) = (Claims::default(), listed.iter().peekable());
    while let Some(mut page) = next_page(&mut listed, usize::MAX) {
        ledger.claim(
            &call.source.relation,
            &mut page,
            call.request.reloads,
            false,
        );
        page.iter().for_each(|claim| _ = judged.push(claim));
    }
    judged
}

/// With no more than `room` pending claims.
fn next_page(
    claims: &mut Peekable<impl Iterator<Item = Claim>>,
    mut room: usize,
) -> Option<Vec<Claim>> {
    let mut page = Vec::new();
    while page.len() < PAGE
        && let Some(claim) = claims.next_if(|claim| claim.status != Status::Pending || room > 0)
    {
        room -= usize::from(claim.status == Status::Pending);
        page.push(claim);
    }
    Some(page).filter(|page| !page.is_empty())
}

fn refuse_namesake(claim: &Claim, request: &Request) {
    if request.replaces() && claim.has_namesake {
        raise(
            invalid(format!("cannot replace the rows of object \"{}\"", claim.object.url))
                .with_detail("The ledger has its key from another bucket or store too, and the target cannot tell their rows apart.")
                .with_hint("Delete the rows yourself, and load in another mode."),
        );
    }
}

/// Whether to replace the rows of its members too. Its name still tells once it has been forgotten.
fn is_archive(claim: &Claim, past: &Past, call: &Call) -> bool {
    let is_archive =
        past.had_members || may_have_members(&call.source.definition, &claim.object.key);
    if let Some(other) = past.key_below.as_ref().filter(|_| is_archive) {
        raise(
            invalid(format!("cannot replace the rows of object \"{}\"", claim.object.url))
                .with_detail(format!("The ledger also has the object \"{other}\", whose rows the target cannot tell from a member's."))
                .with_hint("Delete the rows yourself, and load in another mode."),
        );
    }
    is_archive
}

/// Of objects that are not as the ledger remembers them.
pub fn warn(claims: &Claims, request: &Request) {
    let mut changed = claims
        .iter()
        .filter(|claim| claim.status == Status::Changed);
    let Some(first) = changed.next().filter(|_| !request.replaces()) else {
        return;
    };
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
    notify(&match (request.reloads, request.mode) {
        (true, Mode::Insert) => warning.with_detail("The new rows are added, and the rows loaded before stay in the target."),
        (true, _) => warning.with_detail("The new content is loaded, and rows that it no longer has stay in the target."),
        (false, _) => warning
            .with_detail("The new content is not loaded.")
            .with_hint("reload_changed => true adds its rows to those loaded before, or with mode => 'replace' deletes those first."),
    });
}
