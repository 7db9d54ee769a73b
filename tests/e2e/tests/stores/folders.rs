//! What a file system can hold and a bucket cannot: links, pipes and permissions.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::site::*;

on_stores! {
    a_link_must_stay_within_allowed_locations: Sftp File;
    a_link_doubles_no_row: Sftp File;
    what_cannot_be_read_is_never_passed_over: Sftp File;
    an_overwrite_keeps_permissions_and_follows_no_link: Sftp File;
}

fn a_link_must_stay_within_allowed_locations(t: &Site) {
    t.put("real/in/a.csv", "1\n");
    t.put("private/b.csv", "2\n");
    symlink("real", t.path("open")).unwrap();
    t.alter(&format!("ADD allowed_locations '{}open'", t.root));
    t.table("t", "id int", "open/in/**/*.csv", "");
    assert_eq!(t.lines("SELECT * FROM t"), ["1"]);
    for (name, target) in [("b.csv", "private/b.csv"), ("more", "private")] {
        let link = t.path("real/in").join(name);
        symlink(t.path(target), &link).unwrap();
        t.error("SELECT * FROM t")
            .is("42501")
            .has(name)
            .has("a link leads out of the server's allowed_locations");
        fs::remove_file(link).unwrap();
    }
    symlink(t.path("private"), t.path("real/out")).unwrap();
    t.table("through", "id int", "open/out/b.csv", "exact 'true'");
    t.table("w", "id int", "open/out/new/", "write_only 'true'");
    for sql in ["SELECT * FROM through", "INSERT INTO w VALUES (1)"] {
        t.error(sql).is("42501").has("a link leads out");
    }
    t.alter(&format!(
        "DROP allowed_locations, ADD writable_locations '{}open'",
        t.root
    ));
    t.error("INSERT INTO w VALUES (1)")
        .is("42501")
        .has("writable_locations");
    assert!(!t.path("private/new").exists());
}

fn a_link_doubles_no_row(t: &Site) {
    t.put("in/2025/a.csv", "1\n");
    t.put("elsewhere/b.csv", "2\n");
    for (name, target) in [
        ("latest.csv", "2025/a.csv"),
        ("current", "2025"),
        ("2025/up", ".."),
        ("b.csv", "../elsewhere/b.csv"),
    ] {
        symlink(target, t.path("in").join(name)).unwrap();
    }
    t.table("t", "id int", "in/", "");
    assert_eq!(t.lines("SELECT * FROM t ORDER BY 1"), ["1", "2"]);
    t.table("latest", "id int", "in/latest.csv", "");
    assert_eq!(t.lines("SELECT * FROM latest"), ["1"]);
}

fn what_cannot_be_read_is_never_passed_over(t: &Site) {
    for folder in ["pipe", "dangling", "name", "file", "folder", "folder/shut"] {
        t.put(&format!("{folder}/a.csv"), "1\n");
    }
    assert!(
        Command::new("mkfifo")
            .arg(t.path("pipe/b"))
            .status()
            .unwrap()
            .success()
    );
    symlink("nowhere/at/all", t.path("dangling/b")).unwrap();
    fs::write(t.path("name").join(OsStr::from_bytes(b"b\xff")), "2\n").unwrap();
    t.put("file/b", "2\n");
    for shut in ["file/b", "folder/shut"] {
        set_mode(&t.path(shut), 0);
    }
    for (folder, code, cause) in [
        ("pipe", "42809", "not a regular file"),
        ("dangling", "58P01", "leads nowhere"),
        ("name", "22021", "not valid UTF-8"),
        ("file", "42501", "permission denied"),
        ("folder", "42501", "permission denied"),
    ] {
        t.table(
            &format!("all_{folder}"),
            "id int",
            &format!("{folder}/"),
            "",
        );
        t.error(&format!("SELECT * FROM all_{folder}"))
            .is(code)
            .has(cause);
        t.table(
            &format!("some_{folder}"),
            "id int",
            &format!("{folder}/*.csv"),
            "",
        );
        assert_eq!(t.lines(&format!("SELECT * FROM some_{folder}")), ["1"]);
    }
    t.run("ALTER FOREIGN TABLE all_folder OPTIONS (ADD path_filter '^shut')");
    assert_eq!(t.lines("SELECT * FROM all_folder"), ["1"]);
    t.table("w", "id int", "folder/shut/", "write_only 'true'");
    t.error("INSERT INTO w VALUES (1)")
        .is("42501")
        .has("permission denied");
    set_mode(&t.path("folder/shut"), 0o777);
}

fn an_overwrite_keeps_permissions_and_follows_no_link(t: &Site) {
    t.put("out/a.csv", "1\n");
    set_mode(&t.path("out/a.csv"), 0o640);
    t.table(
        "one",
        "id int",
        "out/",
        "write_only 'true', write_mode 'overwrite', file_name 'a.csv'",
    );
    t.run("INSERT INTO one VALUES (2)");
    assert_eq!(
        t.path("out/a.csv").metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );

    t.put("archive/b.csv", "3\n");
    symlink("../archive", t.path("out/older")).unwrap();
    t.table(
        "w",
        "id int",
        "out/",
        "write_only 'true', write_mode 'overwrite'",
    );
    t.error("INSERT INTO w VALUES (4)")
        .is("42809")
        .has("through a link");
    assert_eq!(
        [t.get("archive/b.csv"), t.get("out/a.csv")],
        [b"3\n", b"2\n"]
    );
}
