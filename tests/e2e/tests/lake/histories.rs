//! Random histories by deltalake and pyiceberg. Every version must read as its library reads it,
//! also under conditions that skip files.

use bucket_e2e::*;
use serde::Deserialize;

use crate::{describe, store};

const STEPS: &str = r#"
random.seed(SEED)
ROOT, versions, next_id = tempfile.TemporaryDirectory(), [], 0
UTC, WORDS = timezone.utc, ['', 'a', 'a b', 'a/b=c%20', 'é', '中文', 'z' * 40 + 'a', 'z' * 40 + '\U0001F600']
def value(type):
    if random.random() < 0.15: return None
    near = next_id + random.randint(-3, 3)
    if pa.types.is_struct(type): return {member.name: value(member.type) for member in type}
    if pa.types.is_map(type): return [(key, value(type.item_type)) for key in random.sample(WORDS[1:], 2)]
    if pa.types.is_list(type) or pa.types.is_large_list(type): return [value(type.value_type) for _ in range(random.randrange(3))]
    if pa.types.is_integer(type): return near - 10
    if pa.types.is_floating(type): return random.choice([near / 4, near / 4, near / 4, float('inf')]) if type == pa.float32() else near / 10
    if pa.types.is_decimal(type): return D(near * 7 - 100).scaleb(-type.scale) + (10 ** 19 if type.precision > 30 else 0)
    if pa.types.is_boolean(type): return near % 2 == 0
    if pa.types.is_date(type): return date(1969, 12, 1) + timedelta(near * 3)
    if pa.types.is_timestamp(type): return datetime(1969, 12, 30, tzinfo=UTC if type.tz else None) + timedelta(hours=near * 5, microseconds=random.choice([0, 999, 123456]))
    if pa.types.is_binary(type) or pa.types.is_large_binary(type): return bytes([near % 256, 255])
    return random.choice(WORDS[1:])
def batch(schema):
    global next_id
    rows = []
    for _ in range(random.randint(1, 8)):
        next_id += 1
        rows.append({**{column.name: value(column.type) for column in schema}, 'id': next_id})
    return pa.Table.from_pylist(rows, schema)
def plain(value):
    if isinstance(value, bytes): return '\\x' + value.hex()
    return 'Infinity' if value == float('inf') else value
def remember(version, table):
    rows = [{name: plain(value) for name, value in row.items()} for row in table.to_pylist(maps_as_pydicts='strict')]
    conditions = []
    for column in table.schema:
        if pa.types.is_nested(column.type): continue
        conditions.append(f"{column.name} IS {random.choice(['', 'NOT '])}NULL")
        known = [row[column.name] for row in rows if row[column.name] is not None]
        conditions += [f"""{column.name} {sign} '{random.choice(known)}'""" for sign in ['=', random.choice(['<', '<=', '>', '>=', '<>'])] if known]
    versions.append(dict(version=version, columns=table.schema.names, rows=json.dumps(rows, default=str), conditions=random.sample(conditions, min(8, len(conditions)))))
def finish(steps):
    for step in random.sample(steps, len(steps)): step()
    publish()
    for folder, _, names in os.walk(ROOT.name):
        for name in names: put(os.path.relpath(f'{folder}/{name}', ROOT.name), open(f'{folder}/{name}', 'rb').read())
    put('versions.json', json.dumps(versions).encode())
COLUMNS = [('id', pa.int64()), ('n', pa.int32()), ('word', pa.string()), ('day', pa.date32()), ('seen', pa.timestamp('us', 'UTC')), ('wall', pa.timestamp('us')),
    ('ratio', pa.float32()), ('share', pa.float64()), ('price', pa.decimal128(9, 2)), ('huge', pa.decimal128(38, 6)), ('flag', pa.bool_()), ('raw', pa.binary()),
    ('tags', pa.list_(pa.int32())), ('place', pa.struct([('x', pa.int32()), ('y', pa.string())])), ('extra', pa.map_(pa.string(), pa.int64()))]
"#;

const DELTA: &str = r#"
from deltalake import DeltaTable, write_deltalake
PATH, schema = ROOT.name + '/t', pa.schema(COLUMNS)
def partitions(): return random.sample(['word', 'day', 'seen', 'flag', 'n'], random.randrange(3))
write_deltalake(PATH, batch(schema), partition_by=partitions())
table = lambda: DeltaTable(PATH)
def append(): write_deltalake(PATH, batch(schema), mode='append')
def overwrite(): write_deltalake(PATH, batch(schema), mode='overwrite')
def delete(): table().delete(f'id % 4 = {random.randrange(4)}')
def update(): table().update({'share': 'share + 1', 'word': "'new'"}, predicate=f'id % 3 = {random.randrange(3)}')
def compact(): table().optimize.compact()
def checkpoint(): table().create_checkpoint()
def add_column():
    global schema
    schema = schema.append(pa.field(f'added{len(schema)}', random.choice([pa.int16(), pa.string()])))
    write_deltalake(PATH, batch(schema), mode='append', schema_mode='merge')
def remake():
    global schema
    schema = schema.set(1, pa.field('n', pa.int64())).set(7, pa.field('share', pa.float64())).set(8, pa.field('cost', pa.decimal128(12, 3)))
    write_deltalake(PATH, batch(schema), mode='overwrite', schema_mode='overwrite', partition_by=partitions())
