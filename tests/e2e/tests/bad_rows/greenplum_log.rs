//! `log_errors`, and the four functions of Greenplum's log.

use bucket_e2e::*;

use crate::with_table;

const NORMAL: &str =
    "format 'csv', reject_limit '3', reject_limit_type 'rows', log_errors 'enable'";
const PERSISTENT: &str =
    "format 'csv', reject_limit '3', reject_limit_type 'rows', log_errors 'persistently'";
const READ: &str = "SELECT linenum FROM bucket_fdw.gp_read_error_log('t')";
const READ_PERSISTENT: &str = "SELECT linenum FROM bucket_fdw.gp_read_persistent_error_log('t')";

#[test]
fn it_has_greenplums_columns() {
    let t = with_table("1\n\"x\n\u{1b}\"\n", NORMAL);
    t.put("in/b.csv", b"\xff\n");
    let began = t.value("SELECT statement_timestamp() FROM t");
    let (a, b) = (t.url("in/a.csv"), t.url("in/b.csv"));
    assert_eq!(
        t.lines(
            "SELECT cmdtime, relname, filename, linenum, bytenum, errmsg, rawdata, rawbytes
                 FROM bucket_fdw.gp_read_error_log('public.T')"
        ),
        [
            format!(
                "{began}|t|{a}|2|NULL|invalid input syntax for type integer: \"x\n\u{1b}\", column id|\"x\n\u{1b}\"|NULL"
            ),
            format!(
                "{began}|t|{b}|1|NULL|invalid byte sequence for encoding \"UTF8\": 0xff|\\xff|\\xff"
            ),
        ]
    );
    t.error("SELECT bucket_fdw.gp_read_error_log('nothing')")
        .is("42P01");
    t.error("SELECT bucket_fdw.gp_read_error_log('a b')")
        .is("42602");
}

#[test]
fn it_survives_any_rollback_and_grows_until_truncated() {
    let t = with_table("x\n1\n", NORMAL);
    t.run("BEGIN READ ONLY; TABLE t; ROLLBACK");
    t.error("SELECT 1 / (id - 1) FROM t").is("22012");
    t.put("in/a.csv", "1\nx\ny\nz\nw\n");
    t.error("TABLE t").has("reject limit");
    assert_eq!(t.lines(READ), ["1", "1", "2", "3", "4"]);
    assert_eq!(t.lines(READ_PERSISTENT).len(), 0);
    assert_eq!(t.value("SELECT bucket_fdw.gp_truncate_error_log('t')"), "t");
    assert_eq!(t.lines(READ).len(), 0);
}

#[test]
fn the_normal_log_follows_a_rename_and_goes_with_its_table() {
    let t = with_table("x\n", NORMAL);
    t.run("TABLE t");
    t.run("BEGIN; DROP FOREIGN TABLE t; ROLLBACK");
    t.run("BEGIN; SAVEPOINT s; DROP FOREIGN TABLE t; ROLLBACK TO s; ALTER TABLE t RENAME TO u; COMMIT");
    assert_eq!(
        t.value("SELECT relname FROM bucket_fdw.gp_read_error_log('u')"),
        "t"
    );
    let files = "SELECT count(*) FROM pg_database, pg_ls_dir('bucket_fdw/error_log/' || oid) WHERE datname = current_database()";
    assert_eq!(t.value(files), "1");
    t.run("DROP SERVER lake CASCADE");
    assert_eq!(t.value(files), "0");
}

#[test]
fn the_persistent_log_stays_with_the_name() {
    let t = with_table("x\n", PERSISTENT);
    t.run("TABLE t");
    t.run("DROP FOREIGN TABLE t");
    assert_eq!(t.lines(READ_PERSISTENT), ["1"]);
    t.table("t", "id int", "in/", PERSISTENT);
    t.run("TABLE t; SELECT bucket_fdw.gp_truncate_error_log('*')");
    assert_eq!(t.lines(READ_PERSISTENT), ["1", "1"]);
    t.run("SELECT bucket_fdw.gp_truncate_persistent_error_log('*')");
    assert_eq!(t.lines(READ_PERSISTENT).len(), 0);
}

#[test]
fn sessions_that_log_at_once_lose_nothing() {
    let t = with_table(
        &"x\n".repeat(5000),
        "reject_limit 'unlimited', log_errors 'enable'",
    );
    let running: Vec<_> = (0..4).map(|_| t.connect().start("TABLE t")).collect();
    running
        .into_iter()
        .for_each(|scan| assert_eq!(scan.rows().len(), 0));
    assert_eq!(
        t.value(&format!(
            "SELECT count(*), count(DISTINCT linenum) FROM ({READ}) l"
        )),
        "20000|5000"
    );
}

