//! A mock of Google Cloud Storage's XML interface, with one bucket. It is strict where Google's
//! manual parts from S3's: about headers, signatures and conditions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::{Ask, Reply, Web};
use crate::store::{decode, encode, hex};
use crate::{ACCESS_KEY, SECRET_KEY};

const PAGE: usize = 1000;

struct Object {
    content: Vec<u8>,
    generation: u64,
    metadata: Metadata,
}

type Metadata = Vec<(String, String)>;

#[derive(Default)]
struct State {
    objects: BTreeMap<String, Object>,
    uploads: BTreeMap<String, (Metadata, BTreeMap<u32, Vec<u8>>)>,
    last_number: u64,
}

pub struct Google {
    pub web: Web,
    state: Arc<Mutex<State>>,
}

impl Google {
    pub const BUCKET: &str = "lake";
    /// It takes this, and any token that has the three parts of a signed one.
    pub const TOKEN: &str = "rig-instance-token";

    pub fn start() -> Result<Self> {
        let state = Arc::new(Mutex::new(State::default()));
        let own = state.clone();
        let web = Web::start(move |ask| {
            own.lock()
                .unwrap()
                .answer(ask)
                .unwrap_or_else(|refusal| refusal)
        })?;
        Ok(Self { web, state })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn put(&self, key: &str, content: &[u8]) {
        self.state().store(key, content.to_vec(), Vec::new());
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        self.state().objects[key].content.clone()
    }

    /// The objects' keys, and then the ID of each open upload.
    pub fn keys(&self) -> Vec<String> {
        let state = self.state();
        state
            .objects
            .keys()
            .chain(state.uploads.keys())
            .cloned()
            .collect()
    }
}

fn refusal(status: u16, code: &str) -> Reply {
    Reply::new(
        status,
        format!("<Error><Code>{code}</Code><Message>Refused.</Message></Error>"),
    )
}

fn require(holds: bool, status: u16, code: &str) -> Result<(), Reply> {
    holds.then_some(()).ok_or_else(|| refusal(status, code))
}

fn is_signed(ask: &Ask) -> Option<bool> {
    let authorization = ask.header("authorization")?;
    if let Some(token) = authorization.strip_prefix("Bearer ") {
        return Some(token == Google::TOKEN || token.split('.').count() == 3);
    }
    let rest =
        authorization.strip_prefix(&format!("GOOG4-HMAC-SHA256 Credential={ACCESS_KEY}/"))?;
    let (scope, rest) = rest.split_once(", SignedHeaders=")?;
    let (names, signature) = rest.split_once(", Signature=")?;
    let lines: Option<String> = names
        .split(';')
        .map(|name| Some(format!("{name}:{}\n", ask.header(name)?)))
        .collect();
    let query = Vec::from_iter(BTreeSet::from_iter(ask.query.split('&'))).join("&");
    let canonical = [
        &ask.method,
        &ask.path,
        &query,
        &lines?,
        names,
        ask.header("x-goog-content-sha256")?,
    ]
    .join("\n");
    let text = format!(
        "GOOG4-HMAC-SHA256\n{}\n{scope}\n{}",
        ask.header("x-goog-date")?,
        hex(&Sha256::digest(canonical))
    );
    let mut key = format!("GOOG4{SECRET_KEY}").into_bytes();
    for step in scope.split('/').chain([&*text]) {
        key = (Hmac::<Sha256>::new_from_slice(&key)
            .ok()?
            .chain_update(step))
        .finalize()
        .into_bytes()
        .to_vec();
    }
    let mut own_headers = ask
        .headers
        .keys()
        .filter(|name| name.starts_with("x-goog-"));
    Some(
        hex(&key) == signature
            && scope.ends_with("/storage/goog4_request")
            && own_headers.all(|name| names.contains(name)),
    )
}

impl Object {
    fn etag(&self) -> String {
        format!("\"{:032x}\"", self.generation)
    }
}

impl State {
    fn number(&mut self) -> u64 {
        self.last_number += 1;
        1000 + self.last_number
    }

    fn store(&mut self, key: &str, content: Vec<u8>, metadata: Metadata) -> String {
        let object = Object {
            content,
            generation: self.number(),
            metadata,
        };
        let etag = object.etag();
        self.objects.insert(key.to_owned(), object);
        etag
    }

