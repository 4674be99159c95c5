//! Sections I and K.2 to K.5 of the bounds paper, on binarised MNIST.

use evia::data::{self, Array, Values};
use evia::stats::{moments, quantile};
use evia::{Error, Result};
use evia_latent::Key;
use rand::RngExt;

use super::Context;
use super::trial::{BOUNDS, Dataset, Trial, convergence, tabulate};

const AVB_GLBO: &str = "method=avb bound=glbo bound_draws=5 smoothing=0.3";

pub fn run(ctx: &mut Context) -> Result<()> {
    let dataset = Dataset::new(ctx, || Ok([binarised(ctx, "train")?, binarised(ctx, "t10k")?]))?;
    let dense = |steps: usize| {
        format!("latent=32 channels=[] hidden=400 checkpoint_every=2000 steps={}", ctx.scale(steps, 300_000))
    };
    let (usual, short, tested) = (dense(5000), dense(2000), ctx.scale(500, 10_000));

    let bounds = dataset.trials(ctx, &usual, &BOUNDS, tested)?;
    let variants = [
        ("flow-elbo", "method=vae bound_draws=5 encoder=flow".to_owned()),
        ("flow-glbo", "method=glbo encoder=flow".into()),
        ("avb-elbo", "method=avb bound_draws=5".into()),
        ("avb-glbo", format!("{AVB_GLBO} bound_temperature=100")),
    ];
    let variants = dataset.trials(ctx, &usual, &variants, tested)?;
    let caption = "Five draws and 32 latents. The negative log likelihood is by importance sampling and annealing.";
    tabulate(ctx, "bounds", caption, &bounds.iter().chain(&variants).collect::<Vec<_>>())?;
    convergence(ctx, &bounds)?;

    let variant = |power: i32| (format!("temperature-{}", 1 << power), format!("bound_temperature={}", 1 << power));
    let sweep = Vec::from_iter((3..=10).map(variant));
    let sweep = dataset.trials(ctx, &format!("{short} {AVB_GLBO}"), &sweep, tested / 2)?;
    tabulate(ctx, "temperature", "AVB under GLBO, by temperature.", &sweep.iter().collect::<Vec<_>>())?;
    let point = |trial: &Trial| {
        let temperature: f64 = trial.name.rsplit_once('-')?.1.parse().ok()?;
        Some((temperature.log2(), -moments(trial.losses.iter().copied())[0]))
    };
    let series = vec![("AVB-GLBO".into(), sweep.iter().filter_map(point).collect())];
    ctx.chart("temperature", "Test evidence against temperature", ["log2 T", "mean log evidence"], series)?;

    let saturating = [("saturating", "phi=saturating"), ("saturating-from-90", "phi=fixed lower=-90")];
    let saturating = dataset.trials(ctx, &format!("{usual} method=glbo"), &saturating, tested)?;
    let compared: Vec<&Trial> = bounds.iter().filter(|it| it.name == "glbo").chain(&saturating).collect();
    tabulate(ctx, "saturating", "GLBO with the logarithm and with a saturating phi.", &compared)?;
    let loss_at = |trial: &Trial, level: f32| quantile(trial.losses.clone(), 1.0 - level);
    let change = |trial: &&Trial| {
        let levels = (1..50u8).map(|step| f32::from(step) / 50.0);
        let gain = |level: f32| (level.into(), loss_at(compared[0], level) - loss_at(trial, level));
        (trial.name.clone(), levels.map(gain).collect())
    };
    let axes = ["quantile of the test evidence", "nats gained over the first"];
    ctx.chart("saturating", "Which images gain from a saturating phi", axes, compared.iter().map(change).collect())?;

    let size = ctx.scale("steps=8000", "steps=300000 channels=32,64");
    let best = format!("method=glbo latent=32 checkpoint_every=2000 {}", size);
    if let Some(best) = dataset.trial(ctx, "convolutional", &best, 10_000)? {
        tabulate(ctx, "convolutional", "GLBO with convolutions, on every test image.", &[&best])?;
        dataset.pictures(ctx, &best)?;
    }
    variants.iter().filter(|it| it.name == "avb-glbo").try_for_each(|trial| dataset.pictures(ctx, trial))
}

/// Samples each pixel once, with its grey level as the probability. A threshold would make far easier data.
fn binarised(ctx: &Context, part: &str) -> Result<Array> {
    let path = ctx.data()?.join(format!("{part}-images-idx3-ubyte.gz"));
    let Array { shape, values: Values::U8(grey) } = data::read_array(&path)? else {
        return Err(Error::File { path, problem: "it does not hold MNIST's 8-bit images. Download it again".into() });
    };
    let generator = &mut Key::new(0).with(part).generator();
    let drawn = grey.into_iter().map(|level| 255 * u8::from(generator.random_range(0..255) < level));
    Ok(Array { shape, values: drawn.collect::<Vec<_>>().into() })
}
