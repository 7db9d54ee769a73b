//! Merges the names of several headers, schemas or records, as the reader will bind them.

use std::collections::{HashMap, HashSet};

use super::MAX_COLUMNS;
use crate::definition::{Binding, Matcher};

/// The names that take every field of every set, each once.
#[derive(Default)]
pub struct Merged<'a> {
    /// In order of appearance. Once there are too many for a table, no more are added.
    pub names: Vec<&'a str>,
    places: HashMap<&'a str, usize>,
    matcher: Matcher,
}

impl<'a> Merged<'a> {
    pub fn of(sets: &[Vec<&'a str>]) -> Self {
        let mut merged = Self::default();
        // A later name may come to compete for a field that an earlier one took.
        loop {
            let before = merged.names.len();
            for fields in sets {
                if merged.is_too_wide() {
                    return merged;
                }
                let unbound = fields
                    .iter()
                    .zip(merged.places(fields))
                    .filter(|(_, it)| it.is_none());
                unbound.for_each(|(name, _)| merged.add(name));
            }
            if merged.names.len() == before {
                return merged;
            }
        }
    }

    /// If some set lacks a name: the first that differs from the first of all.
    pub fn odd_one(&self, sets: &[Vec<&str>]) -> Option<usize> {
        let taken = |fields| HashSet::<_>::from_iter(self.places(fields));
        let mut sets = sets
            .iter()
            .enumerate()
            .filter(|(_, fields)| !fields.is_empty());
        let first = taken(sets.next()?.1);
        sets.find_map(|(place, fields)| (taken(fields) != first).then_some(place))
    }

    pub fn is_too_wide(&self) -> bool {
        self.names.len() > MAX_COLUMNS
    }

    fn add(&mut self, name: &'a str) {
        if !self.places.contains_key(name) {
            self.places.insert(name, self.names.len());
            self.names.push(name);
            self.matcher.push(name);
        }
    }

    /// For each field, the place of the one name that takes it.
    pub fn places(&self, fields: &[&str]) -> Vec<Option<usize>> {
        let mut places = Vec::from_iter(fields.iter().map(|it| self.places.get(it).copied()));
        if places.contains(&None) {
            let mut taken = HashSet::new();
            for (place, binding) in self.matcher.bind(fields.iter().copied()).iter().enumerate() {
                if let Binding::Field(field) = *binding {
                    places[field] = taken.insert(field).then_some(place);
                }
            }
        }
        places
    }
}