    fn answer(&mut self, ask: &Ask) -> Result<Reply, Reply> {
        require(is_signed(ask) == Some(true), 403, "SignatureDoesNotMatch")?;
        require(
            !ask.headers.keys().any(|name| name.starts_with("x-amz-")),
            400,
            "ExcessHeaderValues",
        )?;
        let path = decode(&ask.path[1..]);
        let (bucket, key) = path.split_once('/').unwrap_or((&path, ""));
        require(bucket == Google::BUCKET, 404, "NoSuchBucket")?;
        let is_read = matches!(&*ask.method, "GET" | "HEAD");
        let goes_by_etag = ask
            .header("if-match")
            .or(ask.header("if-none-match"))
            .is_some();
        require(is_read || !goes_by_etag, 400, "MisplacedCondition")?;
        if let Some(wanted) = ask.header("x-goog-if-generation-match") {
            require(ask.method != "POST", 400, "MisplacedCondition")?;
            let now = self.objects.get(key).map_or(0, |object| object.generation);
            require(wanted == now.to_string(), 412, "PreconditionFailed")?;
        }
        let is_kept = |name: &str| name.starts_with("x-goog-meta-") || name == "content-type";
        let metadata = Vec::from_iter(
            ask.headers
                .clone()
                .into_iter()
                .filter(|(name, _)| is_kept(name)),
        );
        if let Some(id) = ask.parameter("uploadId") {
            return self.go_on(ask, key, &id);
        }
        Ok(match &*ask.method {
            "GET" if key.is_empty() => self.list(ask),
            "POST" => {
                let id = format!("upload-{}", self.number());
                self.uploads.insert(id.clone(), (metadata, BTreeMap::new()));
                Reply::new(
                    200,
                    format!(
                        "<InitiateMultipartUploadResult><UploadId>{id}</UploadId></InitiateMultipartUploadResult>"
                    ),
                )
            }
            "PUT" => {
                Reply::new(200, "").header("etag", self.store(key, ask.body.clone(), metadata))
            }
            "DELETE" if self.objects.remove(key).is_some() => Reply::new(204, ""),
            _ => {
                let object = self
                    .objects
                    .get(key)
                    .ok_or_else(|| refusal(404, "NoSuchKey"))?;
                require(
                    ask.header("if-match")
                        .is_none_or(|etag| etag == object.etag()),
                    412,
                    "PreconditionFailed",
                )?;
                let reply = Reply::ranged(ask, &object.content)
                    .header("etag", object.etag())
                    .header("x-goog-generation", object.generation);
                (object.metadata.iter())
                    .fold(reply, |reply, (name, value)| reply.header(name, value))
            }
        })
    }

    fn go_on(&mut self, ask: &Ask, key: &str, id: &str) -> Result<Reply, Reply> {
        let (metadata, mut parts) = self
            .uploads
            .remove(id)
            .ok_or_else(|| refusal(404, "NoSuchUpload"))?;
        Ok(match (&*ask.method, ask.parameter("partNumber")) {
            (_, Some(number)) => {
                parts.insert(number.parse().unwrap(), ask.body.clone());
                self.uploads.insert(id.to_owned(), (metadata, parts));
                Reply::new(200, "").header("etag", format!("\"{number}\""))
            }
            ("POST", _) => {
                let etag = self.store(key, Vec::from_iter(parts.into_values()).concat(), metadata);
                Reply::new(
                    200,
                    format!(
                        "<CompleteMultipartUploadResult><ETag>{etag}</ETag></CompleteMultipartUploadResult>"
                    ),
                )
            }
            _ => Reply::new(204, ""),
        })
    }

    fn list(&self, ask: &Ask) -> Reply {
        let [prefix, after] =
            ["prefix", "continuation-token"].map(|name| ask.parameter(name).unwrap_or_default());
        let mut items = BTreeMap::new();
        for (key, object) in self
            .objects
            .iter()
            .filter(|(key, _)| key.starts_with(&prefix))
        {
            match key[prefix.len()..]
                .find('/')
                .filter(|_| ask.parameter("delimiter").is_some())
            {
                Some(slash) => {
                    let folder = &key[..=prefix.len() + slash];
                    items.insert(
                        encode(folder),
                        format!(
                            "<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>",
                            encode(folder)
                        ),
                    )
                }
                None => items.insert(
                    encode(key),
                    format!(
                        "<Contents><Key>{}</Key><ETag>{}</ETag><Size>{}</Size></Contents>",
                        encode(key),
                        object.etag(),
                        object.content.len()
                    ),
                ),
            };
        }
        let page = Vec::from_iter(
            items
                .into_iter()
                .filter(|(name, _)| *name > after)
                .take(PAGE),
        );
        let next = page
            .get(PAGE - 1)
            .map(|(name, _)| format!("<NextContinuationToken>{name}</NextContinuationToken>"));
        let items = String::from_iter(page.into_iter().map(|(_, item)| item).chain(next));
        Reply::new(
            200,
            format!("<ListBucketResult><EncodingType>url</EncodingType>{items}</ListBucketResult>"),
        )
    }
}
