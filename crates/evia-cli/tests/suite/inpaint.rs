//! Image files, masks, and what fills the holes.

use image::{DynamicImage, GrayImage, ImageBuffer, ImageEncoder, Luma, Rgb, RgbImage};

use crate::support::*;

#[test]
fn holes_are_filled_from_the_other_pixels_alone() {
    let scratch = Scratch::with_clothes();
    scratch.run(&format!("train clothes.npy --out run --steps 500 --set learning_rate=0.01 {TINY}"));
    let images = scratch.load("clothes.npy").1[..40 * 784].to_vec();
    let is_hole = |cell: usize| [cell % 28, cell / 28 % 28].iter().all(|at| (9..19).contains(at));
    let holes =
        |all: &[f64]| (0..all.len()).filter(|&cell| is_hole(cell)).map(|cell| all[cell] / 255.0).collect::<Vec<_>>();
    let run = |name: &str, mask: &str| {
        scratch.run(&format!(
            "inpaint {name} --model run --mask {mask} -o m.npy --draws 5 --draws-out d.npy --sd-out s.npy"
        ));
        ["m.npy", "d.npy", "s.npy"].map(|name| scratch.load(name))
    };
    scratch.save("some.npy", &[40, 28, 28], images.iter().map(|&it| it as u8).collect::<Vec<_>>());
    let results = run("some.npy", "block:10");
    let [(_, mean), (shape, draws), (_, sd)] = &results;
    // The mean image scores 0.08.
    assert!(squared_error(&holes(mean), &holes(&images)) < 0.045);
    assert_eq!(shape, &[40, 5, 28, 28]);
    for cell in (0..images.len()).filter(|&cell| !is_hole(cell)) {
        assert_eq!(
            [mean[cell], draws[(cell / 784 * 5 + 4) * 784 + cell % 784], sd[cell]],
            [images[cell], images[cell], 0.0]
        );
    }
    assert!(draws.chunks(5 * 784).all(|own| own[..784] != own[784..2 * 784]) && holes(sd).iter().sum::<f64>() > 40.0);

    let junk = images.iter().enumerate().map(|(cell, &it)| if is_hole(cell) { cell as u8 } else { it as u8 });
    scratch.save("junk.npy", &[40, 28, 28], junk.collect::<Vec<_>>());
    scratch.save("mask.npy", &[28, 28], (0..784).map(|cell| 7 * u8::from(is_hole(cell))).collect::<Vec<_>>());
    assert!(run("junk.npy", "mask.npy") == results);

    let floats = |hidden: f32| {
        images.iter().enumerate().map(move |(cell, &it)| if is_hole(cell) { hidden } else { it as f32 / 255.0 })
    };
    scratch.save("wild.npy", &[40, 28, 28], floats(f32::INFINITY).collect::<Vec<_>>());
    scratch.save("gaps.npy", &[40, 28, 28], floats(f32::NAN).collect::<Vec<_>>());
    scratch.run("impute gaps.npy --model run --out imputed.npy");
    assert!(run("wild.npy", "block:10")[0] == scratch.load("imputed.npy"));

    let changed = run("some.npy", "pixels:0.25")[2].1.iter().filter(|&&sd| sd > 0.0).count() as f64;
    assert!((0.15..0.26).contains(&(changed / images.len() as f64)));
    scratch.save("three.npy", &[3, 28, 28], vec![1u8; 3 * 784]);
    scratch.save("none.npy", &[28, 28], vec![0u8; 784]);
    scratch.save("small.npy", &[8, 8], vec![1u8; 64]);
    let refusals = [
        ("three.npy", 1, "3 masks"),
        ("none.npy", 1, "nothing"),
        ("small.npy", 1, "8x8"),
        ("block:40", 2, "fit"),
        ("pixels:2", 2, "share"),
    ];
    for (mask, code, words) in refusals {
        scratch.refuse(&format!("inpaint some.npy --model run --mask {mask} --out m.npy"), code, words);
    }
}

fn ramp(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| Rgb([(200 * x / width) as u8, (200 * y / height) as u8, 90]))
}

