//! Pictures of what a model does.

mod describe;
mod grid;

pub use describe::describe;
pub use grid::write_grid;
