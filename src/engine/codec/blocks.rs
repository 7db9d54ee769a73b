//! Reads a stream that is a run of separately compressed blocks.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use crate::memory;

pub(super) trait Framing {
    /// Decodes the next block into `plain`, which keeps what the last call left there, and says
    /// where in it the block lies. `None` is the stream's proper end.
    fn next_block(
        &mut self,
        input: &mut dyn BufRead,
        plain: &mut Vec<u8>,
    ) -> io::Result<Option<Range<usize>>>;
}

pub(super) struct BlockReader<F, R> {
    framing: F,
    input: R,
    plain: Vec<u8>,
    unread: Range<usize>,
}

impl<F, R> BlockReader<F, R> {
    pub fn new(framing: F, input: R) -> Self {
        Self {
            framing,
            input,
            plain: Vec::new(),
            unread: 0..0,
        }
    }
}

impl<F: Framing, R: BufRead> Read for BlockReader<F, R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.framing.next_block(&mut self.input, &mut self.plain)? {
                Some(block) => self.unread = block,
                None => return Ok(0),
            }
        }
        let count = (&self.plain[self.unread.clone()]).read(output)?;
        self.unread.start += count;
        Ok(count)
    }
}

pub(super) fn read_array<const N: usize>(input: &mut dyn BufRead) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Grows `buffer` only as bytes arrive, so that a false length costs no memory.
pub(super) fn read_counted(
    input: &mut dyn BufRead,
    length: usize,
    buffer: &mut Vec<u8>,
) -> io::Result<()> {
    buffer.clear();
    memory::require(length.saturating_sub(buffer.capacity()))?;
    match input.take(length as u64).read_to_end(buffer)? == length {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// The first `length` bytes of `buffer`, which never shrinks, so that it is zeroed only once.
pub(super) fn room(buffer: &mut Vec<u8>, length: usize) -> io::Result<&mut [u8]> {
    if buffer.len() < length {
        memory::require(length)?;
        buffer.resize(length, 0);
    }
    Ok(&mut buffer[..length])
}
