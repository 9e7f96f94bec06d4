//! `bundled-etcd`: the two processes that the manifests run beside the bundled etcd.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use super::serve_flags::{lifetime, service};
use super::{Failure, tasks};
use crate::certificates::etcd::{Credentials, Readiness, TlsUrl, issuer, upgrade};
use crate::cluster;
use crate::server::Log;

#[derive(clap::Subcommand)]
pub enum Task {
    /// Keep a CA, and certificates for etcd's members and clients, in three Secrets.
    IssueCertificates(IssuerFlags),
    /// Run beside a member, and move its peer URL to TLS if it was set up without.
    UpgradeToTls(Box<UpgradeFlags>),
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

fn member(text: &str) -> Result<(String, TlsUrl), &'static str> {
    let (name, url) = text.split_once('=').ok_or("expected NAME=URL")?;
    Ok((name.to_owned(), url.parse()?))
}

pub fn run(task: Task) -> Result<(), Failure> {
    let _log = Log::start()?;
    tasks::run_to_exit(async {
        // The first process of a container ignores signals for which it has no handler.
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let work = async {
            match task {
                Task::IssueCertificates(flags) => issue_certificates(flags).await,
                Task::UpgradeToTls(flags) => upgrade_to_tls(*flags).await,
            }
        };
        tokio::select! {
            result = work => result,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    })
}

async fn issue_certificates(flags: IssuerFlags) -> Result<(), Failure> {
    let client = cluster::connect(flags.kubeconfig.as_deref()).await?;
    let (namespace, service) = flags.service;
    let settings = issuer::Settings { namespace, service, lifetime: flags.certificate_lifetime };
    match issuer::run(client, settings, Readiness::new(flags.readiness_address)).await {}
}

async fn upgrade_to_tls(flags: UpgradeFlags) -> Result<(), Failure> {
    let settings = upgrade::Settings {
        name: flags.name,
        peer_urls: flags.members.into_iter().collect(),
        local_peer_url: flags.local_peer_url,
        local_gateway_url: flags.local_gateway_url,
        plain_address: flags.plain_peer_address,
        credentials: Credentials {
            ca_file: flags.etcd_cafile,
            cert_file: flags.etcd_certfile,
            key_file: flags.etcd_keyfile,
        },
    };
    let mut readiness = Readiness::new(flags.readiness_address);
    upgrade::run(settings, &mut readiness).await;
    // A container of a StatefulSet that exits is started again, and its pod is unready meanwhile.
    std::future::pending().await
}
