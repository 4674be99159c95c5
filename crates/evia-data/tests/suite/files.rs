//! Arrays as NumPy and IDX writers lay them out, byte by byte.

use std::io::Write;
use std::path::PathBuf;

use evia_data::{Array, Output};
use tempfile::TempDir;

fn npy(descr: &str, fortran: bool, shape: &str, body: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), body].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn npz(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        archive.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn read_as(suffix: &str, bytes: &[u8]) -> Result<Array, String> {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("data"), bytes).unwrap();
    evia_data::read_array(&folder.path().join(format!("data{suffix}"))).map_err(|error| error.to_string())
}

fn numbers(bytes: &[u8]) -> (Vec<usize>, Vec<f64>) {
    let array = read_as("", bytes).unwrap();
    let mut numbers = Vec::new();
    (0..array.rows()).for_each(|row| array.each_in_row(row, |value| numbers.push(value)));
    (array.shape, numbers)
}

const IDX: [u8; 22] = [0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 3, 1, 2, 3, 4, 5, 6];

#[test]
fn every_layout_gives_the_same_numbers() {
    let shape = "(2, 1, 3)";
    let plain = npy("|u1", false, shape, &[1, 2, 3, 4, 5, 6]);
    let files = [
        IDX.to_vec(),
        gzip(&IDX),
        [&[0, 0, 0x0D], &IDX[3..16], [1f32, 2., 3., 4., 5., 6.].map(f32::to_be_bytes).as_flattened()].concat(),
        npy(">i2", false, shape, [1i16, 2, 3, 4, 5, 6].map(i16::to_be_bytes).as_flattened()),
        npy("<f8", true, shape, [1f64, 4., 2., 5., 3., 6.].map(f64::to_le_bytes).as_flattened()),
        npy(
            "<f2",
            false,
            shape,
            [0x3c00u16, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600].map(u16::to_le_bytes).as_flattened(),
        ),
        npz(&[("labels", &npy("|u1", false, "(2,)", &[0, 1])), ("images", &plain)]),
        gzip(&plain),
    ];
    for file in files {
        assert_eq!(numbers(&file), (vec![2, 1, 3], vec![1., 2., 3., 4., 5., 6.]));
    }
}

#[test]
fn an_archive_of_several_arrays_needs_a_name() {
    let archive =
        npz(&[("train", &npy("|u1", false, "(1, 1, 1)", &[7])), ("test", &npy("|u1", false, "(1, 1, 1)", &[9]))]);
    assert!(read_as("", &archive).unwrap_err().contains("train, test"));
    assert_eq!(read_as(":test", &archive).unwrap().values, vec![9u8].into());
}

#[test]
fn every_truncation_is_refused() {
    let plain = npy("<f4", false, "(2, 1, 2)", &[0; 16]);
    for file in [IDX.to_vec(), gzip(&IDX), npz(&[("x", &plain)]), plain] {
        for len in 4..file.len() {
            let message = read_as("", &file[..len]).unwrap_err();
            assert!(message.contains("truncated"), "at {len} bytes: {message}");
        }
    }
}

#[test]
fn bad_arrays_are_refused_with_the_cause() {
    let cases = [
        (npy("<f8", false, "(4000000000, 4000000000)", &[]), "limit"),
        (npy("<f8", false, "(40000, 300, 300)", &[]), "truncated"),
        (npy("<f4", false, "(0, 3)", &[]), "no values"),
        (npy("<U2", false, "(1, 1)", &[0; 8]), "astype"),
        ([&IDX[..4], &[255; 12]].concat(), "limit"),
        (Vec::new(), "empty"),
    ];
    for (file, cause) in cases {
        let message = read_as("", &file).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn written_arrays_read_back() {
    let folder = TempDir::new().unwrap();
    let array = Array { shape: vec![2, 1, 2], values: vec![1u16, 2, 3, 60_000].into() };
    for name in ["a.npy", "a.NPZ"] {
        let path: PathBuf = folder.path().join(name);
        Output::new(&path, &["npy", "npz"]).unwrap().write_array(&array).unwrap();
        assert_eq!(evia_data::read_array(&path).unwrap(), array);
    }
}
