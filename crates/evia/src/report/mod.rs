//! Pictures of what a model does, and the page that gathers them.

mod chart;
mod describe;
mod figures;
mod findings;
mod grid;
mod page;
mod panels;
mod plot;

pub use chart::{Chart, Series};
pub use describe::describe;
pub(crate) use grid::grid_png;
pub use grid::write_grid;
pub use page::page;
pub use panels::{Marks, Panel, Panels};
