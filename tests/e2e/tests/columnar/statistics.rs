//! Statistics are used only where they can be trusted, whatever NaN, NULL and infinities did to them.

use bucket_e2e::*;
use fastrand::Rng;

use crate::by_hand::BY_HAND;
use crate::{FORMATS, PRELUDE, define, store};

const CONDITIONS: usize = 80;

/// The columns of the random files, each with the constants that it is compared with.
#[rustfmt::skip]
const COLUMNS: [(&str, &str, &[&str]); 5] = [
    ("v", "float8", FLOATS),
    ("r", "real", FLOATS),
    ("n", "numeric", FLOATS),
    ("day", "date", &["-infinity", "1969-12-30", "1970-01-01", "1970-01-03", "infinity"]),
    ("i", "int", &["-2", "0", "1", "3"]),
];
const FLOATS: &[&str] = &[
    "-Infinity",
    "-3",
    "-1",
    "-0",
    "0",
    "0.5",
    "2",
    "Infinity",
    "NaN",
];

/// Groups of six rows, which writers sum up in parts of two. A group's values lie near each other,
/// so that its bounds rule much out.
const RANDOM: &str = r"
nan, inf, SIZE = float('nan'), float('inf'), 6
def draw(groups, plain, odd):
    centres = [random.randint(-3, 3) for _ in range(groups)]
    pick = lambda centre: random.choice(odd) if random.random() < 0.3 else plain(centre + random.choice([0, 0, 0, -1, 1, -4]))
    return [pick(centre) for centre in centres for _ in range(SIZE)]
floats = lambda groups: draw(groups, float, [nan, nan, nan, -nan, None, None, inf, -inf, -0.0, 0.5])
def table(groups):
    return {'v': floats(groups), 'r': pa.array(floats(groups), pa.float32()), 'n': floats(groups), 'i': draw(groups, int, [None]),
            'day': pa.array(draw(groups, int, [None, 2**31 - 1, 1 - 2**31]), pa.date32())}
";

/// Java's ORC and the older parquet-mr start with a part's first value and compare with `<`.
const JAVA: &str = r"
def bounds(values):
    def fold(pairs):
        low, high = pairs[0]
        for a, b in pairs: low, high = a if a < low else low, b if b > high else high
        return low, high
    parts = [[(v, v) for v in values[at:at + 2] if v is not None] for at in range(0, SIZE, 2)]
    return fold([fold(part) for part in parts if part])
groups = [values for values in (floats(1) for _ in range(60)) if any(v is not None for v in values)]
filled = lambda values: [v for v in values if v is not None]
doubles = lambda values: struct.pack('<%dd' % len(values), *values)

data, stripes, metadata = b'ORC', [], []
for values in groups:
    streams = {0: bytes([255, sum((v is not None) << 7 - at for at, v in enumerate(values))]), 1: doubles(filled(values))}
    footer = proto(*[(1, proto((1, kind), (2, 1), (3, len(s)))) for kind, s in streams.items()], *[(2, proto((1, 0)))] * 2)
    stripes.append((3, proto((1, len(data)), (3, sum(map(len, streams.values()))), (4, len(footer)), (5, SIZE))))
    data += b''.join(streams.values()) + footer
    summed = proto(*zip((1, 2, 3), (*bounds(values), sum(filled(values)))))
    metadata.append((1, proto((1, b''), (1, proto((1, len(filled(values))), (3, summed), (10, int(None in values)))))))
metadata = proto(*metadata)
footer = proto(*stripes, (4, proto((1, 12), (2, 1), (3, b'v'))), (4, proto((1, 6))), (6, SIZE * len(groups)))
script = proto((1, len(footer)), (5, len(metadata)), (6, 9), (8000, b'ORC'))
put('java.orc', data + metadata + footer + script + bytes([len(script)]))

