//! DWS's `CREATE SERVER`, whose options hold the keys for all who may use it.

use super::DWS_SERVER_TYPE;
use super::cursor::Cursor;
use super::lexer::Token;
use super::literal::quote;
use super::option_list::OptionList;
use crate::{Error, Result};

const KEYS: [&str; 3] = ["access_key", "secret_access_key", "security_token"];

/// From after `CREATE SERVER`. For one of DWS's: its name, and the statements that make it here.
pub fn create<'a>(mut cursor: Cursor<'a>) -> Result<Option<(&'a str, String)>> {
    let start = cursor;
    let Some(name) = cursor.take(Token::name) else {
        return Ok(None);
    };
    let name_sql = start.up_to(&cursor).sql();
    cursor.until(|rest| rest.sees("foreign data wrapper"));
    cursor.eat("foreign data wrapper");
    let Some(wrapper @ ("dfs_fdw" | "hdfs_fdw" | "dist_fdw")) = cursor.take(Token::name) else {
        return Ok(None);
    };
    let mut options = match cursor.eat("options") {
        true => OptionList::parse(&mut cursor)?,
        false => OptionList::default(),
    };
    cursor.expect_end("OPTIONS")?;
    let kind = options.remove("type");
    let is_obs =
        kind.is_some_and(|kind| kind.text().is_some_and(|it| it.eq_ignore_ascii_case("obs")));
    match wrapper {
        // PostgreSQL has a wrapper of that name too.
        "hdfs_fdw" if !is_obs => return Ok(None),
        "dfs_fdw" if !is_obs => {
            return Err(start.locate(
                Error::unsupported("only a dfs_fdw server of type 'obs' is supported").with_hint(
                    "Copy the files to object storage, or mount them and use file:// locations.",
                ),
            ));
        }
        _ => {}
    }
    let keys = KEYS
        .iter()
        .filter_map(|&key| Some((key.to_owned(), options.remove(key)?)));
    let keys = OptionList(keys.collect());
    let mut sql = format!(
        "CREATE SERVER {name_sql} TYPE {} FOREIGN DATA WRAPPER bucket_fdw{}",
        quote(DWS_SERVER_TYPE),
        options.sql(" ")
    );
    if !keys.0.is_empty() {
        sql += &format!(
            ";\nCREATE USER MAPPING FOR PUBLIC SERVER {name_sql}{}",
            keys.sql(" ")
        );
    }
    Ok(Some((name, sql)))
}

/// From after `DROP SERVER`. There its keys go with it, with no `CASCADE`.
pub fn drop(mut cursor: Cursor, is_dws: impl Fn(&str) -> bool) -> Option<String> {
    let whole = cursor.sql();
    cursor.eat("if exists");
    let mut sql = String::new();
    while !cursor.is_empty() {
        let mut item = cursor.until(|rest| rest.sees_symbol(','));
        let start = item;
        if is_dws(item.take(Token::name)?) {
            sql += &format!(
                "DROP USER MAPPING IF EXISTS FOR PUBLIC SERVER {};\n",
                start.up_to(&item).sql()
            );
        }
        cursor.eat_symbol(',');
    }
    (!sql.is_empty()).then(|| format!("{sql}DROP SERVER {whole}"))
}
