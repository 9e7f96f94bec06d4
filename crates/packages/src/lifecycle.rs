//! `lifecycle.yaml`: how an operator is installed, and which versions may upgrade to this one.

use std::collections::HashSet;

use machinery::field::{FieldPath, quote, shorten};
use machinery::json::items;
use machinery::names::dns_subdomain;
use semver::Version;
use serde_json::{Map, Value};

use crate::document::{Document, Reader, at, listed, text, texts};
use crate::names::version_in;
use crate::service::Service;
use crate::versions::{Range, Upgrade};

/// The file's shape refuses a longer list of skipped versions.
const MAX_SKIPS: usize = 1000;
/// OLM's port for a webhook that names none.
const DEFAULT_WEBHOOK_PORT: u16 = 443;
/// The fields that OLM's webhooks have in common with those of Kubernetes.
const WEBHOOK_SETTINGS: [&str; 8] = [
    "admissionReviewVersions",
    "failurePolicy",
    "matchPolicy",
    "objectSelector",
    "reinvocationPolicy",
    "rules",
    "sideEffects",
    "timeoutSeconds",
];

/// What installing an operator creates, besides its CRDs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Install {
    pub deployments: Vec<Deployment>,
    /// The rights that the operator needs in the whole cluster.
    pub cluster_permissions: Vec<Permission>,
    /// The rights that it needs in its own namespace, and in each that it watches.
    pub permissions: Vec<Permission>,
    /// The supported modes. A package that lists none supports `AllNamespaces`.
    pub modes: Vec<InstallMode>,
    pub webhooks: Vec<Webhook>,
    /// Further objects, as written. Each has an `apiVersion`, a `kind` and a name.
    pub manifests: Vec<Value>,
    /// What has to be installed first.
    pub requires: Vec<Requirement>,
    /// Each of these two is empty if it is not given.
    pub min_kube_version: String,
    pub suggested_namespace: String,
}

/// A Deployment of an operator.
#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    pub name: String,
    pub labels: Map<String, Value>,
    pub spec: Value,
}

/// RBAC rules for a service account, which the installer creates and binds. Several may name one account.
#[derive(Clone, Debug, PartialEq)]
pub struct Permission {
    pub service_account: String,
    pub rules: Vec<Value>,
}

/// A set of namespaces that an operator can watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstallMode {
    OwnNamespace,
    SingleNamespace,
    MultiNamespace,
    AllNamespaces,
}

/// What a webhook does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebhookKind {
    Validating,
    Mutating,
    Conversion,
}

/// A webhook, for which the installer supplies the Service, the certificate and the `caBundle`.
#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    pub kind: WebhookKind,
    /// OLM's `generateName`. It may be empty for a conversion.
    pub name: String,
    /// The name of one of the operator's deployments.
    pub deployment: String,
    /// The port of the Service.
    pub port: u16,
    /// The number or the name of the pods' port.
    pub target_port: Value,
    pub path: String,
    /// The names of the CRDs that it converts.
    pub conversion_crds: Vec<String>,
    /// The fields that go unchanged into Kubernetes' webhook, such as `rules` and `sideEffects`.
    pub settings: Map<String, Value>,
}

/// Something that an operator needs of another one.
#[derive(Clone, Debug, PartialEq)]
pub enum Requirement {
    /// `versions` is a range as OLM writes it, or empty.
    Package {
        name: String,
        versions: String,
    },
    Kind {
        api_version: String,
        kind: String,
    },
}

