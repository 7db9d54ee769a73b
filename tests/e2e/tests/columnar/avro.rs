//! Reading Avro that fastavro wrote, or that is put together byte by byte.

use bucket_e2e::*;

use crate::define;

const PRELUDE: &str = r#"
import fastavro, struct, zlib
def record(name, **fields):
    return {'type': 'record', 'name': name, 'fields': [{'name': n, 'type': t} for n, t in fields.items()]}
def logical(base, name, **more):
    return {'type': base, 'logicalType': name, **more}
def written(schema, rows, **options):
    sink = io.BytesIO()
    fastavro.writer(sink, schema, rows, **options)
    return sink.getvalue()
def long(n):
    n, out = (n << 1) ^ (n >> 63), b''
    while n > 127:
        n, out = n >> 7, out + bytes([n & 127 | 128])
    return out + bytes([n])
def counted(data):
    return long(len(data)) + data
SYNC = b'0123456789abcdef'
def by_hand(schema, *blocks, **keys):
    keys = {'avro.schema': json.dumps(schema), **{k.replace('_', '.'): v for k, v in keys.items()}}
    pairs = b''.join(counted(k.encode()) + counted(v.encode()) for k, v in keys.items())
    return b'Obj\1' + long(len(keys)) + pairs + b'\0' + SYNC + b''.join(long(n) + counted(b) + SYNC for n, b in blocks)
"#;

fn store(t: &Fixture, program: &str) -> Vec<String> {
    crate::store(t, &format!("{PRELUDE}{program}"))
}

/// Makes `t` the table that `describe()` gives, and returns its columns' types.
fn described(t: &Fixture, key: &str) -> String {
    t.run("DROP FOREIGN TABLE IF EXISTS t");
    let url = t.url(key);
    t.run(&t.value(&format!(
        "SELECT bucket_fdw.describe('lake', '{url}', table_name => 't')"
    )));
    t.value(
        "SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
         FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0",
    )
}

