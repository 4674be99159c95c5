//! Refusing networks that are too large, before any is built.

use super::Layer;
use crate::{Error, Result};

/// The most weights in all of a run's models.
const MOST_WEIGHTS: usize = 200_000_000;
/// The most values that a network may compute for one row.
const MOST_ACTIVATIONS: usize = 4_000_000;

fn weights(networks: &[&[Layer]], copies: usize) -> usize {
    networks.iter().copied().flatten().map(Layer::weight_count).fold(0, usize::saturating_add).saturating_mul(copies)
}

pub(crate) fn check_limits(networks: &[&[Layer]], refits: usize) -> Result<()> {
    let weights = weights(networks, refits);
    let activations = networks.iter().map(|layers| layers.iter().map(Layer::output_width).sum()).max().unwrap_or(0);
    if weights <= MOST_WEIGHTS && activations <= MOST_ACTIVATIONS {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "the networks would have {weights} weights and compute {activations} values for each row. The limits are \
         {MOST_WEIGHTS} and {MOST_ACTIVATIONS}: lower `hidden`, `channels` or `refits`, or use smaller images"
    )))
}

/// The most weights that a file can hold, whatever its header claims.
#[derive(Clone, Copy)]
pub(crate) struct Room(pub usize);

impl Room {
    /// For networks that come from no file.
    pub const ANY: Self = Self(usize::MAX);

    pub fn require(self, networks: &[&[Layer]], copies: usize) -> Result<()> {
        let claimed = weights(networks, copies);
        if claimed <= self.0 { Ok(()) } else { Err(Error::Data(format!("it is too short for {claimed} weights"))) }
    }
}
