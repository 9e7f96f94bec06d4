//! The places in KubeVela's objects that name a definition.

use machinery::field::{FieldPath, Place};
use machinery::json::kind_of;
use serde_json::Value;

use super::{APPLICATION, POLICY, WORKFLOW, WORKFLOW_RUN};
use crate::resolve::Role;

/// A component, a trait, a policy or a step.
pub struct Entry<'a> {
    pub role: Role,
    pub written: &'a Value,
    pub place: Place,
    /// For a trait, this holds the name of its component and its own position there.
    pub host: Option<(&'a str, usize)>,
}

pub fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value.get(field).and_then(Value::as_str).unwrap_or_default()
}

/// The definition's name in a type such as `worker@v2`.
pub fn without_revision(type_name: &str) -> &str {
    type_name.split('@').next().unwrap_or_default()
}

impl<'a> Entry<'a> {
    pub fn name(&self) -> &'a str {
        text(self.written, "name")
    }

    pub fn type_name(&self) -> &'a str {
        text(self.written, "type")
    }

    pub fn definition_name(&self) -> &'a str {
        without_revision(self.type_name())
    }

    pub fn properties(&self) -> &'a Value {
        self.written.get("properties").unwrap_or(&Value::Null)
    }

    /// The component that it is, or is attached to.
    pub fn component(&self) -> Option<&'a str> {
        self.host.map(|(name, _)| name).or((self.role == Role::Workload).then(|| self.name()))
    }
}

/// The entries of an object in the order written, so each component comes right before its traits.
pub fn entries(object: &Value) -> Vec<Entry<'_>> {
    let mut found = Vec::new();
    let spec = object.get("spec").unwrap_or(&Value::Null);
    let steps_in = |found: &mut _, holder, at| add_steps(found, holder, &Place::of(at));
    match kind_of(object) {
        APPLICATION => {
            for component in listed(Role::Workload, spec, "components", &Place::of("spec")) {
                let name = component.name();
                let traits = listed(Role::Trait, component.written, "traits", &component.place);
                found.push(component);
                found.extend(
                    traits.into_iter().enumerate().map(|(index, each)| Entry { host: Some((name, index)), ..each }),
                );
            }
            found.extend(listed(Role::Policy, spec, "policies", &Place::of("spec")));
            steps_in(&mut found, spec.get("workflow"), "spec.workflow");
        }
        POLICY => found.push(Entry { role: Role::Policy, written: object, place: Place::default(), host: None }),
        WORKFLOW => steps_in(&mut found, Some(object), ""),
        WORKFLOW_RUN => steps_in(&mut found, spec.get("workflowSpec"), "spec.workflowSpec"),
        _ => {}
    }
    found
}

pub fn listed<'a>(role: Role, holder: &'a Value, list: &str, place: &Place) -> Vec<Entry<'a>> {
    let items = holder.get(list).and_then(Value::as_array).into_iter().flatten().enumerate();
    let entry = |(index, written)| Entry {
        role,
        written,
        place: place.at(FieldPath::ROOT.field(list).index(index)),
        host: None,
    };
    items.map(entry).collect()
}

fn add_steps<'a>(found: &mut Vec<Entry<'a>>, workflow: Option<&'a Value>, place: &Place) {
    for step in listed(Role::Step, workflow.unwrap_or(&Value::Null), "steps", place) {
        let inner = listed(Role::Step, step.written, "subSteps", &step.place);
        found.push(step);
        found.extend(inner);
    }
}
