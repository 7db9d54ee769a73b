//! Works out a table for typed files, from the columns of every sampled object.

use std::collections::HashSet;

use super::{AsText, Content, Survey};
use crate::format::Sampler;
use crate::format::draft::{Draft, Merged, TOO_PRECISE, check_width, nothing_to_describe};
use crate::store::source::{Access, Source};
use crate::{Error, Result, SqlState};

pub async fn describe(
    sampler: &Sampler,
    access: Access,
    survey: fn(Source) -> Result<Survey>,
    mut draft: Draft,
) -> Result<Draft> {
    let with_url = move |source: Source| Ok((source.object().url.clone(), survey(source)?));
    let mut surveys = sampler.read_each(access, with_url).await?;
    // For an empty result, writers leave out the columns, or keep those of an older schema.
    let has_rows = surveys.iter().any(|(_, survey)| survey.has_rows);
    surveys.retain(|(_, survey)| survey.has_rows == has_rows && !survey.columns.is_empty());
    let mut schemas = Vec::new();
    for (url, survey) in &surveys {
        let names = Vec::from_iter(survey.columns.iter().map(|column| column.name.as_str()));
        check_names(&names).map_err(|error| error.with_context(format!("object \"{url}\"")))?;
        schemas.push(names);
    }
    let merged = Merged::of(&schemas);
    check_width(merged.names.len())?;
    if merged.names.is_empty() {
        return Err(nothing_to_describe().with_detail("Its objects have no columns."));
    }
    let mut contents: Vec<Option<Content>> = vec![None; merged.names.len()];
    for ((_, survey), names) in surveys.iter().zip(&schemas) {
        for (column, place) in survey.columns.iter().zip(merged.places(names)) {
            let own = if has_rows {
                column.held.clone()
            } else {
                Some(column.declared.clone())
            };
            let so_far = &mut contents[place.expect("the merged names take every field")];
            *so_far = so_far.take().into_iter().chain(own).reduce(Content::widen);
        }
    }
    if let Some(odd) = merged.odd_one(&schemas) {
        draft.fill_missing_columns(
            &sampler.table,
            format!("One of them is \"{}\".", surveys[odd].0),
        );
    }
    for (name, content) in merged.names.iter().zip(contents) {
        let sql_type = content
            .as_ref()
            .map_or("text".to_owned(), Content::sql_type);
        // The option `name` cannot be empty, but outer spaces do not count in it.
        let column = draft.add_named_column(if name.is_empty() { " " } else { name }, &sql_type);
        column.note = match content.map(|content| content.as_text) {
            None => Some("kept as text: the sample holds only NULL in it"),
            Some(why) => why.map(explain),
        };
    }
    Ok(draft)
}

fn explain(why: AsText) -> &'static str {
    match why {
        AsText::Nanoseconds => TOO_PRECISE,
        AsText::MixedClocks => {
            "kept as text: its times have a zone in some objects, and none in others"
        }
        AsText::MixedTypes => "kept as text: the objects give it types that no other holds",
    }
}

fn check_names(names: &[&str]) -> Result<()> {
    let mut seen = HashSet::new();
    match names
        .iter()
        .find(|name| name.contains('\0') || !seen.insert(**name))
    {
        None => Ok(()),
        Some(name) => {
            let message = format!(
                "no name tells the file's column \"{:.100}\" from the others",
                name.replace('\0', "")
            );
            Err(Error::new(SqlState::AMBIGUOUS_COLUMN, message).with_hint(
                "A table without the option strict can read the others, and leaves it out.",
            ))
        }
    }
}
