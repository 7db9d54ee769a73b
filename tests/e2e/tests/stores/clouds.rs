//! The credentials of Azure and Google.

use bucket_e2e::*;
use bucket_rig::peers::{Azurite, Google, KeyPair, Reply, Web};

use crate::site::*;

fn round_trip(t: &Site) {
    t.table(
        "w",
        "id int",
        "out/",
        "write_only 'true', file_name 'a.csv', write_mode 'append'",
    );
    t.table("t", "id int", "out/", "");
    t.run("INSERT INTO w VALUES (1)");
    t.run("INSERT INTO w VALUES (2)");
    assert_eq!(t.lines("SELECT * FROM t"), ["1", "2"]);
}

#[test]
fn a_sas_token_and_a_data_lake_location_work() {
    let t = Site::new(Kind::Azure);
    t.map(&format!("sas_token '?{}'", AZURITE.sas_token));
    round_trip(&t);
    // The server's endpoint takes the requests.
    for (name, account) in [("own", Azurite::ACCOUNT), ("other", "other")] {
        t.run(&table_at(
            name,
            "id int",
            &format!("abfss://$BUCKET@{account}.dfs.core.windows.net/out/"),
            "",
        ));
    }
    assert_eq!(t.lines("SELECT * FROM own"), ["1", "2"]);
    t.error("SELECT * FROM other")
        .is("42501")
        .has("storage account \"other\"");
    t.run(&table_at(
        "missing",
        "id int",
        "az://missing/a.csv",
        "exact 'true', allow_empty 'true'",
    ));
    t.error("SELECT * FROM missing")
        .is("58P01")
        .has("ContainerNotFound")
        .lacks("sig=");
    t.alter("ADD server_side_encryption 'AES256'");
    t.error("INSERT INTO w VALUES (3)")
        .is("22023")
        .has("does not apply to az://");
}

#[test]
fn a_service_account_signs_its_own_tokens() {
    let t = Site::new(Kind::Gcs);
    let unasked = Web::start(|_| Reply::new(500, "")).unwrap();
    let url = format!("http://{}", unasked.host());
    let map = |key: &str| {
        let key = serde_json::json!({
            "client_email": "a@b.example", "private_key_id": "1", "private_key": key,
            "token_uri": url, "gcs_base_url": url, "disable_oauth": true,
        });
        t.map(&format!("service_account_key '{key}'"));
    };
    map(&KeyPair::new("rsa", "", &["-b", "2048", "-m", "PKCS8"])
        .unwrap()
        .private);
    round_trip(&t);
    assert!(unasked.asked().is_empty());
    let asked = t.google().web.asked();
    let conditions = Vec::from_iter(
        asked
            .iter()
            .filter_map(|ask| ask.header("x-goog-if-generation-match")),
    );
    assert_eq!(conditions, ["0", "1001"]);
    map("HUSH");
    t.error("SELECT * FROM t")
        .is("28000")
        .has("service_account_key")
        .lacks("HUSH");
}

#[test]
fn the_machines_identity_serves_only_a_server_that_is_meant_for_its_cloud() {
    let metadata = Web::start(|ask| match &*ask.path {
        "/azure" => Reply::new(
            200,
            r#"{"access_token": "azure-token", "expires_on": "32503680000"}"#,
        ),
        _ => Reply::new(
            200,
            format!(
                r#"{{"access_token": "{}", "expires_in": 3600}}"#,
                Google::TOKEN
            ),
        ),
    });
    let metadata = metadata.unwrap();
    let options = (ClusterOptions::default().env("GCE_METADATA_HOST", &metadata.host()))
        .env("GCE_METADATA_IP", &metadata.host())
        .env(
            "IDENTITY_ENDPOINT",
            &format!("http://{}/azure", metadata.host()),
        );
    let t = Site::on(
        Kind::Gcs,
        Setup::default().cluster(start_cluster(options)).start(),
    );
    t.map("instance_credentials 'true'");
    t.table("early", "id int", "out/", "");
    t.error("SELECT * FROM early")
        .is("42501")
        .has("allowed_locations");
    t.run(&table_at(
        "azure",
        "id int",
        "abfss://c@rig.dfs.core.windows.net/",
        "allow_empty 'true'",
    ));
    t.error("SELECT * FROM azure")
        .is("42501")
        .has("option account");
    assert!(metadata.asked().is_empty());

    t.alter(&format!("ADD allowed_locations '{}|az://c'", t.root));
    round_trip(&t);
    // Azurite takes tokens only over TLS.
    let store =
        Web::start(|_| Reply::new(200, "<EnumerationResults><Blobs/></EnumerationResults>"))
            .unwrap();
    t.alter(&format!(
        "SET endpoint 'http://{}', ADD account 'rig'",
        store.host()
    ));
    assert_eq!(t.value("SELECT count(*) FROM azure"), "0");
    assert_eq!(
        store.asked()[0].header("authorization"),
        Some("Bearer azure-token")
    );
    assert_eq!(metadata.asked().len(), 2);
}

#[test]
fn of_two_writers_of_one_blob_the_second_fails() {
    let t = Site::new(Kind::Azure);
    // The other writer comes after the look at the name.
    let store = Web::start(|ask| match (&*ask.method, ask.header("if-none-match")) {
        ("HEAD", _) => Reply::new(404, ""),
        (_, Some("*")) => Reply::new(409, "").header("x-ms-error-code", "BlobAlreadyExists"),
        _ => Reply::new(201, ""),
    });
    t.alter(&format!("SET endpoint 'http://{}'", store.unwrap().host()));
    t.table(
        "w",
        "v text",
        "out/",
        "write_only 'true', file_name 'a.csv'",
    );
    for bytes in [1, 2 << 20] {
        t.error(&format!("INSERT INTO w VALUES (repeat('x', {bytes}))"))
            .is("58P02");
    }
}
