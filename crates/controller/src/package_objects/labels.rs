//! Gives a release's objects their namespace, the instance's labels and their retention.

use machinery::json::{items, kind_of};
use machinery::metadata;
use oam::render::names::CONFIGURATION_LABEL;
use oam::render::{RETAINED_LABEL, Reference, is_claim, is_retained, mark};
use oam::resolve::Retention;
use packages::instance::NAME_LABEL;
use serde_json::Value;

use crate::charts::manifest::{annotation_lists, is_hook, is_secret};
use crate::instance_releases::Rendering;

/// The cache holds only objects with a configuration's label. No configuration has this value, because of its `_`.
const NO_CONFIGURATION: &str = "service_instance";
const CLAIM_TEMPLATES: &str = "/spec/volumeClaimTemplates";

/// Whether an autoscaler of the release manages an object's replicas.
pub fn is_autoscaled(rendering: &Rendering, object: &Reference) -> bool {
    let autoscalers = rendering.objects.iter().filter(|each| kind_of(each) == "HorizontalPodAutoscaler");
    let mut targets = autoscalers.filter_map(|autoscaler| autoscaler.pointer("/spec/scaleTargetRef"));
    targets.any(|target| target["kind"] == object.kind && target["name"] == object.name)
}

pub struct Labeller<'a> {
    instance: &'a Value,
    rendering: &'a Rendering,
    keeps_claims: bool,
}

impl<'a> Labeller<'a> {
    pub fn new(instance: &'a Value, rendering: &'a Rendering) -> Self {
        let labeller = Labeller { instance, rendering, keeps_claims: false };
        // A StatefulSet's claims stay even if the instance is marked `delete`, and so does one that the chart marks.
        let keeps_claim = |object: &Value| {
            !items(object, CLAIM_TEMPLATES).is_empty()
                || (is_claim(object) && is_retained(&labeller.labelled(object, true)))
        };
        Labeller { keeps_claims: rendering.objects.iter().any(keeps_claim), ..labeller }
    }

    /// Returns a namespaced object of the release as it is applied.
    pub fn prepare(&self, object: &Value) -> Value {
        let reference = Reference::to(object);
        // Data that outlives the instance, in a claim or anywhere else, is of no use without its password.
        let has_password = is_secret(object) && self.rendering.generated_secrets.contains(&reference.name);
        let mut object = self.labelled(object, is_claim(object) || has_password);
        if has_password && self.keeps_claims && Retention::marked_on(&object).is_none() {
            mark(&mut object, "labels", RETAINED_LABEL, "true");
        }
        if let Some(spec) = object.get_mut("spec").filter(|_| is_autoscaled(self.rendering, &reference)) {
            metadata::set_field(spec, "replicas", None);
        }
        object
    }

    fn labelled(&self, object: &Value, is_kept_by_default: bool) -> Value {
        let [name, namespace] = ["name", "namespace"].map(|field| metadata::text(self.instance, field));
        let mut object = object.clone();
        metadata::set(&mut object, "namespace", Some(namespace.into()));
        mark(&mut object, "labels", NAME_LABEL, name);
        mark(&mut object, "labels", CONFIGURATION_LABEL, NO_CONFIGURATION);
        for claim in object.pointer_mut(CLAIM_TEMPLATES).and_then(Value::as_array_mut).into_iter().flatten() {
            mark(claim, "labels", NAME_LABEL, name);
        }
        let by_helm = annotation_lists(&object, "helm.sh/resource-policy", "keep").then_some(Retention::Keep);
        // A hook that was kept could not run again, so the instance's `keep` does not reach hooks.
        let inherited =
            Retention::marked_on(self.instance).filter(|mark| *mark == Retention::Delete || !is_hook(&object));
        let marked = Retention::marked_on(&object).max(by_helm).max(inherited);
        match marked.or(is_kept_by_default.then_some(Retention::Keep)) {
            Some(Retention::Keep) => mark(&mut object, "labels", RETAINED_LABEL, "true"),
            Some(Retention::Delete) => mark(&mut object, "labels", RETAINED_LABEL, "false"),
            None => {}
        }
        object
    }
}
