//! An import and an export in each warehouse's own syntax.

use super::*;

fn warehouse(setup: Setup) -> Fixture {
    let t = setup.without_server().start();
    t.run("SELECT bucket_fdw.create_vendor_servers('$ENDPOINT')");
    t
}

fn only_object(t: &Fixture, prefix: &str) -> Vec<u8> {
    let keys = t.keys(prefix);
    assert_eq!(keys.len(), 1, "{keys:?}");
    t.get(&keys[0])
}

#[test]
fn dws() {
    let t = warehouse(Setup::default());
    t.put(
        "input/product.0",
        "1,2024-01-31 10:20:30.7,chair,surplus\nx,,\n",
    );
    t.put("input/product.1", "2\n");
    let tags = t.lines(&execute_sql(
        "CREATE TABLE product (id integer NOT NULL, added timestamp(0), name varchar(20)) DISTRIBUTE BY HASH (id);
         DROP FOREIGN TABLE IF EXISTS product_ext;
         CREATE FOREIGN TABLE product_ext (id integer NOT NULL PRIMARY KEY NOT ENFORCED, added smalldatetime, name varchar(20))
         SERVER gsmpp_server
         OPTIONS (LOCATION 'obs://$BUCKET/input/product.0 | gsobs://obs.example.com/$BUCKET/input/product.1', FORMAT 'CSV',
                  DELIMITER ',', ENCODING 'utf8', HEADER 'false', ACCESS_KEY '$ACCESS_KEY', SECRET_ACCESS_KEY '$SECRET_KEY',
                  FILL_MISSING_FIELDS 'true', IGNORE_EXTRA_DATA 'true', CHUNKSIZE '64')
         READ ONLY LOG INTO product_err PER NODE REJECT LIMIT 'unlimited';
         INSERT INTO product SELECT * FROM product_ext;
         CREATE FOREIGN TABLE product_out (LIKE product) SERVER gsmpp_server
         OPTIONS (location 'obs://$BUCKET/output', format 'text', delimiter '|', null '',
                  access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY') WRITE ONLY;
         INSERT INTO product_out SELECT * FROM product ORDER BY id",
    ));
    let create = "CREATE FOREIGN TABLE";
    assert_eq!(
        tags,
        [
            "CREATE TABLE",
            "DROP FOREIGN TABLE",
            create,
            "INSERT 0 2",
            create,
            "INSERT 0 2"
        ]
    );
    assert_eq!(
        t.value("SELECT rownum, rawrecord FROM product_err"),
        "2|x,,"
    );
    assert_eq!(
        only_object(&t, "output/"),
        b"1|2024-01-31 10:21:00|chair\n2||\n"
    );
}

#[test]
fn greenplum() {
    let t = warehouse(Setup::default());
    t.put("in/a.txt", "id|name\n1|a\\b\nx|c\n2|-\n");
    t.run(&execute_sql(
        "CREATE USER MAPPING FOR CURRENT_USER SERVER gp_exttable_server
           OPTIONS (access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY');
         CREATE READABLE EXTERNAL TABLE ext (id int, name text)
           LOCATION ('s3://s3-us-west-2.amazonaws.com/$BUCKET/in/ config=/home/gpadmin/s3.conf')
           FORMAT 'TEXT' (HEADER DELIMITER AS '|' NULL '-' ESCAPE 'OFF') ENCODING 'UTF8'
           LOG ERRORS SEGMENT REJECT LIMIT 2 ROWS;
         CREATE WRITABLE EXTERNAL TABLE unload (LIKE ext)
           LOCATION ('s3://s3.example.com/$BUCKET/out/ region=us-east-1')
           FORMAT 'CSV' (FORCE QUOTE name) DISTRIBUTED BY (id);
         INSERT INTO unload SELECT * FROM ext",
    ));
    t.notice("configuration file is not read")
        .has("user mapping");
    assert_eq!(
        t.value("SELECT linenum, rawdata FROM bucket_fdw.gp_read_error_log('ext')"),
        "3|x|c"
    );
    assert_eq!(only_object(&t, "out/"), b"1,\"a\\b\"\n2,\n");
    t.run(&execute_sql("DROP EXTERNAL TABLE ext, unload"));
    assert_eq!(t.value("SELECT count(*) FROM pg_foreign_table"), "0");
}

#[test]
fn tencent() {
    let t = warehouse(Setup::default());
    let bucket = format!("{}-1250000000", t.bucket());
    t.store().create_bucket(&bucket).unwrap();
    t.store()
        .put(&bucket, "in/a", gzip("1,one\nx,two\n").into())
        .unwrap();
    t.run("ALTER SERVER gp_exttable_server OPTIONS (appid '1250000000')");
    t.run(&execute_sql(
        "CREATE EXTENSION IF NOT EXISTS cos_ext SCHEMA public;
         CREATE READABLE EXTERNAL TABLE cos_in (c1 int, c2 text)
           LOCATION ('cos://cos.ap-guangzhou.myqcloud.com/$BUCKET/in/ secretKey=$SECRET_KEY secretId=$ACCESS_KEY compressType=gzip')
           FORMAT 'csv' LOG ERRORS INTO cos_err SEGMENT REJECT LIMIT 10;
         CREATE WRITABLE EXTERNAL TABLE cos_out (LIKE cos_in)
           LOCATION ('cos://$BUCKET-1250000000.cos.ap-guangzhou.myqcloud.com/out/ secretId=$ACCESS_KEY secretKey=$SECRET_KEY
                      compressType=gzip https=false')
           FORMAT 'csv' DISTRIBUTED RANDOMLY;
         INSERT INTO cos_out SELECT * FROM cos_in",
    ));
    t.notice("skipping CREATE EXTENSION cos_ext");
    assert_eq!(t.value("SELECT rawrecord FROM cos_err"), "x,two");
    let keys = t.store().list(&bucket, "out/").unwrap();
    assert_eq!(
        gunzip(t.store().get(&bucket, &keys[0]).unwrap().unwrap()),
        b"1,one\n"
    );
}

#[test]
fn a_latin1_database_takes_options_that_are_not_ascii() {
    let t = warehouse(Setup::default().encoding("LATIN1"));
    t.put("données/a", b"1\xA7n\xE9ant\n2\xA7\xE9t\xE9\nx\xA7\n");
    t.run(&execute_sql(
        "CREATE EXTERNAL TABLE été (\"clé\" int, nom text)
           LOCATION ('cos://cos.r.myqcloud.com/$BUCKET/données/ secretId=$ACCESS_KEY secretKey=$SECRET_KEY')
           FORMAT 'text' (DELIMITER E'\\xA7' NULL 'néant') LOG ERRORS INTO rejetés SEGMENT REJECT LIMIT 5;
         CREATE FOREIGN TABLE copié (LIKE été) SERVER gsmpp_server OPTIONS (location 'obs://$BUCKET/à', delimiter '§',
           access_key '$ACCESS_KEY', secret_access_key '$SECRET_KEY') WRITE ONLY;
         INSERT INTO copié (\"clé\", nom) TABLE été",
    ));
    assert_eq!(only_object(&t, "à/"), b"1\xA7\\N\n2\xA7\xE9t\xE9\n");
    assert_eq!(t.value("SELECT rawrecord FROM rejetés"), "x§");
    let options = t.value("SELECT ftoptions FROM pg_foreign_table WHERE ftrelid = 'été'::regclass");
    assert!(
        options.contains("delimiter=§,null=néant") && options.contains("encoding=LATIN1"),
        "{options}"
    );
    t.error("ALTER FOREIGN TABLE été OPTIONS (délimiter ',')")
        .is("HV00D")
        .has("\"délimiter\"");
}
