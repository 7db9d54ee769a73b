//! Runs the cases in `tests/cases/*.toml`: small inputs with their right results.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use bucket_e2e::*;
use bucket_rig::folders::files_in;
use regex_lite::RegexBuilder;
use serde::Deserialize;

#[derive(Deserialize)]
struct CaseFile {
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    #[serde(default)]
    objects: BTreeMap<String, Content>,
    /// Locations below the case's own folder, separated by `|`.
    #[serde(default)]
    location: String,
    /// SQL to run first.
    #[serde(default)]
    setup: String,
    /// The columns and options of the foreign table `t`, if there is one.
    columns: Option<String>,
    #[serde(default)]
    options: String,
    /// SQL to run once `t` exists.
    #[serde(default)]
    then: String,
    /// `SELECT * FROM t` by default.
    query: Option<String>,
    /// The result in order, as text, with `NULL` spelled out.
    rows: Option<Rows>,
    /// Patterns that the error must all match, ignoring case. It starts with its SQLSTATE.
    error: Option<Vec<String>>,
    /// The line numbers in the error table `err` afterwards.
    rejects: Option<Vec<u64>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Hex { hex: String },
    File { file: String },
    Gzip { gzip: String },
    Encoded { text: String, charset: String },
}

impl Content {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.clone().into_bytes(),
            Self::Hex { hex } => unhex(hex),
            Self::File { file } => fs::read(folder().join(file)).unwrap(),
            Self::Gzip { gzip: text } => gzip(text),
            Self::Encoded { text, charset } => pipe(&format!("iconv -f UTF-8 -t {charset}"), text),
        }
    }
}

fn folder() -> PathBuf {
    workspace().join("tests/cases")
}

fn main() -> ExitCode {
    let mut cases = Vec::new();
    for path in files_in(&folder(), "toml") {
        let file: CaseFile = toml::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        let group = path.file_stem().unwrap().display();
        let named = |case: Case| (format!("{group}::{}", case.name), case);
        cases.extend(file.case.into_iter().map(named));
    }
    run_named(cases, check)
}

fn check(case: &Case) {
    let t = Fixture::new();
    for (key, content) in &case.objects {
        t.put(&format!("case/{key}"), content.bytes());
    }
    let locations = case.location.replace('|', &format!("|{}", t.url("case/")));
    let prefix = format!("case/{locations}");
    t.run(&format!("SET test.location = '{}'", t.url(&prefix)));
    t.run(&case.setup);
    let create = (case.columns.as_ref()).map_or(String::new(), |columns| {
        t.table_sql("t", columns, &prefix, &case.options)
    });
    let query = case.query.as_deref().unwrap_or("SELECT * FROM t");
    let outcome = (t.try_run(&create))
        .and_then(|_| t.try_run(&case.then))
        .and_then(|_| t.try_rows(query));

    match (outcome, &case.error) {
        (Ok(rows), None) => assert_eq!(Some(&rows), case.rows.as_ref()),
        (Ok(rows), Some(_)) => panic!("should fail, but gave {rows:?}"),
        (Err(error), None) => panic!("{error}"),
        (Err(error), Some(patterns)) => check_error(&error, patterns),
    }
    if let Some(expected) = &case.rejects {
        let expected: Vec<_> = expected.iter().map(u64::to_string).collect();
        // A failed statement's rejects are stored by a worker, which a loaded machine delays.
        if case.error.is_some() {
            t.wait_until("SELECT count(*) > 0 FROM err");
        }
        assert_eq!(t.lines("SELECT rownum FROM err ORDER BY 1"), expected);
    }
}

fn check_error(error: &Message, patterns: &[String]) {
    assert_ne!(error.sqlstate, "XX000", "an internal error: {error}");
    let fields = [
        &error.sqlstate,
        &error.message,
        &error.detail,
        &error.hint,
        &error.context,
    ];
    let whole = fields.map(String::as_str).join("\n");
    for pattern in patterns {
        let wanted = RegexBuilder::new(pattern).case_insensitive(true).build();
        assert!(
            wanted.unwrap().is_match(&whole),
            "expected {pattern:?} in\n{error}"
        );
    }
}
