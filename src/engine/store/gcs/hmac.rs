//! Signatures by HMAC keys. They are AWS's fourth version under other names, which Google demands
//! of a request that has any header of its own.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use http::HeaderValue;
use http::header::{AUTHORIZATION, HOST};
use object_store::client::HttpRequest;
use ring::digest::{SHA256, digest};
use ring::hmac::{self, HMAC_SHA256, Key};

pub struct Names {
    version: &'static str,
    date: &'static str,
    payload: &'static str,
    /// What follows the day in a signature's scope.
    scope: [&'static str; 3],
}

pub const GOOGLE: Names = Names {
    version: "GOOG4",
    date: "x-goog-date",
    payload: "x-goog-content-sha256",
    scope: ["auto", "storage", "goog4_request"],
};

/// An upload carries a checksum instead.
const PAYLOAD: &str = "UNSIGNED-PAYLOAD";

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

impl Names {
    /// The URL must be escaped as signatures escape it.
    pub fn sign(
        &self,
        request: &mut HttpRequest,
        access_key: &str,
        secret_key: &str,
        now: DateTime<Utc>,
    ) {
        let value = |text: &str| {
            HeaderValue::from_str(text).expect("a host, a date and a key's ID are header text")
        };
        let time = now.format("%Y%m%dT%H%M%SZ").to_string();
        let host = value(request.uri().authority().map_or("", |host| host.as_str()));
        let headers = request.headers_mut();
        headers.insert(HOST, host);
        headers.insert(self.date, value(&time));
        headers.insert(self.payload, value(PAYLOAD));

        let mut signed = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in request
            .headers()
            .iter()
            .filter(|(name, _)| *name != "content-length")
        {
            let text = String::from_utf8_lossy(value.as_bytes());
            (signed.entry(name.as_str()).or_default())
                .push(Vec::from_iter(text.split_ascii_whitespace()).join(" "));
        }
        let lines = String::from_iter(
            signed
                .iter()
                .map(|(name, values)| format!("{name}:{}\n", values.join(","))),
        );
        let names = Vec::from_iter(signed.into_keys()).join(";");
        let mut query = Vec::from_iter(request.uri().query().unwrap_or_default().split('&'));
        query.sort_by_key(|item| item.split_once('='));
        let canonical = [
            request.method().as_str(),
            request.uri().path(),
            &query.join("&"),
            &lines,
            &names,
            PAYLOAD,
        ]
        .join("\n");

        let (algorithm, scope) = (
            format!("{}-HMAC-SHA256", self.version),
            format!("{}/{}", &time[..8], self.scope.join("/")),
        );
        let text = format!(
            "{algorithm}\n{time}\n{scope}\n{}",
            hex(digest(&SHA256, canonical.as_bytes()))
        );
        let chain = |key: Vec<u8>, step: &str| {
            hmac::sign(&Key::new(HMAC_SHA256, &key), step.as_bytes())
                .as_ref()
                .to_vec()
        };
        let signature = hex((scope.split('/').chain([&*text]))
            .fold(format!("{}{secret_key}", self.version).into_bytes(), chain));
        let authorization = format!(
            "{algorithm} Credential={access_key}/{scope}, SignedHeaders={names}, Signature={signature}"
        );
        request
            .headers_mut()
            .insert(AUTHORIZATION, value(&authorization));
    }
}

#[cfg(test)]
mod tests {
    use chrono::NaiveDateTime;
    use object_store::aws::{AwsAuthorizer, AwsCredential};
    use object_store::client::HttpRequestBody;

    use super::*;

    #[test]
    fn under_amazons_names_it_gives_the_librarys_signature() {
        let amazon = Names {
            version: "AWS4",
            date: "x-amz-date",
            payload: "x-amz-content-sha256",
            scope: ["r", "s3", "aws4_request"],
        };
        let request = || {
            let builder = http::Request::put(
                "https://h.example:9/b/a%20%C3%A9?uploads=&list-type=2&list=a%2Fb",
            );
            let builder = builder
                .header("content-length", "3")
                .header("x-meta", " a  b ");
            builder.body(HttpRequestBody::empty()).unwrap()
        };
        let keys = AwsCredential {
            key_id: "id".into(),
            secret_key: "secret".into(),
            token: None,
        };
        let (mut theirs, mut ours) = (request(), request());
        let signer = AwsAuthorizer::new(&keys, "s3", "r").with_sign_payload(false);
        signer.try_authorize(&mut theirs, None).unwrap();
        let time = NaiveDateTime::parse_from_str(
            theirs.headers()["x-amz-date"].to_str().unwrap(),
            "%Y%m%dT%H%M%SZ",
        );
        amazon.sign(&mut ours, "id", "secret", time.unwrap().and_utc());
        assert_eq!(
            ours.headers()[AUTHORIZATION],
            theirs.headers()[AUTHORIZATION]
        );
    }
}
