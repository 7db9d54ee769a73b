//! One object's bytes, for a reader on a helper thread.

mod copy;

use std::collections::VecDeque;
use std::future::{Ready, ready};
use std::io::{self, BufRead, Read};
use std::mem;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use futures_util::future::{Either, select};
use tokio::sync::watch;

pub use self::copy::MEMORY_BYTES;
use self::copy::Walk;
use super::pipe::Temporary;
use super::read_ahead::ReadAhead;
use super::stream::{Pieces, Stream};
use super::{Expansion, Object, Task, spawn};
use crate::{Error, Result, SqlState, threads};

/// A chunk may end anywhere, and may be empty.
pub type Chunks = Box<dyn Iterator<Item = Result<Bytes>> + Send>;

/// Which part of an object is fetched ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Sequential,
    /// Its last bytes, which `next_bytes` then gives. The reader asks for the rest by range.
    Tail,
    Nothing,
}

/// Dropping this ends every wait of the sources that were made with it.
#[derive(Default)]
pub struct Lease(watch::Sender<()>);

impl Lease {
    pub fn watch(&self) -> Watch {
        Watch(self.0.subscribe())
    }
}

/// A helper thread's end of a [`Lease`].
#[derive(Clone)]
pub struct Watch(watch::Receiver<()>);

impl Watch {
    /// Fails once the lease has gone.
    pub fn check(&self) -> Result<()> {
        self.0.has_changed().map(drop).map_err(|_| scan_ended())
    }

    pub fn wait<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let mut lease = self.0.clone();
        match threads::block_on(select(pin!(request), pin!(lease.changed()))) {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(scan_ended()),
        }
    }
}

/// Every wait ends, with an error, as soon as the scan does.
pub struct Source {
    ranges: Ranges,
    queue: Queue,
    current: Bytes,
    /// What was put back, and comes after `current`.
    returned: VecDeque<Bytes>,
}

/// Where a source's next bytes come from.
enum Queue {
    Ahead(Place),
    Stream(Stream),
    Walk(Walk),
    Chunks(Chunks),
}

impl Source {
    pub fn new(object: Arc<Object>, access: Access, ahead: &Arc<ReadAhead>, lease: &Lease) -> Self {
        Self::watched(object, access, ahead, lease.watch())
    }

    /// For an object that a helper thread opens.
    pub fn watched(
        object: Arc<Object>,
        access: Access,
        ahead: &Arc<ReadAhead>,
        watch: Watch,
    ) -> Self {
        let queue = match object.is_stream() {
            true => Queue::Stream(Stream::new(&object, access, &ahead.turn)),
            false => Queue::Ahead(Place {
                id: ahead.add(&object, access),
                ahead: ahead.clone(),
            }),
        };
        Self::of(Ranges::new(object, Content::Stored, watch), queue)
    }

    fn of(ranges: Ranges, queue: Queue) -> Self {
        Self {
            ranges,
            queue,
            current: Bytes::new(),
            returned: VecDeque::new(),
        }
    }

    /// Serves `content` as the object's, with no request and no thread. `pieces` are the parts of
    /// it that `next_bytes` gives, as the read-ahead would for the reader's [`Access`].
    pub fn in_memory(
        object: Arc<Object>,
        content: Bytes,
        pieces: impl Iterator<Item = Range<usize>>,
        lease: &Lease,
    ) -> Self {
        let pieces = Vec::from_iter(pieces.map(|piece| Ok(content.slice(piece))));
        let ranges = Ranges::new(object, Content::Memory(content), lease.watch());
        Self::of(ranges, Queue::Chunks(Box::new(pieces.into_iter())))
    }

    /// It may be an archive's member, which only [`Self::ranges`] can fetch from.
    pub fn object(&self) -> &Arc<Object> {
        &self.ranges.object
    }

    /// Present for an archive, and for all that comes out of it.
    pub fn expansion(&self) -> Option<&Arc<Expansion>> {
        self.ranges.expansion.as_ref()
    }

    pub fn meter(&mut self, expansion: Arc<Expansion>) {
        self.ranges.expansion = Some(expansion);
    }

    /// Random access to the object, outside the read-ahead.
    pub fn ranges(&self) -> &Ranges {
        &self.ranges
    }

    pub fn readiness(&self) -> Readiness {
        Readiness(match &self.queue {
            Queue::Ahead(place) => Awaited::Range(place.ahead.clone(), place.id),
            Queue::Stream(stream) => Awaited::Piece(stream.pieces.clone()),
            Queue::Walk(_) | Queue::Chunks(_) => Awaited::Nothing,
        })
    }

    /// The bytes that come next, without taking them; empty at the end.
    pub fn peek(&mut self) -> Result<&[u8]> {
        while self.current.is_empty() {
            let next = match &mut self.queue {
                _ if !self.returned.is_empty() => self.returned.pop_front().map(Ok),
                Queue::Ahead(place) => {
                    (place.ahead.take(place.id)).map(|range| self.ranges.wait(range))
                }
                Queue::Stream(stream) => self.ranges.wait(stream.pieces.next()).transpose(),
                Queue::Walk(walk) => walk.next(&self.ranges),
                Queue::Chunks(chunks) => chunks.next(),
            };
            let Some(bytes) = next else {
                self.ranges.check()?;
                break;
            };
            self.current = bytes?;
        }
        Ok(&self.current)
    }

