//! Serves connections: logs each request and plays its faults around the real answer.

use std::future::pending;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderValue, Response};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use s3s::service::{S3Service, S3ServiceBuilder};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::{JoinSet, yield_now};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use super::access::Access;
use super::operations::Operations;
use super::{Fault, Request, Shared};

type Body = UnsyncBoxBody<Bytes, io::Error>;

pub(super) async fn accept(socket: TcpListener, tls: Option<TlsAcceptor>, shared: Shared) {
    let mut service = S3ServiceBuilder::new(Operations(shared.clone()));
    service.set_auth(Access(shared.clone()));
    service.set_access(Access(shared.clone()));
    service.set_host(Access(shared.clone()));
    let service = service.build();
    // Dropped with this task, which closes the connections.
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            continue;
        };
        let _ = stream.set_nodelay(true);
        let number = {
            let mut state = shared.lock();
            state.connections += 1;
            state.connections
        };
        let connection = Connection {
            number,
            service: service.clone(),
            shared: shared.clone(),
        };
        let tls = tls.clone();
        while connections.try_join_next().is_some() {}
        connections.spawn(async move {
            match tls {
                None => connection.serve(stream).await,
                Some(tls) => {
                    if let Ok(stream) = tls.accept(stream).await {
                        connection.serve(stream).await;
                    }
                }
            }
        });
    }
}

struct Connection {
    number: usize,
    service: S3Service,
    shared: Shared,
}

impl Connection {
    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let answer = service_fn(|request| self.answer(request));
        // A broken connection is the client's to report.
        let _ = http1::Builder::new()
            .serve_connection(TokioIo::new(stream), answer)
            .await;
    }

    async fn answer(&self, request: http::Request<Incoming>) -> io::Result<Response<Body>> {
        let logged = Request::new(&request, self.number);
        let (mut head, body) = request.into_parts();
        let faults: Vec<_> = {
            let mut state = self.shared.lock();
            if state.trusts_everyone {
                state.memory.create_bucket(&logged.bucket);
                head.headers.remove("authorization");
            }
            state.log.push(logged.clone());
            state
                .script
                .iter()
                .filter_map(|scripted| scripted.apply(&logged))
                .collect()
        };
        // Read first, so that a refusal reaches the client instead of breaking its upload.
        let mut body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        if faults.iter().any(|fault| matches!(fault, Fault::Corrupt)) && !body.is_empty() {
            body = [&[body[0] ^ 1], &body[1..]].concat().into();
        }
        head.extensions.insert(faults.clone());
        let service = self.service.clone();
        let mut work = Some(async move {
            service
                .call(http::Request::from_parts(head, body.into()))
                .await
        });
        if let Some(work) =
            work.take_if(|_| faults.iter().any(|fault| matches!(fault, Fault::Defer)))
        {
            self.shared
                .lock()
                .deferred
                .push(Box::pin(async { drop(work.await) }));
        }
        for fault in &faults {
            if let Some(reply) = before_work(fault, &logged).await? {
                return Ok(reply.map(|text| whole(text.into())));
            }
        }

        let reply = match work {
            Some(work) => work.await,
            None => pending().await,
        };
        let (mut head, body) = reply
            .map_err(|error| io::Error::other(format!("{error:?}")))?
            .into_parts();
        let content = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let mut pace = None::<Pace>;
        for fault in faults {
            after_work(fault, &mut head.headers, &mut pace)?;
        }
        let body = match pace {
            Some(pace) if !content.is_empty() => {
                head.headers.insert("content-length", content.len().into());
                pace.send(content)
            }
            _ => whole(content),
        };
        Ok(Response::from_parts(head, body))
    }
}

/// Plays a fault that delays the work, or that answers in its place.
async fn before_work(fault: &Fault, request: &Request) -> io::Result<Option<Response<String>>> {
    let reply = match fault {
        Fault::Status(status, code) => Response::builder().status(*status).body(format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Error><Code>{code}</Code>\
             <Message>scripted fault</Message><RequestId>RIGREQUEST</RequestId></Error>"
        )),
        Fault::Reply {
            status,
            headers,
            body,
        } => (headers.iter())
            .fold(
                Response::builder().status(*status),
                |reply, (name, value)| reply.header(*name, value),
            )
            .body(body.clone()),
        Fault::Redirect(url) => Response::builder()
            .status(307)
            .header("location", url)
            .body(String::new()),
        Fault::Disconnect => return Err(io::ErrorKind::ConnectionAborted.into()),
        other => {
            match other.clone() {
                Fault::Stall => pending().await,
                Fault::Latency(delay) => sleep(delay).await,
                Fault::Hold(mut gate) => while gate.changed().await.is_ok() {},
                Fault::Hook(hook) => {
                    let request = request.clone();
                    tokio::task::spawn_blocking(move || hook(&request)).await?;
                }
                _ => {}
            }
            return Ok(None);
        }
    };
    reply.map(Some).map_err(io::Error::other)
}

/// Plays a fault that changes how the answer is delivered.
fn after_work(
    fault: Fault,
    headers: &mut http::HeaderMap,
    pace: &mut Option<Pace>,
) -> io::Result<()> {
    match fault {
        Fault::LoseReply => return Err(io::ErrorKind::ConnectionAborted.into()),
        Fault::GzipEncoding => {
            drop(headers.insert("content-encoding", HeaderValue::from_static("gzip")))
        }
        Fault::Header(name, value) => {
            drop(headers.insert(name, value.parse().map_err(io::Error::other)?))
        }
        Fault::NoHeader(name) => drop(headers.remove(name)),
        Fault::CutAfter(bytes) => pace.get_or_insert_default().stop = Some((bytes, Stop::Cut)),
        Fault::StallAfter(bytes) => pace.get_or_insert_default().stop = Some((bytes, Stop::Stall)),
        Fault::Trickle { bytes, pause } => {
            pace.get_or_insert_default().pieces = Some((bytes, pause))
        }
        Fault::Bandwidth(rate) => {
            pace.get_or_insert_default().pieces =
                Some((rate.div_ceil(50), Duration::from_millis(20)));
        }
        _ => {}
    }
    Ok(())
}

fn whole(content: Bytes) -> Body {
    Full::new(content).map_err(io::Error::other).boxed_unsync()
}

#[derive(Clone, Copy)]
enum Stop {
    Cut,
    Stall,
}

#[derive(Clone, Copy, Default)]
struct Pace {
    pieces: Option<(usize, Duration)>,
    stop: Option<(usize, Stop)>,
}

impl Pace {
    fn send(self, mut content: Bytes) -> Body {
        let stop = self.stop.filter(|(bytes, _)| *bytes < content.len());
        content.truncate(stop.map_or(usize::MAX, |(bytes, _)| bytes));
        let (piece, pause) = self.pieces.unwrap_or((usize::MAX, Duration::ZERO));
        let frames = stream::unfold(content, move |mut rest| async move {
            if !rest.is_empty() {
                sleep(pause).await;
                return Some((Ok(Frame::data(rest.split_to(piece.min(rest.len())))), rest));
            }
            match stop?.1 {
                Stop::Stall => pending().await,
                Stop::Cut => {
                    // Lets hyper flush what came before. A sleep that is already over would not yield.
                    yield_now().await;
                    sleep(Duration::from_millis(20)).await;
                    Some((Err(io::ErrorKind::ConnectionAborted.into()), rest))
                }
            }
        });
        StreamBody::new(frames).boxed_unsync()
    }
}
