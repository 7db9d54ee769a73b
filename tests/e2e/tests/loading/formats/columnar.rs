//! `describe()` for Parquet and ORC objects that differ, with pyarrow as their writer.

use bucket_e2e::*;

use crate::{columns, create_described};

/// Stores each `save(name, columns)` of a Python program as `FORMAT/name`, in both formats.
fn store(t: &Fixture, program: &str) {
    let prelude = "
import io
from datetime import datetime
from decimal import Decimal as D
import pyarrow as pa, pyarrow.orc as orc, pyarrow.parquet as pq
def save(name, columns):
    for format, writer in [('parquet', pq), ('orc', orc)]:
        sink = io.BytesIO()
        writer.write_table(pa.table(columns), sink)
        print(f'{format}/{name}', sink.getvalue().hex())
";
    let output = String::from_utf8(python(&format!("{prelude}{program}"), "")).unwrap();
    for (key, content) in output.lines().filter_map(|line| line.split_once(' ')) {
        t.put(key, unhex(content));
    }
}

#[test]
fn schemas_merge_into_types_that_alter_nothing() {
    let t = Fixture::new();
    store(
        &t,
        "
noon, ns = datetime(2024, 1, 31, 12), pa.timestamp('ns')
save('0', {'gone': pa.array([], pa.int32())})
save('1', {'n': pa.array([1], pa.int32()), 'Price': [D('1.5')], 'code': pa.array([None], pa.float64()),
    'never': pa.array([None], pa.int32()), 'at': [noon], 'fine': pa.array([1000], ns),
    'finer': pa.array([1000], ns), 'times': pa.array([[1]], pa.list_(ns))})
save('2', {'price': [D('100.25')], 'n': [2**40], 'code': [True], 'new': ['x'],
    'at': pa.array([noon], pa.timestamp('us', 'UTC')), 'fine': pa.array([2000], ns), 'finer': pa.array([1], ns)})
",
    );
    for format in ["parquet", "orc"] {
        create_described(&t, &format!("{format}/"), "{}");
        let notices = t.notices();
        for part in [
            "other columns",
            "only NULL",
            "a zone in some",
            "microseconds",
        ] {
            assert!(
                notices.iter().any(|it| it.contains(part)),
                "{format}: {part}"
            );
        }
        assert_eq!(
            columns(&t, "t"),
            "n bigint, price numeric(5,2), code boolean, never text, at text, \
             fine timestamp without time zone, finer text, times text[], new text"
        );
        assert_eq!(
            t.lines("SELECT n, price, code, at, finer, times[1], new FROM t"),
            [
                "1|1.50|NULL|2024-01-31 12:00:00|1970-01-01 00:00:00.000001|1970-01-01 00:00:00.000000001|NULL",
                "1099511627776|100.25|t|2024-01-31 12:00:00+00:00|1970-01-01 00:00:00.000000001|NULL|x"
            ]
        );
        create_described(&t, &format!("{format}/0"), "{}");
        assert_eq!(columns(&t, "t"), "gone integer");
    }
}

#[test]
fn columns_are_told_apart_by_their_names() {
    let t = Fixture::new();
    store(&t, "save('a/1', {'': [1], 'a b': [2], 'A_B': [3]})");
    for format in ["parquet", "orc"] {
        create_described(&t, &format!("{format}/a/"), "{}");
        assert_eq!(t.value("TABLE t"), "1|2|3");
    }
}

#[test]
fn the_newest_object_is_sampled_wherever_it_is_listed() {
    let t = Fixture::embedded();
    store(
        &t,
        "save('old', {'n': [1]}); save('new', {'n': [2], 'extra': ['x']})",
    );
    let (old, new) = (t.get("parquet/old"), t.get("parquet/new"));
    for number in 0..1200 {
        t.put(&format!("in/{number:04}"), &old);
    }
    // The store gives whole seconds, so the object is put until it is the newest.
    let newest = "SELECT key FROM bucket_fdw.list('lake', 's3://$BUCKET/in/11')
                  ORDER BY last_modified DESC, key DESC LIMIT 1";
    while t.value(newest) != "in/1100" {
        t.put("in/1100", &new);
    }
    t.put("in/zz.md", "# Notes");
    create_described(&t, "in/", "{}");
    assert_eq!(columns(&t, "t"), "n bigint, extra text");
    for seed in 0..3 {
        t.s3().shuffle_listings(seed);
        create_described(&t, "in/", "{}");
        assert_eq!(columns(&t, "t"), "n bigint, extra text");
    }
}
