//! Algorithm 1: a critic learns a prior from its draws alone, through chains on observations of a known operator.

use super::operator::Misfit;
use super::smc::jump;
use super::{InverseSettings, Mixture, Operator};
use crate::method::CriticOptimiser;
use crate::net::{Adam, perceptron};
use crate::posterior::Gibbs;
use crate::sampler::{Sampler, StepSizes, Whitened};
use crate::train::Batches;
use crate::{
    Critic, Error, Key, LogDensity, Matrix, Network, Noise, Observed, Result, matrix, mean_copies, pick, repeat_rows,
    values,
};

/// The centre of the tether, z-bar. It stays frozen during a visit's steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Anchor {
    /// The mean of the row's particles as the visit begins.
    RunningMean,
    /// A network of the observation, fitted to the particles by Eq. 17.
    Encoder,
}

/// What Algorithm 1 works on.
pub struct Setup<'a> {
    /// The operator A. The noise's precision, lambda, is the setting `cost_weight`.
    pub operator: &'a dyn Operator,
    /// The observations, one after another, with NaN in unknown cells.
    ///
    /// Training pulls their pooled posterior onto the prior. So they must be a sample from the whole prior, and never
    /// the few that an answer is wanted for.
    pub observations: &'a [f32],
    /// Draws from the prior, given the row of the observations that each stands beside, and a stream for each.
    pub prior: &'a (dyn Fn(&[usize], &mut Noise) -> Matrix + Sync),
    /// A density that the critic only has to correct. Its draws also let chains jump between modes.
    pub reference: Option<&'a Mixture>,
    /// The centre of the tether.
    pub anchor: Anchor,
}

/// Algorithm 1 in training.
pub struct Inversion<'a> {
    /// The critic, w.
    pub critic: Critic,
    /// The buffer: `particles` successive points for each observation. They start as draws from the prior.
    pub buffer: Vec<f32>,
    config: &'a InverseSettings,
    setup: Setup<'a>,
    sampler: Box<dyn Sampler>,
    encoder: Option<(Network, Adam)>,
    optimiser: CriticOptimiser,
    rows: Vec<usize>,
    log_steps: Vec<f32>,
    batches: Batches,
    steps: usize,
}

fn repeated(rows: &[usize], copies: usize) -> Vec<usize> {
    rows.iter().flat_map(|&row| std::iter::repeat_n(row, copies)).collect()
}

impl<'a> Inversion<'a> {
    /// An untrained critic. [`InverseSettings::new`] gives settings to start from.
    pub fn new(config: &'a InverseSettings, setup: Setup<'a>) -> Result<Self> {
        let ([cells, latents], key) = (setup.operator.shape(), Key::new(config.seed).with("inversion"));
        let len = setup.observations.len();
        if latents != config.network.latent || len == 0 || !len.is_multiple_of(cells) {
            let problem = format!("this operator needs `latent` = {latents}, and observations of {cells} values");
            return Err(Error::Data(problem));
        }
        let rows = Vec::from_iter(0..len / cells);
        let owners = repeated(&rows, config.sampler.particles);
        let critic = config.critic.build(&config.network, key.with("critic"))?;
        let encoder = (setup.anchor == Anchor::Encoder).then(|| {
            let layers = perceptron(cells, &config.network.hidden, latents, config.network.hidden_activation());
            let network = Network::random(layers, 0.3, key.with("encoder"), config.network.engine);
            let adam = Adam::new(network.weight_count());
            (network, adam)
        });
        Ok(Self {
            buffer: values((setup.prior)(&owners, &mut Noise::new([key.with("buffer")], owners.len()))),
            optimiser: CriticOptimiser::new(Some(&critic.network), &config.critic),
            sampler: config.sampler.build(config.sampler.particles),
            log_steps: vec![config.sampler.step_size.ln() as f32; rows.len()],
            batches: Batches::new(config.optimiser.batch_size, key.with("batches")),
            steps: 0,
            critic,
            config,
            setup,
            encoder,
            rows,
        })
    }

