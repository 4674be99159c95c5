//! Pictures of what a model does.

mod chart;
mod describe;
mod grid;

pub use chart::{Chart, Series};
pub use describe::describe;
pub use grid::write_grid;
