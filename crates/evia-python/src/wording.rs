//! The library's options, as the Python package spells them.

/// A Python literal: a number as it is, and anything else as a string.
fn literal(value: &str) -> String {
    if value.parse::<f64>().is_ok() { value.to_owned() } else { format!("{value:?}") }
}

fn keyword(name: &str, value: &str) -> String {
    let entry = value.rsplit_once('=').map(|(key, value)| format!("={{{key:?}: {}}}", literal(value)));
    match (name, value) {
        ("impute", _) => "`evia.Imputer`".into(),
        ("inpaint", _) => "`Autoencoder.inpaint`".into(),
        ("regress", _) => "`evia.Regressor`".into(),
        ("solve", _) => "`evia.solve`".into(),
        ("crop" | "force", _) => format!("`{name}=True`"),
        ("set", _) => format!("`settings{}`", entry.unwrap_or_default()),
        ("kind", _) => format!("`kind{}`", entry.unwrap_or_default()),
        ("batch_size" | "ignore" | "mask" | "method" | "minutes" | "na" | "noise" | "preset" | "size", "") => {
            format!("`{name}`")
        }
        ("na", _) => format!("`na=[{}]`", Vec::from_iter(value.split(',').map(literal)).join(", ")),
        ("rule", _) => "`rules`".into(),
        ("fill", _) => format!("`fill=[{value:?}]`"),
        ("size", _) => format!("`size=({})`", value.replace('x', ", ")),
        ("method" | "steps", _) => format!("`{name}={}`", literal(value)),
        _ => format!("{} on the command line", evia_cli::flag(name, value)),
    }
}

/// A message from the library, with its options as keywords.
pub fn reword(message: &str) -> String {
    evia::reword(message, keyword)
}

/// A watcher that shows nothing. It only rewords the report of a run that is being saved.
pub struct Silent;

impl evia::task::Watcher for Silent {
    fn reword(&self, message: &str) -> String {
        reword(message)
    }
}