data, described = b'PAR1', []
for values in groups:
    levels = bytes([2, 0, 0, 0, 3, sum((v is not None) << at for at, v in enumerate(values))])
    pages, (low, high) = page(levels + doubles(filled(values)), values=SIZE), bounds(values)
    summed = thrift(f1=bytearray(doubles([high])), f2=bytearray(doubles([low])), f3=values.count(None))
    described.append(thrift(f1=[thrift(f3=thrift(f4=0, f5=SIZE, f6=len(pages), f7=len(pages), f9=len(data), f12=summed))], f3=SIZE))
    data += pages
schema = [thrift(f4='v', f5=1), thrift(f1=5, f3=1, f4='v')]
footer = thrift(f2=schema, f3=SIZE * len(groups), f4=described, f6='parquet-mr version 1.8.1 (build 4aba4da)')
put('java.parquet', data + footer + len(footer).to_bytes(4, 'little') + b'PAR1')
";

fn definition(count: usize) -> String {
    let columns = COLUMNS[..count].iter();
    let columns: Vec<_> = columns
        .map(|(name, ty, _)| format!("{name} {ty}"))
        .collect();
    columns.join(", ")
}

/// One or two tests of the first `count` columns.
fn condition(rng: &mut Rng, count: usize) -> String {
    let tests = (0..rng.usize(1..=2)).map(|_| {
        let (name, ty, constants) = COLUMNS[rng.usize(..count)];
        let [a, b] = [(); 2].map(|()| format!("'{}'::{ty}", rng.choice(constants).unwrap()));
        match rng.usize(..12) {
            0 => format!("{name} IS NULL"),
            1 => format!("{name} IS NOT NULL"),
            2 => format!("{name} IN ({a}, {b})"),
            at => format!("{name} {} {a}", ["<", "<=", "=", "<>", ">=", ">"][at % 6]),
        }
    });
    tests.collect::<Vec<_>>().join(" AND ")
}

/// The foreign table `t` answers random conditions as the ordinary table `copy` does.
#[track_caller]
fn assert_same_answers(t: &Fixture, seed: u64, count: usize) {
    let (mut rng, mut answered) = (Rng::with_seed(seed), 0);
    for _ in 0..CONDITIONS {
        let condition = condition(&mut rng, count);
        let [found, expected] = ["t", "copy"].map(|table| {
            t.lines(&format!(
                "SELECT x::text FROM {table} x WHERE {condition} ORDER BY 1"
            ))
        });
        assert_eq!(found, expected, "{condition}");
        answered += usize::from(!found.is_empty());
    }
    assert!(answered > CONDITIONS / 2);
}

fn check_files(program: &str, count: usize) {
    let t = Fixture::new();
    for (seed, key) in (1..).zip(store(&t, &format!("{BY_HAND}{RANDOM}{program}"))) {
        define(&t, &key, &definition(count), "");
        t.run("DROP TABLE IF EXISTS copy; CREATE TABLE copy AS TABLE t");
        assert_same_answers(&t, seed, count);
    }
}

#[test]
fn skipping_changes_no_answer_from_pyarrows_files() {
    check_files(
        "save('a.parquet', table(30), row_group_size=SIZE, write_batch_size=2, data_page_size=1, use_dictionary=False)
save('a.orc', table(30), stripe_size=1, batch_size=SIZE, row_index_stride=2)",
        COLUMNS.len(),
    );
}

#[test]
fn skipping_changes_no_answer_from_javas_files() {
    check_files(JAVA, 1);
}

