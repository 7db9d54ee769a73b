//! Locations, their macros, and the keys inside them.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

fn parse(list: &str) -> Result<Vec<Location>> {
    Location::parse_list(list, false, &NOW)
}

fn one(text: &str) -> Location {
    parse(text).unwrap().remove(0)
}

#[test]
fn every_form_names_its_bucket() {
    let cases = [
        ("s3://b/p/q", "Aws b - - s3://b/"),
        ("S3A://b/p/q", "Aws b - - s3a://b/"),
        ("obs://b/p/q", "Obs b - - obs://b/"),
        ("cosn://b-125/p/q", "Cos b-125 - - cosn://b-125/"),
        ("oss://b/p/q", "Oss b - - oss://b/"),
        (
            "gsobs://10.0.0.1:443/b/p/q",
            "Obs b 10.0.0.1:443 - gsobs://10.0.0.1:443/b/",
        ),
        (
            "gsobs://obs.r-1.myhuaweicloud.com/b/p/q",
            "Obs b obs.r-1.myhuaweicloud.com r-1 gsobs://obs.r-1.myhuaweicloud.com/b/",
        ),
        (
            "cos://cos.r-1.myqcloud.com/b/p/q HTTPS=true",
            "Cos b cos.r-1.myqcloud.com r-1 cos://cos.r-1.myqcloud.com/b/",
        ),
        (
            "cos://b-125.cos.r-1.myqcloud.com/p/q",
            "Cos b-125 cos.r-1.myqcloud.com r-1 cos://b-125.cos.r-1.myqcloud.com/",
        ),
        (
            "s3://h.example/b/p/q config=/x region=r",
            "Aws b h.example r s3://h.example/b/",
        ),
        (
            "s3://s3-us-west-2.amazonaws.com/b/p/q",
            "Aws b s3-us-west-2.amazonaws.com us-west-2 s3://s3-us-west-2.amazonaws.com/b/",
        ),
        (
            "s3://s3.amazonaws.com/b/p/q",
            "Aws b s3.amazonaws.com - s3://s3.amazonaws.com/b/",
        ),
    ];
    for (text, expected) in cases {
        let Location {
            bucket,
            url_root,
            prefix,
            ..
        } = one(text);
        let bucket = bucket.as_s3().unwrap();
        let (host, region) = (
            bucket.host.as_deref().unwrap_or("-"),
            bucket.region.as_deref().unwrap_or("-"),
        );
        assert_eq!(
            format!(
                "{:?} {} {host} {region} {url_root}",
                bucket.provider, bucket.name
            ),
            expected
        );
        assert_eq!(
            (prefix.as_str(), bucket.needs_appid),
            ("p/q", text.starts_with("cos://cos."))
        );
    }
    assert_eq!(one("s3://b"), one("s3://b/"));
    let folder = TableDefinition::parse(
        format::all(),
        &options("foldername=/b/p/"),
        Vec::new(),
        &NOW,
    )
    .unwrap();
    assert_eq!(folder.locations, [one("obs://b/p/")]);
}

#[test]
fn keys_are_literal_but_for_globs_and_escapes() {
    let cases = [
        (
            "a b+c%20#[1]{x}/日本 day=1",
            "a b+c%20#[1]{x}/日本 day=1",
            None,
        ),
        ("a\\|b\\\\c\\d\\*\\?", "a|b\\c\\d*?", None),
        ("/a//b", "/a//b", None),
        ("a\\*/**/b?\\|\\x", "a*/", Some("a\\*/**/b?|\\\\x")),
    ];
    for (key, prefix, glob) in cases {
        let location = one(&format!("s3://b/{key}"));
        assert_eq!(
            (&*location.prefix, location.glob.as_deref()),
            (prefix, glob)
        );
    }
    assert_eq!(
        Location::parse_list("s3://b/a*?", true, &NOW).unwrap()[0].prefix,
        "a*?"
    );
    assert_eq!(
        parse(" s3://b/x\\\\ |\n s3://c/y ").unwrap(),
        [one("s3://b/x\\\\"), one("s3://c/y")]
    );
}

#[test]
fn macros_take_the_statements_time() {
    /// Clocks went forward from UTC+1 to UTC+2 a quarter of an hour ago.
    struct Spring;
    impl Clock for Spring {
        fn now(&self) -> i64 {
            NOW.0
        }
        fn utc_offset(&self, instant: i64) -> i32 {
            if instant > NOW.0 / 1_000_000 - 900 {
                7200
            } else {
                3600
            }
        }
    }
    let cases = [
        (
            "dateformat(\"yyyy-MM-dd HH:mm:ss.SSS\")}",
            "2024-03-01 02:30:15.250",
        ),
        ("dateformat(\"yy/M/d'T'HH\", -1, days)} ", "24/2/29T02"),
        ("dateformat(\"HHmm\",-1,HOURS)}", "0030"),
        ("dateformat(\"EEE MMM DDD\")}", "Fri Mar 061"),
        ("timestamp()}", "1709253015250"),
    ];
    for (call, expected) in cases {
        let found = Location::parse_list(&format!("s3://b/@{{{call}@"), false, &Spring).unwrap();
        assert_eq!(found[0].prefix, expected);
    }
    let same_year = "s3://b/@{dateformat(\"yyyy\")}@|s3://b/@{dateformat(\"yyyy\",-1,DAYS)}@";
    assert_eq!(parse(same_year).unwrap(), [one("s3://b/2024")]);
}

