//! An export's columns as Parquet's types, and as the Arrow arrays from which the crate encodes them.

use std::sync::Arc;

use arrow_array::types::{Float32Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, FixedSizeBinaryArray, ListArray, StructArray};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, Field};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{Type, TypePtr};

use crate::format::columnar::gathered::Gathered;
use crate::format::columnar::types::{Clock, FileType};

const WIDE_BYTES: i32 = 16;

pub fn column(
    name: &str,
    ty: &FileType,
    repetition: Repetition,
) -> ParquetResult<(TypePtr, Field)> {
    let group = Type::group_type_builder(name).with_repetition(repetition);
    let (ty, array) = match ty {
        FileType::List(item) => {
            let (element, array) = column("element", item, Repetition::OPTIONAL)?;
            let list = Type::group_type_builder("list")
                .with_repetition(Repetition::REPEATED)
                .with_fields(vec![element]);
            let group = (group.with_logical_type(Some(LogicalType::List)))
                .with_fields(vec![Arc::new(list.build()?)]);
            (group.build()?, DataType::List(Arc::new(array)))
        }
        FileType::Struct(fields) => {
            let (types, arrays): (Vec<_>, Vec<_>) = (fields.iter())
                .map(|field| column(&field.name, &field.ty, Repetition::OPTIONAL))
                .collect::<ParquetResult<_>>()?;
            (
                group.with_fields(types).build()?,
                DataType::Struct(arrays.into()),
            )
        }
        _ => leaf(name, ty, repetition)?,
    };
    let is_nullable = repetition == Repetition::OPTIONAL;
    Ok((Arc::new(ty), Field::new(name, array, is_nullable)))
}

fn leaf(name: &str, ty: &FileType, repetition: Repetition) -> ParquetResult<(Type, DataType)> {
    use {FileType as F, LogicalType as L};
    let wide = DataType::FixedSizeBinary(WIDE_BYTES);
    let mut size = (-1, -1);
    let (array, logical) = match *ty {
        F::Bool => (DataType::Boolean, None),
        F::Int { bits: 16, .. } => (DataType::Int32, Some(L::integer(16, true))),
        F::Int { bits: 32, .. } => (DataType::Int32, None),
        F::Int { .. } => (DataType::Int64, None),
        F::Float4 => (DataType::Float32, None),
        F::Float8 => (DataType::Float64, None),
        F::Decimal { precision, scale } => {
            size = (precision.into(), scale.into());
            let array = match precision {
                ..=9 => DataType::Int32,
                10..=18 => DataType::Int64,
                _ => wide,
            };
            (array, Some(L::decimal(size.1, size.0)))
        }
        F::Date => (DataType::Int32, Some(L::Date)),
        F::Time(_) => (DataType::Int64, Some(L::time(false, TimeUnit::MICROS))),
        F::Timestamp(_, clock) => (
            DataType::Int64,
            Some(L::timestamp(clock == Clock::Instant, TimeUnit::MICROS)),
        ),
        F::Uuid => (wide, Some(L::Uuid)),
        F::Binary => (DataType::Binary, None),
        F::Json => (DataType::Binary, Some(L::Json)),
        _ => (DataType::Binary, Some(L::String)),
    };
    let (physical, length) = match array {
        DataType::Boolean => (Physical::BOOLEAN, -1),
        DataType::Int32 => (Physical::INT32, -1),
        DataType::Int64 => (Physical::INT64, -1),
        DataType::Float32 => (Physical::FLOAT, -1),
        DataType::Float64 => (Physical::DOUBLE, -1),
        DataType::Binary => (Physical::BYTE_ARRAY, -1),
        _ => (Physical::FIXED_LEN_BYTE_ARRAY, WIDE_BYTES),
    };
    let ty = Type::primitive_type_builder(name, physical)
        .with_repetition(repetition)
        .with_logical_type(logical)
        .with_length(length)
        .with_precision(size.0)
        .with_scale(size.1);
    Ok((ty.build()?, array))
}

/// The column's type guarantees that each value fits.
pub fn array(gathered: Gathered, ty: &DataType) -> ParquetResult<ArrayRef> {
    Ok(match (gathered, ty) {
        (Gathered::Ints(values), DataType::Boolean) => {
            Arc::new(BooleanArray::from_unary(&values, |value| value != 0))
        }
        (Gathered::Ints(values), DataType::Int32) => {
            Arc::new(values.unary::<_, Int32Type>(|v| v as i32))
        }
        (Gathered::Ints(values), _) => Arc::new(values),
        (Gathered::Floats(values), DataType::Float32) => {
            Arc::new(values.unary::<_, Float32Type>(|v| v as f32))
        }
        (Gathered::Floats(values), _) => Arc::new(values),
        (Gathered::Decimals(values), DataType::Int32) => {
            Arc::new(values.unary::<_, Int32Type>(|v| v as i32))
        }
        (Gathered::Decimals(values), DataType::Int64) => {
            Arc::new(values.unary::<_, Int64Type>(|v| v as i64))
        }
        (Gathered::Decimals(values), _) => {
            let bytes: Vec<u8> = values
                .values()
                .iter()
                .flat_map(|units| units.to_be_bytes())
                .collect();
            let nulls = values.nulls().cloned();
            Arc::new(FixedSizeBinaryArray::try_new(
                WIDE_BYTES,
                Buffer::from_vec(bytes),
                nulls,
            )?)
        }
        (Gathered::Bytes(values), DataType::Binary) => Arc::new(values),
        (Gathered::Bytes(values), _) => Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.iter(), WIDE_BYTES)?,
        ),
        (Gathered::List(nulls, starts, items), DataType::List(field)) => {
            let items = array(*items, field.data_type())?;
            Arc::new(ListArray::try_new(field.clone(), starts, items, nulls)?)
        }
        (Gathered::Struct(nulls, members), DataType::Struct(fields)) => {
            let members = (members.into_iter().zip(fields))
                .map(|(member, field)| array(member, field.data_type()))
                .collect::<ParquetResult<_>>()?;
            Arc::new(StructArray::try_new(fields.clone(), members, nulls)?)
        }
        _ => unreachable!("values are gathered for their type"),
    })
}
