//! Statistics on plain numbers. Nothing here uses Burn or opens a file.

mod calibration;
mod descriptive;
mod gaussian;
pub mod mixture;
pub mod random;
mod scaler;
mod split;

pub use calibration::{AnomalyScore, Calibration};
pub use descriptive::*;
pub use gaussian::*;
pub use scaler::{MAX_Z_SCORE, Scaler, trim_outliers};
pub use split::{Fold, Split};
