//! Dense layers, convolutions and batch normalisation, in the kernels' layout.

use std::rc::Rc;

use super::constant::Constant;
use super::program::{MIXES_EXAMPLES, Program, Var};
use super::proto::Node;
use super::{Problem, count, ensure};
use crate::net::{Activation, Layer, Link, Window};

pub const IN_TRAINING: &str = "it is in training mode. Call .eval() before exporting";
const ONE_IMAGE: &str = "its input's first axis must be the batch";
const MISMATCH: &str = "its weights do not fit its input";

/// The order in which the kernels hold an image.
fn channels_last(channels: usize, pixels: usize) -> Rc<[usize]> {
    (0..channels * pixels).map(|column| column % channels * pixels + column / channels).collect()
}

fn biases(bias: Option<&Constant>, outputs: usize) -> Problem<Vec<f64>> {
    bias.map_or(Ok(vec![0.0; outputs]), |bias| bias.broadcast(&[1, outputs]).map_err(|_| MISMATCH.into()))
}

/// `Gemm` or `MatMul`, along the last axis.
pub fn dense(program: &mut Program, node: &Node, var: Var, kernel: &Constant, bias: Option<&Constant>) -> Problem<Var> {
    ensure(node.integer("transA", 0) == 0, "it may not transpose its data")?;
    let [rows, columns] = kernel.shape[..] else { return Err("its weights must be one matrix".into()) };
    let is_transposed = node.integer("transB", 0) != 0;
    let [inputs, outputs] = if is_transposed { [columns, rows] } else { [rows, columns] };
    ensure(var.shape.last() == Some(&inputs) && outputs > 0, MISMATCH)?;
    ensure(var.order.len().is_multiple_of(inputs), MIXES_EXAMPLES)?;
    let pixels = var.order.len() / inputs;
    let width = count(&[pixels, outputs])?;
    // A single pixel's inputs may come in any order. Several pixels make a 1x1 convolution.
    let (var, link) = match pixels {
        1 => (var, Link::Dense),
        _ => {
            let window = Window { fine: [1, pixels], kernel: [1; 2], stride: [1; 2], padding: [0; 2] };
            (program.reorder(var, (0..pixels * inputs).collect()), Link::Conv(window))
        }
    };
    let [gain, bias_gain] = ["alpha", "beta"].map(|name| node.float(name, 1.0));
    let weight = |input: usize, output: usize| {
        gain * kernel.values[if is_transposed { output * inputs + input } else { input * outputs + output }] as f32
    };
    let weights = var.order[..inputs].iter().flat_map(|&input| (0..outputs).map(move |output| weight(input, output)));
    let weights = weights.chain(biases(bias, outputs)?.into_iter().map(|it| bias_gain * it as f32)).collect();
    let shape = [&var.shape[..var.shape.len() - 1], &[outputs]].concat();
    let layer = Layer { link, inputs, outputs, activation: Activation::Identity };
    Ok(program.layer(&var, layer, weights, Var { shape, order: (0..width).collect(), ..var.clone() }))
}

/// One or two lengths as a height and a width.
fn pair(lengths: &[usize], absent: usize) -> Problem<[usize; 2]> {
    match *lengths {
        [] => Ok([absent; 2]),
        [width] => Ok([absent, width]),
        [height, width] => Ok([height, width]),
        _ => Err("it may slide along one axis or two".into()),
    }
}

/// The window, and the distance between the kernel's taps in it.
fn window(node: &Node, grid: [usize; 2], taps: [usize; 2], is_transposed: bool) -> Problem<(Window, [usize; 2])> {
    let lengths = |name: &str, min: i64| -> Problem<Vec<usize>> {
        let own = node.attribute(name).map_or(&[][..], |it| &it.integers);
        ensure(own.iter().all(|it| (min..=1 << 16).contains(it)), &format!("its `{name}` are out of range"))?;
        Ok(own.iter().map(|&it| it as usize).collect())
    };
    let (stride, dilation) = (pair(&lengths("strides", 1)?, 1)?, pair(&lengths("dilations", 1)?, 1)?);
    let (pads, extra) = (lengths("pads", 0)?, pair(&lengths("output_padding", 0)?, 0)?);
    let kernel = [0, 1].map(|axis| (taps[axis] - 1) * dilation[axis] + 1);
    let (before, after) = pads.split_at(pads.len() / 2);
    let is_same = node.text("auto_pad").starts_with(b"SAME");
    let is_even = match is_same {
        true => !is_transposed && stride == [1; 2] && kernel.iter().all(|size| size % 2 == 1),
        false => before == after && node.attribute("output_shape").is_none(),
    };
    ensure(is_even, "its padding must be the same on both sides")?;
    let padding = if is_same { kernel.map(|size| size / 2) } else { pair(before, 0)? };
    let widened =
        |axis: usize| ((grid[axis] - 1) * stride[axis] + kernel[axis] + extra[axis]).saturating_sub(2 * padding[axis]);
    let fine = if is_transposed { [0, 1].map(widened) } else { grid };
    let fits =
        |axis: usize| fine[axis] > 0 && fine[axis] + 2 * padding[axis] >= kernel[axis] && extra[axis] < stride[axis];
    ensure(fits(0) && fits(1), "its window does not fit its input")?;
    Ok((Window { fine, kernel, stride, padding }, dilation))
}

