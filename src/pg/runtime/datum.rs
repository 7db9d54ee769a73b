//! Rust values as the arguments and results of SQL.

use bucket_engine::{Error, SqlState};
use pgrx::pg_sys::{self, Datum, Oid};

use super::error::{guard, raise};
use super::text;

unsafe extern "C-unwind" {
    fn OidInputFunctionCall(
        function: Oid,
        text: *const std::ffi::c_char,
        io: Oid,
        typmod: i32,
    ) -> Datum;
}

/// A `timestamptz`: microseconds since 2000 began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamp(pub i64);

impl Timestamp {
    const UNIX_MICROS_AT_2000: i64 = 946_684_800_000_000;

    pub fn from_unix_micros(micros: i64) -> Self {
        Self(micros.saturating_sub(Self::UNIX_MICROS_AT_2000))
    }

    /// In ISO style, which reads back the same under any settings.
    pub fn to_iso(self) -> String {
        // SAFETY: it returns a C string, also for a value out of range.
        unsafe { text::from_c(pg_sys::timestamptz_to_str(self.0)) }
    }

    pub fn unix_micros(self) -> i64 {
        self.0.saturating_add(Self::UNIX_MICROS_AT_2000)
    }
}

/// A `jsonb`, given as its text. To read one, ask for a `String`.
pub struct Jsonb(pub String);

/// A `text` that is in the database's encoding already.
pub struct DatabaseText<'a>(pub &'a [u8]);

/// A `text` in which `?` stands for any character that the database cannot hold.
pub struct LossyText<'a>(pub &'a str);

/// A Rust type that stands for one SQL type.
pub trait SqlType {
    const OID: Oid;

    /// Allocated in the current memory context. `None` is NULL.
    fn datum(&self) -> Option<Datum>;
}

/// Any [`SqlType`], for lists of mixed values.
pub trait Value {
    fn typed_datum(&self) -> (Oid, Option<Datum>);
}

impl<T: SqlType> Value for T {
    fn typed_datum(&self) -> (Oid, Option<Datum>) {
        (T::OID, self.datum())
    }
}

macro_rules! sql_types {
    ($($rust:ty, $oid:ident, |$value:ident| $datum:expr;)*) => {$(
        impl SqlType for $rust {
            const OID: Oid = pg_sys::$oid;

            fn datum(&self) -> Option<Datum> {
                let $value = self;
                Some($datum)
            }
        }
    )*};
}

sql_types! {
    (), VOIDOID, |_nothing| Datum::from(0);
    bool, BOOLOID, |value| Datum::from(*value);
    i32, INT4OID, |value| Datum::from(*value);
    i64, INT8OID, |value| Datum::from(*value);
    Oid, OIDOID, |value| Datum::from(*value);
    Timestamp, TIMESTAMPTZOID, |value| Datum::from(value.0);
    str, TEXTOID, |value| varlena(&text::to_database(value));
    String, TEXTOID, |value| varlena(&text::to_database(value));
    DatabaseText<'_>, TEXTOID, |value| varlena(value.0);
    LossyText<'_>, TEXTOID, |value| varlena(&text::to_database_lossy(value.0));
    [u8], BYTEAOID, |value| varlena(value);
    Jsonb, JSONBOID, |value| jsonb(&value.0);
    Vec<String>, TEXTARRAYOID, |value| array(pg_sys::TEXTOID, value.iter().map(SqlType::datum));
}

impl<T: SqlType + ?Sized> SqlType for &T {
    const OID: Oid = T::OID;

    fn datum(&self) -> Option<Datum> {
        T::datum(self)
    }
}

impl<T: SqlType> SqlType for Option<T> {
    const OID: Oid = T::OID;

    fn datum(&self) -> Option<Datum> {
        self.as_ref()?.datum()
    }
}

fn varlena(bytes: &[u8]) -> Datum {
    let length = i32::try_from(bytes.len()).unwrap_or(i32::MAX - 8);
    // SAFETY: it copies `length` bytes, or refuses a length over 1 GB.
    unsafe { pg_sys::cstring_to_text_with_len(bytes.as_ptr().cast(), length) }.into()
}

fn jsonb(json: &str) -> Datum {
    let json = text::to_c(json);
    let input = Oid::from_u32(pg_sys::F_JSONB_IN);
    // SAFETY: the text is a C string.
    unsafe { guard(|| OidInputFunctionCall(input, json.as_ptr(), pg_sys::JSONBOID, -1)) }
}

fn array(element: Oid, cells: impl Iterator<Item = Option<Datum>>) -> Datum {
    let (mut values, mut nulls) = crate::pg::callbacks::function::split_nulls(cells);
    let (mut count, mut first) = (values.len() as i32, 1);
    let (mut length, mut by_value, mut align) = (0, false, 0);
    // SAFETY: the elements are described as the catalog describes their type.
    unsafe {
        pg_sys::get_typlenbyvalalign(element, &raw mut length, &raw mut by_value, &raw mut align);
        pg_sys::construct_md_array(
            values.as_mut_ptr(),
            nulls.as_mut_ptr(),
            1,
            &raw mut count,
            &raw mut first,
            element,
            length.into(),
            by_value,
            align,
        )
        .into()
    }
}