/// Stored on its side, with the EXIF tag that turns it upright.
pub fn save_turned(scratch: &Scratch, name: &str, upright: &RgbImage) {
    let stored = image::imageops::rotate270(upright);
    let mut encoder = image::codecs::png::PngEncoder::new(std::fs::File::create(scratch.path(name)).unwrap());
    encoder.set_exif_metadata(b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0".to_vec()).unwrap();
    encoder.write_image(&stored, stored.width(), stored.height(), image::ExtendedColorType::Rgb8).unwrap();
}

#[test]
fn a_folder_of_mixed_files_trains_and_each_is_mended_upright_at_its_own_size() {
    let scratch = Scratch::new();
    std::fs::create_dir_all(scratch.path("photos/more")).unwrap();
    for name in ["a.png", "b.JPG", "c.tiff", "more/d.webp", "more/e.ppm"] {
        ramp(12, 8).save(scratch.path(&format!("photos/{name}"))).unwrap();
    }
    save_turned(&scratch, "photos/turned.png", &ramp(36, 24));
    scratch.write("photos/notes.txt", "not an image");
    scratch.write("photos/._a.png", "left by a Mac");
    let (_, said) = scratch.run("train photos --out run --steps 300 --set hidden=16");
    assert!(
        said.contains("6 images of 8x12x3") && said.contains("notes.txt") && said.contains("resized to 8x12: 1"),
        "{said}"
    );

    let is_hole = |x: u32, y: u32| (20..30).contains(&x) && (3..9).contains(&y);
    GrayImage::from_fn(36, 24, |x, y| Luma([u8::from(is_hole(x, y))])).save(scratch.path("mask.png")).unwrap();
    let mend = |name: &str| {
        scratch.run(&format!("inpaint {name} --model run --mask mask.png --out mended.png"));
        image::open(scratch.path("mended.png")).unwrap().into_rgb8()
    };
    let (mended, mut spoilt) = (mend("photos/turned.png"), ramp(36, 24));
    for ((x, y, found), original) in mended.enumerate_pixels().zip(spoilt.pixels_mut()) {
        let distance = (0..3).map(|channel| found[channel].abs_diff(original[channel])).max().unwrap();
        assert!(distance <= if is_hole(x, y) { 25 } else { 0 }, "at {x}, {y}");
        *original = if is_hole(x, y) { Rgb([255, 0, 255]) } else { *original };
    }
    spoilt.save(scratch.path("spoilt.png")).unwrap();
    assert!(mend("spoilt.png") == mended);

    scratch.run("inpaint photos --model run --mask block:4 --out all --sd-out sd.png --draws 2 --draws-out draws.png");
    assert_eq!(image::image_dimensions(scratch.path("all/more/d.png")).unwrap(), (12, 8));
    assert_eq!(image::image_dimensions(scratch.path("all/turned.png")).unwrap(), (36, 24));
    scratch.refuse("inpaint photos --model run --mask block:4 --out photos", 1, "--force");
    scratch.refuse("inpaint photos --model run --mask block:4 --out photos/a.png", 1, "--force");
    scratch.refuse("train photos --out big --size 600", 2, "512 by 512");
    scratch.write("photos/cut.png", &scratch.bytes("photos/a.png")[..60]);
    scratch.refuse("train photos --out cut", 1, "cut.png");
}

pub fn pixels(scratch: &Scratch, name: &str, reading: &evia::data::Reading) -> evia::data::Array {
    match evia::data::read(&scratch.path(name), reading, None).unwrap() {
        evia::data::Data::Images(images) => images.array,
        table => panic!("{table:?}"),
    }
}

#[test]
fn files_are_read_at_full_depth_and_cropped_on_request() {
    let (scratch, plain) = (Scratch::new(), Default::default());
    let deep = ImageBuffer::from_fn(4, 2, |x, y| Luma([(1 + 1001 * (x + 4 * y)) as u16]));
    for name in ["deep.png", "deep.tif"] {
        deep.save(scratch.path(name)).unwrap();
        assert_eq!(pixels(&scratch, name, &plain).values, deep.to_vec().into());
    }
    let cropped = evia::data::Reading { size: Some([2, 2]), crop: true, ..Default::default() };
    scratch.save("deep.npy", &[1, 2, 4], deep.to_vec());
    for name in ["deep.png", "deep.npy"] {
        assert_eq!(pixels(&scratch, name, &cropped).values, vec![1002u16, 2003, 5006, 6007].into());
    }
    let clear = image::RgbaImage::from_pixel(1, 1, image::Rgba([1, 2, 3, 4]));
    DynamicImage::from(clear).save(scratch.path("clear.png")).unwrap();
    assert_eq!(pixels(&scratch, "clear.png", &plain).values, vec![1u8, 2, 3, 4].into());

    let planes = [[10u8; 1024], [20; 1024], [30; 1024]].concat();
    for labels in [&[9u8][..], &[19, 99]] {
        scratch.write("batch.bin", [labels, &planes].concat().repeat(2));
        assert_eq!(pixels(&scratch, "batch.bin", &plain).values, [10u8, 20, 30].repeat(2048).into());
    }
    scratch.write("batch.bin", planes);
    scratch.refuse("info batch.bin", 1, "truncated");
}

#[test]
fn the_conditional_inpainter_never_sees_under_its_mask_and_does_nothing_else() {
    let scratch = Scratch::with_clothes();
    scratch.run("train clothes.npy --out run --preset inpainter --set channels=4,8 --set critic_hidden=4 --steps 30");
    let (_, images) = scratch.load("clothes.npy");
    let is_hole = |cell: usize| [cell / 28 % 28, cell % 28].iter().all(|at| (7..21).contains(at));
    let altered = images.iter().enumerate().map(|(cell, &it)| if is_hole(cell) { 255 - it as u8 } else { it as u8 });
    scratch.save("altered.npy", &[200, 28, 28], altered.collect::<Vec<_>>());
    for (name, threads) in [("clothes", 1), ("altered", 2)] {
        let results = format!("--out {name}-mean.npy --draws 2 --draws-out {name}-draws.npy --threads {threads}");
        scratch.run(&format!("inpaint {name}.npy --model run --mask block:14 {results}"));
    }
    assert!(
        ["mean", "draws"]
            .iter()
            .all(|it| scratch.bytes(&format!("clothes-{it}.npy")) == scratch.bytes(&format!("altered-{it}.npy")))
    );
    let (_, filled) = scratch.load("clothes-mean.npy");
    assert!((0..images.len()).all(|cell| is_hole(cell) || filled[cell] == images[cell]) && filled != images);

    for line in ["sample", "encode clothes.npy", "reconstruct clothes.npy"] {
        scratch.refuse(&format!("{line} --model run --out no.npy"), 1, "only fills holes");
    }
    scratch.refuse("score clothes.npy --model run --out no.csv", 1, "only fills holes");
    scratch.refuse("compare run run/model.safetensors --data clothes.npy", 1, "only fills holes");
    scratch.refuse(
        "inpaint clothes.npy --model run --mask block:4 --out no.npy --sd-out sd.npy",
        2,
        "no measure of doubt",
    );
    scratch.refuse("train clothes.npy --out no --preset inpainter --method vae", 2, "aae and wae-gan");
}

#[test]
fn the_conditional_inpainter_takes_any_shape_and_gaps_of_its_own() {
    let scratch = Scratch::new();
    for shape in [[1, 64, 1], [27, 31, 3], [2, 2, 4]] {
        let values = normals(0, 33, shape.iter().product())
            .concat()
            .into_iter()
            .map(|it| if it > 1.5 { f64::NAN } else { 1e6 * it });
        scratch.save("gaps.npy", &[&[33], &shape[..]].concat(), values.collect::<Vec<_>>());
        scratch.run("impute gaps.npy --out filled.npy --preset inpainter --steps 4");
        assert!(scratch.load("filled.npy").1.iter().all(|it| it.abs() < 1e7));
    }
    scratch.save("rows.npy", &[100, 4], linear_gaussian(0, 100, 0.1));
    scratch.refuse("impute rows.npy --out filled.npy --preset inpainter --set refits=1", 2, "no pixels");
}

#[test]
fn one_image_s_array_is_one_image_and_keeps_its_shape() {
    let scratch = Scratch::new();
    for shape in [&[8, 10, 3][..], &[8, 10, 1], &[8, 10], &[8, 3]] {
        let len: usize = shape.iter().product();
        let levels = |count: usize| Vec::from_iter((0..count * len).map(|at| (at * 37) as u8));
        scratch.save("all.npy", &[&[8], shape].concat(), levels(8));
        scratch.save("first.npy", &[&[1], shape].concat(), levels(1));
        scratch.save("one.npy", shape, levels(1));
        scratch.run("train all.npy --out run --force --steps 2");
        for job in ["inpaint --mask block:2", "reconstruct"] {
            let [all, first, one] = ["all", "first", "one"].map(|name| {
                scratch.run(&format!("{job} {name}.npy --model run --out out.npy --force"));
                scratch.load("out.npy")
            });
            assert!(all.0 == [&[8], shape].concat() && one.0 == shape && one.1 == first.1, "{job} of {shape:?}");
        }
    }
    // Resizing must not make eight grey strips of one colour image.
    scratch.run("train all.npy --out run --force --steps 2 --size 8x10");
    scratch.save("colour.npy", &[8, 10, 3], vec![9u8; 240]);
    scratch.refuse("inpaint colour.npy --model run --mask block:2 --out no.npy", 1, "8x10x3");
}
