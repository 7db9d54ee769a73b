//! Imports run one way, and `pg_sys` and `unsafe` stay where they belong.

use std::collections::BTreeSet;
use std::fs;

use bucket_e2e::workspace;
use bucket_rig::folders::files_below;
use regex_lite::Regex;

/// Each folder, and the others of its crate that it may name besides `memory`.
const LAYERS: [(&str, &[&str]); 14] = [
    ("functions", &["fdw", "pg"]),
    ("fdw", &["pg"]),
    ("pg", &[]),
    (
        "engine/describe",
        &[
            "files",
            "format",
            "codec",
            "store",
            "value",
            "definition",
            "ddl",
        ],
    ),
    ("engine/scan", &["format", "store", "value", "definition"]),
    (
        "engine/export",
        &["files", "format", "codec", "store", "value", "definition"],
    ),
    ("engine/files", &["store", "value", "definition"]),
    (
        "engine/format",
        &["files", "codec", "store", "value", "definition"],
    ),
    ("engine/codec", &["definition"]),
    ("engine/store", &["definition"]),
    ("engine/value", &["definition"]),
    ("engine/ddl", &["definition"]),
    ("engine/definition", &[]),
    ("engine/memory", &[]),
];

/// Folders whose parts are each registered in their `mod.rs`, with what those parts share.
const REGISTRIES: [(&str, &[&str]); 3] = [
    ("store", &["pipe", "source", "tree", "web"]),
    ("files", &["common", "hive", "prefix"]),
    (
        "format",
        &[
            "archive",
            "columnar",
            "content",
            "delimited",
            "draft",
            "hints",
            // Typed formats keep their bad rows in it.
            "json",
            "lake",
            // Delta and Iceberg tables are made of these.
            "avro",
            "orc",
            "parquet",
            "sheet",
            "text",
        ],
    ),
];

/// A file under `src/`, without its comments and unit tests.
struct Source {
    path: String,
    code: String,
}

fn sources() -> Vec<Source> {
    let mut sources = Vec::new();
    for file in files_below(&workspace().join("src")) {
        let path = file
            .strip_prefix(workspace())
            .unwrap()
            .display()
            .to_string();
        let is_for_tests = path.ends_with("tests.rs")
            || path.contains("/tests/")
            || path.ends_with("store/memory.rs");
        if path.ends_with(".rs") && !is_for_tests {
            let text = fs::read_to_string(file).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = product
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            let code = lines.collect::<Vec<_>>().join("\n");
            sources.push(Source { path, code });
        }
    }
    sources
}

/// The first segment of each path that starts at `crate::`, also inside braces.
fn named_modules(code: &str) -> Vec<&str> {
    fn word(text: &str) -> &str {
        let mut words = text
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().unwrap_or_default()
    }
    let mut modules = Vec::new();
    for path in code.split("crate::").skip(1) {
        if !path.starts_with('{') {
            modules.push(word(path));
            continue;
        }
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => modules.push(word(&path[at + 1..])),
                _ => {}
            }
        }
    }
    modules
}

/// The files that match `pattern`, apart from those whose path starts with one of `allowed`.
fn offenders(pattern: &str, allowed: &[&str]) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let (inside, outside): (Vec<_>, Vec<_>) = (sources().into_iter())
        .filter(|source| pattern.is_match(&source.code))
        .map(|source| source.path)
        .partition(|path| allowed.iter().any(|start| path.starts_with(start)));
    assert!(
        !inside.is_empty(),
        "{pattern} matches nothing where it is allowed"
    );
    outside
}

#[test]
fn imports_are_found_in_every_form() {
    let code = "use crate::a::b; use crate::{c::{d, e},\n f}; fn g() { crate::h::i(j, k) }";
    assert_eq!(named_modules(code), ["a", "c", "f", "h"]);
}

