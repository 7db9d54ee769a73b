//! Whether a date's day or its month comes first is never guessed.

use bucket_e2e::*;

use crate::shape;

#[test]
fn a_date_that_reads_both_ways_fails_in_every_text_format() {
    let t = Fixture::new();
    for (column, format, content) in [
        ("d date", "csv", "02.01.2024\n"),
        ("d timestamptz", "text", "2/1/24 10:00\n"),
        ("d date OPTIONS (width '10')", "fixed", "02-01-2024\n"),
        ("d timestamp", "json", "{\"d\":\"02/01/2024\"}\n"),
        ("d date[]", "json", "{\"d\":[\"02/01/2024\"]}\n"),
        ("d daterange", "text", "[02/01/2024,)\n"),
    ] {
        let options = format!("format '{format}'");
        let table = shape(&t, column, &options);
        table
            .failure(content)
            .is("22007")
            .has("line 1, column d")
            .has("date_order");
        let name = table.table(", date_order 'DMY'", content);
        assert!(
            t.value(&format!("TABLE {name}")).contains("2024-01-02"),
            "{column}"
        );
    }
}

#[test]
fn only_a_value_of_the_same_column_and_object_confirms_the_order() {
    let t = Fixture::new();
    let table = shape(&t, "a date, b date", "format 'csv'");
    assert_eq!(
        table
            .read("01/02/2024,03/03/2024\n01/31/2024,2024-01-02\n")
            .len(),
        2
    );
    table.failure("01/02/2024,01/31/2024\n").has("column a");
    t.put("in/1", "01/31/2024\n");
    t.put("in/2", "01/02/2024\n");
    t.table("t", "d date", "in/", "format 'csv'");
    t.error("SELECT * FROM t WHERE d > '2024-01-15'")
        .has("in/2");
    t.run("SET DateStyle = 'ISO, DMY'");
    assert_eq!(
        table.read("01/02/2024,\n31/01/2024,\n")[0],
        "2024-02-01|NULL"
    );
    assert_eq!(t.notices(), []);
}

#[test]
fn a_scan_that_is_stopped_early_warns() {
    let t = Fixture::new();
    let name = shape(&t, "d date", "format 'csv'").table("", "01/02/2024\n01/31/2024\n");
    assert_eq!(t.value(&format!("TABLE {name} LIMIT 1")), "2024-01-02");
    t.notice("day or their month first")
        .has("WARNING")
        .has("line 1");
}

#[test]
fn a_column_a_table_or_a_server_gives_the_order() {
    let t = Fixture::new();
    t.put("in/day=03-04-05/a", "03/04/05,03/04/05\n");
    let columns = "a date, b date OPTIONS (date_order 'ymd'), day date OPTIONS (partition 'true')";
    t.table("t", columns, "in/", "format 'csv'");
    t.error("SELECT b FROM t WHERE day = '2005-04-03'")
        .has("column day")
        .has("date_order");
    t.run("ALTER SERVER lake OPTIONS (ADD date_order 'DMY')");
    assert_eq!(t.value("TABLE t"), "2005-04-03|2003-04-05|2005-04-03");
    t.run("ALTER FOREIGN TABLE t OPTIONS (ADD date_order 'MDY')");
    assert_eq!(t.value("TABLE t"), "2005-03-04|2003-04-05|2005-03-04");
    assert_eq!(t.value("SHOW DateStyle"), "ISO, MDY");
}

#[test]
fn an_order_reads_what_copy_reads_under_that_datestyle() {
    let (t, mut rng) = (Fixture::new(), fastrand::Rng::with_seed(5));
    let mut number = |digits: &[usize]| {
        let width = *rng.choice(digits).unwrap();
        let below = [10, 35, 100, 2100][rng.usize(..width)];
        format!("{:0width$}", rng.u32(..below))
    };
    let mut values = Vec::new();
    for (joint, time) in [
        ("/", ""),
        ("-", " 10:30"),
        (".", ""),
        (" ", " 10:30:15.5"),
        ("/", " 1:05 PM"),
    ]
    .repeat(60)
    {
        values
            .push([number(&[1, 2]), number(&[1, 2]), number(&[1, 2, 2, 4, 4])].join(joint) + time);
    }
    let content: String = values
        .iter()
        .map(|value| format!("{value},{value}\n"))
        .collect();
    t.put("a", &content);
    for order in ["MDY", "DMY", "YMD"] {
        t.run(&format!(
            "CREATE TABLE oracle (d date, at timestamp); SET DateStyle = 'ISO, {order}'"
        ));
        for line in content.lines() {
            let _ = t.try_copy_in("COPY oracle FROM STDIN (FORMAT csv)", line);
        }
        t.run("RESET DateStyle");
        let options = format!("format 'csv', date_order '{order}', reject_limit 'unlimited'");
        t.table("t", "d date, at timestamp", "a", &options);
        assert_eq!(t.value("SELECT count(*) > 20 FROM oracle"), "t");
        t.assert_same("TABLE t", "TABLE oracle");
        t.run("DROP TABLE oracle; DROP FOREIGN TABLE t");
    }
}
