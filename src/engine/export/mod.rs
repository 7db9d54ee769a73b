//! Writing rows to objects that appear only at the commit.
//!
//! ```text
//! backend          helper threads      network thread                        during COMMIT
//! Export ─► Rows ─► Writer::encode ─► Stream ─► OpenObject ─► Staged ─► Outbox ─► commit
//!   └─► the rows of further partitions are put aside, sorted by the caller, and replayed
//! ```

pub mod commit;
mod destination;
pub mod discard;
mod existing;
mod manifest;
mod modes;
mod names;
mod open_object;
mod outbox;
mod overwrite;
mod partition;
mod portion;
mod staged;
mod stream;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::Semaphore;

pub use destination::Destination;
pub use modes::{Admission, admit};
pub use outbox::{Outbox, Written};
pub use overwrite::Overwrite;

use crate::format::write::{WritePlan, Writer};
use crate::{Result, memory};

use crate::value::output::Rows;
use partition::Partitioner;
use portion::WRITERS;
use stream::{Seat, Shared, Stream};

/// How many of the partitions that were put aside are finished side by side.
const REPLAYED_STREAMS: usize = 2;

/// Of a huge row's buffer, as every partition has one.
const MOST_KEPT_BYTES: usize = 64 << 10;

/// A batch is there four times over: being filled, encoded, joined and sent.
const BATCHES_PER_BUDGET: usize = 8;

/// What the caller must do after a row.
pub enum Step<'a> {
    Nothing,
    /// Await [`Export::flush`].
    Flush,
    /// Keep this record. At the end, give all such to [`Export::replay`], sorted as bytes. Unless
    /// the export [`Export::has_folders`], they come in that order.
    PutAside(&'a [u8]),
}

/// One statement's writing. The transaction keeps its [`Outbox`], to commit or discard.
pub struct Export {
    shared: Arc<Shared>,
    batch_bytes: usize,
    streams: Vec<Stream>,
    /// The stream that took the last row.
    current: usize,
    /// `None` while every row goes straight to the one stream.
    router: Option<Router>,
    replay_seats: Arc<Semaphore>,
    replayed_folder: Vec<u8>,
}

struct Router {
    partitioner: Partitioner,
    row: Rows,
    streams: HashMap<Vec<u8>, usize>,
    /// The folder, NUL, the count of rows put aside, and the packed row.
    record: Vec<u8>,
    put_aside: u64,
}

impl Export {
    pub fn new(outbox: Arc<Outbox>, plan: WritePlan, writer: Arc<dyn Writer>) -> Result<Self> {
        let router = Router {
            partitioner: Partitioner::new(&plan)?,
            row: plan.empty_rows(),
            streams: HashMap::new(),
            record: Vec::new(),
            put_aside: 0,
        };
        let batch_bytes = (writer.batch_bytes()).min(memory::limit() / BATCHES_PER_BUDGET);
        let mut export = Self {
            batch_bytes,
            shared: Arc::new(Shared {
                seat_bytes: batch_bytes + open_object::part_bytes(&outbox.destination.options),
                outbox,
                plan,
                writer,
            }),
            streams: Vec::new(),
            current: 0,
            router: Some(router),
            replay_seats: Arc::new(Semaphore::new(REPLAYED_STREAMS)),
            replayed_folder: Vec::new(),
        };
        if !export.has_folders()
            && let Some(seat) = free_seat(&export.shared)
        {
            export
                .streams
                .push(Stream::open(&export.shared, b"", seat)?);
            export.router = None;
        }
        Ok(export)
    }

    pub fn outbox(&self) -> &Arc<Outbox> {
        &self.shared.outbox
    }

    pub fn has_folders(&self) -> bool {
        self.shared.outbox.destination.is_partitioned
    }

    /// Where the cells of the next row go.
    #[inline]
    pub fn rows(&mut self) -> &mut Rows {
        match &mut self.router {
            None => &mut self.streams[0].rows,
            Some(router) => &mut router.row,
        }
    }

