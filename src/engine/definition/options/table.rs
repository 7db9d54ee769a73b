//! Every option: its spellings, its values, and where it is set. Each format lists those that apply
//! only to some.

use super::spec::Kind::{self, *};
use super::spec::{Keywords, Scope, Spec};

const CODECS: Keywords = &[
    &["auto"],
    &["none"],
    &["gzip"],
    &["deflate", "zlib"],
    &["bzip2"],
    &["zstd"],
    &["xz"],
    &["lz4"],
    &["hadoop-lz4"],
    &["snappy", "framing-snappy"],
    &["hadoop-snappy"],
];
const WRITE_MODES: Keywords = &[
    &["append"],
    &["rename"],
    &["error", "nonConflict"],
    &["ignore"],
    &["overwrite", "override"],
];
const LOG_MODES: Keywords = &[
    &["enable", "t", "true", "on"],
    &["persistently", "p"],
    &["disable", "f", "false", "off"],
];
const METAS: Keywords = &[
    &["key"],
    &["bucket"],
    &["etag"],
    &["size"],
    &["last_modified"],
    &["line"],
];
const LIMIT_TYPES: Keywords = &[&["rows", "r"], &["percentage", "percent", "p"]];
const ENCRYPTIONS: Keywords = &[&["AES256"], &["aws:kms", "kms"]];
const DATE_ORDERS: Keywords = &[&["MDY"], &["DMY"], &["YMD"]];
const ALIGNMENTS: Keywords = &[&["align_left"], &["align_right"]];
const OFF: Keywords = &[&["off"]];
const COUNT: Kind = Integer(0, i32::MAX as i64);

const fn server(name: &'static str, kind: Kind) -> Spec {
    Spec::new(&[Scope::Server], name, kind)
}

const fn mapping(name: &'static str, kind: Kind) -> Spec {
    Spec::new(&[Scope::UserMapping], name, kind)
}

const fn key(name: &'static str) -> Spec {
    Spec::new(&[Scope::UserMapping, Scope::Table], name, Secret)
}

const fn table(name: &'static str, kind: Kind) -> Spec {
    Spec::new(&[Scope::Table], name, kind)
}

const fn column(name: &'static str, kind: Kind) -> Spec {
    Spec::new(&[Scope::Column], name, kind)
}

const fn server_or_table(name: &'static str, kind: Kind) -> Spec {
    Spec::new(&[Scope::Server, Scope::Table], name, kind)
}

const fn template(name: &'static str) -> Spec {
    Spec::new(&[Scope::Table, Scope::Column], name, Text).read()
}

