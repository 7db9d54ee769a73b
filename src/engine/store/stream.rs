//! An object that can only be read from its start, on its way to a reader.

use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::TryStreamExt;
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::source::Access;
use super::{Object, Task, spawn};
use crate::memory::{self, Reservation};
use crate::{Error, Result, SqlState};

/// The first piece must be enough to tell the codec by.
const PIECE_BYTES: usize = 256 << 10;
const PIECES_AHEAD: usize = 8;
/// A reader that starts at the end gets the whole object as one piece.
const MAX_WHOLE_BYTES: usize = 64 << 20;

/// A scan's streams are opened one after the other, as a server gives up on one that is left waiting.
pub(super) type Turn = Arc<tokio::sync::Mutex<()>>;

/// Dropping it ends the transfer.
pub(super) struct Stream {
    pub pieces: Pieces,
    _transfer: Task<Result<()>>,
}

/// `None` is the object's end, which tells it from a transfer that was lost.
type Piece = Result<Option<Bytes>>;

#[derive(Clone)]
pub(super) struct Pieces(Arc<Mutex<(Option<Piece>, Receiver<Piece>)>>);

impl Stream {
    pub fn new(object: &Arc<Object>, access: Access, turn: &Turn) -> Self {
        let (sender, receiver) = mpsc::channel(PIECES_AHEAD);
        let (object, turn) = (object.clone(), turn.clone());
        let transfer = spawn(async move {
            if access == Access::Nothing {
                let _ = sender.send(Ok(None)).await;
                return Ok(());
            }
            let _turn = turn.lock().await;
            let end = transfer(&object, access == Access::Tail, &sender).await;
            let _ = sender.send(end.map(|()| None)).await;
            // Once the reader has come to the end.
            let _ = sender.reserve_many(PIECES_AHEAD).await;
            Ok(())
        });
        Self {
            pieces: Pieces(Arc::new(Mutex::new((None, receiver)))),
            _transfer: transfer,
        }
    }
}

async fn transfer(object: &Object, is_whole: bool, sender: &Sender<Piece>) -> Result<()> {
    let check = |size: u64| match is_whole && size > MAX_WHOLE_BYTES as u64 {
        false => Ok(()),
        true => Err(Error::new(
            SqlState::PROGRAM_LIMIT_EXCEEDED,
            format!("object \"{}\" is too large to read as a stream", object.url),
        )
        .with_detail(format!(
            "Its format is read from the end, so it must be held whole, which is done up to {} MB.",
            MAX_WHOLE_BYTES >> 20
        ))
        .with_hint(
            "Serve it with ranges and an ETag or Last-Modified, or copy it to another store.",
        )),
    };
    check(object.size)?;
    let (mut chunks, mut piece) = (object.bucket.stream(object), Vec::new());
    let mut held = Reservation::default();
    loop {
        let chunk = chunks.try_next().await?;
        if let Some(chunk) = &chunk {
            let needed = piece.len() + chunk.len();
            check(needed as u64)?;
            if needed > piece.capacity() {
                memory::check(2 * needed)?;
            }
            piece.extend_from_slice(chunk);
            held.resize(piece.capacity());
        }
        if !piece.is_empty() && (chunk.is_none() || (!is_whole && piece.len() >= PIECE_BYTES)) {
            let bytes = mem::take(&mut held).attach(mem::take(&mut piece).into());
            let _ = sender.send(Ok(Some(bytes))).await;
        }
        if chunk.is_none() {
            return Ok(());
        }
    }
}

impl Pieces {
    pub fn poll_ready(&self, cx: &mut Context<'_>) -> Poll<()> {
        let (next, receiver) = &mut *self.0.lock();
        if next.is_none() {
            let lost = || {
                Err(Error::new(
                    SqlState::INSUFFICIENT_RESOURCES,
                    "the network thread could not run a request",
                ))
            };
            *next = Some(ready!(receiver.poll_recv(cx)).unwrap_or_else(lost));
        }
        Poll::Ready(())
    }

    /// The end, or an error, is given again and again.
    pub async fn next(&self) -> Piece {
        poll_fn(|cx| self.poll_ready(cx)).await;
        let (next, _) = &mut *self.0.lock();
        let piece = next.take_if(|piece| matches!(piece, Ok(Some(_))));
        piece.or_else(|| next.clone()).expect("a piece is ready")
    }
}

impl Object {
    /// Its first `count` bytes, or all if it has fewer.
    pub fn get_start(&self, count: usize) -> Task<Result<Bytes>> {
        if !self.is_stream() {
            return self.get_range(0..self.size.min(count as u64));
        }
        let mut chunks = self.bucket.stream(self);
        spawn(async move {
            let mut start = Vec::new();
            while start.len() < count
                && let Some(chunk) = chunks.try_next().await?
            {
                start.extend(chunk.iter().take(count - start.len()));
            }
            Ok(start.into())
        })
    }
}
