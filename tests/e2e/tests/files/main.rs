//! Files as they really arrive: spreadsheets' CSV, other encodings, JSON and fixed width.

mod date_order;
mod dates;
mod delimited;
mod encodings;
mod fixed;
mod headers;
mod hints;
mod json_layouts;
mod json_records;
mod json_values;
mod numbers;
mod other_content;
mod quotes;
mod rules;
mod saved;
mod strict;
mod workbooks;

use std::sync::atomic::{AtomicUsize, Ordering};

use bucket_e2e::*;

/// A table's columns and options, to try on one object after another.
#[derive(Clone, Copy)]
struct Shape<'a> {
    t: &'a Fixture,
    columns: &'a str,
    options: &'a str,
}

fn shape<'a>(t: &'a Fixture, columns: &'a str, options: &'a str) -> Shape<'a> {
    Shape {
        t,
        columns,
        options,
    }
}

impl Shape<'_> {
    /// The name of a new table over this content.
    #[track_caller]
    fn table(self, more_options: &str, content: impl AsRef<[u8]>) -> String {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let name = format!("t{}", NEXT.fetch_add(1, Ordering::Relaxed));
        self.t.put(&format!("{name}/data"), content);
        let options = format!("{}{}", self.options, more_options.replace("$NAME", &name));
        self.t
            .table(&name, self.columns, &format!("{name}/"), &options);
        name
    }

    #[track_caller]
    fn read(self, content: impl AsRef<[u8]>) -> Vec<String> {
        self.t.lines(&format!("TABLE {}", self.table("", content)))
    }

    #[track_caller]
    fn error(self, content: impl AsRef<[u8]>) -> Message {
        self.t.error(&format!("TABLE {}", self.table("", content)))
    }

    /// The error that no limit prevents.
    #[track_caller]
    fn failure(self, content: impl AsRef<[u8]>) -> Message {
        self.t.error(&format!(
            "TABLE {}",
            self.table(", reject_limit 'unlimited'", content)
        ))
    }

    /// The good rows, and these columns of the error table for the bad ones.
    #[track_caller]
    fn sift(self, logged: &str, content: impl AsRef<[u8]>) -> (Vec<String>, Vec<String>) {
        let name = self.table(", reject_limit 'unlimited', log_into '$NAME_err'", content);
        let good = self.t.lines(&format!("TABLE {name}"));
        (
            good,
            self.t
                .lines(&format!("SELECT {logged} FROM {name}_err ORDER BY rownum")),
        )
    }
}

fn encode(text: &str, charset: &str) -> Vec<u8> {
    pipe(&format!("iconv -f UTF-8 -t {charset}"), text)
}
