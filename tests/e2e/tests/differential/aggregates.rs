//! An aggregate that is begun on the threads gives what a local table gives, digit for digit.

use bucket_e2e::*;
use fastrand::Rng;

const ROWS: usize = 2400;
const QUERIES: usize = 70;

/// Each column's name, its type, and the values that it has besides its everyday ones. A column
/// with an `odd` name is written as text, so its values need not be plain or valid.
const COLUMNS: [(&str, &str, &[&str]); 17] = [
    ("flag", "bool", &[]),
    ("small", "int2", &["32767", "-32768"]),
    ("n", "int4", &["2147483647", "-2147483648"]),
    (
        "big",
        "int8",
        &["9223372036854775807", "-9223372036854775808", "4000000000"],
    ),
    ("price", "numeric(12,2)", &["9999999999.99", "-0.01", "0"]),
    (
        "wide",
        "numeric(38,18)",
        &["99999999999999999999.999999999999999999", "-1e-18"],
    ),
    (
        "single",
        "float4",
        &["NaN", "-0", "0", "3e38", "1e-30", "-Infinity"],
    ),
    (
        "double",
        "float8",
        &["NaN", "-0", "0", "1e308", "1e-300", "Infinity"],
    ),
    ("day", "date", &["0001-01-01", "9999-12-31"]),
    ("moment", "timestamp", &["1970-01-01 00:00:00.000001"]),
    (
        "word",
        "text COLLATE \"C\"",
        &["é", "a ", "50%", "a longer word than the others"],
    ),
    ("spoken", "text COLLATE \"en-x-icu\"", &["É", "B"]),
    ("code", "char(3)", &["a", "a\t", "éé"]),
    (
        "odd_id",
        "uuid",
        &["{00000000-0000-0000-0000-000000000001}"],
    ),
    ("odd_n", "int4", &[" 7", "+3", "x", "1.5"]),
    (
        "odd_day",
        "date",
        &["infinity", "-infinity", "Jan 3 2024", "never"],
    ),
    (
        "odd_number",
        "numeric",
        &[
            "NaN",
            "Infinity",
            "-Infinity",
            "1e1",
            "1e-40",
            "1e60",
            "0.000",
            "99999999999999999999999999999999999999",
            ".",
        ],
    ),
];
const IS_BAD: &str = "(odd_n IN ('x', '1.5') OR odd_day = 'never' OR odd_number = '.') IS TRUE";

fn everyday(rng: &mut Rng, ty: &str) -> String {
    let decimals = |rng: &mut Rng| ["", ".0", ".00", ".5", ".25", ".125"][rng.usize(..6)];
    match ty.split([' ', '(']).next().unwrap() {
        "bool" => rng.bool().to_string(),
        "int2" | "int4" | "int8" => rng.i32(-9..=9).to_string(),
        "numeric" | "float4" | "float8" => format!("{}{}", rng.i32(-3..=3), decimals(rng)),
        "date" => format!("2024-0{}-0{}", rng.u8(1..=3), rng.u8(1..=5)),
        "timestamp" => format!("2024-01-0{} {}:00", rng.u8(1..=5), rng.u8(..3) * 6),
        "uuid" => format!("00000000-0000-0000-0000-00000000000{}", rng.u8(..5)),
        _ => (0..3).map(|_| rng.char('a'..='c')).collect(),
    }
}

/// Part 0 has only everyday values, part 1 has NULLs too, and part 2 everything.
fn make_source(t: &Fixture, rng: &mut Rng) {
    let mut content = String::new();
    for row in 0..ROWS {
        let part = row * 3 / ROWS;
        for (_, ty, rare) in COLUMNS {
            match rng.u8(..100) {
                0..10 if part > 0 => {}
                10 if part > 1 && !rare.is_empty() => content += rng.choice(rare).unwrap(),
                _ => content += &everyday(rng, ty),
            }
            content.push(',');
        }
        content += &format!("{part}\n");
    }
    t.run(&format!(
        "CREATE TABLE source ({}, part int)",
        declared(true)
    ));
    t.copy_in("COPY source FROM STDIN (FORMAT csv)", content);
    let casts = COLUMNS
        .map(|(name, ty, _)| format!("{name}::{ty} AS {name}"))
        .join(", ");
    t.run(&format!(
        "CREATE TABLE local AS SELECT {casts}, part FROM source WHERE NOT ({IS_BAD}) ORDER BY part, ctid"
    ));
}

