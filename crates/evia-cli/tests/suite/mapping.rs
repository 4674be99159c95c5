//! Arrays that are mapped, and not loaded.

use evia::data::{self, Data, Reading, Values};

use crate::support::*;

/// An npy file's header.
fn npy(kind: &str, shape: &[usize]) -> Vec<u8> {
    let shape: String = shape.iter().map(|len| format!("{len},")).collect();
    let text = format!("{:117}\n", format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape})}}"));
    [b"\x93NUMPY\x01\x00\x76\x00", text.as_bytes()].concat()
}

fn idx(code: u8, shape: [u32; 3]) -> Vec<u8> {
    [[0, 0, code, 3]].into_iter().chain(shape.map(u32::to_be_bytes)).flatten().collect()
}

#[test]
fn a_mapped_array_is_the_one_that_would_be_loaded() {
    // Small bytes are finite numbers in every type.
    let (scratch, body) = (Scratch::new(), Vec::from_iter((0..4096).map(|at| (at * 7 % 61) as u8)).repeat(1 << 14));
    let kinds = [
        npy(">f8", &[1 << 17, 8, 8]),
        npy("<f2", &[1 << 19, 8, 8]),
        npy("<i4", &[1 << 18, 8, 8]),
        idx(0x0D, [1 << 18, 8, 8]),
    ];
    for header in kinds {
        scratch.write("large", [&header[..], &body].concat());
        let (reading, array) = (&Reading::default(), data::read_array(&scratch.path("large")).unwrap());
        let mapped = data::read(&scratch.path("large"), reading, None).unwrap();
        let Data::Images(images) = &mapped else { panic!("three axes") };
        assert!(
            matches!(images.array.values, Values::Mapped(_)) && images.array.values.bytes() == array.values.bytes()
        );
        assert_eq!(images.array.extent([77]), array.extent([77]));
        assert_eq!(mapped.fingerprint(), Data::from_array(array, reading, None).unwrap().fingerprint());
    }
    scratch.write("cut.npy", [&npy("|u1", &[1 << 40, 8, 8])[..], &body].concat());
    scratch.refuse("info cut.npy", 1, "truncated");
}

#[test]
fn a_mapped_table_trains_to_the_same_weights() {
    let (scratch, rows) = (Scratch::new(), 1 << 21);
    let mut cells = linear_gaussian(0, 512, 0.1);
    cells.iter_mut().step_by(36).for_each(|cell| *cell = -9999.0);
    cells.iter_mut().skip(1).step_by(44).for_each(|cell| *cell = 7777.0);
    let body = Vec::from_iter(cells.iter().flat_map(|cell| cell.to_le_bytes())).repeat(rows / 512);
    // A spare byte at its end keeps a file from being mapped.
    for (name, spare) in [("mapped", 0), ("loaded", 1)] {
        scratch.write(&format!("{name}.npy"), [&npy("<f8", &[rows, 4])[..], &body, &[0; 1][..spare]].concat());
        scratch.run(&format!(
            "train {name}.npy --out {name} --na 7777 --steps 20 --set refits=1 --set hidden=8 --set evidence_draws=32"
        ));
    }
    assert_eq!(scratch.weights("mapped"), scratch.weights("loaded"));
    if cfg!(unix) {
        scratch.refuse("env TMPDIR=nowhere -- info mapped.npy", 1, "TMPDIR");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn images_larger_than_the_memory_allowed_are_trained_on() {
    let scratch = Scratch::with_clothes();
    let (clothes, rows) = (&scratch.bytes("clothes.npy")[128..], 400_000);
    for header in [npy("|u1", &[rows, 28, 28]), idx(0x08, [rows as u32, 28, 28])] {
        scratch.write("large", [&header[..], clothes].concat());
        // The rest is black, and takes no room on the disk.
        let file = std::fs::OpenOptions::new().write(true).open(scratch.path("large")).unwrap();
        file.set_len((header.len() + rows * 784) as u64).unwrap();
        let capped = "prlimit --data=250000000 -- train large --out run --force --threads 1 --method vae --steps 3";
        assert!(scratch.run(&format!("{capped} {TINY}")).1.contains("400000 images"));
    }
}
