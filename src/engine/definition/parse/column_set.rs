//! The rules on a table's columns taken together.

use std::collections::HashSet;

use crate::definition::{Column, ColumnSource, Container, Declares, Meta, TableDefinition};
use crate::{Error, Result, SqlState};

pub fn check_together(table: &TableDefinition, columns: &[Column]) -> Result<()> {
    let refuse = |message: &str| Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
    let in_file: Vec<_> = columns
        .iter()
        .filter(|column| column.is_in_file())
        .collect();
    if table.text.delimiter.is_none() && in_file.len() > 1 {
        return refuse("delimiter 'off' needs a table with one column");
    }
    let Some(write) = &table.write else {
        return Ok(());
    };
    for column in columns {
        match column.options.source {
            ColumnSource::Meta(Meta::Key) if table.format.container == Container::Value => {}
            ColumnSource::Meta(_) => {
                return refuse(&format!(
                    "meta column \"{}\" does not apply to a write-only table",
                    column.name
                ));
            }
            ColumnSource::Partition if write.file_name.is_some() => {
                return refuse("option \"file_name\" cannot be used with partition columns");
            }
            _ => {}
        }
    }
    let has_names = table.format.declares >= Declares::Names;
    let mut names = HashSet::new();
    for column in columns {
        let (name, is_folder) = (
            column.name_in_file(),
            column.options.source == ColumnSource::Partition,
        );
        if (is_folder || has_names) && !names.insert((name, is_folder)) {
            return refuse(&format!(
                "two columns cannot be written under the name \"{name}\""
            ));
        }
    }
    let mut positions: Vec<_> = in_file
        .iter()
        .filter_map(|column| column.options.position)
        .collect();
    positions.sort_by_key(|position| position.offset);
    if positions
        .windows(2)
        .any(|pair| pair[0].offset + pair[0].length > pair[1].offset)
    {
        return refuse("the columns of a write-only table cannot overlap");
    }
    Ok(())
}
