//! Random documents and lists, a third of them spoiled by one character.

use fastrand::Rng;

use crate::spellings::all;

const CASES: usize = 150;

pub fn documents(rng: &mut Rng) -> Vec<String> {
    let odd = [
        "",
        " ",
        "-",
        "-0",
        "-0.00",
        "01",
        "1.",
        ".5",
        "1.5.2",
        "1-1",
        "1e3",
        "2E-2",
        "truex",
        "nul",
        "[1,]",
        "{\"a\":1,}",
        "{1:2}",
        "\"\\u0000\"",
        "\"\\ud83d\"",
        "\"\\ude00\"",
        "\"\\u+123\"",
        "\"\\x\"",
        "\"a\tb\"",
        "1 2",
        "\u{c}1",
    ];
    let deep = [31, 32, 33, 200].map(|depth| "[".repeat(depth) + &"]".repeat(depth));
    let random = (0..CASES).map(|_| {
        let document = document(rng, 3);
        spoiled(rng, document, "{}[],:\"\\ 0-.e")
    });
    random.chain(odd.map(String::from)).chain(deep).collect()
}

fn document(rng: &mut Rng, depth: u32) -> String {
    let members = if rng.u8(..8) == 0 {
        rng.usize(14..70)
    } else {
        rng.usize(..4)
    };
    let gap = [" ", "", "", "\n\t"][rng.usize(..4)];
    let inner = if members > 4 {
        0
    } else {
        depth.saturating_sub(1)
    };
    match rng.u8(..if depth == 0 { 5 } else { 12 }) {
        0 => ["true", "false", "null"][rng.usize(..3)].to_owned(),
        1 => (rng.i128(..) >> rng.u32(..128)).to_string(),
        2 => format!("{}.{:03}", rng.i32(-20_000..20_000), rng.u32(..200)),
        3 | 4 => string(rng),
        5..8 => format!(
            "[{gap}{}]",
            Vec::from_iter((0..members).map(|_| document(rng, inner))).join(",")
        ),
        _ => {
            let member = |_| format!("{}{gap}:{gap}{}", string(rng), document(rng, inner));
            format!(
                "{gap}{{{}{gap}}}{gap}",
                Vec::from_iter((0..members).map(member)).join(",")
            )
        }
    }
}

fn string(rng: &mut Rng) -> String {
    let pieces = [
        "a",
        "b",
        "a",
        "é",
        "\\u00E9",
        "\\u0061",
        "\\ud83d\\ude00",
        "\\n",
        "\\\"",
        "\\\\",
        "\\/",
        "\\b\\f\\r\\t",
    ];
    format!(
        "\"{}\"",
        String::from_iter((0..rng.usize(..4)).map(|_| pieces[rng.usize(..pieces.len())]))
    )
}

pub fn lists(rng: &mut Rng, element: &str) -> Vec<String> {
    let odd = [
        "{}",
        "{ }",
        "{",
        "",
        "{,}",
        "{1,}",
        "{NULL}",
        "{1,null}",
        "{\"NULL\"}",
        "{{1},{2}}",
        "[2:3]={1,2}",
        "{ 1 , 2 }",
        "{1}{2}",
        "{\"\"}",
        "{\"\\\"}",
    ];
    let values = all(rng, element);
    let list = |case: usize| {
        let element = |_| {
            let value = &values[rng.usize(..values.len())];
            match rng.bool() {
                true => format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")),
                false => value.clone(),
            }
        };
        let list = format!(
            "{{{}}}",
            Vec::from_iter((0..=case % 3).map(element)).join(",")
        );
        spoiled(rng, list, "{},\"\\ ")
    };
    (0..CASES).map(list).chain(odd.map(String::from)).collect()
}

fn spoiled(rng: &mut Rng, text: String, marks: &str) -> String {
    let mut characters = Vec::from_iter(text.chars());
    let place = rng.usize(..characters.len());
    match rng.u8(..6) {
        0 => _ = characters.remove(place),
        1 => characters.insert(place, marks.as_bytes()[rng.usize(..marks.len())].into()),
        _ => {}
    }
    String::from_iter(characters)
}