#[test]
fn every_type_is_described_and_read() {
    let t = Fixture::new();
    t.run("SET TimeZone = 'UTC'");
    store(
        &t,
        r#"
moment, id = datetime(2024, 3, 1, 12, 0, 0, 5000), uuid.UUID(int=255)
utc = moment.replace(tzinfo=timezone.utc)
fixed = lambda name, size, **more: {'type': 'fixed', 'name': name, 'size': size, **more}
cases = [
    ('boolean', True), ('int', -2**31), ('long', 2**63 - 1), ('float', 0.5), ('double', 0.1),
    ('string', 'é'), ('bytes', b'\0\xff'), (fixed('two', 2), b'ab'), ('two', b'cd'),
    ({'type': 'enum', 'name': 'a.mood', 'symbols': ['sad', 'glad']}, 'glad'),
    (logical('bytes', 'decimal', precision=9, scale=2), D('-1.25')),
    (fixed('wide', 40, logicalType='decimal', precision=60, scale=1), D('-1' + '0' * 45 + '.5')),
    (logical('int', 'date'), date(1969, 7, 20)),
    (logical('int', 'time-millis'), time(1, 2, 3, 4000)), (logical('long', 'time-micros'), time(1, 2, 3, 4)),
    (logical('long', 'timestamp-millis'), utc), (logical('long', 'timestamp-micros'), utc),
    (logical('long', 'timestamp-nanos'), 1000),
    (logical('long', 'local-timestamp-millis'), moment), (logical('long', 'local-timestamp-nanos'), 1000),
    (logical('long', 'timestamp-micros', **{'adjust-to-utc': False}), utc),
    (logical('string', 'uuid'), id), (fixed('id', 16, logicalType='uuid'), id.bytes),
    (fixed('span', 12, logicalType='duration'), struct.pack('<III', 1, 2, 3)),
    (logical('bytes', 'big-decimal'), counted(b'\xfb') + long(3)), (logical('long', 'unheard-of'), 7),
    ({'type': 'array', 'items': ['null', 'int']}, [1, None]), ({'type': 'map', 'values': 'a.mood'}, {'k': 'sad'}),
    (record('inner', x='int', y=record('nothing')), {'x': 1, 'y': {}}),
    (logical('array', 'map', items=record('entry', key='int', value='long')), [{'key': 1, 'value': 2}]),
]
types = {f'c{n}': [ty, 'null'][::n % 2 * 2 - 1] for n, (ty, _) in enumerate(cases)}
row = {f'c{n}': value for n, (_, value) in enumerate(cases)}
schema = record('row', **types, any=['int', 'null', 'string'], last='int')
put('a.avro', written(schema, [{**row, 'any': 'x', 'last': 1}, {'last': 2}, {'any': 5, 'last': 3}]))
"#,
    );
    let zoned = "timestamp with time zone, ".repeat(3);
    let local = "timestamp without time zone, ".repeat(3);
    assert_eq!(
        described(&t, "a.avro"),
        format!(
            "boolean, integer, bigint, real, double precision, text, bytea, bytea, bytea, text, \
             numeric(9,2), numeric(60,1), date, time without time zone, time without time zone, \
             {zoned}{local}uuid, uuid, interval, numeric, bigint, integer[], jsonb, jsonb, jsonb, jsonb, integer"
        )
    );
    let (at, early) = ("2024-03-01 12:00:00.005", "1970-01-01 00:00:00.000001");
    let (id, zeros) = ("00000000-0000-0000-0000-0000000000ff", "0".repeat(45));
    assert_eq!(
        t.value("SELECT * FROM t WHERE last = 1"),
        format!(
            "t|-2147483648|9223372036854775807|0.5|0.1|é|\\x00ff|\\x6162|\\x6364|glad|-1.25|-1{zeros}.5|\
             1969-07-20|01:02:03.004|01:02:03.000004|{at}+00|{at}+00|{early}+00|{at}|{early}|{at}|{id}|{id}|\
             1 mon 2 days 00:00:00.003|-0.005|7|{{1,NULL}}|{{\"k\": \"sad\"}}|{{\"x\": 1, \"y\": {{}}}}|{{\"1\": 2}}|\"x\"|1"
        )
    );
    assert_eq!(
        t.lines("SELECT jsonb_strip_nulls(to_jsonb(t)) FROM t WHERE last > 1"),
        [r#"{"last": 2}"#, r#"{"any": 5, "last": 3}"#]
    );
    // Every other type is passed over.
    assert_eq!(t.value("SELECT sum(last), count(*) FROM t"), "6|3");
}

#[test]
fn every_codec_gives_the_rows_in_order() {
    let t = Fixture::new();
    let keys = store(
        &t,
        "
import gzip
schema = record('row', id='long', v=['null', 'string'])
rows = [{'id': n, 'v': str(n) * 8 if n % 7 else None} for n in range(1, 20001)]
for codec in ['null', 'deflate', 'snappy', 'bzip2', 'xz', 'zstandard']:
    put(codec + '.avro', written(schema, rows, codec=codec))
put('one_block.avro', written(schema, rows, sync_interval=10**9))
put('packed.avro', gzip.compress(written(schema, rows, sync_interval=1), 1))
",
    );
    let expected = t.rows(
        "SELECT CASE WHEN n % 7 > 0 THEN repeat(n::text, 8) END, n FROM generate_series(1, 20000) n",
    );
    for key in keys {
        define(&t, &key, "\"V\" text, id int", "");
        assert!(t.rows("TABLE t") == expected, "{key}");
        assert_eq!(t.value("SELECT count(*) FROM t"), "20000");
    }
}

#[test]
fn odd_but_sound_files_read() {
    let t = Fixture::new();
    store(
        &t,
        r#"
put('empty.avro', written(record('row', other='int'), []))
put('gaps.avro', by_hand(record('row', value='int'), (0, b''), (1, long(1)), (0, b''), (1, long(2)), (0, b'')))
defaults = {'name': 'value', 'doc': '\\"', 'type': {'type': 'array', 'items': 'double'}, 'default': [float('nan'), -float('inf')]}
put('defaults.avro', written({**record('NaN'), 'fields': [defaults]}, [{'value': [0.5]}]))
put('bare.avro', written('long', [1, 2]))
sized = long(-2) + long(2) + long(1) + long(2) + long(1) + long(3) + b'\0'
put('sized.avro', by_hand(record('row', value={'type': 'array', 'items': 'int'}), (1, sized)))
put('spark.avro', by_hand(record('row', value=logical('int', 'date')), (1, long(-719164)),
    org_apache_spark_version='3.5.0', org_apache_spark_legacyDateTime=''))
"#,
    );
    for (key, expected) in [
        ("empty.avro", &[][..]),
        ("gaps.avro", &["1", "2"]),
        ("defaults.avro", &["[0.5]"]),
        ("bare.avro", &["1", "2"]),
        ("sized.avro", &["[1,2,3]"]),
        ("spark.avro", &["0001-01-01"]),
    ] {
        define(&t, key, "value text", "");
        assert_eq!(t.lines("TABLE t"), expected, "{key}");
    }
}

#[test]
fn damage_and_excess_fail_whatever_the_reject_limit() {
    let t = Fixture::new();
    store(
        &t,
        r#"
one = lambda ty: record('row', v=ty)
good = written(one('long'), [{'v': n} for n in range(1000)], codec='snappy')
put('cut.avro', good[:-20])
put('cut_header.avro', good[:30])
put('nothing.avro', b'')
put('twice.avro', good + good)
put('marker.avro', good[:-1] + bytes([good[-1] ^ 1]))
put('checksum.avro', good[:-17] + bytes([good[-17] ^ 1]) + good[-16:])
put('text.avro', b'v\n1\n')
put('codec.avro', by_hand(one('int'), (1, b'\0'), avro_codec='lzo'))
put('short.avro', by_hand(one('int'), (1, b'\0'), avro_codec='snappy'))
put('fewer.avro', by_hand(one('int'), (3, b'\0\0')))
put('more.avro', by_hand(one('int'), (1, b'\0\0')))
put('uncounted.avro', by_hand(one('int'), (0, b'\0')))
put('branch.avro', by_hand(one(['null', 'int']), (1, long(2))))
put('length.avro', by_hand(one('string'), (1, long(2**60))))
put('size.avro', by_hand(one('int')) + long(1) + long(2**60))
put('items.avro', by_hand(one({'type': 'array', 'items': 'null'}), (1, long(2**60) + b'\0')))
put('claim.avro', by_hand(one('int'), (1, b'\xff\xff\xff\xff\x0f\0\0\0\0'), avro_codec='snappy'))
put('recursive.avro', by_hand(one(['null', 'row']), (1, b'\0')))
put('unknown.avro', by_hand(one('what'), (1, b'\0')))
deep = 'int'
for _ in range(70): deep = {'type': 'array', 'items': deep}
put('deep.avro', by_hand(one(deep), (1, b'\0')))
doubling = {f'f{n}': record(f't{n}', a=f't{n - 1}', b=f't{n - 1}') for n in range(1, 40)}
put('doubling.avro', by_hand(record('row', v=record('t0'), **doubling), (1, b'')))
"#,
    );
    for (name, sqlstate, text) in [
        ("cut", "22P04", "cut off"),
        ("cut_header", "22P04", "cut off"),
        ("nothing", "22P04", "cut off"),
        ("twice", "22P04", "damaged"),
        ("marker", "22P04", "sync marker"),
        ("checksum", "22P04", "checksum"),
        ("text", "22P04", "not an Avro"),
        ("codec", "0A000", "lzo"),
        ("short", "22P04", "checksum"),
        ("fewer", "22P04", "ends within a row"),
        ("more", "22P04", "more than the rows"),
        ("uncounted", "22P04", "more than the rows"),
        ("branch", "22P04", "no such member"),
        ("length", "22P04", "ends within a row"),
        ("size", "54000", "a block"),
        ("items", "54000", "a row"),
        ("claim", "54000", "a block"),
        ("recursive", "0A000", "recursive"),
        ("unknown", "22P04", "not defined"),
        ("deep", "54000", "levels"),
        ("doubling", "54000", "columns"),
    ] {
        let key = format!("{name}.avro");
        define(&t, &key, "v text", "reject_limit '100'");
        t.error("TABLE t").is(sqlstate).has(text).has(&key);
    }
    define(&t, "fewer.avro", "v text", "");
    t.error("SELECT count(*) FROM t").has("ends within a row");
    t.table("plain", "v text", "cut.avro", "format 'csv'");
    t.error("TABLE plain").has("format 'avro'");
}

#[test]
fn a_load_keeps_bad_rows_for_a_replay() {
    let t = Fixture::new();
    store(
        &t,
        "put('in/a.avro', written(record('row', id='long', v='string'), [{'id': n, 'v': 'x'} for n in [1, 70000, 3]], sync_interval=1))",
    );
    let options = "format 'avro', reject_limit '5', error_table 'errors'";
    t.table("t", "id smallint, v text", "in/", options);
    t.run("CREATE TABLE target (id int, v text); SELECT bucket_fdw.load('t', 'target')");
    assert_eq!(t.lines("TABLE target"), ["1|x", "3|x"]);
    assert_eq!(
        t.value("SELECT rownum, rawrecord FROM errors"),
        r#"2|{"id":70000,"v":"x"}"#
    );
    t.run("ALTER FOREIGN TABLE t ALTER id TYPE int; SELECT bucket_fdw.replay('t', 'target')");
    assert_eq!(t.value("SELECT sum(id) FROM target"), "70004");
}

#[test]
fn pxf_profiles_read_it() {
    let t = Fixture::new();
    store(
        &t,
        "put('a.avro', written(record('row', id='int'), [{'id': 7}]))",
    );
    t.run(
        "CREATE FOREIGN TABLE t (id int) SERVER lake OPTIONS (location 'pxf://$BUCKET/a.avro?PROFILE=s3:avro',
         format 'custom', formatter 'pxfwritable_import')",
    );
    assert_eq!(t.value("TABLE t"), "7");
}
