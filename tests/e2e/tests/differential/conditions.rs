//! A condition that the threads test gives the answer that a local table gives.

use bucket_e2e::*;
use fastrand::Rng;

use crate::spellings::{all, quoted};

const TYPES: [&str; 18] = [
    "bool",
    "int2",
    "int4",
    "int8",
    "float4",
    "float8",
    "numeric",
    "numeric(6,2)",
    "date",
    "time(0)",
    "timestamp",
    "timestamptz",
    "uuid",
    "text",
    "text COLLATE \"C\"",
    "text COLLATE \"en-x-icu\"",
    "varchar(3)",
    "char(3)",
];

/// The types that a constant may have, besides the column's own.
fn relatives(ty: &str) -> &'static [&'static str] {
    match ty {
        "int2" | "int4" | "int8" | "float4" | "float8" | "numeric" => {
            &["int8", "float4", "float8", "numeric"]
        }
        "date" | "timestamp" | "timestamptz" => &["date", "timestamp", "timestamptz"],
        "text" | "varchar" | "char" => &["text", "bpchar"],
        _ => &[],
    }
}

#[test]
fn conditions_never_change_an_answer() {
    let (t, mut rng) = (Fixture::new(), Rng::with_seed(4));
    t.run("SET TimeZone = 'Etc/GMT+5'");
    for ty in TYPES {
        let texts = all(&mut rng, ty.split(' ').next().unwrap());
        let content: String = texts
            .iter()
            .enumerate()
            .map(|(id, text)| format!("{id},{}\n", quoted(text)))
            .collect();
        t.put("a.csv", content + "-1,\n");
        t.table(
            "t",
            &format!("id int, v {ty}"),
            "a.csv",
            "format 'csv', reject_limit 'unlimited', date_order 'MDY'",
        );
        t.notices();
        t.run("CREATE TABLE local AS TABLE t");
        let notices = t.notices();
        let values = t.lines("SELECT quote_literal(v) FROM local WHERE v IS NOT NULL");
        let base = ty.split([' ', '(']).next().unwrap();
        for _ in 0..30 {
            let mut constant = || match rng.choice(relatives(base)).filter(|_| rng.bool()) {
                Some(other) => format!("{}::{other}", rng.choice(&values).unwrap()),
                None => rng.choice(&values).unwrap().clone(),
            };
            let (a, b) = (constant(), constant());
            let operator = rng.choice(["<", "<=", "=", "<>", ">=", ">"]).unwrap();
            let condition = match rng.u8(..8) {
                0 => format!("v IN ({a}, {b}, NULL)"),
                1 => format!("v BETWEEN {a} AND {b}"),
                2 => format!("v IS {} NULL", rng.choice(["", "NOT"]).unwrap()),
                3 => format!("{a} {operator} v"),
                _ => format!("v {operator} {a}"),
            };
            let ids = |table| {
                t.try_rows(&format!(
                    "SELECT id FROM {table} WHERE {condition} ORDER BY id"
                ))
            };
            let Ok(expected) = ids("local") else { continue };
            assert_eq!(ids("t").unwrap(), expected, "{ty}: {condition}");
            assert_eq!(t.notices(), notices, "{ty}: {condition}");
        }
        t.run("DROP FOREIGN TABLE t; DROP TABLE local");
    }
}
