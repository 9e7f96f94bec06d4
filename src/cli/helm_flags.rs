//! The flags of the commands that render charts.

use std::path::PathBuf;
use std::time::Duration;

use super::flag_values::lease;

#[derive(clap::Args)]
pub struct HelmFlags {
    /// The Helm program that renders the charts of service instances. It must be of version 3.16 or later.
    #[arg(long, value_name = "PROGRAM", default_value = "helm")]
    helm: PathBuf,

    /// How long Helm may take to render a chart once.
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = lease)]
    helm_timeout: Duration,
}

impl HelmFlags {
    pub fn options(&self) -> controller::HelmOptions {
        controller::HelmOptions { program: self.helm.clone(), timeout: self.helm_timeout }
    }
}
