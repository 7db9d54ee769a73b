//! Locations that name PXF, GDS or a segment's host, and reach the files directly.

use std::fs;

use bucket_e2e::*;
use bucket_rig::folders::write_readable;
use bucket_rig::peers::{Reply, Web};

use crate::{fixture, open_folder, table_sql};

fn execute(t: &Session, script: &str) {
    t.run(&format!("SELECT bucket_fdw.execute($x${script}$x$, 'etl')"));
}

#[test]
fn pxf_reads_a_whole_name_through_the_server_that_it_names() {
    let t = fixture();
    t.put("t1/a.csv", "title\n1,a\n");
    t.put("t1/deep/b.csv.gz", gzip("title\n2,b\n"));
    t.put("t10/a.csv", "title\n3,c\n");
    for (name, path, expected) in [
        ("folder", "t1", &["1|a", "2|b"][..]),
        ("file", "t1/a.csv", &["1|a"]),
        ("glob", "t*0", &["3|c"]),
        ("missing", "t", &[]),
    ] {
        execute(&t, &format!(
            "CREATE EXTERNAL TABLE {name} (id int, v text)
             LOCATION ('pxf://$BUCKET/{path}?PROFILE=S3:Text&SERVER=LAKE&skip_header_count=1&IGNORE_MISSING_PATH=true')
             FORMAT 'CSV'"
        ));
        assert_eq!(t.lines(&format!("TABLE {name}")), expected);
    }
    t.run("ALTER SERVER lake OPTIONS (allowed_locations 'other')");
    t.error("TABLE folder").is("42501").has("allowed_locations");
    t.run("ALTER SERVER lake RENAME TO pond");
    t.error("TABLE folder").is("42704").has("\"lake\"");
}

