//! The settings of a KubeVela definition that affect rendering, beside its template.

use machinery::metadata;
use serde_json::Value;

use crate::resolve::Template;

#[derive(Debug, Default)]
pub struct RenderSettings {
    /// Whether the trait's own objects run the workload, which is then not applied.
    pub manages_workload: bool,
    /// Whether the trait is rendered only once the workload is healthy.
    pub is_post_dispatch: bool,
    /// Whether the workload waits until the trait's objects are healthy.
    pub is_pre_dispatch: bool,
    /// The rule that gives the details of the status.
    pub details: Option<Box<Template>>,
    /// Whether the trait's objects stay in the Application's cluster and namespace.
    pub is_control_plane_only: bool,
    pub terraform: Option<Box<Terraform>>,
}

/// A component type that is a Terraform module.
#[derive(Debug)]
pub struct Terraform {
    pub schematic: Value,
    /// The definition's annotations, which its objects get.
    pub annotations: Option<Value>,
}

impl RenderSettings {
    pub(in crate::resolve) fn of(definition: &Value) -> Self {
        let is_set = |pointer| definition.pointer(pointer) == Some(&Value::Bool(true));
        let terraform = definition.pointer("/spec/schematic/terraform").filter(|schematic| schematic.is_object());
        let details =
            definition.pointer("/spec/status/details").and_then(Value::as_str).filter(|text| !text.is_empty());
        RenderSettings {
            manages_workload: is_set("/spec/manageWorkload"),
            is_post_dispatch: definition.pointer("/spec/stage").is_some_and(|stage| stage == "PostDispatch"),
            is_pre_dispatch: definition.pointer("/spec/stage").is_some_and(|stage| stage == "PreDispatch"),
            details: details.map(|text| Box::new(Template::new(Some(("/status/details", text.to_owned()))))),
            is_control_plane_only: is_set("/spec/controlPlaneOnly"),
            terraform: terraform.map(|schematic| {
                Box::new(Terraform {
                    schematic: schematic.clone(),
                    annotations: metadata::get(definition, "annotations").cloned(),
                })
            }),
        }
    }
}
