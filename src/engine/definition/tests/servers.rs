//! The options of servers and user mappings.

use std::time::Duration;

use super::*;

fn server(text: &str) -> ServerDefinition {
    ServerDefinition::parse(&options(text)).unwrap()
}

#[test]
fn server_options_are_typed() {
    let parsed =
        server("ADDRESS=HTTPS://Store.example:9000/s3/; stall_timeout=500ms; kms_key_id=alias/k");
    let endpoint = parsed.endpoint.unwrap();
    assert_eq!(
        (endpoint.https, &*endpoint.authority, &*endpoint.path),
        (Some(true), "store.example:9000", "/s3")
    );
    assert_eq!(parsed.stall_timeout, Duration::from_millis(500));
    assert_eq!(
        parsed.server_side_encryption,
        Some(ServerSideEncryption::Kms {
            key_id: Some("alias/k".into())
        })
    );
    assert_eq!(server("endpoint=[::1]:9000").endpoint.unwrap().https, None);
    assert_eq!(
        server("stall_timeout=2").stall_timeout,
        Duration::from_secs(2)
    );

    let allowed = server("allowed_locations=s3://a | b/x | obs://c/y/z/")
        .allowed_locations
        .unwrap();
    let allowed: Vec<_> = allowed
        .iter()
        .map(|own| (&*own.bucket.as_s3().unwrap().name, &*own.folder))
        .collect();
    assert_eq!(allowed, [("a", ""), ("b", "x/"), ("c", "y/z/")]);
}

#[test]
fn the_validator_refuses_without_repeating_a_secret() {
    let cases = [
        (Scope::Wrapper, "region=a", "Set it on the server"),
        (
            Scope::Server,
            "secret_access_key=HUSH",
            "Set it on the user mapping",
        ),
        (
            Scope::Server,
            "endpoint=https://user:HUSH@h.example",
            "no user name",
        ),
        (Scope::Server, "endpoint=ftp://h.example", "https://"),
        (Scope::Server, "endpoint=h.example:0", "host[:port]"),
        (
            Scope::Server,
            "region=a.example/#",
            "letters, digits and hyphens",
        ),
        (Scope::Server, "appid=x", "a number"),
        (Scope::Server, "account=AccountKey=HUSH", "small letters"),
        (
            Scope::Server,
            "host_key=-----BEGIN PRIVATE KEY----- HUSH",
            "public key",
        ),
        (
            Scope::Server,
            "allowed_locations=https://h/a?HUSH",
            "no parameters",
        ),
        (Scope::UserMapping, "account_key=HUSH!", "Base64"),
        (
            Scope::UserMapping,
            "sas_token=https://h/c?sig=HUSH",
            "query string",
        ),
        (
            Scope::UserMapping,
            "account_key=HUSH; sas_token=sig=HUSH",
            "together",
        ),
        (
            Scope::UserMapping,
            "service_account_key=/HUSH.json",
            "not a path",
        ),
        (
            Scope::UserMapping,
            "user=u; private_key=/HUSH",
            "not a path",
        ),
        (Scope::UserMapping, "password=HUSH", "together with"),
        (Scope::Table, "location=sftp://u:HUSH@h/a", "no user name"),
        (Scope::Table, "location=https://u:HUSH@h/a", "no user name"),
        (Scope::Table, "location=https://h/a%2F..%2Fb?HUSH", "hides"),
        (
            Scope::Table,
            "location=https://h/a?HUSH@{x}@",
            "invalid macro",
        ),
        (
            Scope::Table,
            "location=https://h/a?HUSH|https://h/a?HUSH",
            "given twice",
        ),
        (
            Scope::Table,
            "location=https://h/a?HUSH; write_only=on",
            "cannot be written",
        ),
        (Scope::Table, "location=az://c/a?sv=1&sig=HUSH", "sas_token"),
        (
            Scope::Table,
            "location=abfss://c@a.example/HUSH",
            "not that of an Azure",
        ),
        (
            Scope::Table,
            "location=az://c/; access_key=a; secretKey=HUSH",
            "does not apply to az://",
        ),
        (
            Scope::Table,
            "location=gs://b/; region=r",
            "does not apply to gs://",
        ),
        (Scope::Table, "location=file:///a/../HUSH", "takes no"),
        (Scope::Table, "location=file://HUSH", "no absolute path"),
        (Scope::Server, "stall_timeout=0", "a time"),
        (Scope::Server, "allowed_locations=s3://a/*", "no globs"),
        (Scope::Server, "allowed_locations=", "no bucket"),
        (
            Scope::Server,
            "writable_locations=s3://a/*",
            "\"writable_locations\" takes no globs",
        ),
        (
            Scope::Server,
            "allowed_hosts=a.example; endpoint=b.example",
            "together",
        ),
        (
            Scope::Server,
            "server_side_encryption=aes256; kms_key_id=k",
            "aws:kms",
        ),
        (Scope::Server, "ca_file=/etc/ca.pem", "only a superuser"),
        (
            Scope::UserMapping,
            "instance_credentials=true",
            "only a superuser",
        ),
        (
            Scope::UserMapping,
            "secret_acces_key=HUSH",
            "Perhaps you meant",
        ),
        (
            Scope::UserMapping,
            "secret_access_key=HUSH",
            "must both be given",
        ),
        (
            Scope::UserMapping,
            "access_key=HUSH\n; secret_access_key=HUSH",
            "line break",
        ),
        (
            Scope::UserMapping,
            "access_key=a; secretKey=HUSH; secret_access_key=HUSH2",
            "disagree",
        ),
        (
            Scope::UserMapping,
            "anonymous=true; access_key=a; secretKey=HUSH",
            "together",
        ),
    ];
    for (scope, text, expected) in cases {
        let result = validate(format::all(), scope, &options(text), false);
        assert_refused(result.clone(), expected, text);
        assert!(!all_of(&result.unwrap_err()).contains("HUSH"), "{text}");
    }
}

#[test]
fn tls_is_turned_off_only_by_whoever_owns_the_keys() {
    let check = |of_server: &str, of_table: &str, has_own_keys| {
        let table =
            TableDefinition::parse(format::all(), &options(of_table), Vec::new(), &NOW).unwrap();
        let warning = server(of_server).check_tls(&table, has_own_keys);
        warning
            .map(|warning| warning.is_some())
            .map_err(|error| error.sqlstate.0)
    };
    let (off, on) = (
        "location=s3://b; encrypt=off",
        "location=s3://b; encrypt=on",
    );
    assert_eq!(check("", off, false), Err(*b"42501"));
    assert_eq!(
        check(
            "endpoint=h.example",
            "location=cos://cos.r.myqcloud.com/b https=false",
            false
        ),
        Err(*b"42501")
    );
    assert_eq!(check("", off, true), Ok(false));
    assert_eq!(check("encrypt=off", off, false), Ok(false));
    assert_eq!(check("endpoint=http://h.example", off, false), Ok(false));
    assert_eq!(check("endpoint=http://h.example", on, false), Ok(true));
    assert_eq!(
        check("endpoint=http://h.example", "location=s3://b", false),
        Ok(false)
    );
}
