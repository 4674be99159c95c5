//! The tile layout, and the moves between it and row-major data.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::vectorized;

/// The number of rows in a tile.
pub const LANES: usize = 32;

/// One value of each row in a tile.
#[derive(Clone, Copy, Debug, Deserialize, Pod, Serialize, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    /// Zero in every lane.
    pub const ZERO: Self = Self([0.0; LANES]);

    /// Up to [`LANES`] values, followed by zeros.
    #[inline(always)]
    pub fn padded(values: &[f32]) -> Self {
        let mut lanes = Self::ZERO;
        match values.first_chunk() {
            Some(full) => lanes.0 = *full,
            None => lanes[..values.len()].copy_from_slice(values),
        }
        lanes
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn set<const N: usize>(targets: &mut [Self; N], lane: usize, values: [f32; N]) {
        for index in 0..N {
            targets[index][lane] = values[index];
        }
    }
}

impl Deref for Lanes {
    type Target = [f32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Lanes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Evaluates `body` in each lane, as whole-vector operations. It gives an array of `f32`, and the result is an array
/// of as many [`Lanes`].
#[macro_export]
macro_rules! each_lane {
    (|$lane:ident| $body:expr) => {{
        // Results gather in a local, so the compiler knows that they do not overlap the inputs.
        let mut results = [$crate::Lanes::ZERO; _];
        for $lane in 0..$crate::LANES {
            $crate::Lanes::set(&mut results, $lane, $body);
        }
        // Without a barrier the compiler vectorises the enclosing loop instead, with slow gathers.
        ::std::hint::black_box(());
        results
    }};
}

/// Up to this many columns are moved one value at a time, which beats transposing a whole square.
const NARROW: usize = 12;

pub(crate) type Square = [Lanes; LANES];

/// Transposes `square` into `out`, destroying it. Five perfect shuffles do that, and compile to vector permutes.
#[inline(always)]
pub(crate) fn transpose(square: &mut Square, out: &mut Square) {
    #[inline(always)]
    fn shuffle(from: &Square, to: &mut Square) {
        let (first, second) = bytemuck::cast_slice::<Lanes, f32>(from).split_at(LANES * LANES / 2);
        let pairs = bytemuck::cast_slice_mut::<Lanes, [f32; 2]>(to);
        for ((pair, &a), &b) in pairs.iter_mut().zip(first).zip(second) {
            *pair = [a, b];
        }
        // Merged with the next shuffle, this one would become a thousand scalar moves.
        std::hint::black_box(to);
    }
    shuffle(square, out);
    for _ in 0..2 {
        shuffle(out, square);
        shuffle(square, out);
    }
}

/// Fills a tile from up to [`LANES`] rows. Lanes without a row get zeros.
pub(crate) fn load<'a>(rows: impl Iterator<Item = &'a [f32]> + Clone, tile: &mut [Lanes]) {
    vectorized(
        #[inline(always)]
        || {
            for (block, columns) in tile.chunks_mut(LANES).enumerate() {
                if columns.len() <= NARROW {
                    columns.fill(Lanes::ZERO);
                    for (lane, row) in (0..LANES).zip(rows.clone()) {
                        columns.iter_mut().zip(&row[block * LANES..]).for_each(|(column, &value)| column[lane] = value);
                    }
                    continue;
                }
                let (mut square, mut transposed) = ([Lanes::ZERO; LANES], [Lanes::ZERO; LANES]);
                for (line, row) in square.iter_mut().zip(rows.clone()) {
                    *line = Lanes::padded(&row[block * LANES..]);
                }
                transpose(&mut square, &mut transposed);
                columns.copy_from_slice(&transposed[..columns.len()]);
            }
        },
    );
}

/// Writes a tile's first lanes to as many rows as `rows` holds.
pub(crate) fn store(tile: &[Lanes], rows: &mut [f32]) {
    vectorized(
        #[inline(always)]
        || {
            for (block, columns) in tile.chunks(LANES).enumerate() {
                if columns.len() <= NARROW {
                    for (lane, row) in (0..LANES).zip(rows.chunks_exact_mut(tile.len())) {
                        row[block * LANES..].iter_mut().zip(columns).for_each(|(value, column)| *value = column[lane]);
                    }
                    continue;
                }
                let (mut square, mut transposed) = ([Lanes::ZERO; LANES], [Lanes::ZERO; LANES]);
                square[..columns.len()].copy_from_slice(columns);
                transpose(&mut square, &mut transposed);
                for (row, line) in rows.chunks_exact_mut(tile.len()).zip(&transposed) {
                    row[block * LANES..][..columns.len()].copy_from_slice(&line[..columns.len()]);
                }
            }
        },
    );
}

/// A matrix in the tile layout, for data that a cost reads on every pass.
#[derive(Debug)]
pub struct Tiles {
    width: usize,
    lanes: Vec<Lanes>,
}

impl Tiles {
    /// Lays out row-major `values`, with each row `copies` times in succession.
    pub fn new(values: &[f32], width: usize, copies: usize) -> Self {
        let rows = values.len() / width * copies;
        let mut lanes = vec![Lanes::ZERO; rows.div_ceil(LANES) * width];
        lanes.par_chunks_mut(width).enumerate().for_each(|(index, tile)| {
            let members = index * LANES..rows.min((index + 1) * LANES);
            load(members.map(|row| &values[row / copies * width..][..width]), tile);
        });
        Self { width, lanes }
    }

    /// The columns of one tile.
    pub fn tile(&self, index: usize) -> &[Lanes] {
        &self.lanes[index * self.width..][..self.width]
    }
}
