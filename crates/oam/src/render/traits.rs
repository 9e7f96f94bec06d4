//! Traits: the built-in ones, and objects of the kinds that definitions name.

use machinery::hint::hint;
use machinery::json::items;
use machinery::json::kind_of;
use machinery::metadata::set_field;
use serde_json::{Value, json};

use super::object::{compact, mark, object};
use super::pods::text;
use super::service::Backend;
use super::workload::WorkloadDraft;
use super::{Part, Reference, RenderError, Renderer, RolloutError, RolloutPlan, names, schedule};
use crate::resolve::{self, AUTOSCALER_KINDS, BuiltInTrait, Declaration, RESERVED_PREFIX, Target};
use crate::{GROUP, field_path};

const DEFAULT_EXTRA_REPLICAS: i64 = 10;
const DEFAULT_PORT: i64 = 80;

/// Whether the workload's own objects depend on the trait's values.
pub fn edits_workload(target: &Target) -> bool {
    target.is_manual_scaler_object()
        || BuiltInTrait::of(target).is_some_and(|each| !matches!(each, BuiltInTrait::Ingress))
}

/// Reads a count. It may be a string, because a definition without a schema does not convert one to a number.
fn integer(properties: &Value, field: &'static str) -> Result<Option<i64>, RenderError> {
    let read = |given: &Value| {
        given.as_i64().or_else(|| given.as_str()?.parse().ok()).filter(|number| (0..=i32::MAX.into()).contains(number))
    };
    let given = properties.get(field).filter(|given| !given.is_null());
    given.map(|given| read(given).ok_or(RenderError::NotACount(field))).transpose()
}

impl Renderer<'_> {
    /// Whether the configuration has this claim already. Without a cluster, only its status can tell.
    fn has_claim(&self, name: &str) -> bool {
        let claim = Reference::to(&object("v1", "PersistentVolumeClaim", name, Value::Null));
        let is_listed = |entry: &Value| entry["kind"] == *claim.kind && entry["name"] == name;
        self.live_state.owned(&claim).is_some() || items(self.configuration, "/status/objects").iter().any(is_listed)
    }

    /// Renders a trait, which may edit its workload. `written` is the trait as an object, and `name` is that object's
    /// default name.
    pub(super) fn attach(
        &mut self,
        attached: &resolve::Trait,
        written: Value,
        name: &str,
        workload: &mut WorkloadDraft,
    ) -> Result<Part, RenderError> {
        let target = &attached.target;
        if let Some(built_in) = BuiltInTrait::of(target) {
            let properties = written.get("spec").unwrap_or(&Value::Null);
            let part = match built_in {
                BuiltInTrait::ManualScaler => {
                    scale(properties, workload)?;
                    Part::default()
                }
                BuiltInTrait::AutoScaler => autoscale(properties, name, workload)?,
                BuiltInTrait::Ingress => ingress(properties, name, workload)?,
                BuiltInTrait::Schedule => {
                    add_schedule(properties, workload)?;
                    Part::default()
                }
                BuiltInTrait::Rollout => add_rollout(properties, workload)?,
                BuiltInTrait::VolumeMounter => mount(properties, workload, |name| self.has_claim(name))?,
            };
            return Ok(Part { is_granted: self.is_from_platform(target), ..part });
        }
        if !attached.content.is_object()
            && let Some(capability) = &target.capability
        {
            let has_kind =
                capability.resource.is_some() || capability.type_name.as_ref().is_some_and(|name| name.group != GROUP);
            if matches!(capability.declaration, Declaration::Template(_)) {
                return Err(RenderError::TraitTemplate);
            } else if !has_kind {
                return Err(RenderError::TraitWithoutKind);
            }
        }

        let mut part = self.embedded(target, written, name)?;
        let Some(object) = part.objects.first_mut() else { return Ok(part) };
        let declares_usual =
            target.served_kind(self.kinds).and_then(|served| served.schema.property("spec")?.property("workloadRef"));
        let defined = target.capability.as_ref().and_then(|capability| capability.reference_path.as_deref());
        if let Some(path) = defined.or(declares_usual.map(|_| "spec.workloadRef")) {
            refer_to_workload(object, path, &workload.reference())?;
        }
        if target.is_manual_scaler_object() {
            scale(object.get("spec").unwrap_or(&Value::Null), workload)?;
        } else if let Some((_, max_replicas)) = AUTOSCALER_KINDS.iter().find(|(kind, _)| *kind == kind_of(object)) {
            workload.part.is_autoscaled = true;
            workload.max_replicas = object.pointer(max_replicas).and_then(Value::as_i64);
        }
        Ok(part)
    }
}

