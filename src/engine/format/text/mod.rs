//! What the formats that are made of text share.
//!
//! ```text
//! source ─► decompress ─► byte order mark ─► transcode ─► hold footer ─► blocks of whole records
//! ```

mod chunks;
mod decoding;
mod footer;
pub mod heading;
mod input;
mod lines;
mod missing_eol;
mod origin;
pub mod sample;
mod transcode;
mod unconverted;
pub(super) mod write;

pub use chunks::{Chunks, chunks_of, codec_of, decoded, decompressed};
pub use decoding::Decoding;
pub use footer::footer_is_a_row;
pub use input::{Block, Cut, TextInput, Window};
pub use lines::LineEnds;
pub use origin::{Span, TextOrigin};
pub use sample::Sample;
pub use transcode::{convert, drop_byte_order_mark};
pub use unconverted::UnconvertedOrigin;