fn declared(as_written: bool) -> String {
    let declare = |(name, ty, _): (&str, &str, _)| match as_written && name.starts_with("odd") {
        true => format!("{name} text"),
        false => format!("{name} {ty}"),
    };
    COLUMNS.map(declare).join(", ")
}

fn export(t: &Fixture, name: &str, format: &str, condition: &str, options: &str) {
    let names = COLUMNS.map(|(name, ..)| name).join(", ");
    for part in 0..3 {
        let options = format!("format '{format}', write_only 'true'");
        t.table(
            "sink",
            &declared(true),
            &format!("{name}/part={part}/"),
            &options,
        );
        t.run(&format!(
            "INSERT INTO sink SELECT {names} FROM source WHERE part = {part} AND {condition}"
        ));
        t.run("DROP FOREIGN TABLE sink");
    }
    let columns = declared(false) + ", part int OPTIONS (partition 'true')";
    t.table(
        name,
        &columns,
        &format!("{name}/"),
        &format!("format '{format}'{options}"),
    );
}

fn pick(rng: &mut Rng, choices: &str) -> String {
    rng.choice(Vec::from_iter(choices.split(" | ")))
        .unwrap()
        .to_owned()
}

fn number(rng: &mut Rng, depth: u8) -> String {
    match rng.u8(..12) {
        0..5 if depth > 0 => {
            let (left, right) = (number(rng, depth - 1), number(rng, depth - 1));
            format!("({left} {} {right})", pick(rng, "+ | - | *"))
        }
        5 if depth > 0 => format!("(- {})", number(rng, depth - 1)),
        6 if depth > 0 => {
            let (then, otherwise) = (number(rng, depth - 1), number(rng, 0));
            format!(
                "CASE WHEN {} THEN {then} ELSE {otherwise} END",
                condition(rng, 0)
            )
        }
        7 => pick(
            rng,
            "1 | 0.50 | 3000000000 | 1e-20 | n::int8 | day - odd_day",
        ),
        _ => pick(
            rng,
            "small | n | big | price | price | wide | odd_n | odd_number | odd_number",
        ),
    }
}

/// None can fail, since a scan may drop a row before PostgreSQL would have come to the failure.
fn condition(rng: &mut Rng, depth: u8) -> String {
    let comparison = pick(rng, "< | <= | = | <> | >= | >");
    match rng.u8(..8) {
        0 | 1 if depth > 0 => {
            let (left, right) = (condition(rng, depth - 1), condition(rng, depth - 1));
            format!("({left} {} {right})", pick(rng, "AND | OR"))
        }
        2 if depth > 0 => {
            let test = pick(rng, "IS TRUE | IS NOT TRUE | IS FALSE | IS NOT FALSE | IS UNKNOWN | = flag");
            format!("({}) {test}", condition(rng, depth - 1))
        }
        3 => pick(
            rng,
            "flag | NOT flag | word IS NULL | odd_number IS NOT NULL | part = 1 | part > 0 | n IN (1, 2, NULL) \
             | n NOT IN (1, 2) | n NOT IN (1, NULL) | n <> ALL ('{}') | price IN (1.5, 2) | code IN ('a', 'abc') \
             | word LIKE 'a%' | word NOT LIKE '%b%c' | word LIKE '%\\%' | code LIKE 'a %' | spoken = 'abc' \
             | extract(month FROM day) = 2",
        ),
        _ => pick(
            rng,
            "n $ small | price * 2 $ odd_number | wide $ 1.5 | odd_number $ 'NaN' | odd_number $ 1.00 | 3 $ big \
             | single $ double | double $ 0 | single $ 'NaN' | day $ odd_day | odd_day $ '2024-02-02' \
             | day $ timestamp '2024-02-02 12:00' | moment $ date '2024-01-03' | word $ 'b' | code $ 'a' \
             | code $ word | odd_id $ '00000000-0000-0000-0000-000000000002' | n $ (SELECT 2)",
        )
        .replace('$', &comparison),
    }
}

