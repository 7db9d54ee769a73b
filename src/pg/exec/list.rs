//! PostgreSQL's lists.

use pgrx::pg_sys;

/// The members of a list of pointers.
///
/// # Safety
/// `list` must be NIL or a list of `T`, and stay unchanged while the iterator lives.
pub unsafe fn members<T>(list: *mut pg_sys::List) -> impl Iterator<Item = *mut T> {
    // SAFETY: the caller vouches for the list.
    let length = unsafe { list.as_ref() }.map_or(0, |list| list.length as usize);
    // SAFETY: the index is within the list, whose cells hold pointers.
    (0..length).map(move |index| unsafe { (*(*list).elements.add(index)).ptr_value.cast() })
}

/// The members of a list of integers or OIDs.
///
/// # Safety
/// `list` must be NIL or such a list, and stay unchanged while the iterator lives.
pub unsafe fn integers(list: *mut pg_sys::List) -> impl Iterator<Item = i32> {
    // SAFETY: the caller vouches for the list.
    let length = unsafe { list.as_ref() }.map_or(0, |list| list.length as usize);
    // SAFETY: the index is within the list, whose cells hold 32 bits.
    (0..length).map(move |index| unsafe { (*(*list).elements.add(index)).int_value })
}
