//! `bundled-etcd`: the processes that the manifests run beside the bundled etcd.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use apiserver::Log;
use machinery::duration;
use tokio::signal::unix::{SignalKind, signal};

use super::flag_values::{lifetime, member, service};
use super::tasks;
use crate::bundled_etcd::{Credentials, PeerUrl, Readiness, TlsUrl, issuer, upgrade, volume_check};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The log, the runtime or a signal handler cannot be set up.
    #[error(transparent)]
    Process(#[from] std::io::Error),
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    Volume(#[from] volume_check::VolumeError),
    #[error("stopped before the volume was checked")]
    StoppedEarly,
}

#[derive(clap::Subcommand)]
pub enum Task {
    /// Keep a CA, and certificates for etcd's members and clients, in three Secrets.
    IssueCertificates(IssuerFlags),
    /// Run beside a member, and move its peer URL to TLS if it was set up without.
    UpgradeToTls(Box<UpgradeFlags>),
    /// Run before a member, and fail if it has no data although its peers know that it has started before.
    CheckVolume(VolumeFlags),
}

#[derive(clap::Args)]
pub struct IssuerFlags {
    /// The headless Service of the members. The Secrets are NAME-ca, NAME-member-tls and NAME-client-tls there.
    #[arg(long, value_name = "NAMESPACE/NAME", default_value = "oam-system/oam-etcd", value_parser = service)]
    service: (String, String),

    /// How long the certificates of members and clients last. Each is replaced after half of that.
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = lifetime)]
    certificate_lifetime: Duration,

    /// Where to accept TCP connections while the Secrets are in order.
    #[arg(long, value_name = "ADDRESS")]
    readiness_address: SocketAddr,

    /// How to reach the cluster. Not needed in a pod.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct UpgradeFlags {
    /// The name of the member.
    #[arg(long, value_name = "NAME")]
    name: String,

    /// The peer URLs that all members should have, as in etcd's --initial-cluster.
    #[arg(long, value_name = "NAME=URL", required = true, value_delimiter = ',', value_parser = member)]
    members: Vec<(String, TlsUrl)>,

    /// The member's peer listener.
    #[arg(long, value_name = "URL")]
    local_peer_url: TlsUrl,

    /// The member's listener for HTTP clients.
    #[arg(long, value_name = "URL")]
    local_gateway_url: TlsUrl,

    /// Where to accept peers without TLS, for as long as the member's stored peer URL has none.
    #[arg(long, value_name = "ADDRESS")]
    plain_peer_address: SocketAddr,

    /// Where to accept TCP connections once the member can be reached at its stored peer URL.
    #[arg(long, value_name = "ADDRESS")]
    readiness_address: SocketAddr,

    /// How long to stay unready while other members are still to be replaced. A new installation does not wait.
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    ready_delay: Duration,

    #[command(flatten)]
    credentials: CredentialFlags,
}

#[derive(clap::Args)]
pub struct VolumeFlags {
    /// The name of the member.
    #[arg(long, value_name = "NAME")]
    name: String,

    /// The member's --data-dir.
    #[arg(long, value_name = "DIRECTORY")]
    data_dir: PathBuf,

    /// Where members may listen for peers, with or without TLS. Those that take no connection are passed over.
    #[arg(long, value_name = "URL", required = true, value_delimiter = ',')]
    peer_urls: Vec<PeerUrl>,

    #[command(flatten)]
    credentials: CredentialFlags,
}

#[derive(clap::Args)]
struct CredentialFlags {
    /// The CA of the members.
    #[arg(long, value_name = "FILE")]
    etcd_cafile: PathBuf,

    /// The members' certificate.
    #[arg(long, value_name = "FILE")]
    etcd_certfile: PathBuf,

    /// The private key of --etcd-certfile.
    #[arg(long, value_name = "FILE")]
    etcd_keyfile: PathBuf,
}

impl From<CredentialFlags> for Credentials {
    fn from(flags: CredentialFlags) -> Self {
        Credentials { ca_file: flags.etcd_cafile, cert_file: flags.etcd_certfile, key_file: flags.etcd_keyfile }
    }
}

pub fn run(task: Task) -> Result<(), Error> {
    let _log = Log::start()?;
    // A check that was interrupted must not count as passed, or the kubelet would start the member.
    let when_stopped = match task {
        Task::CheckVolume(_) => Err(Error::StoppedEarly),
        Task::IssueCertificates(_) | Task::UpgradeToTls(_) => Ok(()),
    };
    tasks::run_to_exit(async {
        // The first process of a container ignores signals for which it has no handler.
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let work = async {
            match task {
                Task::IssueCertificates(flags) => issue_certificates(flags).await,
                Task::UpgradeToTls(flags) => upgrade_to_tls(*flags).await,
                Task::CheckVolume(flags) => check_volume(flags).await,
            }
        };
        tokio::select! {
            result = work => result,
            _ = terminate.recv() => when_stopped,
            _ = interrupt.recv() => when_stopped,
        }
    })
}

async fn issue_certificates(flags: IssuerFlags) -> Result<(), Error> {
    let client = cluster::connect(flags.kubeconfig.as_deref()).await?;
    let (namespace, service) = flags.service;
    let settings = issuer::Settings { namespace, service, lifetime: flags.certificate_lifetime };
    match issuer::run(client, settings, Readiness::new(flags.readiness_address)).await {}
}

async fn check_volume(flags: VolumeFlags) -> Result<(), Error> {
    let settings = volume_check::Settings {
        name: flags.name,
        data_dir: flags.data_dir,
        peer_urls: flags.peer_urls,
        credentials: flags.credentials.into(),
    };
    Ok(volume_check::run(settings).await?)
}

async fn upgrade_to_tls(flags: UpgradeFlags) -> Result<(), Error> {
    let settings = upgrade::Settings {
        name: flags.name,
        peer_urls: flags.members.into_iter().collect(),
        local_peer_url: flags.local_peer_url,
        local_gateway_url: flags.local_gateway_url,
        plain_address: flags.plain_peer_address,
        ready_delay: flags.ready_delay,
        credentials: flags.credentials.into(),
    };
    let mut readiness = Readiness::new(flags.readiness_address);
    upgrade::run(settings, &mut readiness).await;
    // A container of a StatefulSet that exits is started again, and its pod is unready meanwhile.
    std::future::pending().await
}
