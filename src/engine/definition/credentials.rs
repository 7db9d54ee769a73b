//! Who a request is made as: the options of a user mapping, or a table's own secrets.

use std::collections::BTreeMap;
use std::fmt;

use super::macros::expand;
use super::options::{Given, Scope, in_scope};
use super::parse::lake;
use super::protocol::PROTOCOLS;
use super::{Clock, MASK};
use crate::Result;

/// Values under their options' own names. One mapping may serve several kinds of store, each of which
/// takes what its [`super::Protocol`] names. They never print.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Credentials(BTreeMap<String, String>);

impl Credentials {
    pub fn parse(options: &[(String, String)]) -> Result<Self> {
        Self::from_given(&Given::new(Scope::UserMapping, options)?)
    }

    pub(super) fn from_given(given: &Given) -> Result<Self> {
        let names = in_scope(Scope::UserMapping)
            .map(|spec| spec.name)
            .filter(|name| given.is_set(name));
        let credentials =
            Self::from_iter(names.map(|name| (name, given.text(name).unwrap_or("true"))));
        for protocol in PROTOCOLS {
            for (index, one) in protocol.logins.iter().enumerate() {
                (protocol.logins[..index].iter())
                    .try_for_each(|other| given.check_apart(one, other))?;
            }
        }
        lake::check_login(given)?;
        credentials.check().map(|()| credentials)
    }

    pub fn check(&self) -> Result<()> {
        PROTOCOLS
            .iter()
            .try_for_each(|protocol| (protocol.check_credentials)(self))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `access_key` and `secret_access_key`.
    pub fn keys(&self) -> Option<(&str, &str)> {
        self.get("access_key").zip(self.get("secret_access_key"))
    }

    /// With those of `other` too.
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn options(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The name of the query of a table's location, counted from 0.
    pub(super) fn query_name(location: usize) -> String {
        format!("query_{}", location + 1)
    }

    pub(super) fn is_query(name: &str) -> bool {
        name.starts_with("query_")
    }

    /// A URL's query may hold macros, like the rest of it.
    pub fn with_macros_expanded(mut self, clock: &dyn Clock) -> Result<Self> {
        for (_, query) in self.0.iter_mut().filter(|(name, _)| Self::is_query(name)) {
            *query = expand(query, clock)?;
        }
        Ok(self)
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Credentials {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(options: I) -> Self {
        Self(
            options
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.0.keys().map(|name| (name, MASK)))
            .finish()
    }
}
