//! The flags of a command that talks to a cluster with its caller's rights.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ClusterFlags {
    /// How to reach the cluster. Left out, it is found as kubectl finds it.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context. Left out, it is the current one.
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterFlags {
    pub fn are_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub async fn connect(&self) -> Result<kube::Client, cluster::ConnectError> {
        cluster::connect_as_caller(self.kubeconfig.as_deref(), self.context.clone()).await
    }

    pub async fn connect_without_retries(&self) -> Result<kube::Client, cluster::ConnectError> {
        cluster::connect_as_caller_without_retries(self.kubeconfig.as_deref(), self.context.clone()).await
    }

    pub async fn connect_without_credentials(&self) -> Result<kube::Client, cluster::ConnectError> {
        cluster::connect_without_credentials(self.kubeconfig.as_deref(), self.context.clone()).await
    }
}