    /// One iteration of Algorithm 1 (lines 4 to 12). Returns the critic's estimate of the divergence.
    pub fn step(&mut self) -> Result<f32> {
        let (config, [cells, latents]) = (self.config, self.setup.operator.shape());
        let copies = config.sampler.particles;
        let (rows, width) = (self.batches.at(self.steps, &self.rows), copies * latents);
        let key = Key::new(config.seed).with("inversion").at(self.steps);
        let noise = &mut Noise::new([key], rows.len() * copies);
        let observed = Observed::with_gaps(pick(self.setup.observations, cells, &rows), cells);
        let mut sizes = StepSizes { logs: matrix(pick(&self.log_steps, 1, &rows), 1), chains: copies };
        let particles = self.visit(&observed, matrix(pick(&self.buffer, width, &rows), latents), &mut sizes, noise);
        for ((&row, own), log) in rows.iter().zip(values(particles.clone()).chunks(width)).zip(values(sizes.logs)) {
            self.buffer[row * width..][..width].copy_from_slice(own);
            self.log_steps[row] = log;
        }

        let (settings, mut is_finite, mut gap) = (config.optimiser.at(self.steps), true, 0.0);
        for _ in 0..config.critic.critic_steps {
            let positives = (self.setup.prior)(&repeated(&rows, copies), noise);
            let loss = self.critic.loss(positives, particles.clone(), config.critic.gradient_penalty(), noise);
            is_finite &= self.optimiser.step(&mut self.critic.network, &loss.gradient, settings);
            gap = loss.gap;
        }
        if let Some((network, adam)) = &mut self.encoder {
            let tracked = network.tracked();
            let misfit = (tracked.forward(observed.values()) - mean_copies(particles, copies)).square();
            let gradient = tracked.gradient(&mut misfit.mean().backward());
            is_finite &= network.update(|weights| adam.step(weights, &gradient, settings));
        }
        self.steps += 1;
        Error::diverged_unless(is_finite, "critic or encoder", self.steps - 1).map(|()| gap)
    }

    /// The encoder's output for each row, or else the mean of its `particles`.
    pub fn anchor(&self, observed: &Observed, particles: Matrix) -> Matrix {
        match &self.encoder {
            Some((network, _)) => network.forward(observed.values()),
            None => mean_copies(particles, self.config.sampler.particles),
        }
    }

    /// Where fresh chains end after some `visits`. The buffer is no evidence of learning, since it began at the prior.
    pub fn sample(&self, observed: &Observed, start: Matrix, visits: usize, key: Key) -> Matrix {
        let noise = &mut Noise::new([key], start.dims()[0]);
        let logs = matrix(vec![self.config.sampler.step_size.ln() as f32; observed.rows()], 1);
        let mut sizes = StepSizes { logs, chains: self.config.sampler.particles };
        (0..visits).fold(start, |position, _| self.visit(observed, position, &mut sizes, noise))
    }

    /// Moves the particles of some observations under their Gibbs posterior, as in lines 5 to 10 of Algorithm 1.
    fn visit(&self, observed: &Observed, position: Matrix, sizes: &mut StepSizes, noise: &mut Noise) -> Matrix {
        let (config, sampler) = (self.config, &*self.sampler);
        let copies = config.sampler.particles;
        let likelihood = &Misfit { operator: self.setup.operator, observed: observed.repeated(copies) };
        let target = Gibbs {
            likelihood: Some(likelihood),
            prior: self.setup.reference.map(|reference| reference as &dyn LogDensity),
            critic: Some(&self.critic),
            anchor: repeat_rows(self.anchor(observed, position.clone()), copies),
            weights: config.target,
        };

        let mut state = target.at(position);
        if let Some(reference) = self.setup.reference {
            state = (0..2).fold(state, |state, _| jump(state, &target, reference, noise));
        }
        let mut walk = |mut state, target: &dyn LogDensity| {
            for _ in 0..config.sampler.sampler_steps {
                let transition;
                (state, transition) = sampler.step(state, target, sizes.for_chains(), noise);
                sizes.adapt(sampler, &transition, 1.0 / config.sampler.sampler_steps as f32);
            }
            state
        };
        if !sampler.is_whitened() {
            return walk(state, &target).position;
        }
        let (whitened, state) = Whitened::from_gradients(&target, state);
        whitened.position(&walk(state, &whitened))
    }
}
