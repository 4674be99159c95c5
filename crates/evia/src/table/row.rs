//! A row whose missing cells are to be given values.

use evia_data::table::Enforcer;

use super::TableRows;

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// Its index in its table.
    pub number: usize,
    /// Each cell's number, level or shared code, or NaN.
    pub values: Vec<f64>,
    /// The cells that are to get a value, in ascending order.
    pub wanted: Vec<usize>,
    /// The cells that are only known to lie in an interval, whether or not they are wanted.
    pub intervals: Vec<(usize, [f64; 2])>,
    /// Whether it is generated, so that no question in it went unanswered.
    pub is_generated: bool,
    /// A bit for each ensemble member that may answer for it.
    pub members: u64,
}

impl Row {
    /// A table's row, which wants its gaps.
    pub fn of(data: &TableRows, rules: &Enforcer, number: usize) -> Self {
        let mut row = Self { number, members: u64::MAX, ..Self::default() };
        for cell in 0..data.cells.len() {
            let (mut value, is_gap) = (data.value(number, cell), data.is_gap(number, cell));
            let stated = || rules.missing_interval(cell).filter(|_| is_gap);
            match value.is_nan().then(|| data.column(cell)?.interval(number).or_else(stated)).flatten() {
                Some([code, end]) if code == end => value = code,
                Some(interval) => row.intervals.push((cell, interval)),
                None => {}
            }
            let field = data.field(cell);
            let is_error = field.levels().is_none() && field.is_outlier(value) && !field.shared_codes.contains(&value);
            row.values.push(if is_error { f64::NAN } else { value });
            row.wanted.extend(is_gap.then_some(cell));
        }
        row
    }

    /// A row of this `width` with nothing known.
    pub fn generated(number: usize, width: usize) -> Self {
        let (values, wanted) = (vec![f64::NAN; width], (0..width).collect());
        Self { number, values, wanted, intervals: Vec::new(), is_generated: true, members: u64::MAX }
    }

    /// Forgets some cells, and wants them.
    pub fn hide(&mut self, cells: &[usize]) {
        cells.iter().for_each(|&cell| self.values[cell] = f64::NAN);
        self.wanted.extend(cells);
        self.wanted.sort_unstable();
        self.wanted.dedup();
    }

    /// A cell's index among those that are wanted.
    pub fn place(&self, cell: usize) -> Option<usize> {
        self.wanted.binary_search(&cell).ok()
    }
}
