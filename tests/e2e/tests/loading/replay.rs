//! `replay()`.

use bucket_e2e::*;

use crate::night::{REPLAY, REPLAY_MERGE, load, night, put, rows};

const MEND: &str = "UPDATE errors SET rawrecord = replace(rawrecord, 'x', '2')";

#[test]
fn rows_that_now_pass_are_loaded_once_and_the_others_say_why_not() {
    let t = night(Fixture::new(), &[("a", "1,a\nx,b\nx,bad\n")]);
    t.run(&format!(
        "ALTER TABLE target ADD key text; {}; {MEND}",
        load("")
    ));
    assert_eq!(
        t.value(&REPLAY.replace("')", "', dry_run => true)")),
        "1|0|1"
    );
    assert_eq!(
        (rows(&t), t.value("SELECT count(*) FROM errors")),
        ("1a".to_owned(), "2".to_owned())
    );
    assert_eq!(t.value(REPLAY), "1|0|1");
    assert_eq!(
        t.value("SELECT rownum, sqlstate, detail ~ 'target_name_check' FROM errors"),
        "3|23514|t"
    );
    assert_eq!(t.value(REPLAY), "0|0|1");
    assert_eq!(t.value("SELECT * FROM target WHERE id = 2"), "2|b|in/a");
    assert_eq!(
        t.value("SELECT rows_loaded, rows_rejected FROM target_loads"),
        "2|1"
    );
}

#[test]
fn a_violation_passes_once_its_parent_has_come() {
    let t = night(Fixture::new(), &[("a", "1,a\n")]);
    t.run("CREATE TABLE parent (name text PRIMARY KEY); ALTER TABLE target ADD FOREIGN KEY (name) REFERENCES parent");
    t.run(&load("on_violation => 'reject'"));
    t.delete("in/a");
    t.run("INSERT INTO parent VALUES ('a')");
    assert_eq!(
        (t.value(REPLAY), rows(&t)),
        ("1|0|0".to_owned(), "1a".to_owned())
    );
}

#[test]
fn only_rows_of_a_committed_load_into_this_target_are_replayed() {
    let t = night(Fixture::new(), &[("a", "1,a\nx,a\n")]);
    t.run(
        "CREATE TABLE other (LIKE target); SELECT bucket_fdw.load('source', 'other'); TABLE source",
    );
    t.run(&load("dry_run => true"));
    put(&t, &[("b", "x,b\nx,b\nx,b\n")]);
    t.error(&load(""));
    t.wait_until("SELECT count(*) = 6 FROM errors");
    t.run(MEND);
    assert_eq!(t.value(REPLAY), "0|0|0");

    t.run(&load("on_bad_object => 'skip'"));
    put(&t, &[("a", "3,a\n")]);
    t.run(&format!(
        "{}; {MEND}",
        load("on_bad_object => 'skip', reload_changed => true")
    ));
    assert_eq!(
        (t.value(REPLAY), rows(&t)),
        ("0|0|0".to_owned(), "1a 3a".to_owned())
    );
}

#[test]
fn a_forgotten_objects_rows_are_not_replayed() {
    let t = night(Fixture::new(), &[("a", "x,a\n")]);
    t.run(&format!(
        "{0}; SELECT bucket_fdw.forget('target'); {0}; {MEND}",
        load("")
    ));
    assert_eq!(t.value(REPLAY), "1|0|0");
    assert_eq!(t.value("SELECT count(*) FROM errors"), "1");
}

#[test]
fn a_replayed_row_does_not_overwrite_a_later_objects() {
    let t = night(Fixture::new(), &[("a", "x,early\n")]);
    t.run(&format!(
        "INSERT INTO target VALUES (2, 'old'); {}; {MEND}",
        load("mode => 'merge'")
    ));
    t.run("BEGIN");
    assert_eq!(t.value(REPLAY_MERGE), "0|1|0");
    t.run("ROLLBACK");
    put(&t, &[("b", "2,late\n")]);
    t.run(&load("mode => 'merge'"));
    assert_eq!(t.value(REPLAY_MERGE), "0|0|1");
    assert!(
        t.value("SELECT detail FROM errors")
            .contains("a later object")
    );
    assert_eq!(
        t.value(&REPLAY_MERGE.replace("')", "', latest_by => 'name')")),
        "0|0|0"
    );
    assert_eq!(rows(&t), "2late");
}

