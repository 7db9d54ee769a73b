//! Manifests and markers, on every store.

use serde_json::json;

use crate::site::*;

on_stores! {
    an_export_is_read_by_its_manifest: Azure Gcs Sftp File;
    a_marker_admits_its_folder: Azure Gcs Sftp File;
}

fn naming(url: &str) -> String {
    json!({"entries": [{"url": url}]}).to_string()
}

fn an_export_is_read_by_its_manifest(t: &Site) {
    let options = "format 'csv', manifest 'true'";
    t.table(
        "w",
        "id int",
        "d/",
        &format!("{options}, write_only 'true', write_mode 'overwrite'"),
    );
    t.table("r", "id int", "d/", options);
    t.run("INSERT INTO w VALUES (1)");
    t.run("INSERT INTO w VALUES (2), (3)");
    t.put("d/stray", "9\n");
    assert_eq!(t.lines("TABLE r"), ["2", "3"]);
}

fn a_marker_admits_its_folder(t: &Site) {
    for (key, content) in [("d/1/_SUCCESS", ""), ("d/1/x/a", "1\n"), ("d/2/b", "2\n")] {
        t.put(key, content);
    }
    t.table("r", "id int", "d/", "require_marker '_SUCCESS'");
    assert_eq!(t.lines("TABLE r"), ["1"]);
}

#[test]
fn a_remote_manifest_never_names_a_local_file() {
    let t = Site::new(Kind::File);
    t.put("in/a", "1\n");
    bucket_e2e::Fixture::put(&t, "m", naming(&t.location("in/a")));
    t.put("m", naming(&t.location("in/a")));
    t.run(&format!(
        "ALTER SERVER lake OPTIONS (allowed_locations 's3://$BUCKET/|{}')",
        t.root
    ));
    let define = |name, location: &str| {
        t.run(&format!("CREATE FOREIGN TABLE {name} (id int) SERVER lake OPTIONS (location '{location}', manifest_file 'true')"));
    };
    define("near", &t.location("m"));
    assert_eq!(t.lines("TABLE near"), ["1"]);
    define("far", "s3://$BUCKET/m");
    t.error("TABLE far").is("42501").has("It is a local file");
}

#[test]
fn a_web_servers_manifest_lends_its_signature_to_no_entry() {
    let t = Site::new(Kind::Http);
    t.put("in/a", "1\n");
    t.put("m", naming(&t.signed_url("in/a")));
    t.table("r", "id int", "m", "manifest_file 'true'");
    t.error("TABLE r").is("22P04").has("query").lacks(&t.secret);
    t.put("m", naming(&format!("{}in/a", t.root)));
    t.error("TABLE r").has("could not read").has("/in/a");
    t.error(&t.table_sql("s", "id int", "m", "require_marker '_SUCCESS'"))
        .has("does not apply");
}
