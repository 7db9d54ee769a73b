//! `partition` columns become Hive's folders.

use bucket_e2e::*;

use crate::{text_below, writable};

const COLUMNS: &str = "p text OPTIONS (partition 'true'), id int";

fn folders(t: &Fixture) -> Vec<String> {
    t.keys("")
        .iter()
        .map(|key| key.rsplit_once('/').unwrap().0.to_owned())
        .collect()
}

#[test]
fn values_are_escaped_and_read_back() {
    let t = Fixture::new();
    let columns = format!("{COLUMNS}, at timestamp OPTIONS (partition 'true', name 'a=t')");
    writable(&t, "w", &columns, "d/", "");
    t.table("r", &columns, "d/", "");
    let rows = "SELECT p, 1, timestamp '2024-01-31 10:00' FROM unnest(ARRAY['', 'a/b%é +', '..', NULL, '__HIVE_DEFAULT_PARTITION__']) p";
    t.run(&format!("INSERT INTO w {rows}"));
    let values = [
        "%5F_HIVE_DEFAULT_PARTITION__",
        "..",
        "",
        "__HIVE_DEFAULT_PARTITION__",
        "a%2Fb%25é +",
    ];
    assert_eq!(
        folders(&t),
        values.map(|value| format!("d/p={value}/a%3Dt=2024-01-31 10%3A00%3A00"))
    );
    assert_eq!(text_below(&t, ""), "1\n".repeat(5));
    t.assert_same("TABLE r", rows);
}

#[test]
fn interleaved_values_still_give_one_object_each() {
    let t = Fixture::new();
    writable(&t, "w", COLUMNS, "", "");
    t.run(
        "SET work_mem = '64kB'; INSERT INTO w SELECT g % 200, g FROM generate_series(0, 19999) g",
    );
    assert_eq!(t.keys("").len(), 200);
    for p in 0..200 {
        let rows: String = (p..20000)
            .step_by(200)
            .map(|id| format!("{id}\n"))
            .collect();
        assert_eq!(text_below(&t, &format!("p={p}/")), rows);
    }
    t.run("SET temp_file_limit = '64kB'");
    t.error("INSERT INTO w SELECT g % 200, g FROM generate_series(0, 19999) g")
        .is("53400");
    assert_eq!(t.keys("").len(), 200);
}

#[test]
fn overwrite_touches_only_the_folders_written() {
    let t = Fixture::new();
    for key in ["d/p=1/old", "d/p=1/deep/old", "d/p=10/old", "d/top"] {
        t.put(key, "0\n");
    }
    writable(&t, "w", COLUMNS, "d/", "write_mode 'overwrite'");
    t.run("INSERT INTO w SELECT '1', 1 WHERE false");
    assert_eq!(t.keys("").len(), 4);
    t.run("INSERT INTO w VALUES ('1', 1), ('2', 2)");
    assert_eq!(folders(&t), ["d/p=1", "d/p=10", "d/p=2", "d"]);
    assert_eq!(text_below(&t, ""), "1\n0\n2\n0\n");
}

#[test]
fn folders_that_could_not_be_read_are_refused() {
    let t = Fixture::new();
    writable(&t, "prefixed", COLUMNS, "d/abc", "");
    t.error("INSERT INTO prefixed VALUES ('1', 1)")
        .has("ends in \"/\"");
    writable(
        &t,
        "hidden",
        "\".p\" text OPTIONS (partition 'true'), id int",
        "d/",
        "",
    );
    t.error("INSERT INTO hidden VALUES ('1', 1)")
        .has("would skip");
    assert!(t.keys("").is_empty());
}