def publish():
    for version in range(table().version() + 1): remember(version, DeltaTable(PATH, version=version).to_pyarrow_table())
finish([append] * 6 + [overwrite, delete, delete, update, update, compact, checkpoint, checkpoint, add_column, remake])
"#;

const ICEBERG: &str = r#"
import warnings
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.transforms import BucketTransform, DayTransform, HourTransform, IdentityTransform, MonthTransform, TruncateTransform, VoidTransform, YearTransform
from pyiceberg.types import BinaryType, DecimalType, DoubleType, LongType, StringType
warnings.simplefilter('ignore')
class Local(PyArrowFileIO):
    @staticmethod
    def parse_location(location, *_): return 'file', '', ROOT.name + '/' + location.removeprefix(URL)
catalog = SqlCatalog('c', uri='sqlite://', warehouse=URL + 'w', **{'py-io-impl': '__main__.Local'})
catalog.create_namespace('n')
table = catalog.create_table('n.t', pa.schema(COLUMNS), location=URL + 't', properties={'format-version': 1 + SEED % 2})
fresh = lambda: batch(table.schema().as_arrow())
def evolve(change):
    with table.update_schema() as update: change(update)
    append()
def append(): table.append(fresh())
def overwrite(): table.overwrite(fresh(), overwrite_filter=f'id > {next_id // 2}')
def delete(): table.delete(f'id in ({random.randint(1, next_id)}, {random.randint(1, next_id)})')
def compact(): table.overwrite(table.scan().to_arrow().cast(table.schema().as_arrow()))
def rename(): evolve(lambda it: it.rename_column('share', 'portion').rename_column('place.x', 'east'))
def widen(): evolve(lambda it: it.update_column('n', LongType()).update_column('ratio', DoubleType()).update_column('price', DecimalType(20, 2)))
def add_column(): evolve(lambda it: it.add_column('added', StringType()).add_column(('place', 'z'), LongType()))
def replace_column():
    evolve(lambda it: it.delete_column('raw'))
    evolve(lambda it: it.add_column('raw', BinaryType()))
choices = [('id', BucketTransform(3)), ('id', TruncateTransform(5)), ('word', IdentityTransform()), ('word', BucketTransform(4)), ('word', TruncateTransform(2)),
    ('day', MonthTransform()), ('day', BucketTransform(3)), ('seen', DayTransform()), ('seen', BucketTransform(2)), ('wall', HourTransform()), ('wall', YearTransform()),
    ('flag', IdentityTransform()), ('huge', BucketTransform(3))]
random.shuffle(choices)
choices = list(dict(choices).items())
def repartition():
    with table.update_spec() as update:
        for old in table.spec().fields:
            if not isinstance(old.transform, VoidTransform): update.remove_field(old.name)
        update.add_field(*choices.pop(), f'part{len(choices)}')
    append()
def publish():
    for snapshot in table.snapshots(): remember(snapshot.snapshot_id, table.scan(snapshot_id=snapshot.snapshot_id).to_arrow())
append()
finish([append, overwrite, delete, delete, compact, rename, widen, add_column, replace_column] + [repartition] * 4)
"#;

#[derive(Deserialize)]
struct Version {
    version: i64,
    columns: Vec<String>,
    rows: String,
    conditions: Vec<String>,
}

fn check(writer: &str, seed: u64, options: &str) {
    let offset: u64 = std::env::var("BUCKET_SEED").map_or(0, |seed| seed.parse().unwrap());
    let t = Fixture::embedded();
    store(&t, &format!("SEED = {}\n{STEPS}", seed + offset), writer);
    let versions: Vec<Version> = serde_json::from_slice(&t.get("versions.json")).unwrap();
    assert!(versions.len() > 10);
    let compare = |version: &Version| {
        let columns = "SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum";
        assert_eq!(t.lines(columns), version.columns);
        let expected = format!(
            "json_populate_recordset(NULL::t, $rows${}$rows$)",
            version.rows
        );
        for condition in version
            .conditions
            .iter()
            .map(String::as_str)
            .chain(["true"])
        {
            t.assert_same(
                &format!("SELECT * FROM t WHERE {condition}"),
                &format!("SELECT * FROM {expected} WHERE {condition}"),
            );
        }
        let totals = "SELECT word, count(*), sum(id), max(day) FROM";
        t.assert_same(
            &format!("{totals} t GROUP BY 1"),
            &format!("{totals} {expected} GROUP BY 1"),
        );
    };
    for version in &versions {
        describe(
            &t,
            "t/",
            &format!(r#""version": "{}"{options}"#, version.version),
        );
        compare(version);
    }
    describe(&t, "t", options.trim_start_matches(','));
    compare(versions.last().unwrap());
}

#[test]
fn every_version_reads_as_deltalake_reads_it() {
    (1..=2).for_each(|seed| check(DELTA, seed, ""));
}

#[test]
fn every_snapshot_reads_as_pyiceberg_reads_it() {
    (1..=2).for_each(|seed| check(ICEBERG, seed, r#", "guess_version": true"#));
}
