//! Pictures of what a model does.

mod grid;

pub use grid::write_grid;