/// Which of several equal values an extreme is, is not settled among groups that are themselves
/// equal but look different.
fn aggregate(rng: &mut Rng, may_tie: bool) -> String {
    let call = match rng.u8(..10) {
        0 => pick(
            rng,
            "count(*) | count(word) | count(odd_n) | count(part) | sum(part) | avg(part * 1.5)",
        ),
        1 => format!(
            "{}({})",
            pick(rng, "bool_and | bool_or | every"),
            condition(rng, 1)
        ),
        2 => {
            let argument =
                "day | odd_day | odd_day + 1 | moment | word | code | price | wide | big | part";
            format!("{}({})", pick(rng, "min | max"), pick(rng, argument))
        }
        3 if may_tie => {
            let argument = "single | double | single * single | double - single | -double | n * double | odd_number";
            format!("{}({})", pick(rng, "min | max"), pick(rng, argument))
        }
        4 if may_tie => format!("{}({})", pick(rng, "min | max"), number(rng, 1)),
        _ => format!("{}({})", pick(rng, "sum | avg"), number(rng, 2)),
    };
    match rng.u8(..6) {
        0 => format!("{call} FILTER (WHERE {})", condition(rng, 1)),
        _ => call,
    }
}

fn query(rng: &mut Rng) -> String {
    let plain = "flag | small | big | price | wide | day | odd_day | moment | word | spoken | code | odd_id | odd_n \
                 | part | date_trunc('month', day)";
    let mut keys = Vec::from_iter((0..rng.u8(..3)).map(|_| pick(rng, plain)));
    let has_variants = rng.u8(..5) == 0;
    keys.extend(has_variants.then(|| pick(rng, "odd_number | double | single")));
    let filter = (rng.u8(..3) > 0).then(|| condition(rng, 2));
    let may_tie = !has_variants && !format!("{keys:?}{filter:?}").contains("month");
    let aggregates = Vec::from_iter((0..rng.u8(1..4)).map(|_| aggregate(rng, may_tie)));
    let mut query = format!(
        "SELECT {} FROM @",
        [&keys[..], &aggregates].concat().join(", ")
    );
    query.extend(filter.map(|filter| format!(" WHERE {filter}")));
    query.extend((!keys.is_empty()).then(|| format!(" GROUP BY {}", keys.join(", "))));
    query.extend((rng.u8(..6) == 0).then_some(" HAVING count(n) > 2 AND sum(price) <> 0"));
    query
}

fn compare(format: &str, seed: u64) {
    let seed = std::env::var("BUCKET_SEED")
        .map_or(seed, |given| seed + 10 * given.parse::<u64>().unwrap());
    let (t, mut rng) = (Fixture::new(), Rng::with_seed(seed));
    make_source(&t, &mut rng);
    export(&t, "clean", format, &format!("NOT ({IS_BAD})"), "");
    export(&t, "dirty", format, "true", ", reject_limit 'unlimited'");
    // A sort would show any of a group's equal keys.
    t.run("SET enable_sort = off; SET jit = off");
    t.notices();
    t.assert_same("TABLE dirty", "TABLE local");
    let rejected = vec![t.notice("rows rejected")];
    let (mut pushed, mut failed) = (0, 0);
    for _ in 0..QUERIES {
        let query = query(&mut rng);
        let outcome = |table| {
            let mut rows = t
                .try_rows(&query.replace('@', table))
                .map_err(|error| error.sqlstate);
            rows.iter_mut().for_each(|rows| rows.sort());
            rows
        };
        let (expected, table) = (outcome("local"), ["clean", "dirty"][rng.usize(..2)]);
        match (outcome(table), &expected) {
            (Ok(found), Ok(expected)) if found.len() == expected.len() => {
                let differing = found.iter().zip(expected).find(|(a, b)| a != b);
                assert_eq!(differing, None, "{table}: {query}");
            }
            (found, _) => assert_eq!(found, expected, "{table}: {query}"),
        }
        let notices = t.notices();
        let plan = t.try_rows(&format!("EXPLAIN {}", query.replace('@', table)));
        let is_pushed = format!("{plan:?}").contains("Aggregate Pushdown");
        if table == "dirty" && is_pushed && expected.is_ok() && !query.contains("part") {
            assert_eq!(notices, rejected, "{query}");
        }
        pushed += usize::from(is_pushed);
        failed += usize::from(expected.is_err());
    }
    assert!(pushed > QUERIES * 3 / 4, "{pushed} were pushed down");
    assert!((1..QUERIES / 2).contains(&failed), "{failed} failed");
}

#[test]
fn over_csv() {
    compare("csv", 1);
}

#[test]
fn over_json() {
    compare("json", 2);
}

#[test]
fn over_parquet() {
    compare("parquet", 3);
}

#[test]
fn over_orc() {
    compare("orc", 4);
}
