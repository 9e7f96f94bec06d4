//! The objects of a release as they are applied: sorted by what becomes of them, and with the instance's labels.

use std::collections::BTreeSet;
use std::time::Duration;

use machinery::field::shorten;
use machinery::json::{items, kind_of};
use machinery::metadata;
use oam::render::{Reference, is_claim, is_exclusive_claim, pod_spec};
use oam::status::State;
use packages::instance::Object;
use serde_json::Value;

use super::Reconcile;
use crate::applier::{Applied, Authority, Desired, LiveObject, ObjectStatus};
use crate::charts::manifest::{is_hook, is_hook_for, is_secret};
use crate::client::Kind;
use crate::engine::KindError;
use crate::instance_releases::Rendering;
use crate::package_objects::{Labeller, is_autoscaled, private};

/// No watch shows that a CRD has been installed, so the cluster is asked again at this interval.
const MISSING_KIND_INTERVAL: Duration = Duration::from_secs(15);
const WITHHELD_HEALTH: &str = "see its status, which is not repeated here as it may quote a secret value";

/// The objects of a release. All but the cluster-scoped ones have their namespace and labels.
#[derive(Default)]
pub struct Plan {
    pub dependencies: Vec<Value>,
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
    /// The PodMonitors of the package's MonitorConfig. The release waits for none of them.
    pub monitors: Vec<Value>,
    pub cluster_objects: Vec<Value>,
    /// The kinds of `objects` and `hooks`.
    pub kinds: BTreeSet<Kind>,
    /// The reasons why some objects cannot be applied.
    pub problems: Vec<ObjectStatus>,
    /// What the release does without.
    pub notes: Vec<String>,
}

impl Plan {
    pub fn has_delete_hooks(&self) -> bool {
        self.hooks.iter().any(|hook| is_hook_for(hook, "pre-delete") || is_hook_for(hook, "post-delete"))
    }

    /// Returns every object that the controller may write.
    pub fn namespaced(&self) -> impl Iterator<Item = &Value> {
        self.dependencies.iter().chain(&self.objects).chain(&self.hooks).chain(&self.monitors)
    }
}

/// Returns the names of the claims that a Deployment's or a StatefulSet's pods mount.
fn mounted_claims(workload: &Value) -> Vec<&str> {
    let pods = pod_spec(workload).filter(|_| ["Deployment", "StatefulSet"].contains(&kind_of(workload)));
    let volumes = pods.into_iter().flat_map(|pods| items(pods, "/volumes"));
    volumes.filter_map(|volume| volume.pointer("/persistentVolumeClaim/claimName")?.as_str()).collect()
}

impl Reconcile<'_> {
    /// Returns the workloads that the release no longer has, and that hold a claim which only one of the two can use.
    fn predecessors(&self, rendering: &Rendering, workload: &Value) -> Vec<LiveObject> {
        let is_shared = |name: &&str| {
            let is_it = |claim: &&Value| is_claim(claim) && metadata::text(claim, "name") == *name;
            rendering.objects.iter().find(is_it).is_some_and(|claim| !is_exclusive_claim(claim))
        };
        let claims: Vec<&str> = mounted_claims(workload).into_iter().filter(|name| !is_shared(name)).collect();
        if claims.is_empty() {
            return Vec::new();
        }
        let is_wanted = |old: &LiveObject| {
            rendering.objects.iter().any(|each| Reference::to(each).identity() == old.reference.identity())
        };
        let mut old = self.applier.owned_objects();
        old.retain(|old| mounted_claims(&old.content).iter().any(|name| claims.contains(name)) && !is_wanted(old));
        old
    }

    pub(super) async fn plan(&self, rendering: &Rendering) -> Plan {
        let labeller = Labeller::new(&self.instance, rendering);
        let dependencies = rendering.dependencies.iter().map(|instance| labeller.prepare(instance)).collect();
        let mut plan = Plan { dependencies, ..Plan::default() };
        for object in &rendering.objects {
            let reference = Reference::to(object);
            match self.context.discovery().kind_of(&reference).await {
                Ok(kind) => drop(plan.kinds.insert(kind)),
                Err(KindError::ClusterScoped(_)) => {
                    plan.cluster_objects.push(object.clone());
                    continue;
                }
                Err(error) => {
                    self.context.retry();
                    plan.problems.push(ObjectStatus::waiting(error));
                }
            }
            let namespace = metadata::text(object, "namespace");
            if !namespace.is_empty() && namespace != self.namespace() {
                let other = match rendering.may_hold_password(&reference) {
                    true => "another namespace".to_owned(),
                    false => format!("the namespace {}", shorten(namespace)),
                };
                let why = "and an instance's objects stay in its own";
                plan.problems.push(ObjectStatus::stalled(format_args!("the {reference} is for {other}, {why}")));
            }
            let object = labeller.prepare(object);
            if is_hook(&object) { plan.hooks.push(object) } else { plan.objects.push(object) }
        }
        match self.obstacle_to_monitors(rendering).await {
            Some(why) => plan.notes.push(format!("the package's metrics are not scraped, because {why}")),
            None => plan.monitors.extend(rendering.monitors.iter().map(|monitor| labeller.prepare(monitor))),
        }
        plan
    }

    /// Asks for the package's CRDs, if the cluster lacks one of them.
    pub(super) async fn missing_kind(&self, rendering: &Rendering) -> Option<String> {
        for kind in &rendering.own_kinds {
            if let Err(error @ KindError::NotServed(_)) = self.context.discovery().kind_of(kind).await {
                self.context.requeue_after(MISSING_KIND_INTERVAL);
                return Some(format!("{error}, so an administrator has to run `{}`", rendering.install_command));
            }
        }
        None
    }

    pub(super) async fn apply(&mut self, rendering: &Rendering, object: &Value) -> Applied {
        let reference = Reference::to(object);
        // A dependency is checked against the rights of its own writers, when it is rendered.
        let is_dependency = rendering.dependencies.iter().any(|each| Reference::to(each) == reference);
        let authority = if is_dependency { Authority::Granted } else { self.authority(rendering, &reference).await };
        // The cluster may quote the live object too, which can be from an earlier release.
        let has_private_values = is_secret(object)
            || (!is_dependency && rendering.may_hold_password(&reference))
            || self.applier.cached(&reference).is_some_and(|live| private::is_marked(&live));
        let desired = Desired {
            object,
            overlay: None,
            authority: &authority,
            adoption: None,
            gate: None,
            recorded_digest: None,
            predecessors: &self.predecessors(rendering, object),
            is_autoscaled: is_autoscaled(rendering, &reference),
            has_private_values,
        };
        let mut applied = self.applier.apply(&desired).await;
        // These two states repeat what the object says of itself.
        if has_private_values && matches!(applied.status.state, State::Progressing | State::Unhealthy) {
            applied.status.message = Some(WITHHELD_HEALTH.to_owned());
        }
        applied
    }

    /// Makes sure that the cache shows the objects that the status lists. Returns those for which that is not possible.
    pub(super) async fn watch_listed_kinds(&self) -> Vec<Object> {
        let mut unwatched = Vec::new();
        for entry in self.status.objects.iter().flatten() {
            if let Err(error) = self.context.watch_if_populated(self.namespace(), &entry.reference()).await
                && !error.rules_out_objects()
            {
                self.context.retry();
                unwatched.push(entry.clone());
            }
        }
        unwatched
    }
}
