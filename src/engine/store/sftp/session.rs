//! One SFTP session, which any number of requests share.
//!
//! ```text
//! ask ─► queue ─► pump ─► channel ─► pump ─► the reply's ID ─► Pending
//! ```
//!
//! Only the pump touches the channel, so a request that is dropped leaves the session whole.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::sync::{mpsc, oneshot};

use super::login::{Link, Login};
use super::socket::Pulse;
use super::wire::{self, Fields, Packet, garbled};
use crate::store::tree::Fault;
use crate::store::{Obstacle, Task, spawn};
use crate::{Result, SqlState};

/// What every server must take in one read or write.
const LEAST_BLOCK_BYTES: usize = 32 << 10;
const MOST_BLOCK_BYTES: usize = 255 << 10;
const MAX_PACKET_BYTES: usize = 4 << 20;
const MAX_QUOTED_CHARS: usize = 200;
const LIMITS: &str = "limits@openssh.com";

pub struct Session {
    queue: Queue,
    pulse: Pulse,
    extensions: Vec<Bytes>,
    /// The most bytes that one request reads or writes.
    pub block_bytes: usize,
    _pump: Task<Result<()>>,
    _link: Link,
}

#[derive(Clone)]
struct Queue {
    packets: mpsc::UnboundedSender<Vec<u8>>,
    waiting: Arc<Mutex<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    last_id: u32,
    replies: HashMap<u32, oneshot::Sender<Reply>>,
    /// Why the session is of no more use.
    end: Option<Fault>,
}

enum Reply {
    Handle(Handle),
    Other(u8, Fields),
}

/// An open file or folder. Dropping it closes it.
pub struct Handle {
    name: Bytes,
    queue: Option<Queue>,
}

/// A request that has been sent.
pub struct Pending<'a> {
    session: &'a Session,
    reply: oneshot::Receiver<Reply>,
    stall_timeout: Duration,
}

impl Queue {
    fn send(&self, packet: Packet) -> oneshot::Receiver<Reply> {
        let (sender, receiver) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        if waiting.end.is_none() {
            let id = waiting.last_id.wrapping_add(1);
            waiting.last_id = id;
            waiting.replies.insert(id, sender);
            let _ = self.packets.send(packet.finish(id));
        }
        receiver
    }

    /// Fails every request, now and later.
    fn end(&self, fault: Fault) {
        let mut waiting = self.waiting.lock();
        waiting.end.get_or_insert(fault);
        waiting.replies.clear();
    }

    async fn deliver(&self, mut incoming: Incoming) -> Result<(), Fault> {
        loop {
            let mut fields = incoming.packet().await?;
            let (kind, id) = (fields.u8()?, fields.u32()?);
            let reply = match kind {
                wire::HANDLE => Reply::Handle(Handle {
                    name: fields.string()?,
                    queue: Some(self.clone()),
                }),
                _ => Reply::Other(kind, fields),
            };
            let sender = self.waiting.lock().replies.remove(&id);
            let _ = sender.ok_or_else(garbled)?.send(reply);
        }
    }
}

async fn transmit(
    mut packets: mpsc::UnboundedReceiver<Vec<u8>>,
    channel: ChannelWriteHalf<Msg>,
) -> Result<(), Fault> {
    while let Some(mut bytes) = packets.recv().await {
        while bytes.len() < LEAST_BLOCK_BYTES
            && let Ok(more) = packets.try_recv()
        {
            bytes.extend(more);
        }
        channel.data_bytes(bytes).await?;
    }
    Ok(())
}

/// The channel's bytes, cut into packets.
struct Incoming {
    channel: ChannelReadHalf,
    unread: Bytes,
}

impl Incoming {
    async fn packet(&mut self) -> Result<Fields, Fault> {
        match Fields(self.take(4).await?).u32()? as usize {
            length @ ..=MAX_PACKET_BYTES => Ok(Fields(self.take(length).await?)),
            _ => Err(garbled()),
        }
    }

    async fn take(&mut self, count: usize) -> Result<Bytes, Fault> {
        if count <= self.unread.len() {
            return Ok(self.unread.split_to(count));
        }
        let mut bytes = BytesMut::with_capacity(count);
        loop {
            bytes.extend_from_slice(
                &self
                    .unread
                    .split_to(self.unread.len().min(count - bytes.len())),
            );
            if bytes.len() == count {
                return Ok(bytes.freeze());
            }
            match self.channel.wait().await {
                Some(ChannelMsg::Data { data }) => self.unread = data,
                Some(ChannelMsg::Eof | ChannelMsg::Close) | None => {
                    return Err(russh::Error::Disconnect.into());
                }
                Some(_) => {}
            }
        }
    }
}

