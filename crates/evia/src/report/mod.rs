//! Pictures of what a model does, and the page that gathers them.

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
