//! Which host a bucket's requests go to, in which style, signed for which region.

use std::net::Ipv4Addr;

use crate::definition::{Provider, S3Bucket, ServerDefinition, UrlStyle};
use crate::{Error, Result, SqlState};

const DEFAULT_REGION: &str = "us-east-1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Address {
    /// The bucket's full name.
    pub name: String,
    /// Where that name is unique: a provider, whichever of its hosts is used, or another host.
    pub namespace: String,
    /// Whose storage host it is, if any provider's.
    pub provider: Option<Provider>,
    pub https: bool,
    /// `host[:port]`, with the bucket in front in the virtual style.
    pub authority: String,
    /// What stands before a key's `/`: the endpoint's path, and the bucket in the path style.
    pub path: String,
    pub region: String,
}

impl Address {
    /// `named_region` is where AWS has said that the bucket is.
    pub fn new(
        server: &ServerDefinition,
        bucket: &S3Bucket,
        named_region: Option<&str>,
    ) -> Result<Self> {
        let name = full_name(server, bucket)?;
        let endpoint = server.endpoint.as_ref();
        let https = (endpoint.and_then(|endpoint| endpoint.https))
            .or(bucket.https)
            .or(server.encrypt)
            .unwrap_or(true);
        let given_host = match (endpoint, &bucket.host) {
            (Some(endpoint), _) => Some(endpoint.authority.to_ascii_lowercase()),
            (None, Some(host)) => Some(allowed_host(server, host)?),
            (None, None) => None,
        };
        let given_provider = given_host.as_deref().and_then(storage_host);
        // The region in a host that the endpoint replaces says least of where requests go.
        let is_replaced = |region: &str| {
            endpoint.is_some() && (bucket.host.as_deref()).is_some_and(|host| host.contains(region))
        };
        let own_region = bucket.region.as_deref();
        let region = named_region
            .or(own_region.filter(|region| !is_replaced(region)))
            .or(given_provider.and_then(|(_, region)| region))
            .or(server.region.as_deref())
            .or(own_region);
        if let Some(region) = region.filter(|region| !is_region(region)) {
            return Err(invalid(format!("invalid region \"{region}\"")));
        }
        let moved = named_region.is_some() && endpoint.is_none() && given_provider.is_some();
        let (host, provider) = match &given_host {
            Some(host) if !moved => (host.clone(), given_provider.map(|(provider, _)| provider)),
            _ => (
                default_host(bucket.provider, region)?,
                Some(bucket.provider),
            ),
        };

        // A wildcard certificate covers one label, and only AWS also takes the path style.
        let fits_host = name.split('.').all(is_label);
        let is_virtual = match (server.url_style, provider) {
            (Some(style), _) => style == UrlStyle::Virtual,
            (None, Some(Provider::Aws)) => fits_host && !(https && name.contains('.')),
            (None, provider) => provider.is_some(),
        };
        let base = endpoint.map_or("", |endpoint| &endpoint.path);
        let place = provider.map_or_else(|| format!("{host}{base}"), |it| format!("{it:?}"));
        let namespace = format!("s3:{}", place.to_lowercase());
        let (authority, path) = if !is_virtual {
            (host, format!("{base}/{name}"))
        } else if fits_host && !is_ip_address(&host) {
            (format!("{name}.{host}"), base.to_owned())
        } else {
            let message = format!("\"{name}.{host}\" is not a valid host name");
            return Err(invalid(message).with_hint(
                "Check the bucket's name, or set the option url_style 'path' on the server.",
            ));
        };
        let region = region.unwrap_or(DEFAULT_REGION).to_owned();
        Ok(Self {
            name,
            namespace,
            provider,
            https,
            authority,
            path,
            region,
        })
    }