#[test]
fn imports_run_one_way() {
    let folders = LAYERS.map(|(layer, _)| layer.trim_start_matches("engine/"));
    let mut backwards = Vec::new();
    for Source { path, code } in sources() {
        let layer = LAYERS
            .iter()
            .position(|(layer, _)| path.starts_with(&format!("src/{layer}/")));
        let Some(layer) = layer else {
            let folder = path.rsplit_once('/').unwrap().0;
            assert!(
                matches!(folder, "src" | "src/engine"),
                "{path} is in no layer"
            );
            // Every layer may use these files, so they may use none.
            let used = named_modules(&code).into_iter();
            let wrong = used.filter(|name| folders.contains(name) && *name != "memory");
            backwards.extend(wrong.map(|name| format!("{path} imports {name}")));
            continue;
        };
        let is_wrong = |name: &&str| {
            let is_allowed = [folders[layer], "memory"].contains(name);
            folders.contains(name) && !is_allowed && !LAYERS[layer].1.contains(name)
        };
        let wrong = named_modules(&code).into_iter().filter(is_wrong);
        backwards.extend(wrong.map(|name| format!("{path} imports {name}")));
    }
    backwards.dedup();
    assert!(backwards.is_empty(), "{backwards:#?}");
}

#[test]
fn no_import_climbs_out_of_its_layer() {
    for Source { path, code } in sources() {
        let below = path
            .trim_start_matches("src/")
            .trim_start_matches("engine/");
        let depth = below.trim_end_matches("/mod.rs").split('/').count();
        assert!(!code.contains(&"super::".repeat(depth)), "{path}");
    }
}

#[test]
fn only_its_registry_names_a_part() {
    let sources = sources();
    for (registry, shared) in REGISTRIES {
        let root = format!("src/engine/{registry}/");
        let below = (sources.iter()).filter_map(|it| it.path.strip_prefix(&root)?.split_once('/'));
        let parts = BTreeSet::from_iter(below.map(|(part, _)| part));
        assert!(!parts.is_empty());
        for part in parts.into_iter().filter(|part| !shared.contains(part)) {
            let named =
                |parent| Regex::new(&format!(r"\b{parent}::(\{{[^}}]*)?\b{part}\b")).unwrap();
            let (by_path, as_sibling) = (named(registry), named("super"));
            for Source { path, code } in &sources {
                let inner = path
                    .strip_prefix(&root)
                    .map(|it| it.trim_end_matches("/mod.rs"));
                let is_sibling = inner.is_some_and(|it| !it.contains('/'));
                let is_named = by_path.is_match(code) || (is_sibling && as_sibling.is_match(code));
                assert!(
                    !is_named || path.starts_with(&format!("{root}{part}/")),
                    "{path} names {registry}::{part}"
                );
            }
        }
    }
}

#[test]
fn no_code_asks_for_a_format_by_its_name() {
    let comparison =
        r#"format\.name\(\) [!=]= "|match [\w.]*format\.name\(\)|\("format"\) [!=]= Some"#;
    // Greenplum's `custom` is a format only with a formatter.
    assert_eq!(
        offenders(comparison, &["src/engine/definition/parse/greenplum.rs"]),
        [""; 0]
    );
}

#[test]
fn only_the_pg_layer_names_pg_sys() {
    assert_eq!(offenders(r"\bpg_sys\b", &["src/pg/"]), [""; 0]);
}

#[test]
fn only_the_pg_layer_knows_the_server_version() {
    assert_eq!(offenders(r#"feature = "pg\d+""#, &["src/pg/"]), [""; 0]);
}

#[test]
fn unsafe_code_is_in_the_pg_layer_and_a_few_spots_of_the_engine() {
    let allowed = [
        "src/pg/",
        "src/engine/memory/",
        "src/engine/threads.rs",
        "src/engine/store/command/process.rs",
        "src/engine/format/delimited/",
    ];
    assert_eq!(
        offenders(r"\bunsafe\s*(\{|\(|fn|impl|extern|trait)", &allowed),
        [""; 0]
    );
}

#[test]
fn the_engine_cannot_call_postgresql() {
    let manifest = fs::read_to_string(workspace().join("src/engine/Cargo.toml")).unwrap();
    assert!(!manifest.contains("pgrx"));
}
