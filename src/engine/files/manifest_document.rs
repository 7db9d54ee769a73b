//! A manifest's name and text: ours, and Redshift's.

use serde::{Deserialize, Serialize};

use crate::memory::Reservation;
use crate::store::Object;
use crate::{Error, Result, SqlState, pool};

/// How the name of one of ours starts. What follows sorts by age.
pub const NAME_START: &str = "_manifest_";
pub const NAME_END: &str = ".json";

const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub entries: Vec<Item>,
    /// The URLs of objects and manifests that no longer count, though they may still be there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    /// Those that the statement wrote, which after an append are not all.
    #[serde(skip_deserializing)]
    rows: u64,
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_rows: Option<u64>,
    pub url: String,
    #[serde(skip_serializing)]
    mandatory: Option<bool>,
    #[serde(skip_serializing)]
    meta: Option<Meta>,
}

/// Redshift's `record_count` is left alone, as it counts a header too.
#[derive(Deserialize)]
struct Meta {
    content_length: Option<u64>,
}

impl Item {
    pub fn new(url: String, size: u64, rows: u64, total_rows: Option<u64>) -> Self {
        Self {
            rows,
            size: Some(size),
            total_rows,
            url,
            mandatory: None,
            meta: None,
        }
    }

    pub fn size(&self) -> Option<u64> {
        self.size
            .or(self.meta.as_ref().and_then(|meta| meta.content_length))
    }

    /// Redshift's `UNLOAD` does not say, and the loss of one of its objects must not pass.
    pub fn is_mandatory(&self) -> bool {
        self.mandatory != Some(false)
    }
}

/// The last name of a key.
pub fn name_of(key: &str) -> &str {
    key.rsplit_once('/').map_or(key, |(_, name)| name)
}

pub fn is_manifest(key: &str) -> bool {
    name_of(key).starts_with(NAME_START) && key.ends_with(NAME_END)
}

impl Manifest {
    pub fn to_text(&self) -> Result<Vec<u8>> {
        let mut text = serde_json::to_vec_pretty(self).expect("a manifest is plain data");
        text.push(b'\n');
        check_size(text.len() as u64).map(|()| text)
    }

    pub(super) async fn read(object: &Object) -> Result<Self> {
        check_size(object.size)?;
        let text = object.get_start(MAX_BYTES as usize + 1).await?;
        check_size(text.len() as u64)?;
        let mut memory = Reservation::default();
        memory.require(4 * text.len())?;
        pool::run(move || Self::parse(&text)).await
    }

    /// The error repeats none of the text, which may be any object's.
    fn parse(text: &[u8]) -> Result<Self> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        serde_json::from_slice(text).map_err(|error| {
            let fault = match error.is_data() {
                true => "A member is missing or of another type",
                false => "It is not valid JSON",
            };
            Error::bad_file("the object is not a manifest")
                .with_detail(format!(
                    "{fault}, at line {}, column {}.",
                    error.line(),
                    error.column()
                ))
                .with_hint("A manifest reads {\"entries\": [{\"url\": \"s3://bucket/key\"}]}.")
        })
    }
}

fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES {
        let message = format!("a manifest cannot be larger than {} MB", MAX_BYTES >> 20);
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}
