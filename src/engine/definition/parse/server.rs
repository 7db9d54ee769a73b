//! The options of servers, and the rules for TLS.

use std::time::Duration;

use super::columns::date_order;
use super::location::{first_segment, is_authority, is_dotted_name, is_label};
use super::split_locations;
use crate::definition::options::{Given, Scope, invalid, invalid_value};
use crate::definition::{
    AllowedLocation, AzureContainer, Catalog, Endpoint, FixedClock, HostKey, Location,
    ServerDefinition, ServerSideEncryption, TableDefinition, UrlStyle,
};
use crate::{Error, Notice, Result, SqlState};

impl ServerDefinition {
    pub fn parse(options: &[(String, String)]) -> Result<Self> {
        let given = Given::new(Scope::Server, options)?;
        given
            .check_apart("endpoint", "allowed_hosts")
            .map_err(|error| {
                error.with_detail("With an endpoint, every request goes there and nowhere else.")
            })?;
        let defaults = Self::default();
        Ok(Self {
            endpoint: endpoint(&given, "endpoint")?,
            region: region(&given)?,
            appid: given.text("appid").map(appid).transpose()?,
            account: given.text("account").map(account).transpose()?,
            host_keys: (given.text("host_key")).map_or(Ok(Vec::new()), HostKey::parse_list)?,
            url_style: given.word("url_style").map(|style| match style {
                "path" => UrlStyle::Path,
                _ => UrlStyle::Virtual,
            }),
            encrypt: given.bool("encrypt"),
            ca_file: given.text("ca_file").map(Into::into),
            allowed_locations: given
                .text("allowed_locations")
                .map(|list| places("allowed_locations", list))
                .transpose()?,
            writable_locations: (given.text("writable_locations"))
                .map(|list| match list.trim() {
                    "" => Ok(Vec::new()),
                    _ => places("writable_locations", list),
                })
                .transpose()?,
            allowed_hosts: given
                .text("allowed_hosts")
                .map_or(Ok(Vec::new()), allowed_hosts)?,
            gds_root: super::gds::root(&given)?,
            stall_timeout: (given.integer("stall_timeout")).map_or(defaults.stall_timeout, |ms| {
                Duration::from_millis(ms as u64)
            }),
            max_retries: given.integer("max_retries").map(|n| n as u32),
            server_side_encryption: server_side_encryption(&given)?,
            proxy: proxy(&given)?,
            requester_pays: given.is_set("requester_pays"),
            sts_endpoint: endpoint(&given, "sts_endpoint")?,
            date_order: date_order(&given),
            catalog: catalog(&given)?,
        })
    }

    /// Refuses an export that would go without what the server asks of every new object.
    pub fn check_export(&self, table: &TableDefinition) -> Result<()> {
        let is_given =
            |name: &str| name == "server_side_encryption" && self.server_side_encryption.is_some();
        let written = table.locations.iter().filter(|_| table.write.is_some());
        written
            .map(|location| location.bucket.protocol())
            .try_for_each(|protocol| protocol.check_options(is_given))
    }

    /// Refuses a table that would send the user mapping's credentials in the clear, and warns of
    /// TLS that is asked for and not used.
    pub fn check_tls(&self, table: &TableDefinition, has_own_keys: bool) -> Result<Option<Notice>> {
        let wishes = || {
            let of_locations = table
                .locations
                .iter()
                .map(|location| location.bucket.as_s3()?.https);
            of_locations.chain([table.encrypt]).flatten()
        };
        let decided_by_endpoint = self.endpoint.as_ref().is_some_and(|e| e.https.is_some());
        let turns_off = wishes().any(|wish| !wish) && self.encrypt != Some(false);
        if turns_off && !decided_by_endpoint && !has_own_keys {
            return Err(Error::new(
                SqlState::INSUFFICIENT_PRIVILEGE,
                "only a table with its own keys may turn TLS off",
            )
            .with_detail("The user mapping's credentials would travel unencrypted.")
            .with_hint("Set the option encrypt 'false' on the server instead."));
        }
        Ok(self.unused_tls_warning(wishes().max().or(self.encrypt)))
    }

    pub(super) fn unused_tls_warning(&self, asked: Option<bool>) -> Option<Notice> {
        (asked? && self.endpoint.as_ref()?.https == Some(false)).then(|| {
            Notice::warning("TLS was asked for but is not used")
                .with_detail("The server's endpoint starts with http://, which wins.")
        })
    }
}

pub fn region(given: &Given) -> Result<Option<String>> {
    match given.text("region") {
        Some(text) if !is_label(text) => Err(invalid_value(
            "region",
            text,
            "A region holds only letters, digits and hyphens.",
        )),
        region => Ok(region.map(str::to_owned)),
    }
}

