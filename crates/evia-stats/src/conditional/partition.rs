//! Divides a wide table into blocks of related variables, since a full covariance costs the cube of its width.

use nalgebra::DMatrix;

use super::variable::indicators;
use super::{Sample, Support, Variable};

/// The most of the Gaussians' variables in a table that is not divided, and in each block of one that is.
const MAX_WIDTHS: [usize; 2] = [126, 62];
/// The most rows from which correlations are estimated.
const MAX_ROWS: usize = 500;

/// Whether variables with these `supports` are few enough to be modelled all together.
pub fn is_joint<'a>(supports: impl IntoIterator<Item = &'a Support>) -> bool {
    let width = |support: &Support| if let Support::Levels(levels) = support { indicators(*levels) } else { 1 };
    supports.into_iter().map(width).sum::<usize>() <= MAX_WIDTHS[0]
}

/// The variables of each block, in ascending order. A block grows by the variable most correlated with those in it.
pub fn blocks(sample: &Sample, variables: &[Variable]) -> Vec<Vec<usize>> {
    if is_joint(sample.columns.iter().map(|column| &column.support)) {
        return vec![(0..variables.len()).collect()];
    }
    let (mut starts, rows) = (vec![0], sample.rows().min(MAX_ROWS));
    variables.iter().for_each(|variable| starts.push(starts[starts.len() - 1] + variable.width()));
    let mut scores = DMatrix::<f32>::zeros(rows, starts[variables.len()]);
    for ((variable, column), &first) in variables.iter().zip(&sample.columns).zip(&starts) {
        let known = Vec::from_iter((0..rows).filter(|&row| !column.values[row].is_nan()));
        let encoded = Vec::from_iter(known.iter().map(|&row| variable.encoded(column.values[row])));
        for part in 0..variable.width() {
            let mut own = scores.column_mut(first + part);
            let mean = encoded.iter().map(|it| it[part]).sum::<f32>() / known.len() as f32;
            known.iter().zip(&encoded).for_each(|(&row, it)| own[row] = it[part] - mean);
            own /= own.norm().max(1e-6) * (variable.width() as f32).powf(0.25);
        }
    }

    let missing = DMatrix::from_fn(rows, variables.len(), |row, at| f32::from(sample.columns[at].values[row].is_nan()));
    let counts = missing.row_sum();

    let (mut free, mut blocks) = (Vec::from_iter(0..variables.len()), Vec::new());
    while let Some(&seed) = free.first() {
        let (mut block, mut width, mut affinities) = (Vec::new(), 0, vec![0.0; variables.len()]);
        let mut next = Some(seed);
        while let Some(chosen) = next {
            let is_partner = |other: &mut usize| sample.columns[*other].group == sample.columns[chosen].group;
            for added in Vec::from_iter(free.extract_if(.., is_partner)) {
                block.push(added);
                width += variables[added].width();
                let correlations = scores.tr_mul(&scores.columns_range(starts[added]..starts[added + 1]));
                let together = missing.tr_mul(&missing.column(added));
                for &other in &free {
                    let square = correlations.rows_range(starts[other]..starts[other + 1]).norm_squared();
                    // A variable is of little help to one that is missing whenever it is.
                    let overlap = together[other] / counts[added].min(counts[other]).max(1.0);
                    affinities[other] += square * square * (1.0 - 0.9 * overlap);
                }
            }
            let fitting = free.iter().copied().filter(|&other| width + variables[other].width() <= MAX_WIDTHS[1]);
            next = fitting.max_by(|&a, &b| f32::total_cmp(&affinities[a], &affinities[b]));
        }
        block.sort_unstable();
        blocks.push(block);
    }
    blocks
}