    /// The bucket's URL, without a closing slash.
    pub fn url(&self) -> String {
        let scheme = if self.https { "https" } else { "http" };
        format!("{scheme}://{}{}", self.authority, self.path)
    }
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn full_name(server: &ServerDefinition, bucket: &S3Bucket) -> Result<String> {
    let name = match &server.appid {
        Some(appid) if bucket.needs_appid && !bucket.name.ends_with(&format!("-{appid}")) => {
            format!("{}-{appid}", bucket.name)
        }
        _ => bucket.name.clone(),
    };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if !name.bytes().all(is_plain) || name.bytes().all(|byte| byte == b'.') {
        return Err(invalid(format!("invalid bucket name \"{name}\"")));
    }
    let has_appid = (name.rsplit_once('-')).is_some_and(|(_, last)| last.parse::<u64>().is_ok());
    if bucket.needs_appid && !has_appid && server.endpoint.is_none() {
        return Err(invalid(format!("bucket \"{name}\" has no APPID"))
            .with_hint("Set the option appid on the server."));
    }
    Ok(name)
}

/// A location's host receives signed requests, so the server's owner must have agreed to it.
fn allowed_host(server: &ServerDefinition, host: &str) -> Result<String> {
    let host = host.to_ascii_lowercase();
    if storage_host(&host).is_none() {
        (server.check_host(&host, None)).map_err(|error| {
            error.with_hint(
                "Add it to the server's option allowed_hosts, or set the server's endpoint.",
            )
        })?;
    }
    Ok(host)
}

fn default_host(provider: Provider, region: Option<&str>) -> Result<String> {
    Ok(match (provider, region) {
        (Provider::Aws, None) => format!("s3.{DEFAULT_REGION}.amazonaws.com"),
        (Provider::Aws, Some(region)) if region.starts_with("cn-") => {
            format!("s3.{region}.amazonaws.com.cn")
        }
        (Provider::Aws, Some(region)) => format!("s3.{region}.amazonaws.com"),
        (Provider::Obs, Some(region)) => format!("obs.{region}.myhuaweicloud.com"),
        (Provider::Cos, Some(region)) => format!("cos.{region}.myqcloud.com"),
        (Provider::Oss, Some(region)) => {
            let region = region.strip_prefix("oss-").unwrap_or(region);
            format!("oss-{region}.aliyuncs.com")
        }
        (_, None) => {
            return Err(
                invalid("this location needs a region or an endpoint".to_owned()).with_hint(
                    "Set the option region on the table or the server, or the server's endpoint.",
                ),
            );
        }
    })
}

/// The provider and region of a storage host. Other hosts in the providers' domains run their
/// customers' programs, so the match is exact.
fn storage_host(host: &str) -> Option<(Provider, Option<&str>)> {
    let host = host.strip_suffix(":443").unwrap_or(host);
    let labels: Vec<&str> = host.split('.').collect();
    let (provider, region) = match labels[..] {
        ["s3" | "s3-external-1", "amazonaws", "com"] => return Some((Provider::Aws, None)),
        [ref service @ .., "amazonaws", "com"] | [ref service @ .., "amazonaws", "com", "cn"] => {
            let region = match *service {
                ["s3" | "s3-fips", region] | ["s3" | "s3-fips", "dualstack", region] => region,
                [dashed] => dashed.strip_prefix("s3-")?,
                _ => return None,
            };
            let is_numbered = region.ends_with(|last: char| last.is_ascii_digit());
            (Provider::Aws, is_numbered.then_some(region)?)
        }
        ["obs", region, "myhuaweicloud", "com" | "eu"] => (Provider::Obs, region),
        ["cos", region, "myqcloud", "com"] => (Provider::Cos, region),
        [service, "aliyuncs", "com"] | ["s3", service, "aliyuncs", "com"] => {
            let region = service.strip_prefix("oss-")?;
            (
                Provider::Oss,
                region.strip_suffix("-internal").unwrap_or(region),
            )
        }
        _ => return None,
    };
    is_label(region).then_some((provider, Some(region)))
}

fn is_region(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..64).contains(&text.len()) && text.bytes().all(is_plain)
}

/// Lower case only: a host name would lose a capital, and so name another bucket.
fn is_label(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..64).contains(&text.len())
        && text.bytes().all(is_plain)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

