//! Figure 5: samples from the models of section B.2, on any folder of photographs.

use evia::data::{Array, Data};
use evia::run::Fitted;
use evia::{Result, task};
use evia_latent::{Matrix, Observed, mean};

use super::Context;
use super::benchmark::{Benchmark, Method, samples};
use super::classifier::scaled_pixels;
use super::faces_bounds::split;
use super::quality::frechet;
use super::trial::Dataset;

const SIDE: usize = 64;
const DRAWN: usize = 1000;
const COLUMNS: &[(&str, usize)] = &[("Fréchet", 2), ("from the bare prior", 2), ("sharpness", 2), ("squared error", 4)];

fn methods(ctx: &Context) -> Vec<Method> {
    let narrow = "channels=8,16,32,64 latent=32 critic_hidden=64,64 batch_size=32 steps=1000 averaging=0.1 \
                  checkpoint_every=5000";
    let full = "channels=64,128,256,512 latent=128 batch_size=128 steps=25433";
    let shared = format!("validation=0.01 {}", ctx.scale(narrow, full));
    let published =
        |own: &str| format!("preset:paper-celeba {shared} {} {own}", ctx.scale("learning_rate=0.002 particles=2", ""));
    vec![
        ("vae", published("method=vae encoder=gaussian generation_steps=0")),
        ("aae-gp", published("method=aae divergence_weight=0 generation_steps=0")),
        // Without its particles, the published EVIA is this very method.
        ("wae-gp", published("method=wae-gan generation_steps=0")),
        ("evia", published("")),
        ("evia-no-critic", published("critic_steps=0 divergence_weight=0")),
        ("default", format!("{shared} particles=2 sampler_steps=4")),
        ("default-no-refinement", format!("{shared} warmup=1")),
    ]
}

/// Average-pools images to 8 by 8 pixels.
fn thumbnails(images: Matrix) -> Matrix {
    let [rows, width] = images.dims();
    let channels = width / (SIDE * SIDE);
    images.reshape([rows * 8, SIDE / 8, 8, SIDE / 8, channels]).mean_dim(3).mean_dim(1).reshape([rows, 64 * channels])
}

/// The mean absolute difference between vertically adjacent pixels.
fn sharpness(images: Matrix) -> f64 {
    let width = images.dims()[1];
    let [upper, lower] = [0, width / SIDE].map(|first| images.clone().narrow(1, first, width - width / SIDE));
    mean((upper - lower).abs()).into()
}

pub fn run(ctx: &mut Context) -> Result<()> {
    let Dataset { training, test } = &Dataset::new(ctx, || split(ctx))?;
    let (seen, Data::Images(test)) = (evia::data::read_array(training)?, test) else { return Ok(()) };
    let seed = ctx.seed;
    let all = |images: &Array| scaled_pixels(images, 0..images.rows());
    let evaluate = &|fitted: &Fitted| {
        let mut bare = fitted.clone();
        bare.config.posterior.generation_steps = 0;
        let draw = |fitted: &Fitted| task::sample_images(fitted, DRAWN, seed).map(|it| all(&it));
        let (drawn, bare, real, test) = (draw(fitted)?, draw(&bare)?, all(&seen), all(&test.array));
        let [own, bare] = [drawn.clone(), bare].map(|it| frechet(&thumbnails(real.clone()), &thumbnails(it)));
        let model = &fitted.ensemble()?.members[0];
        let decoded = model.decoder.mean(model.encoder.mean_field(&Observed::complete(test.clone())).mean);
        Ok(vec![own, bare, sharpness(drawn) / sharpness(real), mean((decoded - test).square()).into()])
    };
    let methods = methods(ctx);
    let seeds = ctx.scale(3, 1);
    let name = "faces";
    let benchmark = Benchmark { name, training, methods, seeds, reference: "default", columns: COLUMNS, evaluate };
    let caption = "The distance is between thumbnails of 8 by 8, and a photograph's sharpness is 1.";
    let models = benchmark.run(ctx, caption)?;
    samples(ctx, &models, [1, 12])
}