impl Session {
    pub async fn open(login: &Login, stall_timeout: Duration) -> Result<Self, Fault> {
        let pulse = Pulse::new();
        let mut session = pulse
            .watch(stall_timeout, Self::start(login, &pulse))
            .await?;
        if session.has(LIMITS) {
            let asked = session.ask(Packet::new(wire::EXTENDED).string(LIMITS), stall_timeout);
            let mut limits = asked
                .fields(wire::EXTENDED_REPLY)
                .await?
                .ok_or_else(garbled)?;
            let (_packet, read, write) = (limits.u64()?, limits.u64()?, limits.u64()?);
            session.block_bytes =
                (read.min(write) as usize).clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES);
        }
        Ok(session)
    }

    async fn start(login: &Login, pulse: &Pulse) -> Result<Self, Fault> {
        let (link, channel) = login.open(pulse).await?;
        let (channel, outgoing) = channel.split();
        // The version stands in the place of an ID.
        outgoing
            .data_bytes(Packet::new(wire::INIT).finish(3))
            .await?;
        let mut incoming = Incoming {
            channel,
            unread: Bytes::new(),
        };
        let mut greeting = incoming.packet().await?;
        if (greeting.u8()?, greeting.u32()?) != (wire::VERSION, 3) {
            return Err(garbled());
        }
        let mut extensions = Vec::new();
        while let (Ok(name), Ok(_version)) = (greeting.string(), greeting.string()) {
            extensions.push(name);
        }
        let (packets, unsent) = mpsc::unbounded_channel();
        let queue = Queue {
            packets,
            waiting: Arc::default(),
        };
        let own = queue.clone();
        let pump = spawn(async move {
            if let Err(fault) = tokio::try_join!(transmit(unsent, outgoing), own.deliver(incoming))
            {
                own.end(fault);
            }
            Ok(())
        });
        Ok(Self {
            queue,
            pulse: pulse.clone(),
            extensions,
            block_bytes: LEAST_BLOCK_BYTES,
            _pump: pump,
            _link: link,
        })
    }

    pub fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    pub fn is_alive(&self) -> bool {
        self.queue.waiting.lock().end.is_none()
    }

    /// Sends the request at once.
    pub fn ask(&self, packet: Packet, stall_timeout: Duration) -> Pending<'_> {
        Pending {
            session: self,
            reply: self.queue.send(packet),
            stall_timeout,
        }
    }
}

impl Pending<'_> {
    /// `None` for a status of success, or of the end of a file or folder.
    async fn reply(self) -> Result<Option<Reply>, Fault> {
        let Session { queue, pulse, .. } = self.session;
        let ended = |_| queue.waiting.lock().end.clone().unwrap_or_else(garbled);
        let reply = pulse
            .watch(self.stall_timeout, async {
                self.reply.await.map_err(ended)
            })
            .await;
        let mut status = match reply.inspect_err(|fault| queue.end(fault.clone()))? {
            Reply::Other(wire::STATUS, status) => status,
            reply => return Ok(Some(reply)),
        };
        match status.u32()? {
            0 | 1 => Ok(None),
            2 | 10 => Err(Fault::Missing),
            3 => Err(Fault::Barred(Obstacle::Denied)),
            code => {
                let said = status.string().unwrap_or_default();
                let said = String::from_iter(
                    String::from_utf8_lossy(&said)
                        .chars()
                        .filter(|c| !c.is_control())
                        .take(MAX_QUOTED_CHARS),
                );
                Err(Fault::Failed(
                    SqlState::IO_ERROR,
                    format!("the server said \"{said}\" (SFTP status {code})"),
                ))
            }
        }
    }

    /// `None` at the end of a file or folder.
    pub async fn fields(self, expected: u8) -> Result<Option<Fields>, Fault> {
        match self.reply().await? {
            Some(Reply::Other(kind, fields)) if kind == expected => Ok(Some(fields)),
            Some(_) => Err(garbled()),
            None => Ok(None),
        }
    }

    pub async fn handle(self) -> Result<Handle, Fault> {
        match self.reply().await? {
            Some(Reply::Handle(handle)) => Ok(handle),
            _ => Err(garbled()),
        }
    }

    pub async fn done(self) -> Result<(), Fault> {
        self.reply().await?.map_or(Ok(()), |_| Err(garbled()))
    }
}

impl AsRef<[u8]> for Handle {
    fn as_ref(&self) -> &[u8] {
        &self.name
    }
}

impl Handle {
    /// The request that closes it, for a caller that must know the outcome.
    pub fn closing(mut self) -> Packet {
        self.queue = None;
        Packet::new(wire::CLOSE).string(&self.name)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some(queue) = &self.queue {
            drop(queue.send(Packet::new(wire::CLOSE).string(&self.name)));
        }
    }
}
