//! The library against independent truth. One binary holds every test, since each link of Burn takes a while.

mod bounds;
mod calibration;
mod critic;
mod densities;
mod duality;
mod encoders;
mod evidence;
mod gibbs;
mod inpainter;
mod inverse;
mod matching;
mod networks;
mod onnx;
mod regression;
mod samplers;
mod support;
mod training;
