//! Admission control: namespaces, webhooks, policies and quota. The aggregator runs no admission for us, so we run it
//! ourselves.

mod attributes;
mod cel_engine;
mod conditions;
mod matching;
mod mutation;
mod namespaces;
mod pending_write;
mod policy;
mod quota;
mod webhook;

use std::sync::Arc;

use machinery::status::ApiError;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use attributes::{Attributes, Operation, Versions};
pub use namespaces::{NamespaceState, Namespaces};

use self::mutation::{Mutated, MutationTarget, Round};
use self::namespaces::ClusterNamespaces;
use self::pending_write::PendingWrite;
use crate::product::Product;

pub struct Admission {
    namespaces: Arc<dyn Namespaces>,
    /// These namespaces may not be deleted. Only a standalone server has any, because it stores its own namespaces.
    permanent_namespaces: Vec<String>,
    /// A standalone server has no cluster.
    cluster: Option<Cluster>,
}

struct Cluster {
    services: Services,
    webhooks: webhook::Webhooks,
    policies: policy::Policies,
    quotas: quota::Quotas,
}

/// The services that both webhooks and policies use.
struct Services {
    namespaces: Arc<ClusterNamespaces>,
    cel: cel_engine::Engine,
    /// The `User-Agent` header of calls to webhooks.
    user_agent: String,
}

impl Admission {
    /// Makes the admission of a standalone server, which checks only the namespace's lifecycle.
    pub fn standalone(namespaces: impl Namespaces + 'static, permanent_namespaces: Vec<String>) -> Self {
        Admission { namespaces: Arc::new(namespaces), permanent_namespaces, cluster: None }
    }

    /// Follows the cluster's configurations until `stop`. CEL's `authorizer` asks `authorization`.
    pub fn in_cluster(
        product: Product,
        client: kube::Client,
        authorization: kube::Client,
        stop: &CancellationToken,
    ) -> Self {
        let namespaces = Arc::new(ClusterNamespaces::start(client.clone(), stop.clone()));
        let cluster = Cluster {
            services: Services {
                namespaces: namespaces.clone(),
                cel: cel_engine::Engine::new(authorization),
                user_agent: format!("{}-admission", product.name),
            },
            webhooks: webhook::Webhooks::start(&client, stop),
            policies: policy::Policies::start(&client, stop),
            quotas: quota::Quotas::start(client, stop.clone()),
        };
        Admission { namespaces, permanent_namespaces: Vec::new(), cluster: Some(cluster) }
    }

    pub fn namespaces(&self) -> Arc<dyn Namespaces> {
        self.namespaces.clone()
    }

    pub fn is_loaded(&self) -> bool {
        let is_loaded = |cluster: &Cluster| {
            cluster.webhooks.is_loaded() && cluster.policies.is_loaded() && cluster.quotas.is_loaded()
        };
        self.namespaces.is_loaded() && self.cluster.as_ref().is_none_or(is_loaded)
    }

    /// Checks the namespace's lifecycle, then runs mutating policies and webhooks. `object` is `None` for a delete.
    /// Returns `None` if they left it as it was.
    pub async fn mutate(
        &self,
        write: &Attributes<'_>,
        object: Option<&mut Value>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Mutated>, ApiError> {
        self.require_loaded()?;
        namespaces::check_lifecycle(self.namespaces.as_ref(), &self.permanent_namespaces, write).await?;
        let Some(cluster) = &self.cluster else { return Ok(None) };
        let mut target = MutationTarget::new(object);
        let mut policies = cluster.policies.mutating(write, &cluster.services);
        let mut webhooks = cluster.webhooks.mutating(write, &cluster.services);
        for round in [Round::First, Round::Reinvocation] {
            policies.run(round, &mut target).await?;
            webhooks.run(round, &mut target, warnings).await?;
            // Kubernetes counts a policy's mutation as a change even if it left the object as it was.
            if target.changes() == 0 && !policies.have_mutated() {
                break;
            }
        }
        Ok(target.finish())
    }

    /// Runs validating policies, validating webhooks and quota. Quota comes last, because it records usage.
    pub async fn validate(
        &self,
        write: &Attributes<'_>,
        object: Option<&Value>,
        warnings: &mut Vec<String>,
    ) -> Result<(), ApiError> {
        self.require_loaded()?;
        let Some(cluster) = &self.cluster else { return Ok(()) };
        let pending = PendingWrite::new(write, object, &cluster.services);
        cluster.policies.validate(&pending, warnings).await?;
        cluster.webhooks.validate(&pending, warnings).await?;
        cluster.quotas.charge(write).await
    }

    fn require_loaded(&self) -> Result<(), ApiError> {
        if self.is_loaded() {
            return Ok(());
        }
        Err(ApiError::unavailable("the cluster's admission configuration is not loaded yet").retry_after(1))
    }
}