#[test]
fn an_entry_that_a_crash_cut_off_spoils_no_other() {
    let t = with_table("x\ny\n", NORMAL);
    t.run("TABLE t");
    let path = t.value("SELECT format('bucket_fdw/error_log/%s/%s', oid, 't'::regclass::oid) FROM pg_database WHERE datname = current_database()");
    let file = std::fs::File::options()
        .write(true)
        .open(t.cluster().data_folder().join(path))
        .unwrap();
    file.set_len(file.metadata().unwrap().len() - 10).unwrap();
    t.run("TABLE t");
    assert_eq!(t.lines(READ), ["1", "1", "2"]);
    t.notice("damaged");
}

#[test]
fn an_entry_of_a_later_format_is_refused() {
    let t = with_table("x\n", NORMAL);
    t.run("TABLE t");
    let path = t.value("SELECT format('bucket_fdw/error_log/%s/%s', oid, 't'::regclass::oid) FROM pg_database WHERE datname = current_database()");
    let mut log = std::fs::read(t.cluster().data_folder().join(&path)).unwrap();
    assert_eq!(log[..4], *b"\n\x1bv1");
    log[3] = b'2';
    t.cluster().write_file(&path, &log).unwrap();
    t.error(READ).is("0A000").has("version 2");
}

#[test]
fn the_logs_of_a_dropped_database_are_removed_and_never_anothers() {
    let t = Setup::default()
        .cluster(start_cluster(ClusterOptions::default()))
        .start();
    t.put("in/a.csv", "x\n");
    t.table("t", "id int", "in/", PERSISTENT);
    t.table("u", "id int", "in/", NORMAL);
    t.table("plain", "id int", "in/", "format 'csv', reject_limit '1'");
    let create = format!(
        "CREATE DATABASE short OID 900000 STRATEGY file_copy;\n\\connect short\n{}RESET search_path;",
        String::from_utf8(t.pg_dump(&[])).unwrap()
    );
    let count =
        format!("\\pset tuples_only\nSELECT 'logged', count(*) FROM ({READ_PERSISTENT}) l;");
    let logged = |script: String, rows: u32| {
        let printed = t.psql(format!("{script}\n{count}"));
        let last = printed.split_whitespace().last();
        assert_eq!(last, Some(rows.to_string().as_str()));
    };
    logged(format!("{create} TABLE t; TABLE u;"), 1);
    logged(format!("DROP DATABASE short; {create}"), 0);
    logged("\\connect short\nTABLE t; TABLE u;".to_owned(), 1);

    t.run("DROP DATABASE short");
    t.connect().run("TABLE plain");
    let files = bucket_rig::folders::files_below(&t.cluster().data_folder().join("bucket_fdw"));
    assert!(files.is_empty(), "{files:?}");
}

#[test]
fn reading_needs_select_and_truncating_needs_truncate() {
    for (options, kind) in [(NORMAL, ""), (PERSISTENT, "persistent_")] {
        let t = with_table("x\n", options);
        let user = t.role("user");
        let read = format!("SELECT linenum FROM bucket_fdw.gp_read_{kind}error_log('t')");
        let truncate =
            |what: &str| format!("SELECT bucket_fdw.gp_truncate_{kind}error_log('{what}')");
        t.run("TABLE t; GRANT SELECT (id) ON t TO PUBLIC");
        user.error(&read).is("42501");
        t.run("GRANT SELECT ON t TO PUBLIC");
        assert_eq!(user.lines(&read), ["1"]);
        for what in ["t", "*", "*.*"] {
            user.error(&truncate(what)).is("42501");
        }
        t.run("GRANT TRUNCATE ON t TO PUBLIC");
        assert_eq!(user.value(&truncate("t")), "t");
        t.run(&format!(
            "TABLE t; ALTER DATABASE {} OWNER TO {}",
            t.database(),
            user.user()
        ));
        user.error(&truncate("*.*")).is("42501");
        assert_eq!(user.value(&truncate("*")), "t");
        assert_eq!(user.lines(&read).len(), 0);
    }
}

#[test]
fn the_log_of_a_dropped_table_is_for_the_schemas_owner() {
    let t = with_table("x\n", PERSISTENT);
    t.run("TABLE t; DROP FOREIGN TABLE t");
    let user = t.role("user");
    user.error(READ_PERSISTENT).is("42501");
    t.run(&format!("ALTER SCHEMA public OWNER TO {}", user.user()));
    assert_eq!(user.lines(READ_PERSISTENT), ["1"]);
}

#[test]
fn a_superuser_truncates_the_logs_of_all_databases() {
    let cluster = start_cluster(ClusterOptions::default());
    let [t, other] = [(); 2].map(|()| Setup::default().cluster(cluster.clone()).start());
    t.put("in/a.csv", "x\n");
    t.table("t", "id int", "in/", NORMAL);
    t.run("TABLE t");
    other.run("SELECT bucket_fdw.gp_truncate_error_log('*')");
    assert_eq!(t.lines(READ), ["1"]);
    other.run("SELECT bucket_fdw.gp_truncate_error_log('*.*')");
    assert_eq!(t.lines(READ).len(), 0);
}
