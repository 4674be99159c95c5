//! Counter-based random numbers, made on the device as a hash of each row's seed and each draw's number.

use std::f32::consts::TAU;

use burn::tensor::{DType, Int, Tensor, TensorData};
use rand::RngExt;

use super::Generator;
use crate::{Matrix, device};

type Words = Tensor<2, Int>;

/// A counter-based generator with a stream for each row.
#[derive(Debug)]
pub(super) struct Counter {
    /// Two columns. With one word, some of a million rows would share their noise.
    seeds: [Words; 2],
    drawn: u32,
}

impl Counter {
    pub fn new(generators: &mut [Generator]) -> Self {
        Self { seeds: [0, 1].map(|_| words(generators.iter_mut().map(|rng| rng.random()).collect(), 1)), drawn: 0 }
    }

    pub fn uniform(&mut self, width: usize) -> Matrix {
        let mut next = || {
            self.drawn = self.drawn.wrapping_add(0x9e37_79b9);
            self.drawn
        };
        let counters = words((0..width).map(|_| next()).collect(), width);
        let [first, second] = self.seeds.clone();
        (mix(mix(first + counters) + second).bitwise_right_shift_scalar(9).float() + 0.5) / (1 << 23) as f32
    }

    /// Standard normal draws, by the Box-Muller transform.
    pub fn normal(&mut self, width: usize) -> Matrix {
        let both = self.uniform(2 * width);
        (both.clone().narrow(1, 0, width).log() * -2.0).sqrt() * ((both.narrow(1, width, width) - 0.5) * TAU).cos()
    }
}

fn words(values: Vec<u32>, width: usize) -> Words {
    let rows = values.len() / width;
    Tensor::from_data(TensorData::new(values, [rows, width]), (&device::current(), DType::U32))
}

/// The finaliser of MurmurHash3.
fn mix(x: Words) -> Words {
    let fold = |x: Words, by: u32| x.clone().bitwise_xor(x.bitwise_right_shift_scalar(by));
    fold(fold(fold(x, 16).mul_scalar(0x85eb_ca6b_u32), 13).mul_scalar(0xc2b2_ae35_u32), 16)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Key, Noise, mean};

    #[test]
    fn draws_are_normal_and_unrelated_along_rows_columns_and_calls() {
        let mut counter = Counter::new(Noise::new([Key::new(0)], 501).generators());
        let (one, other) = (counter.normal(401), counter.normal(401));
        let lagged = |axis, len| mean(one.clone().narrow(axis, 0, len) * one.clone().narrow(axis, 1, len));
        let tail = mean(one.clone().greater_scalar(1.96).float());
        let moments = [mean(one.clone()), mean(one.clone().square()) - 1.0, 5.0 * (tail - 0.025)];
        let products = [lagged(0, 500), lagged(1, 400), mean(one.clone() * other)];
        assert!(moments.iter().chain(&products).all(|it| it.abs() < 0.01), "{moments:?} {products:?}");
    }
}
