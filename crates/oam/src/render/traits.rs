//! Traits: the built-in ones, and objects of the kinds that definitions name.

use machinery::json::items;
use machinery::json::kind_of;
use serde_json::{Value, json};

use super::object::{compact, object};
use super::pods::text;
use super::workload::Draft;
use super::{Part, Reference, RenderError, Renderer, names};
use crate::resolve::{self, AUTOSCALER_KINDS, BuiltInTrait, Declaration, Target};
use crate::{GROUP, field_path};

const DEFAULT_HEADROOM: i64 = 10;
const DEFAULT_PORT: i64 = 80;

/// Whether the workload's own objects depend on the trait's values.
pub fn edits_workload(target: &Target) -> bool {
    target.is_manual_scaler_object()
        || BuiltInTrait::of(target).is_some_and(|each| !matches!(each, BuiltInTrait::Ingress))
}

/// A definition without a schema lets a number through as text.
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

    /// `written` is the trait as an object, and `name` is for that if it has none.
    pub(super) fn attach(
        &mut self,
        attached: &resolve::Trait,
        written: Value,
        name: &str,
        workload: &mut Draft,
    ) -> Result<Part, RenderError> {
        let target = &attached.target;
        if let Some(built_in) = BuiltInTrait::of(target) {
            let properties = written.get("spec").unwrap_or(&Value::Null);
            let part = match built_in {
                BuiltInTrait::ManualScaler => scale(properties, workload).map(|()| Part::default())?,
                BuiltInTrait::AutoScaler => autoscale(properties, name, workload)?,
                BuiltInTrait::Ingress => ingress(properties, name, workload)?,
                BuiltInTrait::VolumeMounter => mount(properties, workload, |name| self.has_claim(name))?,
            };
            return Ok(Part { is_granted: self.is_from_platform(target), ..part });
        }
        if let Some(capability) = target.capability.as_ref().filter(|_| !attached.content.is_object()) {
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
            let field = field_path::parse_content(path).and_then(|at| field_path::make(object, &at));
            let (field, _) = field.map_err(|why| RenderError::WorkloadRefPath { path: path.to_owned(), why })?;
            *field = workload.reference().to_value();
        }
        if target.is_manual_scaler_object() {
            scale(object.get("spec").unwrap_or(&Value::Null), workload)?;
        } else if let Some((_, most)) = AUTOSCALER_KINDS.iter().find(|(kind, _)| *kind == kind_of(object)) {
            workload.part.is_autoscaled = true;
            workload.most_replicas = object.pointer(most).and_then(Value::as_i64);
        }
        Ok(part)
    }
}

fn scale(properties: &Value, workload: &mut Draft) -> Result<(), RenderError> {
    if !workload.is_scalable {
        return Err(RenderError::Unscalable(workload.reference()));
    }
    workload.replicas = Some(integer(properties, "replicaCount")?.unwrap_or(1));
    Ok(())
}

fn autoscale(properties: &Value, name: &str, workload: &mut Draft) -> Result<Part, RenderError> {
    if !workload.is_scalable || workload.reference().kind == "Job" {
        return Err(RenderError::Unscalable(workload.reference()));
    }
    let least = integer(properties, "minimum")?.unwrap_or(1);
    let most = integer(properties, "maximum")?.unwrap_or((least + DEFAULT_HEADROOM).min(i32::MAX.into()));
    if most < least {
        return Err(RenderError::MaximumBelowMinimum { minimum: least, maximum: most });
    }
    let mut metrics = Vec::new();
    for resource in ["cpu", "memory"] {
        let aim = |percent| json!({"name": resource, "target": {"type": "Utilization", "averageUtilization": percent}});
        metrics.extend(
            integer(properties, resource)?.map(|percent| json!({"type": "Resource", "resource": aim(percent)})),
        );
    }
    workload.part.is_autoscaled = true;
    workload.most_replicas = Some(most);
    let spec =
        json!({"scaleTargetRef": workload.reference(), "minReplicas": least, "maxReplicas": most, "metrics": metrics});
    Ok(Part {
        objects: vec![object("autoscaling/v2", "HorizontalPodAutoscaler", name, compact(spec))],
        ..Part::default()
    })
}

