//! What pyiceberg does not write, and metadata that is damaged.

use bucket_e2e::*;

use crate::writers::ICEBERG;
use crate::{define, describe, fetched, ids, store};

fn read(t: &Fixture, location: &str, options: &str) -> Result<String, Message> {
    define(
        t,
        "id bigint",
        location,
        &format!("format 'iceberg'{options}"),
    );
    t.try_rows("SELECT * FROM t").map(|_| ids(t, "true"))
}

#[test]
fn position_deletes_and_vectors_apply_to_their_files_and_no_later_ones() {
    let t = Fixture::new();
    store(&t, ICEBERG, "
t = Table('t', column(1, 'id', 'long'), column(2, 'part', 'string'), specs=[[(2, 'identity')]], partition=[['string']])
data = lambda name, start, part: t.file(name, rows(id=(1, range(start, start + 5))), part)
t.commit(data('a.parquet', 10, 'x'), data('b.parquet', 20, 'x'), data('c.parquet', 30, 'y'), t.positions('own.parquet', [('a.parquet', 0)], 'x'))
t.commit(t.positions('shared.parquet', [('a.parquet', 4), ('b.parquet', 3), ('b.parquet', 4), ('d.parquet', 0)], 'x'),
         t.positions('named.parquet', [('c.parquet', 1)], 'y', referenced_data_file=t.url + '/data/c.parquet'))
t.commit(data('d.parquet', 40, 'x'))
t.commit(t.vector('v.puffin', 'c.parquet', [1, 3, 4], 'y'))
");
    for (version, expected) in [
        (1, "11,12,13,14,20,21,22,23,24,30,31,32,33,34"),
        (2, "11,12,13,20,21,22,30,32,33,34"),
        (4, "11,12,13,20,21,22,30,32,40,41,42,43,44"),
    ] {
        assert_eq!(
            read(&t, "t", &format!(", version '{version}'")).unwrap(),
            expected
        );
        assert_eq!(
            t.value("SELECT count(*) FROM t"),
            expected.split(',').count().to_string()
        );
    }
    describe(&t, "t", "");
    assert_eq!(
        t.lines("SELECT part, count(*), max(id) FROM t GROUP BY 1 ORDER BY 1"),
        ["x|11|44", "y|2|32"]
    );
    assert_eq!(ids(&t, "id > 21 AND id < 35 AND part = 'x'"), "22");
    t.delete("t/data/shared.parquet");
    t.error("SELECT count(*) FROM t")
        .is("58P01")
        .has("shared.parquet");
}

#[test]
fn equality_deletes_apply_to_older_rows_of_their_partition() {
    let t = Fixture::new();
    store(&t, ICEBERG, "
place = column(3, 'place', {'type': 'struct', 'fields': [column(4, 'x', 'int')]})
t = Table('t', column(1, 'id', 'int'), column(2, 'word', 'string'), place, specs=[[], [(1, 'truncate[10]')]], partition=[[], ['long']])
def data(name, ids, words, *partition):
    schema = pa.schema([field('id', pa.int32(), 1), field('word', pa.string(), 2), field('place', pa.struct([field('x', pa.int32(), 4)]), 3)])
    return t.file(name, pa.table([ids, words, [{'x': -n} for n in ids]], schema), *partition)
keys = lambda name, data, ids, *partition: t.file(name, data, *partition, content=2, equality_ids=ids)
t.commit(data('a.parquet', [1, 2, 3, 4, 5], ['a', 'b', None, None, 'e'], 0), data('b.parquet', [11, 12, 13], ['a', 'b', 'c'], 10), spec=1)
t.schema(column(1, 'id', 'long'), column(2, 'word', 'string'), place)
t.commit(keys('word.parquet', rows(word=(2, ['a'])), [2], 0), keys('both.parquet', rows(word=(2, ['b', None]), id=(1, [1, 3])), [1, 2], 0), data('c.parquet', [6], ['a'], 0), spec=1)
nested = pa.table([[{'x': -12}]], pa.schema([field('place', pa.struct([field('x', pa.int32(), 4)]), 3)]))
t.commit(keys('all.parquet', rows(id=(1, [5, 13]), word=(2, ['other', 'values'])), [1]), keys('nested.parquet', nested, [4]))
t.commit(data('d.parquet', [5], ['again']))
t.schema(column(1, 'id', 'long'))
t.commit()
");
    for (version, expected) in [
        (1, "1,2,3,4,5,11,12,13"),
        (2, "2,4,5,6,11,12,13"),
        (3, "2,4,6,11"),
        (5, "2,4,5,6,11"),
    ] {
        assert_eq!(
            read(&t, "t", &format!(", version '{version}'")).unwrap(),
            expected
        );
        assert_eq!(
            t.value("SELECT count(*) FROM t"),
            expected.split(',').count().to_string()
        );
    }
    assert_eq!(ids(&t, "id IN (1, 2, 13)"), "2");
}

#[test]
fn equality_deletes_beyond_the_memory_budget_are_refused() {
    let t = Fixture::new();
    store(&t, ICEBERG, "
t = Table('t', column(1, 'id', 'string'))
t.commit(t.file('a.parquet', rows(id=(1, ['a']))))
t.commit(t.file('keys.parquet', parquet(rows(id=(1, [f'{n:20000}' for n in range(2000)])), compression='zstd'), count=2000, content=2, equality_ids=[1]))
");
    define(&t, "id text", "t", "format 'iceberg'");
    assert_eq!(t.value("SELECT * FROM t"), "a");
    t.run("SET bucket_fdw.max_memory = '64MB'");
    t.error("SELECT * FROM t")
        .is("54000")
        .has("equality deletes")
        .has("compacted");
}

#[test]
fn files_lacking_a_column_get_its_default_or_their_partitions_value() {
    let t = Fixture::new();
    store(&t, ICEBERG, "
place = {'type': 'struct', 'fields': [column(4, 'x', 'int'), column(5, 'y', 'string', initial_default='why')]}
mapping = [{'field-id': 1, 'names': ['id', 'old_id']}, {'field-id': 3, 'names': ['place'], 'fields': [{'field-id': 4, 'names': ['east']}]}]
defaults = [('decimal(9,2)', '14.20'), ('timestamptz', '2017-11-16T22:31:08.123456+00:00'), ('uuid', str(uuid.UUID(int=1))), ('binary', '00ff'), ('time', '22:31:08'),
    ({'type': 'list', 'element-id': 30, 'element': 'int'}, [1, 2]), ({'type': 'map', 'key-id': 31, 'key': 'string', 'value-id': 32, 'value': 'boolean'}, {'keys': ['k'], 'values': [True]})]
t = Table('t', column(1, 'id', 'long'), column(2, 'day', 'date'), column(3, 'place', place, initial_default={}),
    *[column(10 + n, f'd{n}', type, initial_default=value) for n, (type, value) in enumerate(defaults)],
    specs=[[(2, 'identity')]], partition=[[dict(type='int', logicalType='date')]], properties={'schema.name-mapping.default': json.dumps(mapping)})
sink = io.BytesIO()
orc.write_table(pa.table({'id': [3]}), sink)
t.commit(t.file('hive.parquet', pa.table({'old_id': [1], 'place': [{'east': 7}], 'd0': ['not mapped']}), date(2020, 1, 2)),
    t.file('b.avro', avro([('renamed', 'int', {'field-id': 1})], [{'renamed': 2}]), None, count=1), t.file('c.orc', sink.getvalue(), date(2021, 1, 1), count=1))
");
    t.run("SET timezone = 'UTC'");
    describe(&t, "t", "");
    assert_eq!(
        t.lines("SELECT id, coalesce(day::text, '-'), place FROM t ORDER BY 1"),
        [
            r#"1|2020-01-02|{"x": 7, "y": "why"}"#,
            r#"2|-|{"x": null, "y": "why"}"#,
            r#"3|2021-01-01|{"x": null, "y": "why"}"#
        ]
    );
    assert_eq!(
        t.value("SELECT DISTINCT d0, d1, d2, d3, d4, d5, d6 FROM t"),
        r#"14.20|2017-11-16 22:31:08.123456+00|00000000-0000-0000-0000-000000000001|\x00ff|22:31:08|{1,2}|{"k": true}"#
    );
    assert_eq!(ids(&t, "day IS NULL AND d0 = 14.2"), "2");
    assert_eq!(ids(&t, "d0 IS NULL OR d0 > 15"), "");
}

#[test]
fn buckets_are_those_of_the_specifications_examples() {
    let t = Fixture::embedded();
    store(&t, ICEBERG, "
examples = [('long', 34, 2017239379), ('decimal(4,2)', D('14.20'), -500754589), ('date', date(2017, 11, 16), -653330422), ('time', time(22, 31, 8), -662762989),
    ('timestamp', datetime(2017, 11, 16, 22, 31, 8), -2047944441), ('string', 'iceberg', 1210000089), ('binary', bytes(range(4)), -188683207)]
for n, (type, value, hash) in enumerate(examples):
    t = Table(f't{n}', column(1, 'v', type), specs=[[(1, 'bucket[1000]')]], partition=[['int']])
    t.commit(*[t.file(f'{name}.parquet', rows(v=(1, [value])), (hash & 0x7FFFFFFF) % 1000 + off) for name, off in [('right', 0), ('wrong', 1)]])
");
    for (n, value) in [
        "34",
        "14.2",
        "2017-11-16",
        "22:31:08",
        "2017-11-16 22:31:08",
        "iceberg",
        r"\x00010203",
    ]
    .iter()
    .enumerate()
    {
        describe(&t, &format!("t{n}"), "");
        let keys = fetched(
            &t,
            &format!("SELECT * FROM t WHERE v = '{value}'"),
            ".parquet",
        );
        assert_eq!(Vec::from_iter(keys), [format!("t{n}/data/right.parquet")]);
    }
}

#[test]
fn the_metadata_is_named_or_hinted_and_guessed_only_on_request() {
    let t = Fixture::new();
    store(
        &t,
        ICEBERG,
        "
t = Table('t')
for n in range(1, 4): t.commit(t.file(f'{n}.parquet', rows(id=(1, [n]))))
",
    );
    assert_eq!(read(&t, "t/metadata/v2.metadata.json", "").unwrap(), "1,2");
    assert_eq!(
        read(&t, "t/", ", as_of '1970-01-03 23:59Z'").unwrap(),
        "1,2"
    );
    read(&t, "t/", ", as_of '1970-01-01'")
        .unwrap_err()
        .is("22023");
    read(&t, "t/", ", version '9'")
        .unwrap_err()
        .is("22023")
        .has("snapshot 9");
    // A commit is its numbered file, and the hint follows later.
    t.put("t/metadata/version-hint.text", "1\n");
    t.put(
        "t/metadata/v3.gz.metadata.json",
        gzip(t.get("t/metadata/v3.metadata.json")),
    );
    t.delete("t/metadata/v3.metadata.json");
    assert_eq!(read(&t, "t", "").unwrap(), "1,2,3");

    t.delete("t/metadata/version-hint.text");
    read(&t, "t", "")
        .unwrap_err()
        .is("58P01")
        .has("guess_version")
        .has("never have been committed");
    assert_eq!(read(&t, "t", ", guess_version 'true'").unwrap(), "1,2,3");
    t.put(
        "t/metadata/00003-rival.metadata.json",
        t.get("t/metadata/v1.metadata.json"),
    );
    read(&t, "t", ", guess_version 'true'")
        .unwrap_err()
        .has("several newest");
    describe(&t, "t/metadata/v1.metadata.json", "");
    assert_eq!(ids(&t, "true"), "1");
}

#[test]
fn a_file_of_another_size_is_read_only_if_it_has_its_rows() {
    let t = Fixture::new();
    store(&t, ICEBERG, "
for name, count in [('sized', 2), ('replaced', 3)]:
    t = Table(name)
    t.commit(t.file('a.parquet', rows(id=(1, [1, 2])), count=count, file_size_in_bytes=9999), t.positions('d.parquet', [('a.parquet', 0)], file_size_in_bytes=99))
");
    assert_eq!(read(&t, "sized", "").unwrap(), "2");
    read(&t, "replaced", "")
        .unwrap_err()
        .is("22P04")
        .has("has 2 rows");
}

#[test]
fn what_cannot_be_read_rightly_fails_by_its_name() {
    let t = Fixture::new();
    store(
        &t,
        ICEBERG,
        "
def table(name, data=rows(id=(1, [1])), columns=[], table={}, **more):
    t = Table(name, *columns, **table)
    t.commit(t.file('a.parquet', data, **more))
for name in ['missing', 'cut', 'list', 'manifest', 'garbled']: table(name)
table('future', table=dict(format_version=4))
table('encrypted', key_metadata=b'k')
table('format', file_format='LANCE')
table('bucket', file_path='s3://another-bucket/a.parquet')
table('local', file_path='file:///etc/passwd')
table('unnumbered', pa.table({'id': [1]}))
table('unknown', pa.table({'id': [1]}), [column(1, 'id', 'long'), column(2, 'u', 'unknown')])
table('miscounted', count=5)
table('branch', table=dict(refs={'main': {'snapshot-id': 7}}))
table('wide', columns=[column(n, 'c' * 500, 'int') for n in range(9000)])
t = Table('short')
t.commit(t.file('a.parquet', rows(id=(1, [1]))))
t.metadata['snapshots'][0]['summary'] = {'total-delete-files': '1', 'total-position-deletes': '1'}
put('short/metadata/v1.metadata.json', json.dumps(t.metadata).encode())
table('required', rows(other=(2, [1])), [column(1, 'id', 'long', required=True)])
table('mistyped', rows(id=(1, ['one'])))
",
    );
    t.delete("missing/data/a.parquet");
    for key in [
        "cut/data/a.parquet",
        "list/metadata/snap-1.avro",
        "manifest/metadata/m1-0.avro",
        "garbled/metadata/v1.metadata.json",
    ] {
        let content = t.get(key);
        t.put(key, &content[..content.len() - 20]);
    }
    for (table, sqlstate, words) in [
        ("missing", "58P01", "a.parquet\" is missing"),
        ("cut", "22P04", "cut off"),
        ("list", "22P04", "snap-1.avro"),
        ("manifest", "22P04", "m1-0.avro"),
        ("garbled", "22P04", "v1.metadata.json"),
        ("future", "0A000", "format version \"4\""),
        ("encrypted", "0A000", "\"encryption\""),
        ("format", "0A000", "file format \"lance\""),
        ("bucket", "42501", "another-bucket"),
        ("local", "42501", "local file"),
        ("unnumbered", "0A000", "without field ids"),
        ("unknown", "0A000", "without field ids"),
        ("miscounted", "22P04", "its log says 5"),
        ("branch", "22P04", "main branch"),
        ("wide", "54000", "its schema"),
        ("short", "22P04", "fewer files"),
        ("required", "22P04", "required column \"id\""),
        ("mistyped", "22P04", "as bigint"),
        ("nothing", "58P01", "no Iceberg table"),
    ] {
        read(&t, table, ", reject_limit 'unlimited'")
            .unwrap_err()
            .is(sqlstate)
            .has(words);
    }
}
