//! What is asked of a REST catalog: a table's metadata, and a namespace's tables.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::metadata::Metadata;
use crate::definition::catalog_name;
use crate::format::lake::{Context, unsupported};
use crate::store::Rest;
use crate::store::source::Watch;
use crate::{Error, Result, SqlState};

const MAX_TABLES: usize = 10_000;
const MAX_PAGES: usize = MAX_TABLES;

type Properties = Option<HashMap<String, Option<String>>>;

#[derive(Deserialize)]
struct Config {
    defaults: Properties,
    overrides: Properties,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Loaded {
    pub metadata_location: Option<String>,
    pub metadata: Metadata,
    config: Properties,
    read_restrictions: Option<HashMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    identifiers: Option<Vec<Identifier>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

struct Catalog<'a> {
    rest: Rest,
    config: Config,
    watch: &'a Watch,
}

fn property<'a>(properties: &'a Properties, name: &str) -> Option<&'a str> {
    properties.as_ref()?.get(name)?.as_deref()
}

impl<'a> Catalog<'a> {
    fn connect(context: &'a Context) -> Result<Self> {
        let (rest, watch) = (Rest::new(&context.account)?, &context.fetching.watch);
        let query = (rest.catalog.warehouse.as_deref()).map_or(String::new(), |it| {
            format!("?warehouse={}", Rest::escape(it))
        });
        let config = get(
            &rest,
            watch,
            &format!("config{query}"),
            "connect to catalog",
            rest.catalog.url.url(),
        )?;
        Ok(Self {
            rest,
            config,
            watch,
        })
    }

    /// The catalog may also name another host, which is not followed.
    fn setting(&self, name: &str) -> Option<&str> {
        property(&self.config.overrides, name).or(property(&self.config.defaults, name))
    }

    /// The path of a namespace's tables. The catalog's prefix and separator are parts of a URL already.
    fn tables_of(&self, namespace: &[String]) -> String {
        let prefix = self.setting("prefix").unwrap_or_default().trim_matches('/');
        let levels = Vec::from_iter(namespace.iter().map(|level| Rest::escape(level)));
        let namespace = levels.join(self.setting("namespace-separator").unwrap_or("%1F"));
        format!("{prefix}/namespaces/{namespace}/tables")
            .trim_start_matches('/')
            .to_owned()
    }
}

fn get<T: DeserializeOwned>(
    rest: &Rest,
    watch: &Watch,
    target: &str,
    action: &'static str,
    subject: String,
) -> Result<T> {
    let reply = watch.wait(rest.get(target, action, subject.clone()))?;
    // The parser's own message could quote a key that the catalog has sent along.
    serde_json::from_slice(&reply).map_err(|_| {
        Error::new(
            SqlState::IO_ERROR,
            format!("could not {action} \"{subject}\": the reply is not a valid document"),
        )
        .with_hint(
            "Check that the server's catalog_url is that of an Iceberg REST catalog, without /v1.",
        )
    })
}

/// With what tells the table from any other.
pub fn load(context: &Context) -> Result<(Loaded, String)> {
    let (catalog, parts) = (Catalog::connect(context)?, &context.table.lake.name);
    let (name, namespace) = parts.split_last().expect("the table has a name");
    let target = format!("{}/{}", catalog.tables_of(namespace), Rest::escape(name));
    let loaded: Loaded = get(
        &catalog.rest,
        catalog.watch,
        &target,
        "load table",
        catalog_name(parts),
    )?;
    if (property(&loaded.config, "scan-planning-mode").or(catalog.setting("scan-planning-mode")))
        == Some("server")
    {
        return Err(unsupported("feature", "server-side scan planning"));
    }
    if loaded
        .read_restrictions
        .as_ref()
        .is_some_and(|it| !it.is_empty())
    {
        return Err(unsupported("feature", "read restrictions"));
    }
    Ok((loaded, format!("{:?} {target}", catalog.rest.catalog)))
}

pub fn tables(context: &Context, namespace: &[String]) -> Result<Vec<String>> {
    let catalog = Catalog::connect(context)?;
    let (mut names, mut token, mut tokens) = (Vec::new(), String::new(), HashSet::new());
    loop {
        let target = format!(
            "{}?pageToken={}",
            catalog.tables_of(namespace),
            Rest::escape(&token)
        );
        let page: Page = get(
            &catalog.rest,
            catalog.watch,
            &target,
            "list namespace",
            catalog_name(namespace),
        )?;
        names.extend(page.identifiers.into_iter().flatten().map(|it| it.name));
        if names.len() > MAX_TABLES {
            let message = format!("the namespace has more than {MAX_TABLES} tables");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        match page.next_page_token.filter(|next| !next.is_empty()) {
            None => return Ok(names),
            Some(next) if tokens.len() < MAX_PAGES && tokens.insert(next.clone()) => token = next,
            Some(_) => {
                return Err(Error::new(
                    SqlState::IO_ERROR,
                    "the catalog's list of tables does not end",
                ));
            }
        }
    }
}
