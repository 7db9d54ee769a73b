//! `bucket_fdw.resources()`: this backend's accounts of memory and descriptors.

use bucket_engine::memory;
use bucket_engine::store::descriptors;

use crate::pg::callbacks::function::{Call, sql_function};
use crate::pg::runtime::datum::Value;

sql_function!(bucket_fdw_resources, resources);

fn resources(call: &Call) {
    let (memory, (open, set_aside)) = (memory::usage(), descriptors::counts());
    let counts = [
        memory.reserved,
        memory.peak_reserved,
        memory.allocated,
        memory.peak_allocated,
        open,
        set_aside,
    ];
    let counts = counts.map(|count| count as i64);
    call.result_rows()
        .push(&counts.each_ref().map(|count| count as &dyn Value));
}
