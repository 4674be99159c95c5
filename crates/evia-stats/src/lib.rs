//! Statistics on plain numbers. Nothing here uses Burn or opens a file.

mod calibration;
pub mod conditional;
mod descriptive;
mod forest;
mod gaussian;
pub mod mixture;
pub mod random;
mod rubin;
mod scaler;
mod split;
mod two_sample;

pub use calibration::{AnomalyScore, Calibration};
pub use descriptive::*;
pub use gaussian::*;
pub use rubin::{Pooled, pool};
pub use scaler::{MAX_Z_SCORE, Scaler, trim_outliers};
pub use split::{Fold, Split};
pub use two_sample::classifier_auc;

/// KNOB
pub fn knob(name: &str, default: f64) -> f64 {
    static ALL: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars().filter_map(|(k, v)| Some((k.strip_prefix("K_")?.to_owned(), v.parse().ok()?))).collect()
    });
    ALL.iter().find(|it| it.0 == name).map_or(default, |it| it.1)
}
