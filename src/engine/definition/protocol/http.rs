//! `http://` and `https://`: each location is one URL.

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::{BucketRef, Parsed, Protocol, split_authority};
use crate::Result;
use crate::definition::parse::{Written, invalid_location, is_authority};

pub static PROTOCOL: Protocol = Protocol {
    is_writable: false,
    is_listable: false,
    has_query: true,
    ..Protocol::new(&["https", "http"], parse)
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    /// Without its query.
    pub url: Url,
    /// The name that the query has among the table's credentials, if there is one.
    pub query: Option<String>,
    /// How many of the table's earlier locations have the same host and key.
    pub namesakes: usize,
}

impl Resource {
    /// `host[:port]`, with no port that is the scheme's own.
    pub fn authority(url: &Url) -> &str {
        &url[Position::BeforeHost..Position::AfterPort]
    }

    /// Some servers take a path for one that climbs when the URL's own rules do not.
    pub fn is_fit(url: &Url) -> bool {
        let climbs = |name: &str| name.split(';').next() == Some("..");
        matches!(url.scheme(), "http" | "https")
            && is_authority(Self::authority(url))
            && (url.username(), url.password()) == ("", None)
            && !percent_decode_str(url.path())
                .decode_utf8_lossy()
                .split(['/', '\\'])
                .any(climbs)
    }

    /// The path, decoded unless that would make it no text.
    pub fn key(url: &Url) -> String {
        let path = url.path().strip_prefix('/').unwrap_or_default();
        let decoded = percent_decode_str(path).decode_utf8().ok();
        (decoded.filter(|key| !key.contains('\0'))).map_or_else(|| path.to_owned(), String::from)
    }
}

fn parse(written: &Written, rest: &str) -> Result<Parsed> {
    let (authority, _) = split_authority(rest)?;
    let text = format!("{}://{}", written.scheme, rest.replace("\\|", "|"));
    let mut url = (Url::parse(&text).ok())
        .filter(|url| is_authority(authority) && Resource::is_fit(url))
        .ok_or_else(|| {
            invalid_location("Its host is not a valid host name, or its path hides a \"..\".")
        })?;
    url.set_fragment(None);
    let (root, key) = (Resource::authority(&url).to_owned(), Resource::key(&url));
    let resource = Resource {
        url,
        query: None,
        namesakes: 0,
    };
    Ok(Parsed::new(BucketRef::Http(resource), &root, &key))
}
