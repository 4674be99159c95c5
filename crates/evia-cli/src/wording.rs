//! The library's options, as the command line spells them.

/// The flag or the command for an option with this `name` and `value`.
pub fn flag(name: &str, value: &str) -> String {
    match (name, value) {
        ("resume", _) => "`evia train --out RUN --resume`".into(),
        ("train", _) => "`evia train DATA --out RUN`".into(),
        ("impute" | "info" | "inpaint" | "regress" | "solve", _) => format!("`evia {name}`"),
        (_, "") => format!("--{}", name.replace('_', "-")),
        _ if value.starts_with('-') => format!("--{name}={value}"),
        _ if value.contains(' ') => format!("--{name} {value:?}"),
        _ => format!("--{name} {value}"),
    }
}

/// A message from the library, with its options as flags.
pub fn reword(message: &str) -> String {
    evia::reword(message, flag)
}

/// The notes on how the data was read, with their options as flags.
pub fn notes(data: &evia::data::Data) -> Vec<String> {
    data.notes().iter().map(|note| reword(note)).collect()
}
