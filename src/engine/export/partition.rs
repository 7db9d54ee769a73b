//! The `name=value/` folders of a row, spelled as Hive spells them.

use crate::Result;
use crate::definition::ColumnSource;
use crate::files::hive;
use crate::format::write::WritePlan;
use crate::value::output::{Rows, Value};

/// Its text is in the database's encoding.
pub struct Partitioner {
    /// Each partition column's index and its `name=`.
    columns: Vec<(usize, Vec<u8>)>,
    printed: Vec<u8>,
}

impl Partitioner {
    pub fn new(plan: &WritePlan) -> Result<Self> {
        let mut columns = Vec::new();
        for (index, column) in plan.table.columns.iter().enumerate() {
            if column.options.source == ColumnSource::Partition {
                let mut label = Vec::new();
                hive::escape(
                    Some(&plan.charsets.to_database(column.name_in_file())?),
                    &mut label,
                );
                label.push(b'=');
                columns.push((index, label));
            }
        }
        Ok(Self {
            columns,
            printed: Vec::new(),
        })
    }

    /// Appends the folders of the first row.
    pub fn write_folder(&mut self, rows: &Rows, out: &mut Vec<u8>) {
        for (index, label) in &self.columns {
            out.extend_from_slice(label);
            let value = rows.value(0, *index);
            self.printed.clear();
            value.print(&mut self.printed);
            hive::escape((value != Value::Null).then_some(&self.printed), out);
            out.push(b'/');
        }
    }
}
