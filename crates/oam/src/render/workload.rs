//! The rendering of a workload, as a draft that traits edit before it becomes objects.

use machinery::kinds::ServedKind;
use machinery::metadata::{self, set_field};
use serde_json::{Value, json};

use super::names;
use super::object::compact;
use super::pods::Pods;
use super::service::Backend;
use super::templates::BuiltWorkload;
use super::{Part, Reference, RenderError, Renderer};
use crate::GROUP;
use crate::resolve::{self, Declaration};

const SCALABLE_IN_APPS: [&str; 3] = ["Deployment", "StatefulSet", "ReplicaSet"];

/// A workload that traits can still edit.
pub struct WorkloadDraft {
    /// Until the draft is finished, the part has only its main object, and that lacks `pods`.
    pub part: Part,
    pub pods: Option<Pods>,
    /// Only a core workload type has `pods`, and a controller for them.
    controller: Option<PodController>,
    /// The labels that select the workload's pods.
    selector: Value,
    /// What the workload's Service leads to, if it is of a core type that has a Service.
    pub service: Option<Backend>,
    pub is_scalable: bool,
    pub replicas: Option<i64>,
    /// The most replicas that an autoscaler may run.
    pub max_replicas: Option<i64>,
    /// The label that the pods have as members of a Network scope, if they are in one.
    pub network_label: Option<String>,
    /// The spec of the CronJob that is to run the workload, without its Job.
    pub schedule: Option<Value>,
}

/// The Kubernetes kind that runs the pods of a core workload type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PodController {
    Deployment,
    StatefulSet,
    Job,
}

impl PodController {
    fn api_version(self) -> &'static str {
        match self {
            PodController::Deployment | PodController::StatefulSet => "apps/v1",
            PodController::Job => "batch/v1",
        }
    }

    fn kind(self) -> &'static str {
        match self {
            PodController::Deployment => "Deployment",
            PodController::StatefulSet => "StatefulSet",
            PodController::Job => "Job",
        }
    }
}

/// How a core workload type runs.
struct CoreType {
    controller: PodController,
    takes_requests: bool,
    is_scalable: bool,
}

impl CoreType {
    fn of(workload: &resolve::Workload) -> Option<Self> {
        use PodController::{Deployment, Job, StatefulSet};
        let name = workload.target.type_name.as_ref().filter(|name| name.group == GROUP)?;
        Some(match name.kind.as_str() {
            "Server" | "ContainerizedWorkload" => {
                CoreType { controller: Deployment, takes_requests: true, is_scalable: true }
            }
            "Worker" => CoreType { controller: Deployment, takes_requests: false, is_scalable: true },
            "SingletonServer" => CoreType { controller: StatefulSet, takes_requests: true, is_scalable: false },
            "SingletonWorker" => CoreType { controller: StatefulSet, takes_requests: false, is_scalable: false },
            "Task" => CoreType { controller: Job, takes_requests: false, is_scalable: true },
            "SingletonTask" => CoreType { controller: Job, takes_requests: false, is_scalable: false },
            _ => return None,
        })
    }
}

/// Whether the workload is of a core type, whose Kubernetes objects the renderer builds itself.
pub fn is_core(workload: &resolve::Workload) -> bool {
    CoreType::of(workload).is_some()
}

/// Returns the strategy of a Deployment whose new pod could not mount a claim while the old one holds it.
pub fn without_surge() -> Value {
    json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}})
}

/// Whether a workload that is not of a core type can be scaled. `served` is its kind.
pub fn has_replicas(workload: &Value, served: Option<&ServedKind>) -> bool {
    let [group, kind, _] = Reference::to(workload).identity();
    (group == "apps" && SCALABLE_IN_APPS.contains(&kind.as_str()))
        || served.is_some_and(|served| {
            served.schema.property("spec").is_some_and(|spec| spec.property("replicas").is_some())
        })
        || workload.pointer("/spec/replicas").is_some()
}

