//! The library against independent truth. One binary holds every test, since each link of Burn takes a while.

mod critic;
mod densities;
mod files;
mod gibbs;
mod networks;
mod samplers;
mod support;
mod tables;
mod training;
