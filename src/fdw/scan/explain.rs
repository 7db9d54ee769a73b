//! What `EXPLAIN` shows of a scan.

use bucket_engine::definition::{RejectLimit, TableDefinition, catalog_name};

use crate::fdw::read::Counts;
use crate::pg::callbacks::scan::Explain;

/// `skipping` names the columns whose conditions skip objects.
pub fn plan(output: &Explain, table: &TableDefinition, skipping: &[&str]) {
    let urls: Vec<String> = (table.locations.iter())
        .map(|location| {
            format!(
                "{}{}",
                location.url_root,
                location.glob.as_ref().unwrap_or(&location.prefix)
            )
        })
        .collect();
    match &table.lake.name[..] {
        [] => output.text(c"Location", &urls.join(" | ")),
        name => output.text(c"Table", &catalog_name(name)),
    }
    output.text(c"Format", table.format.name());
    if let Some(limit) = table.rejects.limit {
        let limit = match limit {
            RejectLimit::Unlimited => "unlimited".to_owned(),
            RejectLimit::Allow(count) => count.to_string(),
            RejectLimit::Rows(count) => format!("{count} rows"),
            RejectLimit::Percentage(percent) => format!("{percent} percent"),
        };
        output.text(c"Reject Limit", &limit);
    }
    if !skipping.is_empty() {
        output.text(c"Skips Objects By", &skipping.join(", "));
    }
}

/// Totals over all loops.
pub fn counts(output: &Explain, counts: &Counts, is_aggregated: bool) {
    output.number(c"Objects Read", counts.objects_read);
    output.number(c"Objects Skipped", counts.objects_skipped);
    output.number(c"Bytes Fetched", counts.storage.bytes);
    output.number(c"Requests", counts.storage.requests);
    output.number(c"Retries", counts.storage.retries);
    output.number(c"Rows Rejected", counts.rows_rejected);
    output.number(c"Rows Removed While Decoding", counts.rows_removed);
    if is_aggregated {
        output.number(c"Rows Aggregated While Decoding", counts.rows_aggregated);
    }
}
