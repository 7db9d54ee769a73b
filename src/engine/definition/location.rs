//! Where a table's objects are.

use super::BucketRef;

/// For a file's name, or a folder's with its closing slash. The folder of a partition column such
/// as `_source` is data. Windows hides its own files, and Excel's locks, without a dot.
pub fn is_hidden_name(name: &str) -> bool {
    let is_partition = name.starts_with('_') && name.ends_with('/') && name.contains('=');
    let is_from_windows = name.starts_with("~$")
        || ["Thumbs.db", "desktop.ini"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name));
    (name.starts_with(['_', '.']) && !is_partition) || is_from_windows
}

/// One location, with its macros expanded and its parameters taken off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub bucket: BucketRef,
    /// It is written as a warehouse writes its own, and so keeps the meaning that it has there.
    pub is_vendors: bool,
    /// What stands before a key in this location's URLs, such as `s3://drop/`.
    pub url_root: String,
    /// The literal start of every matching key: the text before the first glob, unescaped.
    pub prefix: String,
    /// The whole key pattern as written, with its escapes, if it holds a glob.
    pub glob: Option<String>,
}

impl Location {
    pub fn is_folder(&self) -> bool {
        self.prefix.is_empty() || self.prefix.ends_with('/')
    }

    /// Its bucket, container or host, as it is written.
    pub fn root_name(&self) -> &str {
        let root = self.url_root.split_once("://").map_or("", |(_, root)| root);
        let last = root
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default();
        match &self.bucket {
            BucketRef::S3(bucket) => &bucket.name,
            _ => last.split(['@', ':']).next().unwrap_or_default(),
        }
    }
}
