//! Fetches a scan's objects ahead of their readers: in order, and within its share of the memory.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;

use super::Object;
use super::arrival::Arrival;
use super::source::Access;
use super::stream::Turn;
use crate::Result;
use crate::memory::Reservation;

/// Ranges that may be under way or waiting to be read.
pub const MAX_RANGES: usize = 64;

/// A scan starts small, so that one that wants a few rows neither waits nor pays for more.
const FIRST_RANGE_BYTES: usize = 256 << 10;
const FIRST_WINDOW_BYTES: usize = 1 << 20;

/// A budget holds at least this many ranges, and one request brings at most half as many.
const RANGES_PER_BUDGET: usize = 16;
const MAX_SPAN: usize = RANGES_PER_BUDGET / 2;

/// A request is made as long as one connection can serve this often.
const REQUESTS_A_SECOND: usize = 12;

/// Holds most footers.
pub(super) const TAIL_BYTES: u64 = 64 << 10;

pub struct ReadAhead {
    window: Mutex<Window>,
    pub(super) turn: Turn,
}

struct Window {
    streams: VecDeque<Stream>,
    next_id: u64,
    most_bytes: usize,
    /// What has been requested and not yet taken.
    held: Reservation,
    held_ranges: usize,
    requested_bytes: usize,
    /// Of the request that ended last, in bytes a second.
    speed: Arc<AtomicUsize>,
}

struct Stream {
    id: u64,
    object: Arc<Object>,
    unrequested: Range<u64>,
    ranges: VecDeque<Arrival>,
}

impl ReadAhead {
    pub fn new(most_bytes: usize) -> Self {
        let window = Window {
            streams: VecDeque::new(),
            next_id: 0,
            most_bytes,
            held: Reservation::default(),
            held_ranges: 0,
            requested_bytes: 0,
            speed: Arc::default(),
        };
        Self {
            window: Mutex::new(window),
            turn: Turn::default(),
        }
    }

    /// Whether another object would be fetched at once.
    pub fn has_room(&self) -> bool {
        let window = self.window.lock();
        window.room(window.budget()) > 0
    }

    /// Abandons every request that no reader has taken.
    pub fn clear(&self) {
        let mut window = self.window.lock();
        window.streams.clear();
        (window.held, window.held_ranges) = Default::default();
    }

    pub(super) fn add(&self, object: &Arc<Object>, access: Access) -> u64 {
        let start = match access {
            Access::Sequential => 0,
            Access::Nothing => object.size,
            Access::Tail => object.size.saturating_sub(TAIL_BYTES),
        };
        let mut window = self.window.lock();
        let id = window.next_id;
        window.next_id += 1;
        window.streams.push_back(Stream {
            id,
            object: object.clone(),
            unrequested: start..object.size,
            ranges: VecDeque::new(),
        });
        window.top_up();
        id
    }

    pub(super) fn remove(&self, id: u64) {
        let mut window = self.window.lock();
        if let Some(index) = window.find(id) {
            while window.release(index).is_some() {}
            window.streams.remove(index);
            window.top_up();
        }
    }

    /// Gives up what the stream has requested, and makes it these bytes of its object.
    pub(super) fn aim(&self, id: u64, range: Range<u64>) {
        let mut window = self.window.lock();
        if let Some(index) = window.find(id) {
            while window.release(index).is_some() {}
            window.streams[index].unrequested = range;
            window.top_up();
        }
    }

    /// Ready once the stream's next range has arrived, or it has none left. A range that is not
    /// requested yet wakes nobody: its turn comes when an earlier stream is read.
    pub(super) fn poll_ready(&self, id: u64, cx: &mut Context<'_>) -> Poll<()> {
        let mut window = self.window.lock();
        let Some(index) = window.find(id) else {
            return Poll::Ready(());
        };
        let stream = &mut window.streams[index];
        match stream.ranges.front_mut() {
            Some(range) => range.poll_arrival(cx),
            None if stream.unrequested.is_empty() => Poll::Ready(()),
            None => Poll::Pending,
        }
    }

