//! Rebuilds the target from what logical decoding says of it.

use bucket_e2e::*;

/// Each row as its fields that are not NULL, in the order of their names.
#[derive(Default)]
pub struct Decoded {
    target: Vec<String>,
    copy: Vec<String>,
}

impl Decoded {
    pub fn start(t: &Fixture) -> Self {
        t.run("SELECT pg_create_logical_replication_slot('watcher', 'test_decoding', true)");
        Self::default()
    }

    pub fn reset(&mut self, t: &Fixture) {
        t.run("SELECT count(*) FROM pg_logical_slot_get_changes('watcher', NULL, NULL)");
        *self = Self::default();
    }

    pub fn assert_is_target(&mut self, t: &Fixture, context: &str) {
        t.run("SET synchronous_commit = on; CREATE TABLE loaded.copy AS TABLE loaded.target");
        for change in t.lines("SELECT data FROM pg_logical_slot_get_changes('watcher', NULL, NULL)")
        {
            self.apply(&change);
        }
        self.target.sort();
        self.copy.sort();
        assert_eq!(self.target, self.copy, "{context}");
    }

    fn apply(&mut self, change: &str) {
        let [table, action, rest] = Vec::from_iter(change.splitn(3, ": "))[..] else {
            return;
        };
        let rows = match table {
            "table loaded.target" | "table loaded.low" | "table loaded.high" => &mut self.target,
            "table loaded.copy" => &mut self.copy,
            _ => return,
        };
        let (old, new) = match action {
            "INSERT" => (None, Some(rest)),
            "DELETE" => (Some(rest), None),
            _ => rest
                .trim_start_matches("old-key: ")
                .split_once(" new-tuple: ")
                .unzip(),
        };
        if let Some(old) = old.map(row) {
            rows.swap_remove(
                rows.iter()
                    .position(|row| *row == old)
                    .expect("the old row was decoded"),
            );
        }
        rows.extend(new.map(row));
    }
}

fn row(tuple: &str) -> String {
    let tuple = tuple.replace("character varying", "varchar");
    let mut fields = Vec::from_iter(tuple.split(' ').filter(|field| !field.ends_with(":null")));
    fields.sort_unstable();
    fields.join(" ")
}
