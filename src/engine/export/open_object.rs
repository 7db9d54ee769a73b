//! An object that is taking pieces: its bytes are cut into equal parts and sent as they come.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use tokio::sync::Semaphore;

use super::outbox::Outbox;
use super::portion::HELD;
use super::staged::{Content, Staged};
use crate::definition::WriteOptions;
use crate::format::write::{ObjectWriter, Piece};
use crate::memory::{self, Reservation};
use crate::store::Chunk;
use crate::{Error, Result, SqlState, pool};

const MAX_PARTS: u32 = 10_000;
/// Objects are cut here at the latest, which leaves room for a last row and a footer.
const PLANNED_PARTS: u64 = 9_000;
const LEAST_PART_BYTES: u64 = 8 << 20;
/// The size of a `file_name` object is not known ahead, so its parts are the largest.
const MOST_PART_BYTES: u64 = 16 << 20;
/// Up to this size, an object is stored by one request during the commit.
const MOST_HELD_BYTES: usize = 1 << 20;

/// An object also ends when its writer holds this much for the footer, as a wide table's soon does.
const MOST_FOOTER_BYTES: usize = 16 << 20;

/// More under way would make no upload quicker.
const MOST_SENT_BYTES: usize = 32 << 20;
const MOST_SENT_PARTS: usize = 16;
static SENDING: Semaphore = Semaphore::const_new(MOST_SENT_BYTES);

pub fn part_bytes(options: &WriteOptions) -> usize {
    let wanted = options.max_file_size.div_ceil(PLANNED_PARTS);
    match options.is_one_object() {
        true => MOST_PART_BYTES as usize,
        false => wanted.clamp(LEAST_PART_BYTES, MOST_PART_BYTES) as usize,
    }
}

fn checksummed(bytes: Bytes) -> impl Future<Output = Result<Chunk>> {
    pool::run(move || Ok(Chunk::new(bytes)))
}

pub struct OpenObject {
    outbox: Arc<Outbox>,
    staged: Arc<Staged>,
    /// Away while a helper thread has it.
    writer: Option<Box<dyn ObjectWriter>>,
    /// What does not yet fill a part.
    pending: Vec<u8>,
    part_bytes: usize,
    parts: u32,
    /// The pieces' own account, which is ahead of the bytes if the writer holds some back.
    piece_bytes: u64,
    footer: Reservation,
    rows: u64,
}

impl OpenObject {
    pub fn new(outbox: &Arc<Outbox>, staged: Staged) -> Self {
        Self {
            staged: outbox.add(staged),
            outbox: outbox.clone(),
            writer: None,
            pending: Vec::new(),
            part_bytes: part_bytes(&outbox.destination.options),
            parts: 0,
            piece_bytes: 0,
            footer: Reservation::NONE,
            rows: 0,
        }
    }

    fn size(&self) -> u64 {
        u64::from(self.parts) * self.part_bytes as u64 + self.pending.len() as u64
    }

    pub fn has_room_for(&self, piece: &Piece) -> bool {
        let options = &self.outbox.destination.options;
        let limit = options
            .max_file_size
            .min(PLANNED_PARTS * self.part_bytes as u64);
        let size = self.size().max(self.piece_bytes) + piece.size as u64;
        options.is_one_object() || (size <= limit && self.footer.bytes() < MOST_FOOTER_BYTES)
    }

    /// Adds bytes that are already encoded, before the writer begins.
    pub async fn copy(&mut self, bytes: &[u8]) -> Result<()> {
        self.make_room(bytes.len())?;
        self.pending.extend_from_slice(bytes);
        self.send_full_parts().await
    }

