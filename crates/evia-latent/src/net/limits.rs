//! Refusing networks that are too large, before any is built.

use super::Layer;
use crate::{Error, Result};

/// The most weights in all of a run's models.
const MAX_WEIGHTS: usize = 200_000_000;
/// The most values that a network may compute for one row.
const MAX_ACTIVATIONS: usize = 4_000_000;

/// A limit on the number of weights: as many as the file being opened can hold, whatever its header claims.
#[derive(Clone, Copy)]
pub struct WeightLimit(pub usize);

impl WeightLimit {
    /// No limit, for networks that come from no file.
    pub const ANY: Self = Self(usize::MAX);

    /// Refuses `copies` of some networks if they are past the limits, or could not fit in the file.
    pub(crate) fn require(self, networks: &[&[Layer]], copies: usize) -> Result<()> {
        let weights = networks.iter().copied().flatten().map(Layer::weight_count).fold(0, usize::saturating_add);
        let activations = networks.iter().map(|layers| layers.iter().map(Layer::output_width).sum()).max().unwrap_or(0);
        match weights.saturating_mul(copies) {
            weights if weights > self.0 => Err(Error::Data(format!("it is too short for {weights} weights"))),
            ..=MAX_WEIGHTS if activations <= MAX_ACTIVATIONS => Ok(()),
            weights => Err(Error::Setting(format!(
                "the networks would have {weights} weights and compute {activations} values for each row. The limits \
                 are {MAX_WEIGHTS} and {MAX_ACTIVATIONS}: lower `hidden`, `channels` or `refits`, or use smaller images"
            ))),
        }
    }
}
