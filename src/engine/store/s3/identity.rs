//! Who signs a request: nobody, the user's keys, or the database server's own identity.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use object_store::aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientOptions, RetryConfig};
use parking_lot::Mutex;

use super::client::client;
use crate::definition::Credentials;
use crate::{Error, Result, SqlState};

/// Off a cloud machine, the metadata address does not answer at all.
const INSTANCE_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub(super) enum Identity {
    Anonymous,
    Keys(Arc<AwsCredential>),
    Instance(AwsCredentialProvider),
}

impl Identity {
    pub fn new(credentials: &Credentials) -> Result<Self> {
        Ok(match credentials {
            Credentials::Anonymous => Self::Anonymous,
            Credentials::Instance => Self::Instance(instance_provider()?),
            Credentials::Keys(keys) => Self::Keys(fit_for_headers(Arc::new(AwsCredential {
                key_id: keys.access_key.reveal().to_owned(),
                secret_key: keys.secret_access_key.reveal().to_owned(),
                token: (keys.security_token.as_ref()).map(|token| token.reveal().to_owned()),
            }))?),
        })
    }

    /// The keys to sign with now. An instance's are renewed five minutes before they expire.
    pub async fn current(&self) -> Result<Option<Arc<AwsCredential>>> {
        match self {
            Self::Anonymous => Ok(None),
            Self::Keys(keys) => Ok(Some(keys.clone())),
            Self::Instance(provider) => {
                match tokio::time::timeout(INSTANCE_PATIENCE, provider.get_credential()).await {
                    Ok(Ok(keys)) => fit_for_headers(keys).map(Some),
                    // The library's own text can hold a web identity token or a reply's body.
                    Ok(Err(_)) => Err(no_instance_identity("Their source gave no usable keys.")),
                    Err(_) => Err(no_instance_identity("Their source did not answer.")),
                }
            }
        }
    }
}

/// The signer panics on text that a header cannot carry.
fn fit_for_headers(keys: Arc<AwsCredential>) -> Result<Arc<AwsCredential>> {
    let sent = [
        ("access key", Some(&keys.key_id)),
        ("security token", keys.token.as_ref()),
    ];
    for (name, text) in sent {
        if text.is_some_and(|text| !text.bytes().all(|byte| byte.is_ascii_graphic())) {
            let message = format!("the {name} holds a character that cannot be part of one");
            return Err(Error::new(SqlState::INVALID_AUTHORIZATION, message)
                .with_hint("Look for a space or a line break that was pasted with it."));
        }
    }
    Ok(keys)
}

/// One per backend, so that statements share the keys that it has fetched.
fn instance_provider() -> Result<AwsCredentialProvider> {
    static PROVIDER: Mutex<Option<AwsCredentialProvider>> = Mutex::new(None);
    let mut provider = PROVIDER.lock();
    if let Some(provider) = &*provider {
        return Ok(provider.clone());
    }
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name("unused")
        .with_http_connector(SharedClients)
        .with_retry(RetryConfig {
            max_retries: 3,
            ..RetryConfig::default()
        });
    // AWS's own name for this setting, which object_store does not know.
    if let Ok(endpoint) = std::env::var("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
        builder = builder.with_metadata_endpoint(endpoint.trim_end_matches('/'));
    }
    let store = builder
        .build()
        .map_err(|_| no_instance_identity("The AWS_ environment variables are incomplete."))?;
    Ok(provider.insert(store.credentials().clone()).clone())
}

fn no_instance_identity(detail: &str) -> Error {
    let message = "could not get the database server's instance credentials";
    Error::new(SqlState::INVALID_AUTHORIZATION, message)
        .with_detail(detail)
        .with_hint(
            "The server needs keys in its environment, a web identity, a container role or an \
             instance role.",
        )
}

/// Sends object_store's requests through our clients, which follow no redirect and use no proxy.
#[derive(Debug)]
struct SharedClients;

impl HttpConnector for SharedClients {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Self))
    }
}

#[async_trait]
impl HttpService for SharedClients {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let https = request.uri().scheme_str() == Some("https");
        let authority = request.uri().authority().map_or("", |it| it.as_str());
        let line = async { client(https, None)?.line(authority).await };
        let line = (line.await).map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?;
        let (head, body) = line.client().call(request).await?.into_parts();
        Ok(HttpResponse::from_parts(head, body.bytes().await?.into()))
    }
}