/// Writes a reference to the workload into the field of a trait's object that `path` names.
pub fn refer_to_workload(object: &mut Value, path: &str, workload: &Reference) -> Result<(), RenderError> {
    let field = field_path::parse_content(path).and_then(|at| field_path::make(object, &at));
    let (field, _) = field.map_err(|why| RenderError::WorkloadRefPath { path: path.to_owned(), why })?;
    *field = workload.to_value();
    Ok(())
}

fn scale(properties: &Value, workload: &mut WorkloadDraft) -> Result<(), RenderError> {
    if !workload.is_scalable {
        return Err(RenderError::Unscalable(workload.reference()));
    }
    workload.replicas = Some(integer(properties, "replicaCount")?.unwrap_or(1));
    Ok(())
}

fn add_schedule(properties: &Value, workload: &mut WorkloadDraft) -> Result<(), RenderError> {
    let is_task = workload.pods.is_some() && workload.reference().kind == "Job";
    if !is_task || workload.schedule.is_some() {
        return Err(RenderError::Unschedulable);
    }
    workload.schedule = Some(schedule::spec_of(properties));
    Ok(())
}

fn add_rollout(properties: &Value, workload: &mut WorkloadDraft) -> Result<Part, RolloutError> {
    let plan = RolloutPlan::read(properties)?;
    let is_pause_unused = !plan.pause.is_zero() && (1..=plan.batches.len()).all(|batch| plan.needs_approval(batch));
    let ignored =
        is_pause_unused.then(|| "pause is not used, because every batch waits for approval instead".to_owned());
    match workload.part.rollout.replace(plan) {
        Some(_) => Err(RolloutError::Repeated),
        None => Ok(Part { ignored: Vec::from_iter(ignored), ..Part::default() }),
    }
}

fn autoscale(properties: &Value, name: &str, workload: &mut WorkloadDraft) -> Result<Part, RenderError> {
    if !workload.is_scalable || workload.reference().kind == "Job" {
        return Err(RenderError::Unscalable(workload.reference()));
    }
    let min_replicas = integer(properties, "minimum")?.unwrap_or(1);
    let max_replicas =
        integer(properties, "maximum")?.unwrap_or((min_replicas + DEFAULT_EXTRA_REPLICAS).min(i32::MAX.into()));
    if max_replicas < min_replicas {
        return Err(RenderError::MaximumBelowMinimum { minimum: min_replicas, maximum: max_replicas });
    }
    let mut metrics = Vec::new();
    for resource in ["cpu", "memory"] {
        let utilization_target =
            |percent| json!({"name": resource, "target": {"type": "Utilization", "averageUtilization": percent}});
        if let Some(percent) = integer(properties, resource)? {
            metrics.push(json!({"type": "Resource", "resource": utilization_target(percent)}));
        }
    }
    workload.part.is_autoscaled = true;
    workload.max_replicas = Some(max_replicas);
    let spec = json!({"scaleTargetRef": workload.reference(), "minReplicas": min_replicas, "maxReplicas": max_replicas, "metrics": metrics});
    Ok(Part {
        objects: vec![object("autoscaling/v2", "HorizontalPodAutoscaler", name, compact(spec))],
        ..Part::default()
    })
}

