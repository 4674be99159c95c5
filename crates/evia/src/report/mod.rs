//! The HTML training report, grids of images, and descriptions of data.

mod describe;
mod figures;
mod findings;
mod grid;
mod page;
mod plot;
mod regression;

pub use describe::{describe, describe_rules};
pub(crate) use describe::{describe_auc, describe_form};
pub(crate) use findings::{narrow_predictions, unfinished, unlike_samples, warn_of_chains, warn_of_faults};
pub(crate) use grid::grid_png;
pub use grid::write_grid;
pub use page::page;
pub use regression::regression_page;
