//! The table that a load writes: its statements, planned and checked before anything is read.

use bucket_engine::{Error, SqlState};

use super::matching::Matching;
use super::replace::Replacing;
use super::request::{Mode, Request};
use super::source::Source;
use crate::pg::Oid;
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::plan::{Field, Given, Statement};
use crate::pg::exec::spi;
use crate::pg::heap::Manner;
use crate::pg::runtime::error::raise;
use crate::pg::runtime::text;

pub struct Target {
    pub relation: Relation,
    /// The loaded columns. A given row has these, and then the place of a stored one.
    pub fields: Vec<Field>,
    pub given: Given,
    pub insert: Option<Statement>,
    pub matching: Option<Matching>,
    pub replacing: Option<Replacing>,
    /// What the statements write, if that is one table, with its partitions.
    pub table: Option<Oid>,
    pub traits: Traits,
    /// The quickest way that gives the right rows.
    pub way: Way,
    pub manner: Manner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// We store the rows, and check them first where a violation must not fail the call.
    Bulk,
    /// One `INSERT` takes them all.
    Piped,
    /// Each has a statement of its own, which a subtransaction can take back.
    Rowwise,
}

/// Of a table, or any of its partitions or children.
#[derive(Default)]
pub struct Traits {
    is_heap: bool,
    pub has_foreign_table: bool,
    has_rules: bool,
    has_before_insert: bool,
    has_before_update: bool,
    pub has_users_triggers: bool,
    pub refers_to_itself: bool,
}

impl Target {
    pub fn open(relation: Relation, source: &Source, request: &Request) -> Self {
        let fields = source.fields.clone();
        let numbered = fields
            .iter()
            .enumerate()
            .map(|(place, field)| field.named(&format!("c{place}")));
        let given = Given::new(&Vec::from_iter(
            numbered.chain([Field::oid("stored_table"), Field::tid("stored_row")]),
        ));
        let names = Vec::from_iter(
            fields
                .iter()
                .map(|field| text::quote_identifier(&field.name)),
        )
        .join(", ");
        let values = Vec::from_iter((0..fields.len()).map(|place| format!("c{place}"))).join(", ");
        let sql = format!(
            "INSERT INTO {} ({names}) SELECT {values} FROM given",
            relation.qualified_name()
        );
        let insert = request
            .mode
            .inserts()
            .then(|| Statement::plan(&sql, Some(given)));
        insert.iter().for_each(Statement::check_privileges);
        let inserting = insert.as_ref().and_then(Statement::direct);
        let table = if request.mode.matches() {
            Some(relation.oid)
        } else {
            inserting.as_ref().map(|direct| direct.table)
        };
        let traits = table.map_or_else(Traits::default, Traits::of);
        refuse_unfit(&relation, &traits, request);
        let matching = request
            .mode
            .matches()
            .then(|| Matching::new(&relation, &fields, given, request));
        let updating = matching
            .as_ref()
            .and_then(|matching| matching.update.as_ref()?.direct());
        let sees_rows = inserting
            .iter()
            .chain(&updating)
            .any(|direct| direct.sees_rows);
        let manner = Manner {
            rejects: request.rejects,
            one_by_one: sees_rows || (request.mode.inserts() && traits.has_before_insert),
            has_users_triggers: traits.has_users_triggers,
            refers_to_itself: traits.refers_to_itself,
            distinct_columns: matching.iter().flat_map(Matching::key_names).collect(),
        };
        let is_opaque = manner.one_by_one
            || traits.refers_to_itself
            || (request.mode.updates() && traits.has_before_update)
            || matching
                .as_ref()
                .is_some_and(|matching| matching.has_row_security);
        let way = match (request.rejects || request.mode.matches(), traits.is_heap) {
            (true, true) if !is_opaque => Way::Bulk,
            (true, _) => Way::Rowwise,
            (false, true) => Way::Bulk,
            (false, false) => Way::Piped,
        };
        let replacing = (request.mode == Mode::Replace).then(|| Replacing::new(&relation, source));
        Self {
            relation,
            fields,
            given,
            insert,
            matching,
            replacing,
            table,
            traits,
            way,
            manner,
        }
    }
}