    /// Requests the stream's next range now, if its turn has not come.
    pub(super) fn insist(&self, id: u64) {
        let mut window = self.window.lock();
        if let Some(index) = window.find(id) {
            window.insist(index);
        }
    }

    /// The stream's next range, whatever the budget says.
    pub(super) fn take(&self, id: u64) -> Option<impl Future<Output = Result<Bytes>> + use<>> {
        let mut window = self.window.lock();
        let index = window.find(id)?;
        window.insist(index);
        let range = window.release(index);
        window.top_up();
        range.map(|(range, memory)| range.content(memory))
    }
}

impl Window {
    fn find(&self, id: u64) -> Option<usize> {
        self.streams
            .binary_search_by_key(&id, |stream| stream.id)
            .ok()
    }

    fn budget(&self) -> usize {
        self.most_bytes.min(self.held.share())
    }

    /// How many more bytes may be requested.
    fn room(&self, budget: usize) -> usize {
        let taken = self.requested_bytes - self.held.bytes();
        let limit = budget.min(FIRST_WINDOW_BYTES.max(taken.saturating_mul(2)));
        let has_slot = self.held_ranges < MAX_RANGES;
        limit.saturating_sub(self.held.bytes()) * usize::from(has_slot)
    }

    fn top_up(&mut self) {
        let budget = self.budget();
        for index in 0..self.streams.len() {
            while !self.streams[index].unrequested.is_empty() {
                if self.room(budget) < self.next_request_bytes(index, budget) {
                    return;
                }
                self.request(index, budget);
            }
        }
    }

    fn insist(&mut self, index: usize) {
        let stream = &self.streams[index];
        if stream.ranges.is_empty() && !stream.unrequested.is_empty() {
            self.request(index, self.budget());
        }
    }

    fn range_bytes(&self, budget: usize) -> usize {
        let least = budget.clamp(TAIL_BYTES as usize, FIRST_RANGE_BYTES);
        let largest = (budget / RANGES_PER_BUDGET).max(least);
        // Powers of two keep ranges aligned with the blocks that stores read.
        1 << self.requested_bytes.clamp(least, largest).ilog2()
    }

    fn next_request_bytes(&self, index: usize, budget: usize) -> usize {
        let left = &self.streams[index].unrequested;
        (left.end - left.start).min((self.range_bytes(budget) * self.span(budget)) as u64) as usize
    }

    fn request(&mut self, index: usize, budget: usize) {
        let (bytes, range_bytes) = (
            self.next_request_bytes(index, budget),
            self.range_bytes(budget),
        );
        let stream = &mut self.streams[index];
        let start = stream.unrequested.start;
        stream.unrequested.start += bytes as u64;
        let ranges = stream.object.get_in_pieces(
            start..start + bytes as u64,
            range_bytes,
            self.speed.clone(),
        );
        self.requested_bytes += bytes;
        self.held.resize(self.held.bytes() + bytes);
        self.held_ranges += ranges.len();
        stream.ranges.extend(ranges);
    }

    /// How many ranges one request brings. A slow connection needs many beside it; a fast store
    /// spends less on a few long requests.
    fn span(&self, budget: usize) -> usize {
        // Until then a long request might never fit into the window.
        if self.requested_bytes < budget {
            return 1;
        }
        let bytes = self.speed.load(Ordering::Relaxed) / REQUESTS_A_SECOND;
        (bytes.min(budget / 2) / self.range_bytes(budget)).clamp(1, MAX_SPAN)
    }

    fn release(&mut self, index: usize) -> Option<(Arrival, Reservation)> {
        let range = self.streams[index].ranges.pop_front()?;
        self.held_ranges -= 1;
        let memory = self.held.split(range.bytes());
        Some((range, memory))
    }
}
