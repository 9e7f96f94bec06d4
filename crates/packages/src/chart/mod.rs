//! Helm charts: their definition, their subcharts, and the schema of their values.

mod comments;
mod complete;
mod crds;
mod declared;
mod ignore;
mod load;

pub(crate) use complete::complete_schema;
pub use ignore::HelmIgnore;
pub(crate) use load::{CHART_FILE, Loaded, load};

use crate::archive::Files;

/// The chart in a package.
#[derive(Clone, Debug)]
pub struct Chart {
    /// The files under `raw/`, by their paths from the chart's folder.
    pub files: Files,
    /// The versions of Kubernetes that the chart allows, as Helm writes a range. It may be empty.
    pub kube_version: String,
    /// The dependencies that `charts/` lacks. Helm cannot render the chart unless this is empty.
    pub missing_dependencies: Vec<String>,
}
