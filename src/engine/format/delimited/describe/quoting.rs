//! Finds the quotes and escapes under which every sample splits best.

use super::delimiters::has_loose_quotes;
use crate::definition::{StrayQuotes, TableDefinition};
use crate::format::delimited::{CSV, Guess, Quotes, Quoting, TEXT};
use crate::format::draft::{Draft, MAX_COLUMNS};
use crate::format::sheet::{Field, Record, common_width, last_records};
use crate::format::text::Sample;

/// What the caller's options leave open.
pub struct Choices<'a> {
    table: &'a TableDefinition,
    has_format: bool,
    has_quote: bool,
    has_escape: bool,
    has_escape_any: bool,
    has_strays: bool,
    needs_quotes: bool,
}

impl<'a> Choices<'a> {
    pub fn new(table: &'a TableDefinition, draft: &Draft) -> Self {
        let of_quotes = [
            "quote",
            "escape",
            "escape_any",
            "stray_quotes",
            "force_null",
        ];
        Self {
            table,
            has_format: draft.option("format").is_some(),
            has_quote: draft.is_given("quote"),
            has_escape: draft.is_given("escape") || table.text.escape_any,
            has_escape_any: draft.is_given("escape_any"),
            has_strays: draft.is_given("stray_quotes"),
            needs_quotes: of_quotes.iter().any(|option| draft.is_given(option)),
        }
    }

    /// Those that could suit the texts, the likeliest first.
    pub fn guesses(&self, texts: &[&str], delimiter: Option<&str>) -> Vec<Guess> {
        let guess = |quoting| Guess {
            format: self.table.format,
            delimiter: delimiter.map(str::to_owned),
            quoting,
        };
        let quotings = self.quotings(texts, delimiter);
        quotings.into_iter().map(guess).collect()
    }

    fn quotings(&self, texts: &[&str], delimiter: Option<&str>) -> Vec<Quoting> {
        let options = &self.table.text;
        let quote = match options.quote {
            _ if !self.table.format.has_quotes() => {
                return vec![options.escape.map_or(Quoting::None, Quoting::Escapes)];
            }
            None => return vec![Quoting::None],
            Some(quote) => quote,
        };
        let holds = |part: &str| texts.iter().any(|text| text.contains(part));
        let has_apostrophes = !self.has_quote && quotes_with_apostrophes(texts, delimiter);
        let mut found = Vec::new();
        for quote in has_apostrophes.then_some(b'\'').into_iter().chain([quote]) {
            let plain = Quotes {
                quote,
                escape: options.escape.filter(|_| self.has_escape).unwrap_or(quote),
                escapes_any: options.escape_any,
                strays: options.stray_quotes,
            };
            let escaped = Quotes {
                escape: b'\\',
                ..plain
            };
            found.push(plain);
            if !self.has_escape && holds(&format!("\\{}", char::from(quote))) {
                found.push(escaped);
            }
            let may_escape = !self.has_escape_any && (!self.has_escape || plain == escaped);
            if may_escape && escapes_separators(texts, delimiter) == Some(true) {
                found.push(escaping_any(plain));
            }
        }
        let has_quotes = holds(&char::from(quote).to_string());
        // Each stray quote that is kept costs a pass over the rest of its line.
        let mut lines = texts.iter().flat_map(|text| text.split(['\r', '\n']));
        let is_too_wide =
            |line: &str| line.bytes().filter(|&byte| byte == quote).count() > 4 * MAX_COLUMNS;
        if has_quotes && !self.has_strays && !lines.any(is_too_wide) {
            let strays = StrayQuotes::Keep;
            found.extend(found.clone().into_iter().map(|it| Quotes { strays, ..it }));
        }
        let off = (has_quotes && !self.needs_quotes).then_some(Quoting::None);
        found.into_iter().map(Quoting::Quotes).chain(off).collect()
    }

