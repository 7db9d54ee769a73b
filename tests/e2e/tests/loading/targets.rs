//! Whatever the target is like, `load()` leaves what `INSERT … SELECT` leaves.

use bucket_e2e::*;

use crate::{LOAD, feed};

#[derive(PartialEq, Debug)]
enum Path {
    Bulk,
    RowByRow,
}

/// `setup` makes `target` and whatever goes with it, once in each of two schemas.
struct Twins(Fixture);

impl Twins {
    fn new(setup: &str) -> Self {
        let t = Fixture::new();
        let row = |id: i32| match id % 7 {
            0 => format!("{id},,\n"),
            _ => format!("{id},name {id},{id}.255\n"),
        };
        t.put("in/a.csv", String::from_iter((1..=1500).map(row)));
        t.put("in/b.csv", String::from_iter((1501..=2500).map(row)));
        t.table(
            "source",
            "id int, name text, amount numeric",
            "in/",
            "format 'csv'",
        );
        for schema in ["inserted", "loaded"] {
            t.run(&format!(
                "CREATE SCHEMA {schema}; SET search_path = {schema}, public; {setup}"
            ));
        }
        Self(t)
    }

    const INSERT: &str = "SET search_path = inserted, public;
        INSERT INTO target (id, name, amount) SELECT * FROM source";

    /// Compares these tables, and returns the count of `INSERT` and the sum of `rows_loaded`.
    #[track_caller]
    fn counts(&self, path: Path, tables: &[&str]) -> (u64, u64) {
        let t = &self.0;
        let inserted = t.run(Self::INSERT);
        let loaded = t.value(
            "SET search_path = loaded, public; SET LOCAL client_min_messages = debug1;
             SELECT sum(rows_loaded) FROM bucket_fdw.load('source', 'target')",
        );
        let is_bulk = t.notices().iter().any(|notice| notice.contains("in bulk"));
        assert_eq!(if is_bulk { Path::Bulk } else { Path::RowByRow }, path);
        for table in tables {
            assert_ne!(
                t.value(&format!("SELECT count(*) FROM loaded.{table}")),
                "0"
            );
            t.assert_same(
                &format!("TABLE inserted.{table}"),
                &format!("TABLE loaded.{table}"),
            );
        }
        (inserted, loaded.parse().unwrap())
    }

    #[track_caller]
    fn agree(self, path: Path, tables: &[&str]) -> Fixture {
        let (inserted, loaded) = self.counts(path, tables);
        assert_eq!(loaded, inserted);
        self.0
    }

    #[track_caller]
    fn fail_alike(self, sqlstate: &str) -> Message {
        let t = &self.0;
        let expected = t.error(Self::INSERT);
        t.run("SET search_path = loaded, public");
        let error = t.error(LOAD);
        error.is(sqlstate).has(&expected.message);
        assert_eq!(
            t.value("SELECT count(*), to_regclass('target_loads') IS NULL FROM target"),
            "0|t"
        );
        error
    }
}

fn with_columns(more: &str) -> String {
    format!("CREATE TABLE target (id int, name text, amount numeric{more});")
}

const LOG_FUNCTION: &str = "CREATE TABLE log (place serial, what text);
    CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO log (what) VALUES (concat_ws(' ', TG_WHEN, TG_LEVEL, NEW.id)); RETURN NEW; END $$;";

#[test]
fn columns_bind_by_name_with_assignment_casts() {
    Twins::new(
        "CREATE DOMAIN positive AS bigint CHECK (VALUE > 0);
         CREATE TABLE target (amount numeric(8,2), gone int, name varchar(20), other date, id positive);
         ALTER TABLE target DROP gone",
    )
    .agree(Path::Bulk, &["target"]);
}

#[test]
fn a_failing_cast_fails() {
    Twins::new("CREATE TABLE target (id int, name varchar(8), amount numeric)").fail_alike("22001");
    Twins::new("CREATE TABLE target (id uuid, name text, amount numeric)").fail_alike("42804");
}

