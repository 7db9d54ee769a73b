//! Finds the folders below a location, or the tables of a catalog's namespace, which `IMPORT FOREIGN SCHEMA` makes tables of.

use std::collections::HashSet;

use crate::definition::{TableDefinition, catalog_name, location_parameters};
use crate::files::is_hidden;
use crate::format::Descriptor;
use crate::format::draft::names;
use crate::store::Account;
use crate::{Error, Result, SqlState};

const MAX_CHILDREN: usize = 10_000;

pub struct Folder {
    /// As the keys spell it.
    pub name: String,
    pub table_name: String,
    /// The option that leads to it, and its value.
    pub option: (String, String),
}

/// The tables that the catalog has beside this one, which need not exist.
pub async fn namespace(account: &Account, table: &TableDefinition) -> Result<Vec<Folder>> {
    let log = Descriptor::of(table.format)
        .log()
        .expect("the format takes a table's name");
    let (mut parts, mut taken) = (table.lake.name.clone(), HashSet::new());
    let folder = |name: String| {
        parts
            .last_mut()
            .expect("the table has a name")
            .clone_from(&name);
        Folder {
            table_name: names::folder_name(&name, &mut taken),
            name,
            option: ("table_name".to_owned(), catalog_name(&parts)),
        }
    };
    Ok(log
        .neighbours(account, table)
        .await?
        .into_iter()
        .map(folder)
        .collect())
}

/// The folders right below the table's location, which is `written` in its options.
pub async fn folders(
    account: &Account,
    table: &TableDefinition,
    written: &str,
) -> Result<Vec<Folder>> {
    let location = match &table.locations[..] {
        [location] if location.glob.is_none() && location.bucket.protocol().is_listable => location,
        _ => {
            let message = "option \"location\" must name one folder, without a glob";
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
    };
    let mut prefix = location.prefix.clone();
    if !prefix.is_empty() && !prefix.ends_with('/') {
        prefix.push('/');
    }
    let parameters = location_parameters(written)?;
    let bucket = account.bucket(&location.bucket)?;
    bucket.check_allowed(&prefix)?;
    let Some(children) = bucket.children(&prefix, MAX_CHILDREN).await? else {
        let message = format!("the location has more than {MAX_CHILDREN} folders and files");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    };
    let mut taken = HashSet::new();
    let folder = |path: &String| {
        let name = path.strip_prefix(&prefix)?.strip_suffix('/')?;
        let is_skipped = is_hidden(&prefix, path) && !table.selection.include_hidden;
        (!is_skipped).then(|| Folder {
            name: name.to_owned(),
            table_name: names::folder_name(name, &mut taken),
            option: (
                "location".to_owned(),
                format!("{}{}{parameters}", location.url_root, escape(path)),
            ),
        })
    };
    Ok(children.folders.iter().filter_map(folder).collect())
}

/// The key as a location that matches only itself.
fn escape(key: &str) -> String {
    let mut escaped = String::new();
    for character in key.chars() {
        if matches!(character, '\\' | '|' | '*' | '?') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
