//! Finds the array in a document that may be a wrapper around its records.

use super::syntax::Scanner;
use super::wrapper::spell;
use crate::definition::PathStep;

/// How far down an array is looked for.
const MAX_STEPS: usize = 4;

pub struct Wrapped {
    pub path: Vec<PathStep>,
    /// The other keys of the objects on the path.
    pub others: Vec<String>,
    /// How much of the text the array takes.
    pub len: usize,
}

/// The longest array of objects in the object that `text` starts with, which may be cut off.
pub fn find(text: &[u8]) -> Option<Wrapped> {
    longest(text.trim_ascii_start(), MAX_STEPS)
}

/// For a record that the table cannot read as it is.
pub fn hint(record: &[u8]) -> Option<String> {
    let wrapped = find(record).filter(|it| 3 * it.len > record.len() || it.others.is_empty())?;
    Some(format!(
        "If the rows are the elements of its array, set the option records '{}'.",
        spell(&wrapped.path).replace('\'', "''")
    ))
}

fn longest(text: &[u8], steps: usize) -> Option<Wrapped> {
    let mut rest = text.strip_prefix(b"{").filter(|_| steps > 0)?;
    let (mut keys, mut best) = (Vec::new(), None::<(usize, Wrapped)>);
    while let Some((key, value, after)) = member(rest) {
        let found = match value.strip_prefix(b"[").map(<[u8]>::trim_ascii_start) {
            Some([b'{' | b']', ..]) => Some(Wrapped {
                path: Vec::new(),
                others: Vec::new(),
                len: value.len(),
            }),
            _ => longest(value, steps - 1),
        };
        // No option can spell such a key.
        let is_longer = |new: &Wrapped| best.as_ref().is_none_or(|(_, old)| new.len > old.len);
        if let Some(found) = found.filter(|it| is_longer(it) && !key.contains(['"', '\0'])) {
            best = Some((keys.len(), found));
        }
        keys.push(key);
        rest = after.trim_ascii_start().strip_prefix(b",").unwrap_or(b"");
    }
    let (place, mut wrapped) = best?;
    wrapped.path.insert(0, PathStep::Key(keys.remove(place)));
    wrapped.others.extend(keys);
    Some(wrapped)
}

/// A key, its value and what follows.
fn member(text: &[u8]) -> Option<(String, &[u8], &[u8])> {
    let text = text.trim_ascii_start();
    let (key, rest) = text.split_at(Scanner::value_len(text, false)?);
    let rest = rest
        .trim_ascii_start()
        .strip_prefix(b":")?
        .trim_ascii_start();
    let (value, after) = rest.split_at(Scanner::value_len(rest, false).unwrap_or(rest.len()));
    Some((serde_json::from_slice(key).ok()?, value, after))
}
