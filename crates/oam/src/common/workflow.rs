//! The steps of a workflow and their progress, as an Application, a Workflow and a WorkflowRun have them.

use std::collections::HashSet;

use machinery::field::{Faults, Node};
use machinery::schema::declare::{AnyObject, Time};
use machinery::{duration, metadata};
use schemars::JsonSchema;
use serde_json::Value;

use super::reference::AtomicReference;
use crate::check;

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mode {
    /// `StepByStep` runs the steps in order, and `DAG` each as soon as it can.
    steps: Option<String>,
    /// The same choice for the sub-steps of a group.
    sub_steps: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    #[serde(flatten)]
    step: SubStep,
    /// How this group runs its sub-steps: `StepByStep` or `DAG`.
    #[schemars(extend("nullable" = true))]
    mode: Option<String>,
    /// The members of a step of the type `step-group`.
    sub_steps: Option<Vec<SubStep>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SubStep {
    /// Identifies the step among all steps and sub-steps.
    name: Option<String>,
    /// The name of a WorkflowStepDefinition, or of a step that is built into KubeVela.
    r#type: String,
    /// Values for the definition's `parameter`. `kubectl explain step-TYPE.spec` lists them.
    properties: Option<AnyObject>,
    /// A condition in CUE, or `always`. The step is skipped unless it holds.
    r#if: Option<String>,
    /// How long the step may take, such as `90s` or `1h30m`.
    timeout: Option<String>,
    /// The steps that must succeed first.
    depends_on: Option<Vec<String>>,
    #[serde(flatten)]
    exchange: Exchange,
    /// How the step is shown to people.
    meta: Option<Meta>,
}

#[derive(JsonSchema)]
struct Meta {
    /// A title to show in place of the name.
    alias: Option<String>,
}

#[derive(JsonSchema)]
pub struct Exchange {
    /// Values to wait for, which others give as outputs.
    inputs: Option<Vec<Input>>,
    /// Values to give to others when this is done.
    outputs: Option<Vec<Output>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Input {
    /// The name of the output.
    from: String,
    /// The path of the property that takes the value.
    parameter_key: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Output {
    /// The name by which inputs ask for the value.
    name: String,
    /// A CUE expression that gives the value.
    value_from: String,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Why the workflow is in its phase.
    message: Option<String>,
    /// Whether it is waiting to be resumed.
    suspend: bool,
    /// More about why it is waiting.
    suspend_state: Option<String>,
    /// Whether it was stopped before its end.
    terminated: bool,
    /// Whether it is over, for better or worse.
    finished: bool,
    /// The object in which steps keep their values.
    context_backend: Option<AtomicReference>,
    /// The state of each step that has begun.
    steps: Option<Vec<StepStatus>>,
    /// When the workflow began.
    start_time: Option<Time>,
    /// When the workflow ended.
    #[schemars(extend("nullable" = true))]
    end_time: Option<Time>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StepStatus {
    #[serde(flatten)]
    status: SubStepStatus,
    /// The state of each member of a group.
    sub_steps: Option<Vec<SubStepStatus>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SubStepStatus {
    /// Identifies this run of the step.
    id: String,
    /// The name of the step.
    name: Option<String>,
    /// The type of the step.
    r#type: Option<String>,
    /// Its state, such as `running`, `succeeded` or `failed`.
    phase: Option<String>,
    /// The cause in one word, for programs.
    reason: Option<String>,
    /// The cause in a sentence, for people.
    message: Option<String>,
    /// When it was first tried.
    first_execute_time: Option<Time>,
    /// When it was last tried.
    last_execute_time: Option<Time>,
}

/// Names each unnamed step in the list at `pointer` after its position: `step-1`, and `step-1-0` within it.
pub fn name_steps(object: &mut Value, pointer: &str) {
    fn numbered(list: Option<&mut Value>) -> impl Iterator<Item = (usize, &mut Value)> {
        list.and_then(Value::as_array_mut).into_iter().flatten().enumerate()
    }
    let name = |step: &mut Value, name: std::fmt::Arguments<'_>| {
        if step.get("name").is_none_or(|given| given == "") {
            metadata::set_field(step, "name", Some(name.to_string().into()));
        }
    };
    for (index, step) in numbered(object.pointer_mut(pointer)) {
        name(step, format_args!("step-{index}"));
        for (inner, member) in numbered(step.get_mut("subSteps")) {
            name(member, format_args!("step-{index}-{inner}"));
        }
    }
}

/// Validates the names and timeouts of a list of steps, including their sub-steps.
pub fn validate_steps(steps: Node<'_>, faults: &mut Faults) {
    let mut seen = HashSet::new();
    let mut validate = |step: Node<'_>| {
        let name = step.field("name");
        if name.as_str().is_some_and(|text| !seen.insert(text.to_owned())) {
            faults.duplicate(name.path, name.value);
        }
        check::text_if_given(step.field("timeout"), duration::go_rule, faults);
    };
    for step in steps.items() {
        validate(step);
        step.field("subSteps").items().for_each(&mut validate);
    }
}
