//! Random tables, saved in random ordinary ways, describe to their own rows.

use bucket_e2e::*;
use fastrand::Rng;

use crate::create_described;

const WORDS: [&str; 14] = [
    "Oslo",
    "New York",
    "Köln",
    "a, b",
    "c;d",
    "e|f",
    "tab\there",
    "two\nlines",
    "5\" pipe",
    "say \"hi\"",
    "O'Neil",
    "C:\\dir\\",
    "名前",
    "x 1",
];
/// Has what each way of escaping must escape, so that the sample shows which one it is.
const TELLING_WORD: &str = "a \"b\", c;d|e\tf\ng \\ h";
const NAMES: [&str; 10] = [
    "id",
    "Last Name",
    "last_name",
    "Größe",
    "Order No.",
    "x",
    "AMOUNT",
    "a-b",
    "select",
    "q1",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer,
    Decimal,
    Code,
    List,
    Word,
    Date,
    Timestamp,
    Nanos,
    Boolean,
}

const KINDS: [Kind; 9] = [
    Kind::Integer,
    Kind::Decimal,
    Kind::Code,
    Kind::List,
    Kind::Word,
    Kind::Date,
    Kind::Timestamp,
    Kind::Nanos,
    Kind::Boolean,
];

/// Values are as PostgreSQL prints them.
type Row = Vec<Option<String>>;

