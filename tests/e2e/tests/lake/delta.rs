//! What deltalake does not write, and logs that are damaged.

use bucket_e2e::*;

use crate::writers::DELTA;
use crate::{define, describe, fetched, ids, store};

fn read(t: &Fixture, table: &str, options: &str) -> Result<String, Message> {
    define(t, "id bigint", table, &format!("format 'delta'{options}"));
    t.try_rows("SELECT * FROM t").map(|_| ids(t, "true"))
}

#[test]
fn deletion_vectors_of_each_kind_delete_their_rows() {
    let t = Fixture::new();
    store(&t, DELTA, "
a, b, c = [add('t', f'{name}.parquet', range(start, start + 5)) for name, start in [('a', 10), ('b', 20), ('c', 30)]]
big = add('t', 'big.parquet', range(100, 70_100), options=dict(row_group_size=30_000))
commit('t', 0, protocol('deletionVectors'), metadata(), a, b, c, big)
name, first, spread = uuid.UUID(int=7), framed(bitmap([1, 2])), [0, 8191, 8192, 29_999, 30_000, 65_536, 69_999]
put(f't/xy/deletion_vector_{name}.bin', b'\\1' + first + framed(bitmap(spread)))
put('elsewhere/a vector.bin', b'\\1' + framed(bitmap([0, 1, 2, 3, 4])))
a1 = without(a, [0], 'i')
commit('t', 1, a1, remove(a), remove(b), without(b, [1, 2], 'u', 'xy' + z85(name.bytes), 1))
commit('t', 2, remove(a1), without(a, [0, 4], 'i'), remove(c), without(c, range(5), 'p', URL + 'elsewhere/a%20vector.bin', 1),
       remove(big), without(big, spread, 'u', 'xy' + z85(name.bytes), 1 + len(first)))
commit('t', 3, remove(without(a, [0, 4], 'i')), without(a, [0, 4], 'i') | {'add': without(a, [0, 4], 'i')['add'] | {'stats': '{}'}})
");
    define(&t, "id bigint", "t/", "format 'delta', version '1'");
    assert_eq!(ids(&t, "id < 100"), "11,12,13,14,20,23,24,30,31,32,33,34");
    define(
        &t,
        "id bigint, line bigint OPTIONS (meta 'line')",
        "t/",
        "format 'delta'",
    );
    assert_eq!(ids(&t, "id < 100"), "11,12,13,20,23,24");
    assert_eq!(t.value("SELECT count(*) FROM t"), "69999");
    let lacking = "SELECT n - 100 FROM generate_series(100, 70099) n EXCEPT SELECT id - 100 FROM t WHERE line = id - 99 ORDER BY 1";
    assert_eq!(
        t.lines(lacking),
        ["0", "8191", "8192", "29999", "30000", "65536", "69999"]
    );
    assert_eq!(ids(&t, "id BETWEEN 65635 AND 65637"), "65635,65637");

    let key = t.keys("t/xy/").remove(0);
    let mut vectors = t.get(&key);
    vectors[20] ^= 1;
    t.put(&key, vectors);
    t.error("SELECT count(*) FROM t")
        .is("22P04")
        .has("checksum")
        .has(&key);
    t.delete(&key);
    t.error("SELECT count(*) FROM t").is("58P01").has(&key);
}

#[test]
fn checkpoints_of_each_kind_stand_for_the_commits_before_them() {
    let t = Fixture::new();
    store(&t, DELTA, "
at, id = f'{5:020}.checkpoint', uuid.UUID(int=1)
for table in ['classic', 'parts', 'json', 'parquet']:
    head = [protocol('v2Checkpoint'), metadata()]
    a, b, c, d = [add(table, f'{n}.parquet', [n]) for n in range(1, 5)]
    commit(table, 6, remove(b), d)
    # Neither of these was finished.
    checkpoint(table, f'{6:020}.checkpoint.0000000001.0000000002.parquet', *head)
    put(f'{table}/_delta_log/{6:020}.checkpoint.parquet', b'')
    if table == 'classic': checkpoint(table, f'{at}.parquet', *head, a, b, c, {'remove': {'path': '9.parquet'}})
    elif table == 'parts':
        checkpoint(table, f'{at}.0000000001.0000000002.parquet', a, b)
        checkpoint(table, f'{at}.0000000002.0000000002.parquet', c, *head)
    else:
        sidecars = [{'sidecar': dict(path=name, sizeInBytes=checkpoint(table, f'_sidecars/{name}', *files))} for name, files in [('x.parquet', [a, b]), ('y.parquet', [c])]]
        checkpoint(table, f'{at}.{id}.{table}', {'checkpointMetadata': {'version': 5}}, *sidecars, *head)
");
    for table in ["classic", "parts", "json", "parquet"] {
        assert_eq!(read(&t, table, "").unwrap(), "1,3,4", "{table}");
        assert_eq!(
            read(&t, table, ", version '5'").unwrap(),
            "1,2,3",
            "{table}"
        );
        read(&t, table, ", version '4'")
            .unwrap_err()
            .has("no longer reaches back to version 4");
    }
    t.delete("json/_delta_log/_sidecars/y.parquet");
    read(&t, "json", "")
        .unwrap_err()
        .is("58P01")
        .has("y.parquet");
}

#[test]
fn a_long_log_is_listed_from_its_last_checkpoint() {
    let t = Fixture::embedded();
    store(&t, DELTA, "
for version in range(3001): commit('t', version, {'commitInfo': {}})
checkpoint('t', f'{2998:020}.checkpoint.parquet', protocol('timestampNtz'), metadata(), add('t', 'a.parquet', [1]))
put('t/_delta_log/_last_checkpoint', b'{\"version\": 2998}')
commit('t', 3001, add('t', 'b.parquet', [2]))
");
    assert_eq!(read(&t, "t", "").unwrap(), "1,2");
    let lists = t
        .s3()
        .take_requests()
        .into_iter()
        .filter(|it| it.op == Op::List);
    assert!(
        lists
            .into_iter()
            .any(|it| it.query["prefix"].ends_with("00000000000000003"))
    );
    for hint in ["{\"version\": 5}", "{\"vers"] {
        t.put("t/_delta_log/_last_checkpoint", hint);
        assert_eq!(ids(&t, "true"), "1,2");
    }
    t.put("t/_delta_log/_last_checkpoint", "{\"version\": 7000}");
    t.error("TABLE t").is("22P04").has("ends at version 3001");
    t.put("t/_delta_log/_last_checkpoint", "{\"version\": 2998}");
    t.put("t/_delta_log/00000000000000012000.json", "{}");
    t.error("TABLE t").is("22P04").has("gap");
}

#[test]
fn mapped_and_widened_columns_read_under_their_present_names_and_types() {
    let t = Fixture::new();
    store(&t, DELTA, "
for mode in ['name', 'id']:
    stored = lambda name, type, id: field(name if mode == 'name' else 'any' + name, type, id)
    place = lambda *more: column('place', record(column('east', 'double', 5, 'c5'), *more), 4, 'c4')
    properties = {'delta.columnMapping.mode': mode}
    old = pa.table([[1], [0.1], [{stored('c5', pa.int8(), 5).name: 3}], [date(2020, 1, 2)], [D('1.5')], ['dropped']], pa.schema([
        stored('c1', pa.int32(), 1), stored('c2', pa.float32(), 2), stored('c4', pa.struct([stored('c5', pa.int8(), 5)]), 4), stored('c6', pa.date32(), 6),
        stored('c7', pa.decimal128(3, 1), 7), field('note', pa.string(), 8)]))
    stats = json.dumps(dict(numRecords=1, minValues={'c2': 0.1, 'c6': '2020-01-02'}, maxValues={'c2': 0.1, 'c6': '2020-01-02'}))
    commit(mode, 0, protocol('columnMapping', 'typeWidening', 'timestampNtz'), add(mode, 'a%20b.parquet', old, 'a b.parquet', partitionValues={'c3': '2020-01-02 03:04:05'}, stats=stats),
        metadata(column('id', 'long', 1, 'c1'), column('ratio', 'double', 2, 'c2'), column('part', 'timestamp', 3, 'c3'), place(column('north', 'string', 10, 'c10')),
            column('at', 'timestamp_ntz', 6, 'c6'), column('price', 'decimal(9,3)', 7, 'c7'), column('note', 'string', 9, 'c9'), by=['part'], properties=properties))
");
    t.run("SET timezone = 'Asia/Tokyo'");
    for mode in ["name", "id"] {
        describe(&t, mode, "");
        assert_eq!(
            t.value("SELECT id, ratio, part, place, at, price, note IS NULL FROM t WHERE ratio > 0.1 AND at = '2020-01-02'"),
            r#"1|0.10000000149011612|2020-01-02 12:04:05+09|{"east": 3, "north": null}|2020-01-02 00:00:00|1.500|t"#
        );
    }
    define(&t, "id int, gone text", "id", "format 'delta'");
    t.error("SELECT id FROM t WHERE id = 7")
        .is("42703")
        .has("\"gone\"")
        .has("\"ratio\"");
}

#[test]
fn statistics_that_a_writer_cut_or_rounded_lose_no_row() {
    let t = Fixture::embedded();
    store(&t, DELTA, "
at, word, huge = datetime(2020, 1, 1, 0, 0, 0, 1999, timezone.utc), 'abc\\U0001F600', D('12345678901234567890.01')
rows = {'id': [1, 2], 'at': [at] * 2, 'word': [word] * 2, 'huge': [huge] * 2, 'ratio': [1.0, float('nan')]}
low = {'id': 1, 'at': '2020-01-01T00:00:00.001Z', 'word': 'abc', 'huge': float(huge), 'ratio': 1.0}
stats = dict(numRecords=2, minValues=low, maxValues=low | {'id': 2, 'word': 'abc\\uFFFD'}, nullCount={'id': 0})
columns = [column('id', 'long'), column('at', 'timestamp'), column('word', 'string'), column('huge', 'decimal(22,2)'), column('ratio', 'double')]
commit('t', 0, protocol(), metadata(*columns), add('t', 'a.parquet', rows, options=dict(use_deprecated_int96_timestamps=True), stats=json.dumps(stats)))
");
    describe(&t, "t", "");
    for condition in [
        "at = '2020-01-01 00:00:00.001999Z'",
        "word = 'abc😀'",
        "huge = 12345678901234567890.01",
    ] {
        assert_eq!(ids(&t, condition), "1,2", "{condition}");
    }
    assert_eq!(ids(&t, "ratio > 5"), "2");
    for condition in [
        "id = 3",
        "id IS NULL",
        "at > '2020-01-01 00:00:00.002Z'",
        "word = 'abd'",
        "huge < 1",
        "ratio < 0.9",
    ] {
        assert!(
            fetched(
                &t,
                &format!("SELECT * FROM t WHERE {condition}"),
                ".parquet"
            )
            .is_empty(),
            "{condition}"
        );
    }
}

#[test]
fn as_of_goes_by_a_commits_own_time_or_else_its_files() {
    let t = Fixture::new();
    store(&t, DELTA, "
timed = lambda day: {'commitInfo': {'inCommitTimestamp': day * 86_400_000}}
commit('t', 0, timed(1), protocol(), metadata(properties={'delta.enableInCommitTimestamps': 'true'}))
for n in range(1, 6): commit('t', n, timed(n + 1), add('t', f'{n}.parquet', [n]))
commit('plain', 0, protocol(), metadata(), add('plain', 'a.parquet', [1]))
");
    t.run("SET timezone = 'Europe/Paris'");
    for (time, expected) in [
        ("1970-01-02 12:00", ""),
        ("1970-01-05 00:59:59.999", "1,2"),
        ("1970-01-05T00:00:00Z", "1,2,3"),
        ("2999-01-01", "1,2,3,4,5"),
    ] {
        assert_eq!(
            read(&t, "t", &format!(", as_of '{time}'")).unwrap(),
            expected,
            "{time}"
        );
    }
    assert_eq!(read(&t, "plain", ", as_of '2999-01-01'").unwrap(), "1");
    for table in ["t", "plain"] {
        read(&t, table, ", as_of '1970-01-01'")
            .unwrap_err()
            .is("22023")
            .has("as old as");
    }
}

#[test]
fn what_cannot_be_read_rightly_fails_by_its_name() {
    let t = Fixture::new();
    store(&t, DELTA, "
def table(name, *more, head=protocol(), **options): commit(name, 0, head, metadata(**options), add(name, 'a.parquet', [1]), *more)
for name in ['gap', 'missing', 'cut', 'garbled', 'empty']: table(name)
commit('gap', 2, add('gap', 'b.parquet', [2]))
put('garbled/_delta_log/00000000000000000001.json', b'{\"remove\": {\"path\": \"a.parq')
put('empty/_delta_log/00000000000000000001.json', b'')
table('feature', head=protocol('deletionVectors', 'catalogManaged'))
table('reader', head={'protocol': dict(minReaderVersion=4)})
table('sidecar', {'sidecar': {'path': '../00000000000000000000.json'}})
table('beyond', without(add('beyond', 'b.parquet', [2], stats='{\"numRecords\": 1}'), [4], 'i'))
commit('headless', 0, add('headless', 'a.parquet', [1]))
for name, path in [('bucket', 's3://another-bucket/a.parquet'), ('local', 'file:/etc/passwd'), ('bare', '/etc/passwd'), ('up', '..%2Fgap/a.parquet'), ('web', 'http://127.0.0.1:1/a')]:
    table(name, {'add': dict(path=path, size=10)})
commit('variant', 0, protocol('variantType'), metadata(column('id', 'long'), column('v', 'variant')), add('variant', 'a.parquet', {'id': [1], 'v': [{'value': b'', 'metadata': b''}]}))
");
    t.delete("missing/a.parquet");
    t.put("cut/a.parquet", &t.get("cut/a.parquet")[..100]);
    for (table, sqlstate, words) in [
        ("gap", "22P04", "gap at version 1"),
        ("missing", "58P01", "missing/a.parquet\" is missing"),
        ("cut", "22P04", "It has 100 bytes"),
        ("garbled", "22P04", "00000000000000000001.json"),
        ("empty", "22P04", "00000000000000000001.json"),
        ("feature", "0A000", "reader feature \"catalogManaged\""),
        ("reader", "0A000", "reader version \"4\""),
        ("sidecar", "22P04", "not by a checkpoint"),
        ("beyond", "22P04", "does not have"),
        ("headless", "22P04", "lacks the protocol"),
        ("bucket", "42501", "another-bucket"),
        ("local", "42501", "local file"),
        ("bare", "42501", "local file"),
        ("up", "42501", "\"..\""),
        ("web", "42501", "127.0.0.1:1"),
        ("nothing", "58P01", "no Delta table"),
    ] {
        read(&t, table, ", reject_limit 'unlimited'")
            .unwrap_err()
            .is(sqlstate)
            .has(words);
    }
    assert_eq!(read(&t, "gap", ", version '0'").unwrap(), "1");
    read(&t, "gap", ", version '3'")
        .unwrap_err()
        .is("22023")
        .has("latest is 2");

    describe(&t, "variant", "");
    t.notice("left out").has("variant");
    assert_eq!(t.value("SELECT * FROM t"), "1");
    define(&t, "id int, v jsonb", "variant", "format 'delta'");
    t.error("SELECT v FROM t")
        .is("0A000")
        .has("type \"variant\"");
}
