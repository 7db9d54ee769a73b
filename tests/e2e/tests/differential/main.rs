//! Seeded comparisons of scans with `COPY FROM`, which keep the fast paths honest.

mod aggregates;
mod conditions;
mod nested;
mod records;
mod spellings;
mod values;
