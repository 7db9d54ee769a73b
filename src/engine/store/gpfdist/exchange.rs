//! One request to gpfdist, up to the head of its reply.

use std::fmt::Write as _;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::Server;
use crate::definition::GPFDIST_PORT;
use crate::store::descriptors::Descriptor;
use crate::store::pipe::Conduit;
use crate::store::retry::Backoff;
use crate::store::web;
use crate::{Error, Result, SqlState};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'*')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');
const MAX_HEAD_BYTES: u64 = 16 << 10;
const BUFFER_BYTES: usize = 128 << 10;
const TIMED_OUT: u16 = 408;

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// gpfdist passes over a session's files once, and answers any later request with no rows. So no
/// two have the same name, whichever database they come from.
pub struct Session<'a> {
    pub server: &'a Server,
    id: u64,
    /// Follows "could not".
    action: &'static str,
}

pub struct Reply {
    pub status: u16,
    reason: String,
    /// The version of the protocol, which the reply of a session that has ended lacks.
    pub protocol: Option<String>,
    pub body: BufReader<Box<dyn Socket>>,
    _descriptor: Descriptor,
}

pub enum Failure {
    /// gpfdist has done nothing.
    Unsent(Error),
    /// It may have acted on the request.
    Unanswered(Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unsent(error) | Failure::Unanswered(error) => error,
        }
    }
}

/// Fails if `work` takes longer than `limit`.
pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let stalled = |_| {
        let message = format!("the request stalled for {limit:?}");
        Err(io::Error::new(io::ErrorKind::TimedOut, message))
    };
    tokio::time::timeout(limit, work)
        .await
        .unwrap_or_else(stalled)
}

impl<'a> Session<'a> {
    pub fn new(server: &'a Server, action: &'static str) -> Self {
        Self {
            server,
            id: rand::random(),
            action,
        }
    }

    /// With no `body`, a read. It is repeated only while gpfdist cannot have acted on it.
    pub async fn request(&self, headers: &str, body: Option<&[u8]>) -> Result<Reply, Failure> {
        let account = &self.server.account;
        let (head, mut backoff) = (self.head(headers, body), Backoff::default());
        loop {
            account.count_request();
            let descriptor = Descriptor::lasting().await.map_err(Failure::Unsent)?;
            let error = match self.connect().await.map_err(Failure::Unsent)? {
                Ok(socket) => match self.exchange(socket, descriptor, &head, body).await {
                    Ok(reply) if reply.status == TIMED_OUT => self.refusal(&reply),
                    Ok(reply) => {
                        account.outage().end();
                        return Ok(reply);
                    }
                    // TLS 1.3 refuses a client's certificate only after the handshake.
                    Err(error) if is_alert(&error) && body.is_none_or(<[u8]>::is_empty) => {
                        return Err(Failure::Unsent(self.broken(&error)));
                    }
                    Err(error) => return Err(Failure::Unanswered(self.broken(&error))),
                },
                Err(error) if is_of_tls(&error) => {
                    return Err(Failure::Unsent(self.broken(&error)));
                }
                Err(error) => self.broken(&error),
            };
            if !self.pause(&mut backoff).await {
                return Err(Failure::Unsent(error));
            }
        }
    }

    /// False if there is to be no further attempt.
    pub async fn pause(&self, backoff: &mut Backoff) -> bool {
        let account = &self.server.account;
        let most = account.server().max_retries;
        let Some(pause) = backoff.pause(Instant::now(), most, account.outage(), None) else {
            return false;
        };
        account.count_retry();
        tokio::time::sleep(pause).await;
        true
    }

    fn head(&self, headers: &str, body: Option<&[u8]>) -> String {
        let place = &self.server.place;
        let (method, protocol) = body.map_or(("GET", 1), |_| ("POST", 0));
        // The blocks of a file are joined again, so gpfdist need not know quotes or headers.
        let mut head = format!(
            "{method} /{} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\nX-GP-PROTO: {protocol}\r\n\
             X-GP-XID: {}-{:010}\r\nX-GP-CID: 0\r\nX-GP-SN: 0\r\n\
             X-GP-SEGMENT-ID: 0\r\nX-GP-SEGMENT-COUNT: 1\r\nX-GP-CSVOPT: m0x92q0n0h0\r\n{headers}",
            utf8_percent_encode(&place.path, ESCAPED),
            place.authority,
            self.id >> 32,
            self.id as u32,
        );
        let eol = &place.records.eol;
        if eol.ends_with('\n') {
            head += "X-GP-LINE-DELIM-LENGTH: -1\r\n";
        } else {
            let hex = String::from_iter(eol.bytes().map(|byte| format!("{byte:02x}")));
            let length = eol.len();
            let _ = write!(
                head,
                "X-GP-LINE-DELIM-STR: {hex}\r\nX-GP-LINE-DELIM-LENGTH: {length}\r\n"
            );
        }
        if let Some(name) = &place.transform {
            let _ = write!(head, "X-GP-TRANSFORM: {name}\r\n");
        }
        if let Some(body) = body {
            let _ = write!(head, "Content-Length: {}\r\n", body.len());
        }
        head + "\r\n"
    }

