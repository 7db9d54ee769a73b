//! Where a decoder's batches come from: the objects, or an error table's records of them.

use std::task::{Context, Poll};

use bucket_engine::Result;
use bucket_engine::scan::{Event, Rereading, Scan};
use bucket_engine::store::Object;

pub enum Events {
    Scanned(Scan),
    Kept(Box<Rereading>),
}

impl Events {
    pub fn has_room(&self) -> bool {
        match self {
            Self::Scanned(scan) => scan.has_room(),
            Self::Kept(kept) => kept.has_room(),
        }
    }

    pub fn push(&mut self, object: Object) {
        match self {
            Self::Scanned(scan) => scan.push(object),
            Self::Kept(kept) => kept.push(object),
        }
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Event>>> {
        match self {
            Self::Scanned(scan) => scan.poll_next(cx),
            Self::Kept(kept) => Poll::Ready(kept.next_event().map(Ok)),
        }
    }

    pub fn abandon_object(&mut self) {
        match self {
            Self::Scanned(scan) => scan.abandon_object(),
            Self::Kept(kept) => kept.abandon_object(),
        }
    }
}