    /// A guess for each sample and its delimiter, all with the quoting that suits them best.
    pub fn settle(
        &self,
        samples: &[Sample],
        delimiters: &[Option<&str>],
        draft: &mut Draft,
    ) -> Vec<Guess> {
        let texts = Vec::from_iter(samples.iter().flat_map(|it| it.parts(self.table)));
        let of_samples = |format, quoting| {
            Vec::from_iter(delimiters.iter().map(|delimiter| Guess {
                format,
                delimiter: delimiter.map(str::to_owned),
                quoting,
            }))
        };
        let try_out = |quoting| Trial::new(self.table, samples, &of_samples(&CSV.format, quoting));
        let delimiter = delimiters[0];
        let quotings = self.quotings(&texts, delimiter);
        let has_backslashes = texts.iter().any(|text| text.contains('\\'));
        if !self.table.format.has_quotes() || (quotings.len() == 1 && !has_backslashes) {
            return of_samples(self.table.format, quotings[0]);
        }
        let mut trials: Vec<Trial> = Vec::new();
        for quoting in quotings {
            // Only an escape of any character can beat a reading that has no fault.
            let is_perfect = |trial: &Trial| trial.faults == 0 && !trial.keeps_strays();
            if quoting.bare_escape().is_some() || !trials.iter().any(is_perfect) {
                trials.push(try_out(quoting));
            }
        }
        let plain = &trials[0];
        let are_text_escapes = has_backslashes && are_text_escapes(&texts, delimiter);
        let has_more_than_nulls = texts.iter().any(|it| it.replace("\\N", "").contains('\\'));
        let is_texts_own = matches!(delimiter, None | Some("\t" | "\u{1}"));
        let may_be_text = are_text_escapes && !self.has_format && !self.needs_quotes;
        if may_be_text
            && plain.has_null
            && !plain.has_quoted
            && (is_texts_own || has_more_than_nulls)
        {
            return of_samples(&TEXT.format, Quoting::Escapes(b'\\'));
        }

        // Where no value needs its quotes, those around `"A" or "B"` are as likely to be data.
        let loses_quotes = |trial: &&Trial| {
            trial.keeps_strays()
                && !plain.has_sound_quotes
                && !self.needs_quotes
                && trial.has_unwrapped_quotes
        };
        // A short row must not be filled up by splitting a quoted value.
        let ignores_quotes = |trial: &&Trial| trial.quoting == Quoting::None && !plain.has_breaks;
        let best = (trials
            .iter()
            .filter(|it| !loses_quotes(it) && !ignores_quotes(it)))
        .min_by_key(|trial| {
            let breaks_in_vain = !plain.has_sound_quotes && trial.breaks_rows;
            (trial.faults, breaks_in_vain, !trial.escapes_any_in_quotes())
        })
        .unwrap_or(plain);
        let reads_as_well = |trial: &Trial| trial.faults <= best.faults;
        let doubt = match best.quoting {
            Quoting::Quotes(quotes) if quotes.escapes_any && !self.has_escape_any => {
                let is_rival = |it: &Trial| it.quoting.bare_escape().is_none() && reads_as_well(it);
                trials.iter().any(is_rival).then_some(TAKEN_FOR_ESCAPES)
            }
            Quoting::Quotes(quotes)
                if quotes.escape != b'\\' && has_more_than_nulls && !self.has_escape =>
            {
                let any = Quoting::Quotes(escaping_any(quotes));
                let may_escape =
                    !self.has_escape_any && escapes_separators(&texts, delimiter).is_some();
                match may_be_text && delimiter == Some("\t") {
                    true => Some(MAY_BE_TEXT),
                    false => (may_escape && reads_as_well(&try_out(any))).then_some(MAY_ESCAPE),
                }
            }
            _ => None,
        };
        doubt.into_iter().for_each(|text| draft.note(text, None));
        if best.quoting != plain.quoting && (best.quoting == Quoting::None || best.keeps_strays()) {
            let text = "some quotes do not pair up or are not escaped, and are read as data";
            draft.note(text, plain.first_break.clone());
        }
        of_samples(&CSV.format, best.quoting)
    }
}

const TAKEN_FOR_ESCAPES: &str = "backslashes before delimiters or line breaks are taken for escapes, \
    and dropped; if they are data, pass escape_any 'false'";
const MAY_BE_TEXT: &str =
    "backslashes are read as they stand; if they are escapes, pass format 'text', which drops them";
const MAY_ESCAPE: &str = "backslashes are read as they stand; if they are escapes, pass escape_any 'true', which drops them";

fn escaping_any(quotes: Quotes) -> Quotes {
    Quotes {
        escape: b'\\',
        escapes_any: true,
        ..quotes
    }
}

/// How the samples read under one quoting.
struct Trial {
    quoting: Quoting,
    /// The records that it breaks, or splits unlike the others.
    faults: usize,
    has_breaks: bool,
    /// Where it first breaks a record of a head.
    first_break: Option<String>,
    /// Not just a title, but a record of the usual width.
    breaks_rows: bool,
    has_null: bool,
    has_quoted: bool,
    /// Some record that it does not break has a quoted field.
    has_sound_quotes: bool,
    /// Some value holds quotes, but no longer starts with the one that opened its field.
    has_unwrapped_quotes: bool,
    has_quoted_separator: bool,
}

