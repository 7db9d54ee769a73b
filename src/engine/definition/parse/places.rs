//! Where a column's value lies in a record: a fixed position, or a JSON path.

use crate::Result;
use crate::definition::options::invalid_value;
use crate::definition::{PathStep, Position};

/// No record is longer.
pub const MAX_POSITION: usize = 1 << 30;
const MAX_PATH_STEPS: usize = 100;

pub fn position(text: &str) -> Result<Position> {
    let parse = || {
        let (offset, length) = text
            .trim()
            .strip_prefix('(')?
            .strip_suffix(')')?
            .split_once(',')?;
        let number = |text: &str| {
            text.trim()
                .parse()
                .ok()
                .filter(|&n: &usize| n <= MAX_POSITION)
        };
        Some(Position {
            offset: number(offset)?,
            length: number(length)?,
        })
    };
    parse().ok_or_else(|| {
        invalid_value(
            "position",
            text,
            "The value must be (offset,length), with offsets counted from 0.",
        )
    })
}

/// `a.b[0]`, perhaps after `$`; a key that holds `.` or `[` goes in double quotes.
pub fn json_path(option: &str, text: &str) -> Result<Vec<PathStep>> {
    let parse = || {
        let rooted = text
            .strip_prefix('$')
            .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        let dotted = match rooted {
            Some(rest) => rest.to_owned(),
            None if text.starts_with('[') => text.to_owned(),
            None => format!(".{text}"),
        };
        let (mut rest, mut steps) = (dotted.as_str(), Vec::new());
        while !rest.is_empty() && steps.len() < MAX_PATH_STEPS {
            let (step, after) = path_step(rest)?;
            steps.push(step);
            rest = after;
        }
        rest.is_empty().then_some(steps)
    };
    parse().ok_or_else(|| {
        invalid_value(
            option,
            text,
            "The value must be a path such as a.b[0], or $ for the whole record.",
        )
    })
}

fn path_step(text: &str) -> Option<(PathStep, &str)> {
    if let Some(rest) = text.strip_prefix('[') {
        let (index, after) = rest.split_once(']')?;
        return Some((PathStep::Index(index.trim().parse().ok()?), after));
    }
    let rest = text.strip_prefix('.')?;
    let (key, after) = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => Some(rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())))
            .filter(|(key, _)| !key.is_empty())?,
    };
    Some((PathStep::Key(key.to_owned()), after))
}
