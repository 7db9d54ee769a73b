//! Works out a foreign table from a log's schema. No file of rows is read.

use super::Log;
use super::set::ask;
use crate::Result;
use crate::definition::TableDefinition;
use crate::format::columnar::types::{FileType, Unit};
use crate::format::draft::{Draft, TOO_PRECISE, check_width, nothing_to_describe};
use crate::store::Account;

impl Log {
    pub async fn is_at(&self, account: &Account, table: &TableDefinition) -> Result<bool> {
        ask(account, table, self.is_at).await
    }

    /// The names of the tables in the namespace of `table`, which is in a catalog.
    pub async fn neighbours(
        &self,
        account: &Account,
        table: &TableDefinition,
    ) -> Result<Vec<String>> {
        let list = self.namespace.expect("the format takes a table's name");
        ask(account, table, move |context| {
            let (_, namespace) = context
                .table
                .lake
                .name
                .split_last()
                .expect("the table has a name");
            list(context, namespace)
        })
        .await
    }

    pub async fn describe(
        &self,
        account: &Account,
        table: &TableDefinition,
        mut draft: Draft,
    ) -> Result<Draft> {
        let schema = ask(account, table, self.schema).await?;
        check_width(schema.len())?;
        for member in &schema {
            if let Some(kind) = member.ty.unsupported_part() {
                let detail = format!("\"{:.100}\" has the type {kind:.100}.", member.name);
                draft.note(
                    "columns of types that are not supported are left out",
                    Some(detail.replace('\0', "")),
                );
                draft.set("strict", false);
                continue;
            }
            let (sql_type, note) = match member.ty.file_type() {
                FileType::Timestamp(Unit::Nanos, _) => ("text".to_owned(), Some(TOO_PRECISE)),
                FileType::List(item) if matches!(*item, FileType::Timestamp(Unit::Nanos, _)) => {
                    ("text[]".to_owned(), Some(TOO_PRECISE))
                }
                ty => (ty.sql_type(), None),
            };
            draft
                .add_named_column(&member.name.replace('\0', ""), &sql_type)
                .note = note;
        }
        if draft.columns.is_empty() {
            return Err(
                nothing_to_describe().with_detail("The table has no column that can be read.")
            );
        }
        draft.set("strict", true);
        Ok(draft)
    }
}