#[test]
fn defaults_identity_and_generated_columns() {
    Twins::new(&with_columns(
        ", kind text DEFAULT 'new', who name DEFAULT current_user, counted serial,
         own bigint GENERATED ALWAYS AS IDENTITY (START 10),
         shout text GENERATED ALWAYS AS (upper(name) || id) STORED CHECK (shout <> '')",
    ))
    .agree(Path::Bulk, &["target"]);
}

#[test]
fn a_column_that_is_always_generated_takes_no_value() {
    Twins::new(
        "CREATE TABLE target (id int GENERATED ALWAYS AS IDENTITY, name text, amount numeric)",
    )
    .fail_alike("428C9");
}

#[test]
fn volatile_defaults_and_checks_see_the_earlier_rows() {
    let seen = "CREATE FUNCTION seen() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM target); END';";
    Twins::new(&(seen.to_owned() + &with_columns(", before bigint DEFAULT seen()")))
        .agree(Path::Bulk, &["target"]);
    Twins::new(&(seen.to_owned() + &with_columns(", CHECK (seen() = id - 1)")))
        .agree(Path::Bulk, &["target"]);
}

#[test]
fn constraints_hold_and_the_error_names_the_object() {
    Twins::new("CREATE TABLE target (id int NOT NULL, name text, amount numeric)")
        .agree(Path::Bulk, &["target"]);
    let not_null = Twins::new("CREATE TABLE target (id int, name text NOT NULL, amount numeric)");
    not_null
        .fail_alike("23502")
        .has("in/a.csv")
        .has("(7, null, null)");
    Twins::new(&with_columns(", CHECK (id <> 1501)"))
        .fail_alike("23514")
        .has("in/b.csv");
    let unique = with_columns("") + "CREATE UNIQUE INDEX ON target ((id % 1499))";
    Twins::new(&unique).fail_alike("23505").has("in/a.csv");
    let exclusion = with_columns(", EXCLUDE USING gist (int4range(id, id + 2) WITH &&)");
    Twins::new(&exclusion).fail_alike("23P01");
}

#[test]
fn deferred_constraints_and_foreign_keys_hold() {
    let parents = |last| {
        format!(
            "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent SELECT generate_series(1, {last});"
        )
    };
    let referring = with_columns(", FOREIGN KEY (id) REFERENCES parent");
    Twins::new(&(parents(2500) + &referring)).agree(Path::Bulk, &["target"]);
    Twins::new(&(parents(2499) + &referring)).fail_alike("23503");
    Twins::new(&with_columns(
        ", same int DEFAULT 1 UNIQUE DEFERRABLE INITIALLY DEFERRED",
    ))
    .fail_alike("23505");
}

#[test]
fn indexes_find_every_row() {
    let t = Twins::new(
        &(with_columns(", PRIMARY KEY (id)")
            + "CREATE INDEX ON target (upper(name)) WHERE id > 10"),
    )
    .agree(Path::Bulk, &["target"]);
    t.run("SET enable_seqscan = off");
    assert_eq!(
        t.value("SELECT count(*) FROM loaded.target WHERE id > 0"),
        "2500"
    );
    assert_eq!(
        t.value("SELECT id FROM loaded.target WHERE upper(name) = 'NAME 2500' AND id > 10"),
        "2500"
    );
}

#[test]
fn after_and_statement_triggers_fire_in_order() {
    Twins::new(&format!(
        "{} {LOG_FUNCTION}
         CREATE TRIGGER a BEFORE INSERT ON target EXECUTE FUNCTION log();
         CREATE TRIGGER b AFTER INSERT ON target FOR EACH ROW WHEN (NEW.name IS NULL) EXECUTE FUNCTION log();
         CREATE FUNCTION total() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           INSERT INTO log (what) SELECT sum(amount) FROM added; RETURN NULL; END $$;
         CREATE TRIGGER c AFTER INSERT ON target REFERENCING NEW TABLE AS added EXECUTE FUNCTION total()",
        with_columns("")
    ))
    .agree(Path::Bulk, &["target", "log"]);
}

