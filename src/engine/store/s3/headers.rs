//! The headers that describe an object.

use crate::definition::{ServerDefinition, ServerSideEncryption};
use crate::store::Attributes;
use crate::store::web::Headers;

pub const MARK: &str = "x-amz-meta-bucket-fdw-write";
/// Users' own metadata.
const METADATA: &str = "x-amz-meta-";
const ENCRYPTION: &str = "x-amz-server-side-encryption";
const ENCRYPTION_KEY: &str = "x-amz-server-side-encryption-aws-kms-key-id";
const STORAGE_CLASS: &str = "x-amz-storage-class";
const KEPT: [&str; 9] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
    STORAGE_CLASS,
    ENCRYPTION,
    ENCRYPTION_KEY,
];

pub fn kept_as(name: &str) -> Option<String> {
    (KEPT.contains(&name) || name.starts_with(METADATA)).then(|| name.to_owned())
}

pub fn furnish(server: &ServerDefinition, headers: &mut Headers) {
    if let Some((_, class)) = headers
        .iter()
        .find(|(name, _)| name == Attributes::STORAGE_CLASS)
        .cloned()
    {
        headers.retain(|(name, _)| {
            !name.ends_with(Attributes::STORAGE_CLASS) || name.starts_with(METADATA)
        });
        headers.push((STORAGE_CLASS.into(), class));
    }
    if let Some(encryption) = &server.server_side_encryption {
        let (method, key_id) = match encryption {
            ServerSideEncryption::Aes256 => ("AES256", None),
            ServerSideEncryption::Kms { key_id } => ("aws:kms", key_id.clone()),
        };
        headers.retain(|(name, _)| !name.starts_with(ENCRYPTION));
        headers.push((ENCRYPTION.into(), method.to_owned()));
        headers.extend(key_id.map(|id| (ENCRYPTION_KEY.into(), id)));
    }
}