#[test]
fn each_format_is_read_again_with_its_options() {
    let formats: [(&str, &str, &[u8]); 8] = [
        (
            "",
            "format 'csv', header 'by_name'",
            b"Title\n\nName;ID\nab;1\n\"a\nb\";x\n",
        ),
        (
            "",
            "format 'csv', header 'by_name'",
            b"id,name,\n1,ab\nx,\"a\nb\"\n3,c\n",
        ),
        (
            "",
            "format 'csv', header 'true', skip_lines '1', skip_footer '1', eol ';'",
            b"title;id,name;1,ab;x,\"a\nb\";end;",
        ),
        (
            "",
            "format 'text', encoding 'WIN1252'",
            b"1\t\xe4\nx\ta\\nb\n",
        ),
        (
            "",
            "format 'csv', encoding 'UTF-16'",
            b"1\0,\0a\0\n\0x\0,\0\"\0a\0\n\0b\0\"\0\n\0",
        ),
        (
            "",
            "format 'json'",
            b"[{\"id\": 1}, {\"name\": \"a\\nb\",\n \"id\": \"x\"}]",
        ),
        ("", "format 'csv'", &gzip("1,ab\nx,\"a\nb\"\n")),
        (
            "OPTIONS (width '3')",
            "format 'fixed', eol '', encoding 'WIN1252'",
            b"1  \xe4\xe4\xe4x  a\nb",
        ),
    ];
    for (width, options, content) in formats {
        let t = Fixture::new();
        t.put("in/a", content);
        t.table(
            "source",
            &format!("id int {width}, name text {width}"),
            "in/",
            &format!("{options}, reject_limit '1', log_into 'errors'"),
        );
        t.run(&format!("CREATE TABLE target (LIKE source); {}", load("")));
        assert_eq!(t.value(REPLAY), "0|0|1", "{options}");
        t.run(MEND);
        assert_eq!(t.value(REPLAY), "1|0|0", "{options}");
        assert_eq!(
            t.value("SELECT name FROM target WHERE id = 2"),
            "a\nb",
            "{options}"
        );
    }
}

#[test]
fn a_record_that_was_not_mended_never_passes_by_being_alone() {
    let t = night(Fixture::new(), &[]);
    t.run("ALTER FOREIGN TABLE source OPTIONS (ADD header 'by_name')");
    t.put("in/a", b"id,name\n1,a\n2,b\n3,c,\n4,\xff\n");
    t.run(&load(""));
    assert_eq!(t.value(REPLAY), "0|0|2");
    for record in ["", "5,e\n6,f", "5,\"e"] {
        t.run(&format!(
            "UPDATE errors SET rawrecord = '{record}' WHERE rownum = 4"
        ));
        assert_eq!(t.value(REPLAY), "0|0|2");
    }
    t.run("UPDATE errors SET rawrecord = rownum || ',ÿ'");
    assert_eq!(
        (t.value(REPLAY), rows(&t)),
        ("2|0|0".to_owned(), "1a 2b 4ÿ 5ÿ".to_owned())
    );
}

#[test]
fn a_date_keeps_the_order_that_its_object_has_confirmed() {
    let t = Fixture::new();
    t.put("in/a", "1,01/13/2020\nx,03/04/2020\n");
    t.table(
        "source",
        "id int, day date",
        "in/",
        "format 'csv', reject_limit '1', log_into 'errors'",
    );
    t.run(&format!(
        "CREATE TABLE target (LIKE source); SET datestyle = 'ISO, MDY'; {}; {MEND}",
        load("")
    ));
    t.run("SET datestyle = 'ISO, DMY'");
    t.error(REPLAY).has("date_order");
    t.run(&format!("SET datestyle = 'ISO, MDY'; {REPLAY}"));
    assert_eq!(t.value("SELECT day FROM target WHERE id = 2"), "2020-03-04");
}

#[test]
fn a_replay_goes_through_the_view() {
    let t = night(Fixture::new(), &[("a", "1,de\n2,fr\n")]);
    t.run(
        "CREATE TABLE land (code text, name text); INSERT INTO land VALUES ('de', 'Germany'); ALTER TABLE target ALTER name SET NOT NULL;
         CREATE VIEW named AS SELECT id, land.name FROM source LEFT JOIN land ON code = source.name;
         SELECT bucket_fdw.load('named', 'target', on_violation => 'reject'); INSERT INTO land VALUES ('fr', 'France')",
    );
    assert_eq!(
        t.value("SELECT * FROM bucket_fdw.replay('named', 'target')"),
        "1|0|0"
    );
    assert_eq!(rows(&t), "1Germany 2France");
}

