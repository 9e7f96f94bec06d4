//! Moves one member of an etcd that was set up without TLS over to TLS, while the pods are replaced one at a time.
//!
//! Members reach each other at the peer URLs that they have stored, whatever their flags say. So this process runs
//! beside a member that listens only with TLS, and takes it through three stages:
//!
//! 1. While its stored URL has no TLS, a [`PlaintextProxy`] listens there.
//! 2. Once every member answers with TLS, the stored URL is updated.
//! 3. The proxy is closed.
//!
//! The stage is read from etcd's own list of members, so the upgrade goes on after any restart, and a cluster that
//! was set up with TLS never has a proxy.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::peer_client::{Credentials, Member, PeerError, TlsUrl};
use super::plaintext_proxy::PlaintextProxy;
use super::readiness::Readiness;

const PAUSE: Duration = Duration::from_secs(1);

pub struct Settings {
    /// The name of the member that this process runs beside.
    pub name: String,
    /// The peer URL that each member should have, by its name.
    pub peer_urls: BTreeMap<String, TlsUrl>,
    /// The member's peer listener and its JSON gateway, as they are reached without DNS.
    pub local_peer_url: TlsUrl,
    pub local_gateway_url: TlsUrl,
    /// Where the member listened for peers without TLS.
    pub plain_address: SocketAddr,
    /// How long the pod stays unready in the first stage, which delays the replacement of the next pod.
    pub ready_delay: Duration,
    pub credentials: Credentials,
}

/// Why the upgrade cannot go on yet.
#[derive(Debug, thiserror::Error)]
enum WaitReason {
    #[error("this member does not answer yet: {0}")]
    OwnMember(PeerError),
    #[error("etcd has no member named {0:?}")]
    NotAMember(String),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: std::io::Error },
    #[error("etcd has a member named {0:?}, which is not in --members")]
    UnknownMember(String),
    #[error("the member {name} does not use TLS yet: {source}")]
    OtherMember { name: String, source: Box<PeerError> },
    #[error("cannot update the peer URL: {0}")]
    Update(PeerError),
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    BothListeners,
    TlsOnly,
}

struct Upgrade {
    settings: Settings,
    proxy: Option<PlaintextProxy>,
    /// The time since which the other members can reach this member through the proxy.
    proxy_opened_at: Option<Instant>,
}

/// Returns once the member uses nothing but TLS, and leaves `readiness` ready.
pub async fn run(settings: Settings, readiness: &mut Readiness) {
    let mut upgrade = Upgrade { settings, proxy: None, proxy_opened_at: None };
    let mut last_reason = String::new();
    loop {
        let outcome = upgrade.reconcile().await;
        readiness.set(matches!(outcome, Ok(Stage::TlsOnly)) || upgrade.has_ready_delay_passed());
        match outcome {
            Ok(Stage::TlsOnly) if readiness.is_ready() => {
                tracing::info!("this member uses only TLS");
                return;
            }
            Ok(_) => {}
            Err(wait_reason) => {
                let reason = wait_reason.to_string();
                if reason != last_reason {
                    tracing::info!(reason, "waiting");
                }
                last_reason = reason;
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

impl Upgrade {
    async fn reconcile(&mut self) -> Result<Stage, WaitReason> {
        let Settings { name, credentials, local_peer_url, local_gateway_url, plain_address, .. } = &self.settings;
        let members = credentials.members(local_peer_url).await.map_err(WaitReason::OwnMember)?;
        let own = members.iter().find(|member| member.name == *name);
        let own = own.ok_or_else(|| WaitReason::NotAMember(name.clone()))?;
        if own.peer_urls.iter().all(|url| url.starts_with("https://")) {
            self.proxy = None;
            return Ok(Stage::TlsOnly);
        }

        if self.proxy.is_none() {
            let opened = PlaintextProxy::open(*plain_address, local_peer_url.clone(), credentials.clone());
            self.proxy = Some(opened.map_err(|source| WaitReason::Listen { address: *plain_address, source })?);
            self.proxy_opened_at = Some(Instant::now());
            tracing::warn!(address = %plain_address, "accepting peers without TLS until every member uses it");
            return Ok(Stage::BothListeners);
        }

        // A member without certificates could not reach this one at its new URL.
        for member in &members {
            let answer = credentials.members(self.wanted_url(member)?).await;
            answer.map_err(|source| WaitReason::OtherMember { name: member.name.clone(), source: source.into() })?;
        }
        let url = self.wanted_url(own)?;
        credentials.update_member(local_gateway_url, own.id, url).await.map_err(WaitReason::Update)?;
        tracing::info!(%url, "updated the peer URL");
        // The proxy stays until the next reconcile, which gives the other members time to apply the update too.
        Ok(Stage::BothListeners)
    }

    /// Whether the ready delay has passed. The old API server pods cannot use a member that has TLS, so new pods need
    /// time to start before the last member is replaced.
    fn has_ready_delay_passed(&self) -> bool {
        self.proxy_opened_at.is_some_and(|since| since.elapsed() >= self.settings.ready_delay)
    }

    fn wanted_url(&self, member: &Member) -> Result<&TlsUrl, WaitReason> {
        self.settings.peer_urls.get(&member.name).ok_or_else(|| WaitReason::UnknownMember(member.name.clone()))
    }
}
