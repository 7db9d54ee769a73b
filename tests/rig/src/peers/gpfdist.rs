//! A stand-in for Greenplum's file server, with the ways in which the real one loses rows while it
//! answers 200: a session that is used again, a header in another case, a body's unended last line.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use anyhow::Result;
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::folders::{scratch, write_readable};

/// The real one's default for its longest line, and so for a block.
const BLOCK_BYTES: usize = 32 << 10;
const OK: &str = "HTTP/1.0 200 ok\r\nX-GPFDIST-VERSION: mock\r\nConnection: close\r\n";

/// What goes wrong with the next read, or the next request with rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The connection closes after this many blocks.
    Cut(usize),
    /// An `E` message follows the last block, and then the good end, as after a failed transform.
    Complaint,
    /// Nothing follows the first block.
    Silence,
    /// 408, with nothing done.
    TimedOut,
    /// The session counts as ended.
    Ended,
    /// The rows are written, and no reply is sent.
    LostReply,
    /// Half of them are written, and no reply is sent.
    HalfWritten,
}

#[derive(Default)]
struct State {
    files: BTreeMap<String, Bytes>,
    /// For each session, the number of its last write.
    sessions: HashMap<String, u64>,
    open_writes: usize,
    reads: usize,
    mishap: Option<Mishap>,
}

/// The texts of a client's certificate and key.
pub struct ClientIdentity {
    pub ca_file: PathBuf,
    pub certificate: String,
    pub key: String,
}

/// It serves until the process ends. Its one transform is `upper`.
#[derive(Clone)]
pub struct Gpfdist {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

struct Request {
    path: String,
    headers: Vec<(String, String)>,
}

impl Request {
    fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str())
    }

    fn session(&self) -> String {
        let ids = ["X-GP-XID", "X-GP-CID", "X-GP-SN"].map(|name| self.header(name));
        format!("{ids:?}{}", self.path)
    }

    fn eol(&self) -> u8 {
        let hex = self.header("X-GP-LINE-DELIM-STR");
        hex.map_or(b'\n', |hex| {
            u8::from_str_radix(&hex[hex.len() - 2..], 16).unwrap()
        })
    }

    fn whole_lines(&self, bytes: &[u8]) -> usize {
        let eol = self.eol();
        bytes
            .iter()
            .rposition(|&byte| byte == eol)
            .map_or(0, |at| at + 1)
    }

    fn transformed(&self, bytes: Bytes) -> Bytes {
        match self.header("X-GP-TRANSFORM") {
            Some(_) => bytes.to_ascii_uppercase().into(),
            None => bytes,
        }
    }
}

impl Gpfdist {
    pub fn start() -> Result<Self> {
        Self::listen(None)
    }

