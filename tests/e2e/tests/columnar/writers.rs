//! What older, newer and faulty writers produce is read right, or refused.

use bucket_e2e::*;

use crate::by_hand::BY_HAND;
use crate::{define, store};

const HELPERS: &str = r"
ints = lambda *values: struct.pack('<%di' % len(values), *values)
counted = lambda body: ints(len(body)) + body
def packed(width, values):
    return sum(value << width * at for at, value in enumerate(values)).to_bytes((width * len(values) + 7) // 8, 'little')
def deltas(*values):
    steps = [b - a for a, b in zip(values, values[1:])]
    head = varint(128) + b'\4' + varint(len(values)) + zigzag(values[0])
    if not steps: return head
    least, width = min(steps), (max(steps) - min(steps)).bit_length()
    return head + zigzag(least) + bytes([width, 0, 0, 0]) + packed(width, ([step - least for step in steps] + [0] * 32)[:32])
";

/// Reads the files that `program` makes, each as a column of its type, and compares the rows with
/// the text given, or the error with what follows `error: `.
#[track_caller]
pub fn check(program: &str, expected: &[(&str, &str)]) {
    let t = Fixture::new();
    let keys = store(&t, &format!("{BY_HAND}{HELPERS}{program}"));
    assert_eq!(keys.len(), expected.len());
    for (key, (ty, expected)) in keys.iter().zip(expected) {
        define(&t, key, &format!("v {ty}"), "");
        match expected.strip_prefix("error: ") {
            Some(cause) => drop(t.error("TABLE t").has(cause).has(key)),
            None => {
                let rows = t.value("SELECT string_agg(coalesce(v::text, '-'), ' ') FROM t");
                assert_eq!(rows, *expected, "{key}");
            }
        }
    }
}

#[test]
fn bit_packed_levels_start_at_the_highest_bit() {
    check(
        r"parquet('flat', page(b'\x90\x80' + ints(1, 2, 3), values=9, levels=4), rows=9, repetition=1, kind=1)
parquet('list', page(b'\x40\xd0' + ints(1, 2, 3), values=4, levels=4), rows=3, values=4, repetition=2, kind=1)
parquet('deep', page(b'\x92' + ints(1, 2), values=4, levels=4), rows=4, repetition=1, depth=1, kind=1)
parquet('short', page(b'\0', values=9, levels=4), rows=9, repetition=1, kind=1)",
        &[
            ("int", "1 - - 2 - - - - 3"),
            ("int[]", "{1,2} {} {3}"),
            ("json", r#"{"v":1} {"v":null} - {"v":2}"#),
            ("int", "error: levels are not valid"),
        ],
    );
}

#[test]
fn deltas_of_integers_may_have_33_bits() {
    check(
        "for at, values in enumerate([[0, 2**31 - 1, -2**31, 2**31 - 1, 5], [2**31 - 1, -2**31], [2**32 - 1]]):
    parquet(str(at), page(deltas(*values), values=len(values), encoding=5), rows=len(values), kind=1)",
        &[
            ("int", "0 2147483647 -2147483648 2147483647 5"),
            ("int", "2147483647 -2147483648"),
            ("int", "-1"),
        ],
    );
}

#[test]
fn a_prefix_from_the_last_page_is_refused() {
    check(
        "first = page(deltas(0, 2) + deltas(3, 1) + b'abcd', values=2, encoding=7)
parquet('sound', first, rows=2)
parquet('continued', first + page(deltas(2) + deltas(1) + b'x', encoding=7), rows=3)",
        &[("text", "abc abd"), ("text", "error: delta encoding")],
    );
}

#[test]
fn fixed_values_may_follow_their_length() {
    check(
        r"two = counted(b'abcd') + counted(b'wxyz')
parquet('dictionary', dictionary(two, 2) + page(b'\1\3\1', values=2, encoding=8), rows=2, length=4)
parquet('plain', page(two, values=2), rows=2, length=4)
parquet('nulls', page(counted(b'\3\x09') + two, values=4), rows=4, length=4, repetition=1)
parquet('alike', page(counted(b'\x08\1') + two, values=4), rows=4, length=4, repetition=1)",
        &[
            ("text", "wxyz abcd"),
            ("text", "abcd wxyz"),
            ("text", "abcd - - wxyz"),
            ("bytea", r"\x04000000 \x61626364 \x04000000 \x7778797a"),
        ],
    );
}

#[test]
fn alp_gives_floats_back() {
    check(
        r"def vector(code, exponent, factor, units, exceptions={}):
    least, width = min(units), (max(units) - min(units)).bit_length()
    head = struct.pack('<BBH%sB' % {'f': 'i', 'd': 'q'}[code], exponent, factor, len(exceptions), least, width)
    tail = struct.pack('<%dH%d%s' % (len(exceptions), len(exceptions), code), *exceptions, *exceptions.values())
    return head + packed(width, [unit - least for unit in units]) + tail
def alp(count, *vectors):
    offsets = [4 * len(vectors) + sum(map(len, vectors[:at])) for at in range(len(vectors))]
    return b'\0\0\3' + ints(count, *offsets) + b''.join(vectors)
body = alp(4, vector('d', 4, 3, [15000, 15000, 25000, 3335], {1: float('nan')}))
parquet('double', page(counted(b'\3\x1b') + body, values=5, encoding=10), rows=5, kind=5, repetition=1)
parquet('wide', page(alp(2, vector('d', 0, 0, [8 * 10**18, -8 * 10**18])), values=2, encoding=10), rows=2, kind=5)
body = alp(10, vector('f', 1, 0, [-5] * 8), vector('f', 0, 0, [-3, 4], {1: -0.0}))
parquet('float', page(body, values=10, encoding=10), rows=10, kind=4)
parquet('cut', page(body[:-1], values=10, encoding=10), rows=10, kind=4)
parquet('count', page(body, values=9, encoding=10), rows=9, kind=4)
parquet('place', page(alp(1, vector('f', 0, 0, [1], {1: 2.0})), encoding=10), kind=4)",
        &[
            ("float8", "1500 NaN - 2500 333.5"),
            ("float8", "8e+18 -8e+18"),
            ("real", "-0.5 -0.5 -0.5 -0.5 -0.5 -0.5 -0.5 -0.5 -3 -0"),
            ("real", "error: does not decode"),
            ("real", "error: does not decode"),
            ("real", "error: does not decode"),
        ],
    );
}

#[test]
fn timestamps_may_have_96_bits() {
    check(
        "for unit, per_second in [('f1', 10**3), ('f2', 10**6), ('f3', 10**9)]:
    body = b''.join((s * per_second).to_bytes(12, 'little', signed=True) for s in [-1, 253402300799, -62135596800])
    parquet(unit, page(body, values=3), rows=3, length=12, logical=thrift(f8=thrift(f1=1, f2=thrift(**{unit: thrift()}))))",
        &[("timestamp", "1969-12-31 23:59:59 9999-12-31 23:59:59 0001-01-01 00:00:00"); 3],
    );
}

#[test]
fn odd_pages_are_read_and_unknown_encodings_are_named() {
    check(
        r"other = thrift(f1=9, f2=1, f3=1) + b'?'
parquet('empty', page(b'', values=0) + page(ints(1)) + other + page(b'', values=0) + page(ints(2)), rows=2, kind=1)
parquet('no_bits', dictionary(ints(7), 1) + page(b'\0\6', values=3, encoding=8), rows=3, kind=1)
parquet('future', page(ints(1), encoding=77), kind=1)
parquet('mid_row', page(counted(b'\3\1') + counted(b'\4\1') + ints(1, 2), values=2), rows=2, repetition=2, kind=1)",
        &[
            ("int", "1 2"),
            ("int", "7 7 7"),
            ("int", "error: encoding number 77 is not supported"),
            ("int[]", "error: the file is damaged"),
        ],
    );
}

#[test]
fn statistics_of_an_unknown_type_skip_nothing() {
    let t = Fixture::new();
    let program = r"for name, logical in [('unknown', thrift(f2555=thrift())), ('unsuited', thrift(f14=thrift()))]:
    parquet(name, page(ints(9)), kind=1, logical=logical, statistics=thrift(f5='\2\0\0\0', f6='\1\0\0\0'))";
    for key in store(&t, &format!("{BY_HAND}{HELPERS}{program}")) {
        define(&t, &key, "v int", "");
        assert_eq!(t.value("SELECT count(*) FROM t WHERE v = 9"), "1");
    }
}

#[test]
fn orc_from_hive_0_11_to_the_preview_of_version_2() {
    check(
        r"word, magic = {1: b'a', 2: length(1)}, (8000, b'ORC')
orc_file('first', word, script=[])
def brotli(plain):
    block = pa.compress(plain, 'brotli', asbytes=True)
    return (2 * len(block)).to_bytes(3, 'little') + block
orc_file('brotli', word, script=[(2, 6), magic], pack=brotli)
orc_file('geometry', word, types=[proto((1, 19))])
orc_file('preview', {1: b'\0\5'}, types=[proto((1, 14), (5, 18), (6, 2))], rows=3, script=[(4, 1), (4, 9999), magic])
orc_file('future', word, script=[(4, 19), (4, 99), magic])
put('other.orc', b'not one' + proto((1, 2)) + b'\2')",
        &[
            ("text", "a"),
            ("text", "a"),
            ("bytea", r"\x61"),
            ("numeric", "-0.03 -0.03 -0.03"),
            ("text", "error: version 19.99 is not supported"),
            ("text", "error: not an ORC file"),
        ],
    );
}
