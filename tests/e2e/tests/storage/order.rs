//! No answer depends on the order in which a store lists its keys.

use bucket_e2e::*;

#[test]
fn skipping_folders_and_objects_never_changes_an_answer() {
    let (t, mut rng) = (Fixture::embedded(), fastrand::Rng::with_seed(12));
    let langs = ["en", "en-GB", "en.x", "de", "__HIVE_DEFAULT_PARTITION__"];
    let weights = ["1.5", "-1", "NaN", "Infinity", "-Infinity", "NULL"];
    for number in 0..2300 {
        let lang = langs[rng.usize(..langs.len()).min(rng.usize(..langs.len()))];
        let weight = rng.choice(weights).unwrap();
        t.put(&format!("in/lang={lang}/w={weight}/{number}"), "1\n");
    }
    let columns = "body bytea, key text OPTIONS (meta 'key'),
        lang text OPTIONS (partition 'true'), w float8 OPTIONS (partition 'true')";
    t.table("t", columns, "in/", "format 'binary'");
    t.run("CREATE TABLE local AS SELECT key, lang, w FROM t");
    assert_eq!(
        t.value("SELECT count(DISTINCT key), count(*) FROM local"),
        "2300|2300"
    );
    let conditions = [
        "lang = 'en'",
        "lang = 'en-GB'",
        "lang IS NULL",
        "lang <> 'en' AND w > 1",
        "w = 'NaN'",
        "w < 0 OR w IS NULL",
        "key LIKE 'in/lang=en%' AND w <= 'Infinity'",
    ];
    for seed in 0..3 {
        t.s3().shuffle_listings(seed);
        for condition in conditions {
            let query = |table| format!("SELECT key, lang, w FROM {table} WHERE {condition}");
            t.assert_same(&query("t"), &query("local"));
        }
        assert_eq!(
            t.lines("SELECT key FROM bucket_fdw.list('lake', 's3://$BUCKET/in/')"),
            t.lines("SELECT key FROM local ORDER BY key COLLATE \"C\"")
        );
    }
}