    /// Makes [`Self::peek`] show at least `count` bytes, or all that are left.
    pub fn gather(&mut self, count: usize) -> Result<()> {
        let mut head = self.next_bytes()?.unwrap_or_default();
        while head.len() < count
            && let Some(more) = self.next_at_most(count - head.len())?
        {
            head = [head, more].concat().into();
        }
        self.put_back(vec![head]);
        Ok(())
    }

    /// Undoes the taking of these, which were the last.
    pub fn put_back(&mut self, mut pieces: Vec<Bytes>) {
        pieces.push(mem::take(&mut self.current));
        self.returned = pieces.into_iter().chain(self.returned.drain(..)).collect();
    }

    /// From now on gives these bytes, which must lie inside an object that is no stream.
    pub fn jump_to(&mut self, range: Range<u64>) {
        (self.current, self.returned) = Default::default();
        match &self.queue {
            Queue::Ahead(place) => place.ahead.aim(place.id, range),
            _ => self.queue = Queue::Walk(Walk::new(range)),
        }
    }

    /// Like [`Self::next_bytes`], for no more than `count`, which is not 0.
    pub fn next_at_most(&mut self, count: usize) -> Result<Option<Bytes>> {
        self.ranges.check()?;
        let count = count.min(self.peek()?.len());
        Ok((count > 0).then(|| self.current.split_to(count)))
    }

    /// The next range, without a copy.
    pub fn next_bytes(&mut self) -> Result<Option<Bytes>> {
        let at_end = self.peek()?.is_empty();
        Ok((!at_end).then(|| mem::take(&mut self.current)))
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Source {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.ranges.check()?;
        Ok(self.peek()?)
    }

    fn consume(&mut self, count: usize) {
        self.current.advance(count);
    }
}

/// A source's stream in the read-ahead, given up with it.
struct Place {
    ahead: Arc<ReadAhead>,
    id: u64,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.ahead.remove(self.id);
    }
}

/// Tells whether a source's next range is there, so that no thread has to wait for it.
pub struct Readiness(Awaited);

enum Awaited {
    Range(Arc<ReadAhead>, u64),
    Piece(Pieces),
    Nothing,
}

impl Readiness {
    /// Asks for that range even if there is no memory to read ahead with.
    pub fn insist(&self) {
        if let Awaited::Range(ahead, id) = &self.0 {
            ahead.insist(*id);
        }
    }
    pub fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        match &self.0 {
            Awaited::Range(ahead, id) => ahead.poll_ready(*id, cx),
            Awaited::Piece(pieces) => pieces.poll_ready(cx),
            Awaited::Nothing => Poll::Ready(()),
        }
    }
}

#[derive(Clone)]
pub struct Ranges {
    object: Arc<Object>,
    pub watch: Watch,
    content: Content,
    expansion: Option<Arc<Expansion>>,
}

/// Where all of an object is.
#[derive(Clone)]
enum Content {
    Stored,
    Memory(Bytes),
    File(Temporary),
}

impl Ranges {
    fn new(object: Arc<Object>, content: Content, watch: Watch) -> Self {
        Self {
            object,
            watch,
            content,
            expansion: None,
        }
    }

    /// For a stream that is made of this object's bytes.
    pub fn derive(&self, stream: Object, chunks: Chunks) -> Source {
        let ranges = Self {
            object: stream.into(),
            content: Content::Stored,
            ..self.clone()
        };
        Source::of(ranges, Queue::Chunks(chunks))
    }

    pub fn object(&self) -> &Arc<Object> {
        &self.object
    }

    /// Starts fetching a range, which must lie inside the object and not be empty.
    pub fn fetch(&self, range: Range<u64>) -> Fetch {
        let request = match &self.content {
            Content::Memory(content) => Either::Right(ready(Ok(
                content.slice(range.start as usize..range.end as usize)
            ))),
            Content::File(file) => {
                let (file, length) = (file.clone(), (range.end - range.start) as usize);
                Either::Left(spawn(async move { file.read(range.start, length).await }))
            }
            Content::Stored => Either::Left(self.object.get_range(range)),
        };
        Fetch {
            request,
            ranges: self.clone(),
        }
    }

    /// Fails once the scan has ended. A reader calls it during long work that yields nothing.
    pub fn check(&self) -> Result<()> {
        self.watch.check()
    }

    fn wait<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.watch.wait(request)
    }
}

/// A range on its way. Dropping it abandons the request.
pub struct Fetch {
    request: Either<Task<Result<Bytes>>, Ready<Result<Bytes>>>,
    ranges: Ranges,
}

impl Fetch {
    pub fn wait(self) -> Result<Bytes> {
        self.ranges.wait(self.request)
    }
}

fn scan_ended() -> Error {
    Error::new(SqlState::QUERY_CANCELED, "the scan has ended")
}
