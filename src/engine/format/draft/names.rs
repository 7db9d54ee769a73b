//! Makes names that are easy to type in SQL out of what files and folders call things.

use std::collections::HashSet;

use crate::definition::TableDefinition;

const MAX_NAME_BYTES: usize = 63;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// A name that is not yet `taken`, for the column at `position`, from 1.
pub fn column_name(label: &str, position: usize, taken: &mut HashSet<String>) -> String {
    let name = match safe_name(label, "column") {
        None => format!("column_{position}"),
        Some(name) if SYSTEM_COLUMNS.contains(&name.as_str()) => name + "_",
        Some(name) => name,
    };
    unique(&name, taken)
}

/// After the last folder or file name that the location spells out, or else its bucket.
pub fn table_name(table: &TableDefinition) -> String {
    if let Some(name) = table.lake.name.last() {
        return folder_name(name, &mut HashSet::new());
    }
    let location = &table.locations[0];
    let is_name = |name: &&str| !name.is_empty() && !name.contains('=');
    let last = location.prefix.rsplit('/').find(is_name);
    let stem = last.and_then(|name| name.split('.').find(|part| !part.is_empty()));
    folder_name(stem.unwrap_or(location.root_name()), &mut HashSet::new())
}

pub fn folder_name(folder: &str, taken: &mut HashSet<String>) -> String {
    let name = safe_name(folder, "table");
    unique(name.as_deref().unwrap_or("unnamed"), taken)
}

/// Lower-case words of any script, joined by underscores. A number gets `noun` in front.
fn safe_name(label: &str, noun: &str) -> Option<String> {
    let label = label.to_lowercase().replace('%', " percent ");
    let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
    let words = Vec::from_iter(label.split(is_gap).filter(|word| !word.is_empty()));
    let name = words.join("_");
    match name.chars().next()? {
        '0'..='9' => Some(format!("{noun}_{name}")),
        _ => Some(name),
    }
}

fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let numbered = |number: usize| {
        let suffix = match number {
            1 => String::new(),
            _ => format!("_{number}"),
        };
        let stem = &name[..name.floor_char_boundary(MAX_NAME_BYTES - suffix.len())];
        format!("{stem}{suffix}")
    };
    let mut candidates = (1..).map(numbered);
    let free = candidates.find(|candidate| taken.insert(candidate.clone()));
    free.expect("only so many names are taken")
}
