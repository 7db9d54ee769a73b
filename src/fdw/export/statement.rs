//! One statement's rows, from the executor's slots to objects that are ready to publish.

use std::sync::Arc;

use bucket_engine::definition::TableDefinition;
use bucket_engine::export::{Admission, Destination, Export, Outbox, Step, admit};
use bucket_engine::format::content::format_warning;
use bucket_engine::format::write::{self, WritePlan};
use bucket_engine::{Error, SqlState};

use super::transaction;
use crate::fdw::catalog::{Grant, Origin, Table};
use crate::fdw::spool::{Cursor, Spool};
use crate::pg::catalog::relation::Relation;
use crate::pg::exec::members::Flaw;
use crate::pg::exec::outgoing::{RowCopier, Slot, Unfit};
use crate::pg::exec::sorter::Sorter;
use crate::pg::runtime::error::{OrRaise, notify, raise};
use crate::pg::runtime::progress::Progress;
use crate::pg::runtime::settings;
use crate::pg::runtime::wait::block_on;
use crate::pg::{self, Oid};

/// An object is cut between pieces, so it is filled to within one part in this many.
const PIECES_PER_OBJECT: u64 = 8;
const ROWS_PER_REPORT: u64 = 256;

pub struct Statement {
    export: Export,
    copier: RowCopier,
    put_aside: PutAside,
    progress: Progress,
    rows: u64,
    table: Arc<TableDefinition>,
    table_name: String,
}

/// The rows for which there is no memory to open a writer yet.
enum PutAside {
    ByFolder(Sorter),
    InOrder(Spool),
}

impl PutAside {
    fn push(&mut self, record: &[u8]) {
        match self {
            Self::ByFolder(sorter) => sorter.push(record),
            Self::InOrder(spool) => spool.push(record),
        }
    }

    fn drain(self, mut each: impl FnMut(&[u8])) {
        match self {
            Self::ByFolder(mut sorter) => sorter.drain(each),
            Self::InOrder(spool) => {
                let mut cursor = Cursor::default();
                std::iter::from_fn(|| spool.next(&mut cursor)).for_each(|record| each(&record));
            }
        }
    }
}

fn explain_flaw(flaw: Flaw) -> Error {
    const ARRAY_SUBSCRIPT_ERROR: SqlState = SqlState(*b"2202E");
    let no_list = |which: String| {
        let message = format!("an array {which} cannot be written as a list");
        Error::new(ARRAY_SUBSCRIPT_ERROR, message).with_hint(write::AS_TEXT_HINT)
    };
    match flaw {
        Flaw::Dimensions(count) => no_list(format!("of {count} dimensions")),
        Flaw::LowerBound(bound) => no_list(format!("whose lower bound is {bound}")),
        Flaw::TypeChanged => Error::unsupported("a composite type was altered during the export"),
        Flaw::TooLarge => write::record_too_large(settings::max_record_size()),
    }
}

impl Statement {
    /// `None` if the table's `write_mode` says to write nothing.
    pub fn begin(relation: &Relation, origin: Origin, table: Table, user: Oid) -> Option<Self> {
        if let Some(attribute) = relation.attributes.iter().find(|one| one.is_virtual) {
            let name = &attribute.column.name;
            let message = format!("cannot export virtual generated column \"{name}\"");
            raise(Error::unsupported(message).with_hint("Declare the column STORED."));
        }
        let (account, grant) = (
            table.account(user),
            Grant::new(origin.clone(), &table, user),
        );
        let target = Destination::new(&account, &table.definition, &relation.name).or_raise();
        let mut table = table.definition;
        table.text.header_line = (target.options.header_file.as_ref())
            .map(|name| super::header_file::read(origin.required_table(), name, user));
        let table = Arc::new(table);
        let plan = WritePlan {
            table: table.clone(),
            charsets: pg::charsets(table.text.encoding),
            piece_bytes: (target.options.max_file_size / PIECES_PER_OBJECT).max(1) as usize,
            max_record_bytes: settings::max_record_size(),
        };
        let writer = write::writer(&plan).or_raise();
        let before = match block_on(admit(&target, transaction::latest_first())).or_raise() {
            Admission::Write(before) => before,
            Admission::Skip(notice) => {
                notify(&notice);
                return None;
            }
        };
        if let Some(key) = target.file_key().filter(|_| !table.format_given) {
            format_warning("writing", &target.url(&key))
                .iter()
                .for_each(notify);
        }
        let copier = RowCopier::new(relation, &table, plan.max_record_bytes);
        let outbox = Outbox::new(target, before);
        transaction::enlist(outbox.clone(), grant, account);
        let export = Export::new(outbox, plan, writer).or_raise();
        Some(Self {
            put_aside: match export.has_folders() {
                true => PutAside::ByFolder(Sorter::in_current_context()),
                false => PutAside::InOrder(Spool::default()),
            },
            export,
            copier,
            progress: Progress::writing(relation.oid),
            rows: 0,
            table,
            table_name: relation.name.clone(),
        })
    }

    #[inline]
    pub fn insert(&mut self, row: &Slot) {
        if let Err(unfit) = self.copier.copy(row, self.export.rows()) {
            raise(self.explain(unfit));
        }
        match self.export.end_row().or_raise() {
            Step::Nothing => {}
            Step::Flush => block_on(self.export.flush()).or_raise(),
            Step::PutAside(record) => self.put_aside.push(record),
        }
        self.rows += 1;
        if self.rows < ROWS_PER_REPORT || self.rows.is_multiple_of(ROWS_PER_REPORT) {
            self.report();
        }
    }

    fn report(&self) {
        self.progress.set_rows(self.rows, 0);
        self.progress.set_bytes(self.export.bytes_written(), 0);
    }

    #[cold]
    fn explain(&self, unfit: Unfit) -> Error {
        match unfit {
            Unfit::TooLarge => write::record_too_large(settings::max_record_size()),
            Unfit::Members(column, flaw) => explain_flaw(flaw)
                .with_context(format!("column {}", self.table.columns[column].name)),
            Unfit::Null(column) => {
                let (column, table) = (&self.table.columns[column].name, &self.table_name);
                let message = format!(
                    "null value in column \"{column}\" of relation \"{table}\" violates not-null constraint"
                );
                Error::new(SqlState::NOT_NULL_VIOLATION, message)
            }
        }
    }

    pub fn end(mut self) -> Arc<Outbox> {
        self.report();
        block_on(self.export.close_streams()).or_raise();
        self.put_aside
            .drain(|record| block_on(self.export.replay(record)).or_raise());
        self.progress.set_bytes(self.export.bytes_written(), 0);
        block_on(self.export.finish()).or_raise();
        self.export.outbox().clone()
    }
}
