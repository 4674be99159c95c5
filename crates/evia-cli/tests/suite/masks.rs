//! A mask on every kind of image file.

use image::{DynamicImage, GrayImage, ImageBuffer, Luma, Rgba};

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
