//! A random call of `load()`, and the objects of one night.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Insert,
    Merge,
    Update,
    Ignore,
    Replace,
}

pub struct Call {
    pub mode: Mode,
    pub rejects: bool,
    /// The bad rows that an object may have, if one with more is skipped.
    pub allowance: Option<u32>,
    pub by_latest: bool,
    pub updates_all: bool,
    repeats_keys: bool,
    /// Of a hundred rows.
    dirt: u32,
}

impl Call {
    pub fn random(rng: &mut Rng, mode: Mode) -> Self {
        let (rejects, repeats_keys) = (rng.u32(..4) > 0, rng.bool());
        let updates = matches!(mode, Mode::Merge | Mode::Update);
        let may_skip = rejects && mode != Mode::Replace;
        Self {
            mode,
            rejects,
            allowance: (may_skip && rng.u32(..3) == 0).then(|| rng.u32(2..12)),
            by_latest: updates && rng.bool(),
            // Of rivals the best is inserted whole, where statements would insert the first.
            updates_all: !updates || repeats_keys || rng.bool(),
            repeats_keys,
            dirt: if rejects { 5 } else { rng.u32(..2) },
        }
    }

    pub fn matches(&self) -> bool {
        matches!(self.mode, Mode::Merge | Mode::Update | Mode::Ignore)
    }

    pub fn has_rivals(&self) -> bool {
        self.matches() && self.repeats_keys
    }

    pub fn limit(&self) -> String {
        self.allowance
            .map_or("unlimited".to_owned(), |rows| rows.to_string())
    }

    pub fn sql(&self) -> String {
        let arguments = [
            (self.matches(), ", match_columns => '{id}'"),
            (self.mode == Mode::Replace, ", reload_changed => true"),
            (self.rejects, ", on_violation => 'reject'"),
            (self.allowance.is_some(), ", on_bad_object => 'skip'"),
            (self.by_latest, ", latest_by => 'at'"),
            (!self.updates_all, ", update_columns => '{n, at}'"),
        ];
        let given = arguments.iter().filter(|(is_given, _)| *is_given);
        let given = String::from_iter(given.map(|(_, argument)| *argument));
        format!(
            "bucket_fdw.load('source', 'target', mode => '{:?}'{given})",
            self.mode
        )
    }
}

pub struct Night {
    pub objects: Vec<(String, String)>,
}

impl Night {
    pub fn random(rng: &mut Rng, night: u32, call: &Call) -> Self {
        let first = if call.rejects || call.matches() {
            0
        } else {
            200 * night
        };
        let mut ids = Vec::from_iter(first..first + 200);
        rng.shuffle(&mut ids);
        let night_name = if call.mode == Mode::Replace { 0 } else { night };
        let object = |number| {
            let rows = (0..rng.usize(1..40)).map(|_| {
                let id = if call.repeats_keys && (call.rejects || call.matches()) {
                    rng.u32(..60)
                } else {
                    ids.pop().unwrap()
                };
                row(rng, id, call.dirt)
            });
            (format!("{night_name}-{number}.csv"), rows.collect())
        };
        Self {
            objects: (0..4).map(object).collect(),
        }
    }

    /// With each row's key and line in front.
    pub fn numbered(&self, folder: &str) -> String {
        let rows = self.objects.iter().flat_map(|(name, content)| {
            (content.lines().zip(1..))
                .map(move |(row, line)| format!("{folder}{name},{line},{row}\n"))
        });
        rows.collect()
    }
}

fn row(rng: &mut Rng, id: u32, dirt: u32) -> String {
    let clean = [
        id,
        rng.u32(1..=8),
        rng.u32(..900),
        rng.u32(..100_000),
        rng.u32(..4),
    ];
    let far_id = (5000 + id).to_string();
    let dirty: [&[&str]; 5] = [
        &["", &far_id],
        &["", "99"],
        &["", "-1", "N/A", "70000"],
        &["", "123456789", "7"],
        &[""],
    ];
    let field = |(clean, dirty): (u32, &[&str])| match rng.u32(..100) < dirt {
        true => dirty[rng.usize(..dirty.len())].to_owned(),
        false => clean.to_string(),
    };
    Vec::from_iter(clean.into_iter().zip(dirty).map(field)).join(",") + "\n"
}
