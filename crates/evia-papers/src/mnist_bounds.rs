//! Sections I and K.2 to K.5, on binarised MNIST.

use evia::data::{self, Array, Values};
use evia::stats::{moments, quantile};
use evia::{Error, Result};
use evia_latent::Key;
use rand::RngExt;

use super::Lab;
use super::trial::{BOUNDS, Corpus, Trial, convergence, tabulate};

const AVB_GLBO: &str = "method=avb bound=glbo bound_draws=5 smoothing=0.3";

pub fn run(lab: &mut Lab) -> Result<()> {
    let corpus = Corpus::new(lab, || Ok([binarised(lab, "train")?, binarised(lab, "t10k")?]))?;
    let dense = |steps: usize| {
        format!("latent=32 channels=[] hidden=400 checkpoint_every=2000 steps={}", lab.scale(steps, 300_000))
    };
    let (usual, short, tested) = (dense(5000), dense(2000), lab.scale(500, 10_000));

    let bounds = corpus.trials(lab, &usual, &BOUNDS, tested)?;
    let variants = [
        ("flow-elbo", "method=vae bound_draws=5 encoder=flow".to_owned()),
        ("flow-glbo", "method=glbo encoder=flow".into()),
        ("avb-elbo", "method=avb bound_draws=5".into()),
        ("avb-glbo", format!("{AVB_GLBO} bound_temperature=100")),
    ];
    let variants = corpus.trials(lab, &usual, &variants, tested)?;
    let caption = "Five draws and 32 latents. The negative log likelihood is by importance sampling and annealing.";
    tabulate(lab, "bounds", caption, &bounds.iter().chain(&variants).collect::<Vec<_>>())?;
    convergence(lab, "convergence", &bounds)?;

    let sweep: Vec<_> = (3..=10)
        .map(|power| (format!("temperature-{}", 1 << power), format!("bound_temperature={}", 1 << power)))
        .collect();
    let sweep = corpus.trials(lab, &format!("{short} {AVB_GLBO}"), &sweep, tested / 2)?;
    tabulate(lab, "temperature", "AVB under GLBO, by temperature.", &sweep.iter().collect::<Vec<_>>())?;
    let point = |trial: &Trial| {
        let temperature: f64 = trial.name.rsplit_once('-')?.1.parse().ok()?;
        Some((temperature.log2(), -moments(trial.losses.iter().copied())[0]))
    };
    let series = vec![("AVB-GLBO".into(), sweep.iter().filter_map(point).collect())];
    lab.chart("temperature", "Test evidence against temperature", ["log2 T", "mean log evidence"], series)?;

    let saturating = [("saturating", "phi=saturating"), ("saturating-from-90", "phi=fixed lower=-90")];
    let saturating = corpus.trials(lab, &format!("{usual} method=glbo"), &saturating, tested)?;
    let compared: Vec<&Trial> = bounds.iter().filter(|it| it.name == "glbo").chain(&saturating).collect();
    tabulate(lab, "saturating", "GLBO with the logarithm and with a saturating phi.", &compared)?;
    let shares = || (1..50u8).map(|step| f32::from(step) / 50.0);
    let change = |trial: &&Trial| {
        let gain = |share: f32| {
            quantile(compared[0].losses.clone(), 1.0 - share) - quantile(trial.losses.clone(), 1.0 - share)
        };
        (trial.name.clone(), shares().map(|share| (share.into(), gain(share))).collect())
    };
    let axes = ["quantile of the test evidence", "nats gained over the first"];
    lab.chart("saturating", "Which images gain from a saturating phi", axes, compared.iter().map(change).collect())?;

    let best = format!(
        "method=glbo latent=32 checkpoint_every=2000 {}",
        lab.scale("steps=8000", "steps=300000 channels=32,64")
    );
    if let Some(best) = corpus.trial(lab, "convolutional", &best, 10_000)? {
        tabulate(lab, "convolutional", "GLBO with convolutions, on every test image.", &[&best])?;
        corpus.pictures(lab, &best)?;
    }
    variants.iter().filter(|it| it.name == "avb-glbo").try_for_each(|trial| corpus.pictures(lab, trial))
}

/// Each pixel is drawn once, with its grey level as its chance. A threshold would make far easier data.
fn binarised(lab: &Lab, part: &str) -> Result<Array> {
    let path = lab.data()?.join(format!("{part}-images-idx3-ubyte.gz"));
    let Array { shape, values: Values::U8(grey) } = data::read_array(&path)? else {
        return Err(Error::File { path, problem: "it does not hold MNIST's 8-bit images. Download it again".into() });
    };
    let generator = &mut Key::new(0).with(part).generator();
    let drawn = grey.into_iter().map(|level| 255 * u8::from(generator.random_range(0..255) < level));
    Ok(Array { shape, values: drawn.collect::<Vec<_>>().into() })
}
