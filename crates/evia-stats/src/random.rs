//! Counter-based random numbers. Every draw is a function of a key, so there is no generator state to checkpoint, and
//! no draw depends on the order of the others.

use rand::SeedableRng;
use rand_distr::num_traits::Float;
use rand_xoshiro::Xoshiro256PlusPlus;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The pseudo-random generator that a [`Key`] seeds.
pub type Generator = Xoshiro256PlusPlus;

/// The address of a stream of random numbers: a seed, narrowed by purpose, step and row.
#[derive(Clone, Copy, Debug)]
pub struct Key(u64);

impl Key {
    /// The root of all draws for one seed.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// An independent key for a purpose, or for some content.
    pub fn with(self, label: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(label.as_ref(), self.0))
    }

    /// An independent key for a step, a row or a copy.
    pub fn at(self, index: usize) -> Self {
        self.with((index as u64).to_le_bytes())
    }

    /// A generator at the start of this key's stream.
    pub fn generator(self) -> Generator {
        Generator::seed_from_u64(self.0)
    }
}

/// A categorical draw by inverse CDF: the index that a `uniform` draw picks among `probabilities` that sum to 1.
pub fn choose<T: Float>(mut uniform: T, probabilities: impl IntoIterator<Item = T>) -> usize {
    let is_reached = |probability| {
        uniform = uniform - probability;
        uniform < T::zero()
    };
    // Rounding can leave the sum a hair short.
    probabilities.into_iter().position(is_reached).unwrap_or(0)
}

/// Systematic resampling, for its low variance: `count` indices by `weights` that sum to 1, from a uniform `offset`.
pub fn resample(weights: &[f64], count: usize, offset: f64) -> impl Iterator<Item = usize> {
    let (mut index, mut cumulative) = (0, weights[0]);
    (0..count).map(move |pick| {
        while cumulative < (pick as f64 + offset) / count as f64 && index + 1 < weights.len() {
            index += 1;
            cumulative += weights[index];
        }
        index
    })
}