#[test]
fn a_bad_location_is_refused_without_repeating_it() {
    let cases = [
        ("ftp://h.example/HUSH", "starts with s3://"),
        ("s3://b/a|", "location 2 of 2"),
        ("s3://b/a|s3://b/a", "given twice"),
        ("s3:///HUSH", "no bucket"),
        ("s3://key:HUSH@b/p", "no user name"),
        ("s3://key:HUSH/HUSH@b/p", "bucket's name"),
        ("s3://b.evil.example#/p", "bucket's name"),
        ("s3://h.example/b region=a/HUSH", "A region holds"),
        (
            "s3://b/p secretId=a secretKey=HUSH",
            "Only cos:// locations",
        ),
        ("obs://b/p access_key=HUSH", "Only cos:// locations"),
        ("cos://b/p", "starts with a host"),
        (
            "cos://h.example/b secrtId=HUSH",
            "Perhaps you meant the parameter \"secretId\"",
        ),
        ("cos://h.example/b secretId=a HUSH=", "does not take"),
        ("cos://h.example/b secretId=a secretKey HUSH", "name=value"),
        ("cos://h.example/b secretKey: HUSH", "after its name"),
        ("cos://h.example/b?secretKey=HUSH", "A space must stand"),
        ("cos://h.example/b\u{3000}secretKey：HUSH", "A space must"),
        ("cos://h.example/b，secretKey＝HUSH", "A space must"),
        ("s3://b/p?secret_access_key=HUSH", "A space must"),
        ("cos://h.example/b https=secretKey=HUSH", "true or false"),
        ("cos://h.example/b secretKey=HU|SH", "starts with s3://"),
        ("s3://b/@{dateformat(\"YYYY\")}@", "Write yyyy"),
        ("s3://b/@{dateformat(\"DD\")}@", "Write dd"),
        (
            "s3://b/@{dateformat(\"yyyy\",2000000000,DAYS)}@",
            "invalid macro",
        ),
        ("s3://b/@{now()}@", "invalid macro"),
    ];
    for (text, expected) in cases {
        assert_refused(parse(text), expected, text);
        assert!(
            !all_of(&parse(text).unwrap_err()).contains("HUSH"),
            "{text}"
        );
    }
}

#[test]
fn keys_are_replaced_wherever_they_stand() {
    let written = options(
        "location=cos://h.example/b/é secretKey = SK\tsecretId=AK https=true | cos://h.example/c SECRETID=AK secretkey=SK; \
         Session_Token=T",
    );
    let exposed = InlineKeys::find(&written).unwrap().unwrap();
    let keys = exposed.resolve(None).unwrap();
    assert!(keys.options().map(|(_, value)| value).eq(["AK", "SK", "T"]) && exposed.is_exposed());

    let hidden = InlineKeys::hide(&written, "bucket_fdw_keys_1").unwrap();
    let expected = "location=cos://h.example/b/é secretKey = R\tsecretId=R https=true | cos://h.example/c SECRETID=R secretkey=R; \
                    Session_Token=R";
    assert_eq!(
        hidden,
        options(
            &expected
                .replace("=R", "=stored:bucket_fdw_keys_1")
                .replace("= R", "= stored:bucket_fdw_keys_1")
        )
    );
    let references = InlineKeys::find(&hidden).unwrap().unwrap();
    assert_eq!(
        (references.server(), references.is_exposed()),
        (Some("bucket_fdw_keys_1"), false)
    );
    assert_eq!(
        (references.resolve(None), references.resolve(Some(&keys))),
        (None, Some(keys))
    );
}

#[test]
fn a_query_is_found_again_wherever_its_location_has_moved() {
    let written = options("location=https://h/a | https://h/a?x=1 | http://h/b%20c?y=\\|2");
    let stored = InlineKeys::find(&written).unwrap().unwrap().resolve(None);
    let hidden = InlineKeys::hide(&written, "bucket_fdw_keys_1").unwrap();
    let last = "http://h/b%20c?stored:bucket_fdw_keys_1/query_3";
    assert_eq!(
        hidden[0].1,
        format!("https://h/a | https://h/a?stored:bucket_fdw_keys_1/query_2 | {last}")
    );
    assert_eq!(
        (&*one(last).url_root, &*one(last).prefix),
        ("http://h/", "b c")
    );
    let moved = InlineKeys::find(&options(&format!("location={last}")))
        .unwrap()
        .unwrap();
    assert_eq!(
        moved.resolve(stored.as_ref()),
        Some(Credentials::from_iter([("query_1", "y=\\|2")]))
    );
}

const FRAGMENTS: &[&str] = &[
    "s3://",
    "cos://",
    "gsobs://",
    "b",
    "h.example",
    ".cos.",
    "cos.r.myqcloud.com",
    ".amazonaws.com",
    "/",
    "|",
    "\\",
    " ",
    "*",
    "é",
    "=",
    ":",
    "@",
    "@{",
    "}@",
    "dateformat(\"",
    "yyyy",
    "'",
    "\")",
    "\",-1,DAYS)",
    " region=",
    " https=",
    "[::1]",
    " secretId=HUSH",
    " secretKey=HUSH",
    " secretKy=HUSH",
    "secretKey=HUSH",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_location_is_refused_or_has_its_keys_hidden(
        start in select(&["", "s3://b/", "cos://h.example/b/"][..]),
        fragments in prop::collection::vec(select(FRAGMENTS), 0..8),
    ) {
        let written = [("location".to_owned(), start.to_owned() + &fragments.concat())];
        let shown = match validate(format::all(), Scope::Table, &written, true) {
            Ok(notices) => format!("{notices:?} {:?}", InlineKeys::hide(&written, "x").unwrap()),
            Err(error) => all_of(&error),
        };
        prop_assert!(!shown.contains("HUSH"), "{shown}");
    }
}
