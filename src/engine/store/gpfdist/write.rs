//! Appending to gpfdist's files: numbered requests that open, fill and close each.

use std::sync::atomic::{AtomicBool, Ordering};

use memchr::memmem;

use super::Server;
use super::exchange::{Failure, Reply, Session};
use crate::definition::Records;
use crate::store::pipe::Content;
use crate::store::retry::Backoff;
use crate::{Error, Result, SqlState, pool};

/// With no record's end in so much, the bytes of another encoding have been taken for quotes.
const MAX_QUOTED_BYTES: usize = 8 << 20;

/// The servers take turns, each with a request's worth of whole records.
pub async fn send(servers: &[Server], content: Content, is_in_doubt: &AtomicBool) -> Result<()> {
    let mut files = Vec::new();
    let sent = open_and_fill(servers, &mut files, content, is_in_doubt).await;
    let mut closed = Ok(());
    for file in files.iter_mut().filter(|file| file.is_answering) {
        closed = closed.and(file.close().await);
    }
    sent.and(closed)
}

async fn open_and_fill<'a>(
    servers: &'a [Server],
    files: &mut Vec<File<'a>>,
    mut content: Content,
    is_in_doubt: &AtomicBool,
) -> Result<()> {
    for server in servers {
        files.push(File::open(server).await?);
    }
    let (mut pending, mut turn) = (Vec::new(), 0);
    while let Some(piece) = content.next().await? {
        let records = servers[0].place.records.clone();
        let whole;
        (pending, whole) = pool::run(move || {
            pending.extend_from_slice(&piece);
            let whole = whole_records(&pending, &records);
            Ok((pending, whole))
        })
        .await?;
        if whole > 0 {
            files[turn % servers.len()]
                .append(&pending[..whole], is_in_doubt)
                .await?;
            pending.drain(..whole);
            turn += 1;
        }
    }
    // gpfdist drops what follows a body's last line end, and answers 200.
    match pending.is_empty() {
        true => Ok(()),
        false if pending.ends_with(servers[0].place.records.eol.as_bytes()) => {
            files[turn % servers.len()]
                .append(&pending, is_in_doubt)
                .await
        }
        false => Err(files[0].session.error(
            SqlState::FEATURE_NOT_SUPPORTED,
            "gpfdist would not find the line ends of this encoding",
        )),
    }
}

/// How many of the bytes, which start with a record, make whole records.
fn whole_records(bytes: &[u8], records: &Records) -> usize {
    let eol = records.eol.as_bytes();
    let whole_lines = || memmem::rfind(bytes, eol).map_or(0, |at| at + eol.len());
    let Some((quote, escape)) = records.quoting.filter(|_| bytes.len() < MAX_QUOTED_BYTES) else {
        return whole_lines();
    };
    let (mut whole, mut is_quoted, mut is_escaped) = (0, false, false);
    for at in memchr::memchr3_iter(quote, escape, eol[eol.len() - 1], bytes) {
        let byte = bytes[at];
        let follows_escape = std::mem::take(&mut is_escaped) && bytes[at - 1] == escape;
        if follows_escape {
            continue;
        }
        if byte == quote {
            is_quoted = !is_quoted;
        } else if is_quoted {
            is_escaped = byte == escape;
        } else if bytes[..=at].ends_with(eol) {
            whole = at + 1;
        }
    }
    whole
}

struct File<'a> {
    session: Session<'a>,
    /// Of the last request.
    number: u64,
    /// False once its retries are spent.
    is_answering: bool,
}

impl<'a> File<'a> {
    async fn open(server: &'a Server) -> Result<Self> {
        let file = Self {
            session: Session::new(server, "write"),
            number: 1,
            is_answering: true,
        };
        file.check(&file.insist("").await?)?;
        Ok(file)
    }

    async fn append(&mut self, body: &[u8], is_in_doubt: &AtomicBool) -> Result<()> {
        let was_in_doubt = is_in_doubt.swap(true, Ordering::Relaxed);
        (self.number, self.is_answering) = (self.number + 1, false);
        let reply = match self.post("", body).await {
            Ok(reply) => reply,
            Err(Failure::Unsent(error)) => {
                is_in_doubt.store(was_in_doubt, Ordering::Relaxed);
                return Err(error);
            }
            // gpfdist writes a body as it arrives, so to repeat one could double rows. It takes the
            // next number only if it has had all of this one.
            Err(Failure::Unanswered(error)) => {
                self.number += 1;
                match self.insist("").await {
                    Ok(reply) if reply.status == 200 => reply,
                    other => {
                        self.is_answering = other.is_ok();
                        return Err(error);
                    }
                }
            }
        };
        self.is_answering = true;
        self.session.server.account.count_bytes(body.len());
        self.check(&reply)
    }

    async fn close(&mut self) -> Result<()> {
        self.number += 1;
        let reply = self.insist("X-GP-DONE: 1\r\n").await?;
        match reply.status {
            200 => Ok(()),
            _ => Err(self.session.refusal(&reply)),
        }
    }

    /// A session that has ended answers 200 too, and writes nothing.
    fn check(&self, reply: &Reply) -> Result<()> {
        match reply.status == 200 && reply.protocol.is_some() {
            true => Ok(()),
            false => Err(self.session.refusal(reply)),
        }
    }

    /// For a request with no body, which does no harm twice.
    async fn insist(&self, headers: &str) -> Result<Reply> {
        let mut backoff = Backoff::default();
        loop {
            match self.post(headers, b"").await {
                Err(Failure::Unanswered(error)) => {
                    if !self.session.pause(&mut backoff).await {
                        return Err(error);
                    }
                }
                outcome => return outcome.map_err(Error::from),
            }
        }
    }

    async fn post(&self, headers: &str, body: &[u8]) -> Result<Reply, Failure> {
        let headers = format!("X-GP-SEQ: {}\r\n{headers}", self.number);
        self.session.request(&headers, Some(body)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_ends_where_a_record_does() {
        let whole = |text: &'static str, eol: &str, quoting| {
            let eol = eol.to_owned();
            &text[..whole_records(text.as_bytes(), &Records { eol, quoting })]
        };
        let (doubled, escaped) = (Some((b'"', b'"')), Some((b'"', b'\\')));
        assert_eq!(whole("a\n\"b\nc", "\n", None), "a\n\"b\n");
        assert_eq!(whole("a\n\"b\"\"\nc", "\n", doubled), "a\n");
        assert_eq!(whole("\"a\\\\\"\n\"b\\\"\nc", "\n", escaped), "\"a\\\\\"\n");
        assert_eq!(whole("a\r\nb\nc\r", "\r\n", doubled), "a\r\n");
    }
}
