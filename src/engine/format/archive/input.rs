//! An archive's own bytes, which it shares with the member that is being read.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::cut_off;
use crate::Result;
use crate::format::text::Chunks;
use crate::store::source::Source;
use crate::store::{Kind, Object};

/// A shorter gap is read through, as it is probably on its way already.
const JUMP_BYTES: u64 = 4 << 20;

pub fn as_stream(object: &Object, size: Option<u64>) -> Object {
    let (mut stream, is_sized) = (object.clone(), size.is_some());
    (stream.entry.size, stream.entry.kind) = (size.unwrap_or(0), Kind::Stream { is_sized });
    stream
}

#[derive(Clone)]
pub struct Input {
    /// For messages.
    kind: &'static str,
    state: Arc<Mutex<State>>,
}

struct State {
    source: Source,
    /// What the source has still to give.
    left: Range<u64>,
}

impl Input {
    pub fn new(kind: &'static str, source: Source) -> Self {
        let left = 0..u64::MAX;
        Self {
            kind,
            state: Arc::new(Mutex::new(State { source, left })),
        }
    }

    pub fn position(&self) -> u64 {
        self.state.lock().left.start
    }

    /// Fails once the scan has ended.
    pub fn check(&self) -> Result<()> {
        self.state.lock().source.ranges().check()
    }

    pub fn is_at_end(&self) -> Result<bool> {
        Ok(self.state.lock().source.peek()?.is_empty())
    }

    /// Goes to the start of `range`, beyond which nothing need be fetched. A stream only goes on.
    pub fn go_to(&self, range: Range<u64>) -> Result<()> {
        let mut state = self.state.lock();
        let gap = range.start.checked_sub(state.left.start);
        let is_near = gap.is_some_and(|gap| gap < JUMP_BYTES) && range.end <= state.left.end;
        let object = state.source.object().clone();
        if is_near || object.is_stream() {
            drop(state);
            let gap = gap.expect("a stream is read in order");
            return self.chunks(gap).try_for_each(|chunk| chunk.map(drop));
        }
        if range.start > object.size {
            return Err(cut_off(self.kind));
        }
        (state.source).jump_to(range.start..range.end.min(object.size));
        state.left = range;
        Ok(())
    }

    /// `count` must have been bounded.
    pub fn take(&self, count: usize) -> Result<Vec<u8>> {
        let pieces: Vec<Bytes> = self.chunks(count as u64).collect::<Result<_>>()?;
        Ok(pieces.concat())
    }

    /// The next `count` bytes, as they are asked for.
    pub fn chunks(&self, mut count: u64) -> Chunks {
        let input = self.clone();
        Box::new(iter::from_fn(move || {
            let state = &mut *input.state.lock();
            let most = Some(count).filter(|&count| count > 0)?;
            let piece = (state.source.next_at_most(most as usize))
                .and_then(|piece| piece.ok_or_else(|| cut_off(input.kind)));
            let length = piece.as_ref().map_or(count, |piece| piece.len() as u64);
            count -= length;
            state.left.start = state.left.start.saturating_add(length);
            Some(piece)
        }))
    }

    /// For bytes that come out of this archive.
    pub fn source(&self, object: Object, chunks: Chunks) -> Source {
        self.state.lock().source.ranges().derive(object, chunks)
    }
}