/// An array parameter, made of what `.1` takes from each member of `.0`.
pub struct ArrayOf<'a, T, E>(pub &'a [T], pub fn(&'a T) -> E);

impl<T, E: SqlType> Value for ArrayOf<'_, T, E> {
    fn typed_datum(&self) -> (Oid, Option<Datum>) {
        let cells = self.0.iter().map(|member| self.1(member).datum());
        // SAFETY: a catalog lookup by value.
        (
            unsafe { pg_sys::get_array_type(E::OID) },
            Some(array(E::OID, cells)),
        )
    }
}

/// A value that PostgreSQL gave us, valid for `'a`.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    type_oid: Oid,
    datum: Datum,
    lifetime: std::marker::PhantomData<&'a ()>,
}

impl Typed<'_> {
    /// # Safety
    /// `datum` must be a value of that type, not NULL, and stay valid.
    pub(in crate::pg) unsafe fn new(type_oid: Oid, datum: Datum) -> Self {
        Self {
            type_oid,
            datum,
            lifetime: std::marker::PhantomData,
        }
    }

    /// The bytes of a varlena.
    pub(in crate::pg) fn content(&self) -> Vec<u8> {
        // SAFETY: callers have checked that the type is a varlena.
        unsafe {
            let plain = pg_sys::pg_detoast_datum_packed(self.datum.cast_mut_ptr());
            pgrx::varlena_to_byte_slice(plain).to_vec()
        }
    }
}

/// A Rust type that SQL values of some types can be read as.
pub trait FromSql: Sized {
    /// `None` if the value's type does not fit.
    fn from_sql(value: Typed<'_>) -> Option<Self>;
}

/// Raises an error if the value's type does not fit.
pub(in crate::pg) fn read<T: FromSql>(value: Typed<'_>) -> T {
    T::from_sql(value).unwrap_or_else(|| {
        let name = crate::pg::catalog::types::type_name(value.type_oid, -1);
        let message = format!("bucket_fdw got a value of the unexpected type {name}");
        raise(Error::new(SqlState::DATATYPE_MISMATCH, message))
    })
}

/// Any type, as its output function prints it.
impl FromSql for String {
    fn from_sql(value: Typed<'_>) -> Option<Self> {
        let (mut output, mut is_varlena) = (Oid::INVALID, false);
        // SAFETY: the datum is of the type whose output function gets it.
        unsafe {
            pg_sys::getTypeOutputInfo(value.type_oid, &raw mut output, &raw mut is_varlena);
            Some(text::from_c(pg_sys::OidOutputFunctionCall(
                output,
                value.datum,
            )))
        }
    }
}

impl FromSql for bool {
    fn from_sql(value: Typed<'_>) -> Option<Self> {
        (value.type_oid == pg_sys::BOOLOID).then(|| value.datum.value() as u8 != 0)
    }
}

impl FromSql for i64 {
    fn from_sql(value: Typed<'_>) -> Option<Self> {
        let bits = value.datum.value();
        match value.type_oid {
            pg_sys::INT2OID => Some((bits as i16).into()),
            pg_sys::INT4OID => Some((bits as i32).into()),
            pg_sys::INT8OID => Some(bits as i64),
            _ => None,
        }
    }
}

impl FromSql for Oid {
    fn from_sql(value: Typed<'_>) -> Option<Self> {
        matches!(value.type_oid, pg_sys::OIDOID | pg_sys::REGCLASSOID)
            .then(|| Oid::from_u32(value.datum.value() as u32))
    }
}

impl FromSql for Timestamp {
    fn from_sql(value: Typed<'_>) -> Option<Self> {
        (value.type_oid == pg_sys::TIMESTAMPTZOID).then(|| Self(value.datum.value() as i64))
    }
}

impl FromSql for Vec<u8> {
    fn from_sql(value: Typed<'_>) -> Option<Self> {
        (value.type_oid == pg_sys::BYTEAOID).then(|| value.content())
    }
}

/// A `text[]`, which must hold no NULL.
impl FromSql for Vec<String> {
    fn from_sql(value: Typed<'_>) -> Option<Self> {
        let (mut values, mut count) = (std::ptr::null_mut(), 0);
        // SAFETY: the datum is a text[], and with no place for NULLs it refuses them.
        (value.type_oid == pg_sys::TEXTARRAYOID).then(|| unsafe {
            let (array, int) = (
                pg_sys::pg_detoast_datum(value.datum.cast_mut_ptr()).cast(),
                pg_sys::TYPALIGN_INT as _,
            );
            pg_sys::deconstruct_array(
                array,
                pg_sys::TEXTOID,
                -1,
                false,
                int,
                &raw mut values,
                std::ptr::null_mut(),
                &raw mut count,
            );
            (0..count as usize)
                .map(|place| read(Typed::new(pg_sys::TEXTOID, *values.add(place))))
                .collect()
        })
    }
}

/// A `text[]` of `name=value`, as the catalogs and the validator hold options.
impl FromSql for crate::pg::catalog::foreign::Options {
    fn from_sql(value: Typed<'_>) -> Option<Self> {
        // SAFETY: the datum is a text[], which becomes a list of DefElem.
        (value.type_oid == pg_sys::TEXTARRAYOID).then(|| unsafe {
            crate::pg::catalog::foreign::options(pg_sys::untransformRelOptions(value.datum))
        })
    }
}
