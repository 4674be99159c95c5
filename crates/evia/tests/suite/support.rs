use evia::config::{Config, Layout, LikelihoodName, Overrides, Profile};
use evia::random::{Key, Noise};
use evia::tensor::{Matrix, matrix, values};
use evia_latent::autoencoder::Autoencoder;
use evia_latent::density::Observed;
use evia_latent::net::WeightLimit;
use evia_latent::train::{Rows, Trainer};

pub fn noise(seed: u64, rows: usize) -> Noise {
    Noise::new([Key::new(seed)], rows)
}

pub fn normal(seed: u64, rows: usize, width: usize) -> Matrix {
    noise(seed, rows).normal(width)
}

/// Asserts agreement to within `tolerance` of the largest expected value, or of 1 if that is larger.
#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    let allowed = tolerance * expected.iter().fold(1.0f32, |largest, value| largest.max(value.abs()));
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= allowed, "entry {index} is {found}, not {expected}");
    }
}

/// The means of two columns, then their covariances 11, 12 and 22.
pub fn moments(draws: Matrix) -> [f32; 5] {
    let draws = values(draws);
    let average = |of: &dyn Fn(f64, f64) -> f64| {
        draws.chunks(2).map(|z| of(z[0].into(), z[1].into())).sum::<f64>() / (draws.len() / 2) as f64
    };
    let (a, b) = (average(&|x, _| x), average(&|_, y| y));
    let spread =
        [average(&|x, _| (x - a).powi(2)), average(&|x, y| (x - a) * (y - b)), average(&|_, y| (y - b).powi(2))];
    [a, b, spread[0], spread[1], spread[2]].map(|value| value as f32)
}

/// Central differences of `f` at `point`.
pub fn finite_differences(point: &[f32], step: f32, f: impl Fn(Vec<f32>) -> f32) -> Vec<f32> {
    let moved = |index: usize, by: f32| {
        let mut point = point.to_vec();
        point[index] += by;
        f(point)
    };
    (0..point.len()).map(|index| (moved(index, step) - moved(index, -step)) / (2.0 * step)).collect()
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// Seeded and quick, with no file of regressions.
pub fn property_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// The defaults for a thousand rows, with a preset and `key=value` settings.
pub fn config(layout: &Layout, preset: Option<&str>, settings: &str) -> Config {
    let mut overrides = Overrides::default();
    preset.into_iter().for_each(|name| overrides.add_preset(name).unwrap());
    settings.split_whitespace().for_each(|setting| overrides.assign(setting).unwrap());
    let profile = Profile { rows: 1000, layout: layout.clone(), likelihood: LikelihoodName::Gaussian };
    overrides.resolve(Config::suited_to(&profile)).unwrap()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, allowed: f64) {
    assert!((found - expected).abs() <= allowed, "{found} is not within {allowed} of {expected}");
}

/// A model of `cells` values whose decoder is one linear layer with these weights, and whose noise has this deviation.
pub fn linear_model(config: &Config, cells: usize, weights: &[f32], noise: f32) -> Autoencoder {
    let mut model = autoencoder(config, &Layout::Image([1, 1, cells]), Key::new(0)).unwrap();
    model.decoder.network.update(|own| own.copy_from_slice(weights));
    model.decoder.log_scales.fill(noise.ln());
    model
}

pub struct InMemory(Vec<f32>, usize);

impl InMemory {
    pub fn new(data: Matrix) -> Self {
        Self(values(data.clone()), data.dims()[1])
    }
}

impl Rows for InMemory {
    fn count(&self) -> usize {
        self.0.len() / self.1
    }

    fn batch(&self, _: usize, rows: &[usize]) -> Observed {
        Observed::complete(matrix(
            rows.iter().flat_map(|row| &self.0[row * self.1..][..self.1]).copied().collect(),
            self.1,
        ))
    }
}

pub fn trained<'a>(config: Config, layout: &Layout, data: &'a InMemory) -> Trainer<'a> {
    let mut trainer = Trainer::with_random_split(config, layout, data).unwrap();
    while !trainer.is_done() {
        trainer.advance().unwrap();
    }
    trainer
}

pub fn autoencoder(config: &Config, layout: &Layout, key: Key) -> evia::Result<Autoencoder> {
    config.for_step().autoencoder(layout, key, WeightLimit::ANY)
}
