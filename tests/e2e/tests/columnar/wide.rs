//! Files of many columns stay within the memory budget.

use bucket_e2e::{Fixture, Session};

use crate::{FORMATS, define, store};

fn peak_megabytes(session: &Session) -> usize {
    let peak = session.value("SELECT peak_allocated_bytes >> 20 FROM bucket_fdw.resources()");
    peak.parse().unwrap()
}

/// Under the least budget, most of these pages and dictionaries are cut into slices.
#[test]
fn large_pages_of_many_columns_are_not_all_held_at_once() {
    let t = Fixture::new();
    let keys = store(
        &t,
        "
def value(column, row):
    if column % 3 == 0 and (row % 7 == 0 or 100 <= row < 300):
        return None
    return '%d:%d:' % (column, row % (400 if column % 2 else 1000)) + 'x' * 1500
names = ['c%d' % column for column in range(32)]
schema = pa.schema([pa.field(name, pa.string(), at % 3 < 2) for at, name in enumerate(names)])
table = pa.table([[value(column, row) for row in range(600)] for column in range(32)], schema=schema)
kinds = ['PLAIN', 'DELTA_LENGTH_BYTE_ARRAY', 'DELTA_BYTE_ARRAY']
save('1.parquet', table, compression='zstd', dictionary_pagesize_limit=700_000, write_batch_size=50)
save('2.parquet', table, compression='snappy', data_page_version='2.0', use_dictionary=names[:8],
     column_encoding={name: kinds[at % 8 % 3] for at, name in enumerate(names) if at >= 8})
",
    );
    let columns = Vec::from_iter((0..32).map(|column| format!("c{column} text")));
    let is_right = Vec::from_iter((0..32).map(|column| {
        let period = if column % 2 == 1 { 400 } else { 1000 };
        format!(
            "c{column} IS NOT DISTINCT FROM CASE
               WHEN {column} % 3 > 0 OR (n % 7 > 0 AND n NOT BETWEEN 100 AND 299)
               THEN '{column}:' || n % {period} || ':' || repeat('x', 1500) END"
        )
    }));
    let query = format!(
        "SELECT count(*), bool_and({}) FROM (SELECT row_number() OVER () - 1 AS n, * FROM t) q",
        is_right.join(" AND ")
    );
    for key in keys {
        define(&t, &key, &columns.join(", "), "");
        let session = t.connect();
        session.run("SET bucket_fdw.max_memory = '16MB'");
        assert_eq!(session.value(&query), "600|t", "{key}");
        let peak = peak_megabytes(&session);
        assert!(peak < 20, "{key} took {peak} MB");
    }
}

#[test]
fn an_export_of_1500_columns_stays_within_the_budget() {
    let t = Fixture::new();
    let columns = Vec::from_iter((0..1500).map(|column| format!("c{column} int"))).join(", ");
    let values = Vec::from_iter((0..1500).map(|column| format!("n * {column}"))).join(", ");
    for format in FORMATS {
        let (prefix, options) = (format!("{format}/"), format!("format '{format}'"));
        let session = t.connect();
        session.run(&format!(
            "SET bucket_fdw.max_memory = '16MB'; {}; {};
             INSERT INTO {format}_out SELECT {values} FROM generate_series(1, 400) n",
            t.table_sql(format, &columns, &prefix, &options),
            t.table_sql(
                &format!("{format}_out"),
                &columns,
                &prefix,
                &format!("{options}, write_only 'true'")
            ),
        ));
        let peak = peak_megabytes(&session);
        // A part, a batch and the footer are needed whatever the budget says.
        assert!(peak < 40, "{format} took {peak} MB");
        let totals = t.value(&format!("SELECT sum(c1), sum(c1499) FROM {format}"));
        assert_eq!(totals, "80200|120219800");
    }
}
