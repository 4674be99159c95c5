//! What is read from each kind of image file, and what an inpainted copy keeps.

use std::fs::File;
use std::io::{BufReader, Cursor};

use evia::data::{Reading, Values};
use image::codecs::jpeg::{JpegEncoder, PixelDensity};
use image::{ExtendedColorType, ImageEncoder, ImageFormat, Rgb, RgbImage};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::encoder::{Rational, TiffEncoder};
use tiff::tags::Tag;

use crate::inpaint::pixels;
use crate::support::*;

/// A profile's header, as far as its colour space.
const PROFILE: &[u8] = b"\0\0\0\x18none\x04\0\0\0mntrRGB XYZ ";

type Tags<'a> = &'a [(Tag, &'a [u16])];

/// Pages of 8 by 8 pixels, each in one strip, at 300 by 150 dots to the inch. They are grey unless `tags` differ.
fn save_tiff(scratch: &Scratch, name: &str, pages: &[(Values, Tags)]) {
    let mut encoder = TiffEncoder::new(File::create(scratch.path(name)).unwrap()).unwrap();
    for (values, tags) in pages {
        let (mut page, bytes) = (encoder.image_directory().unwrap(), values.bytes());
        let start = page.write_data(&bytes[..]).unwrap() as usize;
        let name = values.dtype().name();
        let bits: usize = name.trim_start_matches(char::is_alphabetic).parse().unwrap();
        let plain = [
            (Tag::ImageWidth, 8),
            (Tag::ImageLength, 8),
            (Tag::StripOffsets, start),
            (Tag::StripByteCounts, bytes.len()),
            (Tag::BitsPerSample, bits),
            (Tag::SamplesPerPixel, (bytes.len() / (8 * bits)).max(1)),
            (Tag::SampleFormat, 1 + "uif".find(&name[..1]).unwrap()),
            (Tag::PhotometricInterpretation, 1),
        ];
        plain.into_iter().for_each(|(tag, value)| page.write_tag(tag, value as u32).unwrap());
        tags.iter().for_each(|&(tag, value)| page.write_tag(tag, value).unwrap());
        page.write_tag(Tag::XResolution, Rational { n: 300, d: 1 }).unwrap();
        page.write_tag(Tag::YResolution, Rational { n: 150, d: 1 }).unwrap();
        page.write_tag(Tag::IccProfile, PROFILE).unwrap();
        page.finish().unwrap();
    }
}

const RGB: Tags = &[(Tag::PhotometricInterpretation, &[2])];
const PREMULTIPLIED: Tags = &[(Tag::PhotometricInterpretation, &[2]), (Tag::ExtraSamples, &[1])];

fn each<T>(count: usize, value: impl Fn(usize) -> T) -> Values
where
    Values: From<Vec<T>>,
{
    Vec::from_iter((0..count).map(value)).into()
}

fn numbers(values: &Values, count: usize) -> Vec<f64> {
    (0..count).map(|at| values.get(at)).collect()
}

/// Whether a pixel is under `block:2`.
fn is_hole(pixel: usize) -> bool {
    [pixel % 8, pixel / 8 % 8].iter().all(|at| (3..5).contains(at))
}

#[test]
fn a_tiff_s_samples_are_given_their_meaning() {
    let scratch = Scratch::new();
    let map = Vec::from_iter((0..48).map(|entry| 257 * 5 * entry));
    let palette: Tags = &[(Tag::PhotometricInterpretation, &[3]), (Tag::BitsPerSample, &[4]), (Tag::ColorMap, &map)];
    let cases: [(Values, Tags, Values); 6] = [
        (each(32, |_| 0x2fu8), palette, [10u8, 90, 170, 75, 155, 235].repeat(32).into()),
        (each(8, |_| 0x80u8), &[(Tag::BitsPerSample, &[1])], each(64, |at| 255 * u8::from(at % 8 == 0))),
        (each(64, |at| at as u16), &[(Tag::PhotometricInterpretation, &[0])], each(64, |at| !(at as u16))),
        ([10u8, 20, 51, 51].repeat(64).into(), PREMULTIPLIED, [50u8, 100, 255, 51].repeat(64).into()),
        (
            [255u8, 0, 55, 51].repeat(64).into(),
            &[(Tag::PhotometricInterpretation, &[5])],
            [0u8, 204, 160].repeat(64).into(),
        ),
        (each(64, |at| at as i8), &[(Tag::Orientation, &[6])], each(64, |at| (8 * (7 - at % 8) + at / 8) as i8)),
    ];
    for (stored, tags, expected) in cases {
        save_tiff(&scratch, "image.tif", &[(stored, tags)]);
        assert_eq!(pixels(&scratch, "image.tif", &Reading::default()).values, expected, "{tags:?}");
    }

    let thumbnail: Tags = &[(Tag::NewSubfileType, &[1]), (Tag::ImageWidth, &[2])];
    let page = |level: f32| each(64, |_| level);
    save_tiff(&scratch, "stack.tif", &[(page(-70.0), &[]), (page(0.0), thumbnail), (page(900.0), &[])]);
    let small = pixels(&scratch, "stack.tif", &Reading { size: Some([3, 3]), ..Reading::default() });
    assert_eq!(small.shape, [2, 3, 3]);
    assert!(distance(&numbers(&small.values, 18), &[[-70.0; 9], [900.0; 9]].concat()) < 1e-3);
}

#[test]
fn a_tiff_that_no_png_can_hold_comes_back_as_a_tiff_with_only_its_holes_changed() {
    type Page = fn(usize) -> Values;
    let cases: [(usize, Tags, Page); 5] = [
        (3, RGB, |page| each(192, |at| 20.5 + (at + page) as f32)),
        (1, &[], |page| each(64, |at| 1e6 + (at + page) as f64 / 3.0)),
        (1, &[], |page| each(64, |at| 30 * (at + page) as i16 - 1000)),
        (5, &[(Tag::ExtraSamples, &[0; 4])], |page| each(320, |at| (100 * at + page) as u16)),
        (4, PREMULTIPLIED, |page| each(256, |at| if at % 4 == 3 { 128 } else { (at / 3 + page) as u8 })),
    ];
    for (channels, tags, page) in cases {
        let scratch = Scratch::new();
        save_tiff(&scratch, "stack.tif", &[0, 1, 2].map(|number| (page(number), tags)));
        scratch.run("train stack.tif --out run --steps 200 --set hidden=16");
        scratch.run("inpaint stack.tif --model run --mask block:2 --out mended");
        let mut decoder = Decoder::new(File::open(scratch.path("mended/stack.tif")).unwrap()).unwrap();
        for number in 0..3 {
            decoder.seek_to_image(number).unwrap();
            let found: Values = match decoder.read_image().unwrap() {
                DecodingResult::U8(values) => values.into(),
                DecodingResult::U16(values) => values.into(),
                DecodingResult::I16(values) => values.into(),
                DecodingResult::F32(values) => values.into(),
                DecodingResult::F64(values) => values.into(),
                other => panic!("{other:?}"),
            };
            let original = page(number);
            assert_eq!(found.dtype(), original.dtype());
            let range = original.get(63 * channels) - original.get(0);
            for at in 0..64 * channels {
                let error = (found.get(at) - original.get(at)).abs();
                assert!(error <= if is_hole(at / channels) { 0.2 * range } else { 0.0 }, "{tags:?} at {at}: {error}");
            }
            assert_eq!(decoder.get_tag_u8_vec(Tag::IccProfile).unwrap(), PROFILE);
            assert_eq!(decoder.get_tag_u32_vec(Tag::YResolution).unwrap(), [150, 1]);
            assert!(tags.iter().all(|&(tag, value)| decoder.get_tag_u16_vec(tag).unwrap() == value));
        }
        assert!(!decoder.more_images());
    }
}

#[test]
fn a_float_tiff_s_nans_are_gaps_and_its_scale_is_its_own() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("scans")).unwrap();
    for name in ["scans/a.tif", "scans/b.tif", "scans/c.tif"] {
        let is_gap = |at: usize| at == 27 && name.contains("a.tif");
        save_tiff(&scratch, name, &[(each(64, |at| if is_gap(at) { f32::NAN } else { 100.0 + at as f32 }), &[])]);
    }
    scratch.run("impute scans --out filled --steps 200 --save run");
    let filled = numbers(&pixels(&scratch, "filled/a.tif", &Reading::default()).values, 64);
    assert!((0..64).all(|at| (filled[at] - 100.0 - at as f64).abs() <= if at == 27 { 15.0 } else { 0.0 }));
    scratch.refuse("inpaint scans/b.tif --model run --mask block:2 --out b.png", 1, ".tif");
    save_tiff(&scratch, "scans/d.tif", &[(each(64, |at| at as u8), &[])]);
    scratch.refuse("info scans", 1, "another scale");
}