fn ingress(properties: &Value, name: &str, workload: &Draft) -> Result<Part, RenderError> {
    if workload.pods.is_none() {
        return Err(RenderError::UnknownService(workload.reference()));
    }
    // Otherwise it would lead to whichever Service has the instance's name.
    if !workload.has_service {
        return Err(RenderError::NoService);
    }
    let host = text(properties, "hostname").or(text(properties, "host"));
    let served = workload.service_ports().iter().filter(|port| port["protocol"] == "TCP");
    let served: Vec<i64> = served.filter_map(|port| port["port"].as_i64()).collect();
    let port = match (integer(properties, "servicePort")?.or(integer(properties, "service_port")?), served.as_slice()) {
        // The default stands in the properties as if it had been written.
        (None | Some(DEFAULT_PORT), [only]) => *only,
        (given, _) => given.unwrap_or(DEFAULT_PORT),
    };
    let backend = json!({"service": {"name": workload.reference().name, "port": {"number": port}}});
    let path = json!({"path": text(properties, "path").unwrap_or("/"), "pathType": "Prefix", "backend": backend});
    let hosts = text(properties, "tlsHosts")
        .map(|hosts| hosts.split(',').map(str::trim).filter(|host| !host.is_empty()).collect());
    let secret = text(properties, "tlsSecretName");
    let hosts: Option<Vec<&str>> = hosts.or(secret.map(|_| Vec::from_iter(host)));
    let spec = json!({
        "rules": [compact(json!({"host": host, "http": {"paths": [path]}}))],
        "tls": hosts.map(|hosts| [compact(json!({"hosts": hosts, "secretName": secret}))]),
    });
    let mut objects = vec![object("networking.k8s.io/v1", "Ingress", name, compact(spec))];
    if workload.is_isolated {
        let opening = json!({
            "podSelector": {"matchLabels": workload.selector},
            "policyTypes": ["Ingress"],
            "ingress": [{"ports": [{"protocol": "TCP", "port": port}]}],
        });
        objects.push(object("networking.k8s.io/v1", "NetworkPolicy", name, opening));
    }
    let flaw = (!served.contains(&port)).then(|| format!("the component has no TCP port {port} that takes requests"));
    Ok(Part { objects, flaw, ..Part::default() })
}

fn mount(properties: &Value, workload: &mut Draft, has_claim: impl Fn(&str) -> bool) -> Result<Part, RenderError> {
    let name = text(properties, "volumeName").unwrap_or_default();
    let unknown = || RenderError::NoSuchVolume(name.to_owned());
    let pods = workload.pods.as_mut().ok_or_else(unknown)?;
    let claim = pods.claim_name(name);
    let volume = pods.volumes.get_mut(name).ok_or_else(unknown)?;
    // An ephemeral volume gets no claim. Taking away one that it has would take the data from running pods.
    if volume.is_ephemeral && !has_claim(&claim) {
        return Ok(Part::default());
    }
    volume.is_lasting = true;
    // Without a class the claim is the workload's, as if there were no trait.
    volume.storage_class = text(properties, "storageClass").map(str::to_owned);
    let is_own = volume.storage_class.is_some();
    Ok(Part { objects: Vec::from_iter(pods.claim(name).filter(|_| is_own)), ..Part::default() })
}

/// What the trait is called in status, and its object if nothing else names that.
pub fn names_of(attached: &resolve::Trait, instance: &str, earlier: &[Part]) -> (String, String) {
    let name = attached.name();
    let repeats = earlier.iter().filter(|part| part.name == name).count();
    let suffix = if repeats == 0 { String::new() } else { format!("-{}", repeats + 1) };
    (name.to_owned(), names::safe(&format!("{instance}-{}{suffix}", name.to_ascii_lowercase())))
}