impl Target {
    /// A count that rises when this transaction writes to a table that the target refers to.
    /// `None` if the server does not count.
    pub fn writes_to_parents(&self) -> Option<i64> {
        const SQL: &str = "
            SELECT sum(pg_stat_get_xact_tuples_inserted(confrelid) + pg_stat_get_xact_tuples_updated(confrelid))::int8
            FROM pg_constraint WHERE contype = 'f' AND current_setting('track_counts')::bool
              AND (conrelid = $1 OR conrelid IN (SELECT relid FROM pg_partition_tree($1)))";
        spi::query_as_superuser(SQL, &[&self.table?], |row| row.get(0)).pop()?
    }

    /// Runs the checks that would wait for the commit.
    pub fn check_deferred(&self) {
        const SQL: &str = "
            SELECT DISTINCT format('%s.%I', connamespace::regnamespace, conname) FROM pg_constraint WHERE condeferrable
              AND (ARRAY[conrelid, confrelid] && ARRAY(SELECT relid::oid FROM pg_partition_tree($1) UNION SELECT $1))";
        let table = self.table.unwrap_or(self.relation.oid);
        for name in spi::query_as_superuser(SQL, &[&table], |row| row.get::<String>(0))
            .iter()
            .flatten()
        {
            spi::execute(&format!("SET CONSTRAINTS {name} IMMEDIATE"), &[]);
        }
    }
}

fn refuse_unfit(target: &Relation, traits: &Traits, request: &Request) {
    let refuse = |what: &str, why: &str| -> ! {
        let message = format!("cannot load into \"{}\" {what}", target.name);
        raise(Error::new(SqlState::WRONG_OBJECT_TYPE, message).with_detail(why))
    };
    if request.mode.matches()
        && (!target.is_table() || traits.has_foreign_table || traits.has_rules)
    {
        refuse(
            "in a mode that matches rows",
            "That takes a table with no rules and no foreign partitions.",
        );
    }
    if request.rejects && traits.has_foreign_table {
        refuse(
            "with on_violation 'reject'",
            "The constraints of a foreign table are not checked here.",
        );
    }
}

impl Traits {
    fn of(table: Oid) -> Self {
        // A trigger's type has the bits ROW 1, BEFORE 2, INSERT 4 and UPDATE 16.
        const SQL: &str = "
            WITH RECURSIVE tree (oid) AS (
              SELECT $1 UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid
            ), classes AS (SELECT c.* FROM tree JOIN pg_class c USING (oid)),
            triggers AS (SELECT tgtype FROM tree JOIN pg_trigger ON tgrelid = tree.oid WHERE NOT tgisinternal AND tgenabled <> 'D')
            SELECT NOT EXISTS (SELECT FROM classes WHERE relkind <> 'p' AND (relkind, relam) <> ('r', 2)),
              EXISTS (SELECT FROM classes WHERE relkind = 'f'),
              EXISTS (SELECT FROM pg_rewrite WHERE ev_class = $1),
              EXISTS (SELECT FROM triggers WHERE tgtype & 7 = 7),
              EXISTS (SELECT FROM triggers WHERE tgtype & 19 = 19),
              EXISTS (SELECT FROM triggers),
              EXISTS (SELECT FROM tree JOIN pg_constraint ON conrelid = tree.oid WHERE contype = 'f'
                AND (confrelid IN (TABLE tree) OR pg_partition_root(confrelid) = pg_partition_root($1)))";
        let read = |row: &spi::Row| {
            let is = |index| row.get(index) == Some(true);
            Self {
                is_heap: is(0),
                has_foreign_table: is(1),
                has_rules: is(2),
                has_before_insert: is(3),
                has_before_update: is(4),
                has_users_triggers: is(5),
                refers_to_itself: is(6),
            }
        };
        spi::query_as_superuser(SQL, &[&table], read).remove(0)
    }
}
