//! CIFAR's binary records: one label byte, or two for CIFAR-100, then planes of red, green and blue.

use std::path::{Path, PathBuf};

use crate::{Array, Error, Result};

const PLANE: usize = 32 * 32;

/// Whether a file has the name of one of CIFAR's training files.
pub(super) fn is_training_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name == "train.bin" || name.starts_with("data_batch_") && name.ends_with(".bin")
}

pub(super) fn read(files: &[PathBuf]) -> Result<Array> {
    let mut pixels: Vec<u8> = Vec::new();
    for file in files {
        let bytes = std::fs::read(file).map_err(Error::io("read", file))?;
        let fits = |labels: &[u8]| {
            let length = labels.len() + 3 * PLANE;
            let is_labelled = |record: &[u8]| record.iter().zip(labels).all(|(label, count)| label < count);
            (!bytes.is_empty() && bytes.len() % length == 0 && bytes.chunks(length).all(is_labelled)).then_some(length)
        };
        let problem = "it is truncated, or is not CIFAR-10 or CIFAR-100. Copy or download it again";
        let length = fits(&[10]).or_else(|| fits(&[20, 100])).ok_or_else(|| Error::file(file, problem))?;
        for planes in bytes.chunks(length).map(|record| &record[length - 3 * PLANE..]) {
            pixels.extend((0..PLANE).flat_map(|pixel| [0, 1, 2].map(|channel| planes[channel * PLANE + pixel])));
        }
    }
    Ok(Array { shape: vec![pixels.len() / (3 * PLANE), 32, 32, 3], values: pixels.into() })
}
