//! The objects that a package gives for an instance's values. The controller, `render` and `plan` share this, and it
//! needs no cluster.

pub mod connection;
mod labels;
pub(crate) mod logs;
mod monitors;
pub mod private;

use machinery::json::items;
use machinery::kinds::join_api_version;
use oam::render::{Reference, object};
use packages::instance::Spec;
use packages::{Capability, Dependency, LogItem, Package, Role};
use serde_json::{Value, json};

pub use self::labels::{Labeller, is_autoscaled};
use crate::charts::generated::{self, Earlier, TooMuchGenerated};
use crate::charts::manifest::{self, ManifestError};
pub use crate::charts::manifest::{is_hook, is_secret};
use crate::charts::{HelmError, HelmOptions, Target};
use crate::instance_releases::Rendering;

pub(crate) const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const WITHHELD_FAILURE: &str = "its chart cannot be rendered; the reason is withheld, as it may quote a value from a Secret, \
                                and `oam-apiserver render` runs the chart without those values";

/// Why a package cannot be rendered with some values. The message may quote them.
#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error(transparent)]
    Helm(#[from] HelmError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error(transparent)]
    Generated(#[from] TooMuchGenerated),
    #[error("the package is not valid for this release of the controller, or has no serviceEntity")]
    Unusable,
    #[error("spec.valuesFrom[{0}].path leads into a value that is not a map, or to a list item that is not there")]
    BadPath(usize),
    #[error(
        "its roles or role bindings depend on a value from a Secret, which would let the Secret's editors choose them"
    )]
    RolesFromSecret,
}

impl PackageError {
    /// Returns the message for those who may not read the Secrets. A template can print a value in any form, so no
    /// search for the value would do.
    pub fn safe_message(&self, secret_values: &[String]) -> String {
        let quotes_chart = matches!(self, PackageError::Helm(HelmError::Refused(_)) | PackageError::Manifest(_));
        if quotes_chart && !secret_values.is_empty() { WITHHELD_FAILURE.to_owned() } else { self.to_string() }
    }
}

/// What a package gives for some values, before its generated strings get their earlier values.
#[derive(Default)]
pub struct Output {
    pub(crate) objects: Vec<Value>,
    /// The objects of a second run with the same values. An operator's package generates nothing, and has none.
    again: Vec<Value>,
    pub(crate) is_operator: bool,
    pub dependencies: Vec<Dependency>,
    monitors: Vec<Value>,
    /// The log files of pods that an operator makes.
    pod_logs: Vec<LogItem>,
    operations: Vec<String>,
    own_kinds: Vec<Reference>,
    notes: Vec<String>,
}

/// Runs a package. `secret_values` has a text for each entry of `valuesFrom`. This blocks while Helm runs.
pub fn output(
    helm: &HelmOptions,
    archive: &[u8],
    target: &Target,
    spec: &Spec,
    secret_values: &[String],
) -> Result<Output, PackageError> {
    let package = Package::read(archive).0.ok_or(PackageError::Unusable)?;
    let (entity, values) = package.entity().zip(package.values.as_ref()).ok_or(PackageError::Unusable)?;
    let with_secrets = |mut values: Value, texts: Vec<String>| {
        spec.set_supplied(&mut values, texts).map_err(PackageError::BadPath)?;
        Ok::<_, PackageError>(values)
    };
    let operations = package.services.iter().filter(|each| each.role == Some(Role::Operation) && !each.is_internal);
    let mut output = Output {
        dependencies: entity.dependencies.clone(),
        operations: operations.map(|operation| operation.crd.name.clone()).collect(),
        ..Output::default()
    };
    let Some(chart) = package.chart() else {
        let entity_spec = with_secrets(values.merge(spec.values()), secret_values.to_vec())?;
        output.objects = vec![object(&entity.api_version(), &entity.crd.kind, &target.release, entity_spec)];
        output.own_kinds = output.objects.iter().map(Reference::to).collect();
        output.is_operator = true;
        output.add_capabilities(&entity.capabilities, &target.release);
        return Ok(output);
    };
    let render = |texts: Vec<String>| {
        let overrides = with_secrets(values.overrides(spec.values()), texts)?;
        Ok::<_, PackageError>(manifest::objects(&helm.template(&chart.files, target, &overrides)?, &target.namespace)?)
    };
    output.objects = render(secret_values.to_vec())?;
    output.own_kinds = chart.crds().0.iter().filter_map(kind_of_crd).collect();
    output.again = render(secret_values.to_vec())?;
    // The objects are applied with the writer's rights, and a value can add any YAML to a template that does not quote it.
    if !secret_values.is_empty() && output.objects.iter().any(is_rbac) {
        let with_fillers = render(secret_values.iter().map(|value| "x".repeat(value.len())).collect())?;
        let roles =
            |objects: &[Value]| objects.iter().filter(|object| is_rbac(object)).map(rights_of).collect::<Vec<_>>();
        if roles(&with_fillers) != roles(&output.objects) {
            return Err(PackageError::RolesFromSecret);
        }
    }
    output.add_capabilities(&entity.capabilities, &target.release);
    Ok(output)
}

