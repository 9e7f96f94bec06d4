//! KubeVela's Policy, Workflow and WorkflowRun. They are served here because an APIService takes over a whole version,
//! so ours would hide their CRDs.

use machinery::field::{Faults, Node};
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::AnyObject;
use machinery::{metadata, names};
use schemars::JsonSchema;

use crate::columns::{self, text};
use crate::common::status::{Conditions, FullCondition};
use crate::common::workflow::{self, Mode, Progress, Step};
use crate::{V1ALPHA1, check};

/// A Policy is a KubeVela policy that stands by itself, so that the workflows of several Applications
/// can name it.
#[derive(JsonSchema)]
struct Policy {
    /// The name of a PolicyDefinition, or of a policy that is built into KubeVela.
    r#type: String,
    /// Values for the definition's `parameter`. `kubectl explain policy-TYPE.spec` lists them.
    properties: Option<AnyObject>,
}

/// A Workflow is a list of steps that KubeVela's Applications and WorkflowRuns can share.
#[derive(JsonSchema)]
struct Workflow {
    /// Whether steps run one after another or side by side.
    mode: Option<Mode>,
    /// What to do when the workflow runs.
    steps: Option<Vec<Step>>,
}

/// A WorkflowRun asks KubeVela's workflow controller to run some steps once, without an Application.
#[derive(JsonSchema)]
struct WorkflowRun {
    /// The steps, and the values that they are given.
    spec: Option<RunSpec>,
    /// How far the run has come.
    status: Option<RunStatus>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RunSpec {
    /// The steps themselves. Give this or `workflowRef`.
    workflow_spec: Option<Steps>,
    /// The name of a Workflow in this namespace that has the steps.
    workflow_ref: Option<String>,
    /// Whether steps run one after another or side by side.
    mode: Option<Mode>,
    /// Values that templates find under `context`.
    context: Option<AnyObject>,
}

#[derive(JsonSchema)]
struct Steps {
    /// What to do. Unnamed steps become `step-0`, `step-1` and so on.
    steps: Option<Vec<Step>>,
}

#[derive(JsonSchema)]
struct RunStatus {
    #[serde(flatten)]
    conditions: Conditions<FullCondition>,
    /// The modes in which it runs.
    mode: Mode,
    /// The phase, such as `executing` or `succeeded`.
    status: String,
    #[serde(flatten)]
    progress: Progress,
}

/// Declares the Policy, Workflow and WorkflowRun resources.
pub fn resources() -> Result<[Resource; 3], SchemaError> {
    const POLICY: &[Column] = &[text("TYPE", "The type of the policy.", Cell::At("/type")), columns::WIDE_AGE];
    const RUN: &[Column] = &[text("PHASE", "How far the run has come.", Cell::At("/status/status")), columns::AGE];
    let mut run = crate::version::<WorkflowRun>(V1ALPHA1, RUN, validate_run)?;
    run.strategy.prepare = |object| workflow::name_steps(object, "/spec/workflowSpec/steps");
    let resources = [
        crate::resource("Policy", "policies", &[], crate::version::<Policy>(V1ALPHA1, POLICY, |_, _| {})?),
        crate::resource("Workflow", "workflows", &[], crate::version::<Workflow>(V1ALPHA1, &[], |_, _| {})?),
        crate::resource("WorkflowRun", "workflowruns", &["wr"], run),
    ];
    Ok(resources.map(|resource| Resource { name_rule: names::dns_subdomain, ..resource }))
}

fn validate_run(object: Node<'_>, faults: &mut Faults) {
    if !metadata::is_deleting(object.value) {
        let spec = object.field("spec");
        const SOURCES: [&str; 2] = ["workflowSpec", "workflowRef"];
        // The schema reports a null that is still here.
        if SOURCES.iter().all(|name| spec.value.get(name).is_none()) {
            check::at_least_one(spec, &SOURCES, faults);
        }
        workflow::validate_steps(spec.field("workflowSpec").field("steps"), faults);
    }
}
