//! Keeps docs/options.md and the formats in step with the option table.

use super::spec::{Direction, Kind, Scope, Spec};
use super::table::{in_scope, is_option};
use crate::definition::Format;
use crate::format;

const MANUAL: &str = include_str!("../../../../docs/options.md");

/// The rows of the tables of options under this heading.
fn rows(heading: &str) -> Vec<&'static str> {
    let section = MANUAL
        .split("\n## ")
        .find(|section| section.starts_with(&format!("{heading}\n")));
    let tables = section.unwrap().split("\n\n");
    let tables =
        tables.filter(|table| table.starts_with("| Option |") && table.contains("| Default |"));
    tables.flat_map(|table| table.lines().skip(2)).collect()
}

/// The cells that follow from the option table.
fn row_start(spec: &Spec, scope: Scope) -> String {
    let aliases: Vec<_> = spec
        .aliases
        .iter()
        .map(|alias| format!("`{alias}`"))
        .collect();
    let names = match aliases.is_empty() {
        true => format!("| `{}` |", spec.name),
        false => format!("| `{}` ({}) |", spec.name, aliases.join(", ")),
    };
    let formats = Format::limited_to(format::all(), spec.name);
    let direction = match spec.direction {
        Direction::Both if formats.is_empty() => "all",
        Direction::Both => "",
        Direction::Read => "reading",
        Direction::Write => "writing",
    };
    match scope {
        Scope::Table | Scope::Column => {
            let applies = format!("{}; {direction}", formats.join(", "));
            format!("{names} {} |", applies.trim_matches([';', ' ']))
        }
        _ => names,
    }
}

#[test]
fn the_manual_lists_every_option_and_no_other() {
    let sections = [
        ("Server", Scope::Server),
        ("User mapping", Scope::UserMapping),
        ("Foreign table", Scope::Table),
        ("Column", Scope::Column),
    ];
    for (heading, scope) in sections {
        let rows = rows(heading);
        for spec in in_scope(scope) {
            let start = row_start(spec, scope);
            let row = rows.iter().find(|row| row.starts_with(&start));
            let row = row.unwrap_or_else(|| panic!("under {heading}, no row starts with {start}"));
            let words = match spec.kind {
                Kind::Keyword(words) | Kind::BoolOr(words) | Kind::Characters(words) => {
                    words.concat()
                }
                Kind::Format => format::all()
                    .iter()
                    .flat_map(|it| it.keywords.concat())
                    .collect(),
                _ => Vec::new(),
            };
            for word in words {
                assert!(
                    row.contains(&format!("`{word}`")),
                    "{start} lacks the value {word}"
                );
            }
        }
        assert_eq!(rows.len(), in_scope(scope).count(), "rows under {heading}");
    }
}

#[test]
fn formats_list_options_by_their_own_names() {
    for name in format::all().iter().flat_map(|it| it.options.concat()) {
        assert!(is_option(name), "{name}");
    }
}
