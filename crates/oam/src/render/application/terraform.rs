//! The workload of a component whose type is a Terraform module: a Configuration for KubeVela's Terraform controller.

use cue::{Exported, Input};
use machinery::field::Step;
use serde_json::{Map, Value, json};

use crate::resolve::{TemplateUse, Terraform};
use crate::templates::NAME_SOURCE;

const SECRET_REFERENCE: &str = "writeConnectionSecretToRef";
/// The settings that the definition may give for all its components.
const WITH_DEFAULTS: [&str; 3] = [SECRET_REFERENCE, "providerRef", "gitCredentialsSecretReference"];
/// The other properties that are settings, and not variables of the module.
const ONLY_SETTINGS: [&str; 2] = ["customRegion", "forceDelete"];
/// The properties that are both settings and variables.
const ALSO_SETTINGS: [&str; 11] = [
    "hcl",
    "remote",
    "path",
    "gitRef",
    "backend",
    "JobEnv",
    "inlineCredentials",
    "deleteResource",
    "terraformCredentialsSecretReference",
    "terraformRCConfigMapReference",
    "terraformCredentialsHelperConfigMapReference",
];

pub fn configuration(module: &Terraform, workload: &TemplateUse, namespace: &str) -> Exported {
    let mut variables = workload.properties.value.as_deref().and_then(Value::as_object).cloned().unwrap_or_default();
    let mut spec = Map::new();
    for name in WITH_DEFAULTS.into_iter().chain(ONLY_SETTINGS) {
        let default = || module.schematic.get(name).filter(|_| WITH_DEFAULTS.contains(&name)).cloned();
        spec.extend(
            variables
                .remove(name)
                .filter(|given| !given.is_null())
                .or_else(default)
                .map(|value| (name.to_owned(), value)),
        );
    }
    spec.extend(ALSO_SETTINGS.into_iter().filter_map(|name| Some((name.to_owned(), variables.get(name)?.clone()))));
    if let Some(Value::Object(secret)) = spec.get_mut(SECRET_REFERENCE)
        && secret.get("namespace").is_none_or(|given| given == "")
    {
        secret.insert("namespace".to_owned(), namespace.into());
    }
    let source = module.schematic.get("configuration").cloned().unwrap_or_default();
    if module.schematic.get("type").is_some_and(|form| form == "remote") {
        spec.insert("remote".to_owned(), source);
        spec.remove("path");
        spec.extend(module.schematic.get("path").map(|path| ("path".to_owned(), path.clone())));
    } else {
        spec.insert("hcl".to_owned(), source);
    }
    spec.insert("variable".to_owned(), variables.into());

    let metadata = json!({"namespace": namespace, "annotations": module.annotations});
    let value = json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "Configuration", "metadata": metadata, "spec": spec});
    let in_spec = |path: &[Step]| [&[Step::Field("spec".to_owned())], path].concat();
    let in_variables = |path: &[Step]| in_spec(&[&[Step::Field("variable".to_owned())], path].concat());
    let properties = Input { source: NAME_SOURCE + 1, path: Vec::new() };
    let inputs = vec![(in_spec(&[]), properties.clone()), (in_variables(&[]), properties)];
    let is_setting = |path: &[Step]| matches!(path, [Step::Field(name), ..] if WITH_DEFAULTS.iter().chain(&ONLY_SETTINGS).any(|each| each == name));
    let unknown = workload.unknown.iter().map(|path| if is_setting(path) { in_spec(path) } else { in_variables(path) });
    Exported { value, unknown: unknown.collect(), inputs }
}
