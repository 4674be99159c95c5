//! A mask on every kind of image file.

use evia::data::images::Mask;
use evia::data::{Data, Reading};
use image::{DynamicImage, GrayImage, ImageBuffer, Luma, Rgb, RgbImage, Rgba, RgbaImage};

use crate::inpaint::save_turned;
use crate::support::*;

fn is_hole(x: u32, y: u32) -> bool {
    (13..19).contains(&x) && (2..6).contains(&y)
}

fn level(x: u32, y: u32) -> u8 {
    (20 + 6 * x + 4 * y) as u8
}

/// One picture in five kinds of file. Its hole is white.
fn save_kinds(scratch: &Scratch, folder: &str, is_spoilt: bool) {
    std::fs::create_dir(scratch.path(folder)).unwrap();
    let path = |name: &str| scratch.path(&format!("{folder}/{name}.png"));
    let grey = GrayImage::from_fn(24, 16, |x, y| Luma([if is_spoilt && is_hole(x, y) { 255 } else { level(x, y) }]));
    grey.save(path("grey")).unwrap();
    let deep = ImageBuffer::from_fn(24, 16, |x, y| Luma([256 * u16::from(grey[(x, y)][0]) + x as u16]));
    deep.save(path("deep")).unwrap();
    let clear = ImageBuffer::from_fn(24, 16, |x, y| Rgba([grey[(x, y)][0], grey[(x, y)][0], grey[(x, y)][0], 254]));
    clear.save(path("clear")).unwrap();
    save_turned(scratch, &format!("{folder}/turned.png"), &DynamicImage::from(grey.clone()).into_rgb8());

    let mut palette = png::Encoder::new(std::fs::File::create(path("palette")).unwrap(), 24, 16);
    palette.set_color(png::ColorType::Indexed);
    palette.set_palette(Vec::from_iter((0..=255).rev().flat_map(|it| [it; 3])));
    palette.write_header().unwrap().write_image_data(&Vec::from_iter(grey.iter().map(|it| 255 - it))).unwrap();
}

#[test]
fn only_the_holes_change_at_any_depth_and_orientation() {
    let scratch = Scratch::new();
    save_kinds(&scratch, "whole", false);
    save_kinds(&scratch, "spoilt", true);
    GrayImage::from_fn(24, 16, |x, y| Luma([u8::from(is_hole(x, y))])).save(scratch.path("mask.png")).unwrap();
    for (model, flags) in [("plain", "--set hidden=16"), ("painter", "--preset inpainter")] {
        scratch.run(&format!("train whole --out {model} --size 8x12 --steps 300 {flags}"));
        scratch.run(&format!("inpaint spoilt --model {model} --mask mask.png --out mended"));
        for name in ["grey", "deep", "clear", "palette", "turned"] {
            let open = |folder: &str, name: &str| image::open(scratch.path(&format!("{folder}/{name}.png"))).unwrap();
            let (found, whole) = (open("mended", name), open("whole", if name == "turned" { "palette" } else { name }));
            assert_eq!(found.color(), whole.color(), "{name}");
            for ((x, y, found), whole) in found.into_rgba16().enumerate_pixels().zip(whole.into_rgba16().pixels()) {
                let gap = (0..4).map(|channel| found[channel].abs_diff(whole[channel])).max().unwrap();
                assert!(gap <= if is_hole(x, y) { 25 * 256 } else { 0 }, "{name} by {model} at {x}, {y}: {gap}");
            }
        }
    }
}

/// The holes that a mask of 24 by 16 pixels marks, or why it is refused.
fn holes_of(pixel: impl Fn(u32, u32) -> [u8; 4]) -> Result<Vec<bool>, String> {
    let scratch = Scratch::new();
    RgbaImage::from_fn(24, 16, |x, y| Rgba(pixel(x, y))).save(scratch.path("mask.png")).unwrap();
    let array = evia::data::Array { shape: vec![1, 16, 24], values: vec![0u8; 384].into() };
    let Ok(Data::Images(images)) = Data::from_array(array, &Reading::default(), None) else { panic!("three axes") };
    Mask::parse(&scratch.path("mask.png"), 0).and_then(|it| it.holes(&images, false)).map_err(|it| it.to_string())
}

