//! A role without the right reads no file, runs no command and reaches no host, by any route.

use bucket_e2e::*;
use bucket_rig::folders::write_readable;
use bucket_rig::peers::Gpfdist;

use crate::{fixture, open_folder, table_sql};

/// Every use of the tables `t` and `w`, whoever makes it, is denied with `text`.
fn assert_unusable(t: &Fixture, owner: &Session, text: &str) {
    t.run(
        "CREATE OR REPLACE VIEW v AS TABLE t; CREATE OR REPLACE VIEW vw AS TABLE w;
         CREATE OR REPLACE FUNCTION f() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT count(*) FROM t';
         GRANT ALL ON v, vw TO PUBLIC",
    );
    for session in [&**t, owner] {
        for sql in [
            "TABLE t",
            "TABLE v",
            "SELECT f()",
            "INSERT INTO w VALUES (1)",
            "INSERT INTO vw VALUES (1)",
        ] {
            session.error(sql).is("42501").has(text);
        }
    }
}

/// As the upgrade from 0.1.0, which let any role create them, or a superuser's restore leaves them.
fn plant(t: &Fixture, owner: &Session, source: (&str, &str)) {
    t.run(&table_sql("t (id int)", source, "format 'csv'"));
    t.run(&table_sql(
        "w (id int)",
        source,
        "format 'csv', write_only 'true'",
    ));
    t.run(&format!(
        "ALTER TABLE t OWNER TO {0}; ALTER TABLE w OWNER TO {0}",
        owner.user()
    ));
}

#[test]
fn a_command_needs_the_role_of_its_definer_and_its_owner() {
    let (t, ran) = (fixture(), open_folder().join("ran"));
    let (user, role) = (t.role("user"), "pg_execute_server_program");
    let command = format!("cat >{}", ran.display());
    user.run(&table_sql("other (id int)", ("location", "s3://b/"), ""));
    let create = table_sql("own (id int)", ("command", &command), "");
    for sql in [
        create.clone(),
        create.replace("(command", "(\"COMMAND\""),
        format!(
            "SET check_function_bodies = off; {}",
            create.replace("')", "', strange '1')")
        ),
        format!("ALTER TABLE other OPTIONS (DROP location, ADD command '{command}')"),
        format!(
            "SELECT bucket_fdw.execute($$CREATE EXTERNAL WEB TABLE own (a int) EXECUTE '{command}' FORMAT 'TEXT'$$, 'etl')"
        ),
    ] {
        user.error(&sql).is("42501").has(role);
    }
    for function in ["preview('etl', 's3://b/'", "describe('etl', 's3://b/', 't'"] {
        user.error(&format!(
            "SELECT bucket_fdw.{function}, '{{\"command\": \"{command}\"}}')"
        ))
        .has("command");
    }

    plant(&t, &user, ("command", &command));
    assert_unusable(&t, &user, role);
    let restored = Setup::default().without_extension().start();
    restored.psql(t.pg_dump(&[]));
    assert_unusable(&restored, &restored.connect_as(user.user()), role);
    user.error("ALTER TABLE t OPTIONS (SET command 'true')")
        .is("42501");
    user.error(&format!("ALTER TABLE t OWNER TO {}", t.user()))
        .is("42501");

    t.run(&format!("GRANT {role} TO {}", user.user()));
    user.run("BEGIN; INSERT INTO w VALUES (1)");
    t.run(&format!("REVOKE {role} FROM {}", user.user()));
    user.error("COMMIT").is("42501");
    assert!(!ran.exists());
    t.run(&format!("GRANT {role} TO {}", user.user()));
    user.run("INSERT INTO w VALUES (1)");
    assert!(ran.exists());
    t.run("ALTER SERVER etl OPTIONS (allowed_locations 's3://b/')");
    assert_unusable(&t, &user, "allowed_locations");
}

#[test]
fn gpfdists_host_must_be_allowed_unless_a_superuser_owns_the_table() {
    let (t, server, other) = (
        fixture(),
        Gpfdist::start().unwrap(),
        Gpfdist::start().unwrap(),
    );
    let (user, host) = (t.role("user"), server.host());
    plant(&t, &user, ("location", &format!("gpfdist://{host}/in/a")));
    assert_unusable(&t, &user, "allowed_hosts");
    assert_eq!((server.reads(), server.text("in/a")), (0, None));

    t.run(&format!(
        "ALTER SERVER etl OPTIONS (allowed_hosts '{host}')"
    ));
    user.run("INSERT INTO w VALUES (1)");
    assert_eq!(user.value("TABLE t"), "1");
    let point_at = |rest: &str| {
        for table in ["t", "w"] {
            user.run(&format!(
                "ALTER TABLE {table} OPTIONS (SET location 'gpfdist://{host}/in/a{rest}')"
            ));
        }
    };
    point_at(&format!("|gpfdist://{}/a", other.host()));
    assert_unusable(&t, &user, "allowed_hosts");
    t.run(&format!(
        "ALTER SERVER etl OPTIONS (allowed_locations 'gpfdist://{host}/in/')"
    ));
    point_at(&format!("|gpfdist://{host}/secret"));
    assert_unusable(&t, &user, "allowed_locations");
    user.run(&format!(
        "ALTER TABLE t OPTIONS (SET location 'gpfdist://{host}/in/a%20secret')"
    ));
    user.error("TABLE t").is("42501");
    assert_eq!(
        (server.reads(), other.reads(), other.text("a")),
        (1, 0, None)
    );
}

#[test]
fn pxfs_server_needs_the_owners_usage() {
    let t = fixture();
    let user = t.lake_user("user");
    plant(
        &t,
        &user,
        ("location", "pxf://$BUCKET/a?PROFILE=s3:csv&SERVER=lake"),
    );
    user.run("INSERT INTO w VALUES (1)");
    assert_eq!(user.value("TABLE t"), "1");
    t.run(&format!(
        "REVOKE USAGE ON FOREIGN SERVER lake FROM {}",
        user.user()
    ));
    assert_unusable(&t, &user, "foreign server lake");
}

#[test]
fn files_behind_pxf_and_gds_need_the_roles() {
    let folder = open_folder();
    write_readable(&folder.join("a"), "1\n").unwrap();
    let folder = folder.display();
    let pxf = format!("pxf://{folder}?PROFILE=file:csv");
    for location in [&pxf, "gsfs://127.0.0.1:1/"] {
        let t = fixture();
        let user = t.role("user");
        t.run(&format!(
            "ALTER SERVER etl OPTIONS (gds_root 'file://{folder}')"
        ));
        user.error(&table_sql("t (id int)", ("location", location), ""))
            .is("42501");
        plant(&t, &user, ("location", location));
        assert_unusable(&t, &user, "_server_files");
        let list = format!("SELECT count(*) FROM bucket_fdw.list('etl', '{location}')");
        user.error(&list).is("42501");
        t.run(&format!("GRANT pg_read_server_files TO {}", user.user()));
        assert_eq!([user.value("TABLE t"), user.value(&list)], ["1", "1"]);
        user.error("INSERT INTO w VALUES (1)")
            .has("pg_write_server_files");
    }
    let t = fixture();
    let user = t.role("user");

    // A server's owner must not choose the files that another's table reads.
    t.run(&table_sql(
        "t (id int)",
        ("location", "gsfs://127.0.0.1:1/a"),
        "",
    ));
    t.run(&format!("ALTER SERVER etl OWNER TO {}", user.user()));
    user.run(&format!(
        "ALTER SERVER etl OPTIONS (gds_root 'file://{folder}')"
    ));
    t.error("TABLE t").is("42501").has(user.user());
}
