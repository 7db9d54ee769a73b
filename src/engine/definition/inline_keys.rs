//! Keys written in a table's options or location, and the references that take their place.

use super::Credentials;
use super::options::{Given, Kind, Scope, find, invalid, is_location};
use super::parse::{PXF_PASSWORD, split_locations};
use crate::Result;

/// What stands for a secret in text that we return.
pub const MASK: &str = "********";
/// How the name of every server that holds a table's keys starts.
pub const KEY_SERVER_PREFIX: &str = "bucket_fdw_keys_";
const REFERENCE_PREFIX: &str = "stored:";

/// A table's own keys, the queries of its URLs and PXF's passwords, as its options have them: each
/// in the clear, or a reference to a key server.
#[derive(Debug)]
pub struct InlineKeys(Credentials);

/// `stored:SERVER`, and for a query `/NAME`, as its location may move in the list.
struct Reference<'a> {
    server: &'a str,
    name: Option<&'a str>,
}

impl InlineKeys {
    pub fn find(options: &[(String, String)]) -> Result<Option<Self>> {
        let (mut given, mut queries) = (Given::new(Scope::UserMapping, [])?, Vec::new());
        replace_keys(options, |name, value| {
            match Credentials::is_query(name) {
                true => queries.push((name.to_owned(), value.to_owned())),
                false => (given.add(name, value))
                    .map_err(|error| error.with_hint("A table has one set of keys."))?,
            }
            Ok(String::new())
        })?;
        let keys = Self(Credentials::from_given(&given)?.and(queries.into_iter().collect()));
        if (keys.values().filter_map(reference)).any(|it| Some(it.server) != keys.server()) {
            return Err(invalid(
                "the table's keys refer to the stored keys of different tables",
            ));
        }
        let has_any = keys.values().next().is_some();
        Ok(has_any.then_some(keys))
    }

    /// Whether they take the place of the user mapping, which queries do not.
    pub fn are_login(&self) -> bool {
        self.0.keys().is_some()
    }

    /// The key server that the references name.
    pub fn server(&self) -> Option<&str> {
        Some(self.values().find_map(reference)?.server)
    }

    /// Whether some key is still in the clear.
    pub fn is_exposed(&self) -> bool {
        self.values().any(|value| reference(value).is_none())
    }

    /// The keys themselves. `None` if a reference finds nothing in `stored`.
    pub fn resolve(&self, stored: Option<&Credentials>) -> Option<Credentials> {
        let resolved = self
            .0
            .options()
            .map(|(name, value)| match reference(value) {
                Some(reference) => Some((name, stored?.get(reference.name.unwrap_or(name))?)),
                None => Some((name, value)),
            });
        resolved.collect()
    }

    /// The options with every key replaced by a reference to `server`.
    pub fn hide(options: &[(String, String)], server: &str) -> Result<Vec<(String, String)>> {
        replace_keys(options, |name, _| match Credentials::is_query(name) {
            true => Ok(format!("{REFERENCE_PREFIX}{server}/{name}")),
            false => Ok(format!("{REFERENCE_PREFIX}{server}")),
        })
    }

    /// The options with a mask in place of every key.
    pub fn mask(options: &[(String, String)]) -> Result<Vec<(String, String)>> {
        replace_keys(options, |_, _| Ok(MASK.to_owned()))
    }

    pub(super) fn any_is(&self, text: &str) -> bool {
        self.values().any(|value| value == text)
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        self.0.options().map(|(_, value)| value)
    }
}

fn reference(value: &str) -> Option<Reference<'_>> {
    let mut names = value.strip_prefix(REFERENCE_PREFIX)?.splitn(2, '/');
    let server = names
        .next()
        .filter(|name| name.starts_with(KEY_SERVER_PREFIX))?;
    Some(Reference {
        server,
        name: names.next(),
    })
}

/// Calls `replace` with the name and value of each key, wherever it is written.
fn replace_keys(
    options: &[(String, String)],
    mut replace: impl FnMut(&str, &str) -> Result<String>,
) -> Result<Vec<(String, String)>> {
    let is_key =
        |name: &str| find(Scope::Table, name).is_some_and(|spec| spec.kind == Kind::Secret);
    let mut replaced = Vec::new();
    for (name, value) in options {
        let mut new_value = String::new();
        let mut copied = 0;
        if is_key(name) {
            new_value = replace(name, value)?;
            copied = value.len();
        } else if is_location(name) {
            for (index, piece) in split_locations(value)?.iter().enumerate() {
                let keys =
                    (piece.parameters.iter().enumerate()).filter_map(|(place, parameter)| {
                        let name = match parameter.name {
                            PXF_PASSWORD => format!("{}_{place}", Credentials::query_name(index)),
                            name if is_key(name) => name.to_owned(),
                            _ => return None,
                        };
                        Some((name, parameter))
                    });
                let query = piece
                    .query
                    .iter()
                    .map(|query| (Credentials::query_name(index), query));
                for (name, parameter) in keys.chain(query) {
                    new_value.push_str(&value[copied..parameter.span.start]);
                    new_value.push_str(&replace(&name, parameter.value)?);
                    copied = parameter.span.end;
                }
            }
        }
        replaced.push((name.clone(), new_value + &value[copied..]));
    }
    Ok(replaced)
}
