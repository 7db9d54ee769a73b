//! What file sets have in common: the folders of a key, giving way, and counting what is left out.

use std::iter;

use crate::Notice;

/// How many passes over keys, as patterns take them, are made before the caller may serve interrupts.
pub const PASSES_PER_TURN: usize = 20_000;

/// Up to the last slash, and with it.
pub fn folder_of(key: &str) -> &str {
    &key[..key.rfind('/').map_or(0, |slash| slash + 1)]
}

/// The bucket's root and each folder on the way to `key`, with its closing slash.
pub fn folders_of(key: &str) -> impl Iterator<Item = &str> {
    iter::once("").chain(key.match_indices('/').map(|(slash, _)| &key[..=slash]))
}

/// What follows a location's folder in a key. A manifest may list one elsewhere, which stays whole.
pub fn path_below<'a>(location_prefix: &str, key: &'a str) -> &'a str {
    key.strip_prefix(folder_of(location_prefix)).unwrap_or(key)
}

/// Gives way now and then, in work that has nothing to wait for.
#[derive(Default)]
pub struct Pace(usize);

impl Pace {
    pub async fn step(&mut self, passes: usize) {
        self.0 += passes;
        if self.0 >= PASSES_PER_TURN {
            self.0 = 0;
            tokio::task::yield_now().await;
        }
    }
}

/// Objects that were passed over for one reason.
#[derive(Default)]
pub struct Tally {
    count: u64,
    first: Option<String>,
}

impl Tally {
    pub fn add(&mut self, url: impl FnOnce() -> String) {
        self.count += 1;
        self.first.get_or_insert_with(url);
    }

    /// `which` completes "objects …".
    pub fn notice(&self, which: &str) -> Option<Notice> {
        let first = self.first.as_ref()?;
        Some(match self.count {
            1 => Notice::new(format!("1 object {which} was not read"))
                .with_detail(format!("It is \"{first}\".")),
            count => Notice::new(format!("{count} objects {which} were not read"))
                .with_detail(format!("One of them is \"{first}\".")),
        })
    }
}