fn account(text: &str) -> Result<String> {
    if !AzureContainer::is_account(text) {
        // The value is not repeated: it may be a whole connection string.
        return Err(invalid("invalid value for option \"account\"")
            .with_detail("A storage account's name is up to 24 small letters and digits."));
    }
    Ok(text.to_owned())
}

fn appid(text: &str) -> Result<String> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(invalid_value("appid", text, "An APPID is a number."));
    }
    Ok(text.to_owned())
}

fn catalog(given: &Given) -> Result<Option<Catalog>> {
    let Some(url) = endpoint(given, "catalog_url")? else {
        let mut dependants = ["warehouse", "oauth_url", "oauth_scope"].into_iter();
        return match dependants.find(|name| given.is_set(name)) {
            Some(name) => Err(invalid(format!(
                "option \"{name}\" needs the option \"catalog_url\""
            ))),
            None => Ok(None),
        };
    };
    Ok(Some(Catalog {
        url,
        warehouse: given.text("warehouse").map(str::to_owned),
        oauth_url: endpoint(given, "oauth_url")?,
        oauth_scope: given.text("oauth_scope").unwrap_or("catalog").to_owned(),
    }))
}

fn proxy(given: &Given) -> Result<Option<Endpoint>> {
    match endpoint(given, "proxy")? {
        Some(proxy) if !proxy.path.is_empty() => {
            Err(invalid("invalid value for option \"proxy\"")
                .with_detail("A proxy's URL has no path."))
        }
        proxy => Ok(proxy),
    }
}

fn endpoint(given: &Given, option: &str) -> Result<Option<Endpoint>> {
    let Some(text) = given.text(option) else {
        return Ok(None);
    };
    // The value is not repeated: a URL may hold a password.
    let refuse = || {
        invalid(format!("invalid value for option \"{option}\"")).with_detail(
            "The value must be host[:port], or an http:// or https:// URL with no user name or query.",
        )
    };
    let (https, rest) = match text.trim().split_once("://") {
        None => (None, text.trim()),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (Some(true), rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (Some(false), rest),
        Some(_) => return Err(refuse()),
    };
    let rest = rest.trim_end_matches('/');
    let (authority, path) = first_segment(rest);
    if !is_authority(authority) || !(path.is_empty() || path.split('/').all(is_dotted_name)) {
        return Err(refuse());
    }
    Ok(Some(Endpoint {
        https,
        authority: authority.to_ascii_lowercase(),
        path: rest[authority.len()..].to_owned(),
    }))
}

fn places(option: &str, list: &str) -> Result<Vec<AllowedLocation>> {
    let allowed = |address: String, has_scheme: bool| {
        let Location {
            bucket,
            prefix,
            glob,
            ..
        } = Location::parse_list(&address, false, &FixedClock(0))?.remove(0);
        if glob.is_some() || address.contains("@{") {
            return Err(invalid(format!(
                "option \"{option}\" takes no globs or macros"
            )));
        }
        let closing = if prefix.is_empty() || prefix.ends_with('/') {
            ""
        } else {
            "/"
        };
        Ok(AllowedLocation {
            bucket,
            has_scheme,
            folder: prefix + closing,
        })
    };
    (split_locations(list)?.iter())
        .map(|piece| match piece.scheme.as_str() {
            _ if !piece.parameters.is_empty() || piece.query.is_some() => {
                Err(invalid(format!("option \"{option}\" takes no parameters")))
            }
            "" => allowed(
                format!("s3a://{}", piece.address.trim_start_matches('/')),
                false,
            ),
            _ => allowed(piece.address.to_owned(), true),
        })
        .collect::<Result<_>>()
        .map_err(|error| error.with_context(format!("option \"{option}\"")))
}

fn allowed_hosts(list: &str) -> Result<Vec<String>> {
    let hosts: Vec<_> = list
        .split(['|', ','])
        .map(|host| host.trim().to_ascii_lowercase())
        .collect();
    if !hosts.iter().all(|host| is_authority(host)) {
        return Err(invalid("invalid value for option \"allowed_hosts\"")
            .with_detail("The value must be a list of host[:port], separated by \"|\"."));
    }
    Ok(hosts)
}

fn server_side_encryption(given: &Given) -> Result<Option<ServerSideEncryption>> {
    let key_id = given.text("kms_key_id");
    if let Some(id) = key_id.filter(|id| !is_header_text(id)) {
        return Err(invalid_value(
            "kms_key_id",
            id,
            "The value must be a key's ID, alias or ARN.",
        ));
    }
    match (given.word("server_side_encryption"), key_id) {
        (None, None) => Ok(None),
        (Some("AES256"), None) => Ok(Some(ServerSideEncryption::Aes256)),
        (Some("AES256"), Some(_)) => Err(invalid(
            "option \"kms_key_id\" needs server_side_encryption 'aws:kms'",
        )),
        _ => Ok(Some(ServerSideEncryption::Kms {
            key_id: key_id.map(str::to_owned),
        })),
    }
}

pub fn is_header_text(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