#[test]
fn pxfs_own_formats_go_both_ways() {
    let t = fixture();
    for format in ["parquet", "orc", "json"] {
        let location = format!(
            "pxf://$BUCKET/{format}?PROFILE=s3:{format}&SERVER=lake&COMPRESSION_CODEC=uncompressed"
        );
        execute(
            &t,
            &format!(
                "CREATE WRITABLE EXTERNAL TABLE w_{format} (id int, v text) LOCATION ('{location}')
               FORMAT 'CUSTOM' (FORMATTER='pxfwritable_export');
             CREATE EXTERNAL TABLE t_{format} (id int, v text) LOCATION ('{location}')
               FORMAT 'CUSTOM' (FORMATTER='pxfwritable_import')"
            ),
        );
        t.run(&format!("INSERT INTO w_{format} VALUES (1, 'a')"));
        assert!(t.keys(&format!("{format}/"))[0].ends_with(format));
        assert_eq!(t.lines(&format!("TABLE t_{format}")), ["1|a"]);
    }
    t.put("nested", r#"{"user": {"id": 7}, "tags": ["x", "y"]}"#);
    execute(
        &t,
        r#"CREATE EXTERNAL TABLE nested ("user.id" int, "tags[1]" text)
           LOCATION ('pxf://$BUCKET/nested?PROFILE=s3:json&SERVER=lake') FORMAT 'CUSTOM' (FORMATTER='pxfwritable_import')"#,
    );
    assert_eq!(t.lines("TABLE nested"), ["7|y"]);
}

#[test]
fn other_profiles_say_what_serves_and_hide_their_passwords() {
    let t = fixture();
    for (name, query, text) in [
        (
            "sequence",
            "PROFILE=s3:SequenceFile",
            "parquet, orc and avro",
        ),
        ("hive", "PROFILE=Hive", "hdfs_fdw"),
        ("selecting", "PROFILE=s3:csv&S3_SELECT=ON", "S3_SELECT"),
        (
            "jdbc",
            "PROFILE=Jdbc&USER=u&PASS=hush1&DB_URL=jdbc:x://h/d;password=hush2",
            "postgres_fdw",
        ),
    ] {
        let location = format!("pxf://b/a?{query}");
        let options = "format 'custom', formatter 'pxfwritable_import'";
        t.run(&table_sql(
            &format!("{name} (id int)"),
            ("location_uris", &location),
            options,
        ));
        t.notice(text);
        t.error(&format!("TABLE {name}"))
            .is("0A000")
            .has(text)
            .lacks("hush");
    }
    let restored = Setup::default().without_extension().start();
    restored.psql(t.pg_dump(&[]));
    for t in [&t, &restored] {
        assert!(
            !t.lines("SELECT ftoptions FROM pg_foreign_table")
                .concat()
                .contains("hush")
        );
        let stored = t.lines("SELECT umoptions FROM pg_user_mapping").concat();
        assert!(stored.contains("hush1") && stored.contains("hush2"));
    }
    let script = "CREATE EXTERNAL TABLE j (a int) LOCATION ('pxf://a?PROFILE=jdbc&PASS=hush1') FORMAT 'TEXT'";
    assert!(
        !t.lines(&format!("SELECT bucket_fdw.translate($${script}$$)"))
            .concat()
            .contains("hush")
    );
}

#[test]
fn pxf_takes_the_locations_own_keys() {
    let t = fixture();
    t.put("a", "1\n");
    t.run("DROP USER MAPPING FOR CURRENT_USER SERVER lake");
    let location =
        "pxf://$BUCKET/a?PROFILE=s3:text&SERVER=lake&accesskey=$ACCESS_KEY&secretkey=$SECRET_KEY";
    t.run(&table_sql("t (id int)", ("location", location), ""));
    assert_eq!(t.value("TABLE t"), "1");
    assert!(
        !t.value("SELECT ftoptions FROM pg_foreign_table")
            .contains(SECRET_KEY)
    );
}

#[test]
fn gsfs_is_a_folder_of_any_store() {
    let (t, folder) = (fixture(), open_folder());
    let both = "gsfs://127.0.0.1:1/day/*|gsfs://127.0.0.1:2/day/*";
    for (name, location, options) in [
        ("t", both, "format 'csv'"),
        (
            "w",
            "gsfs://127.0.0.1:1/day|gsfs://127.0.0.1:2/day",
            "format 'csv', write_only 'true'",
        ),
    ] {
        let sql = table_sql(&format!("{name} (id int)"), ("location", location), options);
        t.run(&sql.replace("SERVER etl", "SERVER lake"));
    }
    t.error("TABLE t").is("0A000").has("gds_root");
    for root in [
        "s3://b/*",
        "http://127.0.0.1:1/a",
        "s3://a/|s3://b/",
        "/data",
    ] {
        t.error(&format!("ALTER SERVER lake OPTIONS (gds_root '{root}')"))
            .has("gds_root");
    }
    t.run("ALTER SERVER lake OPTIONS (gds_root 's3://$BUCKET/gds'); INSERT INTO w VALUES (1)");
    assert_eq!(
        (t.keys("gds/day/").len(), t.value("TABLE t")),
        (1, "1".into())
    );
    t.run(&format!(
        "ALTER SERVER lake OPTIONS (SET gds_root 'file://{}/'); INSERT INTO w VALUES (2)",
        folder.display()
    ));
    assert_eq!(fs::read_dir(folder.join("day")).unwrap().count(), 1);
    assert_eq!(t.value("TABLE t"), "2");
}

#[test]
fn greenplums_files_and_urls_are_read_as_it_spells_them() {
    let (t, folder) = (fixture(), open_folder());
    write_readable(&folder.join("a.csv"), "id,v\n1,a\n").unwrap();
    write_readable(&folder.join("b.csv"), "id,v\n2,b\nx,c\n").unwrap();
    let web = Web::start(|_| Reply::new(200, "id,v\n3,c\n")).unwrap();
    let (folder, host) = (folder.display(), format!("127.0.0.1:{}", web.port));
    t.run(&format!(
        "SELECT bucket_fdw.create_vendor_servers();
         ALTER SERVER gp_exttable_server OPTIONS (allowed_hosts '{host}');
         SELECT bucket_fdw.execute($$CREATE EXTERNAL WEB TABLE web (id int, v text)
           LOCATION ('http://{host}/a.csv', 'http://{host}/b.csv') FORMAT 'CSV' (HEADER)$$);
         CREATE FOREIGN TABLE files (id int, v text) SERVER gp_exttable_server OPTIONS (
           format 'csv', delimiter ',', \"null\" '', escape '\"', quote '\"', header 'true',
           location_uris 'file://seg1{folder}/a*|file://seg2:5432{folder}/b.csv', execute_on 'ALL_SEGMENTS',
           reject_limit '5', reject_limit_type 'rows', log_errors 'enable', encoding 'UTF8', is_writable 'false')"
    ));
    assert_eq!(t.lines("TABLE files"), ["1|a", "2|b"]);
    assert_eq!(t.lines("TABLE web"), ["3|c", "3|c"]);
}
