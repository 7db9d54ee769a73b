//! The few signed requests that we send to other programs' servers.

use std::net::TcpStream;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use s3s::dto::{Timestamp, TimestampFormat};
use sha2::{Digest, Sha256};

use super::{ACCESS_KEY, RUNTIME, SECRET_KEY, Store, decode_form, encode, hex};
use crate::process::wait_for;

/// An S3 server of another program's, on a port of loopback.
pub trait Program: Send + Sync {
    fn port(&self) -> u16;
}

/// Whether the server at this port takes signed requests.
pub(super) fn answers(port: u16) -> bool {
    send(port, "GET", "", &[], Bytes::new()).is_ok_and(|(status, _)| status.is_success())
}

fn call(
    port: u16,
    method: &str,
    path: &str,
    query: &[(&str, &str)],
    body: Bytes,
) -> Result<String> {
    // SeaweedFS fails a write while a bucket's first volume is not ready.
    let (status, reply) = wait_for("the store to recover", || {
        let (status, reply) = send(port, method, path, query, body.clone())?;
        Ok((status != StatusCode::INTERNAL_SERVER_ERROR).then_some((status, reply)))
    })?;
    let reply = String::from_utf8_lossy(&reply).into_owned();
    ensure!(status.is_success(), "{method} {path}: {status}: {reply}");
    Ok(reply)
}

impl<P: Program> Store for P {
    fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    fn create_bucket(&self, bucket: &str) -> Result<()> {
        call(self.port(), "PUT", bucket, &[], Bytes::new()).map(drop)
    }

    fn make_public(&self, bucket: &str) -> Result<()> {
        let policy = serde_json::json!({"Version": "2012-10-17", "Statement": [{
            "Effect": "Allow",
            "Principal": "*",
            "Action": ["s3:GetObject", "s3:ListBucket"],
            "Resource": [format!("arn:aws:s3:::{bucket}"), format!("arn:aws:s3:::{bucket}/*")],
        }]});
        call(
            self.port(),
            "PUT",
            bucket,
            &[("policy", "")],
            policy.to_string().into(),
        )
        .map(drop)
    }

    fn put(&self, bucket: &str, key: &str, content: Bytes) -> Result<()> {
        call(self.port(), "PUT", &format!("{bucket}/{key}"), &[], content).map(drop)
    }

    fn get(&self, bucket: &str, key: &str) -> Result<Option<Bytes>> {
        let (status, content) = send(
            self.port(),
            "GET",
            &format!("{bucket}/{key}"),
            &[],
            Bytes::new(),
        )?;
        ensure!(
            matches!(status.as_u16(), 200 | 404),
            "GET {bucket}/{key}: {status}"
        );
        Ok(status.is_success().then_some(content))
    }

    fn list(&self, bucket: &str, prefix: &str) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        let mut token: Option<String> = None;
        loop {
            let mut query = vec![
                ("encoding-type", "url"),
                ("list-type", "2"),
                ("prefix", prefix),
            ];
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let page = call(self.port(), "GET", bucket, &query, Bytes::new())?;
            keys.extend(elements(&page, "Key").into_iter().map(decode_form));
            token = elements(&page, "NextContinuationToken")
                .pop()
                .map(str::to_owned);
            if token.is_none() {
                keys.sort();
                return Ok(keys);
            }
        }
    }

    fn delete(&self, bucket: &str, key: &str) -> Result<()> {
        call(
            self.port(),
            "DELETE",
            &format!("{bucket}/{key}"),
            &[],
            Bytes::new(),
        )
        .map(drop)
    }

    fn open_uploads(&self, bucket: &str) -> Result<Vec<String>> {
        let query = [("encoding-type", "url"), ("uploads", "")];
        let page = call(self.port(), "GET", bucket, &query, Bytes::new())?;
        let keys = elements(&page, "Key").into_iter().map(decode_form);
        let mut open = Vec::new();
        // MinIO lists the uploads of all its buckets, but finds the parts of only this one's.
        for (key, id) in keys.zip(elements(&page, "UploadId")) {
            let (path, query) = (format!("{bucket}/{key}"), [("uploadId", id)]);
            let (status, _) = send(self.port(), "GET", &path, &query, Bytes::new())?;
            ensure!(matches!(status.as_u16(), 200 | 404), "GET {path}: {status}");
            open.extend(status.is_success().then_some(key));
        }
        Ok(open)
    }
}

/// The text of each `<name>` element.
fn elements<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let start = format!("<{name}>");
    xml.split(&start)
        .skip(1)
        .filter_map(|rest| rest.split('<').next())
        .collect()
}

fn send(
    port: u16,
    method: &str,
    path: &str,
    query: &[(&str, &str)],
    body: Bytes,
) -> Result<(StatusCode, Bytes)> {
    let request = signed(port, method, path, query)?.header("content-length", body.len());
    let request = request.body(Full::new(body))?;
    let socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_nonblocking(true)?;
    socket.set_nodelay(true)?;
    RUNTIME.block_on(async {
        let socket = TokioIo::new(tokio::net::TcpStream::from_std(socket)?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
        tokio::spawn(connection);
        let reply = sender.send_request(request).await?;
        Ok((
            reply.status(),
            reply.into_body().collect().await?.to_bytes(),
        ))
    })
}

/// Signature version 4, with the payload left unsigned.
fn signed(
    port: u16,
    method: &str,
    path: &str,
    query: &[(&str, &str)],
) -> Result<http::request::Builder> {
    const SIGNED_HEADERS: &str = "host;x-amz-content-sha256;x-amz-date";
    const PAYLOAD: &str = "UNSIGNED-PAYLOAD";
    let host = format!("127.0.0.1:{port}");
    let path = encode(path).replace("%2F", "/");
    let mut query: Vec<_> = query
        .iter()
        .map(|(name, value)| format!("{name}={}", encode(value)))
        .collect();
    query.sort();
    let query = query.join("&");

    let mut now = Vec::new();
    Timestamp::from(SystemTime::now()).format(TimestampFormat::DateTime, &mut now)?;
    let now = String::from_utf8(now)?.replace(['-', ':'], "");
    let time = format!("{}Z", now.get(..15).context("a short timestamp")?);
    let scope = format!("{}/us-east-1/s3/aws4_request", &time[..8]);

    let headers = format!("host:{host}\nx-amz-content-sha256:{PAYLOAD}\nx-amz-date:{time}\n");
    let canonical = format!("{method}\n/{path}\n{query}\n{headers}\n{SIGNED_HEADERS}\n{PAYLOAD}");
    let text = format!(
        "AWS4-HMAC-SHA256\n{time}\n{scope}\n{}",
        hex(&Sha256::digest(canonical))
    );
    let mut signature = format!("AWS4{SECRET_KEY}").into_bytes();
    for step in scope.split('/').chain([text.as_str()]) {
        let mac = Hmac::<Sha256>::new_from_slice(&signature)?.chain_update(step);
        signature = mac.finalize().into_bytes().to_vec();
    }
    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, SignedHeaders={SIGNED_HEADERS}, Signature={}",
        hex(&signature)
    );
    Ok(Request::builder()
        .method(method)
        .uri(format!("/{path}?{query}"))
        .header("host", host)
        .header("x-amz-content-sha256", PAYLOAD)
        .header("x-amz-date", time)
        .header("authorization", authorization))
}
