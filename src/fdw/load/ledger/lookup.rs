//! Finds a target's ledger, or gives it one.
//!
//! ```text
//! the linked one ─► one of 0.1.0's that names the target ─► an unlinked one of its name ─► a new one
//! ```

use bucket_engine::{Error, Notice, SqlState};

use super::contents::Contents;
use super::{create_ledger_call, link, seal, table, upgrade};
use crate::pg::catalog::names;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::spi;
use crate::pg::runtime::error::{notify, raise};
use crate::pg::runtime::{commit, text};

/// The ledger, fit for a load. It is created if the target has no rows.
pub fn for_load(target: &Relation) -> Relation {
    if let Some(ledger) = ready(target) {
        return ledger;
    }
    let ledger = match find(target) {
        Ok(ledger) => {
            if let Some(doubt) = seal::doubt(&ledger, target) {
                raise(doubt);
            }
            ledger
        }
        Err(vacancy) => {
            if let Some(refusal) = vacancy.refusal(target) {
                raise(refusal);
            }
            vacancy.fill(target, false)
        }
    };
    make_ready(&ledger, target);
    ledger
}

/// The ledger, which the owner vouches for whatever the target holds.
pub fn for_owner(target: &Relation) -> Relation {
    let ledger = find(target)
        .unwrap_or_else(|vacancy| vacancy.fill(target, Contents::of(target) != Contents::Empty));
    make_ready(&ledger, target);
    ledger
}

/// The ledger if there is one, sealed unless it is in doubt, so that it may be emptied.
pub fn existing(target: &Relation) -> Option<Relation> {
    ready(target).or_else(|| {
        let ledger = find(target).ok()?;
        if seal::doubt(&ledger, target).is_none() {
            make_ready(&ledger, target);
        }
        Some(ledger)
    })
}

/// The usual case. Until the last step it holds no lock that [`make_ready`] would wait for.
fn ready(target: &Relation) -> Option<Relation> {
    let ledger = link::ledger_of(target.oid).filter(|&ledger| {
        link::relabels_on_arrival(ledger)
            && seal::is_stored_rightly(ledger, target.oid)
            && seal::is_set(ledger)
    });
    table::open(ledger?).inspect(|ledger| table::require_shape(ledger, target))
}

fn make_ready(ledger: &Relation, target: &Relation) {
    link::relabel_on_arrival(ledger);
    seal::set(ledger, target);
}

/// Waits for whoever else is changing the target's ledger, and keeps them out from then on.
fn find(target: &Relation) -> Result<Relation, Vacancy> {
    commit::lock(u64::from(target.oid.to_u32()), true);
    if link::ledger_of(target.oid).is_none() {
        upgrade::bring_along_for(target);
    }
    if let Some(ledger) = link::ledger_of(target.oid).and_then(table::open) {
        table::require_shape(&ledger, target);
        return Ok(ledger);
    }
    let vacancy = Vacancy::beside(target);
    match &vacancy.orphan {
        Some(orphan) if table::names_target(orphan, target) => {
            link::create(orphan, target);
            Ok(*orphan.clone())
        }
        _ => Err(vacancy),
    }
}

/// The first of the target's ledger names that no other target's ledger bears.
struct Vacancy {
    name: String,
    /// A ledger of that name with no target: its own was dropped, or it was copied without it.
    orphan: Option<Box<Relation>>,
}

impl Vacancy {
    fn beside(target: &Relation) -> Self {
        let mut taken = 0;
        loop {
            let name = table::name(target, taken);
            let found = names::beside(target.oid, &name);
            if found.is_some_and(link::exists) {
                taken += 1;
                continue;
            }
            let orphan = found.and_then(table::open).map(Box::new);
            if let Some(orphan) = &orphan {
                table::require_shape(orphan, target);
                if orphan.owner != target.owner {
                    raise(table::strangers(orphan, target));
                }
                // Its rows may be those of a target that has been renamed.
                upgrade::convert(orphan);
            }
            if !found.is_some_and(link::exists) {
                return Self { name, orphan };
            }
        }
    }

    fn loaded_orphan(&self) -> Option<&Relation> {
        (self.orphan.as_deref()).filter(|orphan| table::has_loads(orphan))
    }

    /// Only its owner knows whether a target's rows came from the objects.
    fn refusal(&self, target: &Relation) -> Option<Error> {
        let call = create_ledger_call(target);
        let (contents, orphan) = (Contents::of(target), self.loaded_orphan());
        let has_rows = match (contents, orphan) {
            (Contents::WriteOnly, Some(_)) => "may have rows",
            _ => contents.objection()?,
        };
        let hint = match orphan {
            Some(orphan) => format!(
                "If it holds the rows of the loads that {} records, run {call}. If not, run that and then bucket_fdw.forget().",
                orphan.qualified_name()
            ),
            None => format!(
                "If none of its rows came from the source's objects, run {call}. If some did, run that and then copy the rows of the original's ledger into {}.",
                text::quote_qualified(&target.schema, &self.name)
            ),
        };
        let message = format!(
            "{} {has_rows}, but has no ledger of its own",
            target.qualified_name()
        );
        Some(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
            .with_detail("It may be a copy, a rebuild or a replica of a table that was loaded, and would get the same rows again.")
            .with_hint(hint))
    }

    /// `inherits` says whether an orphan's loads count as the target's.
    fn fill(self, target: &Relation, inherits: bool) -> Relation {
        let usual = table::name(target, 0);
        if self.name != usual {
            let message = format!("the ledger of \"{}\" is \"{}\"", target.name, self.name);
            let detail =
                format!("\"{usual}\" is the ledger of a table that has been renamed or moved.");
            notify(&Notice::new(message).with_detail(detail));
        }
        let inherits = inherits && self.loaded_orphan().is_some();
        let Some(ledger) = self.orphan else {
            return table::create(target, &self.name);
        };
        if inherits {
            let name = ledger.qualified_name();
            let relabel = format!("UPDATE ONLY {name} SET target = $1 WHERE version > 0");
            table::as_owner(&ledger, || spi::execute(&relabel, &[&target.oid]));
            let message = format!(
                "the loads that {name} records now count as those of \"{}\"",
                target.name
            );
            notify(
                &Notice::new(message)
                    .with_hint("If it does not hold their rows, call bucket_fdw.forget()."),
            );
        } else {
            table::retire(&ledger, "true", &[]);
        }
        link::create(&ledger, target);
        *ledger
    }
}