fn ingress(properties: &Value, name: &str, workload: &WorkloadDraft) -> Result<Part, RenderError> {
    // A plain workload's Service is the trait's own, because the user may have a Service of the workload's name.
    let is_plain = workload.pods.is_none();
    let (service, service_name) = match workload.part.objects.first().filter(|_| is_plain) {
        Some(plain) => (Some(Backend::of(plain)?), name.to_owned()),
        None => (workload.service.clone(), workload.reference().name),
    };
    // Without a Service of its own, the Ingress would lead to whichever Service has the instance's name.
    let service = service.filter(|service| !service.ports.is_empty()).ok_or(RenderError::NoService)?;
    let host = text(properties, "hostname").or(text(properties, "host"));
    let served = service.ports.iter().filter(|port| port["protocol"] == "TCP");
    let served: Vec<i64> = served.filter_map(|port| port["port"].as_i64()).collect();
    let port = match (integer(properties, "servicePort")?.or(integer(properties, "service_port")?), served.as_slice()) {
        // The properties include defaults, so the default port is treated as if no port was given.
        (None | Some(DEFAULT_PORT), [only]) => *only,
        (given, _) => given.unwrap_or(DEFAULT_PORT),
    };
    let backend = json!({"service": {"name": service_name, "port": {"number": port}}});
    let path = json!({"path": text(properties, "path").unwrap_or("/"), "pathType": "Prefix", "backend": backend});
    let hosts = text(properties, "tlsHosts")
        .map(|hosts| hosts.split(',').map(str::trim).filter(|host| !host.is_empty()).collect());
    let secret = text(properties, "tlsSecretName");
    let hosts: Option<Vec<&str>> = hosts.or(secret.map(|_| Vec::from_iter(host)));
    let spec = json!({
        "ingressClassName": text(properties, "className"),
        "rules": [compact(json!({"host": host, "http": {"paths": [path]}}))],
        "tls": hosts.map(|hosts| [compact(json!({"hosts": hosts, "secretName": secret}))]),
    });
    let mut ingress = object("networking.k8s.io/v1", "Ingress", name, compact(spec));
    for (key, value) in properties.get("annotations").and_then(Value::as_object).into_iter().flatten() {
        match value.as_str().filter(|_| !key.contains(RESERVED_PREFIX)) {
            Some(value) => mark(&mut ingress, "annotations", key, value),
            None => return Err(RenderError::InvalidAnnotation(key.clone())),
        }
    }
    let mut objects = vec![ingress];
    if is_plain {
        objects.push(service.service(name));
    }
    if let Some(network_label) = &workload.network_label {
        let mut selector = service.selector.clone();
        // A user chose a plain workload's selector, which must not open the ports of pods in other networks.
        if is_plain {
            set_field(&mut selector, network_label, Some("true".into()));
        }
        let policy = json!({
            "podSelector": {"matchLabels": selector},
            "policyTypes": ["Ingress"],
            "ingress": [{"ports": [{"protocol": "TCP", "port": port}]}],
        });
        objects.push(object("networking.k8s.io/v1", "NetworkPolicy", name, policy));
    }
    let flaw = (!served.contains(&port)).then(|| format!("the component has no TCP port {port} that takes requests"));
    Ok(Part { objects, flaw, ..Part::default() })
}

fn mount(
    properties: &Value,
    workload: &mut WorkloadDraft,
    has_claim: impl Fn(&str) -> bool,
) -> Result<Part, RenderError> {
    let name = text(properties, "volumeName").unwrap_or_default();
    let known: Vec<String> = workload.pods.iter().flat_map(|pods| pods.volumes.keys().cloned()).collect();
    let unknown = || {
        let known = Vec::from_iter(known.iter().map(String::as_str));
        RenderError::NoSuchVolume { name: name.to_owned(), hint: hint(name, &known).to_string() }
    };
    let pods = workload.pods.as_mut().ok_or_else(unknown)?;
    let claim = pods.claim_name(name);
    let volume = pods.volumes.get_mut(name).ok_or_else(unknown)?;
    // An ephemeral volume gets no claim. Taking away one that it has would take the data from running pods.
    if volume.is_ephemeral && !has_claim(&claim) {
        return Ok(Part::default());
    }
    volume.is_persistent = true;
    // Without a class the claim is the workload's, as if there were no trait.
    volume.storage_class = text(properties, "storageClass").map(str::to_owned);
    if volume.storage_class.is_none() {
        return Ok(Part::default());
    }
    Ok(Part { objects: Vec::from_iter(pods.claim(name)), ..Part::default() })
}

/// Returns what the trait is called in the status, and the default name of its object.
pub fn names_of(attached: &resolve::Trait, instance: &str, earlier: &[Part]) -> (String, String) {
    let name = attached.name();
    let repeats = earlier.iter().filter(|part| part.name == name).count();
    let suffix = if repeats == 0 { String::new() } else { format!("-{}", repeats + 1) };
    (name.to_owned(), names::safe(&format!("{instance}-{}{suffix}", name.to_ascii_lowercase())))
}
