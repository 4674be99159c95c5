//! Pictures of what a model does.

mod chart;
mod describe;
mod grid;
mod panels;

pub use chart::{Chart, Series};
pub use describe::describe;
pub use grid::write_grid;
pub use panels::{Marks, Panel, Panels};
