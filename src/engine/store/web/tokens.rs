//! The database server's own identity, as object_store finds it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientOptions, CredentialProvider, RetryConfig};

use super::client::client;
use crate::{Error, Result, SqlState};

/// Off a cloud machine, the metadata address does not answer at all.
const INSTANCE_PATIENCE: Duration = Duration::from_secs(20);

/// What to sign with now. The provider renews it some minutes before it expires.
pub async fn instance_token<T>(
    provider: &dyn CredentialProvider<Credential = T>,
) -> Result<Arc<T>> {
    match tokio::time::timeout(INSTANCE_PATIENCE, provider.get_credential()).await {
        Ok(Ok(token)) => Ok(token),
        // The library's own text can hold a web identity token or a reply's body.
        Ok(Err(_)) => Err(no_instance_identity("Their source gave no usable keys.")),
        Err(_) => Err(no_instance_identity("Their source did not answer.")),
    }
}

pub fn no_instance_identity(detail: &str) -> Error {
    let message = "could not get the database server's instance credentials";
    Error::new(SqlState::INVALID_AUTHORIZATION, message)
        .with_detail(detail)
        .with_hint(
            "The server needs keys in its environment, a web or workload identity, or an identity \
             of its container or machine.",
        )
}

/// Sends object_store's requests through our clients, which follow no redirect and use no proxy.
#[derive(Debug)]
pub struct SharedClients;

impl SharedClients {
    pub fn retries() -> RetryConfig {
        RetryConfig {
            max_retries: 3,
            ..RetryConfig::default()
        }
    }
}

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
        let line = async { client(https, None)?.line(authority, false).await };
        let line = (line.await).map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?;
        let (head, body) = line.client().call(request).await?.into_parts();
        Ok(HttpResponse::from_parts(head, body.bytes().await?.into()))
    }
}
