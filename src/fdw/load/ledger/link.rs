//! What ties a ledger to its target: a constraint trigger on the ledger that never fires.
//!
//! Its `FROM` names the target. PostgreSQL keeps that through a rename, a move, a change of owner,
//! a dump and `pg_upgrade`, drops it with either table, and lets only a role that may put triggers
//! on the target make it. So the tie is in the schema, and a ledger's rows mean the same wherever
//! they are replicated. Their column `target` is for readers.

use bucket_engine::{Error, SqlState};

use crate::pg::Oid;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::spi;
use crate::pg::runtime::error::raise;

const LINK: &str = "bucket_fdw_target";
/// Puts a subscriber's own OID of the target into the rows that arrive.
const RELABEL: &str = "bucket_fdw_relabel";

/// It reads only the catalogs, and locks no table.
pub fn ledger_of(target: Oid) -> Option<Oid> {
    // pg_trigger has no index on the target, but pg_depend has.
    let sql = "SELECT tgrelid::regclass FROM pg_trigger
        WHERE tgname = $2 AND tgconstrrelid = $1 AND oid = ANY (ARRAY(
          SELECT objid FROM pg_depend
          WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND classid = 'pg_trigger'::regclass))";
    let read = |row: &spi::Row| row.get::<Oid>(0).zip(row.get::<String>(0));
    match &spi::query_as_superuser(sql, &[&target, &LINK], read)[..] {
        [Some((_, one)), Some((_, other)), ..] => {
            let message = format!("the target has more than one ledger: {one} and {other}");
            raise(
                Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                    .with_hint(format!("Drop the trigger {LINK} from the wrong one.")),
            )
        }
        found => Some(found.first()?.as_ref()?.0),
    }
}

/// Whether the table is some target's ledger.
pub fn exists(table: Oid) -> bool {
    let sql = "SELECT oid FROM pg_trigger WHERE tgrelid = $1 AND tgname = $2";
    !spi::find_objects(sql, &[&table, &LINK]).is_empty()
}

/// The function is a built-in one, so that the link outlives `DROP EXTENSION … CASCADE`.
pub fn create(ledger: &Relation, target: &Relation) {
    spi::execute_as_superuser(&format!(
        "CREATE CONSTRAINT TRIGGER {LINK} AFTER INSERT ON {} FROM {}
         FOR EACH ROW WHEN (false) EXECUTE FUNCTION suppress_redundant_updates_trigger()",
        ledger.qualified_name(),
        target.qualified_name()
    ));
    if ledger_of(target.oid) != Some(ledger.oid) {
        let message = "a schema was renamed while the ledger was being tied to its target";
        raise(Error::new(SqlState::SERIALIZATION_FAILURE, message));
    }
    relabel_on_arrival(ledger);
}

pub fn relabels_on_arrival(ledger: Oid) -> bool {
    let sql = "SELECT oid FROM pg_trigger WHERE tgrelid = $1 AND tgname = $2 AND tgenabled = 'R'";
    !spi::find_objects(sql, &[&ledger, &RELABEL]).is_empty()
}

pub fn relabel_on_arrival(ledger: &Relation) {
    if !relabels_on_arrival(ledger.oid) {
        spi::execute_as_superuser(&format!(
            "CREATE OR REPLACE TRIGGER {RELABEL} BEFORE INSERT OR UPDATE ON {ledger}
             FOR EACH ROW EXECUTE FUNCTION bucket_fdw.relabel_load();
             ALTER TABLE {ledger} ENABLE REPLICA TRIGGER {RELABEL}",
            ledger = ledger.qualified_name()
        ));
    }
}
