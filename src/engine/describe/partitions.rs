//! Finds the columns that Hive's `name=value` folders stand for.

use std::collections::HashSet;

use crate::definition::loose_name;
use crate::files::hive;
use crate::format::draft::{Draft, Merged, types};

/// Adds a column for each folder name that every object has. `paths` are the keys, each from its
/// location's folder on.
pub fn add_columns(paths: &[&str], draft: &mut Draft) {
    let all = Vec::from_iter(paths.iter().map(|path| folders(path)));
    let labels = Vec::from_iter(
        all.iter()
            .map(|folders| Vec::from_iter(folders.iter().map(|(name, _)| name.as_str()))),
    );
    let merged = Merged::of(&labels);
    let mut columns = vec![Vec::new(); merged.names.len()];
    for (folders, labels) in all.iter().zip(&labels) {
        for ((_, value), place) in folders.iter().zip(merged.places(labels)) {
            place
                .into_iter()
                .for_each(|at| columns[at].push(value.as_deref()));
        }
    }
    let in_file: HashSet<String> = (draft.columns.iter())
        .map(|it| loose_name(it.name_in_file()))
        .collect();
    for (name, values) in merged.names.iter().zip(columns) {
        if in_file.contains(&loose_name(name)) {
            continue;
        }
        if values.len() < paths.len() {
            let text = "a folder that only some objects lie in is left out, and gives no column";
            draft.note(text, Some(format!("One of them is \"{name}=\".")));
            continue;
        }
        // In a column that cannot hold the word, it is NULL.
        let values = values
            .into_iter()
            .flatten()
            .filter(|it| !it.eq_ignore_ascii_case("null"));
        let sql_type = types::plain_type(&Vec::from_iter(values));
        draft
            .add_named_column(name, sql_type)
            .set("partition", true);
    }
}

/// Of folders with one name, the first counts.
fn folders(key: &str) -> Vec<(String, Option<String>)> {
    let decode = |text| hive::value(text).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let (path, mut seen) = (
        key.rsplit_once('/').map_or("", |(path, _)| path),
        HashSet::new(),
    );
    (path.split('/').filter_map(|folder| folder.split_once('=')))
        .filter_map(|(name, value)| Some((decode(name)?, decode(value))))
        .filter(|(name, _)| !name.is_empty() && !name.contains('\0') && seen.insert(name.clone()))
        .collect()
}
