//! Writes Parquet: each piece is a row group, encoded on its own.

use std::mem;
use std::sync::Arc;

use arrow_schema::{Field, Schema};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, GzipLevel, Repetition, Type as Physical, ZstdLevel};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};

use super::arrays::{array, column};
use crate::definition::{Codec, ColumnType};
use crate::format::columnar::gathered::Gathered;
use crate::format::columnar::outgoing::{GROUP_BYTES, Layout};
use crate::format::columnar::types::{FileType, Unit};
use crate::format::write::{ObjectWriter, Piece, WritePlan, Writer};
use crate::value::output::Rows;
use crate::{Error, Result, SqlState};

/// A column with more distinct values than fit in this is written plain, which is quicker.
const DICTIONARY_BYTES: usize = 128 << 10;

/// What the crate keeps of each column chunk until the footer.
const CHUNK_METADATA_BYTES: usize = 1 << 10;

struct ParquetWriter {
    layout: Layout,
    schema: TypePtr,
    /// The array that the crate is given, which is of the physical type, and the source of its
    /// writers. Those start large, so a table's are not all made at once.
    columns: Vec<(Field, ArrowRowGroupWriterFactory)>,
    properties: WriterPropertiesPtr,
}

pub fn writer(plan: &WritePlan) -> Result<Arc<dyn Writer>> {
    let layout = Layout::new(plan, own_type)?;
    let columns = layout.fields.iter().enumerate().map(|(at, field)| {
        let repetition = match layout.is_required(at) {
            true => Repetition::REQUIRED,
            false => Repetition::OPTIONAL,
        };
        column(&field.name, &field.ty, repetition)
    });
    let (types, arrays): (Vec<_>, Vec<_>) =
        columns.collect::<ParquetResult<_>>().map_err(failed)?;
    let properties = WriterProperties::builder()
        .set_compression(compression(plan)?)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    let properties = Arc::new(properties.build());
    let schema = |types| {
        (Type::group_type_builder("schema")
            .with_fields(types)
            .build())
        .map(Arc::new)
    };
    let columns = types.iter().zip(arrays).map(|(ty, array)| {
        let file =
            SerializedFileWriter::new(Vec::new(), schema(vec![ty.clone()])?, properties.clone())?;
        let arrays = Arc::new(Schema::new(vec![array.clone()]));
        Ok((array, ArrowRowGroupWriterFactory::try_new(&file, arrays)?))
    });
    Ok(Arc::new(ParquetWriter {
        layout,
        columns: columns.collect::<ParquetResult<_>>().map_err(failed)?,
        schema: schema(types).map_err(failed)?,
        properties,
    }))
}

fn own_type(ty: &ColumnType) -> Option<FileType> {
    match ty {
        ColumnType::Time { .. } => Some(FileType::Time(Unit::Micros)),
        ColumnType::Uuid => Some(FileType::Uuid),
        ColumnType::Json | ColumnType::Jsonb => Some(FileType::Json),
        _ => None,
    }
}

fn compression(plan: &WritePlan) -> Result<Compression> {
    let level = plan.compression_level();
    let compression = match plan.table.codec {
        Some(Codec::None) => Ok(Compression::UNCOMPRESSED),
        Some(Codec::Gzip) => GzipLevel::try_new(level.unwrap_or(6) as u32).map(Compression::GZIP),
        Some(Codec::Zstd) => ZstdLevel::try_new(level.unwrap_or(3)).map(Compression::ZSTD),
        Some(Codec::Lz4) => Ok(Compression::LZ4_RAW),
        _ => Ok(Compression::SNAPPY),
    };
    compression.map_err(|_| {
        let message = format!("Parquet's codec has no level {}", level.unwrap_or(0));
        Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
    })
}

/// For each of its column chunks, whether that holds NaN.
fn leaves_with_nan(gathered: &Gathered) -> Vec<bool> {
    match gathered {
        Gathered::Floats(values) => vec![values.values().iter().any(|value| value.is_nan())],
        Gathered::List(_, _, items) => leaves_with_nan(items),
        Gathered::Struct(_, members) => members.iter().flat_map(leaves_with_nan).collect(),
        _ => vec![false],
    }
}

