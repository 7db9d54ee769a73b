//! Who signs a request: nobody, an account's key, a signature, or the database server's own identity.

use std::sync::Arc;

use http::HeaderValue;
use object_store::azure::{
    AzureAccessKey, AzureAuthorizer, AzureCredential, AzureCredentialProvider,
    MicrosoftAzureBuilder, split_sas,
};
use object_store::client::HttpRequest;
use parking_lot::Mutex;
use url::form_urlencoded::byte_serialize;

use crate::store::Account;
use crate::store::web::{SharedClients, Signature, instance_token, no_instance_identity};
use crate::{Error, Result, SqlState};

const VERSION: &str = "2023-11-03";

pub async fn sign(
    account: &Account,
    storage_account: &str,
    request: &mut HttpRequest,
) -> Result<Signature> {
    (request.headers_mut()).insert("x-ms-version", HeaderValue::from_static(VERSION));
    let Some(credential) = credential(account).await? else {
        return Ok(Signature::default());
    };
    let secrets = match &*credential {
        AzureCredential::AccessKey(_) => Vec::new(),
        AzureCredential::SASToken(items) => (items.iter().filter(|(name, _)| name == "sig"))
            .flat_map(|(_, signature)| {
                [
                    signature.clone(),
                    byte_serialize(signature.as_bytes()).collect(),
                ]
            })
            .collect(),
        // The signer panics on text that a header cannot carry.
        AzureCredential::BearerToken(token) if HeaderValue::from_str(token).is_err() => {
            return Err(no_instance_identity("Their source gave no usable keys."));
        }
        AzureCredential::BearerToken(token) => vec![token.clone()],
    };
    (AzureAuthorizer::new(&credential, storage_account).try_authorize(request))
        .map_err(|_| unfit())?;
    Ok(Signature {
        secrets,
        ..Signature::default()
    })
}

/// The library's own text could hold the key.
fn unfit() -> Error {
    Error::new(
        SqlState::INVALID_AUTHORIZATION,
        "could not sign a request with the account_key or sas_token",
    )
}

async fn credential(account: &Account) -> Result<Option<Arc<AzureCredential>>> {
    let credentials = &account.access().credentials;
    let given = match (credentials.get("account_key"), credentials.get("sas_token")) {
        (Some(key), _) => AzureAccessKey::try_new(key)
            .ok()
            .map(AzureCredential::AccessKey),
        (_, Some(token)) => split_sas(token).ok().map(AzureCredential::SASToken),
        _ if !credentials.has("instance_credentials") => return Ok(None),
        // A mapping that is meant for S3 must not lend the machine's identity at Azure too.
        _ if account.server().account.is_none() => {
            let message =
                "instance_credentials works for Azure only on a server that has the option account";
            return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message));
        }
        _ => return instance_token(&*instance_provider()?).await.map(Some),
    };
    Ok(Some(Arc::new(given.ok_or_else(unfit)?)))
}

/// One per backend, so that statements share the token that it has fetched.
fn instance_provider() -> Result<AzureCredentialProvider> {
    static PROVIDER: Mutex<Option<AzureCredentialProvider>> = Mutex::new(None);
    let mut provider = PROVIDER.lock();
    if let Some(provider) = &*provider {
        return Ok(provider.clone());
    }
    let store = MicrosoftAzureBuilder::from_env()
        .with_account("unused")
        .with_container_name("unused")
        // A backend must start no program.
        .with_use_azure_cli(false)
        .with_http_connector(SharedClients)
        .with_retry(SharedClients::retries())
        .build()
        .map_err(|_| no_instance_identity("The AZURE_ environment variables are incomplete."))?;
    Ok(provider.insert(store.credentials().clone()).clone())
}
