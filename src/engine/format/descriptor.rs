//! All that there is to know of one format. No field has a default, so none can be forgotten.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::draft::Draft;
use super::lake::Log;
use super::read::Splitter;
use super::text::Sample;
use super::write::{WritePlan, Writer};
use super::{DESCRIPTORS, ReadPlan, Sampler};
use crate::Result;
use crate::definition::{Format, TableDefinition};
use crate::files::{Files, Narrowing};
use crate::store::Account;
use crate::store::source::{Access, Source};

type Open = fn(&Arc<ReadPlan>, Source) -> Result<Box<dyn Splitter>>;

pub struct Descriptor {
    /// Its names and options.
    pub format: Format,
    pub magic: Option<Magic>,
    /// An object with one of these is not read in the default format.
    pub suffixes: &'static [&'static str],
    /// Others that its objects often have.
    pub likely_suffixes: &'static [&'static str],
    /// Which objects a table reads: [`Files::of`], unless the format keeps a list of its own.
    pub files: fn(&Account, &TableDefinition, Narrowing) -> Result<Files>,
    /// What to fetch of each object before it is opened.
    pub access: fn(&ReadPlan) -> Access,
    pub open: Open,
    pub kept_as: KeptAs,
    /// Present if it lists the option `write_only`.
    pub export: Option<Export>,
    pub describer: Describer,
}

/// The format in which a bad row's record stands in the error table, and is replayed.
pub enum KeptAs {
    Itself,
    Other(&'static Descriptor),
    Nothing,
}

/// How to tell a format's objects by their first bytes.
pub struct Magic {
    /// Completes "The object is …".
    pub noun: &'static str,
    /// Must be false for any text, though that may start with the same letters.
    pub matches: fn(head: &[u8]) -> bool,
}

pub struct Export {
    pub writer: fn(&WritePlan) -> Result<Arc<dyn Writer>>,
    /// For the names that an export makes up, without the dot or a codec's suffix.
    pub suffix: fn(&TableDefinition) -> &'static str,
}

/// Adds to a draft the columns and options under which a sample reads.
pub enum Describer {
    /// Works from the objects' text, on a helper thread.
    Text {
        /// Whether to take the samples for this format, if the caller named none.
        fits: fn(&TableDefinition, &[Sample], &Draft) -> bool,
        describe: fn(&TableDefinition, &[Sample], &mut Draft) -> Result<()>,
    },
    /// Reads the objects itself. It is polled on the backend's thread.
    Objects(fn(&Sampler, Draft) -> LocalBoxFuture<'_, Result<Draft>>),
    /// Asks the table's log.
    Log(&'static Log),
}

impl Descriptor {
    pub fn of(format: &Format) -> &'static Self {
        let found = DESCRIPTORS.iter().find(|it| it.format == *format);
        found.expect("every format is registered")
    }

    pub fn log(&self) -> Option<&'static Log> {
        match self.describer {
            Describer::Log(log) => Some(log),
            Describer::Text { .. } | Describer::Objects(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_keyword_or_suffix_means_two_formats() {
        let (mut keywords, mut suffixes) = (HashSet::new(), HashSet::new());
        for it in DESCRIPTORS {
            for keyword in it.format.keywords.concat() {
                assert!(keywords.insert(keyword), "{keyword}");
            }
            for suffix in it.suffixes.iter().chain(it.likely_suffixes) {
                assert!(suffixes.insert(suffix), "{suffix}");
            }
        }
    }

    #[test]
    fn a_format_has_a_writer_if_its_tables_may_be_write_only() {
        for Descriptor { format, export, .. } in DESCRIPTORS {
            assert_eq!(format.lists("write_only"), export.is_some(), "{format:?}");
        }
    }
}
