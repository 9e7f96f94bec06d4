//! A workload on its way to objects. Traits and scopes edit it in between.

use machinery::json::kind_of;
use machinery::metadata::{self, set_field};
use serde_json::{Value, json};

use super::names::{self, CONFIGURATION_LABEL, INSTANCE_LABEL};
use super::object::{compact, object};
use super::pods::Pods;
use super::{Part, Reference, Renderer, Stop};
use crate::GROUP;
use crate::resolve::{self, Declaration, SCHEMATIC};

const SCALABLE_IN_APPS: [&str; 3] = ["Deployment", "StatefulSet", "ReplicaSet"];

pub struct Draft {
    /// Its first object lacks its pods, if it has `pods`, and the others.
    pub part: Part,
    pub pods: Option<Pods>,
    pub selector: Value,
    pub has_service: bool,
    pub is_scalable: bool,
    pub replicas: Option<i64>,
    /// The most that an autoscaler may run.
    pub most_replicas: Option<i64>,
    pub is_isolated: bool,
}

/// The API version and the kind that run a core type, and whether it takes requests and has replicas.
fn core_shape(kind: &str) -> Option<(&'static str, &'static str, bool, bool)> {
    Some(match kind {
        "Server" | "ContainerizedWorkload" => ("apps/v1", "Deployment", true, true),
        "Worker" => ("apps/v1", "Deployment", false, true),
        "SingletonServer" => ("apps/v1", "StatefulSet", true, false),
        "SingletonWorker" => ("apps/v1", "StatefulSet", false, false),
        "Task" => ("batch/v1", "Job", false, true),
        "SingletonTask" => ("batch/v1", "Job", false, false),
        _ => return None,
    })
}

pub fn is_core(workload: &resolve::Workload) -> bool {
    workload.target.type_name.as_ref().is_some_and(|name| name.group == GROUP && core_shape(&name.kind).is_some())
}

impl Renderer<'_> {
    /// `written` is a Component's workload, or an object with a ComponentSchematic's settings as its spec.
    pub(super) fn draft(
        &mut self,
        instance: &resolve::Instance,
        workload: &resolve::Workload,
        written: Value,
    ) -> Result<Draft, Stop> {
        let target = &workload.target;
        let name = names::safe(&instance.name);
        let selector = json!({CONFIGURATION_LABEL: names::safe(self.name()), INSTANCE_LABEL: name});
        let mut draft = Draft {
            part: Part::default(),
            pods: None,
            selector,
            has_service: false,
            is_scalable: false,
            replicas: None,
            most_replicas: None,
            is_isolated: false,
        };
        let component = instance.component.as_deref().unwrap_or(&Value::Null);
        if component.pointer("/spec/helm").is_some() {
            return Err("nothing here installs the Helm release that its component has".to_owned().into());
        }
        let core = target.type_name.as_ref().filter(|_| is_core(workload)).and_then(|name| core_shape(&name.kind));
        let Some((api_version, kind, serves, is_scalable)) = core else {
            let is_template =
                target.capability.as_ref().is_some_and(|each| matches!(each.declaration, Declaration::Template(_)));
            if is_template && written.get("kind").is_none() {
                return Err("its definition is a template, which nothing here evaluates".to_owned().into());
            }
            let is_known =
                |name: &resolve::Type| name.group == "apps" && SCALABLE_IN_APPS.contains(&name.kind.as_str());
            let declares =
                target.served_kind(self.kinds).and_then(|served| served.schema.property("spec")?.property("replicas"));
            draft.is_scalable = target.type_name.as_ref().is_some_and(is_known)
                || declares.is_some()
                || written.pointer("/spec/replicas").is_some();
            draft.part = self.embedded(target, written, &name)?;
            return Ok(draft);
        };

        let mut metadata = self.metadata_of(&written, &name)?;
        let name = names::safe(metadata.get("name").and_then(Value::as_str).unwrap_or_default());
        set_field(&mut metadata, "name", Some(name.as_str().into()));
        let (source, parameters) = match kind_of(component) {
            SCHEMATIC => (component, Some(&instance.parameters.known)),
            _ => (&written, None),
        };
        let pods = Pods::of(&name, source.get("spec").unwrap_or(&Value::Null), parameters, &mut self.budget)?;
        let objects = vec![json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})];
        let is_granted = self.is_from_platform(target);
        let part = Part { objects, is_granted, is_singleton: !is_scalable, ..Part::default() };
        Ok(Draft { part, has_service: serves && !pods.ports.is_empty(), pods: Some(pods), is_scalable, ..draft })
    }
}

impl Draft {
    pub fn reference(&self) -> Reference {
        Reference::to(self.part.objects.first().unwrap_or(&Value::Null))
    }

    pub fn service_ports(&self) -> &[Value] {
        self.pods.as_ref().filter(|_| self.has_service).map_or(&[], |pods| &pods.ports)
    }

    pub fn finish(self) -> Part {
        let Draft { mut part, pods, selector, has_service, replicas, .. } = self;
        let (is_autoscaled, mut others) = (part.is_autoscaled, Vec::new());
        let Some(main) = part.objects.first_mut() else { return part };
        if let Some(pods) = pods {
            let name = metadata::text(main, "name").to_owned();
            let (replicas, matching) = (replicas.unwrap_or(1), json!({"matchLabels": selector}));
            let template = pods.template(&selector, (kind_of(main) == "Job").then_some("OnFailure"));
            let spec = match kind_of(main) {
                "Job" => json!({"completions": replicas, "parallelism": replicas, "template": template}),
                "StatefulSet" => {
                    json!({"replicas": 1, "serviceName": name, "selector": matching, "template": template})
                }
                _ => {
                    let one_by_one =
                        json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
                    let strategy = pods.has_exclusive_claim().then_some(one_by_one);
                    compact(
                        json!({"replicas": replicas, "selector": matching, "strategy": strategy, "template": template}),
                    )
                }
            };
            set_field(main, "spec", Some(spec));
            others.extend(
                has_service.then(|| object("v1", "Service", &name, json!({"selector": selector, "ports": pods.ports}))),
            );
            others.extend(pods.config_map());
            let mounted = pods.volumes.keys().filter_map(|name| pods.claim(name)).chain(pods.config_map());
            part.mounts = mounted.map(|object| Reference::to(&object)).collect();
            let unmounted = pods.volumes.iter().filter(|(_, volume)| volume.storage_class.is_none());
            others.extend(unmounted.filter_map(|(name, _)| pods.claim(name)));
        } else if let Some(replicas) = replicas {
            let mut spec = main.get_mut("spec").map_or_else(|| json!({}), Value::take);
            set_field(&mut spec, "replicas", Some(replicas.into()));
            set_field(main, "spec", Some(spec));
        }
        if let Some(spec) = main.get_mut("spec").filter(|_| is_autoscaled) {
            set_field(spec, "replicas", None);
        }
        part.objects.extend(others);
        part
    }
}