type Paint = fn(u32, u32) -> [u8; 4];

fn grey(level: u32) -> [u8; 4] {
    [level as u8, level as u8, level as u8, 255]
}

fn photograph(x: u32, y: u32) -> [u8; 4] {
    [(40 + 31 * x % 200) as u8, 20 + y as u8, 30, 255]
}

#[test]
fn noise_and_transparency_do_not_move_a_mask_s_holes() {
    let clean = Vec::from_iter((0..384).map(|at| is_hole(at % 24, at / 24)));
    let pairs: [(Paint, Paint); 9] = [
        (|_, _| grey(1), |_, _| grey(0)),
        (|x, _| grey(x - 12), |_, _| grey(0)),
        (|_, _| grey(255), |_, _| grey(1)),
        (|x, _| grey(250 + x % 6), |x, y| grey((7 * x + 13 * y * x) % 23)),
        (|_, _| grey(255), |x, y| grey(u32::from((x + 5 * y) % 31 == 0))),
        (|_, _| grey(0), |_, _| [255, 255, 255, 0]),
        (|_, _| [255, 0, 0, 128], |x, _| [255, 0, 0, x as u8 % 2]),
        (|_, _| [0; 4], photograph),
        (|_, _| grey(255), |x, _| if x < 3 { [0; 4] } else { grey(0) }),
    ];
    for (case, (inside, outside)) in pairs.into_iter().enumerate() {
        assert!(
            holes_of(|x, y| if is_hole(x, y) { inside(x, y) } else { outside(x, y) }) == Ok(clean.clone()),
            "{case}"
        );
    }
    // A soft brush's edge is part of the hole, however faint.
    let soft = |x: u32| [255, 255, 255, 255, 100, 9, 1, 1].get(x as usize).copied().unwrap_or(0);
    assert!(holes_of(|x, _| grey(soft(x))) == Ok((0..384).map(|at| at % 24 < 8).collect()));
}

#[test]
fn a_mask_that_can_be_read_two_ways_is_refused() {
    let cases: [(Paint, Paint, &str); 5] = [
        (|_, _| [0; 4], |_, _| grey(255), "transparent or the opaque"),
        (photograph, |_, _| [0; 4], "transparent or the opaque"),
        (|_, _| grey(255), |_, _| grey(40), "no black"),
        (|_, _| grey(1), |_, _| grey(1), "nearly black all over"),
        (|_, _| grey(255), |x, _| grey(u32::from(x < 6)), "nearly black parts"),
    ];
    for (inside, outside, words) in cases {
        let found = holes_of(|x, y| if is_hole(x, y) { inside(x, y) } else { outside(x, y) });
        assert!(found.is_err_and(|problem| problem.contains(words)), "{words}");
    }
}

#[test]
fn a_model_of_grey_refuses_colour_unless_it_is_under_the_mask() {
    let scratch = Scratch::new();
    let save = |name: &str, is_red: fn(u32, u32) -> bool| {
        let pixel = |x, y| Rgb(if is_red(x, y) { [200, 30, 30] } else { [level(x, y); 3] });
        RgbImage::from_fn(24, 16, pixel).save(scratch.path(name)).unwrap();
    };
    save("scribbled.png", is_hole);
    save("colour.png", |x, _| x > 10);
    GrayImage::from_fn(24, 16, |x, y| Luma([u8::from(is_hole(x, y))])).save(scratch.path("mask.png")).unwrap();
    for channels in [1, 3] {
        scratch.save("grey.npy", &[4, 8, 12, channels], Vec::from_iter((0..384 * channels).map(|at| (at / 3) as u8)));
        scratch.run("train grey.npy --out run --force --steps 2");
        scratch.run("inpaint scribbled.png --model run --mask mask.png --out mended.png --force");
        scratch.refuse("inpaint colour.png --model run --mask mask.png --out no.png", 1, "colour.png: it is in colour");
    }
}
