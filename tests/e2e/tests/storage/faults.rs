//! For every format, a fault of the store gives the right rows or a clear error, never other rows.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bucket_e2e::*;

use crate::alter_server;

/// One object that takes several requests to read, and the table `t` over it.
struct Feed {
    t: Fixture,
    content: Vec<u8>,
    digest: String,
    round: Cell<u32>,
}

fn digest_of(table: &str) -> String {
    format!("SELECT count(*), md5(string_agg(x::text, '')) FROM {table} x")
}

impl Feed {
    fn new(options: &str) -> Self {
        let t = Fixture::embedded();
        let noise = "string_agg(encode(sha512(int4send(id * 4 + n)), 'hex'), '')";
        let rows = format!(
            "SELECT id, {noise} v FROM generate_series(1, 3000) id, generate_series(0, 3) n GROUP BY 1 ORDER BY 1"
        );
        let (columns, rows) = match options {
            "format 'binary'" => (
                "v bytea",
                format!("SELECT string_agg(v, '')::bytea FROM ({rows}) r"),
            ),
            "format 'fixed'" => (
                "id int OPTIONS (width '4'), v text OPTIONS (width '512')",
                rows,
            ),
            _ => ("id int, v text", rows),
        };
        t.table(
            "w",
            columns,
            "out/",
            &format!("{options}, write_only 'true'"),
        );
        t.run(&format!(
            "CREATE TABLE source AS {rows}; INSERT INTO w TABLE source"
        ));
        let content = t.get(&t.keys("out/")[0]);
        t.table("t", columns, "in/", options);
        alter_server(&t, "max_retries '3'");
        let digest = t.value(&digest_of("source"));
        Self {
            t,
            content,
            digest,
            round: Cell::new(0),
        }
    }

    /// Copies the object to a new key, as an earlier scan's last requests may still be arriving.
    fn next_key(&self) -> String {
        self.round.update(|round| round + 1);
        let key = format!("in/{:02}", self.round.get());
        self.t.put(&key, &self.content);
        self.t.run(&format!(
            "ALTER FOREIGN TABLE t OPTIONS (SET location 's3://$BUCKET/{key}')"
        ));
        key
    }

    #[track_caller]
    fn survives(&self, rule: Rule, fault: Fault) {
        let scripted = self.t.s3().fault(rule.key(&self.next_key()), fault);
        assert_eq!(self.t.value(&digest_of("t")), self.digest);
        assert!(scripted.hits() > 0);
        self.t.s3().clear_faults();
    }

    /// A reject limit must not turn the failure into bad rows.
    #[track_caller]
    fn fails(&self, rule: Rule, fault: Fault) -> Message {
        let key = self.next_key();
        self.t.s3().fault(rule.key(&key), fault);
        let sql = "ALTER FOREIGN TABLE t OPTIONS (reject_limit 'unlimited');";
        let error = self.t.error(&format!("{sql} {}", digest_of("t")));
        self.t.s3().clear_faults();
        error.has(&key);
        error
    }

    /// Replaces or deletes the object as the scan's second range is asked for.
    #[track_caller]
    fn notices_change(&self, replacement: Option<Vec<u8>>) {
        let s3 = self.t.s3().clone();
        let change = move |Request { bucket, key, .. }: &Request| match replacement.clone() {
            Some(content) => s3.put(bucket, key, content.into()).unwrap(),
            None => s3.delete(bucket, key).unwrap(),
        };
        let error = self.fails(Rule::on(Op::Get).after(1), Fault::Hook(Arc::new(change)));
        error.is("40001").has("changed");
    }
}

fn withstands_faults(options: &str) {
    let feed = Feed::new(options);
    let (t, gets) = (&feed.t, || Rule::on(Op::Get));
    feed.survives(gets().times(3), Fault::Status(503, "SlowDown"));
    feed.survives(
        gets().after(1).times(2),
        Fault::Status(500, "InternalError"),
    );
    feed.survives(gets().after(1).times(2), Fault::Disconnect);
    // Far more cuts than retries: each attempt goes on from where the last one ended.
    feed.survives(gets(), Fault::CutAfter(100_000));
    feed.survives(gets(), Fault::IgnoreRange);
    feed.survives(gets(), Fault::GzipEncoding);
    feed.survives(gets(), Fault::NoHeader("etag"));

    feed.fails(gets().after(1), Fault::Status(503, "SlowDown"))
        .is("58030")
        .has("SlowDown")
        .has("4 times");
    feed.fails(gets().after(1), Fault::CutAfter(0)).is("08006");
    feed.fails(gets().after(1), Fault::Status(400, "ExpiredToken"))
        .is("28000")
        .has("security_token");
    feed.fails(gets(), Fault::Status(403, "AccessDenied"))
        .is("42501")
        .has("403");
    feed.fails(
        gets(),
        Fault::Header("content-range", "bytes 1-2/*".to_owned()),
    )
    .has("bytes that were asked for");

    let same_size: Vec<u8> = feed.content.iter().rev().copied().collect();
    feed.notices_change(None);
    feed.notices_change(Some(same_size.clone()));
    t.s3().fault(gets(), Fault::IgnoreIfMatch);
    feed.notices_change(Some(same_size));
    t.s3().fault(gets(), Fault::IgnoreIfMatch);
    t.s3().fault(gets(), Fault::NoHeader("etag"));
    feed.notices_change(Some([&feed.content[..], b"\n"].concat()));

    alter_server(t, "stall_timeout '1s'");
    feed.survives(gets().after(1).times(1), Fault::StallAfter(10));
    alter_server(t, "SET max_retries '0'");
    feed.fails(gets().after(1), Fault::Stall)
        .is("08006")
        .has("stall_timeout");
}

