//! Figures 3, 4 and 9: two latents under a ring of ten Gaussians, on MNIST or Fashion-MNIST.

use evia::config::MethodName;
use evia::data::{self, Array, Data, Dtype, Reading};
use evia::run::Fitted;
use evia::{Error, Result, task};
use evia_latent::{Key, Matrix, Noise, Observed, matrix, mean, values};

use super::Lab;
use super::classifier::{Classifier, levels};
use super::contest::{Contest, Entrant, samples};
use super::panels::{Panel, Panels};
use super::plane::{Plane, alignment, cloud};
use super::quality::{coverage, covered, frechet};

const PLANE: Plane = Plane { reach: [5.0; 2], side: 0.2 };
const TESTED: usize = 2000;
const COLUMNS: &[(&str, usize)] = &[
    ("modes covered", 1),
    ("% in a mode", 0),
    ("Fréchet", 1),
    ("precision", 2),
    ("recall", 2),
    ("coverage", 2),
    ("squared error", 4),
];
/// The entrants that are pictured.
const SHOWN: [&str; 5] = ["vae", "aae-gp", "wae-gp", "evia", "default"];

fn entrants(lab: &Lab) -> Vec<Entrant> {
    let narrow =
        "channels=16,32 hidden=128 critic_hidden=64,64 batch_size=64 steps=1500 averaging=0.1 checkpoint_every=5000";
    let shared =
        format!("validation=0.002 {}", lab.scale(narrow, "channels=128,256 hidden=128 batch_size=256 steps=5000"));
    let published =
        |own: &str| format!("preset:paper-mnist {shared} {} {own}", lab.scale("learning_rate=0.002 particles=4", ""));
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

/// The images and labels of one part of the set.
fn read(lab: &Lab, part: &str) -> Result<[Array; 2]> {
    let path = |kind: &str| lab.data().map(|folder| folder.join(format!("{part}-{kind}-ubyte.gz")));
    let (images, labels) = (data::read_array(&path("images-idx3")?)?, data::read_array(&path("labels-idx1")?)?);
    if images.shape.len() != 3
        || images.values.dtype() != Dtype::U8
        || images.rows() < 20
        || labels.shape != [images.rows()]
    {
        let problem = "it does not hold MNIST's 8-bit images, one for each label. Download both again".into();
        return Err(Error::File { path: path("images-idx3")?, problem });
    }
    Ok([images, labels])
}

/// Each method's own answer for each image: a draw of its posterior for EVIA, and of its encoder for the others.
fn answers(fitted: &Fitted, test: &Data, images: &Matrix, seed: u64) -> Result<Matrix> {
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

pub fn run(lab: &mut Lab, name: &str) -> Result<()> {
    let ([images, labels], [test, truths]) = (read(lab, "train")?, read(lab, "t10k")?);
    let classifier = Classifier::train(&images, &labels, (images.rows() / 20).max(20))?;
    // The two halves of MNIST's test set come from different writers.
    let spaced = |all: &Array| (0..all.rows()).step_by(all.rows().div_ceil(TESTED));
    let (others, real) = (levels(&images, spaced(&images)), levels(&test, spaced(&test)));
    let (count, seed) = (real.dims()[0], lab.seed);
    let features = &classifier.features(real.clone());
    let hits = classifier
        .classes(features.clone())
        .into_iter()
        .zip(spaced(&test))
        .filter(|&(it, row)| it as f64 == truths.values.get(row));
    let others = &classifier.features(others);
    let caption = format!(
        "The classifier is right on {:.1}% of the {count} test images. Training images score {:.1}, {:.2}, {:.2} and {:.2}.",
        100.0 * hits.count() as f64 / count as f64,
        frechet(features, others),
        covered(others, features),
        covered(features, others),
        coverage(features, others)
    );
    let bytes: Vec<u8> = values(real.clone() * 255.0).into_iter().map(|it| it.round() as u8).collect();
    let test = Array { shape: [&[count], &test.shape[1..]].concat(), values: bytes.into() };
    let test = &Data::from_array(test, &Reading::default(), None)?;

    let judge = &|fitted: &Fitted| {
        let (model, latents) = (&fitted.ensemble()?.members[0], answers(fitted, test, &real, seed)?);
        let drawn = &classifier.features(levels(&task::sample_images(fitted, count, seed)?, 0..count));
        let error = mean((model.decoder.mean(latents.clone()) - real.clone()).square());
        let quality = [
            frechet(features, drawn),
            covered(drawn, features),
            covered(features, drawn),
            coverage(features, drawn),
            error.into(),
        ];
        Ok(alignment(&model.prior, &latents).into_iter().chain(quality).collect())
    };
    let training = &lab.data()?.join("train-images-idx3-ubyte.gz");
    let contest = Contest {
        name,
        training,
        entrants: entrants(lab),
        seeds: lab.scale(3, 1),
        pace: "default",
        columns: COLUMNS,
        judge,
    };
    let mut models = contest.hold(lab, &caption)?;
    models.retain(|(method, _)| SHOWN.contains(method));
    let panel = |(method, fitted): &(&str, Fitted)| {
        let model = &fitted.ensemble()?.members[0];
        let means = model.encoder.mean_field(&Observed::complete(real.clone())).mean;
        let marks = vec![cloud(1, answers(fitted, test, &real, seed)?), cloud(0, means)];
        Ok(Panel { title: method.to_string(), shade: PLANE.shade(&model.prior), marks })
    };
    let panels = models.iter().map(panel).collect::<Result<Vec<_>>>()?;
    if panels.is_empty() {
        return Ok(());
    }
    samples(lab, &models, [2, 24])?;
    let legend = &["the encoder's means", "the method's answers"];
    Panels { panels, columns: 3, reach: PLANE.reach, legend }
        .write(&lab.figure("latents.svg", "Test images over the prior"))
}
