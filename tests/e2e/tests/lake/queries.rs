//! What holds for both formats: skipping, one snapshot, the planner, and the functions.

use bucket_e2e::*;

use crate::writers::{DELTA, ICEBERG};
use crate::{define, describe, fetched, ids, store};

const FORMATS: [&str; 2] = ["delta", "iceberg"];

/// A table in a folder of each format's name: 150 files of two rows, and then one more commit.
fn tables() -> Fixture {
    let t = Fixture::embedded();
    store(&t, DELTA, "
file = lambda n: add('delta', f'data/{n}.parquet', [2 * n, 2 * n + 1], stats=json.dumps(dict(numRecords=2, minValues={'id': 2 * n}, maxValues={'id': 2 * n + 1})))
commit('delta', 0, protocol(), metadata(), *map(file, range(150)))
commit('delta', 1, file(150))
");
    store(&t, ICEBERG, "
t = Table('iceberg')
bound = lambda n: [dict(key=1, value=struct.pack('<q', n))]
file = lambda n: t.file(f'{n}.parquet', rows(id=(1, [2 * n, 2 * n + 1])), lower_bounds=bound(2 * n), upper_bounds=bound(2 * n + 1))
t.commit(*map(file, range(150)))
t.commit(file(150))
t.metadata['snapshots'][-1]['summary'] = {'total-records': '302'}
put('iceberg/metadata/v2.metadata.json', json.dumps(t.metadata).encode())
");
    t
}

#[test]
fn conditions_skip_files_and_the_planner_knows_the_rows() {
    let t = tables();
    for format in FORMATS {
        describe(&t, format, "");
        t.run(&format!("PREPARE {format}(int) AS SELECT * FROM t WHERE id = $1; SET plan_cache_mode = force_generic_plan"));
        for query in [
            "SELECT * FROM t WHERE id = 15",
            "SELECT sum(id) FROM t WHERE id IN (14, 15, -1)",
            "SELECT * FROM t WHERE id = (SELECT 15)",
            &format!("EXECUTE {format}(15)"),
        ] {
            assert_eq!(
                Vec::from_iter(fetched(&t, query, ".parquet")),
                [format!("{format}/data/7.parquet")],
                "{query}"
            );
        }
        let each = "SELECT (SELECT count(*) FROM t WHERE id >= n) FROM unnest('{300, 299, 10, 301}'::int[]) n";
        assert_eq!(t.lines(each), ["2", "3", "292", "1"]);
        assert!(t.lines("EXPLAIN SELECT * FROM t")[0].contains("rows=302"));
        t.run("ANALYZE t");
        assert_eq!(
            t.value("SELECT reltuples FROM pg_class WHERE oid = 't'::regclass"),
            "302"
        );

        let shard = |n| {
            define(
                &t,
                "id int",
                format,
                &format!("format '{format}', shard '{n}/2'"),
            );
            t.value("SELECT count(*) FROM t").parse::<usize>().unwrap()
        };
        let counts = [shard(1), shard(2)];
        assert!(!counts.contains(&0) && counts[0] + counts[1] == 302);
    }
}

#[test]
fn a_commit_during_a_statement_changes_nothing_in_it() {
    let t = tables();
    for (format, key) in [
        ("delta", "delta/_delta_log/00000000000000000001.json"),
        ("iceberg", "iceberg/metadata/v2.metadata.json"),
    ] {
        let commit = t.get(key);
        t.delete(key);
        t.put("iceberg/metadata/version-hint.text", "1");
        define(&t, "id int", format, &format!("format '{format}'"));
        t.table(
            format,
            "id int",
            &format!("{format}/"),
            &format!("format '{format}'"),
        );
        t.run(&format!("BEGIN; DECLARE c CURSOR FOR SELECT id FROM t UNION ALL SELECT id FROM t UNION ALL SELECT id FROM {format}; FETCH 1 FROM c"));
        t.put(key, commit);
        assert_eq!(t.value("SELECT count(*) FROM t"), "302");
        assert_eq!(t.rows("FETCH ALL FROM c").len(), 899);
        t.run("COMMIT");
    }
}

#[test]
fn a_stalled_log_is_cancelled() {
    let t = tables();
    t.s3().fault(Rule::on(Op::Get), Fault::Stall);
    for format in FORMATS {
        define(
            &t,
            "id int",
            format,
            &format!("format '{format}', totalrows '1'"),
        );
        for query in [
            "SELECT * FROM t",
            &format!("SELECT bucket_fdw.describe('lake', '{}')", t.url(format)),
        ] {
            t.error(&format!("SET LOCAL statement_timeout = '200ms'; {query}"))
                .is("57014");
        }
    }
}

#[test]
fn the_functions_know_both_and_plain_reads_point_to_them() {
    let t = tables();
    t.run("CREATE SCHEMA lake; CREATE TABLE target (id bigint)");
    t.run(&format!(
        "IMPORT FOREIGN SCHEMA x FROM SERVER lake INTO lake OPTIONS (location '{}')",
        t.url("")
    ));
    for format in FORMATS {
        let url = t.url(format);
        assert_eq!(
            t.value(&format!("SELECT count(*) FROM lake.{format}")),
            "302"
        );
        assert_eq!(t.value(&format!("SELECT * FROM bucket_fdw.preview('lake', '{url}', '{{\"version\": 1}}', 400) LIMIT 1")).get(..7), Some("{\"id\": "));
        assert_eq!(t.value(&format!("SELECT count(*) FROM bucket_fdw.list('lake', '{url}', false, '{{\"format\": \"{format}\"}}')")), "151");
        t.error(&format!(
            "SELECT bucket_fdw.load('lake.{format}', 'target')"
        ))
        .is("0A000")
        .has("compaction");

        define(&t, "id int", &format!("{format}/data/"), "format 'parquet'");
        t.error("SELECT * FROM t")
            .is("42809")
            .has(&format!("location '{url}/' and format '{format}'"));
        t.error(&format!(
            "SELECT bucket_fdw.describe('lake', '{url}/data/')"
        ))
        .is("42809");
    }
}

#[test]
fn a_value_that_its_column_refuses_is_a_bad_row_unless_it_is_deleted() {
    let t = Fixture::new();
    store(
        &t,
        DELTA,
        "commit('t', 0, protocol('deletionVectors'), metadata(), without(add('t', 'a.parquet', [1, 99999, 88888, 4]), [1], 'i'))",
    );
    define(
        &t,
        "id smallint",
        "t",
        "format 'delta', reject_limit '5', log_into 'err'",
    );
    assert_eq!(ids(&t, "id < 3"), "1");
    assert_eq!(
        t.value("SELECT rownum, rawrecord FROM err"),
        "3|{\"id\":88888}"
    );
}

#[test]
fn a_path_in_another_bucket_is_read_if_the_server_lists_it() {
    let (t, elsewhere) = (Fixture::embedded(), "lake-elsewhere");
    store(
        &t,
        DELTA,
        &format!(
            "commit('t', 0, protocol(), metadata(), add('t', 's3a://{elsewhere}/in/a.parquet', [1], 'a.parquet'))"
        ),
    );
    t.store().create_bucket(elsewhere).unwrap();
    t.store()
        .put(elsewhere, "in/a.parquet", t.get("t/a.parquet").into())
        .unwrap();
    define(&t, "id int", "t", "format 'delta'");
    t.error("SELECT * FROM t").is("42501");
    t.run(&format!(
        "ALTER SERVER lake OPTIONS (ADD allowed_locations '{} | s3://{elsewhere}/in/')",
        t.url("")
    ));
    assert_eq!(ids(&t, "true"), "1");
}

#[test]
fn options_that_would_have_no_effect_are_refused() {
    let t = Fixture::new();
    for (options, words) in [
        ("format 'delta', file_filter '*.parquet'", "file_filter"),
        ("format 'delta', write_only 'true'", "write_only"),
        ("format 'delta', guess_version 'true'", "iceberg"),
        (
            "format 'iceberg', version '1', as_of '2020-01-01'",
            "together",
        ),
        ("format 'iceberg', as_of 'yesterday'", "as_of"),
        ("format 'iceberg', table_name 'a.b'", "together"),
        ("format 'parquet', version '1'", "delta, iceberg"),
    ] {
        t.error(&t.table_sql("t", "id int", "t/", options))
            .is("22023")
            .has(words);
    }
    t.error(&t.table_sql("t", "id int", "t*/", "format 'delta'"))
        .has("glob");
    t.table(
        "t",
        "id int OPTIONS (partition 'true')",
        "t/",
        "format 'delta'",
    );
    t.error("SELECT * FROM t").has("any other column");
}