macro_rules! formats {
    ($($name:ident: $options:literal,)*) => {$(
        #[test]
        fn $name() {
            withstands_faults($options);
        }
    )*};
}

formats! {
    csv: "format 'csv'",
    gzip_text: "format 'text', compression 'gzip'",
    fixed: "format 'fixed'",
    json: "format 'json'",
    parquet: "format 'parquet'",
    orc: "format 'orc'",
    sequencefile: "format 'sequencefile'",
    binary: "format 'binary'",
}

#[test]
fn a_store_that_unzips_an_object_is_asked_for_the_stored_bytes() {
    let t = Fixture::embedded();
    t.put("a", gzip("1\n2\n"));
    t.table("t", "id int", "a", "");
    let unzipped = Fault::Reply {
        status: 200,
        headers: vec![("x-goog-stored-content-encoding", "gzip".to_owned())],
        body: "1\n2\n".to_owned(),
    };
    let refuses_gzip = |request: &Request| request.header("accept-encoding") != Some("gzip");
    t.s3().fault(Rule::on(Op::Get).when(refuses_gzip), unzipped);
    assert_eq!(t.lines("TABLE t"), ["1", "2"]);
}

#[test]
fn a_store_that_unzips_an_object_without_saying_so_is_asked_too() {
    let t = Fixture::embedded();
    t.put("a", gzip("1\n2\n"));
    let refuses_gzip = |request: &Request| request.header("accept-encoding") != Some("gzip");
    let reply = |headers, body: &str| Fault::Reply {
        status: 200,
        headers,
        body: body.to_owned(),
    };
    t.s3().fault(
        Rule::on(Op::Get).when(refuses_gzip),
        reply(Vec::new(), "1\n2\n"),
    );
    let sizeless = vec![("transfer-encoding", "chunked".to_owned())];
    t.s3()
        .fault(Rule::on(Op::Head).when(refuses_gzip), reply(sizeless, ""));
    t.table("t", "id int", "a", "exact 'true'");
    assert_eq!(t.lines("TABLE t"), ["1", "2"]);
}

#[test]
fn five_seconds_of_503_do_not_fail_a_scan() {
    let t = Fixture::embedded();
    t.put("a", "1\n");
    t.table("t", "id int", "a", "");
    let failures = t
        .s3()
        .fault(Rule::on(Op::Get).times(6), Fault::Status(503, "SlowDown"));
    assert_eq!((t.value("TABLE t"), failures.hits()), ("1".to_owned(), 6));
}

#[test]
fn throttling_is_retried_whatever_its_status() {
    let t = Fixture::embedded();
    t.put("a", "1\n");
    t.table("t", "id int", "a", "exact 'true'");
    for (status, code) in [
        (520, ""),
        (522, ""),
        (524, ""),
        (400, "ThrottlingException"),
        (400, "RequestLimitExceeded"),
    ] {
        for op in [Op::Head, Op::Get] {
            let failure = t
                .s3()
                .fault(Rule::on(op).times(1), Fault::Status(status, code));
            assert_eq!((t.value("TABLE t"), failure.hits()), ("1".to_owned(), 1));
        }
    }
    t.s3()
        .fault(Rule::any(), Fault::Status(400, "ExpiredToken"));
    t.error("TABLE t").is("28000");
}

#[test]
fn retry_after_is_waited_for() {
    let t = Fixture::embedded();
    t.put("a", "1\n");
    t.table("t", "id int", "a", "");
    let busy = Fault::Reply {
        status: 429,
        headers: vec![("retry-after", "1".to_owned())],
        body: String::new(),
    };
    t.s3().fault(Rule::on(Op::Get).times(1), busy);
    let start = Instant::now();
    assert_eq!(t.value("TABLE t"), "1");
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[test]
fn a_trickle_is_not_a_stall() {
    let t = Fixture::embedded();
    t.put("a", "1\n".repeat(30));
    t.table("t", "id int", "a", "");
    alter_server(&t, "stall_timeout '5s', max_retries '0'");
    t.s3().fault(
        Op::Get,
        Fault::Trickle {
            bytes: 2,
            pause: Duration::from_millis(200),
        },
    );
    assert_eq!(t.value("SELECT count(*) FROM t"), "30");
}

#[test]
fn a_paused_cursor_is_not_a_stall() {
    let t = Fixture::embedded();
    t.put("a", format!("{}\n", "x".repeat(999)).repeat(12_000));
    t.table("t", "v text", "a", "chunksize '8'");
    alter_server(&t, "stall_timeout '5s', max_retries '0'");
    t.run("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH c; SELECT pg_sleep(6)");
    assert_eq!(t.run("MOVE ALL c"), 11_999);
}

#[test]
fn a_cancel_ends_the_pauses_between_retries() {
    let t = Fixture::embedded();
    t.table("t", "v text", "a", "");
    alter_server(&t, "max_retries '100'");
    let refusals = t.s3().fault(Op::List, Fault::Status(503, "SlowDown"));
    let running = t.start("TABLE t");
    refusals.wait();
    t.cancel();
    running.error().is("57014");
}
