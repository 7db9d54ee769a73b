//! Tells what an object holds. The formats' own marks and suffixes are in their descriptors, and
//! those of what no format reads are here.

mod magic;
mod suffix;

pub use magic::{
    Foreign, HEAD_BYTES, foreign_content, format_by_magic, has_control_bytes, require_text,
};
pub use suffix::{Promise, format_warning};
