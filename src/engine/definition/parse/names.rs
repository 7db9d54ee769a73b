//! SQL names inside option values.

/// Splits at `separator`, unquoting quoted names and folding the others to lower case.
/// `None` if a name is empty or a quote is misplaced.
pub fn split_names(text: &str, separator: char) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut rest = text;
    loop {
        let (name, after) = first_name(rest.trim_start(), separator)?;
        names.push(Some(name).filter(|name| !name.is_empty())?);
        match after.trim_start() {
            "" => return Some(names),
            more => rest = more.strip_prefix(separator)?,
        }
    }
}

fn first_name(text: &str, separator: char) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (name, rest) = text.split_at(text.find([separator, '"']).unwrap_or(text.len()));
        return Some((name.trim_end().to_ascii_lowercase(), rest));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        name.push_str(part);
        let Some(more) = after.strip_prefix('"') else {
            return Some((name, after));
        };
        name.push('"');
        rest = more;
    }
}

pub fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
