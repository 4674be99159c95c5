//! A column's kind, from its name and its values.

use evia_stats::value_counts;
use std::borrow::Cow;

use super::cells::{Cells, Numbers, Texts};
use super::words::{is_censored, may_name_identifier, names_angle, names_date, names_identifier, names_remarks};
use super::{Kind, MAX_CATEGORIES};

/// Whether a column is one of numbers, perhaps with a few notes among them such as `<0.5`.
pub(super) fn is_numeric(numbers: &Numbers, cells: &Cells) -> bool {
    let (known, unparsed) = (numbers.values.iter().filter(|value| !value.is_nan()).count(), numbers.unparsed.len());
    if unparsed == 0 || known == 0 {
        return unparsed == 0;
    }
    let mut words: Vec<_> = numbers.unparsed.iter().map(|&row| cells.at(row)).collect();
    words.sort_unstable();
    words.dedup();
    let tally = value_counts(numbers.values.iter().copied());
    let is_measured = tally.len() > 3 && tally.iter().any(|(value, _)| value.fract() != 0.0);
    // A few numbers and a word that comes again, as in 0, 1, 2 and 3+, are categories.
    let is_scale = unparsed > 2 * words.len() && tally.len() <= 10 && !is_measured;
    let signs = [known > unparsed, words.len() <= 3, is_measured || tally.len() > 10 && words.len() <= 3];
    let is_censored = is_measured && words.iter().all(|word| is_censored(word));
    !is_scale && (is_censored || known >= 4 * unparsed || signs.iter().filter(|&&sign| sign).count() >= 2)
}

/// The kind of numbers that are dates or identifiers, and not measurements.
pub(super) fn of_labelling_numbers(name: &str, values: &[f64], cells: &Cells) -> Option<Kind> {
    let is_first = cells.column == 0;
    let known = || values.iter().copied().filter(|value| !value.is_nan());
    // Serial days, seconds and 20240131 are all large.
    if names_date(name) && known().all(|value| value >= 10_000.0) {
        return Some(Kind::Date);
    }
    if known().any(|value| value.fract() != 0.0 || value < 0.0) {
        return None;
    }
    let distinct = value_counts(known()).len();
    let is_unique = distinct == known().count() && distinct >= 10;
    let counts_rows = values.len() >= 5 && values.windows(2).all(|pair| pair[1] - pair[0] == 1.0);
    let is_padded = || cells.sample().iter().any(|it| it.len() > 2 && it.starts_with('0') && it.parse::<u64>().is_ok());
    let is_nameless_key = is_first && is_unique && name == "column 1" && known().all(|value| value >= 1000.0);
    let is_named = names_identifier(name) && distinct > 2 || may_name_identifier(name) && is_unique;
    // Nothing is measured to sixteen digits, and a float would lose the last of them.
    let is_long = |cell: &Cow<str>| cell.len() > 15 && !cell.ends_with("0000") && cell.parse::<i128>().is_ok();
    let are_long = || cells.is_text() && known().all(|value| value >= 1e14) && cells.sample().iter().any(is_long);
    let is_counter = counts_rows && is_first && values[0] <= 1.0;
    let is_identifier = is_named || is_nameless_key || is_counter || is_padded() || are_long();
    is_identifier.then_some(Kind::Identifier)
}

/// The kind of a column of numbers, from its distinct values.
pub(super) fn of_numbers(tally: &[(f64, usize)]) -> Kind {
    let known: usize = tally.iter().map(|(_, count)| count).sum();
    match *tally {
        [] => Kind::Empty,
        [(0.0, _), (1.0, _)] => Kind::Binary,
        [_, _] if known >= 10 => Kind::Binary,
        _ if tally.iter().all(|(value, _)| value.fract() == 0.0) => Kind::Integer,
        [(0.0.., _), ..] => Kind::Positive,
        _ => Kind::Real,
    }
}

/// Whether some distinct values are degrees on a circle: they reach both ends of it, and either their name says so or
/// they crowd there from both sides.
pub(super) fn is_angle(name: &str, tally: &[(f64, usize)]) -> bool {
    let [(low, _), _, _, _, _, _, .., (high, _)] = *tally else { return false };
    let start = if low < 0.0 { -180.0 } else { 0.0 };
    let count = |from: f64, to: f64| {
        tally.iter().filter(|it| (from..=to).contains(&(it.0 - start))).map(|it| it.1).sum::<usize>()
    };
    let [first, last] = [count(0.0, 30.0), count(330.0, 360.0)];
    let is_wrapped = first.min(last) >= 15.max(2 * count(90.0, 270.0) / 6)
        && 3 * first.min(last) >= first.max(last)
        && high - low > 355.0;
    low >= start
        && high <= start + 360.0
        && (is_wrapped || names_angle(name) && low <= start + 45.0 && high >= start + 315.0)
}

pub(super) fn of_text(name: &str, texts: &Texts, cells: &Cells) -> Kind {
    let (distinct, known) = (texts.labels.len(), texts.gaps.iter().filter(|&&gap| !gap).count());
    let words = texts.labels.iter().map(|label| label.split_whitespace().count()).sum::<usize>();
    let is_prose = 2 * words >= 5 * distinct;
    let is_sparse = 2 * known < texts.gaps.len();
    let repeats = 2 * distinct <= known || distinct <= 5 && distinct < known;
    let rare = texts.counts.iter().filter(|&&count| count <= 2).count();
    if known == 0 {
        Kind::Empty
    } else if cells.are_dates() {
        Kind::Date
    } else if names_identifier(name) && (distinct > 2 || distinct == known) {
        Kind::Identifier
    } else if names_remarks(name) || is_sparse && (distinct == 1 || 2 * rare > distinct && distinct > 5) {
        // A lone mark among blanks is a tick box, where a blank means "no".
        Kind::Text
    } else if repeats && distinct <= MAX_CATEGORIES {
        if distinct == 2 { Kind::Binary } else { Kind::Category }
    } else if is_prose || is_sparse {
        Kind::Text
    } else {
        Kind::Identifier
    }
}
