//! The shape of the data, which sizes the networks.

use crate::density::Slot;

/// The shape of one datum.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// Height, width and channels.
    Image([usize; 3]),
    /// A table's row, with the kind of each cell.
    Table(Vec<Slot>),
}

impl Layout {
    /// Height, width and channels. A table's row is one pixel.
    pub fn shape(&self) -> [usize; 3] {
        match self {
            Self::Image(shape) => *shape,
            Self::Table(slots) => [1, 1, slots.len()],
        }
    }

    /// The number of values in a datum.
    pub fn cells(&self) -> usize {
        self.shape().iter().product()
    }
}
