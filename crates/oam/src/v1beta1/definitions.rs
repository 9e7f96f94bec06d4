//! ComponentDefinition, PolicyDefinition and WorkflowStepDefinition.

use machinery::field::{Faults, Node};
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::AnyObject;
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use super::versioning::{self, Versioned};
use crate::check;
use crate::columns::{self, text};
use crate::common::status::FullCondition;
use crate::v1alpha2::definitions::{DefinitionReference, DefinitionStatus, StatusRules, WorkloadLayout};
use crate::v1alpha2::schematic::Template;

/// The `workload.type` of a component whose template alone says what its workload is.
pub const AUTODETECT: &str = "autodetects.core.oam.dev";
/// The `scope` of a policy that rewrites the Application.
pub const APPLICATION_SCOPE: &str = "Application";
const HIGHEST_USUAL_PRIORITY: i64 = 9999;

/// A ComponentDefinition offers a type of component to Applications: a template that turns properties
/// into a workload.
#[derive(JsonSchema)]
struct ComponentDefinition {
    /// The template, and the workload that it produces.
    spec: Option<ComponentSpec>,
    /// What KubeVela last saw of the definition.
    status: Option<DefinitionStatus<FullCondition>>,
}

#[derive(JsonSchema)]
struct ComponentSpec {
    /// The kind of the workload, by which traits say where they apply. Left out, it is filled in.
    workload: Workload,
    /// How the workload and any other objects are produced.
    schematic: Option<Template>,
    #[serde(flatten)]
    layout: WorkloadLayout,
    /// How KubeVela judges and describes the state of the component.
    status: Option<StatusRules>,
    #[serde(flatten)]
    version: Versioned,
    /// Anything else that the platform wants to record. It is stored exactly as written.
    extension: Option<AnyObject>,
}

