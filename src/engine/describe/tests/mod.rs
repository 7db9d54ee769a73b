//! A sample in memory in, a draft out.

mod lines;
mod locations;
mod values;

use super::*;
use crate::definition::FixedClock;
use crate::format::text::sample::Rest;

/// `given` is `name=value` pairs between spaces.
fn draft_of(samples: &[Sample], given: &str) -> Draft {
    let pairs = given.split_whitespace().filter_map(|it| it.split_once('='));
    let given = [("location", "s3://bucket/in/")].into_iter().chain(pairs);
    let given = Options::from_iter(given.map(|(name, value)| (name.into(), value.into())));
    let options = provisional_options(&given, &FixedClock(0)).unwrap();
    let table =
        TableDefinition::parse(format::all(), &options, Vec::new(), &FixedClock(0)).unwrap();
    let mut draft = Draft::new(given);
    let known = draft.is_given("format").then_some(table.format);
    known.inspect(|format| draft.set("format", format.name()));
    let descriptor = known.map_or_else(|| fitting(&table, samples, &draft), Descriptor::of);
    describe_text(descriptor, &table, samples, draft).unwrap()
}

fn sample(head: &str, rest: Rest) -> Sample {
    Sample {
        url: "s3://bucket/in/a".to_owned(),
        head: head.to_owned(),
        rest,
        codec: Codec::None,
    }
}

fn draft(texts: &[&str], given: &str) -> Draft {
    draft_of(
        &Vec::from_iter(texts.iter().map(|it| sample(it, Rest::Nothing))),
        given,
    )
}

/// The columns with their options but `name`, and the table's options after the location.
fn outline(draft: &Draft) -> String {
    let spell = |options: &[(String, String)]| {
        let shown = options
            .iter()
            .filter(|(name, value)| name != "name" && value != "csv");
        String::from_iter(shown.map(|(name, value)| format!(" {name}={value}")))
    };
    let column = |it: &DraftColumn| format!("{} {}{}", it.name, it.sql_type, spell(&it.options));
    let columns = Vec::from_iter(draft.columns.iter().map(column)).join(", ");
    format!("{columns};{}", spell(&draft.options[1..]))
}

/// `warned` has a part of each warning.
#[track_caller]
fn assert_draft(draft: &Draft, expected: &str, warned: &[&str]) {
    let warnings = Vec::from_iter(draft.warnings().into_iter().map(|it| it.message));
    assert_eq!(outline(draft), expected, "{warnings:#?}");
    let is_said = |part: &&str| warnings.iter().any(|it| it.contains(part));
    assert!(
        warnings.len() == warned.len() && warned.iter().all(is_said),
        "{warnings:#?}"
    );
}

#[track_caller]
fn check(text: &str, expected: &str, warned: &[&str]) {
    assert_draft(&draft(&[text], ""), expected, warned);
}

const NO_HEADER: &str = "no header was found";
const DOUBT: &str = "taken for a header";
const TITLE: &str = "taken for a title";
