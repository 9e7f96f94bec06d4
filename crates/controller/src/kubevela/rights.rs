//! Nobody gains a right through an Application. Beyond granted kinds in its own namespace, each of its writers must be
//! allowed to do what is done for them.

use std::time::Duration;

use machinery::budget::Budget;
use machinery::field::{Node, shorten};
use machinery::metadata;
use machinery::user::User;
use moka::sync::Cache;
use oam::effects::rights::pod_fields::{self, Asset};
use oam::resolve::{VELA_NAMESPACE, resource_of};
use serde_json::{Value, json};

use super::Runtime;
use super::clusters::is_local;
use super::indexes::Index;
use crate::client::{Api, Kind, RequestError};

const SERVICE_ACCOUNT: &str = "app.oam.dev/service-account-name";
const REVIEW_LIFETIME: Duration = Duration::from_secs(5);
const MAX_REVIEWS: u64 = 10_000;
const POD_FIELDS_BUDGET: u64 = 1_000_000;

/// The cluster's recent answers, by their question.
pub struct Reviews(Cache<String, bool>);

impl Default for Reviews {
    fn default() -> Self {
        Reviews(Cache::builder().max_capacity(MAX_REVIEWS).time_to_live(REVIEW_LIFETIME).build())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RightsError {
    #[error("its writer is not recorded, so it may not {0}; an administrator can run `oam-apiserver vouch`")]
    UnknownWriter(String),
    #[error("{} may not {what}", shorten(.writer))]
    Refused { writer: String, what: String },
    #[error("the {0} would run with the rights of one writer, and there are several who are not administrators")]
    SeveralWriters(String),
    #[error(transparent)]
    Request(#[from] RequestError),
}

/// The rights of those who have had a say in one Application or WorkflowRun.
pub struct Rights<'a> {
    pub runtime: &'a Runtime,
    pub namespace: &'a str,
    /// This is `None` if one of them is not recorded.
    pub writers: Option<Vec<User>>,
    /// The service account that an Application names to limit itself. It needs every right that is used, and lends none.
    pub account: Option<User>,
    /// Whether the revision is from before writers were recorded. What it has applied is then kept running unchecked.
    pub is_inherited: bool,
}

/// Returns the service account in an Application's annotation. Others than the writer can add one, but not change the writer's.
pub fn account_of(application: &Value) -> Option<User> {
    let mut as_written = json!({"metadata": {"annotations": metadata::get(application, "annotations")}});
    oam::vela::restore_writers_metadata(&mut as_written);
    let named_in = |object| metadata::annotation(object, SERVICE_ACCOUNT).filter(|name| !name.is_empty());
    let name = named_in(&as_written).or_else(|| named_in(application))?;
    let namespace = metadata::text(application, "namespace");
    let groups = vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")];
    Some(
        User { name: format!("system:serviceaccount:{namespace}:{name}"), groups, ..User::default() }
            .with_implied_group(),
    )
}

fn attributes(verb: &str, kind: &Kind, namespace: &str, name: &str) -> Value {
    json!({"verb": verb, "group": kind.group(), "resource": kind.plural(), "namespace": namespace, "name": name})
}

impl Rights<'_> {
    fn api(&self) -> &Api {
        &self.runtime.clusters.local().engine.api
    }

    async fn may(&self, user: &User, attributes: &Value) -> Result<bool, RequestError> {
        let question = json!([user.name, user.groups, attributes]).to_string();
        if let Some(known) = self.runtime.reviews.0.get(&question) {
            return Ok(known);
        }
        let answer = self.api().review(user, attributes).await?;
        self.runtime.reviews.0.insert(question, answer);
        Ok(answer)
    }

    /// Returns the writers who are not allowed everything.
    async fn limited_writers(&self, what: impl Fn() -> String) -> Result<Vec<&User>, RightsError> {
        let everything = json!({"verb": "*", "group": "*", "resource": "*"});
        let mut limited: Vec<&User> = Vec::new();
        let writers = self.writers.as_ref().ok_or_else(|| RightsError::UnknownWriter(what()))?;
        for writer in writers.iter().chain(&self.account) {
            // Each token of one user has other extra values.
            let is_listed = limited.iter().any(|other| (&other.name, &other.groups) == (&writer.name, &writer.groups));
            if !is_listed && !self.may(writer, &everything).await? {
                limited.push(writer);
            }
        }
        Ok(limited)
    }

    /// Fails unless each writer has one of these rights.
    async fn require_any(&self, rights: &[Value], what: impl Fn() -> String) -> Result<(), RightsError> {
        'writers: for writer in self.limited_writers(&what).await? {
            for right in rights {
                if self.may(writer, right).await? {
                    continue 'writers;
                }
            }
            return Err(RightsError::Refused { writer: writer.name.clone(), what: what() });
        }
        Ok(())
    }

