//! Whether KubeVela is still in charge. Two controllers would undo each other's work, and under its CRDs anyone could
//! write that an administrator is the writer of their Application.

use std::collections::HashMap;
use std::time::Duration;

use machinery::json::text;
use machinery::metadata;
use oam::resolve::VELA_NAMESPACE;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::client::{Api, Kind, RequestError};

const INTERVAL: Duration = Duration::from_secs(2);
/// KubeVela's Leases may have its version after these names.
const NAMES: [&str; 3] = ["kubevela", "vela-core", "workflow-"];
const API_SERVICES: [&str; 2] = ["v1beta1.core.oam.dev", "v1alpha1.core.oam.dev"];
const DEFAULT_SECONDS: u64 = 15;

pub struct KubeVelaLeases {
    api: Api,
    /// The latest renewal of each Lease, and when it runs out by our clock.
    renewals: HashMap<String, (String, Instant)>,
}

impl KubeVelaLeases {
    pub fn new(api: Api) -> Self {
        KubeVelaLeases { api, renewals: HashMap::new() }
    }

    /// Returns the name and the holder of a Lease that is held.
    async fn held(&mut self) -> Result<Option<String>, RequestError> {
        let mut leases = self.api.list(&Kind::LEASE, VELA_NAMESPACE, "", "").await?;
        leases.retain(|lease| NAMES.iter().any(|name| metadata::text(lease, "name").starts_with(name)));
        leases.retain(|lease| !text(lease, "/spec/holderIdentity").is_empty());
        let renewals = leases.iter().map(|lease| (metadata::text(lease, "name").to_owned(), self.renewal_of(lease)));
        self.renewals = renewals.collect();
        let is_held = |lease: &&Value| {
            self.renewals.get(metadata::text(lease, "name")).is_some_and(|(_, end)| Instant::now() < *end)
        };
        let describe = |lease| {
            format!("{VELA_NAMESPACE}/{}, as {}", metadata::text(lease, "name"), text(lease, "/spec/holderIdentity"))
        };
        Ok(leases.iter().find(is_held).map(describe))
    }

    /// The holder's clock may differ from ours, so a Lease lasts from when its renewal is first seen.
    fn renewal_of(&self, lease: &Value) -> (String, Instant) {
        let renewed = text(lease, "/spec/renewTime");
        let seconds = lease.pointer("/spec/leaseDurationSeconds").and_then(Value::as_u64).unwrap_or(DEFAULT_SECONDS);
        let known = self.renewals.get(metadata::text(lease, "name")).filter(|(seen, _)| seen == renewed);
        known.cloned().unwrap_or_else(|| (renewed.to_owned(), Instant::now() + Duration::from_secs(seconds.min(3600))))
    }

    /// Returns why Applications must not be run now.
    async fn obstacle(&mut self) -> Result<Option<String>, RequestError> {
        if let Some(lease) = self.held().await? {
            return Ok(Some(format!("KubeVela's controller holds the Lease {lease}; stop that controller")));
        }
        for name in API_SERVICES {
            let registered = self.api.find(&Kind::API_SERVICE, "", name).await?;
            if registered.is_some_and(|it| text(&it, "/spec/service/name").is_empty()) {
                return Ok(Some(format!("CRDs serve {name}, and record no writers; run `oam-apiserver migrate`")));
            }
        }
        Ok(None)
    }

    pub async fn wait_until_free(&mut self) {
        let mut reported = String::new();
        loop {
            let why = match self.obstacle().await {
                Ok(None) => return,
                Ok(Some(why)) => why,
                Err(error) => format!("it is not known whether KubeVela is in charge: {error}"),
            };
            if why != reported {
                tracing::warn!("not running Applications, because {why}");
                reported = why;
            }
            sleep(INTERVAL).await;
        }
    }

    pub async fn wait_until_held(&mut self) {
        while !matches!(self.obstacle().await, Ok(Some(_))) {
            sleep(INTERVAL).await;
        }
    }
}
