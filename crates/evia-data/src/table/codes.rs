//! Missing-value codes: sentinels such as -200 or 999.

/// The values that look like codes, among a column's distinct values in ascending order with their counts.
pub(super) fn find(mut tally: &[(f64, usize)]) -> Vec<f64> {
    let mut codes = Vec::new();
    while let [lowest, second, .., highest] = *tally
        && codes.len() < 4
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
