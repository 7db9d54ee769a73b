//! Binds names to fields, by one rule for headers, JSON keys, columnar schemas and folders.
//!
//! A name takes the field that is spelled exactly as it is; else the one that differs in case;
//! else the one that also differs in inner spaces, `_` and `-`. Each step looks only at the fields
//! that no name took in an earlier one.

use std::collections::HashMap;

const STEPS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Missing,
    Field(usize),
    /// Several fields have exactly this name. This is the last of them.
    Repeated(usize),
    /// At one step the name fits several fields, or at the last its field fits another name too.
    Ambiguous,
}

/// The wanted names, prepared for any number of sets of fields.
#[derive(Clone, Default)]
pub struct Matcher {
    /// For each step, the group of the names that are spelled so.
    spellings: [HashMap<String, usize>; STEPS],
    groups: Vec<Vec<usize>>,
    /// For each name, the group of those that equal it.
    equals: Vec<usize>,
}

/// For each step, the group of names that a field fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Candidates([Option<usize>; STEPS]);

impl Matcher {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut matcher = Self::default();
        names.into_iter().for_each(|name| matcher.push(name));
        matcher
    }

    /// Adds a name. Equal names bind to the same field.
    pub fn push(&mut self, name: &str) {
        let number = self.equals.len();
        for (step, spelling) in spellings(name).into_iter().enumerate() {
            let group = *self.spellings[step].entry(spelling).or_insert_with(|| {
                self.groups.push(Vec::new());
                self.groups.len() - 1
            });
            self.groups[group].push(number);
            self.equals.extend((step == 0).then_some(group));
        }
    }

    /// A binding for each name, in order.
    pub fn bind<'a>(&self, fields: impl IntoIterator<Item = &'a str>) -> Vec<Binding> {
        let fields = fields.into_iter().map(|field| self.candidates(field));
        self.resolve(&fields.collect::<Vec<_>>())
    }

    /// The first half of [`Self::bind`], which a caller that meets a field often can remember.
    pub fn candidates(&self, field: &str) -> Candidates {
        let spelled = spellings(field);
        Candidates(std::array::from_fn(|step| {
            self.spellings[step].get(&spelled[step]).copied()
        }))
    }

    pub fn resolve(&self, fields: &[Candidates]) -> Vec<Binding> {
        let mut bindings = vec![Binding::Missing; self.equals.len()];
        let mut settled_at = vec![STEPS; self.equals.len()];
        let mut is_taken = vec![false; fields.len()];
        for step in 0..STEPS {
            for (field, candidates) in fields.iter().enumerate() {
                let Some(group) = candidates.0[step].filter(|_| !is_taken[field]) else {
                    continue;
                };
                let names = &self.groups[group];
                let mut open = names.iter().filter(|&&name| settled_at[name] >= step);
                let Some(&first) = open.next() else { continue };
                let is_contested =
                    step + 1 == STEPS && open.any(|&name| self.equals[name] != self.equals[first]);
                is_taken[field] = true;
                for &name in names {
                    bindings[name] = match bindings[name] {
                        _ if settled_at[name] < step => continue,
                        Binding::Missing if !is_contested => Binding::Field(field),
                        _ if step == 0 => Binding::Repeated(field),
                        _ => Binding::Ambiguous,
                    };
                    settled_at[name] = step;
                }
            }
        }
        bindings
    }
}

/// What is left of a name at the last step. Two names can bind only if these are equal.
pub fn loose_name(name: &str) -> String {
    let [.., loose] = spellings(name);
    loose
}

fn spellings(name: &str) -> [String; STEPS] {
    let is_joint = |c: char| c.is_whitespace() || matches!(c, '_' | '-');
    let folded: String = name.trim().chars().flat_map(char::to_lowercase).collect();
    let (lead, rest) = folded.split_at(folded.len() - folded.trim_start_matches(is_joint).len());
    let (inner, trail) = rest.split_at(rest.trim_end_matches(is_joint).len());
    let loose = [lead, &inner.replace(is_joint, ""), trail].concat();
    [name.to_owned(), folded, loose]
}

#[cfg(test)]
mod tests {
    use super::Binding::{Ambiguous, Field, Missing, Repeated};
    use super::*;

    fn bind(names: &[&str], fields: &[&str]) -> Vec<Binding> {
        Matcher::new(names.iter().copied()).bind(fields.iter().copied())
    }

    #[test]
    fn a_name_binds_in_any_spelling_of_its_words() {
        for field in [
            "Last Name",
            "lastName",
            "LAST_NAME",
            " last-name ",
            "Last\nName",
        ] {
            assert_eq!(bind(&["last_name"], &["x", field]), [Field(1)], "{field}");
        }
        assert_eq!(bind(&["id"], &["_id", "id_", "-id"]), [Missing]);
    }

    #[test]
    fn the_closest_spelling_wins() {
        assert_eq!(bind(&["a_b"], &["ab", "A_B", "a_b"]), [Field(2)]);
        assert_eq!(bind(&["a_b"], &["ab", "A_B"]), [Field(1)]);
    }

    #[test]
    fn a_field_that_one_name_took_is_not_offered_to_another() {
        assert_eq!(bind(&["a_b", "ab"], &["AB"]), [Missing, Field(0)]);
        assert_eq!(bind(&["a_b", "ab"], &["AB", "ab"]), [Field(0), Field(1)]);
        assert_eq!(bind(&["a", "a"], &["A"]), [Field(0), Field(0)]);
    }

    #[test]
    fn several_candidates_at_one_step_bind_nothing() {
        assert_eq!(bind(&["id"], &["ID", "Id"]), [Ambiguous]);
        assert_eq!(bind(&["a_b"], &["a b", "a-b"]), [Ambiguous]);
        assert_eq!(bind(&["a_b", "ab"], &["a b"]), [Ambiguous, Ambiguous]);
        assert_eq!(bind(&["id"], &["id", "x", "id"]), [Repeated(2)]);
    }
}
