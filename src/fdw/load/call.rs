//! What `load()` and `replay()` have in common: their checks, their subtransaction, and starting again.

use std::cell::RefCell;
use std::rc::Rc;

use bucket_engine::{Error, SqlState};

use super::request::Request;
use super::score::{Halt, Logs, Score, Shared};
use super::source::{Reading, Source};
use super::store::{Care, Store};
use super::target::Target;
use crate::pg::Oid;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::plan::scratch;

use crate::pg::heap::statement::holding;
use crate::pg::runtime::error::{Failure, raise, rewriting};
use crate::pg::runtime::transaction::{self, require_writable};
use crate::pg::runtime::violation::{Violation, without_context};

pub struct Call<'a> {
    pub request: &'a Request,
    pub source: &'a Source,
    pub target: &'a Target,
    pub score: &'a Shared,
    pub store: Store<'a>,
}

/// Runs `body`, more than once if need be, and gives `report` the last outcome. In a dry run, all
/// that `body` has written is gone by then.
pub fn run<T>(
    function: &str,
    request: &Request,
    logs_rows: bool,
    body: impl Fn(&Call, Reading) -> T,
    report: impl FnOnce(&mut Score, T),
) {
    require_writable(function);
    request.validate();
    scratch(|| {
        let (source, target) = (open(request.source), open(request.target));
        // The position of an error would be in SQL that the caller has never seen.
        let (source, target) = rewriting(
            || {
                let source = Source::open(source, &target, request);
                let target = Target::open(target, &source, request);
                (source, target)
            },
            |mut error| {
                error.context = None;
                error
            },
        );
        let (score, outcome) = holding(
            target.table.unwrap_or(target.relation.oid),
            request.mode.matches(),
            || {
                let mut cares = [Care::Usual, Care::Rowwise, Care::Utmost]
                    .into_iter()
                    .peekable();
                loop {
                    let care = cares.next().expect("the last one ends the call");
                    let logs = logs_rows.then(|| Logs::of(&source.foreign, source.declared()));
                    let score = Rc::new(RefCell::new(Score::new(
                        &source.foreign,
                        &source.declared().clone().into(),
                        request,
                        logs,
                    )));
                    let call = Call {
                        request,
                        source: &source,
                        target: &target,
                        score: &score,
                        store: Store::new(&target, request, &score, care),
                    };
                    match attempt(&call, &body) {
                        Ok(outcome) => break (score, outcome),
                        Err(failure) if cares.peek().is_some() && may_start_again(&call) => {
                            let failure = match &score.borrow().halt {
                                Some(Halt::Final) => Some(failure),
                                Some(_) => None,
                                None => Violation::of(failure).err(),
                            };
                            if let Some(failure) = failure {
                                score.borrow_mut().resume(failure);
                            }
                        }
                        Err(failure) => score.borrow_mut().resume(failure),
                    }
                }
            },
        );
        report(&mut score.borrow_mut(), outcome);
    });
}

/// An error in a plain load is the last word, and names its row, unless a rule stands in between.
fn may_start_again(call: &Call) -> bool {
    call.request.rejects || call.request.mode.matches() || call.target.table.is_none()
}

fn attempt<T>(call: &Call, body: impl Fn(&Call, Reading) -> T) -> Result<T, Failure> {
    let work = || {
        scratch(|| {
            let outcome = body(call, call.source.start());
            if call.request.is_dry_run {
                call.target.check_deferred();
            }
            outcome
        })
    };
    without_context(|| match (call.request.is_dry_run, may_start_again(call)) {
        (true, _) => transaction::probe(work),
        (false, true) => transaction::attempt(work),
        (false, false) => Failure::catch(work),
    })
}

pub fn open(table: Oid) -> Relation {
    Relation::open(table).unwrap_or_else(|| {
        let message = format!("relation with OID {} does not exist", table.to_u32());
        raise(Error::new(SqlState(*b"42P01"), message))
    })
}
