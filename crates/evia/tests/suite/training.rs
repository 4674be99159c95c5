//! Whole training runs on small data.

use evia::config::{Layout, MethodName, SamplerName};
use evia::posterior::{Importance, run_chains};
use evia::random::Key;
use evia::tensor::{Matrix, matrix, mean, values};
use evia_latent::autoencoder::Autoencoder;
use evia_latent::density::Observed;
use evia_latent::train::Trainer;

use crate::support::*;

/// Four values from one latent, with noise of 0.3.
fn linear_gaussian(seed: u64, rows: usize) -> Matrix {
    normal(seed, rows, 1) * matrix(vec![1.0, -0.5, 0.8, 0.6], 4) + normal(seed + 1, rows, 4) * 0.3
}

fn evidence(model: &Autoencoder, data: Matrix) -> Matrix {
    let observed = Observed::complete(data);
    let draws =
        Importance::draw(&model.encoder.mean_field(&observed), &model.prior, 64, &mut noise(9, observed.rows() * 64));
    draws.weigh(model.decoder.given(&observed, 64).log_likelihood(draws.z.clone())).0
}

#[test]
fn every_recipe_reaches_the_true_evidence_of_linear_gaussian_data() {
    let (layout, data) = (Layout::Image([1, 1, 4]), InMemory::new(linear_gaussian(0, 4000)));
    // The entropy of a Gaussian whose variances are 2.25 + 0.09 once and 0.09 three times.
    let truth = -0.5 * (4.0 * (std::f32::consts::TAU.ln() + 1.0) + 2.34f32.ln() + 3.0 * 0.09f32.ln());
    for recipe in [
        "method=vae",
        "method=iwae",
        "method=renyi",
        "method=glbo bound_temperature=4",
        "method=glbo estimator=groups",
        "method=glbo estimator=double-average",
        "method=iwae encoder=flow flow_layers=3",
        "method=avb",
        "method=avb bound=glbo bound_draws=3",
        "",
        "warmup=0 autoencoder_weight=0",
        "start=encoder negatives=encoder",
        "sampler=hmc sampler_steps=1 divergence=kl",
        "divergence=chi-squared spectral_norm=true",
        "divergence=jensen-shannon",
        "divergence=hinge",
        "sampler=svgd particles=32",
    ] {
        let config = config(&layout, None, &format!("steps=700 latent=2 hidden=32 learning_rate=0.01 {recipe}"));
        let found = mean(evidence(&trained(config, &layout, &data).models()[0], linear_gaussian(5, 6000)));
        assert!((found - truth).abs() < 0.08, "`{recipe}` reached {found}, not {truth}");
    }
}

#[test]
fn each_baseline_matches_the_prior_and_fits_its_noise() {
    let (layout, data) = (Layout::Image([1, 1, 4]), InMemory::new(linear_gaussian(0, 4000)));
    let truth = -0.5 * (4.0 * (std::f64::consts::TAU.ln() + 1.0) + 2.34f64.ln() + 3.0 * 0.09f64.ln());
    let (test, keys) = (Observed::complete(linear_gaussian(5, 3000)), Vec::from_iter((0..3000).map(Key::new)));
    for method in
        ["aae", "wae-gan", "wae-mmd", "sinkhorn", "wae-gan divergence=w1 critic_steps=3 activation=leaky-relu"]
    {
        let config = config(&layout, None, &format!("steps=1500 latent=1 hidden=32 method={method}"));
        let model = &trained(config.clone(), &layout, &data).models()[0];
        let z = model.encoder.mean_field(&test).mean;
        println!("{method}");
        assert_close(&[mean(z.clone()), mean(z.clone().square())], &[0.0, 1.0], 0.2);
        let errors = values((model.decoder.mean(z.clone()) - test.values()).square().mean_dim(0).sqrt());
        assert_close(&Vec::from_iter(model.decoder.log_scales.iter().map(|it| it.exp())), &errors, 0.03);
        let (found, _) = evia::posterior::evidence(model, &config.posterior, &test, &keys);
        assert_near(found.iter().map(|it| it.log_evidence).sum::<f64>() / 3000.0, truth, 0.5);
    }
}

#[test]
fn a_saturating_phi_narrows_the_spread_of_evidence_at_a_small_cost() {
    let (layout, data) = (Layout::Image([1, 1, 4]), InMemory::new(linear_gaussian(0, 4000)));
    let [plain, saturated] = ["log", "saturating"].map(|phi| {
        let config =
            config(&layout, None, &format!("steps=700 latent=2 hidden=32 learning_rate=0.01 method=glbo phi={phi}"));
        let found = evidence(&trained(config, &layout, &data).models()[0], linear_gaussian(5, 6000));
        [mean(found.clone()), mean((found.clone() - mean(found)).square()).sqrt()]
    });
    assert!(saturated[1] < 0.85 * plain[1] && saturated[0] > plain[0] - 0.25, "{saturated:?} against {plain:?}");
}

