//! The conditional inpainter, and the presets of sections B.2 and B.3.

use evia::config::{Config, Layout};
use evia::posterior::generate;
use evia::random::Key;
use evia::tensor::{Matrix, matrix, mean, values};
use evia_latent::density::Observed;
use evia_latent::inpainter::{Inpainter, Masks, draw_masks};
use evia_latent::net::WeightLimit;

use crate::support::*;

const SHAPE: [usize; 3] = [9, 12, 2];
const LAYOUT: Layout = Layout::Image(SHAPE);
const SMALL: &str = "network=unet channels=6,8 critic_hidden=4,4 hidden=8 latent=3 residual_blocks=1 batch_size=16";

/// Ramps of random level and slope, which any few pixels determine.
fn ramps(seed: u64, rows: usize) -> Matrix {
    let basis = (0..3).flat_map(|part| {
        (0..216).map(move |at| [1.0, (at / 24) as f32 / 4.0 - 1.0, (at % 24) as f32 / 12.0 - 1.0][part])
    });
    (normal(seed, rows, 3).matmul(matrix(basis.collect(), 216)) * 0.12 + 0.5).clamp(0.0, 1.0)
}

fn complete(inpainter: &Inpainter, config: &Config, images: Matrix, kept: Matrix) -> Matrix {
    let keys = Vec::from_iter((0..images.dims()[0] as u64).map(Key::new));
    inpainter.complete(config.for_step(), &Observed::masked(images, kept), &keys, 1)
}

/// The shapes of the kernels whose names begin so.
fn kernels(visit: impl FnOnce(&mut evia_core::Visitor), start: &str) -> Vec<Vec<usize>> {
    let mut shapes = Vec::new();
    visit(&mut |name, shape, _| {
        shapes.extend((name.starts_with(start) && name.ends_with("weight")).then(|| shape.to_vec()))
    });
    shapes
}

#[test]
fn each_method_learns_to_fill_holes_and_keeps_what_it_sees() {
    let (data, test) = (InMemory::new(ramps(0, 500)), ramps(1, 100));
    let kept = draw_masks(Masks::Block, SHAPE, &mut noise(2, 100));
    let error = |filled: Matrix| mean((filled - test.clone()).abs() * (-kept.clone() + 1.0));
    for recipe in ["particles=3", "method=aae", "method=wae-gan", "critic_steps=0"] {
        let config = config(&LAYOUT, None, &format!("{SMALL} steps=250 learning_rate=0.01 masks=block {recipe}"));
        let filled = complete(
            &trained(config.clone(), &LAYOUT, &data).inpainter().unwrap(),
            &config,
            test.clone(),
            kept.clone(),
        );
        assert!(error(filled.clone()) < 0.25 * error(test.full_like(0.5)), "{recipe}");
        assert_close(&values(filled * kept.clone()), &values(test.clone() * kept.clone()), 1e-6);
    }
}

#[test]
fn both_engines_paint_alike() {
    let (data, kept) = (InMemory::new(ramps(0, 100)), draw_masks(Masks::Varied, SHAPE, &mut noise(2, 5)));
    let [fused, plain] = ["fused", "burn"].map(|engine| {
        let config = config(&LAYOUT, None, &format!("{SMALL} steps=6 particles=3 activation=silu engine={engine}"));
        values(complete(
            &trained(config.clone(), &LAYOUT, &data).inpainter().unwrap(),
            &config,
            ramps(1, 5),
            kept.clone(),
        ))
    });
    assert_close(&fused, &plain, 1e-3);
}

#[test]
fn the_published_masks_have_their_sizes() {
    let hidden = |kind| values((-draw_masks(kind, [32, 32, 3], &mut noise(0, 2000)) + 1.0).sum_dim(1));
    assert!(hidden(Masks::Block).iter().all(|&count| count == 768.0));
    assert_close(&[hidden(Masks::Pixels).iter().sum::<f32>() / 2000.0], &[768.0], 0.005);
    // A corner is under 1 of the 17 x 17 places of a block.
    let corners = (-draw_masks(Masks::Block, [32, 32, 1], &mut noise(0, 20_000)) + 1.0).mean_dim(0);
    assert_close(&[0, 1023].map(|at| values(corners.clone())[at]), &[1.0 / 289.0; 2], 1e-3);
}

#[test]
fn the_cifar_preset_has_the_published_networks_and_takes_steps() {
    let layout = Layout::Image([32, 32, 3]);
    let config = config(&layout, Some("paper-cifar"), "");
    assert_eq!(
        (config.warmup_steps(), config.optimiser.averaging_weight(5000).map(|it| (it * 1e5).round())),
        (1000, Some(100.0))
    );
    let mut inpainter =
        Inpainter::new(config.for_step(), &config.inpainter, &layout, Key::new(0), WeightLimit::ANY).unwrap();
    let generator = kernels(|it| inpainter.visit(it), "generator");
    assert_eq!(generator[..4], [[3, 3, 3 + 1 + 8 + 32, 64], [4, 4, 64, 128], [4, 4, 128, 256], [3, 3, 256, 256]]);
    let critic = kernels(|it| inpainter.visit(it), "critic");
    assert_eq!(critic, [&[4, 4, 4, 128][..], &[4, 4, 128, 256], &[4, 4, 256, 512], &[4 * 4 * 512, 1]]);
    assert_eq!(kernels(|it| inpainter.visit(it), "encoder")[4], [512, 128]);

    let data = InMemory::new(noise(0, 2).uniform(3072));
    let history = trained(config.with(|it| (it.optimiser.steps, it.optimiser.batch_size) = (2, 2)), &layout, &data)
        .progress
        .history;
    assert!(history.latest("cost").is_some() && history.latest("critic_gap").is_some());
}

#[test]
fn the_celeba_preset_has_the_published_networks_and_takes_steps() {
    let layout = Layout::Image([64, 64, 3]);
    let config = config(&layout, Some("paper-celeba"), "");
    let mut model = autoencoder(&config, &layout, Key::new(0)).unwrap();
    let encoder = kernels(|it| model.visit(it), "encoder");
    assert_eq!(encoder, [&[4, 4, 3, 64][..], &[4, 4, 64, 128], &[4, 4, 128, 256], &[4, 4, 256, 512], &[8192, 256]]);
    assert_eq!(kernels(|it| model.visit(it), "critic"), [[128, 512], [512, 512], [512, 1]]);

    let data = InMemory::new(noise(0, 2).uniform(12_288));
    let history = trained(config.with(|it| (it.optimiser.steps, it.optimiser.batch_size) = (2, 2)), &layout, &data)
        .progress
        .history;
    assert!(history.latest("cost").is_some() && history.latest("critic_gap").is_some());
}

#[test]
fn refined_generation_follows_the_critic_and_the_prior() {
    let layout = Layout::Image([1, 1, 2]);
    let config = config(&layout, Some("paper-celeba"), "latent=2 channels=[] critic_hidden=[]");
    let mut model = autoencoder(&config, &layout, Key::new(0)).unwrap();
    model.critic.as_mut().unwrap().network.update(|weights| weights.copy_from_slice(&[10.0, -5.0, 0.0]));
    // Each step goes 0.5% of the way to the mean of the tilted prior, which is the critic's slope.
    let reached = 1.0 - 0.995f32.powi(8);
    assert_close(
        &moments(generate(&model, &config.posterior, &mut noise(0, 100_000))),
        &[10.0 * reached, -5.0 * reached, 1.0, 0.0, 1.0],
        0.012,
    );
}