    /// The outer error is one of the definition.
    async fn connect(&self) -> Result<io::Result<Box<dyn Socket>>> {
        let Server { account, place } = self.server;
        let (host, port) = (place.authority.rsplit_once(':'))
            .and_then(|(host, port)| Some((host, port.parse().ok()?)))
            .unwrap_or((&place.authority, GPFDIST_PORT));
        let host = host.trim_matches(['[', ']']);
        let tls = (place.is_tls.then(|| web::mutual_tls(account))).transpose()?;
        let connecting = async {
            let stream = TcpStream::connect((host, port)).await?;
            stream.set_nodelay(true)?;
            let Some(settings) = tls else {
                return Ok(Box::new(stream) as Box<dyn Socket>);
            };
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            let connector = TlsConnector::from(Arc::new(settings));
            Ok(Box::new(connector.connect(name, stream).await?) as Box<dyn Socket>)
        };
        Ok(within(account.server().stall_timeout, connecting).await)
    }

    async fn exchange(
        &self,
        mut socket: Box<dyn Socket>,
        descriptor: Descriptor,
        head: &str,
        body: Option<&[u8]>,
    ) -> io::Result<Reply> {
        let limit = self.server.account.server().stall_timeout;
        let sending = async {
            let pieces = body.unwrap_or_default().chunks(BUFFER_BYTES);
            within(limit, socket.write_all(head.as_bytes())).await?;
            for piece in pieces {
                within(limit, socket.write_all(piece)).await?;
            }
            within(limit, socket.flush()).await
        };
        // A refusal may come, and the connection be closed, before the whole body has gone.
        let unsent = match sending.await {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => return Err(error),
            sent => sent.err(),
        };
        let reading = read_head(BufReader::with_capacity(BUFFER_BYTES, socket), descriptor);
        match (within(limit, reading).await, unsent) {
            (Ok(reply), Some(error)) if reply.status == 200 => Err(error),
            (reply, _) => reply,
        }
    }

    pub fn error(&self, sqlstate: SqlState, cause: impl std::fmt::Display) -> Error {
        let (action, url) = (self.action, self.server.url());
        Error::new(sqlstate, format!("could not {action} \"{url}\": {cause}"))
    }

    pub fn broken(&self, cause: &io::Error) -> Error {
        let error = |cause: &dyn std::fmt::Display| self.error(SqlState::CONNECTION_FAILURE, cause);
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => error(&"the connection was closed before the end"),
            io::ErrorKind::TimedOut => error(cause).with_hint(
                "If gpfdist waits for a slow pipe or transform, raise the server's stall_timeout.",
            ),
            _ if is_of_tls(cause) => error(cause).with_hint(
                "Check the server's ca_file, and the user mapping's client_cert and client_key.",
            ),
            _ => error(cause),
        }
    }

    /// gpfdist's message is the reason of its status line.
    pub fn refusal(&self, reply: &Reply) -> Error {
        let sqlstate = match reply.status {
            404 => SqlState::UNDEFINED_FILE,
            _ => SqlState::IO_ERROR,
        };
        match reply.status {
            200 => self
                .error(sqlstate, "the reply is not that of an open gpfdist session")
                .with_hint("Check that it is gpfdist that listens there."),
            status => self.error(
                sqlstate,
                format_args!("gpfdist answered {status} {}", reply.reason),
            ),
        }
    }
}

fn is_of_tls(error: &io::Error) -> bool {
    (error.get_ref()).is_some_and(|inner| inner.is::<rustls::Error>())
}

fn is_alert(error: &io::Error) -> bool {
    let inner = error.get_ref().and_then(|inner| inner.downcast_ref());
    matches!(inner, Some(rustls::Error::AlertReceived(_)))
}

async fn read_head(
    mut body: BufReader<Box<dyn Socket>>,
    descriptor: Descriptor,
) -> io::Result<Reply> {
    let (mut head, mut lines) = ((&mut body).take(MAX_HEAD_BYTES), Vec::new());
    loop {
        let mut line = Vec::new();
        if head.read_until(b'\n', &mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match line.trim_ascii() {
            [] => break,
            line => lines.push(printable(line)),
        }
    }
    let status_line = lines.first().and_then(|line| {
        let (_, rest) = line.strip_prefix("HTTP/1.")?.split_once(' ')?;
        let (status, reason) = rest.split_once(' ').unwrap_or((rest, ""));
        Some((status.parse().ok()?, reason.to_owned()))
    });
    let (status, reason) = status_line.ok_or_else(|| io::Error::other("the reply is not HTTP"))?;
    let protocol = (lines.iter().filter_map(|line| line.split_once(':')))
        .find(|(name, _)| name.eq_ignore_ascii_case("X-GP-PROTO"))
        .map(|(_, value)| value.trim().to_owned());
    Ok(Reply {
        status,
        reason,
        protocol,
        body,
        _descriptor: descriptor,
    })
}

/// For a message.
pub fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.trim_ascii()).replace('\0', " ")
}
