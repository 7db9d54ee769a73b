//! Decodes a row group's checked pages with the `parquet` crate.
//!
//! The crate is given a schema of bare physical types. So it interprets nothing, and an invalid
//! string or a far date spoils one row and not the whole batch.

use std::iter;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, FixedSizeBinaryArray};
use arrow_schema::{DataType, Field};
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::pages::{Allowance, Pages, Slicer};
use super::schema::{Schema, Shape, ShapeKind};
use crate::format::columnar::damaged;
use crate::format::columnar::fetch::{Fetcher, Span};
use crate::format::columnar::inflate::Compression;
use crate::format::columnar::legacy::Calendar;
use crate::format::columnar::limits::{Budget, batch_bytes};
use crate::format::columnar::scan::{Decoder, Selection};
use crate::format::columnar::types::FileType;
use crate::format::columnar::vector::{Data, VALUE_BYTES, Vector};
use crate::{Error, Result, threads};

/// Fields are found by position, so they all have this name.
const NAME: &str = "f";

/// Most writers end a dictionary, and a page, at a megabyte.
const USUAL_COLUMN_BYTES: u64 = 2 << 20;

/// A column chunk, as the footer describes it.
pub struct Chunk {
    pub range: Range<u64>,
    pub compression: Option<Compression>,
    pub values: u64,
    pub plain_bytes: u64,
}

/// The needed fields of a file, as the crate sees them.
pub struct Columns {
    metadata: ParquetMetaData,
    levels: FieldLevels,
    types: Arc<[FileType]>,
    calendar: Calendar,
}

impl Columns {
    pub fn new(schema: &Schema, places: &[usize], calendar: Calendar) -> Result<Self> {
        let build = || -> ParquetResult<Self> {
            let (types, hints) = bare_fields(places.iter().map(|&at| &schema.shapes[at]))?;
            let root = Type::group_type_builder(NAME).with_fields(types).build()?;
            let bare = Arc::new(SchemaDescriptor::new(Arc::new(root)));
            let levels =
                parquet_to_arrow_field_levels(&bare, ProjectionMask::all(), Some(&hints.into()))?;
            let file = FileMetaData::new(1, 0, None, None, bare, None);
            Ok(Self {
                metadata: ParquetMetaData::new(file, Vec::new()),
                levels,
                types: (places.iter().map(|&at| schema.fields[at].ty.clone())).collect(),
                calendar,
            })
        };
        build().map_err(damaged)
    }

    /// Starts fetching a row group's chunks. Gives the bytes asked for, and their decoder.
    pub fn start(
        &self,
        fetcher: &Fetcher,
        chunks: Vec<Chunk>,
        rows: u64,
        selection: &Selection,
    ) -> Result<(u64, Box<dyn Decoder>)> {
        let (budget, failure) = (selection.budget(), Arc::<OnceLock<Error>>::default());
        let columns = self.metadata.file_metadata().schema_descr().columns();
        let (mut row_bytes, mut fixed_bytes) = (0_u64, 0);
        for (chunk, column) in chunks.iter().zip(columns) {
            let width = column.type_length().max(0) as u64;
            let decoded = chunk.values.saturating_mul(width.max(VALUE_BYTES as u64));
            row_bytes = row_bytes.saturating_add(decoded.max(chunk.plain_bytes) / rows);
            fixed_bytes += width;
        }
        budget.spend("a row", fixed_bytes)?;
        let fitting = batch_bytes() / row_bytes.max(fixed_bytes).max(1);
        let batch_rows = (fitting.min(rows) as usize).clamp(1, selection.batch_rows());

        let ranges: Vec<_> = chunks.iter().map(|chunk| chunk.range.clone()).collect();
        let spans = fetcher.spans(&ranges, selection.ahead_bytes());
        let bytes = spans.iter().map(Span::held).sum();
        let in_hand = |chunk: &Chunk| chunk.plain_bytes.min(USUAL_COLUMN_BYTES) as usize;
        let (working_bytes, allowance) =
            (chunks.iter().map(in_hand).sum(), Allowance::new(columns));
        let pages = spans.into_iter().zip(chunks).zip(columns);
        let pages = pages.map(|((span, chunk), column)| {
            Some(Pages {
                span,
                compression: chunk.compression,
                column: column.clone(),
                values_left: chunk.values,
                budget: budget.clone(),
                slicer: Slicer::new(column.clone(), allowance.clone()),
                failure: failure.clone(),
            })
        });
        let group = RowGroup {
            metadata: &self.metadata,
            rows: rows as usize,
            pages: Mutex::new(pages.collect()),
        };
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(
            &self.levels,
            &group,
            batch_rows,
            None,
        );
        let decoder = GroupDecoder {
            reader: reader.map_err(damaged)?,
            types: self.types.clone(),
            calendar: self.calendar,
            working_bytes,
            budget,
            failure,
        };
        Ok((bytes, Box::new(decoder)))
    }
}

/// The crate's types for these shapes, and the arrays to decode them to.
fn bare_fields<'a>(
    shapes: impl IntoIterator<Item = &'a Shape>,
) -> ParquetResult<(Vec<TypePtr>, Vec<Field>)> {
    shapes.into_iter().map(bare_field).collect()
}

