//! What a piece of text is likely to mean: a missing value, a date, or a name for a kind of column.

use super::number::is_number;
use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Whether a cell is one of the usual spellings of a missing value, or a spreadsheet's error.
pub(super) fn is_missing(text: &str) -> bool {
    const SPELLINGS: [&str; 20] = [
        "", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "<na>", "\\n", "missing", "?", ".",
        "..", "-", "--", "–", "—",
    ];
    SPELLINGS.iter().any(|spelling| spelling.eq_ignore_ascii_case(text)) || is_spreadsheet_error(text)
}

/// Whether a cell is `#N/A`, or has the form of `#SPILL!` or `#NAME?`, in any of Excel's languages.
fn is_spreadsheet_error(text: &str) -> bool {
    let Some(name) = text.strip_prefix('#') else { return false };
    let unmarked = ["n/a", "nv", "n/d", "n/b", "Н/Д", "getting_data"].iter().any(|it| it.eq_ignore_ascii_case(name));
    unmarked || name.len() > 3 && name.ends_with(['!', '?']) && !name.contains(' ')
}

/// Whether a cell of a numeric column is missing. There `None` cannot be a category.
pub(super) fn is_missing_number(text: &str) -> bool {
    is_missing(text) || ["none", "nil", "unknown", ":"].iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
}

/// A category's normal form. Pairs of letters keep their case, since `Aa` and `aa` are genotypes.
pub(super) fn label_key(text: &str) -> String {
    let normalised: String = text.trim_start_matches('\'').trim_end_matches('.').nfkc().collect();
    let plain = normalised.split_whitespace().collect::<Vec<_>>().join(" ");
    if plain.len() == 2 && !plain.eq_ignore_ascii_case("no") { plain } else { plain.to_lowercase() }
}

/// A column name's normal form: its letters and digits, in lower case.
pub(super) fn name_key(name: &str) -> String {
    name.nfkc().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The words of a column's name, in lower case: `PassengerId` has two.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    words(name).last().is_some_and(|last| endings.contains(&last.as_str()))
}

pub(super) fn names_identifier(name: &str) -> bool {
    let starts = words(name).first().is_some_and(|first| first == "id");
    starts || ends_in(name, &["id", "uuid", "guid", "identifier", "zip", "zipcode", "postcode", "ssn"])
}

/// Whether a name suggests an identifier but could be a count's too, as `Sample Number` could.
pub(super) fn may_name_identifier(name: &str) -> bool {
    ends_in(name, &["no", "nr", "number", "code", "key", "index", "row", "serial", "phone"])
}

pub(super) fn names_date(name: &str) -> bool {
    ends_in(name, &["date", "datetime", "timestamp", "dob"]) && !name_key(name).ends_with("todate")
        || words(name).first().is_some_and(|it| it == "date")
}

pub(super) fn names_angle(name: &str) -> bool {
    const WORDS: [&str; 16] = [
        "angle",
        "aspect",
        "azimuth",
        "bearing",
        "course",
        "deg",
        "degrees",
        "dir",
        "direction",
        "heading",
        "hue",
        "phase",
        "wd",
        "wdir",
        "winddir",
        "winddirection",
    ];
    words(name).iter().any(|word| WORDS.contains(&word.as_str()))
}

pub(super) fn names_remarks(name: &str) -> bool {
    ends_in(name, &["comment", "comments", "note", "notes", "remark", "remarks"])
}

pub(super) fn names_total(text: &str) -> bool {
    let key = name_key(text);
    ["grandtotal", "sum", "mean", "average", "summe", "gesamt"].contains(&key.as_str())
        || words(text).first().is_some_and(|first| first == "total" || first == "totals")
}

/// Whether a label names a summary statistic below a table, other than a total.
pub(super) fn names_statistic(text: &str) -> bool {
    ["sd", "std", "stdev", "se", "sem", "median", "min", "max", "count", "n"].contains(&name_key(text).as_str())
}

/// Whether a cell is a censored result, such as `<0.5` or `n.d.`, which a laboratory writes in place of a number.
pub(super) fn is_censored(text: &str) -> bool {
    text.starts_with(['<', '>', '≤', '≥', '~']) || ["nd", "n.d.", "bdl"].iter().any(|it| it.eq_ignore_ascii_case(text))
}

/// Whether a cell is a date or a time of day, in any usual spelling.
pub(super) fn is_date(text: &str) -> bool {
    const MONTHS: &str = " january february march april may june july august september october november december";
    let is_digit = |letter: char| letter.is_ascii_digit();
    let numbers: Vec<&str> = text.split(|letter| !is_digit(letter)).filter(|run| !run.is_empty()).collect();
    let is_month = |word: &str| word.len() >= 3 && MONTHS.contains(&format!(" {}", word.to_lowercase()));
    let has_month = text.split(|letter: char| !letter.is_alphabetic()).any(is_month);
    let is_short = |runs: &[&str]| runs.iter().all(|run| [1, 2, 4].contains(&run.len()));
    let marks = text.trim_start_matches(is_digit);
    match numbers[..] {
        [] => false,
        _ if has_month => text.len() <= 32 && numbers.iter().any(|run| run.len() > 1),
        _ if !text.starts_with(is_digit) => false,
        [_, minutes, ..] if marks.starts_with(':') => minutes.len() == 2,
        [a, b] => marks.starts_with(['-', '/']) && [[4, 2], [2, 4]].contains(&[a.len(), b.len()]),
        [a, b, c, ..] => marks.starts_with(['-', '/', '.', '年']) && is_short(&[a, b, c]),
        _ => false,
    }
}

/// Text for a cell of a CSV file, behind an apostrophe if a spreadsheet would run it as a formula.
///
/// After a sign, that is anything but an amount such as `-5 kg`, or mere signs such as the genotype `+/+`.
pub fn as_plain_text(text: &str) -> Cow<'_, str> {
    let start = text.trim();
    let is_amount = |rest: &str| {
        let is_operator = |letter: char| "+-*/^&=<>(|!:".contains(letter);
        is_number(start) || rest.starts_with(|first: char| first.is_ascii_digit()) && !rest.contains(is_operator)
    };
    let is_formula = match start.strip_prefix(['+', '-']) {
        Some(rest) => rest.contains(char::is_alphanumeric) && !is_amount(rest),
        None => start.len() > 1 && start.starts_with(['=', '@']),
    };
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// The first few of some items, for a message.
pub fn list_first_few(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let quoted = |item: &str| format!("`{}`", item.chars().take(60).collect::<String>().replace(char::is_control, " "));
    let shown = items.by_ref().take(4).map(|item| quoted(item.as_ref())).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
