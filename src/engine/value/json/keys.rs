//! Picks an object's values by wanted names, remembering how the last object's keys bound.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use serde::Deserializer as _;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::Members;
use super::shape::Shape;

use crate::definition::{Binding, Candidates, Matcher};
use crate::{Error, Result, SqlState};

/// Bounds on the keys that are remembered.
const MAX_KNOWN_KEYS: usize = 4096;
const MAX_KNOWN_KEY_BYTES: usize = 256;

/// The value that an object has for a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Slot<'a> {
    #[default]
    Missing,
    Found(&'a str),
    /// Several keys are other spellings of the name.
    Ambiguous,
}

impl<'a> Slot<'a> {
    #[inline]
    pub fn value(self, name: &str) -> Result<Option<&'a str>> {
        match self {
            Self::Missing => Ok(None),
            Self::Found(value) => Ok(Some(value)),
            Self::Ambiguous => Err(Error::new(
                SqlState::AMBIGUOUS_COLUMN,
                format!(
                    "several keys match \"{name}\" when case, spaces, \"_\" and \"-\" are ignored"
                ),
            )
            .with_hint("Give the exact key in the column option name or path.")),
        }
    }
}

/// Reads one object after another for the same names. The next mostly has the keys of the last,
/// and is then bound without a look-up.
#[derive(Default)]
pub struct Keys<'a> {
    /// The keys that were last seen at each position.
    recent: Vec<(Vec<u8>, Candidates)>,
    known: HashMap<Vec<u8>, Candidates>,
    /// Of the current object.
    count: usize,
    /// Of its members that a name may want.
    fields: Vec<Candidates>,
    values: Vec<&'a str>,
    /// Of `fields`, unless they have changed.
    bindings: Option<Vec<Binding>>,
    /// Of the object that `fields` are from.
    shape: Shape<'a>,
}

impl<'a> Keys<'a> {
    /// Forgets the last object's members.
    #[inline]
    pub fn begin(&mut self) {
        self.count = 0;
        self.values.clear();
    }

    /// Reads the object that `text` starts with, and gives its length.
    #[inline]
    pub fn read(&mut self, names: &Matcher, text: &'a str) -> serde_json::Result<usize> {
        self.begin();
        let Some(len) = self.shape.read(text, &mut self.values) else {
            return self.parse(names, text);
        };
        self.count = self.shape.members();
        Ok(len)
    }

    fn parse(&mut self, names: &Matcher, text: &'a str) -> serde_json::Result<usize> {
        self.begin();
        self.shape.forget();
        let (keys, mut parser) = (RefCell::new(&mut *self), Deserializer::from_str(text));
        parser.deserialize_map(Members {
            key: |key: &[u8]| keys.borrow_mut().add_key(names, key),
            value: |is_wanted, value| {
                let mut keys = keys.borrow_mut();
                if keys.count <= MAX_KNOWN_KEYS {
                    keys.shape.learn(text, value, is_wanted);
                }
                if is_wanted {
                    keys.values.push(value);
                }
            },
        })?;
        let len = parser.into_iter::<IgnoredAny>().byte_offset();
        if self.count <= MAX_KNOWN_KEYS {
            self.shape.close(&text[..len]);
        }
        Ok(len)
    }

    /// Says whether the key's value may be wanted.
    #[inline]
    fn add_key(&mut self, names: &Matcher, key: &[u8]) -> bool {
        let candidates = match self.recent.get(self.count) {
            Some((last, candidates)) if last == key => *candidates,
            _ => self.look_up(names, key),
        };
        self.count += 1;
        if candidates == Candidates::default() {
            return false;
        }
        if self.fields.get(self.values.len()) != Some(&candidates) {
            self.fields.truncate(self.values.len());
            self.fields.push(candidates);
            self.bindings = None;
        }
        true
    }

    fn look_up(&mut self, names: &Matcher, key: &[u8]) -> Candidates {
        let match_anew = || {
            str::from_utf8(key).map_or_else(|_| Candidates::default(), |key| names.candidates(key))
        };
        if key.len() > MAX_KNOWN_KEY_BYTES {
            return match_anew();
        }
        let candidates = self.known.get(key).copied().unwrap_or_else(|| {
            let candidates = match_anew();
            if self.known.len() < MAX_KNOWN_KEYS {
                self.known.insert(key.to_vec(), candidates);
            }
            candidates
        });
        if let Some(entry) = self.recent.get_mut(self.count) {
            key.clone_into(&mut entry.0);
            entry.1 = candidates;
        } else if self.count == self.recent.len() && self.count < MAX_KNOWN_KEYS {
            self.recent.push((key.to_vec(), candidates));
        }
        candidates
    }

    /// After the object's last member: a slot for each name. Of equal keys the last counts, as in
    /// `jsonb`.
    #[inline]
    pub fn slots(&mut self, names: &Matcher) -> impl Iterator<Item = Slot<'a>> {
        if self.fields.len() > self.values.len() {
            self.fields.truncate(self.values.len());
            self.bindings = None;
        }
        let bindings = (self.bindings).get_or_insert_with(|| names.resolve(&self.fields));
        bindings.iter().map(|binding| match *binding {
            Binding::Missing => Slot::Missing,
            Binding::Field(field) | Binding::Repeated(field) => Slot::Found(self.values[field]),
            Binding::Ambiguous => Slot::Ambiguous,
        })
    }

    /// Whether the object has keys, of which no name wants any.
    #[inline]
    pub fn are_all_strangers(&self) -> bool {
        self.count > 0 && self.values.is_empty()
    }

    /// After [`Self::slots`]: whether a key may be left that no name has taken.
    pub fn may_have_spare(&self) -> bool {
        let mut is_taken = vec![false; self.values.len()];
        for binding in self.bindings.iter().flatten() {
            if let Binding::Field(field) = *binding {
                is_taken[field] = true;
            }
        }
        self.count == 0 || self.values.len() < self.count || is_taken.contains(&false)
    }
}

/// The keys of `object` that no name takes.
pub fn spare_keys(names: &Matcher, object: &str) -> Vec<String> {
    let mut keys = Vec::new();
    let members = Members {
        key: |key: &[u8]| keys.push(String::from_utf8_lossy(key).into_owned()),
        value: |(), _| {},
    };
    members.of(object).expect("the object has been checked");
    let bindings = names.bind(keys.iter().map(String::as_str));
    let taken: HashSet<String> = (bindings.iter())
        .filter_map(|binding| match *binding {
            Binding::Field(field) | Binding::Repeated(field) => Some(keys[field].clone()),
            Binding::Missing | Binding::Ambiguous => None,
        })
        .collect();
    keys.retain(|key| !taken.contains(key));
    keys
}
