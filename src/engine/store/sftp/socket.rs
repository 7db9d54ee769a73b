//! The connection under a session. The library runs it in a task of its own, which this ends.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::store::tree::Fault;

pub struct Socket {
    stream: TcpStream,
    /// `None` once the plug has been pulled.
    plug: Option<oneshot::Receiver<Infallible>>,
    pulse: Pulse,
}

/// Dropping it makes every use of the socket fail.
pub struct Plug {
    _held: oneshot::Sender<Infallible>,
}

/// When the server last sent anything.
#[derive(Clone)]
pub struct Pulse(Arc<Mutex<Instant>>);

impl Pulse {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    /// Fails if the server stays silent for `limit` before `work` is done.
    pub async fn watch<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let (mut work, mut since) = (std::pin::pin!(work), Instant::now());
        loop {
            if let Ok(done) = timeout_at(since + limit, &mut work).await {
                return done;
            }
            let last = *self.0.lock();
            if last <= since {
                return Err(Fault::Broken(format!("the request stalled for {limit:?}")));
            }
            since = last;
        }
    }
}

impl Socket {
    pub async fn connect(host: &str, port: u16, pulse: &Pulse) -> io::Result<(Self, Plug)> {
        let stream = TcpStream::connect((host.trim_matches(['[', ']']), port)).await?;
        stream.set_nodelay(true)?;
        let (sender, receiver) = oneshot::channel();
        Ok((
            Self {
                stream,
                plug: Some(receiver),
                pulse: pulse.clone(),
            },
            Plug { _held: sender },
        ))
    }

    fn plugged(&mut self, cx: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        self.plug.take_if(|plug| Pin::new(plug).poll(cx).is_ready());
        match self.plug {
            Some(_) => Ok(Pin::new(&mut self.stream)),
            None => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = self.plugged(cx)?.poll_read(cx, buffer);
        if read.is_ready() {
            *self.pulse.0.lock() = Instant::now();
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.plugged(cx)?.poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.plugged(cx)?.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.plugged(cx)?.poll_shutdown(cx)
    }
}
