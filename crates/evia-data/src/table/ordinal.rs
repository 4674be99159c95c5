//! The order of a column's categories, from their words or their numbers.

use super::words::label_key;

/// Common scales, each from its lowest level. Levels that share a place are joined by `=`.
const SCALES: [&str; 10] = [
    "none=no,very low,low,medium=moderate=mid=middle=average=normal,high,very high",
    "none=absent=no,minimal,mild=slight,moderate,severe,very severe=extreme=critical",
    "never,rarely=seldom,occasionally,sometimes,often=frequently,very often=usually,always",
    "strongly disagree,disagree,somewhat disagree=slightly disagree,\
     neutral=neither=undecided=neither agree nor disagree,somewhat agree=slightly agree,agree,strongly agree",
    "very dissatisfied,dissatisfied=unsatisfied,somewhat dissatisfied,neutral=neither,\
     somewhat satisfied,satisfied,very satisfied",
    "very poor=very bad=terrible,poor=bad,fair=average=ok,good,very good,excellent=premium,outstanding=ideal",
    "xxs,xs=extra small=tiny,s=small,m=medium,l=large=big,xl=extra large=huge,xxl",
    "none,primary,secondary=high school,some college,bachelor=bachelors=college=tertiary,master=masters,doctorate=phd",
    "never,yearly,monthly,weekly,daily",
    "i,ii,iii,iv,v,vi,vii,viii,ix,x",
];

/// A rank for each label, if they are all on one common scale, or all single letters, or each holds a number.
pub(super) fn ranks(labels: &[String]) -> Option<Vec<f64>> {
    let keys = Vec::from_iter(labels.iter().map(|label| label_key(label).to_lowercase().replace('_', " ")));
    let on_scale = |scale: &str| {
        let rank = |key: &String| scale.split(',').position(|level| level.split('=').any(|word| word == key));
        keys.iter().map(|key| Some(rank(key)? as f64)).collect::<Option<Vec<_>>>()
    };
    let letter =
        |key: &String| key.parse::<char>().ok().filter(char::is_ascii_alphabetic).map(|it| f64::from(it as u8));
    let numbered = || keys.iter().map(|key| first_number(key)).collect();
    SCALES.into_iter().find_map(on_scale).or_else(|| keys.iter().map(letter).collect()).or_else(numbered)
}

/// The first number in a label such as `20-50`, `stage 2` or `under 18`. One that is an upper limit ranks just below
/// it.
fn first_number(label: &str) -> Option<f64> {
    let (before, rest) = label.split_at(label.find(|it: char| it.is_ascii_digit())?);
    let digits = rest.split(|it: char| !it.is_ascii_digit() && !".,".contains(it)).next()?;
    let size: f64 = digits.replace(',', "").trim_end_matches('.').parse().ok()?;
    let number = if before.trim() == "-" { -size } else { size };
    let is_below = ["<", "≤", "under", "less", "below", "up to"].iter().any(|word| before.contains(word));
    Some(if is_below {
        number.next_down()
    } else if before.contains('>') {
        number.next_up()
    } else {
        number
    })
}
