//! The entries in KubeVela's objects that name a definition.

use machinery::field::{FieldPath, Place};
use machinery::json::kind_of;
use serde_json::Value;

use super::{APPLICATION, POLICY, WORKFLOW, WORKFLOW_RUN};
use crate::resolve::Role;

/// A component, a trait, a policy or a step.
#[derive(Clone)]
pub struct Entry<'a> {
    pub role: Role,
    pub written: &'a Value,
    pub place: Place,
    /// For a trait, this holds the name of its component and its own position there.
    pub host: Option<(&'a str, usize)>,
}

/// Returns a string field, or the empty string if there is none.
pub fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value.get(field).and_then(Value::as_str).unwrap_or_default()
}

/// Returns the definition's name in a type such as `worker@v2`.
pub fn without_revision(type_name: &str) -> &str {
    type_name.split('@').next().unwrap_or_default()
}

impl<'a> Entry<'a> {
    /// Returns the entry's `name`, which may be empty.
    pub fn name(&self) -> &'a str {
        text(self.written, "name")
    }

    /// Returns the entry's `type`, including any `@vN`.
    pub fn type_name(&self) -> &'a str {
        text(self.written, "type")
    }

    /// Returns the entry's `type` without any `@vN`.
    pub fn definition_name(&self) -> &'a str {
        without_revision(self.type_name())
    }

    /// Returns the entry's `properties`, or null if it has none.
    pub fn properties(&self) -> &'a Value {
        self.written.get("properties").unwrap_or(&Value::Null)
    }

    /// Returns the name of the component that the entry is, or is attached to.
    pub fn component(&self) -> Option<&'a str> {
        match self.host {
            Some((component, _)) => Some(component),
            None if self.role == Role::Workload => Some(self.name()),
            None => None,
        }
    }
}

/// Returns the entries of an object in the order written, so each component comes right before its traits.
pub fn entries(object: &Value) -> Vec<Entry<'_>> {
    let mut found = Vec::new();
    let spec = object.get("spec").unwrap_or(&Value::Null);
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
            found.extend(steps_of(spec.get("workflow").unwrap_or(&Value::Null), &Place::of("spec.workflow")));
        }
        POLICY => found.push(Entry { role: Role::Policy, written: object, place: Place::default(), host: None }),
        WORKFLOW => found = steps_of(object, &Place::default()),
        WORKFLOW_RUN => {
            found = steps_of(spec.get("workflowSpec").unwrap_or(&Value::Null), &Place::of("spec.workflowSpec"))
        }
        _ => {}
    }
    found
}

/// Returns the entries of the field `list` of `holder`, which is at `place`.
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

/// Returns the steps of a workflow, which is at `place`. Each group comes right before its sub-steps.
pub fn steps_of<'a>(workflow: &'a Value, place: &Place) -> Vec<Entry<'a>> {
    let mut found = Vec::new();
    for step in listed(Role::Step, workflow, "steps", place) {
        let inner = listed(Role::Step, step.written, "subSteps", &step.place);
        found.push(step);
        found.extend(inner);
    }
    found
}
