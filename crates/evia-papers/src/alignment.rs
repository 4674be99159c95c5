//! Figures 3, 4 and 9: a 2-D latent space whose prior is a ring of ten Gaussians, on MNIST or Fashion-MNIST.

use evia::config::MethodName;
use evia::data::{self, Array, Data, Dtype, Reading};
use evia::run::Fitted;
use evia::{Error, Result, task};
use evia_latent::{Key, Matrix, Noise, Observed, matrix, mean, values};

use super::Context;
use super::benchmark::{Benchmark, Method, samples};
use super::classifier::{Classifier, scaled_pixels};
use super::grid::{Grid, alignment, scatter};
use super::quality::metrics;
use super::subplots::{Subplot, Subplots};

const GRID: Grid = Grid { limits: [5.0; 2], side: 0.2 };
const TEST_ROWS: usize = 2000;
const COLUMNS: &[(&str, usize)] = &[
    ("modes covered", 1),
    ("% in a mode", 0),
    ("Fréchet", 1),
    ("precision", 2),
    ("recall", 2),
    ("coverage", 2),
    ("squared error", 4),
];
/// The methods that appear in the figures.
const SHOWN: [&str; 5] = ["vae", "aae-gp", "wae-gp", "evia", "default"];

fn methods(ctx: &Context) -> Vec<Method> {
    let narrow =
        "channels=16,32 hidden=128 critic_hidden=64,64 batch_size=64 steps=1500 averaging=0.1 checkpoint_every=5000";
    let shared =
        format!("validation=0.002 {}", ctx.scale(narrow, "channels=128,256 hidden=128 batch_size=256 steps=5000"));
    let published =
        |own: &str| format!("preset:paper-mnist {shared} {} {own}", ctx.scale("learning_rate=0.002 particles=4", ""));
    let default = |own: &str| format!("latent=2 prior=mixture particles=2 sampler_steps=4 {shared} {own}");
    vec![
        ("vae", published("method=vae encoder=gaussian")),
        // Without its particles, the published EVIA is this very method.
        ("aae-gp", published("method=aae")),
        ("wae-gp", published("method=wae-gan adversarial_pace=0 divergence_weight=30")),
        ("evia", published("")),
        ("evia-no-critic", published("critic_steps=0 adversarial_pace=0")),
        ("default", default("")),
        ("default-no-critic", default("critic_steps=0")),
        ("default-no-refinement", default("warmup=1")),
    ]
}

/// The images and labels of the training set or the test set.
fn read(ctx: &Context, part: &str) -> Result<[Array; 2]> {
    let path = |kind: &str| ctx.data().map(|folder| folder.join(format!("{part}-{kind}-ubyte.gz")));
    let (images, labels) = (data::read_array(&path("images-idx3")?)?, data::read_array(&path("labels-idx1")?)?);
    let is_mnist = images.shape.len() == 3 && images.values.dtype() == Dtype::U8;
    if !is_mnist || images.rows() < 20 || labels.shape != [images.rows()] {
        let problem = "it does not hold MNIST's 8-bit images, one for each label. Download both again".into();
        return Err(Error::File { path: path("images-idx3")?, problem });
    }
    Ok([images, labels])
}

/// One latent sample for each image: from the posterior for EVIA, and from the encoder for the other methods.
fn sample_latents(fitted: &Fitted, test: &Data, images: &Matrix, seed: u64) -> Result<Matrix> {
    let config = &fitted.config;
    if config.method.name != MethodName::Evia || config.method.warmup == 1.0 {
        let noise = &mut Noise::new([Key::new(seed)], test.count());
        return Ok(fitted.ensemble()?.members[0].encoder.answer(&Observed::complete(images.clone()), noise));
    }
    let mut fewer = fitted.clone();
    (fewer.config.posterior.chains, fewer.config.posterior.kept_steps) = (config.posterior.chains.min(4), 1);
    let (draws, _) = task::encode(&fewer, test, Some(1), seed, &mut ())?;
    Ok(matrix((0..2 * test.count()).map(|at| draws.values.get(at) as f32).collect(), 2))
}

pub fn run(ctx: &mut Context, name: &str) -> Result<()> {
    let ([images, labels], [test, test_labels]) = (read(ctx, "train")?, read(ctx, "t10k")?);
    let classifier = Classifier::train(&images, &labels, (images.rows() / 20).max(20))?;
    // The two halves of MNIST's test set come from different writers.
    let spaced = |all: &Array| (0..all.rows()).step_by(all.rows().div_ceil(TEST_ROWS));
    let (others, real) = (scaled_pixels(&images, spaced(&images)), scaled_pixels(&test, spaced(&test)));
    let (count, seed) = (real.dims()[0], ctx.seed);
    let features = &classifier.features(real.clone());
    let predictions = classifier.classes(features.clone()).into_iter().zip(spaced(&test));
    let correct = predictions.filter(|&(class, row)| class as f64 == test_labels.values.get(row)).count();
    let accuracy = 100.0 * correct as f64 / count as f64;
    let [distance, precision, recall, coverage] = metrics(features, &classifier.features(others));
    let caption = format!(
        "The classifier is right on {:.1}% of the {count} test images. \
         Training images score {:.1}, {:.2}, {:.2} and {:.2}.",
        accuracy, distance, precision, recall, coverage
    );
    let bytes: Vec<u8> = values(real.clone() * 255.0).into_iter().map(|it| it.round() as u8).collect();
    let test = Array { shape: [&[count], &test.shape[1..]].concat(), values: bytes.into() };
    let test = &Data::from_array(test, &Reading::default(), None)?;

    let evaluate = &|fitted: &Fitted| {
        let (model, latents) = (&fitted.ensemble()?.members[0], sample_latents(fitted, test, &real, seed)?);
        let drawn = &classifier.features(scaled_pixels(&task::sample_images(fitted, count, seed)?, 0..count));
        let error = mean((model.decoder.mean(latents.clone()) - real.clone()).square());
        Ok([&alignment(&model.prior, &latents)[..], &metrics(features, drawn), &[error.into()]].concat())
    };
    let training = &ctx.data()?.join("train-images-idx3-ubyte.gz");
    let methods = methods(ctx);
    let seeds = ctx.scale(3, 1);
    let benchmark = Benchmark { name, training, methods, seeds, reference: "default", columns: COLUMNS, evaluate };
    let mut models = benchmark.run(ctx, &caption)?;
    models.retain(|(method, _)| SHOWN.contains(method));
    let plot = |(method, fitted): &(&str, Fitted)| {
        let model = &fitted.ensemble()?.members[0];
        let means = model.encoder.mean_field(&Observed::complete(real.clone())).mean;
        let marks = vec![scatter(1, sample_latents(fitted, test, &real, seed)?), scatter(0, means)];
        Ok(Subplot { title: method.to_string(), shade: GRID.shade(&model.prior), marks })
    };
    let plots = models.iter().map(plot).collect::<Result<Vec<_>>>()?;
    if plots.is_empty() {
        return Ok(());
    }
    samples(ctx, &models, [2, 24])?;
    let legend = &["the encoder's means", "the method's answers"];
    Subplots { plots, columns: 3, limits: GRID.limits, legend }
        .write(&ctx.figure("latents.svg", "Test images over the prior"))
}
