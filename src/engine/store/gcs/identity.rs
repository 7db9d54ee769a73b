//! Who signs a request: nobody, HMAC keys, a service account, or the database server's own identity.

use std::time::SystemTime;

use http::HeaderValue;
use http::header::AUTHORIZATION;
use object_store::client::HttpRequest;
use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::hmac;
use crate::definition::SERVICE_ACCOUNT_FIELDS;
use crate::store::Account;
use crate::store::web::{SharedClients, Signature, instance_token, no_instance_identity};
use crate::{Error, Result, SqlState};

/// Holds a service account's key with its provider, which keeps a token until that expires.
#[derive(Default)]
pub struct Identity(Mutex<Option<(String, GcpCredentialProvider)>>);

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Identity")
    }
}

impl Identity {
    pub async fn sign(&self, account: &Account, request: &mut HttpRequest) -> Result<Signature> {
        let credentials = &account.access().credentials;
        let signed = |secrets| {
            Ok(Signature {
                secrets,
                ..Signature::default()
            })
        };
        if let Some((access_key, secret_key)) = credentials.keys() {
            hmac::GOOGLE.sign(request, access_key, secret_key, SystemTime::now().into());
            return signed(vec![access_key.to_owned(), secret_key.to_owned()]);
        }
        let token = match credentials.get("service_account_key") {
            Some(key) => self
                .service_account(key)?
                .get_credential()
                .await
                .map_err(|_| unfit())?,
            None if !credentials.has("instance_credentials") => return signed(Vec::new()),
            // A mapping that is meant for S3 must not lend the machine's identity at Google too.
            None if account.server().allowed_locations.is_none() => {
                let message = "instance_credentials works for gs:// locations only on a server that lists them in allowed_locations";
                return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
            }
            None => instance_token(&*instance_provider()?).await?,
        };
        let value = HeaderValue::from_str(&format!("Bearer {}", token.bearer))
            .map_err(|_| no_instance_identity("Their source gave no usable keys."))?;
        request.headers_mut().insert(AUTHORIZATION, value);
        signed(vec![token.bearer.clone()])
    }

    /// It signs its own tokens, so no URL in the key is ever asked.
    fn service_account(&self, key: &str) -> Result<GcpCredentialProvider> {
        let mut known = self.0.lock();
        if let Some((_, provider)) = known.as_ref().filter(|(known, _)| known == key) {
            return Ok(provider.clone());
        }
        let mut fields: Map<String, Value> = serde_json::from_str(key).map_err(|_| unfit())?;
        fields.retain(|name, _| SERVICE_ACCOUNT_FIELDS.contains(&name.as_str()));
        let builder = GoogleCloudStorageBuilder::new()
            .with_service_account_key(Value::Object(fields).to_string());
        let provider = provider(builder).ok_or_else(unfit)?;
        *known = Some((key.to_owned(), provider.clone()));
        Ok(provider)
    }
}

/// The library's own text could hold the key.
fn unfit() -> Error {
    Error::new(
        SqlState::INVALID_AUTHORIZATION,
        "could not sign a request with the service_account_key",
    )
    .with_detail("Its private_key is not an RSA key in PEM format.")
}

fn provider(builder: GoogleCloudStorageBuilder) -> Option<GcpCredentialProvider> {
    let builder = builder
        .with_bucket_name("unused")
        .with_http_connector(SharedClients)
        .with_retry(SharedClients::retries());
    Some(builder.build().ok()?.credentials().clone())
}

/// One per backend, so that statements share the token that it has fetched.
fn instance_provider() -> Result<GcpCredentialProvider> {
    static PROVIDER: Mutex<Option<GcpCredentialProvider>> = Mutex::new(None);
    let mut known = PROVIDER.lock();
    if known.is_none() {
        *known = provider(GoogleCloudStorageBuilder::from_env());
    }
    (known.clone()).ok_or_else(|| {
        no_instance_identity("The application's default credentials cannot be read.")
    })
}
