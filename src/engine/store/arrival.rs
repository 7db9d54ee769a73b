//! One request whose reply is handed over in pieces, each as soon as it has arrived.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::{MaybeDone, maybe_done};
use tokio::sync::oneshot::{self, Receiver, Sender};

use super::{Object, Task, spawn};
use crate::memory::{self, Reservation};
use crate::{Error, Result};

/// The request ends when its last piece is dropped.
pub(super) struct Arrival {
    bytes: usize,
    content: MaybeDone<Receiver<Result<Bytes>>>,
    request: Arc<Task<Result<()>>>,
}

impl Object {
    /// Like `get_range`, in pieces of `piece_bytes`; the last may be shorter. When it is whole,
    /// `speed` is set to its bytes a second.
    pub(super) fn get_in_pieces(
        &self,
        range: Range<u64>,
        piece_bytes: usize,
        speed: Arc<AtomicUsize>,
    ) -> Vec<Arrival> {
        let length = (range.end - range.start) as usize;
        let sizes = (0..length)
            .step_by(piece_bytes)
            .map(|start| piece_bytes.min(length - start));
        let (waiting, receivers): (_, Vec<_>) = sizes
            .map(|bytes| {
                let (sender, receiver) = oneshot::channel();
                ((bytes, sender), (bytes, receiver))
            })
            .unzip();
        let (object, mut cutter) = (
            self.clone(),
            Cutter {
                waiting,
                buffer: Vec::new(),
            },
        );
        let request = Arc::new(spawn(async move {
            let start = Instant::now();
            match object
                .bucket
                .read(&object, range, &mut |bytes| cutter.add(bytes))
                .await
            {
                Ok(()) => speed.store(
                    (length as f64 / start.elapsed().as_secs_f64()) as usize,
                    Ordering::Relaxed,
                ),
                Err(error) => cutter.fail(&error),
            }
            Ok(())
        }));
        let piece = |(bytes, receiver)| Arrival {
            bytes,
            content: maybe_done(receiver),
            request: request.clone(),
        };
        receivers.into_iter().map(piece).collect()
    }
}

struct Cutter {
    waiting: VecDeque<(usize, Sender<Result<Bytes>>)>,
    buffer: Vec<u8>,
}

impl Cutter {
    fn fail(&mut self, error: &Error) {
        for (_, sender) in self.waiting.drain(..) {
            let _ = sender.send(Err(error.clone()));
        }
    }
    fn add(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty()
            && let Some(&(size, _)) = self.waiting.front()
        {
            let missing = size - self.buffer.len();
            let (these, rest) = bytes.split_at(missing.min(bytes.len()));
            if self.buffer.is_empty()
                && let Err(error) = memory::check(size)
            {
                return self.fail(&error);
            }
            self.buffer.reserve_exact(missing);
            self.buffer.extend_from_slice(these);
            bytes = rest;
            if let Some((_, sender)) = self.waiting.pop_front_if(|_| these.len() == missing) {
                let _ = sender.send(Ok(mem::take(&mut self.buffer).into()));
            }
        }
    }
}

impl Arrival {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn poll_arrival(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.content).poll(cx)
    }

    /// `memory` goes with the bytes.
    pub async fn content(mut self, memory: Reservation) -> Result<Bytes> {
        (&mut self.content).await;
        let sent = Pin::new(&mut self.content).take_output();
        match sent.and_then(Result::ok) {
            Some(bytes) => Ok(memory.attach(bytes?)),
            None => Err(self.request.lost()),
        }
    }
}
