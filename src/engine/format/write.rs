//! The one trait behind which every format is written.
//!
//! ```text
//! Rows ─► Writer::encode ─► Pieces ─► ObjectWriter::append ─► bytes of an object
//!         many threads at once        in order, on one thread at a time
//! ```
//!
//! A piece does not know which object it will join: the pipeline decides that from its size.

use std::any::Any;
use std::sync::Arc;

use super::{Descriptor, Export, ReadPlan, ReadRequest};
use crate::definition::{Codec, Column, Container, TableDefinition};
use crate::value::charset::Charsets;
use crate::value::output::{Carrier, Rows};
use crate::{Error, Result, SqlState, codec};

/// For a value that the type in a columnar file cannot hold.
pub const AS_TEXT_HINT: &str =
    "Set the column's option as_text 'true', which writes its values as strings.";

/// What a writer is made from.
#[derive(Clone)]
pub struct WritePlan {
    /// A format writes the columns that are `is_in_file`. `empty_as_null` and `NOT NULL` have
    /// been applied to the rows already.
    pub table: Arc<TableDefinition>,
    pub charsets: Arc<dyn Charsets>,
    /// Objects are cut only between pieces, so no piece of several rows should be larger.
    pub piece_bytes: usize,
    /// The longest record that a scan would take.
    pub max_record_bytes: usize,
}

impl WritePlan {
    pub fn compression_level(&self) -> Option<i32> {
        self.table.write.as_ref()?.compression_level
    }

    /// The codec around a line format: the option's, or else the one that `file_name` ends in.
    pub fn outer_codec(&self) -> Codec {
        let file_name = self
            .table
            .write
            .as_ref()
            .and_then(|write| write.file_name.as_deref());
        (self.table.codec).unwrap_or_else(|| codec::detect(&[], file_name.unwrap_or_default()))
    }

    /// The columns that are in the file, each with its index in [`Rows`].
    pub fn file_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.table
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.is_in_file())
    }

    /// A scan's of the same table that converts nothing, so that there is one way to split a record.
    pub fn read_plan(&self) -> Result<ReadPlan> {
        let (table, charsets) = (self.table.clone(), self.charsets.clone());
        ReadPlan::new(ReadRequest {
            needed: vec![false; table.columns.len()],
            ..ReadRequest::of_all(table, charsets, self.max_record_bytes)
        })
    }

    pub fn empty_rows(&self) -> Rows {
        Rows::new(Carrier::of_columns(&self.table))
    }
}

pub fn record_too_large(max_record_bytes: usize) -> Error {
    Error::new(
        SqlState::PROGRAM_LIMIT_EXCEEDED,
        "row is too large to be read back",
    )
    .with_detail(format!(
        "The limit for a record is {} kB.",
        max_record_bytes >> 10
    ))
    .with_hint("Raise bucket_fdw.max_record_size, for the export and for reading it.")
}

/// The first and last bytes of an object, decompressed.
#[derive(Default)]
pub struct Edges {
    /// [`Self::FIRST_BYTES`], or all that there are.
    pub first: Vec<u8>,
    pub last: Vec<u8>,
}

impl Edges {
    /// Holds the longest header, and enough records to tell their layout.
    pub const FIRST_BYTES: usize = 1 << 20;
}

/// Whole rows, encoded and compressed.
pub struct Piece {
    pub rows: u64,
    /// About how many bytes it adds to an object.
    pub size: usize,
    content: Box<dyn Any + Send>,
}

impl Piece {
    pub fn new(rows: usize, size: usize, content: impl Any + Send) -> Self {
        Self {
            rows: rows as u64,
            size,
            content: Box::new(content),
        }
    }

    /// What the same format gave to [`Self::new`].
    pub fn into_content<T: Any>(self) -> T {
        *self.content.downcast().expect("a piece of this format")
    }
}

/// One format, set up for one table. Its work runs on helper threads, and waits for nothing.
pub trait Writer: Send + Sync {
    /// The [`Rows::size`] at which a batch is handed over; a statement's last one is smaller.
    fn batch_bytes(&self) -> usize {
        1 << 20
    }

    /// What [`Self::encode`] needs besides the rows and their pieces, if that is much.
    fn working_bytes(&self) -> usize {
        0
    }

    /// Does as much of the work as can be done out of order. `rows` is never empty.
    fn encode(&self, rows: &Rows) -> Result<Vec<Piece>>;

    /// Starts an object, adding its first bytes to `out`.
    fn begin(&self, out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>>;

    /// Goes on after the last byte of an older object, which only line formats can.
    fn resume(&self, _older: &Edges, _out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> {
        Err(Error::unsupported(
            "cannot append to an object of this format",
        ))
    }
}

/// One object under way, which may get no piece at all. Each call adds the next bytes to `out`.
pub trait ObjectWriter: Send {
    fn append(&mut self, piece: Piece, out: &mut Vec<u8>) -> Result<()>;

    /// About how much it keeps for the object's end.
    fn held_bytes(&self) -> usize {
        0
    }

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> Result<()>;
}

/// For a format whose pieces hold their final bytes, as a `Vec<u8>`, and that has no trailer.
pub struct Verbatim;

impl ObjectWriter for Verbatim {
    fn append(&mut self, piece: Piece, out: &mut Vec<u8>) -> Result<()> {
        out.append(&mut piece.into_content());
        Ok(())
    }

    fn finish(self: Box<Self>, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

/// The writer for the table's format, or why this table cannot be written.
pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    if plan.file_columns().next().is_none() {
        return Err(Error::new(
            SqlState::INVALID_TABLE_DEFINITION,
            "cannot write a table that has no column in its files",
        ));
    }
    (export(&plan.table).writer)(plan)
}

/// What the names that an export makes up end in, from the dot on.
pub fn extension(table: &TableDefinition) -> String {
    let is_outer = !matches!(table.format.container, Container::Blocks(_));
    let codec = table.codec.filter(|_| is_outer).map_or("", codec::suffix);
    format!(".{}{codec}", (export(table).suffix)(table))
}

fn export(table: &TableDefinition) -> &'static Export {
    let export = Descriptor::of(table.format).export.as_ref();
    export.expect("write_only applies to no other format")
}
