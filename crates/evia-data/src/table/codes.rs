//! Missing-value codes: sentinels such as -200 or 999.

/// The values that look like codes, among a column's distinct values in ascending order with their counts.
pub(super) fn find(mut tally: &[(f64, usize)]) -> Vec<f64> {
    let (low, rest) = tally.split_at(negative_group(tally));
    let high;
    (tally, high) = rest.split_at(rest.len() - high_group(rest));
    let mut codes = Vec::from_iter(low.iter().chain(high).map(|&(code, _)| code));
    while let [lowest, second, .., highest] = *tally
        && codes.len() < low.len() + high.len() + 4
    {
        let before = tally[tally.len() - 2];
        if is_code(lowest, second, highest.0 - second.0, tally.len()) {
            codes.push(lowest.0);
            tally = &tally[1..];
        } else if is_code(highest, before, before.0 - lowest.0, tally.len()) {
            codes.push(highest.0);
            tally = &tally[..tally.len() - 1];
        } else {
            break;
        }
    }
    codes
}

/// Whether a whole number is written as surveys write their codes: 7 to 9, a repeated digit such as 77 or 8888, or
/// nines that end in 5 to 9, such as 97 or 999998.
fn has_form_of_code(size: f64) -> bool {
    let digits = size.to_string().into_bytes();
    match &digits[..] {
        [only] => (b'7'..=b'9').contains(only),
        [rest @ .., last @ b'5'..=b'9'] => rest.iter().all(|it| it == last) || rest.iter().all(|&it| it == b'9'),
        _ => false,
    }
}

fn total(tally: &[(f64, usize)]) -> usize {
    tally.iter().map(|(_, count)| count).sum()
}

/// How many of the highest values are a group of codes for "refused", "don't know" and so on, such as 77, 88 and 99.
fn high_group(tally: &[(f64, usize)]) -> usize {
    let is_group = |&size: &usize| {
        let (rest, group) = tally.split_at(tally.len() - size);
        let ([.., (next, _)], [(first, _), ..]) = (rest, group) else { return false };
        let (gap, range, last) = (first - next, next - rest[0].0, group[size - 1].0);
        let top = &rest[rest.len().saturating_sub(6)..];
        let spacing = (next - top[0].0) / (top.len() - 1) as f64;
        let is_far = *first > 10.0 && gap >= range.max(0.4 * first) && total(group) >= 3;
        let ends_in_nines = last.to_string().bytes().all(|digit| digit == b'9');
        // No tail of real values has a hole in it and then so many cells.
        let is_apart = ends_in_nines && total(group) >= 5 && gap >= (2.0 * spacing).max(0.1 * first).max(2.0);
        group.iter().all(|&(value, _)| has_form_of_code(value))
            && if size == 1 { is_far && gap >= 2.0 * range } else { is_far || is_apart }
    };
    (1..=tally.len().saturating_sub(2).min(6)).rev().find(is_group).unwrap_or(0)
}

/// How many of the lowest values are a group of negative codes, such as -9, -8 and -7, among values from zero up.
fn negative_group(tally: &[(f64, usize)]) -> usize {
    let (group, rest) = tally.split_at(tally.partition_point(|&(value, _)| value < 0.0));
    let ([(lowest, _), .., (nearest, _)], [(next, _), (second, _), ..]) = (group, rest) else { return 0 };
    let has_form = |&(value, _): &(f64, usize)| value.fract() == 0.0 && (value >= -9.0 || has_form_of_code(-value));
    let is_bipolar_scale = -lowest == rest[rest.len() - 1].0;
    let is_apart = next - nearest >= 2f64.max(2.0 * (second - next).min(4.0));
    let is_group = group.len() <= 6 && total(group) >= 3 * group.len() && group.iter().all(has_form);
    if is_group && is_apart && !is_bipolar_scale { group.len() } else { 0 }
}

/// Whether an extreme value is a code, given the value next to it and the range of all the others.
fn is_code((value, count): (f64, usize), (next, next_count): (f64, usize), range: f64, distinct: usize) -> bool {
    let (size, gap) = (value.abs(), (value - next).abs());
    let (repeats, spike, is_varied) = (count >= 3, count > 2 * next_count, distinct > 10);
    let is_nines = size >= 9.0 && (size as f32).to_string().chars().all(|digit| digit == '9' || digit == '.');
    // A price of 99.99 is just a price.
    let nines = is_nines && (size.fract() == 0.0 || value < 0.0 || repeats && size > 999.0);
    let round = size >= 100.0 && size % 100.0 == 0.0;
    let lone_negative = value < 0.0 && next >= 0.0 && value.fract() == 0.0 && distinct > 3;
    nines && gap >= range.max(0.4 * size) && (size >= 99.0 || repeats)
        || nines && size >= 999.0 && repeats && spike
        || round && repeats && is_varied && gap > 2.0 * range
        || lone_negative && (nines || round && count > 1 || repeats && is_varied && gap >= 5.0)
        || lone_negative && value == -1.0 && repeats && (gap > 1.0 || spike && is_varied)
}

/// Whether a column has a spike at zero that lies far from its other values. That may be a code, or a true "none".
pub(super) fn has_odd_zeros(tally: &[(f64, usize)]) -> bool {
    let [(0.0, 3..), (next, _), ..] = *tally else { return false };
    tally.len() > 20 && next > tally[tally.len() * 3 / 4].0 - tally[tally.len() / 4].0
}

/// Whether a code with this `count` among the `known` cells is too common to be a mere mark for a missing value.
pub(super) fn is_shared(count: usize, known: usize) -> bool {
    count >= 10 && 10 * count >= 3 * known
}