#[derive(JsonSchema)]
struct Workload {
    /// The name of a WorkloadDefinition, such as `deployments.apps`. Left out, it is made from
    /// `definition`, and without that it is `autodetects.core.oam.dev`.
    r#type: Option<String>,
    /// The API version and kind of the workload.
    definition: Option<WorkloadKind>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadKind {
    /// The API group and version, such as `apps/v1`.
    api_version: String,
    /// The kind, such as `Deployment`.
    kind: String,
}

/// A PolicyDefinition offers a type of policy to Applications: a rule for all of their components.
#[derive(JsonSchema)]
struct PolicyDefinition {
    /// The template, and when it is applied.
    spec: Option<PolicySpec>,
    /// What KubeVela last saw of the definition.
    status: Option<DefinitionStatus<FullCondition>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PolicySpec {
    /// What the policy does. It must be in CUE.
    schematic: Option<Template>,
    /// The resource whose objects the policy produces.
    definition_ref: Option<DefinitionReference>,
    /// `Application` for a policy that rewrites the Application before it is rendered.
    scope: Option<String>,
    /// Whether Applications get the policy without asking for it. Its `scope` must be `Application`.
    global: Option<bool>,
    /// Orders global policies. Those with the same number go by name.
    priority: Option<i32>,
    /// Whether the policy judges the application's health in KubeVela's place.
    manage_health_check: Option<bool>,
    #[serde(flatten)]
    version: Versioned,
}

/// A WorkflowStepDefinition offers a type of step to workflows.
#[derive(JsonSchema)]
struct WorkflowStepDefinition {
    /// The template that the step runs.
    spec: Option<StepSpec>,
    /// What KubeVela last saw of the definition.
    status: Option<DefinitionStatus<FullCondition>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StepSpec {
    /// What the step does when it runs.
    schematic: Option<Template>,
    /// The resource whose objects the step produces.
    definition_ref: Option<DefinitionReference>,
    #[serde(flatten)]
    version: Versioned,
}

/// Declares the ComponentDefinition resource.
pub fn component_resource() -> Result<Resource, SchemaError> {
    const COLUMNS: &[Column] = &[
        text("WORKLOAD-KIND", "The kind of the workload.", Cell::At("/spec/workload/definition/kind")),
        columns::VELA_DESCRIPTION,
        columns::WIDE_AGE,
    ];
    let mut version = versioning::version::<ComponentDefinition>(COLUMNS, |object, faults| {
        versioning::validate_version(object, faults);
        versioning::validate_revision_name(object, faults);
    })?;
    version.strategy.prepare = |object| default_workload_type(object).unwrap_or_default();
    Ok(crate::resource("ComponentDefinition", "componentdefinitions", &["comp"], version))
}

/// Declares the PolicyDefinition resource.
pub fn policy_resource() -> Result<Resource, SchemaError> {
    let version = versioning::version::<PolicyDefinition>(&[], validate_policy)?;
    Ok(crate::resource("PolicyDefinition", "policydefinitions", &["def-policy"], version))
}

/// Declares the WorkflowStepDefinition resource.
pub fn step_resource() -> Result<Resource, SchemaError> {
    let version = versioning::version::<WorkflowStepDefinition>(&[], versioning::validate_version)?;
    Ok(crate::resource("WorkflowStepDefinition", "workflowstepdefinitions", &["workflowstep"], version))
}

/// Fills in `spec.workload.type` if it is unset. Returns `None` if a field on that path has the wrong type.
fn default_workload_type(object: &mut Value) -> Option<()> {
    fn inner<'a>(outer: &'a mut Map<String, Value>, name: &str) -> Option<&'a mut Map<String, Value>> {
        let found = outer.entry(name).or_insert(Value::Null);
        if found.is_null() {
            *found = json!({});
        }
        found.as_object_mut()
    }
    let workload = inner(inner(object.as_object_mut()?, "spec")?, "workload")?;
    if workload.get("type").is_none_or(|given| given.is_null() || given == "") {
        let made = workload.get("definition").and_then(conventional_type);
        workload.insert("type".into(), made.as_deref().unwrap_or(AUTODETECT).into());
    }
    Some(())
}

/// Returns PLURAL.GROUP for a `workload.definition`, assuming that its kind has a regular plural.
pub fn conventional_type(definition: &Value) -> Option<String> {
    let kind = definition.get("kind")?.as_str().filter(|kind| !kind.is_empty())?.to_ascii_lowercase();
    let before_y = kind.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'i', 'o', 'u']));
    let plural = match before_y {
        Some(stem) => format!("{stem}ies"),
        None if kind == "endpoints" => kind,
        None if ["s", "x", "z", "ch", "sh"].iter().any(|end| kind.ends_with(end)) => format!("{kind}es"),
        None => format!("{kind}s"),
    };
    let group = definition.get("apiVersion")?.as_str()?.split_once('/').map(|(group, _)| format!(".{group}"));
    Some(plural + &group.unwrap_or_default())
}

fn validate_policy(object: Node<'_>, faults: &mut Faults) {
    versioning::validate_version(object, faults);
    versioning::validate_revision_name(object, faults);
    let spec = object.field("spec");
    let schematic = spec.field("schematic");
    let scope = spec.field("scope");
    let priority = spec.field("priority");
    for (outer, name) in [(spec, "schematic"), (schematic, "cue")] {
        if outer.value.is_object() && !outer.field(name).is_set() {
            faults.required(outer.path.field(name), "a policy needs a template in CUE");
        }
    }
    if *spec.field("global").value != true {
        return;
    }
    if !check::is_given(scope) {
        faults.required(scope.path, format_args!("a global policy must have the scope {APPLICATION_SCOPE}"));
    } else if scope.as_str().is_some_and(|given| given != APPLICATION_SCOPE) {
        faults.invalid(scope.path, scope.value, format_args!("must be {APPLICATION_SCOPE} in a global policy"));
    }
    match priority.value.as_i64().unwrap_or(0) {
        0 => faults.warn(priority.path, "without a priority, this global policy is ordered by its name"),
        high if high > HIGHEST_USUAL_PRIORITY => {
            faults.warn(priority.path, format_args!("{high} is above the usual limit of {HIGHEST_USUAL_PRIORITY}"));
        }
        _ => {}
    }
}
