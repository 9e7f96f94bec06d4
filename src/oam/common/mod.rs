//! Parts that kinds of both versions are made of.

pub mod container;
pub mod reference;
pub mod status;
