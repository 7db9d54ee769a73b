//! Each request of an export is lost, delayed or failed in turn, in every write mode. The bucket
//! must then be as the statement's outcome says, or the SQLSTATE is 08007.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bucket_e2e::*;

use crate::{COLUMNS, writable};

/// Just too much to be sent by one request.
const MULTIPART: &str = "repeat('x', 1048576)";

/// Keys without their unique ids, each with its object's size and start.
type Contents = Vec<(String, usize, String)>;

fn contents(t: &Fixture) -> Contents {
    let describe = |key: String| {
        let content = t.get(&key);
        let start = String::from_utf8_lossy(&content[..content.len().min(12)]).into_owned();
        let is_id = |word: &&str| word.len() == 22;
        let words: Vec<_> = key.split(['_', '.']).filter(|word| !is_id(word)).collect();
        (words.join("_"), content.len(), start)
    };
    t.keys("").into_iter().map(describe).collect()
}

/// Choices that depend only on `BUCKET_SEED` and on how many came before.
struct Dice(u64, u64);

impl Dice {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.1 += 1;
        let number = BuildHasherDefault::<DefaultHasher>::new().hash_one((self.0, self.1));
        choices[number as usize % choices.len()].clone()
    }

    /// A way to lose a request or its reply, one to delay it, and one to fail it.
    fn faults(&mut self) -> [(&'static str, Vec<Fault>); 3] {
        let status = |status, code| vec![Fault::Status(status, code)];
        [
            self.pick(&[
                ("lost reply", vec![Fault::LoseReply]),
                ("lost reply", vec![Fault::LoseReply]),
                ("lost request", vec![Fault::Disconnect]),
            ]),
            (
                "late",
                vec![Fault::Defer, Fault::Status(504, "GatewayTimeout")],
            ),
            self.pick(&[
                ("denied", status(403, "AccessDenied")),
                ("throttled", status(503, "SlowDown")),
                ("failed", status(500, "InternalError")),
                ("damaged", vec![Fault::Corrupt]),
            ]),
        ]
    }
}

struct Export<'a> {
    t: &'a Fixture,
    older: &'a [&'a str],
    insert: String,
}

impl Export<'_> {
    fn reset(&self) -> Contents {
        let t = self.t;
        t.keys("").iter().for_each(|key| t.delete(key));
        self.older.iter().for_each(|key| t.put(key, "0,\n"));
        t.s3().take_requests();
        t.notices();
        contents(t)
    }

    fn withstands_faults(&self, dice: &mut Dice, name: &str) {
        let t = self.t;
        self.reset();
        let clean = t.try_run(&self.insert);
        let (after, requests) = (contents(t), t.s3().requests());
        for (earlier, struck) in requests.iter().enumerate() {
            for (kind, faults) in dice.faults() {
                let (retries, times) = (dice.pick(&[0, 1]), dice.pick(&[1, 1, 2, usize::MAX]));
                let (before, open) = (self.reset(), t.open_uploads().len());
                for fault in faults {
                    t.s3().fault(Rule::any().after(earlier).times(times), fault);
                }
                t.run(&format!(
                    "ALTER SERVER lake OPTIONS (SET max_retries '{retries}')"
                ));
                let outcome = t.try_run(&self.insert);
                // An error is sent before its transaction is aborted.
                t.run("SELECT");
                t.s3().clear_faults();
                t.s3().finish_deferred();

                let (found, notices) = (contents(t), t.notices());
                let story = format!(
                    "{name}: {kind} {times} times from request {earlier} ({:?}), with {retries} retries\n\
                     {outcome:?}\n{notices:?}\n{found:?}",
                    struck.op
                );
                let is_as_said = match &outcome {
                    Ok(_) if notices.iter().any(|one| one.contains("could not delete")) => {
                        after.iter().all(|object| found.contains(object))
                    }
                    Ok(_) => clean.is_ok() && found == after,
                    Err(error) => error.sqlstate == "08007" || found == before,
                };
                assert!(is_as_said, "{story}");
                if times == 1 && kind != "late" {
                    let is_named =
                        struck.op == Op::AbortUpload && story.contains("may still be open");
                    wait_until(&story, || is_named || t.open_uploads().len() <= open);
                    let recovers = retries == 1 && !matches!(kind, "denied" | "damaged");
                    assert!(!recovers || outcome.is_ok() == clean.is_ok(), "{story}");
                    assert!(
                        outcome.err().is_none_or(|error| error.sqlstate != "40001"),
                        "{story}"
                    );
                }
            }
        }
    }
}

fn withstands_faults(mode: &str, naming: &str) {
    let seed = std::env::var("BUCKET_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut dice = Dice(seed, 0);
    let t = Fixture::embedded();
    t.run("ALTER SERVER lake OPTIONS (max_retries '0')");
    let (columns, first) = match naming.contains("binary") {
        true => ("key text OPTIONS (meta 'key'), v bytea", "'x'"),
        false => (COLUMNS, "1"),
    };
    writable(
        &t,
        "w",
        columns,
        "d/",
        &format!("{naming}, write_mode '{mode}', manifest 'true'"),
    );
    for older in [&[][..], &["d/old", "d/x"]] {
        for value in ["'a'", MULTIPART] {
            let value = format!(
                "({value} || 'b')::{}",
                if first == "1" { "text" } else { "bytea" }
            );
            let insert = format!("INSERT INTO w VALUES ({first}, {value})");
            let name = format!("{insert} beside {older:?}");
            Export {
                t: &t,
                older,
                insert,
            }
            .withstands_faults(&mut dice, &name);
        }
    }
}

macro_rules! modes {
    ($($mode:ident)*) => {$(
        mod $mode {
            #[test]
            fn generated_names() {
                super::withstands_faults(stringify!($mode), "format 'csv'");
            }

            #[test]
            fn file_name() {
                super::withstands_faults(stringify!($mode), "format 'csv', file_name 'x'");
            }

            #[test]
            fn key_column() {
                super::withstands_faults(stringify!($mode), "format 'binary'");
            }
        }
    )*};
}

modes!(append rename error ignore overwrite);
