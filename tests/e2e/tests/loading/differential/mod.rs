//! Random dirty feeds into random targets, in every mode: `load()` leaves what one plain statement
//! for each row leaves, its indexes are sound, and logical decoding sees just those rows.

mod decoding;
mod night;
mod oracle;
mod target;

use bucket_e2e::*;
use fastrand::Rng;

use self::decoding::Decoded;
use self::night::{Call, Mode, Night};
use self::target::Target;
use crate::replica::on_logical_cluster;

const CASES: u64 = 30;

struct Trial<'a> {
    t: &'a Fixture,
    user: &'a Session,
    seed: u64,
    target: Target,
    call: Call,
}

fn compare(mode: Mode) {
    let t = on_logical_cluster().start();
    let user = t.lake_user("loader");
    t.run(&format!(
        "CREATE EXTENSION amcheck; GRANT CREATE ON DATABASE {} TO {}",
        t.database(),
        user.user()
    ));
    let mut decoded = Decoded::start(&t);
    let cases = std::env::var("BUCKET_CASES").map_or(CASES, |count| count.parse().unwrap());
    for seed in (0..cases).map(|case| 1_000_000 * mode as u64 + case) {
        let mut rng = Rng::with_seed(seed);
        let call = Call::random(&mut rng, mode);
        let target = Target::random(&mut rng, &call);
        let trial = Trial {
            t: &t,
            user: &user,
            seed,
            target,
            call,
        };
        trial.set_up();
        if (0..2).all(|night| trial.agrees(&Night::random(&mut rng, night, &trial.call))) {
            trial.check_indexes();
            decoded.assert_is_target(&t, &trial.to_string());
        }
        user.run("DROP SCHEMA plain, loaded CASCADE");
        decoded.reset(&t);
    }
}

impl Trial<'_> {
    fn set_up(&self) {
        for schema in ["plain", "loaded"] {
            let target = self.target.sql();
            self.user.run(&format!(
                "CREATE SCHEMA {schema}; SET search_path = {schema}; {target}"
            ));
        }
        let options = format!(
            "format 'csv', log_into 'errors', reject_limit '{}'",
            self.call.limit()
        );
        let columns = "id int, p int, n int, name text, at int, key text OPTIONS (meta 'key')";
        self.user.run(&self.t.table_sql(
            "source",
            columns,
            &self.folder(),
            &format!("{options}, allow_empty 'true'"),
        ));
        self.user.run(&format!(
            "SET search_path = plain; {}",
            oracle::sql(&self.call)
        ));
    }

    fn folder(&self) -> String {
        format!("{}/", self.seed)
    }

    /// False if both have failed.
    fn agrees(&self, night: &Night) -> bool {
        let (user, folder) = (self.user, self.folder());
        user.run("SET search_path = plain; TRUNCATE feed, rejected, failed, loaded.errors");
        for (name, content) in &night.objects {
            self.t.put(&format!("{folder}{name}"), content);
        }
        user.copy_in("COPY feed FROM STDIN (FORMAT csv)", night.numbered(&folder));
        user.run("SELECT run()");
        let has_violation =
            user.value("SELECT EXISTS (SELECT FROM rejected WHERE sqlstate <> '22P02')") == "t";
        user.run("SET search_path = loaded");
        let outcome = user.try_rows(&format!(
            "SELECT key FROM {} WHERE status = 'failed'",
            self.call.sql()
        ));
        let failed = match outcome {
            Err(error) => {
                assert!(has_violation && !self.call.rejects, "{self}\n{error}");
                assert!(
                    ["22", "23"].contains(&&error.sqlstate[..2]),
                    "{self}\n{error}"
                );
                error.has(".csv\", line ");
                return false;
            }
            Ok(failed) => failed.concat(),
        };
        assert!(
            self.call.rejects || !has_violation || !self.judges_all(),
            "{self}"
        );
        assert_eq!(
            failed,
            user.lines("SELECT key FROM plain.failed ORDER BY 1"),
            "{self}"
        );
        failed.iter().for_each(|key| self.t.delete(key));
        if !self.call.rejects && has_violation {
            return false;
        }
        self.assert_same(&self.target.rows("plain"), &self.target.rows("loaded"));
        let counted = match self.judges_all() {
            true => "true",
            false => {
                "id IS NULL OR id NOT IN (SELECT id FROM plain.feed WHERE id IS NOT NULL GROUP BY 1 HAVING count(*) > 1)"
            }
        };
        let lines = |table: &str| {
            format!(
                "SELECT key, line FROM {table} JOIN plain.feed USING (key, line) WHERE key NOT IN (TABLE plain.failed) AND ({counted})"
            )
        };
        let logged = "(SELECT substring(filename FROM '\\d+/[^/]*$') AS key, rownum AS line FROM errors) logged";
        self.assert_same(&lines("plain.rejected"), &lines(logged));
        if !self.call.has_rivals() {
            self.assert_same("TABLE plain.log", "TABLE loaded.log");
        }
        true
    }

    /// A superseded row fires no trigger, so nobody knows what one would have made of it.
    fn judges_all(&self) -> bool {
        !(self.call.has_rivals() && self.target.has_triggers())
    }

    #[track_caller]
    fn assert_same(&self, plain: &str, loaded: &str) {
        let only = |one, other| self.user.lines(&format!("({one}) EXCEPT ALL ({other})"));
        let (missing, surplus) = (only(plain, loaded), only(loaded, plain));
        assert!(
            missing.is_empty() && surplus.is_empty(),
            "{self}\n{loaded}\nmissing {missing:?}\nsurplus {surplus:?}"
        );
    }

    fn check_indexes(&self) {
        self.t.run(
            "SELECT bt_index_parent_check(c.oid, true, true) FROM pg_class c JOIN pg_am a ON a.oid = relam
             WHERE relnamespace = 'loaded'::regnamespace AND relkind = 'i' AND amname = 'btree'",
        );
    }
}

impl std::fmt::Display for Trial<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "seed {}: {}, limit {}\n{:?}",
            self.seed,
            self.call.sql(),
            self.call.limit(),
            self.target
        )
    }
}

#[test]
fn insert() {
    compare(Mode::Insert);
}

#[test]
fn merge() {
    compare(Mode::Merge);
}

#[test]
fn update() {
    compare(Mode::Update);
}

#[test]
fn ignore() {
    compare(Mode::Ignore);
}

#[test]
fn replace() {
    compare(Mode::Replace);
}
