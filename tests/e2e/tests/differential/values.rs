//! Each field gives the very datum that `COPY` gives, or the same error.

use bucket_e2e::*;
use fastrand::Rng;

use crate::nested::{documents, lists};
use crate::spellings::{all, quoted};

fn compare(t: &Fixture, types: &[&str]) {
    let mut rng = Rng::with_seed(1);
    for ty in types {
        t.run(&format!("CREATE TEMP TABLE oracle (line int, v {ty})"));
        let (mut content, mut refused, mut line) = (String::new(), Vec::new(), 1);
        let texts = match ty.strip_suffix("[]") {
            Some(element) => lists(&mut rng, element),
            None if *ty == "jsonb" => documents(&mut rng),
            None => all(&mut rng, ty),
        };
        for text in texts {
            let record = format!("{line},{}\n", quoted(&text));
            if let Err(error) = t.try_copy_in("COPY oracle FROM STDIN (FORMAT csv)", &record) {
                refused.push(format!("{line}|{}", error.sqlstate));
            }
            line += record.replace("\r\n", "\n").matches(['\r', '\n']).count();
            content += &record;
        }
        t.put("a.csv", &content);
        let order = t.value("SELECT right(current_setting('DateStyle'), 3)");
        let options = format!(
            "format 'csv', reject_limit 'unlimited', log_into 'refused', date_order '{order}'"
        );
        t.table("t", &format!("line int, v {ty}"), "a.csv", &options);
        // `*=` compares the bytes, so that a numeric with a spare digit group would show.
        let differences = t.lines(
            "SELECT line, t.v, o.v FROM t FULL JOIN oracle o USING (line)
             WHERE NOT ROW(t.line, t.v)::record *= ROW(o.line, o.v)::record",
        );
        assert_eq!(differences, [""; 0], "{ty}\n{content}");
        assert_eq!(
            t.lines("SELECT rownum, sqlstate FROM refused ORDER BY 1"),
            refused,
            "{ty}"
        );
        t.run("DROP FOREIGN TABLE t; DROP TABLE oracle, refused");
    }
}

#[test]
fn integers_booleans_and_floats() {
    compare(
        &Fixture::new(),
        &["bool", "int2", "int4", "int8", "float4", "float8"],
    );
}

#[test]
fn jsonb_documents() {
    compare(&Fixture::new(), &["jsonb"]);
    let t = Setup::default().encoding("LATIN1").start();
    t.put("a", br#""\u00e9""#);
    t.table("t", "v jsonb", "a", "format 'csv', quote 'off'");
    assert_eq!(
        t.value("SELECT v, octet_length(v #>> '{}') FROM t"),
        "\"é\"|1"
    );
}

#[test]
fn arrays() {
    let t = Fixture::new();
    t.run("CREATE DOMAIN short AS text CHECK (length(VALUE) < 3); SET TIME ZONE 'Asia/Shanghai'");
    let elements = "bool int2 int4 int8 float4 float8 numeric numeric(6,2) date timestamp(2) timestamptz uuid text varchar(3) short";
    let types = Vec::from_iter(elements.split(' ').map(|element| format!("{element}[]")));
    compare(&t, &Vec::from_iter(types.iter().map(String::as_str)));
}

#[test]
fn numerics() {
    let types = [
        "numeric",
        "numeric(6,2)",
        "numeric(15,2)",
        "numeric(4)",
        "numeric(3,3)",
        "numeric(2,5)",
        "numeric(5,-2)",
        "numeric(20,4)",
        "numeric(38,19)",
        "numeric(60,30)",
        "numeric(100,70)",
    ];
    compare(&Fixture::new(), &types);
}

#[test]
fn dates_and_times() {
    let t = Fixture::new();
    t.run("SET DateStyle = 'SQL, DMY'");
    compare(
        &t,
        &[
            "date",
            "time",
            "time(0)",
            "time(3)",
            "timestamp",
            "timestamp(0)",
            "timestamp(5)",
        ],
    );
}

#[test]
fn instants_in_fixed_and_changing_zones() {
    let t = Fixture::new();
    for zone in [
        "'UTC'",
        "'America/New_York'",
        "'Asia/Shanghai'",
        "'Etc/GMT-3'",
        "-7.5",
    ] {
        t.run(&format!("SET TIME ZONE {zone}"));
        compare(&t, &["timestamptz", "timestamptz(2)"]);
    }
}

#[test]
fn wall_clocks_around_every_change_of_a_zone() {
    let t = Fixture::new();
    let options = "format 'csv'";
    t.table("t", "wall text, instant timestamptz", "a.csv", options);
    for zone in [
        "America/New_York",
        "Asia/Shanghai",
        "Australia/Lord_Howe",
        "Europe/Dublin",
        "Pacific/Apia",
        "ABC3DEF,M3.2.0,M11.1.0",
        "ABC-40DEF-70,J10,J12",
    ] {
        t.run(&format!("SET TIME ZONE '{zone}'"));
        let content = t.copy_out(
            "COPY (SELECT wall, wall FROM
                     unnest('{1899,1900,1919,1942,1988,2011,2025,2038,2099,2100}'::int[]) y,
                     generate_series(0, 365) n,
                     LATERAL (SELECT make_date(y, 1, 1) + n) d(day),
                     generate_series(day - interval '2 days', day + interval '4 days',
                                     '30 minutes') half_hour,
                     unnest(ARRAY[half_hour, half_hour - interval '1 microsecond']) wall
                   WHERE (day + 1)::timestamptz - day::timestamptz <> '24 hours'
                      OR n = 0 AND y % 100 = 0)
             TO STDOUT (FORMAT csv)",
        );
        t.put("a.csv", content);
        let wrong = t.lines("SELECT * FROM t WHERE instant <> wall::timestamptz LIMIT 5");
        assert_eq!(wrong, [""; 0], "{zone}");
    }
}

#[test]
fn uuids_and_texts() {
    let types = [
        "uuid",
        "text",
        "varchar",
        "varchar(3)",
        "bpchar",
        "char(3)",
        "char(200)",
        "name",
    ];
    compare(&Fixture::new(), &types);
}
