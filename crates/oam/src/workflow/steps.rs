//! The steps of a workflow, as they are written or as KubeVela generates them.

use machinery::json::{items, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::field_path::{self, SetError};
use crate::vela::REF_OBJECTS;

pub const APPLY_COMPONENT: &str = "apply-component";
pub const STEP_GROUP: &str = "step-group";
pub const SUSPEND: &str = "suspend";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Step {
    pub name: String,
    pub r#type: String,
    pub properties: Value,
    pub r#if: String,
    pub timeout: String,
    pub depends_on: Vec<String>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    /// How a group runs its sub-steps, if it differs from the workflow's setting.
    pub mode: String,
    pub sub_steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Input {
    pub from: String,
    pub parameter_key: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Output {
    pub name: String,
    pub value_from: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    StepByStep,
    Dag,
}

#[derive(Clone, Copy, Debug)]
pub struct Modes {
    pub steps: Mode,
    pub sub_steps: Mode,
}

#[derive(Debug)]
pub struct Workflow {
    pub steps: Vec<Step>,
    pub modes: Modes,
}

impl Mode {
    pub fn parse(text: &str) -> Option<Self> {
        [Mode::StepByStep, Mode::Dag].into_iter().find(|mode| mode.name() == text)
    }

    pub fn name(self) -> &'static str {
        match self {
            Mode::StepByStep => "StepByStep",
            Mode::Dag => "DAG",
        }
    }
}

impl Modes {
    fn of(written: Option<&Value>, default: Mode) -> Self {
        let mode = |field| Mode::parse(text(written?, field));
        Modes { steps: mode("/steps").unwrap_or(default), sub_steps: mode("/subSteps").unwrap_or(Mode::Dag) }
    }
}

impl Step {
    /// Reads a step. A component has the same fields for its dependencies and its values.
    pub fn of(written: &Value) -> Self {
        Step::deserialize(written).unwrap_or_default()
    }

    /// Returns the other name by which `dependsOn` and conditions may refer to the step.
    pub fn alias(&self) -> Option<&str> {
        ["/name", "/component"].into_iter().map(|field| text(&self.properties, field)).find(|name| !name.is_empty())
    }

    fn generated(name: String, step_type: &str, properties: Value) -> Self {
        Step { name, r#type: step_type.to_owned(), properties, ..Step::default() }
    }

    /// Makes a step that applies a component wait, take and give what the component does.
    fn inherit_from_component(&mut self, components: &[Value]) {
        let name = text(&self.properties, "/component");
        let found = components.iter().find(|component| component["name"] == name);
        if let Some(own) = found.filter(|_| self.r#type == APPLY_COMPONENT).map(Step::of) {
            self.inputs.extend(own.inputs);
            self.outputs.extend(own.outputs);
            self.depends_on.extend(own.depends_on);
        }
        self.sub_steps.iter_mut().for_each(|step| step.inherit_from_component(components));
    }
}

impl Input {
    /// Returns the path that the input sets in a component. A plain key is one of its properties.
    pub fn key_in_component(&self) -> String {
        let key = self.parameter_key.trim();
        let is_whole = key.is_empty() || key.starts_with("properties") || key.starts_with("traits[");
        if is_whole { key.to_owned() } else { format!("properties.{key}") }
    }
}

/// Sets the field that a `parameterKey` names. An input without a key is only waited for.
pub fn set_input(target: &mut Value, key: &str, value: Value) -> Result<(), SetError> {
    if !key.is_empty() {
        *field_path::make(target, &field_path::parse(&key.replace("[\"", "[").replace("\"]", "]"))?)?.0 = value;
    }
    Ok(())
}

fn steps_in(holder: &Value) -> Vec<Step> {
    items(holder, "/steps").iter().map(Step::of).collect()
}

impl Workflow {
    /// Returns the workflow of an Application. `stored` is the Workflow that it refers to.
    pub fn of_application(application: &Value, stored: Option<&Value>) -> Self {
        let own = application.pointer("/spec/workflow").filter(|own| own.is_object());
        let mut steps = stored.or(own).map(steps_in).unwrap_or_default();
        if steps.is_empty() {
            steps = generated_steps(application);
        }
        let components = items(application, "/spec/components");
        steps.iter_mut().for_each(|step| step.inherit_from_component(components));
        let written =
            [own, stored].into_iter().flatten().find_map(|holder| holder.get("mode").filter(|it| it.is_object()));
        Workflow { steps, modes: Modes::of(written, if own.is_some() { Mode::StepByStep } else { Mode::Dag }) }
    }

    /// Returns the workflow of a WorkflowRun. `stored` is the Workflow that it refers to.
    pub fn of_run(run: &Value, stored: Option<&Value>) -> Self {
        let steps = run.pointer("/spec/workflowSpec").or(stored).map(steps_in).unwrap_or_default();
        let written = run.pointer("/spec/mode").or_else(|| stored?.get("mode"));
        Workflow { steps, modes: Modes::of(written, Mode::StepByStep) }
    }

    /// Returns the steps and their sub-steps.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(|step| std::iter::once(step).chain(&step.sub_steps))
    }
}

fn generated_steps(application: &Value) -> Vec<Step> {
    let of_type =
        |wanted: &'static str| items(application, "/spec/policies").iter().filter(move |each| each["type"] == wanted);
    let overrides = Vec::from_iter(of_type("override").map(|policy| text(policy, "/name")));
    let deploy = |name: String, topology: Option<&str>| {
        Step::generated(name, "deploy", json!({"policies": Vec::from_iter(overrides.iter().copied().chain(topology))}))
    };
    let topologies = of_type("topology").map(|policy| text(policy, "/name"));
    let mut steps = Vec::from_iter(topologies.map(|name| deploy(format!("deploy-{name}"), Some(name))));
    let components = items(application, "/spec/components");
    if steps.is_empty() && (!overrides.is_empty() || components.iter().any(|each| each["type"] == REF_OBJECTS)) {
        steps.push(deploy("deploy".to_owned(), None));
    }
    if steps.is_empty() {
        for binding in of_type("env-binding") {
            for environment in items(binding, "/properties/envs") {
                let [policy, env] = [binding, environment].map(|each| text(each, "/name"));
                steps.push(Step::generated(
                    format!("deploy-{policy}-{env}"),
                    "deploy2env",
                    json!({"policy": policy, "env": env}),
                ));
            }
        }
    }
    if steps.is_empty() {
        let names = components.iter().map(|component| text(component, "/name"));
        steps.extend(names.map(|name| Step::generated(name.to_owned(), APPLY_COMPONENT, json!({"component": name}))));
    }
    steps
}
