//! `controller`, which makes applications run.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use apiserver::Log;
use tokio::net::TcpListener;

use super::flag_values::{lease, namespace};
use super::helm_flags::HelmFlags;
use super::platform_flags::LookupFlags;
use super::tasks;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The log, the runtime or a signal handler cannot be set up.
    #[error(transparent)]
    Process(#[from] io::Error),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    Controller(#[from] controller::Error),
}

#[derive(clap::Args)]
pub struct ControllerFlags {
    /// How to reach the cluster. Left out, it is the pod's service account.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// How many releases to keep of each configuration and service instance, and revisions of each component.
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    history: u16,

    /// Whether to wait for the Lease oam-controller, so that only one replica works.
    #[arg(long, value_name = "BOOL", default_value_t = true, default_missing_value = "true", num_args = 0..=1, action = clap::ArgAction::Set)]
    leader_elect: bool,

    /// Where that Lease is.
    #[arg(long, value_name = "NAME", default_value = "oam-system", value_parser = namespace)]
    leader_elect_resource_namespace: String,

    /// How long a leader that has died keeps the others waiting.
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease)]
    leader_elect_lease_duration: Duration,

    /// Where to serve /healthz, /readyz and /metrics over plain HTTP, such as 0.0.0.0:8080.
    #[arg(long, value_name = "ADDRESS")]
    metrics_bind_address: Option<SocketAddr>,

    #[command(flatten)]
    helm: HelmFlags,

    /// Also run KubeVela's Applications and WorkflowRuns, unless KubeVela's own controller holds its Lease.
    #[arg(long)]
    run_applications: bool,

    /// The hosts that workflow steps may call and charts may come from, each as HOST, HOST:PORT or *.SUFFIX. Left out, there are none.
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', requires = "run_applications")]
    allowed_hosts: Vec<controller::AllowedHost>,

    #[command(flatten)]
    lookup: LookupFlags,
}

fn listen(address: SocketAddr) -> Result<TcpListener, Error> {
    apiserver::bind(address).map_err(|source| Error::Listen { address, source })
}

pub fn run(flags: ControllerFlags) -> Result<(), Error> {
    let _log = Log::start()?;
    tasks::run_to_exit(async {
        let stop = tasks::stop_on_signal()?;
        tokio::spawn(super::memory::return_freed());
        let lease = controller::LeaseOptions {
            namespace: flags.leader_elect_resource_namespace,
            duration: flags.leader_elect.then_some(flags.leader_elect_lease_duration),
        };
        let options = controller::Options {
            platform_namespaces: flags.lookup.namespaces(),
            history: flags.history.into(),
            lease,
            helm: flags.helm.options(),
            applications: flags.run_applications.then_some(controller::ApplicationOptions {
                revision_limit: flags.history.into(),
                allowed_hosts: flags.allowed_hosts,
            }),
            probes: flags.metrics_bind_address.map(listen).transpose()?,
        };
        Ok(controller::run(cluster::connect(flags.kubeconfig.as_deref()).await?, options, stop).await?)
    })
}