#[test]
fn inference_matches_quadrature_on_a_nonlinear_decoder() {
    let layout = Layout::Image([1, 1, 4]);
    let config = config(&layout, None, "latent=2 hidden=8 chains=1000 kept_steps=40 critic_steps=0");
    let mut model = autoencoder(&config, &layout, Key::new(3)).unwrap();
    model.decoder.network.update(|weights| weights.iter_mut().for_each(|weight| *weight *= 1.5));
    let observed = Observed::masked(matrix(vec![0.4, -0.3, 9.0, 0.2], 4), matrix(vec![1.0, 1.0, 0.0, 1.0], 4));

    let axis = || (-100..100).map(|step| step as f32 * 0.05);
    let grid = matrix(axis().flat_map(|x| axis().flat_map(move |y| [x, y])).collect(), 2);
    let density = (model.decoder.given(&observed, 40_000).log_likelihood(grid.clone())
        + model.prior.evaluate(grid.clone()).0)
        .exp();
    let expected = values(grid.transpose().matmul(density.clone()) / (40_000.0 * mean(density)));

    for (sampler, acceptance) in [(SamplerName::Mala, 0.574), (SamplerName::Hmc, 0.7)] {
        let (kept, health) =
            run_chains(&model, &config.posterior.with(|it| it.sampler.name = sampler), &observed, &[Key::new(0)]);
        assert_close(&moments(Matrix::cat(kept, 0))[..2], &expected, 0.03);
        assert_close(&[health.summary().acceptance], &[acceptance], 0.05);
    }
    let config = config.with(|it| {
        (it.posterior.sampler.name, it.posterior.chains, it.posterior.burn_in) = (SamplerName::Svgd, 200, 400)
    });
    assert_close(
        &moments(run_chains(&model, &config.posterior, &observed, &[Key::new(0)]).0.pop().unwrap())[..2],
        &expected,
        0.05,
    );
}

#[test]
fn the_paper_preset_has_the_published_networks_and_learns() {
    let layout = Layout::Image([28, 28, 1]);
    let published = config(&layout, Some("paper-mnist"), "");
    assert_eq!(published.warmup_steps(), 200);
    let model = autoencoder(&published, &layout, Key::new(0)).unwrap();
    // Counted in PyTorch from the layers of section B.1.
    let counts =
        [&model.encoder.network, &model.decoder.network, &model.critic.unwrap().network].map(|it| it.weight_count());
    assert_eq!(counts, [2_132_738, 2_145_025, 66_817,]);

    let layout = Layout::Image([8, 8, 1]);
    let data = InMemory::new((normal(0, 500, 1) * normal(1, 1, 64)).greater_scalar(0.0).float());
    let narrow =
        config(&layout, Some("paper-mnist"), "steps=150 channels=8,8 hidden=32 critic_hidden=32 batch_size=32");
    let history = trained(narrow, &layout, &data).progress.history;
    assert!(history.latest("validation_mse").unwrap() < 0.05);
    assert_eq!(history.latest("step_size").map(|size| (size * 1e4).round()), Some(50.0));
    assert!(history.latest("critic_gap").unwrap() > 0.0);
}

#[test]
fn the_faces_preset_has_the_layers_of_table_sm_1() {
    let layout = Layout::Image([64, 64, 3]);
    let model = autoencoder(&config(&layout, Some("paper-faces"), ""), &layout, Key::new(0)).unwrap();
    let [encoder, decoder] = [&model.encoder.network, &model.decoder.network].map(|network| {
        assert!(network.is_normalised());
        network.layers().iter().map(|it| (it.window().kernel[0], it.grids().1[0], it.outputs)).collect::<Vec<_>>()
    });
    assert_eq!(encoder, [(4, 32, 32), (4, 16, 64), (4, 8, 128), (4, 4, 256), (4, 2, 512), (1, 1, 512), (1, 1, 128)]);
    assert_eq!(decoder, [(1, 1, 1024), (1, 1, 8192), (5, 8, 256), (5, 16, 128), (5, 32, 64), (5, 64, 3)]);
}

#[test]
fn both_engines_train_alike() {
    let (layout, data) = (Layout::Image([9, 7, 2]), InMemory::new(normal(0, 100, 126) * 0.3));
    for recipe in ["", "method=iwae network=strided batch_norm=true channels=3,4"] {
        let [fused, plain] = ["fused", "burn"].map(|engine| {
            let config = config(&layout, None, &format!("steps=8 batch_size=16 hidden=16 engine={engine} {recipe}"));
            values(trained(config, &layout, &data).models()[0].decoder.mean(normal(1, 4, 4)))
        });
        assert_close(&fused, &plain, 1e-3);
    }
}

#[test]
fn any_number_of_rows_trains_with_any_method() {
    let layout = Layout::Image([1, 1, 4]);
    for rows in [1, 2, 50, 129] {
        for method in MethodName::names() {
            let data = InMemory::new(linear_gaussian(0, rows));
            let config =
                config(&layout, None, &format!("steps=60 batch_size=128 validation=0 hidden=16 method={method}"));
            let before = Trainer::with_random_split(config.clone(), &layout, &data).unwrap().probe().loss;
            assert!(trained(config, &layout, &data).probe().loss < before, "{rows} rows with {method}");
        }
    }
}

#[test]
fn the_limit_on_weights_counts_every_network_of_every_member() {
    let layout = Layout::Image([1, 1, 4]);
    // Each of the three networks has a little over 1.2 million weights, and 64 members may have 3.1 million each.
    let settings = "refits=64 hidden=1100,1100 critic_hidden=1100,1100";
    let build = |more: &str| autoencoder(&config(&layout, None, &format!("{settings} {more}")), &layout, Key::new(0));
    assert!(build("critic_steps=0").is_ok());
    assert!(build("").unwrap_err().to_string().contains("The limits are"));
}
