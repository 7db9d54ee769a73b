//! `az://container/…` and `abfss://container@account.dfs.core.windows.net/…`, and their credentials.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{BucketRef, Parsed, Protocol};
use crate::Result;
use crate::definition::Credentials;
use crate::definition::options::invalid;
use crate::definition::parse::{Written, first_segment, invalid_location, is_label};

pub static PROTOCOL: Protocol = Protocol {
    logins: &[
        "account_key",
        "sas_token",
        "instance_credentials",
        "anonymous",
    ],
    login_example: "(account_key '...'), or (sas_token '...')",
    check_credentials,

    ..Protocol::new(&["az", "abfss", "abfs"], parse)
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AzureContainer {
    pub name: String,
    /// Where the location spells it out.
    pub account: Option<String>,
    /// The domain of its cloud.
    pub domain: &'static str,
}

impl AzureContainer {
    const DOMAINS: [&str; 3] = [
        "core.windows.net",
        "core.chinacloudapi.cn",
        "core.usgovcloudapi.net",
    ];

    /// The account and the domain of one of Azure's storage hosts.
    pub fn storage_host(host: &str) -> Option<(&str, &'static str)> {
        let (account, rest) = host.split_once('.')?;
        let domain = rest.strip_prefix("dfs.").or(rest.strip_prefix("blob."))?;
        let domain = Self::DOMAINS.into_iter().find(|known| *known == domain)?;
        Self::is_account(account).then_some((account, domain))
    }

    pub fn is_account(text: &str) -> bool {
        let fits = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        (1..=24).contains(&text.len()) && text.bytes().all(fits)
    }
}

fn parse(_: &Written, rest: &str) -> Result<Parsed> {
    let refuse = |detail| {
        invalid_location(detail)
            .with_hint("Write az://container/prefix, or abfss://container@account.dfs.core.windows.net/prefix.")
    };
    let (root, key) = first_segment(rest);
    let (name, account, domain) = match root.split_once('@') {
        None => (root, None, AzureContainer::DOMAINS[0]),
        Some((name, host)) => {
            let host = host.to_ascii_lowercase();
            let (account, domain) = AzureContainer::storage_host(&host)
                .ok_or_else(|| refuse("Its host is not that of an Azure storage account."))?;
            (name, Some(account.to_owned()), domain)
        }
    };
    // Azure's own containers start with a dollar sign.
    if !is_label(name.strip_prefix('$').unwrap_or(name)) {
        return Err(refuse(
            "A container's name holds only letters, digits and hyphens.",
        ));
    }
    if key
        .split(['?', '&'])
        .skip(1)
        .any(|item| item.starts_with("sig="))
    {
        return Err(invalid_location("It holds a signature.")
            .with_hint("Put that in the user mapping, as sas_token."));
    }
    let name = name.to_owned();
    Ok(Parsed::new(
        BucketRef::Azure(AzureContainer {
            name,
            account,
            domain,
        }),
        root,
        key,
    ))
}

fn check_credentials(credentials: &Credentials) -> Result<()> {
    let refuse = |name, detail| {
        Err(invalid(format!("invalid value for option \"{name}\"")).with_detail(detail))
    };
    let is_key = |text: &str| {
        BASE64_STANDARD
            .decode(text)
            .is_ok_and(|key| !key.is_empty())
    };
    if !credentials.get("account_key").is_none_or(is_key) {
        return refuse(
            "account_key",
            "The value must be one of the account's keys, in Base64.",
        );
    }
    let is_token = |text: &str| {
        let items = || text.trim_start_matches('?').split('&');
        text.bytes().all(|byte| byte.is_ascii_graphic())
            && !text.contains("://")
            && items().all(|item| item.contains('='))
            && items().any(|item| item.starts_with("sig="))
    };
    if !credentials.get("sas_token").is_none_or(is_token) {
        return refuse(
            "sas_token",
            "The value must be the query string of a signed URL, as in sv=...&sig=....",
        );
    }
    Ok(())
}
