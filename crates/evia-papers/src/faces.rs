//! Figure 5: samples from the recipe of section B.2, on any folder of photographs.

use evia::data::{Array, Data};
use evia::run::Fitted;
use evia::{Result, task};
use evia_latent::{Matrix, Observed, mean};

use super::Lab;
use super::classifier::levels;
use super::contest::{Contest, Entrant, samples};
use super::faces_bounds::split;
use super::quality::frechet;
use super::trial::Corpus;

const SIDE: usize = 64;
const DRAWN: usize = 1000;
const COLUMNS: &[(&str, usize)] = &[("Fréchet", 2), ("from the bare prior", 2), ("sharpness", 2), ("squared error", 4)];

fn entrants(lab: &Lab) -> Vec<Entrant> {
    let narrow = "channels=8,16,32,64 latent=32 critic_hidden=64,64 batch_size=32 steps=1000 averaging=0.1 checkpoint_every=5000";
    let shared = format!(
        "validation=0.01 {}",
        lab.scale(narrow, "channels=64,128,256,512 latent=128 batch_size=128 steps=25433")
    );
    let published =
        |own: &str| format!("preset:paper-celeba {shared} {} {own}", lab.scale("learning_rate=0.002 particles=2", ""));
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

/// The mean colour of each of 8 by 8 squares.
fn thumbnails(images: Matrix) -> Matrix {
    let [rows, width] = images.dims();
    let channels = width / (SIDE * SIDE);
    images.reshape([rows * 8, SIDE / 8, 8, SIDE / 8, channels]).mean_dim(3).mean_dim(1).reshape([rows, 64 * channels])
}

/// The mean step in brightness from one line of pixels to the next.
fn roughness(images: Matrix) -> f64 {
    let width = images.dims()[1];
    let [upper, lower] = [0, width / SIDE].map(|first| images.clone().narrow(1, first, width - width / SIDE));
    mean((upper - lower).abs()).into()
}

pub fn run(lab: &mut Lab) -> Result<()> {
    let (corpus, seed) = (Corpus::new(lab, || split(lab))?, lab.seed);
    let (seen, Data::Images(test)) = (evia::data::read_array(&corpus.training)?, &corpus.test) else { return Ok(()) };
    let all = |images: &Array| levels(images, 0..images.rows());
    let judge = &|fitted: &Fitted| {
        let mut bare = fitted.clone();
        bare.config.posterior.generation_steps = 0;
        let draw = |fitted: &Fitted| task::sample_images(fitted, DRAWN, seed).map(|it| all(&it));
        let (drawn, bare, real, test) = (draw(fitted)?, draw(&bare)?, all(&seen), all(&test.array));
        let [own, bare] = [drawn.clone(), bare].map(|it| frechet(&thumbnails(real.clone()), &thumbnails(it)));
        let model = &fitted.ensemble()?.members[0];
        let rebuilt = model.decoder.mean(model.encoder.mean_field(&Observed::complete(test.clone())).mean);
        Ok(vec![own, bare, roughness(drawn) / roughness(real), mean((rebuilt - test).square()).into()])
    };
    let contest = Contest {
        name: "faces",
        training: &corpus.training,
        entrants: entrants(lab),
        seeds: lab.scale(3, 1),
        pace: "default",
        columns: COLUMNS,
        judge,
    };
    let caption = "The distance is between thumbnails of 8 by 8, and a photograph's sharpness is 1.";
    let models = contest.hold(lab, caption)?;
    samples(lab, &models, [1, 12])
}
