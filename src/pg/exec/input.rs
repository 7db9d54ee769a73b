//! A type's own judgement of a value: its input function, and a domain's constraints.

use std::cell::{Cell, LazyCell, UnsafeCell};
use std::ffi::{CStr, c_void};
use std::ptr;

use bucket_engine::Error;
use bucket_engine::definition::{DateOrder, is_smalldatetime};
use bucket_engine::value::input::calendar::round_to_minute;
use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::catalog::relation::Attribute;
use crate::pg::catalog::types;
use crate::pg::compat;
use crate::pg::runtime::datum::{self, Typed};
use crate::pg::runtime::error::{OrRaise, try_guard};
use crate::pg::runtime::memory::MemoryContext;
use crate::pg::runtime::violation::without_context;
use crate::pg::runtime::{clock, transaction};

unsafe extern "C-unwind" {
    fn domain_check(
        value: Datum,
        is_null: bool,
        domain: Oid,
        cache: *mut *mut c_void,
        memory: pg_sys::MemoryContext,
    );
}

/// Results are allocated in the current memory context. Every error is returned, a cancel too:
/// the caller may carry on only after one that [`is_refusal`], and only if it said that it would.
pub struct TypeInput {
    function: UnsafeCell<pg_sys::FmgrInfo>,
    io_parameter: Oid,
    base_type: Oid,
    typmod: i32,
    is_to_minute: bool,
    /// In place of `DateStyle`'s.
    date_order: Option<DateOrder>,
    /// Set if there are constraints to check.
    domain: Option<Oid>,
    domain_cache: Cell<Option<(*mut c_void, MemoryContext)>>,
    isolates_input: bool,
    isolates_domain: bool,
    /// Holds what the function caches between calls. Most columns never call it.
    memory: LazyCell<MemoryContext>,
}

/// Whether an error of a [`TypeInput`] says no more than that the value is bad.
pub fn is_refusal(error: &Error) -> bool {
    matches!(&error.sqlstate.0, [b'2', b'2', ..] | b"23502" | b"23514")
}

impl TypeInput {
    pub fn new(attribute: &Attribute, date_order: Option<DateOrder>, carries_on: bool) -> Self {
        let (base_type, typmod) = types::base_type(attribute.type_oid, attribute.typmod);
        let is_to_minute =
            base_type == pg_sys::TIMESTAMPOID && is_smalldatetime(&attribute.options);
        let (mut input, mut io_parameter) = (Oid::INVALID, Oid::INVALID);
        let mut function = pg_sys::FmgrInfo::default();
        // SAFETY: catalog lookups; `parse` gives the function its memory before any call.
        let has_constraints = unsafe {
            pg_sys::getTypeInputInfo(base_type, &raw mut input, &raw mut io_parameter);
            pg_sys::fmgr_info(input, &raw mut function);
            base_type != attribute.type_oid && pg_sys::DomainHasConstraints(attribute.type_oid)
        };
        Self {
            function: function.into(),
            io_parameter,
            base_type,
            // Rounding twice would make a minute of 29.5 seconds.
            typmod: if is_to_minute { -1 } else { typmod },
            is_to_minute,
            date_order,
            domain: has_constraints.then_some(attribute.type_oid),
            domain_cache: Cell::new(None),
            isolates_input: carries_on && !fails_cleanly(base_type),
            isolates_domain: carries_on && has_constraints,
            memory: LazyCell::new(MemoryContext::new),
        }
    }

    pub fn has_constraints(&self) -> bool {
        self.domain.is_some()
    }

    /// Whether the caller may carry on after a refusal of [`Self::parse`], whatever it said.
    pub fn fails_cleanly(&self) -> bool {
        fails_cleanly(self.base_type)
    }

    pub fn needs_subtransactions(&self) -> bool {
        self.isolates_input || self.isolates_domain
    }

    /// A value of the base type, from text in the database's encoding.
    pub fn parse(&self, text: &CStr) -> Result<Datum, Error> {
        // SAFETY: the function, its parameter and the modifier belong to one type.
        let call = || unsafe {
            (*self.function.get()).fn_mcxt = self.memory.as_ptr();
            compat::call_input(self.function.get(), text, self.io_parameter, self.typmod)
        };
        let value = isolated(self.isolates_input, || {
            clock::with_date_order(self.date_order, call)
        })?;
        Ok(match self.is_to_minute {
            true => Datum::from(round_to_minute(value.value() as i64)),
            false => value,
        })
    }

    /// Tests a value of the base type against the domain's constraints, if there are any.
    pub fn check(&self, value: Option<Datum>) -> Result<(), Error> {
        let Some(domain) = self.domain else {
            return Ok(());
        };
        let (datum, is_null) = (value.unwrap_or(Datum::from(0)), value.is_none());
        let (mut cache, memory) =
            (self.domain_cache.take()).unwrap_or_else(|| (ptr::null_mut(), MemoryContext::new()));
        let verdict = isolated(self.isolates_domain, || {
            // SAFETY: the value is of the domain's base type, and the cache lives in `memory`.
            unsafe {
                try_guard(|| domain_check(datum, is_null, domain, &raw mut cache, memory.as_ptr()))
            }
            .map_err(|thrown| thrown.to_error())
        });
        // A check that fails leaves what it computed in `memory`, which may go once rolled back.
        if verdict.is_ok() || !self.isolates_domain {
            self.domain_cache.set(Some((cache, memory)));
        }
        verdict
    }

    /// A value of the base type as text, for a message.
    pub fn show(&self, value: Datum) -> String {
        // SAFETY: callers pass what `parse` or the engine made for this type.
        datum::read(unsafe { Typed::new(self.base_type, value) })
    }
}

/// Runs `call`, if need be in a subtransaction, and without the callers' error contexts: they
/// add their lines when the error is raised.
pub(in crate::pg) fn isolated<T>(
    in_subtransaction: bool,
    call: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    without_context(|| match in_subtransaction {
        false => call(),
        true => transaction::attempt(|| call().or_raise())
            .map_err(|failure| failure.to_error().unwrap_or_else(|| failure.resume())),
    })
}

/// Whether the type's input function holds no lock, pin or other resource when it refuses a value.
fn fails_cleanly(type_oid: Oid) -> bool {
    // SAFETY: catalog lookups by value.
    let (element, kind) = unsafe {
        (
            pg_sys::get_element_type(type_oid),
            pg_sys::get_typtype(type_oid),
        )
    };
    if element != Oid::INVALID {
        return fails_cleanly(element);
    }
    match kind as u8 {
        pg_sys::TYPTYPE_ENUM => true,
        pg_sys::TYPTYPE_COMPOSITE | pg_sys::TYPTYPE_DOMAIN => false,
        _ => type_oid.to_u32() < pg_sys::FirstGenbkiObjectId,
    }
}
