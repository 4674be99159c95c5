//! What every likelihood provides.

use std::fmt::Debug;

use evia_kernels::{Lanes, each_lane, vectorized};

use crate::{Matrix, Noise, matrix, repeat_rows, select_rows};

/// Rows of data, of which some cells may be missing.
#[derive(Clone, Debug)]
pub struct Observed {
    values: Matrix,
    mask: Option<Matrix>,
}

impl Observed {
    /// Rows with every cell known.
    pub fn complete(values: Matrix) -> Self {
        Self { values, mask: None }
    }

    /// Rows of `width` cells, in which NaN marks the missing ones.
    pub fn with_gaps(cells: Vec<f32>, width: usize) -> Self {
        if !cells.iter().any(|cell| cell.is_nan()) {
            return Self::complete(matrix(cells, width));
        }
        let mask = matrix(cells.iter().map(|cell| f32::from(!cell.is_nan())).collect(), width);
        Self::masked(matrix(cells, width), mask)
    }

    /// Rows whose known cells are 1 in `mask`. The others are erased here, so nothing can depend on them.
    pub fn masked(values: Matrix, mask: Matrix) -> Self {
        Self { values: values.mask_fill(mask.clone().equal_scalar(0.0), 0.0), mask: Some(mask) }
    }

    /// The cells, with 0 in the missing ones.
    pub fn values(&self) -> Matrix {
        self.values.clone()
    }

    /// 1 for a known cell and 0 for the others, unless all are known.
    pub fn mask(&self) -> Option<Matrix> {
        self.mask.clone()
    }

    /// The mask, even if all cells are known.
    pub fn known(&self) -> Matrix {
        self.mask().unwrap_or_else(|| self.values.ones_like())
    }

    /// Masks further cells at random in a `fraction` of the rows, each row at its own uniform rate from 0 to 1.
    pub fn randomly_masked(&self, fraction: f32, noise: &mut Noise) -> Self {
        let rate = -noise.uniform(1) / fraction + 1.0;
        let kept = (noise.uniform(self.values.dims()[1]) - rate).greater_scalar(0.0).float();
        Self::masked(self.values(), self.known() * kept)
    }

    /// Each row `copies` times in succession.
    pub fn repeated(&self, copies: usize) -> Self {
        Self { values: repeat_rows(self.values(), copies), mask: self.mask().map(|mask| repeat_rows(mask, copies)) }
    }

    /// The given `rows`, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { values: select_rows(self.values(), rows), mask: self.mask().map(|mask| select_rows(mask, rows)) }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.dims()[0]
    }
}

/// p(x | decoder output), independent across cells.
///
/// It may have learned scales of its own. Their logarithms come as a row with an entry for each cell, or in a
/// [`Tile`] as a slice that repeats along the cells.
pub trait Likelihood: Debug + Send + Sync {
    /// The starting logarithms of the learned scales.
    fn initial_log_scales(&self) -> Vec<f32> {
        Vec::new()
    }

    /// The log density of each cell, as differentiable Burn operations.
    fn log_density(&self, output: Matrix, log_scales: Matrix, values: Matrix) -> Matrix;

    /// The log density summed over each row's known cells, with its gradients, on one tile of the CPU kernels.
    fn fused(&self, tile: Tile) -> Lanes;

    /// The expected value of each cell.
    fn mean(&self, output: Matrix, log_scales: Matrix) -> Matrix;

    /// The variance of each cell.
    fn variance(&self, output: Matrix, log_scales: Matrix) -> Matrix;

    /// A draw of each cell.
    fn draw(&self, output: Matrix, log_scales: Matrix, noise: &mut Noise) -> Matrix;
}

/// The arguments of [`Likelihood::fused`]: the decoder's output and the data, for one tile of rows.
pub struct Tile<'a> {
    pub(super) output: &'a [Lanes],
    pub(super) log_scales: &'a [f32],
    pub(super) values: &'a [Lanes],
    /// The mask of known cells, unless all are known.
    pub(super) mask: Option<&'a [Lanes]>,
    /// Where to write the gradient in the output.
    pub(super) output_gradient: &'a mut [Lanes],
    /// Where to add each row's gradient in the log scales.
    pub(super) scale_gradient: &'a mut [Lanes],
}

impl Tile<'_> {
    /// Whether a cell is known in each row.
    #[inline(always)]
    pub fn known(&self, cell: usize) -> &Lanes {
        self.mask.map_or(const { &Lanes([1.0; _]) }, |mask| &mask[cell])
    }

    /// Runs a likelihood with one output for each cell.
    ///
    /// `prepare` turns a log scale into constants. From those, an output and a value, `cell` gives the log density
    /// and its derivatives in the output and the log scale. It must be `#[inline(always)]` and free of branches.
    #[inline(always)]
    pub fn cellwise<C: Copy>(self, prepare: impl Fn(f32) -> C, cell: impl Fn(C, f32, f32) -> [f32; 3]) -> Lanes {
        let log_scales = if self.log_scales.is_empty() { &[0.0] } else { self.log_scales };
        let constants: Vec<C> = log_scales.iter().map(|&log_scale| prepare(log_scale)).collect();
        vectorized(
            #[inline(always)]
            move || {
                let mut total = Lanes::ZERO;
                for (index, (scale, &constants)) in (0..self.values.len()).zip(constants.iter().enumerate().cycle()) {
                    let (output, value, known) = (&self.output[index], &self.values[index], self.known(index));
                    let [density, d_output, d_scale] = each_lane!(|lane| {
                        let [density, d_output, d_scale] = cell(constants, output[lane], value[lane]);
                        [density * known[lane], d_output * known[lane], d_scale * known[lane]]
                    });
                    self.output_gradient[index] = d_output;
                    [total] = each_lane!(|lane| [total[lane] + density[lane]]);
                    if let Some(sum) = self.scale_gradient.get_mut(scale) {
                        [*sum] = each_lane!(|lane| [sum[lane] + d_scale[lane]]);
                    }
                }
                total
            },
        )
    }
}
