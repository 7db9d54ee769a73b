//! Appending to an object: S3 cannot, so the older bytes are copied into a new version.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::open_object::OpenObject;
use super::outbox::Outbox;
use super::stream::Shared;
use crate::definition::Codec;
use crate::format::read::{self, Yield};
use crate::format::write::Edges;
use crate::store::read_ahead::ReadAhead;
use crate::store::source::{Lease, Source};
use crate::store::{Entry, Object};
use crate::{Error, Result, codec, pool, threads};

const RANGE_BYTES: u64 = 8 << 20;
/// More than any line end takes in any encoding.
const EDGE_BYTES: usize = 64;

/// Copies `older` into `object`, and begins after it. False for one with no text, which is not
/// copied, so that the new version gets a header.
pub async fn resume(shared: &Shared, older: &Entry, object: &mut OpenObject) -> Result<bool> {
    let destination = &shared.outbox.destination;
    let older = destination.bucket.object(older.clone());
    let blame = |error: Error| {
        error.with_context(format!(
            "appending to object \"{}\"",
            destination.url(&older.key)
        ))
    };
    let edges = edges(shared, &older).await.map_err(blame)?;
    if edges.first.is_empty() {
        return Ok(false);
    }
    let (writer, mut first) = (shared.writer.clone(), Vec::new());
    let resumed = pool::run(move || Ok((writer.resume(&edges, &mut first)?, first)));
    let (writer, first) = resumed.await.map_err(blame)?;
    let mut ranges = (0..older.size)
        .step_by(RANGE_BYTES as usize)
        .map(|start| range_from(&older, start));
    let mut coming = ranges.next();
    while let Some(range) = std::mem::replace(&mut coming, ranges.next()) {
        object.copy(&range.await?).await?;
    }
    let begin = move |out: &mut Vec<u8>| {
        out.extend(first);
        Ok(writer)
    };
    object.begin(begin).await.map(|()| true)
}

/// As a scan would, which is what a manifest's count is held against.
pub async fn count_rows(shared: &Shared, older: &Entry) -> Result<u64> {
    let older = Arc::new(shared.outbox.destination.bucket.object(older.clone()));
    let (plan, lease) = (Arc::new(shared.plan.read_plan()?), Lease::default());
    let ahead = Arc::new(ReadAhead::new(RANGE_BYTES as usize));
    let source = Source::new(older.clone(), read::access(&plan), &ahead, &lease);
    let count = move || {
        let (mut splitter, mut rows) = (read::open(&plan, source)?, 0);
        while let Some(next) = splitter.advance()? {
            if let Yield::Part(mut part) = next {
                while let Some(batch) = part.next_batch()? {
                    rows += batch.rows.len() as u64;
                }
            }
        }
        Ok(rows)
    };
    pool::run(count)
        .await
        .map_err(|error| match error.sqlstate.0.starts_with(b"22") {
            // It may show the object's text, and whoever may add to that need not be one who may read it.
            true => Error::bad_file(
                "cannot append to an object whose rows cannot be counted for the manifest",
            )
            .with_hint("A read-only table with the same options shows what is wrong with it.")
            .with_context(format!("appending to object \"{}\"", older.url)),
            false => error,
        })
}

fn range_from(object: &Object, start: u64) -> impl Future<Output = Result<Bytes>> + use<> {
    object.get_range(start..object.size.min(start + RANGE_BYTES))
}

async fn edges(shared: &Shared, older: &Object) -> Result<Edges> {
    if older.size == 0 {
        return Ok(Edges::default());
    }
    let codec = shared.plan.outer_codec();
    let head = older
        .get_range(0..older.size.min(Edges::FIRST_BYTES as u64))
        .await?;
    let expected = match codec {
        Codec::HadoopLz4 | Codec::HadoopSnappy => Codec::None,
        codec => codec,
    };
    if codec::detect(&head, "") != expected {
        let message = format!(
            "cannot append with compression \"{}\" to an object that has another",
            codec::name(codec)
        );
        return Err(
            Error::bad_file(message).with_hint("Set the option compression to the object's own.")
        );
    }
    if codec == Codec::None {
        let last = older
            .get_range(older.size.saturating_sub(EDGE_BYTES as u64)..older.size)
            .await?;
        return Ok(Edges {
            first: head.into(),
            last: last.into(),
        });
    }
    let download = Download {
        outbox: shared.outbox.clone(),
        object: older.clone(),
        fetched: 0,
        range: Bytes::new(),
    };
    pool::run(move || decoded_edges(codec, download)).await
}

/// Reads the whole stream, which also proves that it is not cut off.
fn decoded_edges(codec: Codec, download: Download) -> Result<Edges> {
    let outbox = download.outbox.clone();
    let mut plain = codec::decoder(codec, Box::new(BufReader::new(download)))?;
    let (mut edges, mut buffer) = (Edges::default(), vec![0; 64 << 10]);
    loop {
        outbox.stop.check()?;
        let count = plain.read(&mut buffer)?;
        if count == 0 {
            return Ok(edges);
        }
        edges.first.extend(
            buffer[..count]
                .iter()
                .take(Edges::FIRST_BYTES - edges.first.len()),
        );
        edges
            .last
            .extend(&buffer[count.saturating_sub(EDGE_BYTES)..count]);
        edges
            .last
            .drain(..edges.last.len().saturating_sub(EDGE_BYTES));
    }
}

/// An object's bytes, for a helper thread. It stops waiting when the export fails.
struct Download {
    outbox: Arc<Outbox>,
    object: Object,
    fetched: u64,
    range: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.range.is_empty() && self.fetched < self.object.size {
            self.range = threads::block_on(
                self.outbox
                    .unless_failed(range_from(&self.object, self.fetched)),
            )?;
            self.fetched += self.range.len() as u64;
        }
        (&mut self.range).reader().read(buffer)
    }
}