#[test]
fn skipping_changes_no_answer_from_exports() {
    let t = Fixture::new();
    let columns = definition(COLUMNS.len());
    store(&t, &format!("{RANDOM}save('a.parquet', table(6))"));
    let numbered = format!("{columns}, line bigint OPTIONS (meta 'line')");
    t.table("source", &numbered, "a.parquet", "format 'parquet'");
    t.run("CREATE TABLE copy AS SELECT v, r, n, day, i FROM source");
    for (seed, format) in (1..).zip(FORMATS) {
        let (folder, options) = (format!("{format}/"), format!("format '{format}'"));
        let parted = format!("{columns}, part bigint OPTIONS (partition 'true')")
            .replace("n numeric", "n numeric OPTIONS (as_text 'true')");
        t.table(
            "out",
            &parted,
            &folder,
            &format!("{options}, write_only 'true'"),
        );
        t.run("INSERT INTO out SELECT v, r, n, day, i, (line - 1) / 4 FROM source");
        t.table("t", &columns, &folder, &options);
        assert_same_answers(&t, seed, COLUMNS.len());
        t.run("DROP FOREIGN TABLE out, t");
    }
}

#[test]
fn an_export_has_no_bounds_beside_a_nan() {
    let t = Fixture::new();
    let options = "format 'parquet', write_only 'true'";
    t.table("out", "a float8, b real, c float8", "out/", options);
    t.run("INSERT INTO out VALUES (1, 'NaN', 1), ('NaN', 2, 'Infinity'), (NULL, 3, NULL)");
    let program = "group = pq.read_metadata(io.BytesIO(sys.stdin.buffer.read())).row_group(0)
print([(s.min, s.max, s.null_count) for s in (group.column(at).statistics for at in range(3))], end='')";
    let printed = python(&format!("{PRELUDE}{program}"), t.get(&t.keys("out/")[0]));
    assert_eq!(
        printed,
        b"[(None, None, 1), (None, None, 0), (1.0, inf, 1)]"
    );
}

/// Each file's one value lies outside its bounds, so it is found only if they are not used.
#[test]
fn bounds_are_used_only_where_their_writer_gets_them_right() {
    let t = Fixture::new();
    let program = r"
double = lambda value: bytearray(struct.pack('<d', value))
def floats(name, creator, **more):
    parquet(name, page(bytes(double(-1))), kind=5, creator=creator, statistics=thrift(f5=double(2), f6=double(1), **more))
floats('used_mr', 'parquet-mr version 1.10.0 (build 031a665)'), floats('old_mr', 'parquet-mr version 1.9.0 (build 38262e2)')
floats('used_arrow', 'parquet-cpp-arrow version 14.0.2'), floats('old_cpp', 'parquet-cpp version 1.3.2-SNAPSHOT')
floats('used_rs', 'parquet-rs version 59.3.3'), floats('unknown', 'impala version 2.11.0'), floats('used_counted', '', f9=0)
def column(name, kind, streams, bounds, writer=0):
    orc_file(name, streams, [proto((1, kind))], script=[(6, 9), (8000, b'ORC')], more=[(9, writer)], statistics=proto((1, 1), bounds))
for name, summed, writer in ('used_sum', [(3, 3.0)], 0), ('nan_sum', [(3, float('nan'))], 1), ('no_sum', [], 0), ('used_own', [], 2**32 - 1):
    column(name, 6, {1: bytes(double(-1))}, (3, proto((1, 1.0), (2, 2.0), *summed)), writer)
for name, bound in ('used_byte', 127), ('unsigned_byte', 255):
    column(name, 1, {1: b'\xff\xff'}, (2, proto((1, signed(bound)), (2, signed(bound)))), 1)
for name, bound in ('used_string', 'a'), ('mangled_string', '\ufffd'):
    column(name, 7, {1: b'\xff', 2: length(1)}, (4, proto((1, bound.encode()), (2, bound.encode()))))";
    for key in store(&t, &format!("{BY_HAND}{program}")) {
        let (ty, value) = match key.contains("string") {
            true => ("bytea", r"\xff"),
            false => ("float8", "-1"),
        };
        define(&t, &key, &format!("v {ty}"), "");
        assert_eq!(t.value("TABLE t"), value, "{key}");
        let found = t.lines(&format!("SELECT v FROM t WHERE v = '{value}'"));
        assert_eq!(found.is_empty(), key.starts_with("used"), "{key}");
    }
}