#[test]
fn a_before_trigger_changes_and_drops_rows() {
    let t = Twins::new(
        &(with_columns("")
            + "CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             NEW.name := upper(NEW.name); RETURN CASE WHEN NEW.id % 2 = 0 THEN NEW END; END $$;
           CREATE TRIGGER a BEFORE INSERT ON target FOR EACH ROW EXECUTE FUNCTION edit()"),
    )
    .agree(Path::Bulk, &["target"]);
    assert_eq!(
        t.lines("SELECT rows_loaded FROM loaded.target_loads ORDER BY key"),
        ["750", "500"]
    );
}

#[test]
fn rows_are_routed_to_partitions() {
    let partitioned =
        "CREATE TABLE target (id int, name text, amount numeric) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF target FOR VALUES FROM (0) TO (2000);";
    let high = "CREATE TABLE high (amount numeric, name text, id int); ALTER TABLE target ATTACH PARTITION high DEFAULT";
    Twins::new(&format!("{partitioned} {high}")).agree(Path::Bulk, &["low", "high"]);
    Twins::new(partitioned).fail_alike("23514");
}

#[test]
fn a_partition_keeps_its_bounds() {
    let partition = |end| {
        format!(
            "CREATE TABLE whole (id int, name text, amount numeric) PARTITION BY RANGE (id);
         CREATE TABLE target PARTITION OF whole FOR VALUES FROM (0) TO ({end})"
        )
    };
    Twins::new(&partition(3000)).agree(Path::Bulk, &["whole"]);
    Twins::new(&partition(2000)).fail_alike("23514");
}

#[test]
fn views_pass_rows_on() {
    let base = "CREATE TABLE base (n int, label text, amount numeric, kind text DEFAULT 'x');
        CREATE VIEW target AS SELECT n AS id, label AS name, amount FROM base";
    Twins::new(base).agree(Path::Bulk, &["base"]);
    Twins::new(&format!("{base} WHERE n < 2000 WITH CHECK OPTION")).fail_alike("44000");
    Twins::new(&format!("{base}; {LOG_FUNCTION} CREATE TRIGGER a INSTEAD OF INSERT ON target FOR EACH ROW EXECUTE FUNCTION log()"))
        .agree(Path::RowByRow, &["log"]);
}

#[test]
fn rules_see_only_the_new_objects() {
    let table = with_columns("") + "CREATE TABLE copy (id int);";
    let t = Twins::new(&format!(
        "{table} CREATE RULE r AS ON INSERT TO target DO ALSO INSERT INTO copy VALUES (NEW.id)"
    ))
    .agree(Path::RowByRow, &["target", "copy"]);
    t.put("in/c.csv", "9999,x,1\n");
    t.run(LOAD);
    assert_eq!(t.value("SELECT count(*) FROM copy"), "2501");

    let diverting = format!(
        "{table} CREATE RULE r AS ON INSERT TO target WHERE NEW.id > 100 DO INSTEAD INSERT INTO copy VALUES (NEW.id)"
    );
    assert_eq!(
        Twins::new(&diverting).counts(Path::RowByRow, &["target", "copy"]),
        (100, 2500)
    );
    Twins::new(&format!(
        "{table} CREATE RULE r AS ON INSERT TO target DO INSTEAD NOTHING"
    ))
    .agree(Path::RowByRow, &[]);
    Twins::new(&format!(
        "{table} CREATE RULE r AS ON INSERT TO target DO ALSO NOTIFY loaded"
    ))
    .agree(Path::RowByRow, &["target"]);
}

#[test]
fn a_trigger_that_reads_the_source_sees_all_of_it() {
    let t = feed(Fixture::new());
    t.run(LOAD);
    t.put("in/c.csv", "4,four\n");
    t.run(
        "CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             NEW.name := (SELECT count(*) FROM source); RETURN NEW; END $$;
           CREATE TRIGGER a BEFORE INSERT ON target FOR EACH ROW EXECUTE FUNCTION look()",
    );
    t.run(LOAD);
    assert_eq!(t.value("SELECT name FROM target WHERE id = 4"), "4");
}

#[test]
fn a_write_only_table_is_a_target_too() {
    let t = feed(Fixture::new());
    t.run("DROP TABLE target");
    t.table(
        "target",
        "id int, name text",
        "out/",
        "format 'csv', write_only 'true'",
    );
    assert_eq!(
        t.lines(LOAD),
        ["in/a.csv|loaded|2|0", "in/b.csv|loaded|1|0"]
    );
    t.run(LOAD);
    let [key] = &t.keys("out/")[..] else {
        panic!("one object is written")
    };
    assert_eq!(t.get_text(key), "1,one\n2,two\n3,three\n");
}

/// The bulk path forms its own tuples.
#[test]
fn tuples_have_the_bytes_that_copy_gives_them() {
    let t = Fixture::new();
    let columns = "a bool, b text, c int2, d float8, e \"char\", f uuid, g name, h numeric, i int4,
        j interval, k bytea, l int8[], m jsonb, n macaddr, o char(3), p text, q timetz, r float4";
    let file = t.copy_out(
        "COPY (SELECT nullif(n % 3, 2) = 0, repeat('x', n % 140), nullif(n % 5, 0), n / 7.0, 'e',
           CASE WHEN n % 2 = 0 THEN md5(n::text)::uuid END, 'name', n * 1.5, -n, n * interval '1 hour',
           CASE WHEN n % 97 = 0 THEN (SELECT string_agg(sha512(int4send(i)), '') FROM generate_series(1, n) i) END,
           ARRAY[n, 1], jsonb_build_object('n', n), '08:00:2b:01:02:03', 'o', repeat('p', n % 200), '12:00+01', 0.5
         FROM generate_series(1, 1200) n) TO STDOUT",
    );
    t.put("in/all", &file);
    t.table("source", columns, "in/", "");
    let table = |name| {
        format!(
            "CREATE TABLE {name} ({columns}, s text DEFAULT repeat('s', 3));
         ALTER TABLE {name} ALTER p SET STORAGE PLAIN"
        )
    };
    t.run(&format!("{}; {}; {LOAD}", table("target"), table("twin")));
    t.copy_in(
        "COPY twin (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r) FROM STDIN",
        &file,
    );
    t.assert_same("TABLE target", "TABLE twin");
    let sizes = |name| {
        format!(
            "SELECT i, pg_column_size(whole), pg_column_size(b), pg_column_size(p), pg_column_size(k) FROM {name} whole"
        )
    };
    t.assert_same(&sizes("target"), &sizes("twin"));

    // With no column to add, these take the tuple that the scan's own slot makes.
    t.run(
        "CREATE TABLE copied (LIKE source); CREATE TABLE inserted (LIKE source);
         INSERT INTO inserted TABLE source; CREATE TABLE made AS TABLE source",
    );
    t.copy_in("COPY copied FROM STDIN", &file);
    for name in ["inserted", "made"] {
        t.assert_same(&format!("TABLE {name}"), "TABLE copied");
        t.assert_same(&sizes(name), &sizes("copied"));
    }
}

#[test]
fn a_triggers_condition_keeps_no_memory_from_row_to_row() {
    let t = crate::feed(Fixture::new());
    t.put("in/c.csv", "4,x\n".repeat(3000) + "5,x\n");
    t.run(
        "CREATE FUNCTION note_memory() RETURNS bool LANGUAGE sql AS $$
           SELECT set_config('test.bytes', max(total_bytes)::text, false) = ''
           FROM pg_backend_memory_contexts WHERE name = 'ExprContext' $$;
         CREATE FUNCTION never() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER never AFTER INSERT ON target FOR EACH ROW
           WHEN (repeat(new.name, 1000) <> '' AND new.id = 5 AND note_memory()) EXECUTE FUNCTION never()",
    );
    t.run(crate::LOAD);
    assert_eq!(
        t.value("SELECT current_setting('test.bytes')::int < 1e6"),
        "t"
    );
}