/// Reads the edges that lead to the version `own`.
pub fn read_upgrade(reader: &mut Reader, document: &Document, own: Option<&Version>) -> Upgrade {
    let fields = serde_json::json!({"upgrade": document.as_written("/upgrade")});
    let mut version = |(path, given): (FieldPath, &Value)| {
        let version = given.as_str().and_then(version_in);
        if version.is_none() {
            reader.error(document, path, format_args!("must be a version such as 1.2.3, not {}", quote(given)));
        }
        version
    };
    let replaces = Some(at(&fields, "/upgrade/replaces")).filter(|given| !given.is_null() && *given != "");
    let mut upgrade = Upgrade {
        replaces: replaces.and_then(|given| version(("upgrade.replaces".into(), given))),
        skips: listed(&fields, "upgrade.skips").take(MAX_SKIPS).filter_map(&mut version).collect(),
        olm_skips: listed(&fields, "upgrade.olm.skips").take(MAX_SKIPS).filter_map(&mut version).collect(),
        olm_skip_range: None,
    };
    match at(&fields, "/upgrade/olm/skipRange").as_str().map(str::parse::<Range>).transpose() {
        Ok(range) => upgrade.olm_skip_range = range,
        Err(error) => reader.error(document, "upgrade.olm.skipRange", error),
    }
    match &upgrade.replaces {
        Some(replaced) if Some(replaced) == own => {
            reader.error(document, "upgrade.replaces", "a version cannot replace itself");
        }
        Some(replaced) if upgrade.skips.contains(replaced) => {
            let contradiction = format_args!("{replaced} is also in skips, which lists what may not upgrade to this");
            reader.error(document, "upgrade.replaces", contradiction);
        }
        Some(replaced) if own.is_some_and(|own| replaced > own) => {
            reader.warn(document, "upgrade.replaces", format_args!("{replaced} is later than this version"));
        }
        _ => {}
    }
    upgrade
}

/// Reads what an operator's package installs.
pub fn read_install(reader: &mut Reader, document: &Document, services: &[Service]) -> Install {
    let install = at(&document.value, "/install");
    if install.is_null() {
        reader.error(document, "install", "is required, because there is no chart in raw/");
    }
    let deployments = read_deployments(reader, document);
    let deployment_names = deployments.iter().map(|deployment| deployment.name.as_str()).collect();
    let crd_names = services.iter().map(|service| service.crd.name.as_str()).collect();
    let webhooks = listed(&document.value, "install.webhooks")
        .map(|(path, webhook)| read_webhook(reader, document, &path, webhook, &deployment_names, &crd_names));
    Install {
        webhooks: webhooks.collect(),
        cluster_permissions: read_permissions(reader, document, "install.clusterPermissions"),
        permissions: read_permissions(reader, document, "install.permissions"),
        modes: read_modes(reader, document),
        manifests: items(install, "/manifests").iter().filter(|manifest| manifest.is_object()).cloned().collect(),
        requires: read_requirements(reader, document),
        min_kube_version: text(install, "/minKubeVersion").to_owned(),
        suggested_namespace: text(install, "/suggestedNamespace").to_owned(),
        deployments,
    }
}

/// Returns the name in a field, and reports it unless an object may have it. A missing one is the shape's to report.
fn object_name(reader: &mut Reader, document: &Document, path: FieldPath, entry: &Value, field: &str) -> String {
    let name = entry.get(field).and_then(Value::as_str);
    if entry.is_null() {
        reader.error(document, path, "may not be empty");
    } else if let Some(rule) = name.and_then(dns_subdomain) {
        reader.error(document, path.field(field), rule);
    }
    name.unwrap_or_default().to_owned()
}

fn read_deployments(reader: &mut Reader, document: &Document) -> Vec<Deployment> {
    let mut seen = HashSet::new();
    let read = |(path, entry): (FieldPath, &Value)| {
        let name = object_name(reader, document, path.clone(), entry, "name");
        if !seen.insert(name.clone()) {
            reader.error(document, path.field("name"), format_args!("{:?} is repeated", shorten(&name)));
        }
        let labels = at(entry, "/label").as_object().cloned().unwrap_or_default();
        Deployment { name, labels, spec: at(entry, "/spec").clone() }
    };
    listed(&document.value, "install.deployments").map(read).collect()
}

