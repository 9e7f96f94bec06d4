//! Parts that kinds of several versions are made of.

pub mod container;
pub mod reference;
pub mod status;
pub mod workflow;
