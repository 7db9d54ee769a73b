//! An HTTP server whose replies a test writes.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::Result;

/// A request, with its path and query as they were sent.
#[derive(Clone, Debug)]
pub struct Ask {
    pub method: String,
    pub path: String,
    pub query: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Ask {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// Decoded.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut items = self
            .query
            .split('&')
            .filter_map(|item| item.split_once('='));
        items
            .find(|(own, _)| *own == name)
            .map(|(_, value)| crate::store::decode(value))
    }
}

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    is_chunked: bool,
    is_cut: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: String::new(),
            body: body.into(),
            is_chunked: false,
            is_cut: false,
        }
    }

    /// The range of `content` that is asked for, or else all of it.
    pub fn ranged(ask: &Ask, content: &[u8]) -> Self {
        let bounds = ask
            .header("range")
            .and_then(|range| range.strip_prefix("bytes=")?.split_once('-'));
        let Some((Ok(first), Ok(last))) =
            bounds.map(|(first, last)| (first.parse::<usize>(), last.parse::<usize>()))
        else {
            return Self::new(200, content);
        };
        if first >= content.len() {
            return Self::new(416, "");
        }
        let last = last.min(content.len() - 1);
        Self::new(206, &content[first..=last]).header(
            "content-range",
            format!("bytes {first}-{last}/{}", content.len()),
        )
    }

    pub fn header(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// With no `Content-Length`.
    pub fn chunked(self) -> Self {
        Self {
            is_chunked: true,
            ..self
        }
    }

    /// Chunked, and the connection closes in the place of the last chunk.
    pub fn cut(self) -> Self {
        Self {
            is_cut: true,
            ..self.chunked()
        }
    }

    fn send(&self, has_body: bool, socket: &mut TcpStream) -> io::Result<()> {
        let length = match self.is_chunked {
            true => "transfer-encoding: chunked".to_owned(),
            false => format!("content-length: {}", self.body.len()),
        };
        socket.write_all(
            format!(
                "HTTP/1.1 {} Reply\r\n{}{length}\r\n\r\n",
                self.status, self.headers
            )
            .as_bytes(),
        )?;
        if !self.is_chunked {
            return socket.write_all(if has_body { &self.body } else { b"" });
        }
        for chunk in self.body.chunks(50_000) {
            socket.write_all(
                &[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat(),
            )?;
        }
        match self.is_cut {
            true => Err(io::ErrorKind::ConnectionAborted.into()),
            false => socket.write_all(b"0\r\n\r\n"),
        }
    }
}

/// It serves until the process ends.
#[derive(Clone)]
pub struct Web {
    pub port: u16,
    asked: Arc<Mutex<Vec<Ask>>>,
}

impl Web {
    pub fn start(answer: impl Fn(&Ask) -> Reply + Send + Sync + 'static) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let web = Self {
            port: listener.local_addr()?.port(),
            asked: Arc::default(),
        };
        let (server, answer) = (web.clone(), Arc::new(answer));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (server, answer) = (server.clone(), answer.clone());
                thread::spawn(move || server.serve(socket, &*answer));
            }
        });
        Ok(web)
    }

    /// `127.0.0.1:PORT`
    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Every request so far, without its body.
    pub fn asked(&self) -> Vec<Ask> {
        self.asked.lock().unwrap().clone()
    }

    fn serve(&self, socket: TcpStream, answer: &dyn Fn(&Ask) -> Reply) -> Result<()> {
        socket.set_nodelay(true)?;
        let mut socket = BufReader::new(socket);
        loop {
            let head = (&mut socket)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let head = Vec::from_iter(head);
            let Some([method, target, _]) = head
                .first()
                .and_then(|line| <[_; 3]>::try_from(Vec::from_iter(line.split(' '))).ok())
            else {
                return Ok(());
            };
            let (path, query) = target.split_once('?').unwrap_or((target, ""));
            let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
            let mut ask = Ask {
                method: method.to_owned(),
                path: path.to_owned(),
                query: query.to_owned(),
                headers: headers
                    .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
                    .collect(),
                body: Vec::new(),
            };
            self.asked.lock().unwrap().push(ask.clone());
            ask.body = vec![0; ask.header("content-length").unwrap_or("0").parse()?];
            socket.read_exact(&mut ask.body)?;
            answer(&ask).send(method != "HEAD", socket.get_mut())?;
        }
    }
}