    /// It takes only clients with a certificate of its own authority.
    pub fn start_tls() -> Result<(Self, ClientIdentity)> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (authority.distinguished_name).push(DnType::CommonName, "gpfdist authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let issue = |name: &str| {
            let key = KeyPair::generate()?;
            let certificate =
                CertificateParams::new([name.to_owned()])?.signed_by(&key, &authority)?;
            anyhow::Ok((certificate, key))
        };
        let ((own, own_key), (client, client_key)) = (issue("127.0.0.1")?, issue("client")?);
        let mut roots = RootCertStore::empty();
        roots.add(authority.der().clone())?;
        #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier.build()?)
            .with_single_cert(
                vec![own.der().clone()],
                PrivateKeyDer::Pkcs8(own_key.serialize_der().into()),
            )?;
        let identity = ClientIdentity {
            ca_file: scratch("authority")?.join("ca.pem"),
            certificate: client.pem(),
            key: client_key.serialize_pem(),
        };
        write_readable(&identity.ca_file, authority.pem())?;
        Ok((Self::listen(Some(config.into()))?, identity))
    }

    fn listen(tls: Option<Arc<ServerConfig>>) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Self {
            port: listener.local_addr()?.port(),
            state: Arc::default(),
        };
        let own = server.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (own, tls) = (own.clone(), tls.clone());
                thread::spawn(move || own.accept(&socket, tls));
            }
        });
        Ok(server)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn put(&self, name: &str, content: impl Into<Bytes>) {
        self.state().files.insert(name.to_owned(), content.into());
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let content = self.state().files.get(name)?.clone();
        Some(String::from_utf8_lossy(&content).into_owned())
    }

    pub fn cause(&self, mishap: Mishap) {
        self.state().mishap = Some(mishap);
    }

    /// How many have been asked for.
    pub fn reads(&self) -> usize {
        self.state().reads
    }

    /// How many files have been opened for writing and not closed.
    pub fn open_writes(&self) -> usize {
        self.state().open_writes
    }

    fn accept(&self, mut socket: &TcpStream, tls: Option<Arc<ServerConfig>>) -> io::Result<()> {
        let served = match tls {
            Some(config) => {
                let connection = ServerConnection::new(config).map_err(io::Error::other)?;
                self.serve(StreamOwned::new(connection, socket))
            }
            None => self.serve(socket),
        };
        // Closing with bytes unread would take the reply with it.
        socket.shutdown(std::net::Shutdown::Write)?;
        io::copy(&mut socket, &mut io::sink())?;
        served
    }

    fn serve(&self, socket: impl Read + Write) -> io::Result<()> {
        let mut socket = BufReader::new(socket);
        let mut lines = Vec::new();
        for line in (&mut socket).lines() {
            match line? {
                line if line.is_empty() => break,
                line => lines.push(line),
            }
        }
        let first = lines.first().ok_or(io::ErrorKind::UnexpectedEof)?;
        let path = first
            .split(' ')
            .nth(1)
            .unwrap_or_default()
            .trim_start_matches('/');
        let headers = lines.iter().filter_map(|line| line.split_once(": "));
        let request = Request {
            path: percent_decode_str(path).decode_utf8_lossy().into_owned(),
            headers: headers
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        };
        let length = request
            .header("Content-Length")
            .map_or(0, |text| text.parse().unwrap());
        let mut body = vec![0; length];
        socket.read_exact(&mut body)?;
        let mut reply = BufWriter::with_capacity(4 * BLOCK_BYTES, socket.get_mut());
        let is_silent = match (first.starts_with("GET"), request.header("X-GP-PROTO")) {
            _ if request
                .header("X-GP-TRANSFORM")
                .is_some_and(|name| name != "upper") =>
            {
                refuse(
                    &mut reply,
                    "400 invalid request (unsupported input #transform)",
                )
                .map(|()| false)
            }
            (true, Some("1")) => self.read(&request, &mut reply),
            (false, Some("0")) => self.write(&request, body, &mut reply).map(|()| false),
            _ => refuse(&mut reply, "400 invalid request (no gp-proto)").map(|()| false),
        }?;
        reply.flush()?;
        drop(reply);
        if is_silent {
            io::copy(&mut socket, &mut io::sink())?;
        }
        Ok(())
    }

    /// True if the connection is to stay open.
    fn read(&self, request: &Request, reply: &mut impl Write) -> io::Result<bool> {
        let mut state = self.state();
        state.reads += 1;
        let mishap = state.mishap.take();
        if mishap == Some(Mishap::TimedOut) {
            return refuse(reply, "408 time out").map(|()| false);
        }
        if state.sessions.insert(request.session(), 0).is_some() || mishap == Some(Mishap::Ended) {
            write!(reply, "{OK}Content-length: 0\r\n\r\n")?;
            return message(reply, b'D', b"").map(|()| false);
        }
        let matches = |name: &str| match request.path.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == request.path,
        };
        let mut files = state.files.clone();
        drop(state);
        files.retain(|name, _| matches(name));
        if files.is_empty() {
            return refuse(reply, "404 file not found").map(|()| false);
        }
        write!(reply, "{OK}X-GP-PROTO: 1\r\n\r\n")?;
        let mut blocks = 0;
        for (name, content) in files {
            let (content, mut offset) = (request.transformed(content), 0);
            while offset < content.len() {
                match mishap {
                    Some(Mishap::Cut(after)) if after == blocks => return Ok(false),
                    Some(Mishap::Silence) if blocks > 0 => return Ok(true),
                    _ => blocks += 1,
                }
                let rest = &content[offset..];
                let length = (rest.get(..BLOCK_BYTES))
                    .map_or(rest.len(), |block| request.whole_lines(block));
                if length == 0 {
                    let complaint = format!("line too long in file /data/{name}");
                    return message(reply, b'E', complaint.as_bytes()).map(|()| false);
                }
                message(reply, b'F', format!("/data/{name}").as_bytes())?;
                message(reply, b'O', &(offset as u64).to_be_bytes())?;
                message(reply, b'L', &u64::from(offset == 0).to_be_bytes())?;
                message(reply, b'D', &rest[..length])?;
                offset += length;
            }
        }
        if mishap == Some(Mishap::Complaint) {
            message(reply, b'E', b"the transform has failed\n")?;
        }
        message(reply, b'D', b"").map(|()| false)
    }

    fn write(&self, request: &Request, body: Vec<u8>, reply: &mut impl Write) -> io::Result<()> {
        let state = &mut *self.state();
        let number: u64 = request
            .header("X-GP-SEQ")
            .map_or(0, |text| text.parse().unwrap());
        let mishap = state.mishap.take_if(|_| !body.is_empty());
        let last = state.sessions.get(&request.session()).copied();
        match (mishap, last) {
            _ if request.header("X-GP-DONE").is_some() => {
                state.open_writes -=
                    usize::from(state.sessions.remove(&request.session()).is_some());
            }
            (Some(Mishap::TimedOut), _) => return refuse(reply, "408 time out"),
            (Some(Mishap::Ended), _) => return write!(reply, "{OK}Content-length: 0\r\n\r\n"),
            (_, None) if number == 1 => {
                state.files.entry(request.path.clone()).or_default();
                state.sessions.insert(request.session(), 1);
                state.open_writes += 1;
            }
            (_, Some(last)) if number == last => {}
            (_, Some(last)) if number == last + 1 => {
                let is_whole = mishap != Some(Mishap::HalfWritten);
                let arrived = if is_whole {
                    &body
                } else {
                    &body[..body.len() / 2]
                };
                let lines = Bytes::copy_from_slice(&arrived[..request.whole_lines(arrived)]);
                let file = state.files.entry(request.path.clone()).or_default();
                *file = [&file[..], &request.transformed(lines)].concat().into();
                (state.sessions).insert(request.session(), if is_whole { number } else { last });
            }
            _ => return refuse(reply, "400 invalid request due to wrong sequence number"),
        }
        match mishap {
            Some(Mishap::LostReply | Mishap::HalfWritten) => Ok(()),
            _ => write!(reply, "{OK}X-GP-PROTO: 0\r\n\r\n"),
        }
    }
}

fn refuse(reply: &mut impl Write, status: &str) -> io::Result<()> {
    write!(reply, "HTTP/1.0 {status}\r\nContent-length: 0\r\n\r\n")
}

fn message(reply: &mut impl Write, kind: u8, body: &[u8]) -> io::Result<()> {
    reply.write_all(&[kind])?;
    reply.write_all(&(body.len() as u32).to_be_bytes())?;
    reply.write_all(body)
}
