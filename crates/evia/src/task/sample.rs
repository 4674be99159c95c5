//! New data from the prior.

use super::chunk_rows;
use crate::data::{Array, Schema};
use crate::random::{Key, Noise};
use crate::run::Fitted;
use crate::tensor::values;
use crate::{Error, Result};

/// The most values in a result.
const MOST_VALUES: usize = 1 << 30;

/// Refuses a result of this shape if it would not fit in memory.
pub(super) fn check_size(shape: &[usize], remedy: &str) -> Result<()> {
    match shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis)) {
        Some(..=MOST_VALUES) => Ok(()),
        _ => Err(Error::Data(format!("a result of shape {shape:?} is past the limit of 2^30 values. {remedy}"))),
    }
}

/// Draws `count` data: rows with their observation noise, and images without.
pub fn sample(fitted: &Fitted, count: usize, seed: u64) -> Result<Array> {
    let Fitted { model, schema, .. } = fitted;
    let cells = schema.layout().cells();
    check_size(&[count, cells], "Draw fewer")?;
    let key = Key::new(seed).with("sample");
    let mut array = schema.empty_array();
    for start in (0..count).step_by(chunk_rows(cells)) {
        let noise = &mut Noise::new((start..count.min(start + chunk_rows(cells))).map(|row| key.at(row)), 1);
        let z = model.prior.draw(noise);
        let drawn =
            if matches!(schema, Schema::Images(_)) { model.decoder.mean(z) } else { model.decoder.draw(z, noise) };
        schema.decode(&values(drawn), &mut array);
    }
    Ok(array)
}
