//! The HTML training report, grids of images, and descriptions of data.

mod describe;
mod figures;
mod findings;
mod grid;
mod page;
mod plot;

pub use describe::describe;
pub(crate) use grid::grid_png;
pub use grid::write_grid;
pub use page::page;
