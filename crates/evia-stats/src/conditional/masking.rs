//! Which of a row's known cells are hidden together, so that a predictor learns from cases like those that it will
//! meet.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::Sample;
use crate::random::Generator;

/// A row's known cells are hidden in about this many turns at most, some at each.
const MAX_TURNS: usize = 16;
/// The fraction of the rows that lose many cells at once. Without them a complete table would teach nothing of the
/// nearly empty rows that a sample starts from.
const HEAVY: f64 = 0.05;
/// Even cells that only ever go missing together are sometimes tested apart, as the later draws of a row need.
const MAX_TOGETHER: f64 = 0.7;

/// How the variables of a block are hidden. Each goes by its index in the block.
pub struct Masking {
    groups: Vec<usize>,
    determinants: Vec<Vec<Vec<usize>>>,
    /// For each variable, whether each row lacks it.
    missing: Vec<Vec<bool>>,
    /// For each variable, the rows that lack it.
    donors: Vec<Vec<usize>>,
    /// For each variable, the others that tend to be missing when it is, each with the probability that it is hidden if
    /// a donor lacks it.
    companions: Vec<Vec<(usize, f64)>>,
}

/// Some variables that are predicted, and all those that are hidden meanwhile.
pub struct Turn {
    pub tested: Vec<usize>,
    pub hidden: Vec<usize>,
}

impl Masking {
    /// The masking of these `columns` of a sample.
    pub fn new(sample: &Sample, columns: &[usize]) -> Self {
        let is_missing = |&column: &usize| Vec::from_iter(sample.columns[column].values.iter().map(|it| it.is_nan()));
        let missing = Vec::from_iter(columns.iter().map(is_missing));
        let companions = |own: &Vec<bool>| {
            let others = missing.iter().enumerate();
            others.filter_map(|(at, other)| Some((at, excess(own, other)?.min(MAX_TOGETHER)))).collect()
        };
        let groups = columns.iter().map(|&column| sample.columns[column].group).collect();
        let donors = missing.iter().map(|own| (0..own.len()).filter(|&row| own[row]).collect()).collect();
        let within = |set: &Vec<usize>| set.iter().filter_map(|other| columns.binary_search(other).ok()).collect();
        let determinants =
            columns.iter().map(|&column| sample.columns[column].determinants.iter().map(within).collect());
        Self {
            groups,
            determinants: determinants.collect(),
            donors,
            companions: missing.iter().map(companions).collect(),
            missing,
        }
    }

    /// The turns in which each of a row's `known` variables is tested once.
    pub fn turns(&self, known: &[usize], generator: &mut Generator) -> Vec<Turn> {
        let mut groups = Vec::from_iter(known.chunk_by(|&a, &b| self.groups[a] == self.groups[b]));
        groups.shuffle(generator);
        let many = if generator.random_bool(HEAVY) { generator.random_range(0..=groups.len()) } else { 0 };
        let (together, rest) = groups.split_at(many);
        let turn = |groups: &[&[usize]]| {
            let (tested, level) = (groups.concat(), generator.random::<f64>());
            let mut hidden = tested.clone();
            for &at in &tested {
                let Some(&donor) = self.donors[at].choose(generator) else { continue };
                let companions =
                    self.companions[at].iter().filter(|&&(other, chance)| level < chance && self.missing[other][donor]);
                hidden.extend(companions.map(|&(other, _)| other));
            }
            for set in tested.iter().flat_map(|&at| &self.determinants[at]) {
                if set.iter().all(|other| known.contains(other) && !hidden.contains(other)) {
                    hidden.extend(set.choose(generator));
                }
            }
            Turn { tested, hidden }
        };
        rest.chunks(rest.len().div_ceil(MAX_TURNS).max(1)).chain((many > 0).then_some(together)).map(turn).collect()
    }
}

/// Of the rows that lack both one's `own` variable and an `other`, the fraction that chance does not explain. None
/// unless it is clearly above zero.
fn excess(own: &[bool], other: &[bool]) -> Option<f64> {
    let mut counts = [[0f64; 2]; 2];
    own.iter().zip(other).for_each(|(&a, &b)| counts[usize::from(a)][usize::from(b)] += 1.0);
    let [apart, together] = counts.map(|[known, missing]| missing / (known + missing));
    let std_error = (0.25 / (counts[1][0] + counts[1][1])).sqrt();
    (together - apart > (4.0 * std_error).max(0.15)).then(|| (together - apart) / (1.0 - apart) / together)
}