fn is_ip_address(authority: &str) -> bool {
    let host = authority.split(':').next().unwrap_or_default();
    host.starts_with('[') || host.parse::<Ipv4Addr>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::Endpoint;
    use Provider::{Aws, Cos, Obs, Oss};

    fn bucket(provider: Provider, name: &str, host: Option<&str>) -> S3Bucket {
        let (name, host) = (name.to_owned(), host.map(str::to_owned));
        S3Bucket {
            provider,
            name,
            host,
            region: None,
            needs_appid: false,
            https: None,
        }
    }

    fn in_region(region: &str) -> ServerDefinition {
        ServerDefinition {
            region: Some(region.to_owned()),
            ..Default::default()
        }
    }

    fn at(https: Option<bool>, authority: &str, path: &str) -> ServerDefinition {
        let (authority, path) = (authority.to_owned(), path.to_owned());
        ServerDefinition {
            endpoint: Some(Endpoint {
                https,
                authority,
                path,
            }),
            ..Default::default()
        }
    }

    /// The URL and region, or the error.
    fn outcome(server: &ServerDefinition, bucket: &S3Bucket) -> String {
        match Address::new(server, bucket, None) {
            Ok(address) => format!("{} {}", address.url(), address.region),
            Err(error) => error.message.clone(),
        }
    }

    #[test]
    fn a_region_picks_the_providers_host() {
        for (provider, region, host) in [
            (Aws, "eu-west-1", "s3.eu-west-1.amazonaws.com"),
            (Aws, "cn-north-1", "s3.cn-north-1.amazonaws.com.cn"),
            (Obs, "cn-north-4", "obs.cn-north-4.myhuaweicloud.com"),
            (Cos, "ap-guangzhou", "cos.ap-guangzhou.myqcloud.com"),
            (Oss, "cn-hangzhou", "oss-cn-hangzhou.aliyuncs.com"),
        ] {
            let expected = format!("https://b.{host} {region}");
            assert_eq!(
                outcome(&in_region(region), &bucket(provider, "b", None)),
                expected
            );
            assert_eq!(
                outcome(&in_region("other"), &bucket(provider, "b", Some(host))),
                expected
            );
            assert_eq!(
                outcome(&at(None, host, ""), &bucket(Aws, "b", None)),
                expected
            );
        }
    }

    #[test]
    fn only_s3_has_a_default_region() {
        let server = ServerDefinition::default();
        let found = outcome(&server, &bucket(Aws, "b", None));
        assert_eq!(found, "https://b.s3.us-east-1.amazonaws.com us-east-1");
        assert!(outcome(&server, &bucket(Obs, "b", None)).contains("needs a region"));
    }

    #[test]
    fn an_endpoint_wins_over_the_locations_host_and_tls() {
        let mut named = bucket(Cos, "b", Some("elsewhere.example"));
        named.https = Some(true);
        let found = outcome(&at(Some(false), "store.example:9000", "/s3"), &named);
        assert_eq!(found, "http://store.example:9000/s3/b us-east-1");
    }

    #[test]
    fn an_endpoints_region_wins_over_the_one_in_the_host_that_it_replaces() {
        let mut named = bucket(Cos, "b", Some("cos.ap-beijing.myqcloud.com"));
        named.region = Some("ap-beijing".to_owned());
        let region = |server: &_, named: &_| Address::new(server, named, None).unwrap().region;
        let mut server = at(None, "store.example", "");
        assert_eq!(region(&server, &named), "ap-beijing");
        server.region = Some("home".to_owned());
        assert_eq!(region(&server, &named), "home");
        let aws = at(None, "s3.eu-west-1.amazonaws.com", "");
        assert_eq!(region(&aws, &named), "eu-west-1");
        named.region = Some("a-parameter".to_owned());
        assert_eq!(region(&server, &named), "a-parameter");
    }

    #[test]
    fn names_that_do_not_fit_a_host_take_the_path_style_or_are_refused() {
        let server = in_region("eu-west-1");
        for name in ["a.b", "Old_Name"] {
            let expected = format!("https://s3.eu-west-1.amazonaws.com/{name} eu-west-1");
            assert_eq!(outcome(&server, &bucket(Aws, name, None)), expected);
        }
        assert!(outcome(&server, &bucket(Obs, "Old_Name", None)).contains("not a valid host"));
        for name in ["", "..", "a.example/", "a@b", "a#", "a:1", "a?b", "a%2f"] {
            assert!(outcome(&server, &bucket(Aws, name, None)).contains("invalid bucket"));
        }
        for region in ["a.example/", "a.b", "a\nb", ""] {
            assert!(
                outcome(&in_region(region), &bucket(Aws, "b", None)).contains("invalid region")
            );
        }
        let mut numeric = at(None, "127.0.0.1:9000", "");
        numeric.url_style = Some(UrlStyle::Virtual);
        assert!(outcome(&numeric, &bucket(Aws, "b", None)).contains("not a valid host"));
    }

    #[test]
    fn a_location_may_name_only_storage_hosts_and_allowed_ones() {
        let server = ServerDefinition {
            allowed_hosts: vec!["store.example:9000".to_owned()],
            ..Default::default()
        };
        let is_allowed = |host| Address::new(&server, &bucket(Aws, "b", Some(host)), None).is_ok();
        for host in [
            "store.example:9000",
            "s3.amazonaws.com",
            "S3-US-WEST-2.amazonaws.com",
            "s3.dualstack.eu-west-1.amazonaws.com",
            "oss-cn-beijing-internal.aliyuncs.com",
        ] {
            assert!(is_allowed(host), "{host}");
        }
        for host in [
            "store.example",
            "store.example:9001",
            "s3.amazonaws.com.example",
            "s3.amazonaws.com:8080",
            "s3-mine.elb.amazonaws.com",
            "s3.elb.amazonaws.com",
            "a.execute-api.us-east-1.amazonaws.com",
            "obs.a/.myhuaweicloud.com",
            "mine.aliyuncs.com",
        ] {
            assert!(!is_allowed(host), "{host}");
        }
    }

    #[test]
    fn the_appid_completes_a_name_once() {
        let mut server = in_region("ap-beijing");
        let short = |name| S3Bucket {
            needs_appid: true,
            ..bucket(Cos, name, None)
        };
        assert!(outcome(&server, &short("b")).contains("APPID"));
        server.appid = Some("125".to_owned());
        for name in ["b", "b-125"] {
            let expected = "https://b-125.cos.ap-beijing.myqcloud.com ap-beijing";
            assert_eq!(outcome(&server, &short(name)), expected);
        }
    }

    #[test]
    fn the_region_that_aws_names_moves_the_host_but_not_an_endpoint() {
        let moved = |server, host| {
            let address =
                Address::new(&server, &bucket(Aws, "b", host), Some("eu-west-2")).unwrap();
            assert_eq!(address.region, "eu-west-2");
            address.url()
        };
        let regional = "https://b.s3.eu-west-2.amazonaws.com";
        assert_eq!(moved(ServerDefinition::default(), None), regional);
        assert_eq!(
            moved(ServerDefinition::default(), Some("s3.amazonaws.com")),
            regional
        );
        assert_eq!(
            moved(at(None, "store.example", ""), None),
            "https://store.example/b"
        );
    }
}
