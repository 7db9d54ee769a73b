//! Memory for by-reference datums, which never moves once written.

use std::mem;

const FIRST_CHUNK_BYTES: usize = 4 << 10;
const CHUNK_BYTES: usize = 64 << 10;
const HEADER_BYTES: usize = 4;
const SIZE_SHIFT: u32 = if cfg!(target_endian = "little") { 2 } else { 0 };

/// The longest value that a varlena header can describe.
pub const MAX_VARLENA_BYTES: usize = (1 << 30) - 1 - HEADER_BYTES;

#[derive(Default)]
pub struct Arena {
    /// Never grows past its capacity, so addresses in it stay valid.
    open: Vec<u8>,
    full: Vec<Vec<u8>>,
}

impl Arena {
    pub fn bytes(&self) -> usize {
        self.open.capacity() + self.full.iter().map(Vec::capacity).sum::<usize>()
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader {
            arena: self,
            chunk: 0,
        }
    }

    /// Stores the first `len` bytes of a finished datum, and returns its address.
    #[inline(always)]
    pub fn short(&mut self, image: [u8; 16], len: usize) -> usize {
        let (address, end) = self.make_room(image.len(), len);
        self.open.extend_from_slice(&image);
        self.open.truncate(end);
        address
    }

    /// Stores `content` and then `blanks` spaces as one varlena, and returns its address.
    #[inline(always)]
    pub fn varlena(&mut self, content: &[u8], blanks: usize) -> usize {
        let size = HEADER_BYTES + content.len() + blanks;
        let (address, end) = self.make_room(size + HEADER_BYTES, size);
        self.open
            .extend_from_slice(&varlena_header(size).to_ne_bytes());
        self.open.extend_from_slice(content);
        if blanks > 0 {
            self.open.resize(self.open.len() + blanks, b' ');
        }
        self.open.extend_from_slice(&[0; HEADER_BYTES]);
        self.open.truncate(end);
        address
    }

    /// Like [`Self::varlena`], at a multiple of eight, as an array of long values must be.
    pub fn aligned_varlena(&mut self, content: &[u8]) -> usize {
        let (address, _) = self.make_room(content.len() + 3 * HEADER_BYTES, 0);
        self.open
            .resize(self.open.len() + address % (2 * HEADER_BYTES), 0);
        self.varlena(content, 0)
    }

    /// Makes room to write `room` bytes. Returns their address, and the length at which a datum
    /// of `size` bytes leaves the next one aligned.
    #[inline(always)]
    fn make_room(&mut self, room: usize, size: usize) -> (usize, usize) {
        if self.open.capacity() - self.open.len() < room {
            self.add_chunk(room);
        }
        let address = self.open.as_ptr().expose_provenance() + self.open.len();
        (
            address,
            self.open.len() + size.next_multiple_of(HEADER_BYTES),
        )
    }

    #[cold]
    fn add_chunk(&mut self, size: usize) {
        let usual = (self.open.capacity() * 4).clamp(FIRST_CHUNK_BYTES, CHUNK_BYTES);
        let mut chunk: Vec<u8> = Vec::with_capacity(usual.max(size) + HEADER_BYTES);
        chunk.resize(chunk.as_ptr().addr().wrapping_neg() % HEADER_BYTES, 0);
        self.full.push(mem::replace(&mut self.open, chunk));
    }
}

/// Finds datums by their addresses, in the order in which they were stored.
pub struct Reader<'a> {
    arena: &'a Arena,
    chunk: usize,
}

impl<'a> Reader<'a> {
    /// The datum, and what follows it.
    #[inline]
    pub fn at(&mut self, address: usize) -> &'a [u8] {
        loop {
            let chunk = self.arena.full.get(self.chunk).unwrap_or(&self.arena.open);
            let offset = address.wrapping_sub(chunk.as_ptr().addr());
            if offset < chunk.len() {
                return &chunk[offset..];
            }
            assert!(
                self.chunk < self.arena.full.len(),
                "the datum is in the arena"
            );
            self.chunk += 1;
        }
    }

    /// Its content.
    #[inline]
    pub fn varlena(&mut self, address: usize) -> &'a [u8] {
        let datum = self.at(address);
        let header = u32::from_ne_bytes(*datum.first_chunk().expect("a varlena has a header"));
        &datum[HEADER_BYTES..(header >> SIZE_SHIFT) as usize]
    }
}

#[inline]
pub fn varlena_header(size: usize) -> u32 {
    (size as u32) << SIZE_SHIFT
}
