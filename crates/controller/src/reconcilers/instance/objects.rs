//! The objects of a release as they are applied: sorted by what becomes of them, and with the instance's labels.

use std::collections::BTreeSet;
use std::time::Duration;

use machinery::field::shorten;
use machinery::json::{items, kind_of};
use machinery::metadata;
use oam::render::names::CONFIGURATION_LABEL;
use oam::render::{RETAINED_LABEL, Reference, is_claim, mark};
use oam::resolve::Retention;
use packages::instance::{NAME_LABEL, Object};
use serde_json::Value;

use super::Reconcile;
use crate::applier::{Applied, Authority, Desired, ObjectStatus};
use crate::charts::manifest::{annotation_lists, is_hook, is_secret};
use crate::client::Kind;
use crate::engine::KindError;
use crate::instance_releases::Rendering;

/// The cache holds only objects with a configuration's label. No configuration has this value, because of its `_`.
const NO_CONFIGURATION: &str = "service_instance";

/// No watch shows that a CRD has been installed, so the cluster is asked again at this interval.
const MISSING_KIND_INTERVAL: Duration = Duration::from_secs(15);
const CLAIM_TEMPLATES: &str = "/spec/volumeClaimTemplates";

/// The objects of a release. All but the cluster-scoped ones have their namespace and labels.
#[derive(Default)]
pub struct Plan {
    pub dependencies: Vec<Value>,
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
    pub cluster_objects: Vec<Value>,
    /// The kinds of `objects` and `hooks`.
    pub kinds: BTreeSet<Kind>,
    /// The reasons why some objects cannot be applied.
    pub problems: Vec<ObjectStatus>,
}

impl Plan {
    /// Returns every object that the controller may write.
    pub fn namespaced(&self) -> impl Iterator<Item = &Value> {
        self.dependencies.iter().chain(&self.objects).chain(&self.hooks)
    }
}

/// Whether an autoscaler of the release manages an object's replicas.
fn is_autoscaled(rendering: &Rendering, object: &Reference) -> bool {
    let autoscalers = rendering.objects.iter().filter(|each| kind_of(each) == "HorizontalPodAutoscaler");
    let mut targets = autoscalers.filter_map(|autoscaler| autoscaler.pointer("/spec/scaleTargetRef"));
    targets.any(|target| target["kind"] == object.kind && target["name"] == object.name)
}

impl Reconcile<'_> {
    pub(super) async fn plan(&self, rendering: &Rendering) -> Plan {
        let has_claim_templates = rendering.objects.iter().any(|object| !items(object, CLAIM_TEMPLATES).is_empty());
        let dependencies = rendering.dependencies.iter().map(|instance| self.labelled(instance, false)).collect();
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
                let why = "and an instance's objects stay in its own";
                plan.problems.push(ObjectStatus::failed(format_args!(
                    "the {reference} is for the namespace {}, {why}",
                    shorten(namespace)
                )));
            }
            // Data that outlives the instance, in a claim or anywhere else, is of no use without its password.
            let has_password = is_secret(object) && rendering.generated_secrets.contains(&reference.name);
            let mut object = self.labelled(object, is_claim(object) || has_password);
            // A StatefulSet's claims stay even if the instance is marked `delete`.
            if has_password && has_claim_templates && Retention::marked_on(&object).is_none() {
                mark(&mut object, "labels", RETAINED_LABEL, "true");
            }
            if let Some(spec) = object.get_mut("spec").filter(|_| is_autoscaled(rendering, &reference)) {
                metadata::set_field(spec, "replicas", None);
            }
            if is_hook(&object) { plan.hooks.push(object) } else { plan.objects.push(object) }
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

    fn labelled(&self, object: &Value, is_kept_by_default: bool) -> Value {
        let mut object = object.clone();
        metadata::set(&mut object, "namespace", Some(self.namespace().into()));
        mark(&mut object, "labels", NAME_LABEL, self.name());
        mark(&mut object, "labels", CONFIGURATION_LABEL, NO_CONFIGURATION);
        for claim in object.pointer_mut(CLAIM_TEMPLATES).and_then(Value::as_array_mut).into_iter().flatten() {
            mark(claim, "labels", NAME_LABEL, self.name());
        }
        let by_helm = annotation_lists(&object, "helm.sh/resource-policy", "keep").then_some(Retention::Keep);
        // A hook that was kept could not run again, so the instance's `keep` does not reach hooks.
        let inherited =
            Retention::marked_on(&self.instance).filter(|mark| *mark == Retention::Delete || !is_hook(&object));
        match Retention::marked_on(&object)
            .max(by_helm)
            .max(inherited)
            .or(is_kept_by_default.then_some(Retention::Keep))
        {
            Some(Retention::Keep) => mark(&mut object, "labels", RETAINED_LABEL, "true"),
            Some(Retention::Delete) => mark(&mut object, "labels", RETAINED_LABEL, "false"),
            None => {}
        }
        object
    }

    pub(super) async fn apply(&mut self, rendering: &Rendering, object: &Value) -> Applied {
        let reference = Reference::to(object);
        // A dependency is checked against the rights of its own writers, when it is rendered.
        let is_dependency = rendering.dependencies.iter().any(|each| Reference::to(each) == reference);
        let authority = if is_dependency { Authority::Granted } else { self.authority(rendering, &reference).await };
        let desired = Desired {
            object,
            overlay: None,
            authority: &authority,
            adoption: None,
            gate: None,
            recorded_digest: None,
            predecessors: &[],
            is_autoscaled: is_autoscaled(rendering, &reference),
            has_private_values: is_secret(object) || rendering.private_objects.contains(&reference),
        };
        self.applier.apply(&desired).await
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
