//! The columns of a mapped array, kept in a temporary file so that the table need not fit in memory.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Deref;
use std::sync::{Mutex, PoisonError};

use memmap2::Mmap;

use crate::{Array, Problem, mapped};

/// The number of cells that are transposed at once.
const BLOCK: usize = 1 << 21;

/// A column's numbers, in memory or in a temporary file. It dereferences to a slice.
pub struct Store(Backing);

enum Backing {
    Memory(Vec<f64>),
    File(Mmap),
}

impl From<Vec<f64>> for Store {
    fn from(values: Vec<f64>) -> Self {
        Self(Backing::Memory(values))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self[..].fmt(formatter)
    }
}

impl Deref for Store {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        match &self.0 {
            Backing::Memory(values) => values,
            Backing::File(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

/// An array in column-major order. The file has no name, and goes away with the process.
pub(super) struct Spill {
    file: Mutex<File>,
    rows: usize,
}

impl Spill {
    /// Transposes the array in one pass. Reading it by columns would take a pass for each.
    pub fn of(array: &Array) -> Problem<Self> {
        let (rows, width) = (array.rows(), array.width());
        let spill = Self { file: Mutex::new(tempfile::tempfile().map_err(refused)?), rows };
        for first in (0..rows).step_by(BLOCK / width) {
            let mut block = Vec::new();
            array.values.each(first * width..rows.min(first + BLOCK / width) * width, |value| block.push(value));
            for column in 0..width {
                let own: Vec<f64> = block[column..].iter().step_by(width).copied().collect();
                spill.at(column, first, |file, _| file.write_all(bytemuck::cast_slice(&own)))?;
            }
        }
        Ok(spill)
    }

    pub fn read(&self, column: usize) -> Problem<Vec<f64>> {
        let mut values = vec![0.0; self.rows];
        self.at(column, 0, |file, _| file.read_exact(bytemuck::cast_slice_mut(&mut values)))?;
        Ok(values)
    }

    /// Overwrites a column for the last time, and maps it.
    pub fn keep(&self, column: usize, values: &[f64]) -> Problem<Store> {
        self.at(column, 0, |file, start| {
            file.write_all(bytemuck::cast_slice(values))?;
            mapped::map(file, start, size_of_val(values)).map(|bytes| Store(Backing::File(bytes)))
        })
    }

    fn at<T>(&self, column: usize, row: usize, work: impl FnOnce(&mut File, u64) -> io::Result<T>) -> Problem<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::Start(((column * self.rows + row) * size_of::<f64>()) as u64));
        start.and_then(|start| work(&mut file, start)).map_err(refused)
    }
}

fn refused(error: io::Error) -> String {
    format!("cannot be copied to a temporary file: {error}. Set TMPDIR to a folder with 8 bytes free for each cell")
}
