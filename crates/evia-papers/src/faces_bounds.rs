//! Section K.3 of the bounds paper: how fast training converges under each bound, on any folder of photographs.

use evia::data::{self, Array, Data, Reading, Values};
use evia::{Error, Result};

use super::Context;
use super::trial::{BOUNDS, Dataset, convergence, tabulate};

const NARROWED: &str =
    "channels=8,16,32,64,128 hidden=128 latent=32 batch_size=16 steps=1200 checkpoint_every=250 learning_rate=0.002";

pub fn run(ctx: &mut Context) -> Result<()> {
    let dataset = Dataset::new(ctx, || split(ctx))?;
    let settings = format!("preset:paper-faces {}", ctx.scale(NARROWED, "steps=100000"));
    let trials = dataset.trials(ctx, &settings, &BOUNDS, ctx.scale(34, 2000))?;
    tabulate(ctx, "bounds", "Five draws, on the network of Table SM 1.", &trials.iter().collect::<Vec<_>>())?;
    convergence(ctx, &trials)?;
    trials.iter().filter(|it| it.name == "glbo").try_for_each(|trial| dataset.pictures(ctx, trial))
}

/// The photographs at 64 by 64, with every twentieth set aside for testing.
pub fn split(ctx: &Context) -> Result<[Array; 2]> {
    let (path, reading) = (ctx.data()?, Reading { size: Some([64; 2]), crop: true, ..Reading::default() });
    let array = match data::read(path, &reading, None)? {
        Data::Images(images) if images.array.rows() >= 40 => images.array,
        _ => return Err(Error::File { path: path.into(), problem: "give a folder of at least 40 photographs".into() }),
    };
    Ok([false, true].map(|is_test| {
        let rows = (0..array.rows()).filter(|row| (row % 20 == 0) == is_test);
        let mut values = Values::empty(array.values.dtype());
        rows.clone().for_each(|row| array.each_in_row(row, |value| values.extend(std::iter::once(value))));
        Array { shape: [&[rows.count()], &array.shape[1..]].concat(), values }
    }))
}