fn read_permissions(reader: &mut Reader, document: &Document, list: &'static str) -> Vec<Permission> {
    let read = |(path, entry)| Permission {
        service_account: object_name(reader, document, path, entry, "serviceAccountName"),
        rules: items(entry, "/rules").to_vec(),
    };
    listed(&document.value, list).map(read).collect()
}

fn read_modes(reader: &mut Reader, document: &Document) -> Vec<InstallMode> {
    let given = items(&document.value, "/install/installModes");
    if given.is_empty() {
        return vec![InstallMode::AllNamespaces];
    }
    let known = [
        ("OwnNamespace", InstallMode::OwnNamespace),
        ("SingleNamespace", InstallMode::SingleNamespace),
        ("MultiNamespace", InstallMode::MultiNamespace),
        ("AllNamespaces", InstallMode::AllNamespaces),
    ];
    let is_supported = |name| given.iter().any(|mode| text(mode, "/type") == name && at(mode, "/supported") == true);
    let modes: Vec<_> = known.into_iter().filter(|(name, _)| is_supported(*name)).map(|(_, mode)| mode).collect();
    if modes.is_empty() {
        reader.error(document, "install.installModes", "at least one mode must be supported");
    }
    modes
}

fn read_webhook(
    reader: &mut Reader,
    document: &Document,
    path: &FieldPath,
    webhook: &Value,
    deployments: &HashSet<&str>,
    crds: &HashSet<&str>,
) -> Webhook {
    let kind = match text(webhook, "/type") {
        "ConversionWebhook" => WebhookKind::Conversion,
        "MutatingAdmissionWebhook" => WebhookKind::Mutating,
        _ => WebhookKind::Validating,
    };
    let name = text(webhook, "/generateName");
    if name.is_empty() && kind != WebhookKind::Conversion {
        reader.error(document, path.clone().field("generateName"), "is required");
    }
    let deployment = text(webhook, "/deploymentName");
    if !deployment.is_empty() && !deployments.contains(deployment) {
        let missing = format_args!("the package has no deployment {:?}", shorten(deployment));
        reader.error(document, path.clone().field("deploymentName"), missing);
    }
    let conversion_crds = texts(webhook, "/conversionCRDs");
    for crd in conversion_crds.iter().filter(|crd| !crds.contains(crd.as_str())) {
        let missing = format_args!("the package has no CRD {:?}", shorten(crd));
        reader.warn(document, path.clone().field("conversionCRDs"), missing);
    }
    let port = at(webhook, "/containerPort").as_u64().and_then(|port| port.try_into().ok()).filter(|port| *port != 0);
    let port: u16 = port.unwrap_or(DEFAULT_WEBHOOK_PORT);
    let given = |name: &str| webhook.get(name).filter(|value| !value.is_null()).cloned();
    Webhook {
        kind,
        name: name.to_owned(),
        deployment: deployment.to_owned(),
        port,
        target_port: given("targetPort").unwrap_or(port.into()),
        path: text(webhook, "/webhookPath").to_owned(),
        conversion_crds,
        settings: WEBHOOK_SETTINGS.into_iter().filter_map(|name| Some((name.to_owned(), given(name)?))).collect(),
    }
}

fn read_requirements(reader: &mut Reader, document: &Document) -> Vec<Requirement> {
    let read = |(path, entry): (FieldPath, &Value)| {
        let owned = |pointer| text(entry, pointer).to_owned();
        match (text(entry, "/package"), text(entry, "/kind")) {
            (name, "") if !name.is_empty() => {
                Some(Requirement::Package { name: name.into(), versions: owned("/versions") })
            }
            ("", kind) if !kind.is_empty() => {
                Some(Requirement::Kind { api_version: owned("/apiVersion"), kind: kind.into() })
            }
            _ => {
                reader.error(document, path, "must have either package or kind");
                None
            }
        }
    };
    listed(&document.value, "install.requires").filter_map(read).collect()
}
