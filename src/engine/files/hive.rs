//! Hive's `name=value` folders in a key.

use std::borrow::Cow;

use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::folder_of;
use crate::definition::{Binding, ColumnSource, Matcher, TableDefinition};
use crate::{Error, Result, SqlState};

const NULL_MARKER: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// The folders of a key, or of the start of one.
pub struct Folders<'a> {
    /// Those that the location spells out.
    above: &'a str,
    below: &'a str,
}

impl<'a> Folders<'a> {
    pub fn new(key: &'a str, location_prefix: &str) -> Self {
        let folders = folder_of(key);
        let below = (folders.strip_prefix(folder_of(location_prefix))).unwrap_or_default();
        let above = &folders[..folders.len() - below.len()];
        Self { above, below }
    }

    /// Each `name=value` folder with its value still escaped: those below the location, and then
    /// the location's own from the last.
    fn pairs(&self) -> impl Iterator<Item = (Cow<'a, str>, &'a str)> {
        pairs(self.below.split('/').chain(self.above.rsplit('/')))
    }

    /// The value that a column of this name has for every key that starts with these folders, if
    /// that is certain.
    pub fn find_settled(&self, name: &str) -> Option<&'a str> {
        pairs(self.below.split('/')).find_map(|(label, value)| (label == name).then_some(value))
    }
}

fn pairs<'a>(
    folders: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = (Cow<'a, str>, &'a str)> {
    let pairs = folders.filter_map(|folder| folder.split_once('='));
    pairs.map(|(label, value)| (percent_decode_str(label).decode_utf8_lossy(), value))
}

/// A table's partition columns.
pub struct Partitions {
    names: Matcher,
    /// The number and name of each.
    columns: Vec<(usize, String)>,
}

impl Partitions {
    pub fn of(table: &TableDefinition) -> Self {
        let columns: Vec<_> = (table.columns.iter().enumerate())
            .filter(|(_, column)| column.options.source == ColumnSource::Partition)
            .map(|(number, column)| (number, column.name_in_file().to_owned()))
            .collect();
        Self {
            names: Matcher::new(columns.iter().map(|(_, name)| name.as_str())),
            columns,
        }
    }

    /// By the columns' numbers, their folders' values, still escaped. Of folders with one name, the
    /// first below the location counts, or else the location's last.
    pub fn find<'a>(&self, folders: &Folders<'a>) -> Result<Vec<Option<&'a str>>> {
        let mut pairs: Vec<(Cow<'a, str>, &'a str)> = Vec::new();
        for (label, value) in folders.pairs() {
            if pairs.iter().all(|(earlier, _)| *earlier != label) {
                pairs.push((label, value));
            }
        }
        let bindings = self.names.bind(pairs.iter().map(|(label, _)| &**label));
        let mut values = vec![None; self.columns.last().map_or(0, |(number, _)| number + 1)];
        for ((number, name), binding) in self.columns.iter().zip(bindings) {
            values[*number] = match binding {
                Binding::Missing => None,
                Binding::Field(folder) | Binding::Repeated(folder) => Some(pairs[folder].1),
                Binding::Ambiguous => {
                    let message = format!("several folders of the key match the name \"{name}\"");
                    return Err(Error::new(SqlState::AMBIGUOUS_COLUMN, message)
                        .with_hint("Give the exact spelling in the column option name."));
                }
            };
        }
        Ok(values)
    }
}

/// `None` is NULL.
pub fn value(escaped: &str) -> Option<Vec<u8>> {
    (escaped.as_bytes() != NULL_MARKER).then(|| percent_decode_str(escaped).collect())
}

/// Appends a name or a value as a folder spells it. `None` is NULL.
pub fn escape(text: Option<&[u8]>, out: &mut Vec<u8>) {
    let Some(text) = text else {
        return out.extend_from_slice(NULL_MARKER);
    };
    let mut looks_null = text == NULL_MARKER;
    for &byte in text {
        if std::mem::take(&mut looks_null)
            || byte.is_ascii_control()
            || b"\"#%'*/:=?\\{[]^".contains(&byte)
        {
            out.extend_from_slice(percent_encode_byte(byte).as_bytes());
        } else {
            out.push(byte);
        }
    }
}