impl Output {
    fn add_capabilities(&mut self, capabilities: &[Capability], instance: &str) {
        for capability in capabilities {
            match capability {
                Capability::Monitor(items) => {
                    let workloads = (!self.is_operator).then_some(self.objects.as_slice());
                    monitors::add(items, instance, workloads, &mut self.monitors, &mut self.notes);
                }
                Capability::Log(items) if self.is_operator => {
                    self.pod_logs.extend(logs::with_selector(items, &mut self.notes));
                }
                Capability::Log(items) => logs::annotate_workloads(items, &mut self.objects, &mut self.notes),
            }
        }
        monitors::drop_taken(&self.objects, &mut self.monitors, &mut self.notes);
    }

    /// Gives the generated strings their earlier values. `has_new_values` is whether a password may have changed since.
    pub(crate) fn finish(
        mut self,
        earlier: &Earlier,
        secret_values: &[String],
        has_new_values: bool,
    ) -> Result<Rendering, PackageError> {
        let mut kept = generated::keep(&mut self.objects, &self.again, earlier)?;
        if has_new_values || !secret_values.is_empty() {
            let note = |hash| format!("{hash} keeps its hash, even if the password behind that has changed");
            kept.notes.extend(kept.hashes.iter().map(note));
        }
        Ok(Rendering {
            generated_secrets: kept.secrets,
            generated_objects: kept.objects,
            objects: self.objects,
            monitors: self.monitors,
            pod_logs: self.pod_logs,
            operations: self.operations,
            own_kinds: self.own_kinds,
            notes: [self.notes, kept.notes].concat(),
            ..Rendering::default()
        })
    }

    /// Returns the rendering that would follow `applied`, for a command that only shows it.
    pub fn preview(self, applied: Option<&Rendering>, secret_values: &[String]) -> Result<Rendering, PackageError> {
        let objects = applied.iter().flat_map(|applied| &applied.objects);
        let earlier = objects.map(|object| (Reference::to(object).identity(), object.clone())).collect();
        self.finish(&earlier, secret_values, false)
    }
}

/// Returns the first version that a CRD serves, as a reference without a name.
fn kind_of_crd(crd: &Value) -> Option<Reference> {
    let version = items(crd, "/spec/versions").iter().find(|version| version["served"] == true)?;
    let api_version = join_api_version(crd.pointer("/spec/group")?.as_str()?, version.get("name")?.as_str()?);
    Some(Reference { api_version, kind: crd.pointer("/spec/names/kind")?.as_str()?.to_owned(), name: String::new() })
}

fn is_rbac(object: &Value) -> bool {
    let [group, ..] = Reference::to(object).identity();
    group == RBAC_GROUP
}

/// Returns what a role or a binding allows, and to whom.
fn rights_of(object: &Value) -> Value {
    json!(
        ["/kind", "/metadata/name", "/rules", "/aggregationRule", "/roleRef", "/subjects"]
            .map(|field| object.pointer(field))
    )
}

/// Returns the pointer to the pod template of a workload that is no hook. A Pod is its own template.
fn pod_template_pointer(object: &Value) -> Option<&'static str> {
    let has_containers =
        |pointer: &&str| object.pointer(pointer).is_some_and(|pod| pod.pointer("/spec/containers").is_some());
    ["/spec/template", "/spec/jobTemplate/spec/template", ""]
        .into_iter()
        .find(has_containers)
        .filter(|_| !is_hook(object))
}

fn has_labels(pod: &Value, selector: &std::collections::BTreeMap<String, String>) -> bool {
    selector.iter().all(|(key, value)| oam::render::label(pod, key) == Some(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_of_a_chart_are_withheld_if_it_has_had_a_value_from_a_secret() {
        let secret_values = ["sesame".to_owned()];
        let errors: [PackageError; 2] =
            [HelmError::Refused("SESAME".into()).into(), ManifestError::Incomplete("SESAME".into()).into()];
        for error in errors {
            assert_eq!(error.safe_message(&secret_values), WITHHELD_FAILURE);
            assert!(error.safe_message(&[]).contains("SESAME"));
        }
        assert_ne!(PackageError::BadPath(0).safe_message(&secret_values), WITHHELD_FAILURE);
    }
}
