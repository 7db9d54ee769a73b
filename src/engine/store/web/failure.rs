//! Why an attempt failed, whether another may succeed, and how to tell the user.

use std::time::{Duration, SystemTime};

use chrono::DateTime;

use http::{HeaderMap, StatusCode};

use serde::Deserialize;

use super::reply::header;
use super::{Dialect, Signature};
use crate::definition::MASK;
use crate::store::changed;
use crate::{Error, SqlState};

const MAX_QUOTED_CHARS: usize = 300;
/// What another attempt may cure, whatever the status: throttling comes with 400 too, as do bytes
/// that were damaged on the way.
const TRANSIENT_CODES: [&str; 23] = [
    "BadDigest",
    "BandwidthLimitExceeded",
    "ConditionalRequestConflict",
    "IncompleteBody",
    "InternalError",
    "InvalidDigest",
    "KMS.ThrottlingException",
    "LimitExceededException",
    "Md5Mismatch",
    "OperationAborted",
    "PriorRequestNotComplete",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequests",
    "TooManyRequestsException",
];

/// Whether a request that failed was carried out all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    None,
    /// It is over, so a look at the store tells.
    MayHaveActed,
    /// Whoever waited for it has given up, and the store may be working on it.
    MayYetAct,
}

#[derive(Debug)]
pub enum Failure {
    Refused(Refusal),
    /// No connection could be made.
    Unreachable(String),
    /// The connection broke.
    Network(String),
    Tls(String),
    Stalled(Duration),
    /// The store's answer is not what its protocol prescribes.
    Garbled(&'static str),
    /// The object is no longer the one that was listed.
    Changed,
    /// Found before anything was sent, and complete as it is.
    Local(Error),
}

/// What the store said in an error reply. Its text is safe to show.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub code: String,
    message: String,
    /// Where the store says that the bucket is, if the request was signed for elsewhere.
    pub region: Option<String>,
    pub location: Option<Redirect>,
    retry_after: Option<Duration>,
}

/// Where a redirect leads. It may hold a signature, and so never prints.
pub struct Redirect(pub String);

impl std::fmt::Debug for Redirect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(MASK)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ErrorDocument {
    code: String,
    message: String,
    region: Option<String>,
}

impl Refusal {
    pub fn new(
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        signature: &Signature,
    ) -> Self {
        let document: ErrorDocument = quick_xml::de::from_reader(body).unwrap_or_default();
        let region = header(headers, "x-amz-bucket-region")
            .map(str::to_owned)
            .or(document.region)
            .filter(|region| {
                *region != signature.region && matches!(status.as_u16(), 301 | 307 | 400)
            });
        // Azure names the error in a header too, which the reply to a `HEAD` has.
        let code = header(headers, "x-ms-error-code").map_or(document.code, str::to_owned);
        let location = header(headers, "location").filter(|_| status.is_redirection());
        Self {
            status,
            location: location.map(|url| Redirect(url.to_owned())),
            code: quotable(code, &signature.secrets),
            message: quotable(document.message, &signature.secrets),
            region,
            retry_after: header(headers, "retry-after").and_then(delay),
        }
    }

    fn is_transient(&self) -> bool {
        matches!(
            self.status.as_u16(),
            408 | 429 | 500 | 502..=504 | 520 | 522 | 524
        ) || TRANSIENT_CODES.contains(&self.code.as_str())
    }

    fn advice(&self, dialect: &Dialect) -> (SqlState, Option<&'static str>) {
        let wrong_keys = |hint| (SqlState::INVALID_AUTHORIZATION, Some(hint));
        match (self.code.as_str(), self.status.as_u16()) {
            (
                "InvalidAccessKeyId"
                | "SignatureDoesNotMatch"
                | "InvalidSecurity"
                | "AuthenticationFailed",
                _,
            )
            | (_, 401) => wrong_keys(dialect.wrong_keys),
            ("ExpiredToken" | "InvalidToken" | "TokenRefreshRequired", _) => {
                wrong_keys("Renew the temporary keys and their security_token.")
            }
            ("RequestTimeTooSkewed", _) => wrong_keys("Correct the database server's clock."),
            ("NoSuchBucket", _) => (
                SqlState::UNDEFINED_FILE,
                Some("Check the bucket's name, and the server's endpoint and region."),
            ),
            ("ContainerNotFound", _) => (
                SqlState::UNDEFINED_FILE,
                Some("Check the container's name, and the server's account."),
            ),
            ("AuthorizationFailure", _) => {
                (SqlState::INSUFFICIENT_PRIVILEGE, Some(dialect.wrong_keys))
            }
            ("AuthorizationHeaderMalformed", _) => {
                (SqlState::IO_ERROR, Some("Check the option region."))
            }
            (_, 300..=399) => (
                SqlState::IO_ERROR,
                Some("Redirects are not followed. Check the server's endpoint and region."),
            ),
            ("ConditionalRequestConflict", _) | (_, 412) => (
                SqlState::SERIALIZATION_FAILURE,
                Some("The object has changed meanwhile."),
            ),
            (_, 403) => (SqlState::INSUFFICIENT_PRIVILEGE, None),
            (_, 404) => (SqlState::UNDEFINED_FILE, None),
            _ => (SqlState::IO_ERROR, None),
        }
    }
}

