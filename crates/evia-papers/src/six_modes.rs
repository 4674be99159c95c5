//! Figure 2: a prior with six modes, observed through a nonlinear rotation.

use evia::Result;
use evia::config::{LikelihoodName, Profile};
use evia::inverse::{Anchor, Function, InverseSettings, Inversion, Setup};
use evia::posterior::run_chains;
use evia_latent::{
    Config, Key, Layout, Matrix, Noise, Observed, Prior, Rows, Trainer, matrix, mean, mean_copies, repeat_rows,
    select_rows, values,
};

use super::Context;
use super::grid::{Grid, alignment, kl, scatter};
use super::subplots::{Subplot, Subplots};

const GRID: Grid = Grid { limits: [3.0; 2], side: 0.2 };
const RADIUS: f32 = 2.0;
const SD: f32 = 0.2;
const ROWS: usize = 1024;
const TEST_ROWS: usize = 5000;
const PARTICLES: usize = 4;

/// A rotation by an angle that grows with the distance from the origin.
fn swirl(z: Matrix) -> Matrix {
    let angle = (z.clone().square().sum_dim(1) + 1.0).sqrt() * 0.4;
    let turned = z.clone().matmul(matrix(vec![0.0, 1.0, -1.0, 0.0], 2));
    z * angle.clone().cos() + turned * angle.sin()
}

/// The state of new chains on the test observations.
struct Snapshot {
    particles: Matrix,
    anchors: Matrix,
    decoded: Matrix,
}

struct Task {
    prior: Prior,
    training: Matrix,
    test: Observed,
    key: Key,
}

impl Rows for Task {
    fn count(&self) -> usize {
        ROWS
    }

    fn batch(&self, _: usize, rows: &[usize]) -> Observed {
        Observed::complete(select_rows(self.training.clone(), rows))
    }
}

impl Task {
    fn normal(&self, rows: usize) -> Matrix {
        Noise::new([self.key.with("start")], rows * PARTICLES).normal(2)
    }

    /// Algorithm 1, with the operator known. Returns snapshots before and after training.
    fn invert(&self, ctx: &Context, anchor: Anchor) -> Result<[Snapshot; 2]> {
        let settings =
            "sampler=langevin step_size=0.005 sampler_steps=20 cost_weight=10 tether=1 batch_size=64 hidden=64,64";
        let config = InverseSettings::new(2).with(|it| it.sampler.particles = PARTICLES);
        let config = &ctx
            .overrides(&format!("{settings} steps=1500 lipschitz=8 learning_rate=0.003 schedule=cosine betas=0.5,0.9"))?
            .apply(&config)?;
        let (operator, observations) = (&Function { shape: [2, 2], function: swirl }, &values(self.training.clone()));
        let prior = &|_: &[usize], noise: &mut Noise| self.prior.draw(noise);
        let mut inversion = Inversion::new(config, Setup { operator, observations, prior, reference: None, anchor })?;
        inversion.buffer = values(self.normal(ROWS));
        let snapshot = |inversion: &Inversion| {
            let particles = inversion.sample(&self.test, self.normal(TEST_ROWS), 15, self.key);
            let anchors = inversion.anchor(&self.test, particles.clone());
            Snapshot { anchors, decoded: swirl(particles.clone()), particles }
        };
        let before = snapshot(&inversion);
        (0..config.optimiser.steps).try_for_each(|_| inversion.step().map(drop))?;
        Ok([before, snapshot(&inversion)])
    }

    /// Algorithm 2, which has to learn the operator too.
    fn amortise(&self, ctx: &Context) -> Result<[Snapshot; 2]> {
        let settings =
            format!("prior=mixture prior_components=6 prior_radius={RADIUS} prior_sd={SD} chains={PARTICLES}");
        // Eq. 20 knows the prior only through the critic. Its density would hold two clusters in one mode.
        let target = "prior_weight=0 critic_weight=1 tether=1 lipschitz=8 penalty_weight=0.1 encoder=point warmup=0";
        let overrides = ctx
            .overrides(&format!("particles=2 sampler_steps=4 {settings} {target} latent=2 hidden=64,64 steps=2000"))?;
        let layout = Layout::Image([1, 1, 2]);
        let profile = Profile { rows: ROWS, layout: layout.clone(), likelihood: LikelihoodName::Gaussian };
        let mut trainer = Trainer::with_random_split(overrides.resolve(Config::suited_to(&profile))?, &layout, self)?;
        let snapshot = |trainer: &Trainer| {
            let (model, keys) = (&trainer.models()[0], Vec::from_iter((0..TEST_ROWS).map(|row| self.key.at(row))));
            let particles =
                run_chains(model, &trainer.config.posterior, &self.test, &keys).0.pop().expect("a kept step");
            let anchors = model.encoder.mean_field(&self.test).mean;
            Snapshot { anchors, decoded: model.decoder.mean(particles.clone()), particles }
        };
        let before = snapshot(&trainer);
        while !trainer.is_done() {
            trainer.advance()?;
        }
        Ok([before, snapshot(&trainer)])
    }

    fn metrics(&self, snapshot: &Snapshot) -> [String; 4] {
        let [covered, held] = alignment(&self.prior, &snapshot.particles).map(|it| format!("{it:.0}"));
        let error = (mean_copies(snapshot.decoded.clone(), PARTICLES) - self.test.values()).square().sum_dim(1);
        let divergence = kl(&GRID.integrate(&self.prior), &GRID.histogram(snapshot.particles.clone()));
        [covered, held, format!("{:.3}", divergence), format!("{:.3}", mean(error).sqrt())]
    }
}

pub fn run(ctx: &mut Context) -> Result<()> {
    let (prior, key) = (Prior::ring(2, 6, RADIUS, SD), Key::new(ctx.seed));
    let [training, test] = [ROWS, TEST_ROWS].map(|rows| swirl(prior.draw(&mut Noise::new([key.at(rows)], rows))));
    let task = Task { prior, training, test: Observed::complete(test), key };
    let runs = [
        ("Algorithm 1 (running mean)", task.invert(ctx, Anchor::RunningMean)?),
        ("Algorithm 1 (encoder)", task.invert(ctx, Anchor::Encoder)?),
        ("Algorithm 2", task.amortise(ctx)?),
    ];
    let (mut lines, mut plots) = (Vec::new(), Vec::new());
    for (name, [before, after]) in runs {
        for (stage, snapshot) in [("untrained", &before), ("trained", &after)] {
            lines.push([name, stage].map(str::to_owned).into_iter().chain(task.metrics(snapshot)).collect());
        }
        let latents = |title: &str, it: &Snapshot| Subplot {
            title: title.to_owned(),
            shade: Grid { side: 0.1, ..GRID }.shade(&task.prior),
            marks: vec![scatter(0, it.particles.clone()), scatter(1, it.anchors.clone())],
        };
        let marks = vec![scatter(0, after.decoded.clone()), scatter(2, repeat_rows(task.test.values(), PARTICLES))];
        let decoded = Subplot { title: "decoded".into(), shade: Vec::new(), marks };
        plots.extend([latents(name, &before), latents("trained", &after), decoded]);
    }
    let columns =
        "method, critic, modes covered, % within 3 sd of a mode, KL from the prior, error of the decoded mean";
    ctx.table("modes", "Fresh chains on new observations", columns, lines)?;
    let legend = &["particles", "anchors", "observations"];
    Subplots { plots, columns: 3, limits: GRID.limits, legend }
        .write(&ctx.figure("six-modes.svg", "Figure 2: untrained, trained and decoded"))
}