impl Trial {
    fn new(table: &TableDefinition, samples: &[Sample], guesses: &[Guess]) -> Self {
        let mut trial = Self {
            quoting: guesses[0].quoting,
            faults: 0,
            has_breaks: false,
            first_break: None,
            breaks_rows: false,
            has_null: false,
            has_quoted: false,
            has_sound_quotes: false,
            has_unwrapped_quotes: false,
            has_quoted_separator: false,
        };
        for (sample, guess) in samples.iter().zip(guesses) {
            let mut records = guess.split(sample.below_title(table), sample.is_whole());
            let width = common_width(records.iter()).map_or(1, |(width, _)| width);
            if let (None, Some(broken)) =
                (&trial.first_break, records.iter().find(|it| it.is_broken))
            {
                let line = table.text.skip_lines as usize + broken.line + 1;
                trial.first_break = Some(format!("See line {line} of \"{}\".", sample.url));
            }
            records.extend(last_records(sample, &records, |text| {
                guess.split(text, true)
            }));
            for record in &records {
                trial.has_breaks |= record.is_broken;
                trial.breaks_rows |= record.is_broken && record.fields.len() == width;
                trial.faults +=
                    usize::from(record.fields.len() != width || has_loose_quotes(record));
                (record.fields.iter()).for_each(|field| trial.add(guess, record, field));
            }
        }
        trial
    }

    fn add(&mut self, guess: &Guess, record: &Record, field: &Field) {
        let text = field.text.as_str();
        self.has_null |= text == "\\N";
        if field.is_quoted {
            self.has_quoted = true;
            self.has_sound_quotes |= !record.is_broken;
            self.has_unwrapped_quotes |= text.contains('"') && !text.starts_with('"');
            self.has_quoted_separator |= text.contains(['\r', '\n'])
                || (guess.delimiter.as_ref()).is_some_and(|it| text.contains(it));
        }
    }

    fn keeps_strays(&self) -> bool {
        matches!(self.quoting, Quoting::Quotes(quotes) if quotes.strays == StrayQuotes::Keep)
    }

    /// Between quotes a separator needs no escape, so only a writer that escapes all gives it one.
    fn escapes_any_in_quotes(&self) -> bool {
        self.quoting.bare_escape().is_some() && self.has_quoted_separator
    }
}

fn quotes_with_apostrophes(texts: &[&str], delimiter: Option<&str>) -> bool {
    let lines = || texts.iter().flat_map(|text| text.split(['\r', '\n']));
    let pieces = || lines().flat_map(|line| line.split(delimiter.unwrap_or("\n")));
    let opened = |quote| pieces().filter(|piece| piece.starts_with(quote)).count();
    let closed = || pieces().filter(|piece| piece.ends_with('\'')).count();
    texts.iter().any(|text| text.contains('\''))
        && opened('"') == 0
        && opened('\'') > 1
        && opened('\'') == closed()
        // Else `'tis` in one row and `dogs'` in the next would join them.
        && 2 * lines().filter(|line| line.matches('\'').count() % 2 == 1).count() < opened('\'')
}

/// What follows each backslash that no other escapes.
fn escaped<'a>(texts: &[&'a str]) -> impl Iterator<Item = &'a str> {
    texts.iter().flat_map(|&text| {
        let mut rest = text;
        std::iter::from_fn(move || {
            let after = rest.split_once('\\')?.1;
            rest = after.strip_prefix('\\').unwrap_or(after);
            Some(after)
        })
    })
}

fn starts_with_separator(text: &str, delimiter: Option<&str>) -> bool {
    text.starts_with(['\r', '\n']) || delimiter.is_some_and(|it| text.starts_with(it))
}

/// If every backslash stands where Redshift or MySQL would put one: whether any escapes a
/// delimiter or a line break.
fn escapes_separators(texts: &[&str], delimiter: Option<&str>) -> Option<bool> {
    escaped(texts).try_fold(false, |found, rest| {
        let is_separator = starts_with_separator(rest, delimiter);
        let is_other =
            rest.is_empty() || rest.starts_with(['\\', '"', '\'']) || is_null(rest, delimiter);
        (is_separator || is_other).then_some(found || is_separator)
    })
}

fn is_null(escaped: &str, delimiter: Option<&str>) -> bool {
    let rest = escaped.strip_prefix('N');
    rest.is_some_and(|rest| rest.is_empty() || starts_with_separator(rest, delimiter))
}

/// Whether every backslash stands where `COPY TO` would put one, and not as in `C:\temp`.
fn are_text_escapes(texts: &[&str], delimiter: Option<&str>) -> bool {
    let is_path = |part: &[u8]| matches!(part, [b'A'..=b'Z', b':', b'\\', b'a'..=b'z']);
    let is_escape = |rest: &str| {
        rest.is_empty()
            || rest.starts_with(['\\', 'b', 'f', 'n', 'r', 't', 'v', '.'])
            || is_null(rest, delimiter)
            || starts_with_separator(rest, delimiter)
    };
    escaped(texts).all(is_escape) && !texts.iter().any(|it| it.as_bytes().windows(4).any(is_path))
}
