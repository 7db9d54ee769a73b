//! Fetches the byte ranges of a row group's columns, a bounded amount ahead of their decoders.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{damaged, ends_too_soon};
use crate::store::source::{Fetch, Ranges, Source};
use crate::{Result, memory};

const MIN_REQUEST_BYTES: u64 = 64 << 10;
const MAX_REQUEST_BYTES: u64 = 4 << 20;

pub struct Fetcher {
    ranges: Ranges,
    tail: Bytes,
}

impl Fetcher {
    pub fn new(mut source: Source) -> Result<Self> {
        Ok(Self {
            tail: source.next_bytes()?.unwrap_or_default(),
            ranges: source.ranges().clone(),
        })
    }

    pub fn size(&self) -> u64 {
        // A stream's tail is all of it.
        (self.ranges.object().known_size()).unwrap_or(self.tail.len() as u64)
    }

    /// The object's last bytes, which come before anything is asked for.
    pub fn tail(&self) -> &[u8] {
        &self.tail
    }

    /// Fails once the scan has ended.
    pub fn check(&self) -> Result<()> {
        self.ranges.check()
    }

    /// `length` bytes from `start`, if the object has them.
    pub fn range(&self, start: u64, length: u64) -> Result<Range<u64>> {
        match start.checked_add(length) {
            Some(end) if end <= self.size() => Ok(start..end),
            _ => Err(damaged("its footer points beyond its end")),
        }
    }

    /// Starts fetching all of one range.
    pub fn span(&self, range: Range<u64>) -> Span {
        self.spans(&[range], u64::MAX).remove(0)
    }

    /// Starts fetching `ranges`, which together stay about `ahead` bytes ahead of their readers.
    /// Small neighbours share a request; no byte outside the ranges is asked for.
    pub fn spans(&self, ranges: &[Range<u64>], ahead: u64) -> Vec<Span> {
        let total = ranges.iter().map(length).fold(0, u64::saturating_add);
        let share = (ahead as f64 / total.max(1) as f64).min(1.0);
        let mut spans: Vec<Span> = (ranges.iter())
            .map(|range| self.idle_span(range.clone(), share))
            .collect();
        let mut small: Vec<&mut Span> = (spans.iter_mut())
            .filter(|span| (1..=span.request_bytes).contains(&length(&span.unasked)))
            .collect();
        small.sort_by_key(|span| span.unasked.start);
        let mut rest = &mut small[..];
        while let Some(first) = rest.first() {
            let mut joined = first.unasked.start..first.unasked.start;
            let joins = |span: &&&mut Span| {
                let next = &span.unasked;
                let fits = next.start == joined.end && next.end - joined.start <= MAX_REQUEST_BYTES;
                joined.end = if fits { next.end } else { joined.end };
                fits
            };
            let count = rest.iter().take_while(joins).count();
            let request = Request::start(&self.ranges, joined.clone());
            let (neighbours, later) = rest.split_at_mut(count);
            for span in neighbours {
                let range = mem::take(&mut span.unasked);
                let within = range.start - joined.start..range.end - joined.start;
                span.asked.push_back((request.clone(), within));
            }
            rest = later;
        }
        spans.iter_mut().for_each(Span::ask_ahead);
        spans
    }

    fn idle_span(&self, mut range: Range<u64>, share: f64) -> Span {
        let tail_start = self.size() - self.tail.len() as u64;
        let mut current = Bytes::new();
        if range.start >= tail_start {
            let Range { start, end } = mem::take(&mut range);
            current = (self.tail).slice((start - tail_start) as usize..(end - tail_start) as usize);
        }
        let window = (length(&range) as f64 * share).ceil() as u64;
        let request_bytes = if share < 1.0 { window / 2 } else { window };
        let request_bytes = request_bytes.clamp(MIN_REQUEST_BYTES, MAX_REQUEST_BYTES);
        Span {
            ranges: self.ranges.clone(),
            current,
            asked: VecDeque::new(),
            unasked: range,
            request_bytes,
            max_requests: window.div_ceil(request_bytes).max(1) as usize,
        }
    }
}

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// One request, which neighbouring spans share.
struct Request {
    fetch: Option<Fetch>,
    outcome: Result<Bytes>,
}

impl Request {
    fn start(ranges: &Ranges, range: Range<u64>) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self {
            fetch: Some(ranges.fetch(range)),
            outcome: Ok(Bytes::new()),
        }))
    }

    fn wait(&mut self) -> Result<Bytes> {
        if let Some(fetch) = self.fetch.take() {
            self.outcome = fetch.wait();
        }
        self.outcome.clone()
    }
}

/// A range of the object, read from front to back.
pub struct Span {
    ranges: Ranges,
    current: Bytes,
    /// Requests, each with the part of its reply that is ours.
    asked: VecDeque<(Arc<Mutex<Request>>, Range<u64>)>,
    unasked: Range<u64>,
    request_bytes: u64,
    max_requests: usize,
}

impl Span {
    /// The bytes that are held or on their way.
    pub fn held(&self) -> u64 {
        let asked = self.asked.iter().map(|(_, within)| length(within));
        self.current.len() as u64 + asked.sum::<u64>()
    }

    pub fn remaining(&self) -> u64 {
        self.held() + length(&self.unasked)
    }

    /// The next bytes, without taking them: at least `count`, unless the span ends first.
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        self.ranges.check()?;
        let mut pieces = Vec::new();
        let mut size = self.current.len();
        while size < count
            && let Some((request, within)) = self.asked.pop_front()
        {
            let reply = request.lock().wait()?;
            pieces.push(reply.slice(within.start as usize..within.end as usize));
            size += length(&within) as usize;
            self.ask_ahead();
        }
        if self.current.is_empty() && pieces.len() == 1 {
            self.current = pieces.remove(0);
        } else if !pieces.is_empty() {
            memory::require(size)?;
            pieces.insert(0, mem::take(&mut self.current));
            self.current = pieces.concat().into();
        }
        Ok(&self.current)
    }

    pub fn take(&mut self, count: usize) -> Result<Bytes> {
        if self.remaining() < count as u64 {
            return Err(ends_too_soon());
        }
        self.peek(count)?;
        Ok(self.current.split_to(count))
    }

    fn ask_ahead(&mut self) {
        while self.asked.len() < self.max_requests && !self.unasked.is_empty() {
            let start = self.unasked.start;
            let size = self.request_bytes.min(length(&self.unasked));
            self.unasked.start += size;
            let request = Request::start(&self.ranges, start..start + size);
            self.asked.push_back((request, 0..size));
        }
    }
}
