//! Matrices of random numbers, with a stream for each row.

mod counter;

use std::ops::Range;

use evia_stats::mixture::Mixture;
pub use evia_stats::random::{Generator, Key};
use rand::RngExt;
use rand_distr::StandardNormal;

use self::counter::Counter;
use crate::{Matrix, device, matrix, singles};

/// One random stream for each row of a batch, so that a row's noise does not depend on the other rows.
#[derive(Debug)]
pub struct Noise {
    generators: Vec<Generator>,
    /// The counter-based generator that replaces `generators` on a chosen device.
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

    pub(crate) fn generators(&mut self) -> &mut [Generator] {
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

    /// One draw from a mixture in each row.
    pub fn mixture(&mut self, mixture: &Mixture) -> Matrix {
        singles(mixture.draws(&mut self.generators), mixture.dimensions())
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
