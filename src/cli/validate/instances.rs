//! Renders a ServiceInstance without a cluster.

use controller::package_objects::{self, Labeller};
use controller::{HelmOptions, HelmTarget};
use machinery::field::{Diagnostic, FieldPath, Reason};
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use oam::render::{Reference, object};
use packages::instance::{KIND, Spec, dependency_name};
use packages::resource::API_VERSION;
use serde_json::{Value, json};

use super::check::Cluster;

/// This stands for each value of `valuesFrom`.
const SECRET_VALUE: &str = "value-from-secret";
/// Without a saved platform, nothing else tells that these kinds have no namespace.
const CLUSTER_SCOPED_KINDS: [&str; 14] = [
    "APIService",
    "CSIDriver",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

fn is_namespaced(object: &Value, kinds: &dyn Kinds) -> bool {
    let served = kinds.kinds(&Reference::to(object).api_version).unwrap_or_default();
    let served = served.iter().find(|served| served.kind == kind_of(object));
    served.map_or(!CLUSTER_SCOPED_KINDS.contains(&kind_of(object)), |served| served.is_namespaced)
}

/// Returns the instances that this one needs, and then its objects and hooks.
pub fn render(
    instance: &Value,
    cluster: &Cluster,
    helm: &HelmOptions,
) -> Result<(Vec<Value>, Vec<Diagnostic>), String> {
    let spec = Spec::of(instance);
    let archive = cluster.packages.archive(&spec.package, &spec.version);
    let archive = archive
        .ok_or_else(|| format!("pass version {} of the package {} to --definitions", spec.version, spec.package))?;
    let name = metadata::text(instance, "name");
    let target = HelmTarget {
        release: name.to_owned(),
        namespace: metadata::text(instance, "namespace").to_owned(),
        kube_version: cluster.version.git_version.to_string(),
        api_versions: cluster.kinds.for_helm.clone(),
    };
    let secret_values = vec![SECRET_VALUE.to_owned(); spec.values_from().len()];
    let mut output =
        package_objects::output(helm, archive, &target, &spec, &secret_values).map_err(|error| error.to_string())?;
    let needed = std::mem::take(&mut output.dependencies).into_iter().map(|needed| {
        let version = cluster.packages.latest_version(&needed.package);
        let spec =
            json!({"package": needed.package, "version": version, "values": needed.values, "dependencyOf": name});
        object(API_VERSION, KIND, &dependency_name(name, &needed.package), spec)
    });
    let needed = Vec::from_iter(needed);
    let rendering = output.preview(None, &secret_values).map_err(|error| error.to_string())?;
    let labeller = Labeller::new(instance, &rendering);
    let prepare =
        |object: &Value| if is_namespaced(object, &cluster.kinds) { labeller.prepare(object) } else { object.clone() };
    let objects = needed.iter().chain(&rendering.objects).chain(&rendering.monitors).map(prepare).collect();
    let of_secrets = secret_values.first().map(|_| format!("{SECRET_VALUE:?} stands for each value from a Secret"));
    let notes = rendering.notes.iter().chain(&of_secrets);
    Ok((objects, notes.map(|note| Diagnostic::new(Reason::Warning, FieldPath::ROOT, note)).collect()))
}