/// Seconds, or a date.
fn delay(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let until = SystemTime::from(DateTime::parse_from_rfc2822(text).ok()?);
        until.duration_since(SystemTime::now()).ok()
    })
}

/// What another server has said, made safe to show.
pub fn quotable(mut text: String, secrets: &[String]) -> String {
    // A test key of a letter or two would blank out half of every word.
    for secret in secrets.iter().filter(|secret| secret.len() > 2) {
        text = text.replace(secret, MASK);
    }
    let visible = text
        .trim()
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c });
    visible.take(MAX_QUOTED_CHARS).collect()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Local(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = root_cause(&error);
        match error.is_connect() {
            true if cause.is::<rustls::Error>() => Self::Tls(cause.to_string()),
            true => Self::Unreachable(cause.to_string()),
            false => Self::Network(cause.to_string()),
        }
    }
}

pub fn root_cause<'a>(
    mut error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    loop {
        // An I/O error's source() skips the error that it wraps.
        let wrapped = error
            .downcast_ref::<std::io::Error>()
            .and_then(|io| io.get_ref());
        match wrapped.map(|inner| inner as _).or(error.source()) {
            Some(cause) => error = cause,
            None => return error,
        }
    }
}

impl Failure {
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused(refusal) => refusal.is_transient(),
            Self::Unreachable(_) | Self::Network(_) | Self::Stalled(_) => true,
            Self::Tls(_) | Self::Garbled(_) | Self::Changed | Self::Local(_) => false,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.refusal()?.retry_after
    }

    pub fn doubt(&self) -> Doubt {
        match self {
            Self::Refused(refusal) => match refusal.status.as_u16() {
                // A gateway has given up on the store behind it.
                504 | 524 => Doubt::MayYetAct,
                // rclone has by then removed the object that was to be replaced.
                400 if matches!(&*refusal.code, "BadDigest" | "IncompleteBody") => {
                    Doubt::MayHaveActed
                }
                501 | 300..=499 => Doubt::None,
                _ => Doubt::MayHaveActed,
            },
            Self::Stalled(_) => Doubt::MayYetAct,
            Self::Network(_) | Self::Garbled(_) => Doubt::MayHaveActed,
            Self::Unreachable(_) | Self::Tls(_) | Self::Changed | Self::Local(_) => Doubt::None,
        }
    }

    /// Whether it is how stores answer a header that they do not know.
    pub fn may_refuse_a_header(&self) -> bool {
        self.has_status(StatusCode::NOT_IMPLEMENTED)
            || (self.has_status(StatusCode::BAD_REQUEST)
                && matches!(
                    self.code(),
                    "NotImplemented" | "InvalidArgument" | "InvalidRequest"
                ))
    }

    fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    /// The store's name for it, or else nothing.
    pub fn code(&self) -> &str {
        self.refusal().map_or("", |refusal| &refusal.code)
    }

    pub fn has_status(&self, status: StatusCode) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.status == status)
    }

    /// Whether the store says that the key, as opposed to the bucket, does not exist.
    pub fn is_missing_key(&self) -> bool {
        matches!(self, Self::Refused(refusal)
            if refusal.status == StatusCode::NOT_FOUND && !matches!(&*refusal.code, "NoSuchBucket" | "ContainerNotFound"))
    }

    /// `action` completes "could not …".
    pub fn report(
        self,
        dialect: &Dialect,
        action: &str,
        url: &str,
        host: &str,
        attempts: u32,
    ) -> Error {
        let tries = match attempts {
            1 => String::new(),
            _ => format!(" The request was tried {attempts} times."),
        };
        let error = |sqlstate, cause: &str| {
            Error::new(sqlstate, format!("could not {action} \"{url}\": {cause}"))
        };
        let unreachable = |cause: &str| {
            error(SqlState::CONNECTION_FAILURE, cause)
                .with_detail(format!("The store is at \"{host}\".{tries}"))
        };
        match self {
            Self::Local(error) => error,
            Self::Refused(refusal) => {
                let (sqlstate, hint) = refusal.advice(dialect);
                let code = match refusal.code.as_str() {
                    "" => refusal.status.canonical_reason().unwrap_or("unknown error"),
                    code => code,
                };
                let mut error = error(sqlstate, &format!("{code} (HTTP {})", refusal.status.as_u16()));
                let said = match refusal.message.trim_end_matches('.') {
                    "" => "gave no message".to_owned(),
                    message => format!("said: {message}"),
                };
                error.hint = hint.map(str::to_owned);
                error.with_detail(format!("The store at \"{host}\" {said}.{tries}"))
            }
            Self::Unreachable(cause) | Self::Network(cause) => unreachable(&cause),
            Self::Tls(cause) if cause.contains("certificate") => unreachable(&cause).with_hint(
                "If the store's certificate is self-signed, or signed by a private authority, set the server's option ca_file.",
            ),
            Self::Tls(cause) => unreachable(&format!("TLS failed: {cause}"))
                .with_hint("If the store speaks plain HTTP, begin the server's endpoint with http://."),
            Self::Stalled(limit) => unreachable(&format!("the request stalled for {limit:?}"))
                .with_hint("The server's option stall_timeout sets how long a request may make no progress."),
            Self::Garbled(what) => error(SqlState::IO_ERROR, what)
                .with_hint(format!("Check that \"{host}\" is the store's {} endpoint.", dialect.name)),
            Self::Changed => changed(url),
        }
    }
}