    /// Fails unless each writer may do this in our own cluster. The empty name stands for every object.
    pub async fn require(&self, verb: &str, kind: &Kind, namespace: &str, name: &str) -> Result<(), RightsError> {
        let place = if namespace.is_empty() { String::new() } else { format!(" in the namespace {namespace}") };
        let what =
            || format!("{verb} {} {name}", resource_of(kind.plural(), kind.group())).trim_end().to_owned() + &place;
        self.require_any(&[attributes(verb, kind, namespace, name)], what).await
    }

    /// Fails if there is an account that may not do this to a granted object, for which the writers need no right.
    pub async fn require_of_account(&self, verb: &str, kind: &Kind, name: &str) -> Result<(), RightsError> {
        let Some(account) = self.account.clone() else { return Ok(()) };
        let alone = Rights { writers: Some(vec![account]), account: None, ..*self };
        alone.require(verb, kind, self.namespace, name).await
    }

    /// Another cluster is reached with its Secret's credentials. KubeVela's gateway lends those to whoever may use its proxy.
    pub async fn require_cluster(&self, name: &str) -> Result<(), RightsError> {
        if is_local(name) {
            return Ok(());
        }
        let proxy = json!({"verb": "create", "group": "cluster.core.oam.dev", "resource": "clustergateways", "subresource": "proxy", "name": name});
        let what = || {
            format!(
                "use the cluster {name}, which takes the right to get its Secret or to create its clustergateways/proxy"
            )
        };
        self.require_any(&[attributes("get", &Kind::SECRET, VELA_NAMESPACE, name), proxy], what).await
    }

    /// Whether the platform offers objects of this kind in this namespace to everyone.
    pub fn is_granted(&self, kind: &Kind, namespace: &str) -> bool {
        let cache = &self.runtime.clusters.local().engine.cache;
        let targets = [kind.plural(), kind.name()].map(|name| resource_of(name, kind.group()));
        let is_defined = |platform: &String| {
            targets.iter().any(|target| !cache.peek_index(Index::Granting { namespace: platform, target }).is_empty())
        };
        // A granted role would be checked against the controller's rights, and could hand those out.
        let passes_rights_on = oam::carries_writer_identity(kind.group(), kind.name())
            || kind.group() == crate::package_objects::RBAC_GROUP;
        namespace == self.namespace && !passes_rights_on && self.runtime.platform_namespaces.iter().any(is_defined)
    }

    /// Fails unless each writer may give pods the Secrets, accounts and claims that a granted object names and `live` does not.
    pub async fn require_pod_fields(
        &self,
        object: &Value,
        live: Option<&Value>,
        is_own: impl Fn(&Kind, &str) -> bool,
    ) -> Result<(), RightsError> {
        let create_pods = attributes("create", &Kind::POD, self.namespace, "");
        let find = |object| pod_fields::find(Node::root(object), &mut Budget::new(POD_FIELDS_BUDGET));
        let Ok(named) = find(object) else {
            return self.require_any(&[create_pods], || "create pods".to_owned()).await;
        };
        let earlier = live.and_then(|live| find(live).ok()).unwrap_or_default();
        for each in named.iter().filter(|new| !earlier.iter().any(|old| old.asset == new.asset && old.name == new.name))
        {
            let what = || {
                format!("give pods {:?} in {}, which takes the right to create pods", shorten(&each.name), each.path)
            };
            match each.asset {
                Asset::Secret if is_own(&Kind::SECRET, &each.name) => {}
                Asset::VolumeClaim if is_own(&Kind::CLAIM, &each.name) => {}
                Asset::ServiceAccount if each.name == "default" => {}
                Asset::Secret => {
                    let rights = [create_pods.clone(), attributes("get", &Kind::SECRET, self.namespace, &each.name)];
                    self.require_any(&rights, || what() + " or to get that Secret").await?;
                }
                _ => self.require_any(std::slice::from_ref(&create_pods), what).await?,
            }
        }
        Ok(())
    }

    /// Returns each writer who has to try a write, with the API for their dry run.
    pub async fn dry_runs(&self, what: impl Fn() -> String) -> Result<Vec<(&User, Api)>, RightsError> {
        let writers = self.limited_writers(what).await?;
        Ok(writers.into_iter().map(|writer| (writer, self.api().acting_as(writer).dry_run())).collect())
    }

    /// Returns the API that writes an object of this kind. One that runs with its writer's rights must never have ours.
    pub async fn api_for(&self, kind: &Kind) -> Result<Api, RightsError> {
        if !oam::carries_writer_identity(kind.group(), kind.name()) {
            return Ok(self.api().clone());
        }
        let what = || format!("write a {}", kind.name());
        let mut limited = self.limited_writers(what).await?;
        limited.retain(|user| self.writers.iter().flatten().any(|writer| writer == *user));
        let writer = limited.first().copied().or(self.account.as_ref()).or(self.writers.iter().flatten().next());
        match writer.ok_or_else(|| RightsError::UnknownWriter(what()))? {
            _ if limited.len() > 1 => Err(RightsError::SeveralWriters(kind.name().to_owned())),
            writer => Ok(self.api().acting_as(writer)),
        }
    }
}