fn noise(side: u32) -> RgbImage {
    RgbImage::from_fn(side, side, |x, y| Rgb([x * y * 29, x * 83 + y * y, x * x * y].map(|it| it as u8)))
}

#[test]
fn a_png_keeps_the_profile_the_resolution_and_the_transparency() {
    let scratch = Scratch::new();
    scratch.save("colour.npy", &[4, 8, 8, 3], noise(16).into_raw());
    scratch.run("train colour.npy --out run --steps 2");
    let mend = |name: &str| {
        scratch.run(&format!("inpaint {name} --model run --mask block:2 --out mended.png --force"));
        let file = BufReader::new(File::open(scratch.path("mended.png")).unwrap());
        let reader = png::Decoder::new(file).read_info().unwrap();
        assert_eq!(reader.info().icc_profile.as_deref(), Some(PROFILE), "{name}");
        let dimensions = reader.info().pixel_dims.unwrap();
        [dimensions.xppu, dimensions.yppu].map(|it| (f64::from(it) * 0.0254).round())
    };
    let save_jpeg = |prepare: &dyn Fn(&mut JpegEncoder<File>)| {
        let mut encoder = JpegEncoder::new(File::create(scratch.path("photo.jpg")).unwrap());
        encoder.set_icc_profile(PROFILE.to_vec()).unwrap();
        prepare(&mut encoder);
        encoder.write_image(&noise(8), 8, 8, ExtendedColorType::Rgb8).unwrap();
    };
    save_jpeg(&|encoder| encoder.set_pixel_density(PixelDensity::dpi(600)));
    assert_eq!(mend("photo.jpg"), [600.0; 2]);
    // A camera gives its resolution only in EXIF: here one tag, of 350/1.
    let exif = b"II*\0\x08\0\0\0\x01\0\x1a\x01\x05\0\x01\0\0\0\x1a\0\0\0\0\0\0\0\x5e\x01\0\0\x01\0\0\0";
    save_jpeg(&|encoder| encoder.set_exif_metadata(exif.to_vec()).unwrap());
    assert_eq!(mend("photo.jpg"), [350.0; 2]);

    let turned = [PREMULTIPLIED, &[(Tag::Orientation, &[6])]].concat();
    save_tiff(&scratch, "clear.tif", &[([10u8, 20, 51, 51].repeat(64).into(), &turned)]);
    assert_eq!(mend("clear.tif"), [150.0, 300.0]);
    let mended = image::open(scratch.path("mended.png")).unwrap().into_rgba8();
    assert!(mended.pixels().enumerate().all(|(at, it)| it.0 == [50, 100, 255, 51] || is_hole(at) && it[3] == 51));
    std::fs::rename(scratch.path("mended.png"), scratch.path("again.png")).unwrap();
    assert_eq!(mend("again.png"), [150.0, 300.0]);
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused_by_name() {
    let scratch = Scratch::new();
    save_tiff(&scratch, "stack.tif", &[0u8, 1].map(|level| (each(64, |_| level), &[][..])));
    let mut files = vec![("stack.tif", scratch.bytes("stack.tif"))];
    for name in ["a.jpg", "a.png", "a.webp", "a.ppm", "a.tiff"] {
        let mut bytes = Cursor::new(Vec::new());
        noise(32).write_to(&mut bytes, ImageFormat::from_path(name).unwrap()).unwrap();
        files.push((name, bytes.into_inner()));
    }
    let read = |name: &str, bytes: &[u8]| {
        scratch.write(name, bytes);
        evia::data::read(&scratch.path(name), &Reading::default(), None).map_err(|error| error.to_string())
    };
    for (name, bytes) in &files {
        read(name, bytes).unwrap();
        for len in (0..bytes.len()).rev().step_by(7) {
            assert!(read(name, &bytes[..len]).is_err_and(|problem| problem.contains(name)), "{name} cut to {len}");
        }
    }
    // Recovery programs close a cut JPEG with its end marker, and cameras put more after that marker.
    let jpeg = &files[1].1;
    read("a.jpg", &[&jpeg[..jpeg.len() * 3 / 4], b"\xff\xd9"].concat()).unwrap_err();
    read("a.jpg", &[&jpeg[..], &jpeg[..100]].concat()).unwrap();
    read("a.jpg", &[&jpeg[..20], b"stray bytes", &jpeg[20..]].concat()).unwrap();
    // A progressive file whose only scan has the first coefficient.
    let place = |marker: u8| jpeg.windows(2).position(|pair| pair == [0xff, marker]).unwrap();
    let mut coarse = jpeg.clone();
    (coarse[place(0xc0) + 1], coarse[place(0xda) + 12]) = (0xc2, 0);
    assert!(read("a.jpg", &coarse).unwrap_err().contains("it is truncated."));
    assert!(read("a.ppm", &files[4].1.repeat(2)).unwrap_err().contains("several frames"));
}

#[test]
fn a_tiff_of_tiled_planes_is_read_and_stays_planar() {
    let scratch = Scratch::new();
    // Each plane is one tile of 16 by 16, which reaches past the image.
    let mut encoder = TiffEncoder::new(File::create(scratch.path("planes.tif")).unwrap()).unwrap();
    let mut page = encoder.image_directory().unwrap();
    let level = |channel: usize, y: usize, x: usize| (70 * channel + 8 * y + x) as u8;
    let tile = |channel| Vec::from_iter((0..256).map(|at| level(channel, at / 16, at % 16)));
    let offsets = [0, 1, 2].map(|channel| page.write_data(&tile(channel)[..]).unwrap() as u16);
    let tags: Tags = &[
        (Tag::ImageWidth, &[8]),
        (Tag::ImageLength, &[8]),
        (Tag::TileWidth, &[16]),
        (Tag::TileLength, &[16]),
        (Tag::TileOffsets, &offsets),
        (Tag::TileByteCounts, &[256; 3]),
        (Tag::BitsPerSample, &[8; 3]),
        (Tag::SamplesPerPixel, &[3]),
        (Tag::PlanarConfiguration, &[2]),
        RGB[0],
    ];
    tags.iter().for_each(|&(tag, value)| page.write_tag(tag, value).unwrap());
    page.finish().unwrap();
    let found = pixels(&scratch, "planes.tif", &Reading::default());
    assert_eq!(found.values, each(192, |at| level(at % 3, at / 24, at / 3 % 8)));

    scratch.run("train planes.tif --out run --steps 2");
    scratch.run("inpaint planes.tif --model run --mask block:2 --out mended.tif");
    let mut planes = [0; 192];
    Decoder::new(File::open(scratch.path("mended.tif")).unwrap()).unwrap().read_image_bytes(&mut planes).unwrap();
    assert!((0..192).all(|at| is_hole(at) || planes[at] == level(at / 64, at / 8 % 8, at % 8)));
}
