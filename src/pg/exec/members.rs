//! Takes arrays and composite values apart, for the formats that have lists and structs.

use std::ffi::c_char;
use std::{ptr, slice};

use bucket_engine::definition::ColumnType;
use bucket_engine::value::output::{Carrier, Packer};
use pgrx::pg_sys::{self, Datum, Oid};

use super::outgoing::{UUID_BYTES, detoasted, output_function, printed};
use crate::pg::catalog::types;
use crate::pg::compat;
use crate::pg::runtime::memory::MemoryContext;

/// Why a value cannot be packed.
pub enum Flaw {
    Dimensions(i32),
    LowerBound(i32),
    TypeChanged,
    TooLarge,
}

/// How the values of one type are packed.
pub enum Shape {
    Plain(Carrier),
    Printed(Box<pg_sys::FmgrInfo>),
    Array(Box<Element>),
    /// Its type, and each field's place and type.
    Composite(Oid, Vec<(usize, Oid, Shape)>),
}

pub struct Element {
    type_oid: Oid,
    length: i16,
    by_value: bool,
    align: c_char,
    shape: Shape,
}

impl Shape {
    /// It must not outlive the current memory context.
    pub fn new(type_oid: Oid) -> Self {
        let (ty, base) = (
            types::column_type(type_oid, -1),
            types::base_type(type_oid, -1).0,
        );
        match (Carrier::of_member(&ty), ty) {
            (Carrier::Printed, _) => Self::Printed(output_function(type_oid)),
            (Carrier::Members, ColumnType::Array { .. }) => {
                let (mut length, mut by_value, mut align) = (0, false, 0);
                // SAFETY: catalog lookups, which fill the variables given.
                let type_oid = unsafe {
                    let element = pg_sys::get_element_type(base);
                    pg_sys::get_typlenbyvalalign(
                        element,
                        &raw mut length,
                        &raw mut by_value,
                        &raw mut align,
                    );
                    element
                };
                Self::Array(Box::new(Element {
                    type_oid,
                    length,
                    by_value,
                    align,
                    shape: Self::new(type_oid),
                }))
            }
            (Carrier::Members, _) => {
                // SAFETY: the descriptor is a copy in the current context.
                let all =
                    unsafe { compat::attributes(pg_sys::lookup_rowtype_tupdesc_copy(base, -1)) };
                let live = all.iter().enumerate().filter(|(_, it)| !it.attisdropped);
                let fields = live.map(|(at, it)| (at, it.atttypid, Self::new(it.atttypid)));
                Self::Composite(base, fields.collect())
            }
            (carrier, _) => Self::Plain(carrier),
        }
    }
}

/// Packs one cell.
pub struct Packing<'a> {
    pub out: &'a mut Packer,
    pub scratch: &'a MemoryContext,
    pub max_bytes: usize,
}

impl Packing<'_> {
    /// Appends the members of an array or a composite value.
    ///
    /// # Safety
    /// `datum` must be of the shape's type.
    pub unsafe fn members(&mut self, shape: &mut Shape, datum: Datum) -> Result<(), Flaw> {
        // SAFETY: both kinds have a variable length, and what is made of them stays in `scratch`.
        unsafe {
            let whole = (self.scratch).run(|| pg_sys::pg_detoast_datum(datum.cast_mut_ptr()));
            match shape {
                Shape::Array(element) => self.elements(element, whole.cast()),
                Shape::Composite(type_oid, fields) => self.fields(*type_oid, fields, whole.cast()),
                _ => unreachable!("only these two have members"),
            }
        }
    }

    unsafe fn elements(
        &mut self,
        element: &mut Element,
        array: *mut pg_sys::ArrayType,
    ) -> Result<(), Flaw> {
        let (mut values, mut nulls, mut count) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: an array's header is followed by its dimensions, and then by their lower bounds.
        unsafe {
            match (*array).ndim {
                0 => return Ok(()),
                1 => match *array.add(1).cast::<i32>().add(1) {
                    1 => {}
                    bound => return Err(Flaw::LowerBound(bound)),
                },
                dimensions => return Err(Flaw::Dimensions(dimensions)),
            }
            self.scratch.run(|| {
                pg_sys::deconstruct_array(
                    array,
                    element.type_oid,
                    element.length.into(),
                    element.by_value,
                    element.align,
                    &raw mut values,
                    &raw mut nulls,
                    &raw mut count,
                );
            });
            (0..count as usize).try_for_each(|at| {
                self.member(
                    &mut element.shape,
                    (!*nulls.add(at)).then(|| *values.add(at)),
                )
            })
        }
    }

    unsafe fn fields(
        &mut self,
        type_oid: Oid,
        fields: &mut [(usize, Oid, Shape)],
        header: pg_sys::HeapTupleHeader,
    ) -> Result<(), Flaw> {
        // SAFETY: this follows record_out(), which also goes by the type's present descriptor.
        unsafe {
            let descriptor = pg_sys::lookup_rowtype_tupdesc(type_oid, -1);
            let all = compat::attributes(descriptor);
            let live = all.iter().enumerate().filter(|(_, it)| !it.attisdropped);
            let is_same = (live.map(|(at, it)| (at, it.atttypid)))
                .eq(fields.iter().map(|&(at, type_oid, _)| (at, type_oid)));
            let (mut values, mut nulls) = (vec![Datum::from(0); all.len()], vec![true; all.len()]);
            let mut tuple = pg_sys::HeapTupleData {
                t_len: pgrx::varlena::varsize_4b(header.cast()) as u32,
                t_data: header,
                ..Default::default()
            };
            if is_same {
                pg_sys::heap_deform_tuple(
                    &raw mut tuple,
                    descriptor,
                    values.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                );
            }
            if (*descriptor).tdrefcount >= 0 {
                pg_sys::DecrTupleDescRefCount(descriptor);
            }
            if !is_same {
                return Err(Flaw::TypeChanged);
            }
            (fields.iter_mut()).try_for_each(|(at, _, shape)| {
                self.member(shape, (!nulls[*at]).then_some(values[*at]))
            })
        }
    }

    unsafe fn member(&mut self, shape: &mut Shape, datum: Option<Datum>) -> Result<(), Flaw> {
        // SAFETY: the datum is of the shape's type, and what is made of it stays in `scratch`.
        unsafe {
            match (shape, datum) {
                (_, None) => self.out.push_null(),
                (Shape::Plain(Carrier::Numeric | Carrier::Bytea | Carrier::Text), Some(datum)) => {
                    self.bytes(detoasted(datum, self.scratch))?;
                }
                (Shape::Plain(Carrier::Uuid), Some(datum)) => {
                    self.bytes(slice::from_raw_parts(datum.cast_mut_ptr(), UUID_BYTES))?;
                }
                (Shape::Plain(Carrier::TimestampTz), Some(datum)) => {
                    self.out.push_timestamptz(datum.value() as i64);
                }
                (Shape::Plain(_), Some(datum)) => self.out.push_word(datum.value() as u64),
                (Shape::Printed(function), Some(datum)) => {
                    self.bytes(printed(function, datum, self.scratch))?;
                }
                (nested, Some(datum)) => {
                    let start = self.out.open();
                    self.members(nested, datum)?;
                    self.out.close(start);
                }
            }
        }
        self.check_room(0)
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        self.check_room(bytes.len())?;
        self.out.push_bytes(bytes);
        Ok(())
    }

    fn check_room(&self, more: usize) -> Result<(), Flaw> {
        match self.out.0.len() + more <= self.max_bytes {
            true => Ok(()),
            false => Err(Flaw::TooLarge),
        }
    }
}
