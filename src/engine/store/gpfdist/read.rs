//! The messages of a read: a type, a length and a body each.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::io::{AsyncBufReadExt, AsyncReadExt};

use super::Server;
use super::exchange::{Reply, Session, printable, within};
use crate::store::pipe::{Conduit, Item};
use crate::{Error, Result, SqlState};

/// Of a file's name or an error. Data are passed on as they come, however long.
const MAX_TEXT_BYTES: usize = 16 << 10;

/// A read that has begun is never repeated, as gpfdist may be serving a named pipe.
pub fn items(server: Arc<Server>) -> BoxStream<'static, Result<Item>> {
    let opened = async move {
        let session = Session::new(&server, "read");
        let reply = session.request("", None).await?;
        if reply.status != 200 || reply.protocol.as_deref() != Some("1") {
            return Err(session.refusal(&reply));
        }
        let messages = Messages {
            server,
            reply,
            file: None,
            is_new_file: true,
            data_left: 0,
        };
        let step = |mut messages: Messages| async move {
            Ok(messages.next().await?.map(|item| (item, messages)))
        };
        Result::<_>::Ok(stream::try_unfold(messages, step))
    };
    stream::once(opened).try_flatten().boxed()
}

struct Messages {
    server: Arc<Server>,
    reply: Reply,
    file: Option<Vec<u8>>,
    /// The next data are a file's first.
    is_new_file: bool,
    /// Of the current message.
    data_left: usize,
}

impl Messages {
    async fn next(&mut self) -> Result<Option<Item>> {
        let limit = self.server.account.server().stall_timeout;
        let outcome = within(limit, self.read()).await;
        let session = || Session::new(&self.server, "read");
        match outcome {
            Ok(Ok(item)) => Ok(item),
            Ok(Err(complaint)) => Err::<_, Error>(session().error(SqlState::IO_ERROR, complaint)),
            Err(error) => Err(session().broken(&error)),
        }
    }

    /// The inner error is gpfdist's own.
    async fn read(&mut self) -> io::Result<Result<Option<Item>, String>> {
        let body = &mut self.reply.body;
        while self.data_left == 0 {
            let (kind, length) = (body.read_u8().await?, body.read_u32().await? as usize);
            match (kind, length) {
                // The only good end.
                (b'D', 0) => return Ok(Ok(None)),
                (b'D', _) => self.data_left = length,
                (b'O', 8) => self.is_new_file |= body.read_u64().await? == 0,
                (b'L', 8) => drop(body.read_u64().await?),
                (b'F', ..=MAX_TEXT_BYTES) | (b'E', _) => {
                    let mut text = vec![0; length.min(MAX_TEXT_BYTES)];
                    body.read_exact(&mut text).await?;
                    if kind == b'E' {
                        return Ok(Err(format!("gpfdist reported: {}", printable(&text))));
                    }
                    self.is_new_file |= self.file.as_ref() != Some(&text);
                    self.file = Some(text);
                }
                _ => return Ok(Err("the reply is not in gpfdist's protocol".to_owned())),
            }
        }
        if std::mem::take(&mut self.is_new_file) {
            let file = (self.file.as_deref()).map(|name| format!(" [{}]", printable(name)));
            let name = self.server.url() + &file.unwrap_or_default();
            return Ok(Ok(Some(Item::File(name))));
        }
        let arrived = body.fill_buf().await?;
        if arrived.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let data = Bytes::copy_from_slice(&arrived[..arrived.len().min(self.data_left)]);
        body.consume(data.len());
        self.data_left -= data.len();
        Ok(Ok(Some(Item::Data(data))))
    }
}
