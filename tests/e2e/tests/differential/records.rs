//! Quotes, escapes and line breaks give the rows that `COPY` gives, wherever a block ends.

use bucket_e2e::*;
use fastrand::Rng;

use crate::spellings::{quoted, random};

fn pieces(rng: &mut Rng, alphabet: &[&str]) -> String {
    (0..rng.usize(..5))
        .map(|_| *rng.choice(alphabet).unwrap())
        .collect()
}

/// `options` are in the table's spelling, and `copy_options` in `COPY`'s.
fn compare(options: &str, copy_options: &str, delimiter: &str, field: impl Fn(&mut Rng) -> String) {
    let (t, mut rng) = (Fixture::new(), Rng::with_seed(2));
    let record = |_| format!("{}\n", [(); 3].map(|()| field(&mut rng)).join(delimiter));
    let content: String = (0..3000).map(record).collect();
    t.put("a", &content);
    t.table("t", "a text, b text, c text", "a", options);
    let expected = t
        .copy_rows("a text, b text, c text", copy_options, &content)
        .unwrap();
    assert_eq!(expected.len(), 3000);
    for (found, expected) in t.rows("SELECT * FROM t").iter().zip(&expected) {
        assert_eq!(found, expected);
    }
    assert_eq!(t.value("SELECT count(*) FROM t"), "3000");
}

/// Only with `strays` may text follow a closing quote.
fn csv_field(rng: &mut Rng, inside: &[&str], strays: bool) -> String {
    let plain = ["a", "é", " ", "NA", "\\", "0123456789"];
    match rng.u8(..8) {
        0..4 => pieces(rng, &plain),
        4..7 => format!("\"{}\"", pieces(rng, inside)),
        _ if !strays => format!(" \"{}\" ", pieces(rng, inside)),
        _ => format!(
            "{}\"{}\"{}\"\"",
            pieces(rng, &[" "]),
            pieces(rng, inside),
            pieces(rng, &plain)
        ),
    }
}

#[test]
fn csv() {
    let inside = ["a", ",", "\n", "\r\n", "\r", "\"\"", "\\", " ", "NA"];
    compare("format 'csv'", "FORMAT csv", ",", |rng| {
        csv_field(rng, &inside, false)
    });
    compare(
        "format 'csv', stray_quotes 'drop', null 'NA', force_null 'a, b', force_not_null 'b, c'",
        "FORMAT csv, NULL 'NA', FORCE_NULL (a, b), FORCE_NOT_NULL (b, c)",
        ",",
        |rng| csv_field(rng, &inside, true),
    );
}

#[test]
fn csv_with_an_escape() {
    let inside = ["a", ";", "\n", "\\\"", "\\\\", "\\a", "\"\""];
    let (options, copy_options) = (
        r"format 'csv', delimiter ';', escape '\'",
        r"FORMAT csv, DELIMITER ';', ESCAPE '\'",
    );
    compare(options, copy_options, ";", |rng| {
        csv_field(rng, &inside[..6], false)
    });
    let dropping = format!("{options}, stray_quotes 'drop'");
    compare(&dropping, copy_options, ";", |rng| {
        csv_field(rng, &inside, true)
    });
}

#[test]
fn text() {
    let alphabet = [
        "a",
        "é",
        "\"",
        " ",
        "0123456789",
        r"\N",
        r"\\",
        r"\n",
        r"\t",
        r"\b\f\r\v",
        "\\\t",
        "\\\n",
        r"\101",
        r"\7g",
        r"\x41",
        r"\x7g",
        r"\xg",
        r"\303\251",
        r"\q",
        r"\é",
        r"\8",
    ];
    compare("format 'text'", "FORMAT text", "\t", |rng| {
        pieces(rng, &alphabet)
    });
}

#[test]
fn a_large_object_is_shared_between_threads_exactly() {
    let (t, mut rng) = (Fixture::new(), Rng::with_seed(3));
    let columns = "id int, n numeric, f float8, u uuid, v text";
    let mut content = String::new();
    let mut lines = vec![1];
    while content.len() < 6 << 20 {
        // Quoted text that looks like records, some of it longer than a block.
        let repeats = if rng.u32(..8000) == 0 {
            60_000
        } else {
            rng.usize(..8)
        };
        let text = "1,2,3,\"x\"\n".repeat(repeats) + &random(&mut rng, "text");
        let values = ["numeric", "float8", "uuid"]
            .map(|ty| random(&mut rng, ty))
            .join(",");
        content += &format!("{},{values},{}\r\n", lines.len(), quoted(&text));
        lines.push(lines.last().unwrap() + 1 + text.matches('\n').count());
    }
    lines.pop();
    let lines: Vec<String> = lines.iter().map(usize::to_string).collect();
    t.run(&format!("CREATE TABLE oracle ({columns})"));
    t.copy_in("COPY oracle FROM STDIN (FORMAT csv)", &content);
    t.table(
        "t",
        &format!("{columns}, line bigint OPTIONS (meta 'line')"),
        "a",
        "format 'csv', chunksize '8'",
    );
    for (threads, content) in [
        (1, content.clone().into_bytes()),
        (4, gzip(&content)),
        (4, content.into_bytes()),
    ] {
        t.put("a", content);
        t.run(&format!("SET bucket_fdw.max_threads = {threads}"));
        t.assert_same("SELECT id, n, f, u, v FROM t", "TABLE oracle");
        assert!(
            t.lines("SELECT line FROM t") == lines,
            "rows are out of order"
        );
    }
}
