//! Groups as bytes, for a temporary file of this process.

use ahash::RandomState;

use super::groups::{Groups, State, next, next_value, put_value};
use super::vector::Value;

impl Groups {
    /// Gives each group's bytes to `put`, with a hash of its key.
    pub fn pack(&self, hasher: &KeyHasher, mut put: impl FnMut(u64, &[u8])) {
        let mut out = Vec::new();
        for (number, group) in (0..).map_while(|number| Some((number, self.get(number)?))) {
            let key = self.key(number);
            out.clear();
            put_value(Some(Value::Bytes(key)), &mut out);
            for state in group.states {
                out.extend(state.count().to_ne_bytes());
                put_value(state.value(), &mut out);
            }
            put(hasher.0.hash_one(key), &out);
        }
    }

    /// Any number of packed groups, each with `width` states.
    pub(super) fn unpack(mut bytes: &[u8], width: usize) -> Self {
        let (mut groups, rest) = (Self::new(width), &mut bytes);
        while let Some(Some(Value::Bytes(key))) = next_value(rest) {
            groups.add_packed(0, key);
            for slot in 0..width {
                let state = match (u64::from_ne_bytes(next(rest)), next_value(rest).flatten()) {
                    (0, value) => value.map_or(State::Empty, State::of),
                    (count, Some(Value::Number(total))) => State::sum(total, count),
                    (count, _) => State::Count(count),
                };
                groups.set(groups.len() - 1, slot, state);
            }
        }
        groups
    }
}

#[derive(Default)]
pub struct KeyHasher(RandomState);
