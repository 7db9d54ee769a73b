//! Where a table's objects are.

/// For a file's name, or a folder's with its closing slash. The folder of a partition column such
/// as `_source` is data.
pub fn is_hidden_name(name: &str) -> bool {
    let is_partition = name.starts_with('_') && name.ends_with('/') && name.contains('=');
    name.starts_with(['_', '.']) && !is_partition
}

/// Whose host names and addressing a location uses when the server has no `endpoint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Provider {
    Aws,
    Obs,
    Cos,
    Oss,
}

/// The bucket that a location names, before the server's options apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BucketRef {
    pub provider: Provider,
    pub name: String,
    /// `host[:port]` without the bucket, where the location spells one out.
    pub host: Option<String>,
    pub region: Option<String>,
    /// The server's `appid` completes the name.
    pub needs_appid: bool,
    /// The location's own `https=` parameter.
    pub https: Option<bool>,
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
