//! The library against independent truth. One binary holds every test, since each link of Burn takes a while.

mod bounds;
mod critic;
mod densities;
mod encoders;
mod evidence;
mod files;
mod gibbs;
mod networks;
mod regression;
mod samplers;
mod support;
mod tables;
mod training;