/// `Conv` or `ConvTranspose`. Groups and dilation become zeros in a plain kernel.
pub fn convolve(
    program: &mut Program,
    node: &Node,
    var: Var,
    kernel: &Constant,
    bias: Option<&Constant>,
) -> Problem<Var> {
    let (&[batch, inputs, ref grid @ ..], &[all, each, ref taps @ ..]) = (&var.shape[..], &kernel.shape[..]) else {
        return Err(MISMATCH.into());
    };
    ensure(batch == program.batch, ONE_IMAGE)?;
    let (axes, groups) = (grid.len(), node.integer("group", 1).clamp(1, 1 << 24) as usize);
    ensure(axes > 0 && axes == taps.len() && !kernel.values.is_empty() && all.is_multiple_of(groups), MISMATCH)?;
    let (grid, taps, is_transposed) = (pair(grid, 1)?, pair(taps, 1)?, node.operation == "ConvTranspose");
    let [own_inputs, outputs] = if is_transposed { [all, each * groups] } else { [each * groups, all] };
    ensure(own_inputs == inputs, MISMATCH)?;
    let (window, dilation) = window(node, grid, taps, is_transposed)?;
    let link = if is_transposed { Link::ConvTranspose(window) } else { Link::Conv(window) };
    let layer = Layer { link, inputs, outputs, activation: Activation::Identity };
    let ([height, width], [rows, columns]) = (layer.grids().1, window.kernel);
    count(&[height, width, outputs])?;
    // The kernels list every pair of pixels that a layer joins, at some 64 bytes each.
    count(&[window.coarse()[0], window.coarse()[1], rows, columns, 8])?;

    let mut weights = vec![0.0; count(&[rows, columns, inputs, outputs])?];
    for (at, &weight) in kernel.values.iter().enumerate() {
        let (channels, tap) = (at / (taps[0] * taps[1]), at % (taps[0] * taps[1]));
        let (first, second) = (channels / each, channels / each / (all / groups) * each + channels % each);
        let [input, output] = if is_transposed { [first, second] } else { [second, first] };
        let tap = tap / taps[1] * dilation[0] * columns + tap % taps[1] * dilation[1];
        weights[(tap * inputs + input) * outputs + output] = weight as f32;
    }
    weights.extend(biases(bias, outputs)?.into_iter().map(|it| it as f32));
    let var = program.reorder(var, channels_last(inputs, grid[0] * grid[1]));
    let shape = [&[batch, outputs], &[height, width][2 - axes..]].concat();
    let order = channels_last(outputs, height * width);
    Ok(program.layer(&var, layer, weights, Var { shape, order, ..var.clone() }))
}

/// `BatchNormalization` with its running statistics: a gain, a bias, a mean and a variance for each channel.
pub fn normalise(program: &mut Program, node: &Node, var: Var, parts: [&Constant; 4]) -> Problem<Var> {
    ensure(node.integer("training_mode", 0) == 0 && node.outputs[1..].iter().all(String::is_empty), IN_TRAINING)?;
    ensure(parts.iter().all(|it| var.shape.get(1) == Some(&it.values.len())), MISMATCH)?;
    ensure(var.shape[0] == program.batch, ONE_IMAGE)?;
    let ([gain, bias, mean, variance], epsilon) = (parts.map(|it| &it.values), f64::from(node.float("epsilon", 1e-5)));
    let at = |place: usize| {
        let channel = place / (var.order.len() / gain.len());
        let scale = gain[channel] / (variance[channel] + epsilon).sqrt();
        (scale, bias[channel] - scale * mean[channel])
    };
    let (scale, shift): (Vec<f64>, Vec<f64>) = (0..var.order.len()).map(at).unzip();
    Ok(program.rescale(var, &scale, &shift))
}