    /// A large object gets room for a part at once, and for the piece that overfills it.
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        let needed = self.pending.len() + bytes;
        if needed > self.pending.capacity().max(MOST_HELD_BYTES) {
            let capacity = (needed + needed / 16).max(self.part_bytes * 5 / 4);
            memory::check(capacity)?;
            self.pending.reserve_exact(capacity - self.pending.len());
        }
        Ok(())
    }

    pub async fn begin(
        &mut self,
        begin: impl FnOnce(&mut Vec<u8>) -> Result<Box<dyn ObjectWriter>> + Send + 'static,
    ) -> Result<()> {
        let writer = self.write(begin).await?;
        self.footer.resize(writer.held_bytes());
        self.writer = Some(writer);
        Ok(())
    }

    pub async fn append(&mut self, piece: Piece) -> Result<()> {
        self.rows += piece.rows;
        self.piece_bytes += piece.size as u64;
        self.make_room(piece.size)?;
        let mut writer = self.writer.take().expect("an object that has begun");
        self.begin(move |out| writer.append(piece, out).map(|()| writer))
            .await
    }

    pub async fn close(mut self) -> Result<()> {
        let writer = self.writer.take().expect("an object that has begun");
        self.write(move |out| writer.finish(out)).await?;
        {
            let mut state = self.staged.state();
            (state.size, state.rows) = (self.size(), self.rows);
        }
        memory::check(self.pending.len())?;
        let bytes = Bytes::from(std::mem::take(&mut self.pending).into_boxed_slice());
        if self.parts == 0
            && bytes.len() <= MOST_HELD_BYTES
            && let Some(share) = HELD.try_take(bytes.len())
        {
            let chunk = checksummed(bytes).await?;
            self.staged.state().content = Content::Held {
                chunk,
                _share: Some(share),
            };
        } else if self.parts == 0 || !bytes.is_empty() {
            self.send_part(bytes).await?;
        }
        Ok(())
    }

    async fn write<T: Send + 'static>(
        &mut self,
        step: impl FnOnce(&mut Vec<u8>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut pending = std::mem::take(&mut self.pending);
        let before = pending.len();
        let result;
        (result, self.pending) = pool::run(move || Ok((step(&mut pending)?, pending))).await?;
        let added = (self.pending.len() - before) as u64;
        self.outbox
            .bytes_written
            .fetch_add(added, Ordering::Relaxed);
        self.send_full_parts().await?;
        Ok(result)
    }

    async fn send_full_parts(&mut self) -> Result<()> {
        if self.pending.len() < self.part_bytes {
            return Ok(());
        }
        let mut bytes = Bytes::from(std::mem::take(&mut self.pending));
        while bytes.len() >= self.part_bytes {
            self.send_part(bytes.split_to(self.part_bytes)).await?;
        }
        self.make_room(self.part_bytes)?;
        self.pending.extend_from_slice(&bytes);
        Ok(())
    }

    async fn send_part(&mut self, bytes: Bytes) -> Result<()> {
        if self.parts == MAX_PARTS {
            let message = format!("object \"{}\" is too large", self.staged.url());
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
                .with_detail(format!(
                    "An object has at most {MAX_PARTS} parts of {} MB.",
                    self.part_bytes >> 20
                ))
                .with_hint(match self.outbox.destination.options.is_piped {
                    true => "Write the rows in several statements.",
                    false => "Drop the option file_name, so that the export is split into several objects.",
                }));
        }
        self.parts += 1;
        let least = MOST_SENT_BYTES / MOST_SENT_PARTS;
        // Under a small budget, each part counts for several.
        let most_sent = (memory::limit() / 4).min(MOST_SENT_BYTES);
        let weight = bytes.len().max(least) * (MOST_SENT_BYTES / most_sent);
        let turn = SENDING
            .acquire_many(weight.min(MOST_SENT_BYTES) as u32)
            .await;
        let share = (turn, Reservation::passing(bytes.len()));
        let (staged, number, chunk) = (self.staged.clone(), self.parts, checksummed(bytes));
        self.outbox.spawn(async move {
            let _share = share;
            staged.upload_part(number, chunk.await?).await
        });
        Ok(())
    }
}
