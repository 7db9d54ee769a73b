//! What Greenplum has or needs for its external tables, and bucket_fdw brings by itself.

use super::cursor::Cursor;
use super::distribution;
use super::lexer::{Kind, Lexer, Token};
use crate::Notice;

const EXTENSIONS: [&str; 4] = ["cos_ext", "gp_exttable_fdw", "gp_exttable_delimiter", "pxf"];
/// Those of its `s3` protocol and its fixed-width formatters.
const LIBRARIES: [&str; 2] = ["gps3ext", "fixedwidth"];
const FUNCTIONS: [&str; 4] = [
    "gp_read_error_log",
    "gp_truncate_error_log",
    "gp_read_persistent_error_log",
    "gp_truncate_persistent_error_log",
];
const VIEW: &str = "pg_exttable";
const SETTINGS: [&str; 2] = ["gp_reject_percent_threshold", "gp_initial_bad_row_limit"];
const NO_RIGHTS: &str =
    "A role needs USAGE on the foreign server, and a predefined role for files or commands.";

/// For a statement that has nothing to do here: its command tag, and what to tell the user.
pub fn skip(whole: Cursor) -> Option<(&'static str, Notice)> {
    let skipping = |tag: &'static str, what: &str, why: &str| {
        Some((
            tag,
            Notice::new(format!("skipping {tag}{what}")).with_detail(why),
        ))
    };
    let after = |words: &str| {
        let mut rest = whole;
        rest.eat(words).then_some(rest)
    };
    let extension_tags = [
        ("create extension", "CREATE EXTENSION"),
        ("drop extension", "DROP EXTENSION"),
        ("comment on extension", "COMMENT"),
    ];
    for (words, tag) in extension_tags {
        if let Some(mut rest) = after(words) {
            rest.eat_any(&["if not exists", "if exists"]);
            let name = rest
                .take(Token::name)
                .filter(|name| EXTENSIONS.contains(name) && !rest.sees_symbol(','))?;
            return skipping(tag, &format!(" {name}"), "bucket_fdw does its work.");
        }
    }
    let protocol_tags = [
        ("create protocol", "CREATE PROTOCOL"),
        ("create trusted protocol", "CREATE PROTOCOL"),
        ("alter protocol", "ALTER PROTOCOL"),
        ("drop protocol", "DROP PROTOCOL"),
    ];
    if let Some((_, tag)) = protocol_tags
        .into_iter()
        .find(|(words, _)| whole.sees(words))
    {
        return skipping(
            tag,
            "",
            "bucket_fdw has its protocols built in, and takes no others.",
        );
    }
    for (word, tag) in [("grant", "GRANT"), ("revoke", "REVOKE")] {
        if let Some(mut rest) = after(word) {
            rest.until(|rest| rest.sees("on"));
            // A table may be called protocol.
            let is_protocol = rest.eat("on protocol") && !rest.sees("to") && !rest.sees("from");
            rest.take(Token::name).filter(|_| is_protocol)?;
            return skipping(tag, " ON PROTOCOL", NO_RIGHTS);
        }
    }
    if let Some(mut rest) = after("create function").or_else(|| after("create or replace function"))
    {
        rest.until(|rest| rest.sees("as"));
        let library = rest
            .eat("as")
            .then(|| rest.string())??
            .strip_prefix("$libdir/")?;
        let library = library.trim_end_matches(".so");
        LIBRARIES.contains(&library).then_some(())?;
        return skipping(
            "CREATE FUNCTION",
            &format!(" from {library}"),
            "bucket_fdw does its work.",
        );
    }
    if whole.sees("set gp_default_storage_options") {
        return skipping(
            "SET",
            " gp_default_storage_options",
            "PostgreSQL keeps a table in its own heap.",
        );
    }
    distribution::skip_alteration(whole).map(|notice| ("ALTER TABLE", notice))
}

/// For a role's `CREATE` or `ALTER` with rights on external tables: the statement without them.
pub fn without_rights(mut cursor: Cursor) -> Option<(String, Notice)> {
    let start = cursor;
    (cursor.eat_any(&["create", "alter"]) && cursor.eat_any(&["role", "user", "group"]))
        .then_some(())?;
    cursor.skip();
    let mut parts = vec![start.up_to(&cursor).sql()];
    let mut has_rights = false;
    loop {
        parts.push(
            cursor
                .until(|rest| rest.sees("createexttable") || rest.sees("nocreateexttable"))
                .sql(),
        );
        if !cursor.skip() {
            break;
        }
        has_rights = true;
        if cursor.sees_symbol('(') {
            cursor.skip();
        }
    }
    parts.retain(|part| !part.is_empty());
    has_rights.then(|| {
        let notice =
            Notice::new("dropping CREATEEXTTABLE and NOCREATEEXTTABLE").with_detail(NO_RIGHTS);
        (parts.join(" "), notice)
    })
}

pub fn is_named(token: &Token) -> bool {
    matches!(&token.kind, Kind::Word(word)
        if word == VIEW || FUNCTIONS.iter().chain(&SETTINGS).any(|own| own == word))
}

/// `sql` with the names that Greenplum has in `pg_catalog` as they are here.
pub fn qualify(sql: &str, standard_conforming_strings: bool) -> String {
    let tokens = Vec::from_iter(Lexer::new(sql, standard_conforming_strings).map_while(Result::ok));
    let (mut qualified, mut copied) = (String::new(), 0);
    for (at, token) in tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| is_named(token))
    {
        let name = token.name().unwrap_or_default();
        let (before, start) = match &tokens[..at] {
            [before @ .., schema, dot] if dot.is_symbol('.') && schema.is("pg_catalog") => {
                (before, schema.span.start)
            }
            [.., dot] if dot.is_symbol('.') => continue,
            before => (before, token.span.start),
        };
        let follows = |words: &[&str]| {
            (before.last()).is_some_and(|last| words.iter().any(|word| last.is(word)))
        };
        let is_meant = if name == VIEW {
            start < token.span.start
                || follows(&["from", "join"])
                || before.len() == 1 && follows(&["table"])
                || before.last().is_some_and(|last| last.is_symbol(','))
        } else if SETTINGS.contains(&name) {
            follows(&["set", "local", "session", "reset", "show"])
        } else {
            !follows(&["function", "exists"])
                && tokens.get(at + 1).is_some_and(|next| next.is_symbol('('))
        };
        if is_meant {
            let own = if SETTINGS.contains(&name) {
                &name["gp_".len()..]
            } else {
                name
            };
            qualified += &format!("{}bucket_fdw.{own}", &sql[copied..start]);
            copied = token.span.end;
        }
    }
    qualified + &sql[copied..]
}