fn bare_field(shape: &Shape) -> ParquetResult<(TypePtr, Field)> {
    let repetition = match shape.optional {
        true => Repetition::OPTIONAL,
        false => Repetition::REQUIRED,
    };
    let group = |repetition, fields| {
        (Type::group_type_builder(NAME).with_repetition(repetition)).with_fields(fields)
    };
    let (ty, array) = match shape.kind {
        ShapeKind::Leaf(physical, width) => {
            let array = match physical {
                Physical::BOOLEAN => DataType::Boolean,
                Physical::INT32 => DataType::Int32,
                Physical::INT64 => DataType::Int64,
                Physical::FLOAT => DataType::Float32,
                Physical::DOUBLE => DataType::Float64,
                // Views point into the page or the dictionary, so no string is copied or repeated.
                Physical::BYTE_ARRAY => DataType::BinaryView,
                _ => DataType::FixedSizeBinary(width as i32),
            };
            let ty = Type::primitive_type_builder(NAME, physical).with_repetition(repetition);
            (ty.with_length(width as i32).build()?, array)
        }
        ShapeKind::List(ref item) => {
            let (ty, field) = bare_field(item)?;
            let entry = Arc::new(group(Repetition::REPEATED, vec![ty]).build()?);
            let list = group(repetition, vec![entry]).with_logical_type(Some(LogicalType::List));
            (list.build()?, DataType::List(Arc::new(field)))
        }
        ShapeKind::Struct(ref members) => {
            let (types, fields) = bare_fields(members)?;
            (
                group(repetition, types).build()?,
                DataType::Struct(fields.into()),
            )
        }
    };
    Ok((Arc::new(ty), Field::new(NAME, array, shape.optional)))
}

struct RowGroup<'a> {
    metadata: &'a ParquetMetaData,
    rows: usize,
    pages: Mutex<Vec<Option<Pages>>>,
}

impl RowGroups for RowGroup<'_> {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(self.pages.lock()[leaf].take())))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(iter::empty())
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Pages>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}

struct GroupDecoder {
    reader: ParquetRecordBatchReader,
    types: Arc<[FileType]>,
    calendar: Calendar,
    working_bytes: usize,
    budget: Budget,
    failure: Arc<OnceLock<Error>>,
}

impl GroupDecoder {
    fn next_vectors(&mut self) -> Result<Option<(usize, Vec<Vector>)>> {
        let outcome = threads::catch_quietly(|| self.reader.next().transpose());
        self.budget.renew();
        if let Some(error) = self.failure.get() {
            return Err(error.clone());
        }
        let undecodable = || damaged("a page does not decode");
        let batch = (outcome.ok_or_else(undecodable)?)
            .map_err(|error| undecodable().with_detail(format!("{error}.")))?;
        Ok(batch.map(|batch| {
            let columns = batch.columns().iter().zip(self.types.iter());
            let vectors = columns.map(|(array, ty)| {
                let mut vector = vector(array, matches!(ty, FileType::Decimal { .. }));
                self.calendar.mend(ty, &mut vector);
                vector
            });
            (batch.num_rows(), vectors.collect())
        }))
    }
}

impl Decoder for GroupDecoder {
    fn working_bytes(&self) -> usize {
        self.working_bytes
    }

    fn decode(&mut self, left: u64) -> Result<(usize, Vec<Vector>)> {
        match self.next_vectors()? {
            Some(decoded) if (1..left).contains(&(decoded.0 as u64)) => Ok(decoded),
            Some(decoded) if decoded.0 as u64 == left && self.next_vectors()?.is_none() => {
                Ok(decoded)
            }
            _ => Err(damaged("a row group does not have the rows that it claims")),
        }
    }
}

fn vector(array: &dyn Array, is_decimal: bool) -> Vector {
    let data = match array.data_type() {
        DataType::Boolean => {
            Data::Int32(array.as_boolean().values().iter().map(i32::from).collect())
        }
        DataType::Int32 => Data::Int32(array.as_primitive::<Int32Type>().values().clone()),
        DataType::Int64 => Data::Int64(array.as_primitive::<Int64Type>().values().clone()),
        DataType::Float32 => Data::Float4(array.as_primitive::<Float32Type>().values().clone()),
        DataType::Float64 => Data::Float8(array.as_primitive::<Float64Type>().values().clone()),
        DataType::BinaryView => Data::Views(array.as_binary_view().clone()),
        DataType::FixedSizeBinary(..=8) if is_decimal => {
            short_decimals(array.as_fixed_size_binary())
        }
        DataType::FixedSizeBinary(_) => Data::Fixed(array.as_fixed_size_binary().clone()),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            Data::List(
                list.offsets().inner().clone(),
                Box::new(vector(list.values(), false)),
            )
        }
        _ => {
            let members = array.as_struct().columns().iter();
            Data::Struct(members.map(|member| vector(member, false)).collect())
        }
    };
    let nulls = array
        .nulls()
        .filter(|nulls| nulls.null_count() > 0)
        .cloned();
    Vector { nulls, data }
}

/// Big-endian numbers of at most eight bytes, as integers.
fn short_decimals(array: &FixedSizeBinaryArray) -> Data {
    let (bytes, width) = (array.value_data(), array.value_length() as usize);
    let units = (0..array.len()).map(|row| {
        let rest = &bytes[row * width..];
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut word = [0; 8];
            word[..rest.len()].copy_from_slice(rest);
            word
        });
        i64::from_be_bytes(word) >> (64 - 8 * width)
    });
    Data::Int64(units.collect::<Vec<_>>().into())
}
