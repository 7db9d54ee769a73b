//! The rig itself, checked with independent clients.

use std::time::Duration;

use bucket_e2e::*;

fn empty_database() -> Setup {
    Setup::default().without_extension()
}

/// Sends a signed request with curl, and returns the body and status, or curl's complaint.
fn curl(t: &Fixture, arguments: &str, path: &str) -> String {
    let command = t.expand(&format!(
        "curl -sS --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 -u $ACCESS_KEY:$SECRET_KEY \
         -H x-amz-content-sha256:UNSIGNED-PAYLOAD -w ' %{{http_code}}' {arguments} \
         '$ENDPOINT/$BUCKET{path}' 2>&1 || true"
    ));
    String::from_utf8(pipe(&command, "")).unwrap()
}

#[test]
fn the_store_keeps_objects() {
    let t = empty_database().start();
    t.put("a b+c/é%20.csv", "1");
    t.put("b.csv", "0123456789");
    assert_eq!(t.keys(""), ["a b+c/é%20.csv", "b.csv"]);
    assert_eq!(t.get_text("a b+c/é%20.csv"), "1");
    assert_eq!(curl(&t, "-r 2-4", "/b.csv"), "234 206");
    assert!(curl(&t, "-H 'If-Match: \"other\"'", "/b.csv").ends_with("412"));
    assert!(curl(&t, "-u $ACCESS_KEY:wrong", "/b.csv").contains("SignatureDoesNotMatch"));
    assert!(curl(&t, "-X POST", "/big?uploads=").ends_with("200"));
    assert_eq!(t.open_uploads(), ["big"]);
    t.store().create_bucket("idle").unwrap();
    assert_eq!(t.store().open_uploads("idle").unwrap(), [""; 0]);

    let unsigned = t.expand("curl -s --noproxy '*' $ENDPOINT/$BUCKET/b.csv");
    assert!(String::from_utf8_lossy(&pipe(&unsigned, "")).contains("AccessDenied"));
    t.store().make_public(t.bucket()).unwrap();
    assert_eq!(pipe(&unsigned, ""), b"0123456789");
    t.delete("b.csv");
    assert_eq!(t.keys("b"), [""; 0]);
}

#[test]
fn faults_strike_the_requests_that_their_rules_name() {
    let t = empty_database().embedded().start();
    t.put("a", "0123456789");
    let burst = t.s3().fault(
        Rule::on(Op::Get).after(1).times(1),
        Fault::Status(503, "SlowDown"),
    );
    let statuses: Vec<_> = (0..3).map(|_| curl(&t, "-o /dev/null", "/a")).collect();
    assert_eq!(statuses, [" 200", " 503", " 200"]);
    assert_eq!(burst.hits(), 1);

    let pause = Duration::from_millis(1);
    for (fault, expected) in [
        (Fault::CutAfter(2), "closed with 2 bytes remaining"),
        (Fault::IgnoreRange, "0123456789 200"),
        (Fault::Trickle { bytes: 3, pause }, "2345 206"),
        (Fault::LoseReply, "Empty reply"),
    ] {
        t.s3().fault(Rule::any().times(1), fault);
        let reply = curl(&t, "-r 2-5", "/a").replace(
            "end of response with 2 bytes missing",
            "closed with 2 bytes remaining",
        );
        assert!(reply.contains(expected), "{reply}");
    }
    assert_eq!(t.s3().requests().last().unwrap().range(), Some(2..6));

    let gate = t.s3().gate(Op::Get);
    std::thread::scope(|scope| {
        let held = scope.spawn(|| curl(&t, "", "/a"));
        gate.wait();
        t.put("a", "new");
        gate.open();
        assert_eq!(held.join().unwrap(), "new 200");
    });
}

#[test]
fn listings_are_paged_and_encoded() {
    let t = empty_database().embedded().start();
    for key in ["a/1", "a/2", "b c+d", "e"] {
        t.put(key, "");
    }
    t.s3().fault(Op::List, Fault::PageSize(2));
    let page = curl(&t, "", "?delimiter=%2F&encoding-type=url&list-type=2");
    for part in [
        "<Prefix>a/</Prefix>",
        "<Key>b+c%2Bd</Key>",
        "<IsTruncated>true<",
    ] {
        assert!(page.contains(part), "{page}");
    }
}

#[test]
fn a_shuffled_listing_has_each_name_once_whatever_its_pages() {
    let t = empty_database().embedded().start();
    let sorted: Vec<_> = ('a'..='h').map(|name| format!("{name}/")).collect();
    for folder in &sorted {
        t.put(&format!("{folder}1"), "");
        t.put(&format!("{folder}2"), "");
    }
    t.s3().shuffle_listings(7);
    let folders = || {
        let (mut folders, mut token) = (Vec::new(), String::new());
        loop {
            let page = curl(&t, "", &format!("?{token}delimiter=%2F&list-type=2"));
            let listed = page.split("<CommonPrefixes><Prefix>").skip(1);
            folders.extend(listed.map(|rest| rest[..2].to_owned()));
            let Some((_, next)) = page.split_once("<NextContinuationToken>full+/=") else {
                return folders;
            };
            token = format!("continuation-token=full%2B%2F%3D{}%252F&", &next[..1]);
        }
    };
    let mut whole = folders();
    t.s3().fault(Op::List, Fault::PageSize(3));
    assert_eq!(folders(), whole);
    assert_ne!(whole, sorted);
    whole.sort();
    assert_eq!(whole, sorted);
}

#[test]
fn https_needs_the_authority() {
    let t = empty_database()
        .store(Embedded::start_https().unwrap())
        .start();
    t.put("a", "1");
    assert_eq!(
        curl(
            &t,
            &format!("--cacert {}", t.s3().ca_file().display()),
            "/a"
        ),
        "1 200"
    );
    assert!(curl(&t, "", "/a").contains("certificate"));
}

#[test]
fn a_standby_follows_and_a_crash_is_noticed() {
    let t = empty_database()
        .cluster(start_cluster(ClusterOptions::default()))
        .start();
    assert_eq!(
        t.copy_rows("a int, b text", "FORMAT csv", "1,\n2,x\n")
            .unwrap(),
        [["1", "NULL"], ["2", "x"]]
    );
    t.copy_rows("a int", "FORMAT csv", "x\n")
        .unwrap_err()
        .is("22P02");
    let standby = t.standby();
    t.run("CREATE TABLE a AS SELECT 1");
    standby.wait_until("SELECT to_regclass('a') IS NOT NULL");
    drop(standby);

    pipe(&format!("kill -KILL {}", t.pid()), "");
    wait_until("the crash", || t.cluster().crash_since(0).is_some());
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(t))).is_err());
}

#[test]
fn a_page_fails_by_its_runnable_blocks_alone() {
    let run = |markdown: &str| {
        let page = scratch("page").unwrap().join("page.md");
        std::fs::write(&page, markdown).unwrap();
        let outcome = bucket_rig::examples::run_page(installation(), &page);
        outcome.map(drop).map_err(|error| error.to_string())
    };
    let sound =
        "<!-- sql: CREATE TABLE a (); -->\n```sql ignore\nnonsense;\n```\n```sql\nTABLE a;\n```\n";
    assert_eq!(run(sound), Ok(()));
    let broken = run("```sql\nTABLE a;\n```\n").unwrap_err();
    assert!(broken.contains("does not exist"), "{broken}");
    let remote =
        run("```sql\nCREATE SERVER s FOREIGN DATA WRAPPER bucket_fdw;\n```\n").unwrap_err();
    assert!(remote.contains("needs an endpoint"), "{remote}");
}
