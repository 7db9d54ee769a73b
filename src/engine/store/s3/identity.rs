//! Who signs a request: nobody, the user's keys, or the database server's own identity.

use object_store::aws::{AmazonS3Builder, AwsAuthorizer, AwsCredential, AwsCredentialProvider};
use object_store::client::HttpRequest;
use parking_lot::Mutex;
use std::sync::Arc;

use crate::definition::Credentials;
use crate::store::web::{SharedClients, Signature, instance_token, no_instance_identity};
use crate::{Error, Result, SqlState};

#[derive(Debug)]
pub(super) enum Identity {
    Anonymous,
    Keys(Arc<AwsCredential>),
    Instance(AwsCredentialProvider),
}

impl Identity {
    pub fn new(credentials: &Credentials) -> Result<Self> {
        Ok(match credentials.keys() {
            Some((access_key, secret_key)) => {
                Self::Keys(fit_for_headers(Arc::new(AwsCredential {
                    key_id: access_key.to_owned(),
                    secret_key: secret_key.to_owned(),
                    token: credentials.get("security_token").map(str::to_owned),
                }))?)
            }
            None if credentials.has("instance_credentials") => Self::Instance(instance_provider()?),
            None => Self::Anonymous,
        })
    }

    /// The keys to sign with now. An instance's are renewed five minutes before they expire.
    pub async fn current(&self) -> Result<Option<Arc<AwsCredential>>> {
        match self {
            Self::Anonymous => Ok(None),
            Self::Keys(keys) => Ok(Some(keys.clone())),
            Self::Instance(provider) => {
                fit_for_headers(instance_token(&**provider).await?).map(Some)
            }
        }
    }
}

pub fn authorize(
    request: &mut HttpRequest,
    keys: &AwsCredential,
    service: &str,
    region: &str,
    signs_body: bool,
) -> Result<Signature> {
    AwsAuthorizer::new(keys, service, region)
        .with_sign_payload(signs_body)
        .try_authorize(request, None)
        .map_err(|error| {
            Error::new(
                SqlState::INVALID_PARAMETER_VALUE,
                format!("could not sign a request: {error}"),
            )
        })?;
    let secrets = keys.token.iter().chain([&keys.secret_key, &keys.key_id]);
    Ok(Signature {
        secrets: secrets.cloned().collect(),
        region: region.to_owned(),
    })
}

/// The signer panics on text that a header cannot carry.
pub fn fit_for_headers(keys: Arc<AwsCredential>) -> Result<Arc<AwsCredential>> {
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
        .with_retry(SharedClients::retries());
    // AWS's own name for this setting, which object_store does not know.
    if let Ok(endpoint) = std::env::var("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
        builder = builder.with_metadata_endpoint(endpoint.trim_end_matches('/'));
    }
    let store = builder
        .build()
        .map_err(|_| no_instance_identity("The AWS_ environment variables are incomplete."))?;
    Ok(provider.insert(store.credentials().clone()).clone())
}
