//! Looks into the sampled archives, and narrows the table to the members that are data.

use std::sync::Arc;

use bytes::Bytes;

use super::{MAGIC_BYTES, objects};
use crate::Result;
use crate::definition::{Container, NameFilter, TableDefinition};
use crate::files::members::{may_have_members, unpacks};
use crate::format::Sampler;
use crate::format::archive::is_note;
use crate::format::content::Promise;
use crate::format::draft::Draft;
use crate::store::Object;

#[derive(Default)]
pub struct Survey {
    pub archives: Vec<Arc<Object>>,
    /// Those that the table is to read, as far as they were seen.
    pub members: Vec<Arc<Object>>,
    /// The start of the first of them, if the first object is an archive.
    pub head: Option<Bytes>,
}

/// `sampler` gives the means to read `chosen`, for the table that it is given.
pub async fn survey(
    table: &mut TableDefinition,
    chosen: &[Arc<Object>],
    sampler: impl Fn(&TableDefinition) -> Sampler,
    draft: &mut Draft,
) -> Result<Survey> {
    let mut survey = Survey::default();
    if !unpacks(table) {
        return Ok(survey);
    }
    let (mut open_table, mut heads) = (table.clone(), Vec::new());
    let is_chosen = draft.is_given("member_filter");
    if !is_chosen {
        open_table.selection.member_filter = vec![filter("*")];
    }
    let sampler = sampler(&open_table);
    for (place, object) in chosen.iter().enumerate() {
        // Of the rest, the first shows whether archives go by other names here.
        let is_doubtful = (place == 0 || !survey.archives.is_empty())
            && !matches!(Promise::of(&object.key), Some((Promise::Format(_), _)));
        if (is_doubtful || may_have_members(table, &object.key))
            && let Some(members) = sampler.members_of(object, MAGIC_BYTES).await?
        {
            survey.archives.push(object.clone());
            survey
                .members
                .extend(members.iter().map(|(member, _)| member.clone()));
            heads.extend(members.into_iter().filter(|_| place == 0));
        }
    }
    if !is_chosen && table.format.container != Container::Value {
        narrow(table, &mut survey.members, draft);
    }
    let is_kept = |member: &Arc<Object>| survey.members.iter().any(|it| Arc::ptr_eq(it, member));
    let first = heads.into_iter().find(|(member, _)| is_kept(member));
    survey.head = first.map(|(_, head)| head);
    Ok(survey)
}

fn narrow(table: &mut TableDefinition, members: &mut Vec<Arc<Object>>, draft: &mut Draft) {
    let notes = Vec::from_iter(members.extract_if(.., |member| is_note(&member.key)));
    let (mut patterns, other) = objects::keep_commonest_kind(table, members, draft);
    for note in &notes {
        let name = note.key.rsplit('/').next().unwrap_or_default();
        patterns.push(match name.rsplit_once('.') {
            Some((_, suffix)) if !suffix.eq_ignore_ascii_case("txt") => format!("^*.{suffix}"),
            _ => format!("^{name}"),
        });
    }
    let Some(example) = notes.first().or(other.as_ref()) else {
        return;
    };
    patterns.sort();
    patterns.dedup();
    table.selection.member_filter = patterns.iter().map(|it| filter(it)).collect();
    draft.set("member_filter", patterns.join(","));
    let detail = format!("One of them is \"{}\".", example.url);
    draft.note(
        "member_filter leaves out members of another kind",
        Some(detail),
    );
}

fn filter(pattern: &str) -> NameFilter {
    NameFilter {
        pattern: pattern.trim_start_matches('^').to_owned(),
        excludes: pattern.starts_with('^'),
    }
}
