use std::cmp::Ordering;
use std::sync::Arc;

use super::*;
use crate::value::input::Decimal;

fn number(text: &str) -> Value<'static> {
    Value::Number(Decimal::parse(text.as_bytes()).unwrap())
}

fn shown(state: &State) -> String {
    match state.value() {
        Some(Value::Number(number)) => number.to_string(),
        _ => format!("{state:?}"),
    }
}

/// Of the one column that there is.
fn aggregation(function: Function, keeps_order: bool) -> Arc<Aggregation> {
    Arc::new(Aggregation {
        aggregates: vec![Aggregate {
            function,
            argument: Expression::Column(0),
        }],
        keeps_order,
        ..Aggregation::default()
    })
}

fn run(aggregation: &Aggregation, numbers: &[&str]) -> (Groups, Vec<Fate>) {
    let rows = Vec::from_iter(0..numbers.len() as u32);
    let mut column = |_| Vector::of_values(numbers.iter().map(|text| Some(number(text))));
    aggregation.run(&rows, &[], &mut column)
}

fn results(groups: &Groups) -> Vec<String> {
    let groups = (0..).map_while(|number| groups.get(number));
    groups.map(|group| shown(&group.states[0])).collect()
}

#[test]
fn a_sum_has_its_largest_scale_and_leaves_what_could_overflow() {
    let huge = "9".repeat(38);
    let (groups, fates) = run(&aggregation(Function::Sum, false), &["1.5", &huge, "2.250"]);
    assert_eq!(results(&groups), ["3.750"]);
    assert_eq!(fates, [Fate::Taken, Fate::Left, Fate::Taken]);

    let (groups, _) = run(&aggregation(Function::Sum, true), &["1.5", &huge, "2.250"]);
    assert_eq!(results(&groups), ["1.5", "2.250"]);
}

#[test]
fn sums_that_overflow_together_stay_apart() {
    let (sum, huge) = (aggregation(Function::Sum, false), "9".repeat(38));
    let mut table = Table::new(sum.clone());
    for batch in [&huge, &huge, "-1"] {
        table.receive(run(&sum, &[batch]).0);
    }
    table.merge_before(usize::MAX);
    assert_eq!(results(&table.drain()), [huge, "9".repeat(37) + "8"]);
}

#[test]
fn the_last_of_equal_numbers_is_the_extreme() {
    let (end, is_padded) = (Ordering::Less, false);
    let least = aggregation(Function::Extreme { end, is_padded }, true);
    let mut table = Table::new(least.clone());
    table.receive(run(&least, &["1.0", "1.00", "2"]).0);
    table.receive(run(&least, &["1", "1.000", "3"]).0);
    table.merge_before(usize::MAX);
    assert_eq!(results(&table.drain()), ["1.000"]);
}

#[test]
fn numbers_compare_however_far_apart_their_scales_are() {
    let of = |units, scale| Value::Number(Decimal { units, scale });
    let ascending = [
        of(-1, 0),
        of(-1, 99),
        of(0, 50),
        of(1, 200),
        of(1, 99),
        of(i128::MAX, 0),
    ];
    for (first, left) in ascending.iter().enumerate() {
        for (second, right) in ascending.iter().enumerate() {
            assert_eq!(left.order(*right), first.cmp(&second), "{left:?} {right:?}");
        }
    }
    assert_eq!(of(0, 0).order(of(0, 99)), Ordering::Equal);
}

#[test]
fn patterns_match_as_like_does() {
    let like = |text: &str, pattern: &str| {
        Pattern::new(pattern.as_bytes()).map(|pattern| pattern.matches(text.as_bytes()))
    };
    for (text, pattern) in [
        ("", ""),
        ("", "%%"),
        ("aba", "a%a"),
        ("a%_", r"a\%\_"),
        ("xaby", "%a%b%"),
    ] {
        assert_eq!(like(text, pattern), Some(true), "{text} {pattern}");
    }
    for (text, pattern) in [("a", ""), ("a", "a%a"), ("ab", r"a\%"), ("xbay", "%a%b%")] {
        assert_eq!(like(text, pattern), Some(false), "{text} {pattern}");
    }
    assert_eq!((like("ab", "a_"), like("a", r"a\")), (None, None));
}
