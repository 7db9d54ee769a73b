//! Makes sure that a fixed-width object's header and footer are not rows.

use std::sync::Arc;

use super::{Layout, Line, Lines, Unit};
use crate::definition::Header;
use crate::format::Check;
use crate::format::text::heading::{check_places, header_is_a_row};
use crate::format::text::{Block, TextInput, footer_is_a_row};
use crate::{Error, Result};

impl Layout {
    /// Takes the first line that is not empty, if the table has a header.
    pub(super) fn take_header(&self, input: &mut TextInput) -> Result<Vec<Check>> {
        while self.plan.table.text.header != Header::None
            && let Some((block, len)) = input.take(|window| Ok(self.first_line(window)))?
        {
            if len == 0 {
                continue;
            }
            let names = self.names(&block.bytes[..len]);
            let names_a_column = check_places(&self.plan, &names).map_err(|error| {
                let hint = "Give the columns the positions that they have in this object.";
                error
                    .with_hint(hint)
                    .with_context(input.context(block.line))
            })?;
            let mut checks = vec![Check::Header(names)];
            if !names_a_column {
                checks.insert(0, self.dropped(block, header_is_a_row())?);
            }
            return Ok(checks);
        }
        Ok(Vec::new())
    }

    pub(super) fn check_footer(&self, input: &mut TextInput) -> Result<Option<Check>> {
        let footer = input.take_doubtful_footer()?;
        footer
            .map(|block| self.dropped(block, footer_is_a_row()))
            .transpose()
    }

    /// What stands in each column's field, in the table's order.
    fn names(&self, bytes: &[u8]) -> Vec<String> {
        let (mut starts, mut buffer) = (Vec::new(), Vec::new());
        self.measure(bytes, &mut starts);
        let line = Line {
            bytes,
            starts: (self.unit != Unit::Byte).then_some(&starts),
        };
        let positions = self
            .plan
            .table
            .columns
            .iter()
            .filter_map(|column| column.options.position);
        let name = |position| {
            let text = self.to_database.field(line.field(position), &mut buffer);
            self.plan
                .charsets
                .display(text.unwrap_or_default())
                .trim()
                .to_owned()
        };
        positions.map(name).collect()
    }

    fn dropped(&self, block: Block, error: Error) -> Result<Check> {
        let layout = Self {
            plan: self.plan.whole()?,
            ..self.clone()
        };
        Check::dropped(Lines::new(Arc::new(layout), block), error)
    }
}