impl Renderer<'_> {
    /// Starts the draft of a workload. `written` is a Component's workload, or an object with a ComponentSchematic's
    /// settings as its spec. `selector` has the labels for its pods.
    pub(super) fn draft(
        &mut self,
        instance: &resolve::Instance,
        workload: &resolve::Workload,
        written: Value,
        selector: Value,
    ) -> Result<WorkloadDraft, RenderError> {
        let target = &workload.target;
        let name = names::safe(&instance.name);
        let mut draft = WorkloadDraft::new(selector);
        let component = instance.component.as_deref().unwrap_or(&Value::Null);
        let Some(CoreType { controller, takes_requests, is_scalable }) = CoreType::of(workload) else {
            let is_template =
                target.capability.as_ref().is_some_and(|each| matches!(each.declaration, Declaration::Template(_)));
            if is_template && written.get("kind").is_none() {
                return Err(RenderError::WorkloadTemplate);
            }
            draft.part = self.embedded(target, written, &name)?;
            let main = draft.part.objects.first().unwrap_or(&Value::Null);
            draft.is_scalable = has_replicas(main, target.served_kind(self.kinds).as_deref());
            return Ok(draft);
        };

        let mut metadata = self.metadata_of(&written, &name)?;
        let name = names::safe(metadata.get("name").and_then(Value::as_str).unwrap_or_default());
        set_field(&mut metadata, "name", Some(name.as_str().into()));
        let (source, parameters) = match workload.is_from_schematic() {
            true => (component, Some(&instance.parameters.known)),
            false => (&written, None),
        };
        let pods = Pods::of(&name, source.get("spec").unwrap_or(&Value::Null), parameters, self.budget)?;
        let objects =
            vec![json!({"apiVersion": controller.api_version(), "kind": controller.kind(), "metadata": metadata})];
        let is_granted = self.is_from_platform(target);
        let part = Part { objects, is_granted, is_singleton: !is_scalable, ..Part::default() };
        let has_service = takes_requests && !pods.ports.is_empty();
        let service = has_service.then(|| Backend { selector: draft.selector.clone(), ports: pods.ports.clone() });
        Ok(WorkloadDraft { part, service, pods: Some(pods), controller: Some(controller), is_scalable, ..draft })
    }
}

impl WorkloadDraft {
    /// Returns a draft without objects, whose pods will have the labels `selector`.
    pub fn new(selector: Value) -> Self {
        WorkloadDraft {
            part: Part::default(),
            pods: None,
            controller: None,
            selector,
            service: None,
            is_scalable: false,
            replicas: None,
            max_replicas: None,
            network_label: None,
            schedule: None,
        }
    }

    /// Returns the reference to the workload's main object.
    pub fn reference(&self) -> Reference {
        Reference::to(self.part.objects.first().unwrap_or(&Value::Null))
    }

    /// Builds the workload's objects, with the main object first.
    pub fn finish(self) -> BuiltWorkload {
        let (is_scaled, max_replicas) = (self.replicas.is_some(), self.max_replicas);
        let network_label = self.network_label.clone();
        let has_service = self.service.is_some();
        let mut part = self.into_part();
        if part.outputs.is_empty() {
            let keys = std::iter::once(None).chain(has_service.then(|| Some("service".to_owned())));
            part.outputs = keys.zip(part.objects.iter().map(Reference::to)).collect();
        }
        BuiltWorkload { part, is_scaled, network_label, max_replicas }
    }

    fn into_part(self) -> Part {
        let WorkloadDraft { mut part, pods, controller, selector, service, replicas, .. } = self;
        let is_autoscaled = part.is_autoscaled;
        let mut others = Vec::new();
        let Some(main) = part.objects.first_mut() else { return part };
        let name = metadata::text(main, "name").to_owned();
        others.extend(service.map(|backend| backend.service(&name)));
        if let Some((pods, controller)) = pods.zip(controller) {
            let replicas = replicas.unwrap_or(1);
            let matching = json!({"matchLabels": selector});
            let template = pods.template(&selector, (controller == PodController::Job).then_some("OnFailure"));
            let spec = match controller {
                PodController::Job => json!({"completions": replicas, "parallelism": replicas, "template": template}),
                PodController::StatefulSet => {
                    json!({"replicas": 1, "serviceName": name, "selector": matching, "template": template})
                }
                PodController::Deployment => {
                    let strategy = pods.has_exclusive_claim().then(without_surge);
                    compact(
                        json!({"replicas": replicas, "selector": matching, "strategy": strategy, "template": template}),
                    )
                }
            };
            set_field(main, "spec", Some(spec));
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
        if is_autoscaled && let Some(spec) = main.get_mut("spec") {
            set_field(spec, "replicas", None);
        }
        part.objects.extend(others);
        part
    }
}