/// The first row's values leave no doubt of what their columns are.
fn value(rng: &mut Rng, kind: Kind, is_first: bool) -> String {
    let day = rng.u8(if is_first { 13 } else { 1 }..=28);
    let date = format!("{}-{:02}-{day:02}", rng.u16(1990..2030), rng.u8(1..=12));
    let time = format!(
        "{:02}:{:02}:{:02}",
        rng.u8(..24),
        rng.u8(..60),
        rng.u8(..60)
    );
    match kind {
        Kind::Integer => (rng.i64(..) >> rng.u8(..64)).to_string(),
        Kind::Decimal if is_first => format!("-{}.{:02}", rng.u32(1..9_999_999), rng.u8(..100)),
        Kind::Decimal => format!("{}.{:02}", rng.u32(..) >> rng.u8(..32), rng.u8(..100)),
        Kind::Code => format!("{:05}", rng.u32(..if is_first { 9999 } else { 99_999 })),
        Kind::List => {
            let items = 0..rng.u8(1 + u8::from(is_first)..4);
            Vec::from_iter(items.map(|_| rng.u16(100..999).to_string())).join(",")
        }
        Kind::Word if is_first => TELLING_WORD.to_owned(),
        Kind::Word => rng.choice(WORDS).unwrap().to_owned(),
        Kind::Date => date,
        Kind::Timestamp => format!("{date} {time}"),
        Kind::Nanos => format!("{date} {time}.{:08}1", rng.u32(..99_999_999)),
        Kind::Boolean => rng.bool().to_string(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    Doubled,
    Spark,
    Redshift,
}

/// One way to save a table as CSV.
struct Style {
    delimiter: &'static str,
    eol: &'static str,
    escapes: Escapes,
    quotes_all: bool,
    null: &'static str,
    date: &'static str,
    decimal: &'static str,
    thousands: &'static str,
    has_header: bool,
    has_title: bool,
    has_total: bool,
    is_closed: bool,
}

impl Style {
    fn random(rng: &mut Rng, kinds: &[Kind]) -> Self {
        let separators = [
            (".", ""),
            (".", ","),
            (",", ""),
            (",", "."),
            (",", "\u{a0}"),
        ];
        let (decimal, thousands) = rng.choice(separators).unwrap();
        let escapes = [Escapes::Doubled, Escapes::Spark, Escapes::Redshift];
        let dates = ["Y-M-D", "D/M/Y", "M/D/Y", "D.M.Y", "Y/M/D"];
        let has_header = kinds[0] != Kind::Integer || rng.bool();
        Self {
            delimiter: rng.choice([",", ";", "\t", "|"]).unwrap(),
            eol: rng.choice(["\n", "\r\n", "\r"]).unwrap(),
            escapes: escapes[rng.usize(..if kinds.contains(&Kind::Word) { 3 } else { 1 })],
            quotes_all: rng.u8(..4) == 0,
            null: rng.choice(["", "", "NULL", "N/A", "\\N"]).unwrap(),
            date: rng.choice(dates).unwrap(),
            decimal,
            thousands,
            has_header,
            has_title: has_header && rng.u8(..3) == 0,
            has_total: rng.u8(..4) == 0,
            is_closed: rng.u8(..4) == 0,
        }
    }

    fn spell(&self, kind: Kind, value: &str) -> String {
        match kind {
            Kind::Date | Kind::Timestamp => {
                let date = (self.date.replace('Y', &value[..4]))
                    .replace('M', &value[5..7])
                    .replace('D', &value[8..10]);
                date + &value[10..]
            }
            Kind::Decimal => {
                let (whole, cents) = value.split_once('.').unwrap();
                let mut grouped = whole.to_owned();
                let sign = usize::from(whole.starts_with('-'));
                for at in (sign + 1..whole.len()).rev().skip(2).step_by(3) {
                    grouped.insert_str(at, self.thousands);
                }
                format!("{grouped}{}{cents}", self.decimal)
            }
            _ => value.to_owned(),
        }
    }

    fn field(&self, text: &str) -> String {
        let escape = |specials: &[&str]| {
            let escape = |text: String, it: &&str| text.replace(it, &format!("\\{it}"));
            specials.iter().fold(text.to_owned(), escape)
        };
        let needs_quotes = text.contains(['"', '\n']) || text.contains(self.delimiter);
        let quoted = match self.escapes {
            Escapes::Redshift => escape(&["\\", "\"", "\n", self.delimiter]),
            _ if !needs_quotes && !self.quotes_all => return text.to_owned(),
            Escapes::Doubled => text.replace('"', "\"\""),
            Escapes::Spark => escape(&["\\", "\""]),
        };
        match self.escapes == Escapes::Redshift && !self.quotes_all {
            true => quoted,
            false => format!("\"{quoted}\""),
        }
    }

    fn save(&self, names: &[&str], kinds: &[Kind], rows: &[Row]) -> String {
        let line = |fields: Vec<String>| {
            let end = if self.is_closed { self.delimiter } else { "" };
            fields.join(self.delimiter) + end + self.eol
        };
        let mut text = String::new();
        if self.has_title {
            text += &format!("Monthly report{0}{0}", self.eol);
        }
        if self.has_header {
            text += &line(names.iter().map(|name| self.field(name)).collect());
        }
        for row in rows {
            let field = |(value, &kind): (&Option<String>, &Kind)| match value {
                Some(value) => self.field(&self.spell(kind, value)),
                None => self.null.to_owned(),
            };
            text += &line(row.iter().zip(kinds).map(field).collect());
        }
        if self.has_total {
            let mut fields = vec![String::new(); kinds.len()];
            fields[0] = "Total".to_owned();
            text += &line(fields);
        }
        text
    }
}

fn as_json(rng: &mut Rng, names: &[&str], kinds: &[Kind], rows: &[Row], as_array: bool) -> String {
    let record = |row: &Row| {
        let members = (names.iter().zip(kinds).zip(row)).filter_map(|((name, kind), value)| {
            let json = match (value, kind) {
                (None, _) => rng.bool().then(|| "null".to_owned())?,
                (Some(value), Kind::Integer | Kind::Decimal | Kind::Boolean) => value.clone(),
                (Some(value), _) => serde_json::to_string(value).unwrap(),
            };
            Some(format!("\"{name}\": {json}"))
        });
        format!("{{{}}}", Vec::from_iter(members).join(", "))
    };
    let records = Vec::from_iter(rows.iter().map(record));
    match as_array {
        true => format!("[{}]", records.join(",\n")),
        false => records.join("\n"),
    }
}

fn check(t: &Fixture, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let mut kinds = Vec::from_iter((0..rng.u8(1..6)).map(|_| rng.choice(KINDS).unwrap()));
    // Without a column of numbers, nothing shows the header or the word for NULL.
    let key = rng.usize(..2);
    kinds.insert(key, Kind::Integer);
    kinds.push(Kind::Integer);
    let mut names = NAMES;
    rng.shuffle(&mut names);
    let names = &names[..kinds.len()];
    let mut rows = Vec::from_iter((0..rng.usize(3..12)).map(|number| {
        let cells = kinds.iter().enumerate().map(|(place, &kind)| {
            let is_null = number > 0 && place != key && rng.u8(..6) == 0;
            (!is_null).then(|| value(&mut rng, kind, number == 0))
        });
        Row::from_iter(cells)
    }));
    rows[1][kinds.len() - 1] = None;

    let (style, layout) = (Style::random(&mut rng, &kinds), rng.u8(..10));
    let cut = if rng.bool() { rows.len() } else { 3 };
    let mut shown = String::new();
    for (number, part) in [&rows[..cut], &rows[cut..]]
        .into_iter()
        .enumerate()
        .filter(|(_, it)| !it.is_empty())
    {
        let mut text = match layout {
            0 | 1 => as_json(&mut rng, names, &kinds, part, layout == 0),
            _ => style.save(names, &kinds, part),
        };
        shown += &format!("{text:?}\n");
        if rng.u8(..5) == 0 {
            text.insert(0, '\u{feff}');
        }
        let content = if rng.u8(..5) == 0 {
            gzip(text)
        } else {
            text.into_bytes()
        };
        t.put(&format!("{seed}/{number}"), content);
    }
    let statement = create_described(t, &format!("{seed}/"), "{}");
    let list = t.value(
        "SELECT string_agg(format('%I::text', attname), ',' ORDER BY attnum)
         FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0",
    );
    let spelled =
        |row: Row| Vec::from_iter(row.into_iter().map(|it| it.unwrap_or("NULL".to_owned())));
    // A NULL and the word print alike, so the word is made to differ.
    let list = list.replace("::text", "::text || '.'");
    rows.iter_mut()
        .flatten()
        .flatten()
        .for_each(|value| value.push('.'));
    assert_eq!(
        t.try_rows(&format!("SELECT {list} FROM t"))
            .map_err(|error| error.to_string()),
        Ok(Vec::from_iter(rows.into_iter().map(spelled))),
        "seed {seed}\n{shown}{statement}"
    );
}

#[test]
fn a_described_table_reads_its_sample_unaltered() {
    let t = Fixture::new();
    t.run("SET DateStyle = ISO");
    (0..120).for_each(|seed| check(&t, seed));
}
