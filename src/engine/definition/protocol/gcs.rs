//! `gs://bucket/…`, and a service account's key.

use serde_json::Value;

use super::s3::check_name;
use super::{BucketRef, Parsed, Protocol, split_authority};
use crate::Result;
use crate::definition::Credentials;
use crate::definition::options::invalid;
use crate::definition::parse::Written;

pub static PROTOCOL: Protocol = Protocol {
    logins: &[
        "access_key",
        "service_account_key",
        "instance_credentials",
        "anonymous",
    ],
    login_example: "(service_account_key '...'), or (access_key '...', secret_access_key '...')",
    check_credentials,
    options: &["access_key"],
    ..Protocol::new(&["gs"], parse)
};

/// All that is taken from a service account's key.
pub const SERVICE_ACCOUNT_FIELDS: [&str; 3] = ["client_email", "private_key", "private_key_id"];

fn parse(_: &Written, rest: &str) -> Result<Parsed> {
    let (name, key) = split_authority(rest)?;
    check_name(name)?;
    Ok(Parsed::new(BucketRef::Gcs(name.to_owned()), name, key))
}

fn check_credentials(credentials: &Credentials) -> Result<()> {
    let Some(text) = credentials.get("service_account_key") else {
        return Ok(());
    };
    let key: Value = serde_json::from_str(text).unwrap_or_default();
    if !SERVICE_ACCOUNT_FIELDS
        .iter()
        .all(|name| key[name].is_string())
    {
        return Err(invalid("invalid value for option \"service_account_key\"")
            .with_detail("The value must be the JSON text of a service account's key file, not a path to it."));
    }
    Ok(())
}
