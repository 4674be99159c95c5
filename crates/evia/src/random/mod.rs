//! Randomness without state. Every draw is a function of a key, so there is nothing to checkpoint, and no draw
//! depends on the order of the others.

mod counter;

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_distr::num_traits::Float;
use rand_xoshiro::Xoshiro256PlusPlus;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::counter::Counter;
use crate::device;
use crate::tensor::{Matrix, matrix};

/// The generator that a [`Key`] opens.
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

    /// The stream itself.
    pub fn generator(self) -> Generator {
        Generator::seed_from_u64(self.0)
    }
}

/// One stream for each row of a batch, so that a row's noise does not depend on the other rows.
#[derive(Debug)]
pub struct Noise {
    generators: Vec<Generator>,
    /// What takes their place on a chosen device.
    counter: Option<Counter>,
}

impl Noise {
    /// Streams for `copies` successive rows under each key.
    pub fn new(keys: impl IntoIterator<Item = Key>, copies: usize) -> Self {
        let generators = keys.into_iter().flat_map(|key| (0..copies).map(move |copy| key.at(copy).generator()));
        Self { generators: generators.collect(), counter: None }
    }

    /// Some of the streams that [`Self::new`] would give to one key.
    pub(crate) fn part(key: Key, copies: Range<usize>) -> Self {
        Self { generators: copies.map(|copy| key.at(copy).generator()).collect(), counter: None }
    }

    /// Each row's generator.
    pub fn generators(&mut self) -> &mut [Generator] {
        &mut self.generators
    }

    /// `width` standard normal draws in each row.
    pub fn normal(&mut self, width: usize) -> Matrix {
        match self.counter() {
            Some(counter) => counter.normal(width),
            None => self.fill(width, |generator| generator.sample(StandardNormal)),
        }
    }

    /// `width` draws from the open unit interval in each row.
    pub fn uniform(&mut self, width: usize) -> Matrix {
        match self.counter() {
            Some(counter) => counter.uniform(width),
            None => self.fill(width, |generator| generator.sample(rand_distr::Open01)),
        }
    }

    fn counter(&mut self) -> Option<&mut Counter> {
        device::is_chosen().then(|| self.counter.get_or_insert_with(|| Counter::new(&mut self.generators)))
    }

    fn fill(&mut self, width: usize, draw: impl Fn(&mut Generator) -> f32) -> Matrix {
        let mut values = vec![0.0; self.generators.len() * width];
        for (row, generator) in values.chunks_exact_mut(width).zip(&mut self.generators) {
            row.fill_with(|| draw(generator));
        }
        matrix(values, width)
    }
}

/// The place that a `uniform` draw picks among `chances` that sum to 1.
pub(crate) fn choose<T: Float>(mut uniform: T, chances: impl IntoIterator<Item = T>) -> usize {
    let is_reached = |chance| {
        uniform = uniform - chance;
        uniform < T::zero()
    };
    // Rounding can leave the sum a hair short.
    chances.into_iter().position(is_reached).unwrap_or(0)
}

/// `count` places among `shares` that sum to 1, evenly spaced from a uniform `offset`. That adds the least noise.
pub(crate) fn resample(shares: &[f64], count: usize, offset: f64) -> impl Iterator<Item = usize> {
    let (mut place, mut reached) = (0, shares[0]);
    (0..count).map(move |pick| {
        while reached < (pick as f64 + offset) / count as f64 && place + 1 < shares.len() {
            place += 1;
            reached += shares[place];
        }
        place
    })
}