#[test]
fn a_columnar_row_is_read_again_exactly() {
    let t = Fixture::new();
    let others = "b bytea, label text, j jsonb, at timestamp, f float8, flag int";
    let written =
        "n numeric(9,3), b text, label bytea, j text, at timestamptz, f float4, flag bool";
    t.table("out", written, "in/", "format 'parquet', write_only 'true'");
    t.run(r#"INSERT INTO out SELECT n, 'a\b', 'ä', '{"k": "v"}', '2020-01-02 03:04+01', 0.1, true FROM unnest('{1.5, 2.555}'::numeric[]) n"#);
    t.table(
        "source",
        &format!("n numeric(9,2), {others}"),
        "in/",
        "format 'parquet', reject_limit '1', log_into 'errors'",
    );
    t.run(&format!("CREATE TABLE target (LIKE source); {}", load("")));
    assert_eq!(t.value(REPLAY), "0|0|1");
    t.run("UPDATE errors SET rawrecord = replace(rawrecord, '2.555', '1.5')");
    assert_eq!(t.value(REPLAY), "1|0|0");
    assert_eq!(
        t.value("SELECT count(*), count(DISTINCT target) FROM target"),
        "2|1"
    );
}

#[test]
fn a_replayed_row_overwrites_an_earlier_line_and_no_later_one() {
    let t = night(Fixture::new(), &[("a", "1,early\n1,bad\n2,bad\n2,late\n")]);
    t.run(&load("mode => 'merge', on_violation => 'reject'"));
    t.run("UPDATE errors SET rawrecord = replace(rawrecord, 'bad', 'mended')");
    assert_eq!(
        (t.value(REPLAY_MERGE), rows(&t)),
        ("0|1|1".to_owned(), "1mended 2late".to_owned())
    );
    assert!(
        t.value("SELECT detail FROM errors")
            .contains("a later line")
    );
    put(&t, &[("b", "3,c\n")]);
    t.run(&load(""));
    assert_eq!(t.value("SELECT count(later_keys) FROM target_loads"), "0");
}

#[test]
fn only_the_loads_own_source_may_skip_a_row_for_good() {
    let t = night(Fixture::new(), &[("a", "x,a\n")]);
    t.run(&format!(
        "{}; {MEND}; CREATE VIEW none AS SELECT * FROM source WHERE name = ''",
        load("")
    ));
    assert_eq!(
        t.value("SELECT * FROM bucket_fdw.replay('none', 'target')"),
        "0|0|1"
    );
    assert_eq!(t.value(&REPLAY_MERGE.replace("merge", "update")), "0|0|0");
    t.notice("changed nothing");
}

#[test]
fn rows_are_replayed_after_the_source_has_moved_on_and_in_their_loads_time_zone() {
    let t = Fixture::new();
    t.table(
        "old",
        "id int, at timestamptz",
        "day-0/",
        "format 'csv', reject_limit '1', log_into 'errors'",
    );
    t.run("CREATE TABLE target (LIKE old)");
    for (day, zone) in ["Asia/Tokyo", "America/Lima"].into_iter().enumerate() {
        t.put(&format!("day-{day}/a"), "x,2020-01-02 12:00\n");
        t.run(&format!(
            "SET TIME ZONE '{zone}'; SELECT bucket_fdw.load('old', 'target');
             ALTER FOREIGN TABLE old OPTIONS (SET location 's3://$BUCKET/day-{}/')",
            day + 1
        ));
    }
    t.run(&format!(
        "ALTER FOREIGN TABLE old RENAME TO source; {MEND}; SET TIME ZONE 'UTC'"
    ));
    t.run("BEGIN");
    assert_eq!(t.value(REPLAY), "2|0|0");
    assert_eq!(
        t.lines("SELECT at::time FROM target ORDER BY 1"),
        ["03:00:00", "17:00:00"]
    );
    t.run("ROLLBACK; ALTER FOREIGN TABLE source OPTIONS (SET location 's3://elsewhere/')");
    assert_eq!(t.value(REPLAY), "0|0|0");
    t.notice("2 of the rejected rows were not replayed");
}