/// Bounds leave NaN out, so a reader that sorts it last, as Spark does, would skip it.
fn drop_bounds(chunk: &mut ArrowColumnChunk) -> ParquetResult<()> {
    let metadata = &mut chunk.close_mut().metadata;
    let nulls = metadata.statistics().and_then(Statistics::null_count_opt);
    let statistics = match metadata.column_type() {
        Physical::FLOAT => Statistics::float(None, None, None, nulls, false),
        _ => Statistics::double(None, None, None, nulls, false),
    };
    *metadata = metadata
        .clone()
        .into_builder()
        .set_statistics(statistics)
        .build()?;
    Ok(())
}

/// The crate declares IEEE's total order for floats, and has no setting for it. Polars 1.41 and
/// other readers refuse a file with an order that they do not know. Without NaN, which has no
/// bounds here, the types' own order is the same.
fn name_type_orders(file: &mut [u8], columns: usize) {
    const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
    const TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];
    // The orders are the footer's last field. Its stop byte, its length and the magic follow.
    let end = file.len() - 9;
    for order in file[..end]
        .as_rchunks_mut()
        .1
        .iter_mut()
        .rev()
        .take(columns)
    {
        assert!(
            [TYPE_ORDER, TOTAL_ORDER].contains(order),
            "a footer ends in its columns' orders"
        );
        *order = TYPE_ORDER;
    }
}

fn failed(error: ParquetError) -> Error {
    let message = format!("could not write the Parquet file: {error}");
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}

impl Writer for ParquetWriter {
    fn batch_bytes(&self) -> usize {
        GROUP_BYTES
    }

    fn encode(&self, rows: &Rows) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for group in self.layout.groups(rows)? {
            let mut chunks: Vec<ArrowColumnChunk> = Vec::new();
            for (index, (field, factory)) in self.columns.iter().enumerate() {
                let gathered = self.layout.gather(rows, group.clone(), index)?;
                let nans = leaves_with_nan(&gathered);
                let encode = || {
                    let leaves = compute_leaves(field, &array(gathered, field.data_type())?)?;
                    let writers = factory.create_column_writers(0)?.into_iter();
                    for ((mut writer, leaf), has_nan) in writers.zip(leaves).zip(nans) {
                        writer.write(&leaf)?;
                        let mut chunk = writer.close()?;
                        if has_nan {
                            drop_bounds(&mut chunk)?;
                        }
                        chunks.push(chunk);
                    }
                    Ok(())
                };
                encode().map_err(failed)?;
            }
            let size: u64 = chunks.iter().map(|chunk| chunk.close().bytes_written).sum();
            pieces.push(Piece::new(group.len(), size as usize, chunks));
        }
        Ok(pieces)
    }

    fn begin(&self, out: &mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> {
        let file =
            SerializedFileWriter::new(Vec::new(), self.schema.clone(), self.properties.clone());
        let mut object = ParquetObject(file.map_err(failed)?);
        object.0.flush()?;
        out.append(object.0.inner_mut());
        Ok(Box::new(object))
    }
}

struct ParquetObject(SerializedFileWriter<Vec<u8>>);

impl ParquetObject {
    /// Has the crate write straight to `out`.
    fn write_to(
        &mut self,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut SerializedFileWriter<Vec<u8>>) -> ParquetResult<()>,
    ) -> Result<()> {
        mem::swap(self.0.inner_mut(), out);
        write(&mut self.0).map_err(failed)?;
        self.0.flush()?;
        mem::swap(self.0.inner_mut(), out);
        Ok(())
    }
}

impl ObjectWriter for ParquetObject {
    fn append(&mut self, piece: Piece, out: &mut Vec<u8>) -> Result<()> {
        self.write_to(out, |file| {
            let mut group = file.next_row_group()?;
            for chunk in piece.into_content::<Vec<ArrowColumnChunk>>() {
                chunk.append_to_row_group(&mut group)?;
            }
            group.close().map(drop)
        })
    }

    fn held_bytes(&self) -> usize {
        let columns = self.0.schema_descr().num_columns();
        self.0.flushed_row_groups().len() * columns * CHUNK_METADATA_BYTES
    }

    fn finish(mut self: Box<Self>, out: &mut Vec<u8>) -> Result<()> {
        let columns = self.0.schema_descr().num_columns();
        self.write_to(out, |file| file.finish().map(drop))?;
        name_type_orders(out, columns);
        Ok(())
    }
}
