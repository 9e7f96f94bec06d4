//! Rendering a Helm chart: running `helm template`, reading its output, and keeping what it generates at random.

pub mod generated;
mod helm;
pub mod manifest;

pub use self::helm::{Helm, HelmError, HelmOptions, Target};
