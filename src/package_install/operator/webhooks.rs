//! An operator's webhooks: their Services, their configurations, and the CRDs that they convert.

use std::collections::BTreeMap;

use machinery::json::{items, text};
use packages::{Deployment, Service, Webhook, WebhookKind};
use serde_json::{Value, json};

use super::{Certificates, Operator};
use crate::package_install::object::{ADMISSION_GROUP, WAITS_FOR, set, texts};

/// Returns the package's CRDs. Those that a webhook converts are pointed at its Service.
pub fn crds(operator: &Operator<'_>, certificates: &Certificates<'_>) -> Vec<Value> {
    let crd = |Service { crd, .. }: &Service| {
        let mut object = crd.object.clone();
        let mut conversions = operator.install.webhooks.iter().filter(|one| one.kind == WebhookKind::Conversion);
        if let Some(webhook) = conversions.find(|webhook| webhook.conversion_crds.contains(&crd.name)) {
            let settings = json!({
                "clientConfig": client_config(operator, webhook, certificates),
                "conversionReviewVersions": review_versions(webhook),
            });
            set(&mut object, &["spec", "conversion"], json!({"strategy": "Webhook", "webhook": settings}));
        }
        object
    };
    operator.package.services.iter().map(crd).collect()
}

/// Returns a Service for each deployment that serves webhooks.
pub fn services(operator: &Operator<'_>, certificates: &Certificates<'_>) -> Vec<Value> {
    let service = |Deployment { name, spec, .. }: &Deployment| {
        let metadata = json!({"name": certificates.get(name.as_str())?.service});
        let served = operator.install.webhooks.iter().filter(|webhook| webhook.deployment == *name);
        let targets: BTreeMap<u16, &Value> = served.map(|webhook| (webhook.port, &webhook.target_port)).collect();
        let port = |(port, target)| json!({"name": format!("https-{port}"), "port": port, "targetPort": target});
        let selector = spec.pointer("/selector/matchLabels").or(spec.pointer("/template/metadata/labels"));
        let spec = json!({"selector": selector, "ports": Vec::from_iter(targets.into_iter().map(port))});
        Some(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}))
    };
    operator.install.deployments.iter().filter_map(service).collect()
}

/// Returns a configuration for each admission webhook.
pub fn configurations(operator: &Operator<'_>, certificates: &Certificates<'_>) -> Vec<Value> {
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    let mut configurations = Vec::new();
    for webhook in &operator.install.webhooks {
        let kind = match webhook.kind {
            WebhookKind::Validating => "ValidatingWebhookConfiguration",
            WebhookKind::Mutating => "MutatingWebhookConfiguration",
            WebhookKind::Conversion => continue,
        };
        // OLM generates the names, so several webhooks of a package may start from the same one.
        let count = counts.entry((kind, &webhook.name)).or_default();
        *count += 1;
        let suffix = if *count == 1 { String::new() } else { format!("-{count}") };
        let name = format!("{}.{}{suffix}", operator.name, webhook.name.trim_end_matches(['-', '.']));
        let (entry, annotations) = entry(operator, webhook, certificates);
        configurations.push(json!({
            "apiVersion": format!("{ADMISSION_GROUP}/v1"),
            "kind": kind,
            "metadata": {"name": name, "annotations": annotations},
            "webhooks": [entry],
        }));
    }
    configurations
}

/// Returns the entry of `webhooks`, and the annotations of its configuration.
///
/// A webhook that fails closed on other kinds than the operator's own could stop the cluster while the operator is
/// down. So it is registered only once the operator runs, and leaves out the namespaces needed to restart it.
fn entry(operator: &Operator<'_>, webhook: &Webhook, certificates: &Certificates<'_>) -> (Value, Value) {
    let (namespace, watched) = (&operator.placement.namespace, &operator.placement.watched);
    let mut entry = Value::Object(webhook.settings.clone());
    set(&mut entry, &["name"], webhook.name.trim_end_matches(['-', '.']).into());
    set(&mut entry, &["clientConfig"], client_config(operator, webhook, certificates));
    set(&mut entry, &["admissionReviewVersions"], review_versions(webhook));
    if text(&entry, "/sideEffects").is_empty() {
        set(&mut entry, &["sideEffects"], "None".into());
    }
    if webhook.kind == WebhookKind::Validating {
        machinery::metadata::set_field(&mut entry, "reinvocationPolicy", None);
    }
    let term =
        |test: &str, names: Value| json!({"key": "kubernetes.io/metadata.name", "operator": test, "values": names});
    let mut terms = Vec::from_iter((!watched.is_empty()).then(|| term("In", json!(watched))));
    let mut annotations = json!({});
    if text(&entry, "/failurePolicy") != "Ignore" && !covers_only_own_kinds(operator, &entry) {
        if *watched == [namespace.as_str()] {
            // Leaving out the only watched namespace would turn the webhook off.
            set(&mut entry, &["failurePolicy"], "Ignore".into());
        } else {
            let spared = [namespace.as_str(), "kube-system", "kube-node-lease", oam::built_in::NAMESPACE];
            terms.push(term("NotIn", json!(spared)));
            annotations = json!({WAITS_FOR: format!("{namespace}/{}", webhook.deployment)});
        }
    }
    if !terms.is_empty() {
        set(&mut entry, &["namespaceSelector", "matchExpressions"], terms.into());
    }
    (entry, annotations)
}

fn covers_only_own_kinds(operator: &Operator<'_>, entry: &Value) -> bool {
    let is_own = |group: &str, resource: &str| {
        let plural = resource.split('/').next().unwrap_or_default();
        operator.package.services.iter().any(|service| service.crd.group == group && service.crd.plural == plural)
    };
    items(entry, "/rules").iter().all(|rule| {
        let resources = texts(rule, "/resources");
        texts(rule, "/apiGroups").iter().all(|group| resources.iter().all(|resource| is_own(group, resource)))
    })
}

fn client_config(operator: &Operator<'_>, webhook: &Webhook, certificates: &Certificates<'_>) -> Value {
    let Some(certificate) = certificates.get(webhook.deployment.as_str()) else { return Value::Null };
    let mut service =
        json!({"namespace": operator.placement.namespace, "name": certificate.service, "port": webhook.port});
    if !webhook.path.is_empty() {
        set(&mut service, &["path"], webhook.path.as_str().into());
    }
    json!({"service": service, "caBundle": certificate.ca_bundle()})
}

fn review_versions(webhook: &Webhook) -> Value {
    webhook.settings.get("admissionReviewVersions").cloned().unwrap_or_else(|| json!(["v1"]))
}
