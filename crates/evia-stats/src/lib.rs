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