    #[inline]
    pub fn end_row(&mut self) -> Result<Step<'_>> {
        if let Some(router) = &mut self.router {
            match router.route(&self.shared, &mut self.streams)? {
                Some(stream) => self.current = stream,
                None => return Ok(Step::PutAside(&router.record)),
            }
        }
        let is_full = self.streams[self.current].rows.size() >= self.batch_bytes;
        Ok(if is_full { Step::Flush } else { Step::Nothing })
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.streams[self.current].flush(&self.shared).await
    }

    pub fn bytes_written(&self) -> u64 {
        self.shared.outbox.bytes_written.load(Ordering::Relaxed)
    }

    /// Follows the last [`Self::end_row`].
    pub async fn close_streams(&mut self) -> Result<()> {
        for mut stream in self.streams.drain(..) {
            stream.flush(&self.shared).await?;
        }
        self.current = 0;
        Ok(())
    }

    /// Follows [`Self::close_streams`].
    pub async fn replay(&mut self, record: &[u8]) -> Result<()> {
        let end = memchr::memchr(0, record).expect("a record that was put aside");
        if self.streams.is_empty() || self.replayed_folder != record[..end] {
            self.replay_into(&record[..end]).await?;
        }
        let rows = &mut self.streams[0].rows;
        rows.make_room(record.len())?;
        rows.push_packed(&record[end + 1 + size_of::<u64>()..]);
        if rows.size() >= self.batch_bytes {
            self.flush().await?;
        }
        Ok(())
    }

    async fn replay_into(&mut self, folder: &[u8]) -> Result<()> {
        self.close_streams().await?;
        let turn = self.replay_seats.clone().acquire_owned().await;
        let seat = Seat {
            _share: WRITERS.take(self.shared.seat_bytes),
            _turn: Some(turn.expect("the seats are never closed")),
        };
        self.streams.push(Stream::open(&self.shared, folder, seat)?);
        self.replayed_folder = folder.to_vec();
        Ok(())
    }

    /// Waits until all that is left to do is to publish.
    pub async fn finish(&mut self) -> Result<()> {
        let destination = &self.shared.outbox.destination;
        let had_no_stream = self
            .router
            .as_ref()
            .is_some_and(|router| router.streams.is_empty() && router.put_aside == 0);
        if had_no_stream && destination.options.is_one_object() {
            self.replay_into(b"").await?;
        }
        self.close_streams().await?;
        self.shared.outbox.complete().await
    }
}

fn free_seat(shared: &Shared) -> Option<Seat> {
    Some(Seat {
        _share: WRITERS.try_take(shared.seat_bytes)?,
        _turn: None,
    })
}

impl Router {
    /// Moves the row to its folder's stream, or else leaves it in `record`.
    fn route(&mut self, shared: &Arc<Shared>, streams: &mut Vec<Stream>) -> Result<Option<usize>> {
        self.record.clear();
        self.record.shrink_to(MOST_KEPT_BYTES);
        self.partitioner.write_folder(&self.row, &mut self.record);
        let mut stream = self.streams.get(&self.record).copied();
        // Once rows are put aside no stream opens, or a folder's rows would lose their order.
        if stream.is_none()
            && self.put_aside == 0
            && let Some(seat) = free_seat(shared)
        {
            stream = Some(streams.len());
            self.streams.insert(self.record.clone(), streams.len());
            streams.push(Stream::open(shared, &self.record, seat)?);
        }
        self.record.push(0);
        self.record.extend(self.put_aside.to_be_bytes());
        let row_start = self.record.len();
        // Once packed, and once more in its stream or wherever it is put aside.
        memory::require(2 * self.row.size())?;
        self.record.reserve(self.row.size());
        self.row.pack(&mut self.record);
        self.row.clear();
        match stream {
            Some(stream) => {
                let rows = &mut streams[stream].rows;
                rows.make_room(self.record.len())?;
                rows.push_packed(&self.record[row_start..]);
            }
            None => self.put_aside += 1,
        }
        Ok(stream)
    }
}