pub static OPTIONS: &[Spec] = &[
    server("endpoint", Text).aka(&["address"]),
    server_or_table("region", Text),
    server("appid", Text),
    server("account", Text),
    server("host_key", Text),
    server("url_style", Keyword(&[&["path"], &["virtual"]])),
    server_or_table("encrypt", Bool).aka(&["https"]),
    server("ca_file", Text),
    server("allowed_locations", Text),
    server("writable_locations", Text),
    server("allowed_hosts", Text),
    server("gds_root", Text),
    server("stall_timeout", Duration),
    server("max_retries", Integer(0, 100)),
    server("server_side_encryption", Keyword(ENCRYPTIONS)),
    server("kms_key_id", Text),
    server("proxy", Text),
    server("requester_pays", Bool),
    server("sts_endpoint", Text),
    server("catalog_url", Text),
    server("warehouse", Text),
    server("oauth_url", Text),
    server("oauth_scope", Text),
    // Credentials
    key("access_key").aka(&["secretId", "access_key_id"]),
    key("secret_access_key").aka(&["secretKey"]),
    key("security_token").aka(&["session_token"]),
    mapping("account_key", Secret),
    mapping("sas_token", Secret),
    mapping("service_account_key", Secret),
    mapping("user", Text),
    mapping("password", Secret),
    mapping("private_key", Secret),
    mapping("client_cert", Text),
    mapping("client_key", Secret),
    mapping("anonymous", Bool),
    mapping("instance_credentials", Bool),
    mapping("role_arn", Text),
    mapping("external_id", Secret),
    mapping("catalog_token", Secret),
    mapping("client_id", Text),
    mapping("client_secret", Secret),
    // Objects
    table("location", Text).aka(&["location_uris", "foldername"]),
    table("command", Text),
    table("write_only", Bool).aka(&["is_writable"]),
    table("format", Format).aka(&["format_type"]),
    table("compression", Keyword(CODECS)).aka(&["compressType"]),
    table("chunksize", Integer(8, 512)).read(),
    table("exact", Bool).read(),
    table("include_hidden", Bool).read(),
    table("allow_empty", Bool).read(),
    table("ignore_table_log", Bool).read(),
    table("manifest", Bool),
    table("manifest_file", Bool).read(),
    table("require_marker", Text).read(),
    table("path_filter", Text).read(),
    table("file_filter", Text).read(),
    table("member_filter", Text).read(),
    table("shard", Text).read(),
    table("totalrows", Integer(0, i64::MAX)).read(),
    table("execute_on", Text),
    table("table_name", Text).read(),
    table("version", Integer(i64::MIN, i64::MAX)).read(),
    table("as_of", Text).read(),
    table("guess_version", Bool).read(),
    // Formats
    table("delimiter", Characters(OFF)).aka(&["entry_delim"]),
    table("null", Text),
    table("empty_as_null", Bool),
    table("quote", Characters(OFF)),
    table("escape", Characters(OFF)),
    table("noescaping", Bool),
    table("escape_any", Bool).read(),
    table(
        "stray_quotes",
        Keyword(&[&["reject"], &["drop"], &["keep"]]),
    )
    .read(),
    table("eol", Characters(&[])).aka(&["newline", "line_delim"]),
    table("header", BoolOr(&[&["match"], &["by_name"]])),
    table("trim", Bool).read(),
    table("skip_lines", COUNT).read(),
    table("skip_footer", Integer(0, 10_000)).read(),
    table("footer", Text).read(),
    table("encoding", Encoding),
    table("bom", Bool),
    table("fill_missing_fields", Bool).read(),
    table("ignore_extra_data", Bool).read(),
    table("trailing_delimiter", Bool).read(),
    table("strict", Bool).read(),
    table("force_not_null", Text).read(),
    table("force_null", Text).read(),
    table("compatible_illegal_chars", Bool).read(),
    Spec::new(
        &[Scope::Server, Scope::Table, Scope::Column],
        "date_order",
        Keyword(DATE_ORDERS),
    )
    .read(),
    template("date_format"),
    template("time_format"),
    template("timestamp_format"),
    template("smalldatetime_format"),
    table("decimal_separator", Characters(&[])).read(),
    table("thousands_separator", Characters(&[])).read(),
    table("width_unit", Keyword(&[&["bytes"], &["chars"]])),
    table("preserve_blanks", Bool),
    table("fix", Integer(1, 1 << 30)).read(),
    table("out_fix_alignment", Keyword(ALIGNMENTS)).write(),
    table("formatter", Text),
    table("field_order", Text),
    table("force_mapping", Bool).read(),
    table("records", Text).read(),
    table("sheet", Text).read(),
    table("first_column", Text).read(),
    // Bad rows
    table("reject_limit", Text).read(),
    table("reject_limit_type", Keyword(LIMIT_TYPES)).read(),
    table("log_into", Text).aka(&["error_table"]).read(),
    table("log_errors", Keyword(LOG_MODES)).read(),
    table("error_log_persistent", Bool).read(),
    // Exports
    table("write_mode", Keyword(WRITE_MODES))
        .aka(&["writeMode"])
        .write(),
    table("fileName", Text)
        .aka(&["out_filename_prefix"])
        .write(),
    table("file_name", Text).write(),
    table("max_file_size", Size).write(),
    table("compression_level", Integer(0, 22)).write(),
    table("force_quote", Text).write(),
    table("fileheader", Text).write(),
    table("storage_class", Text).write(),
    // Columns
    column("name", Text),
    column("meta", Keyword(METAS)),
    column("partition", Bool),
    column("unique", Bool),
    column("force_not_null", Bool).read(),
    column("force_null", Bool).read(),
    column("force_quote", Bool).write(),
    column("as_text", Bool).write(),
    column("hex", Bool),
    column("smalldatetime", Bool),
    column("position", Text),
    column("width", Integer(1, 1 << 30)),
    column("path", Text).read(),
];

pub fn find(scope: Scope, name: &str) -> Option<&'static Spec> {
    in_scope(scope).find(|spec| spec.is_called(name))
}

/// By its own name.
pub fn is_option(name: &str) -> bool {
    OPTIONS.iter().any(|spec| spec.name == name)
}

pub fn is_location(name: &str) -> bool {
    find(Scope::Table, name).is_some_and(|spec| spec.name == "location")
}

/// The value of one table option, under any of its spellings, with the others left unchecked.
pub fn table_option<'a>(options: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let spec = find(Scope::Table, name)?;
    let (_, value) = options.iter().find(|(given, _)| spec.is_called(given))?;
    Some(value)
}

pub fn in_scope(scope: Scope) -> impl Iterator<Item = &'static Spec> {
    OPTIONS
        .iter()
        .filter(move |spec| spec.scopes.contains(&scope))
}

/// The candidate that `word` most likely misspells.
pub fn closest(word: &str, candidates: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let word = bare(word);
    candidates
        .map(|candidate| (distance(&word, &bare(candidate)), candidate))
        .filter(|&(edits, _)| edits <= 4 && edits <= word.len() / 2)
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, candidate)| candidate)
}

/// Whether a value under this name is best kept out of sight: the name is a key's, or close to one.
pub fn looks_secret(name: &str) -> bool {
    let name = bare(name);
    // Most words of a long script are too short to be worth comparing.
    if name.len() < "secret".len() {
        return false;
    }
    let mut keys = OPTIONS.iter().filter(|spec| spec.kind == Secret);
    ["secret", "accesskey", "password"]
        .iter()
        .any(|part| name.contains(part))
        || keys.any(|spec| spec.spellings().any(|own| distance(&name, &bare(own)) <= 2))
}

/// Without the case and punctuation in which spellings of one name differ.
fn bare(name: &str) -> String {
    let letters = name.chars().filter(char::is_ascii_alphanumeric);
    letters.take(64).map(|c| c.to_ascii_lowercase()).collect()
}

fn distance(left: &str, right: &str) -> usize {
    strsim::osa_distance(left, right)
}
