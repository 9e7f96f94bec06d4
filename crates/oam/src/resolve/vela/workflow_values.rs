//! The properties that get their values only once the workflow runs, and so are not required.

use std::collections::{HashMap, HashSet};

use machinery::budget::Exhausted;
use machinery::field::{FieldPath, Place, Reason, Step, shorten};
use machinery::json::items;
use machinery::json::kind_of;
use serde_json::Value;

use super::built_ins::OVERRIDE;
use super::entries::text;
use super::{APPLICATION, APPLY_COMPONENT, Entry, POLICY, WORKFLOW, entries};
use crate::field_path;
use crate::resolve::container::Container;
use crate::resolve::problems::Severity;
use crate::resolve::traced_value::{TracedValue, field};
use crate::resolve::{ENTRY_STEPS, Resolver, Role};

/// The values that a workflow and its policies will supply to components and traits.
#[derive(Default)]
pub struct WorkflowValues {
    /// The inputs of each component and trait, by the component's name and the position of the trait.
    inputs: HashMap<(String, Option<usize>), Vec<Input>>,
    /// The changes that policies make to components.
    patches: Vec<Value>,
    /// The components that policies select, if any policy does. The other components may never be rendered.
    selected: Option<HashSet<String>>,
    /// Whether the named Workflow does not exist yet, and so could supply anything.
    is_unknown: bool,
}

pub struct Input {
    pub at: Vec<Step>,
    /// Where the input was written, or `None` if that was in another object.
    place: Option<Place>,
}

/// Returns the inputs of an entry that set a property. With `is_own`, each knows where it was written.
pub fn inputs_of<'a>(entry: &'a Entry<'_>, is_own: bool) -> impl Iterator<Item = Input> + 'a {
    items(entry.written, "/inputs").iter().enumerate().filter_map(move |(index, input)| {
        let key = Some(text(input, "parameterKey").trim()).filter(|key| !key.is_empty())?;
        let place = is_own.then(|| entry.place.at(FieldPath::from("inputs").index(index).field("parameterKey")));
        // A key that only CUE can read may supply anything.
        let anything = Input { at: Vec::new(), place: None };
        Some(field_path::parse(&with_brackets(key)).map_or(anything, |at| Input { at, place }))
    })
}

/// Rewrites CUE's `a."b.c"` as `a["b.c"]`, which is how a field path says the same.
fn with_brackets(key: &str) -> String {
    let mut path = String::new();
    let mut pieces = key.split('"');
    while let Some(plain) = pieces.next() {
        path += &match pieces.next() {
            None => plain.to_owned(),
            Some(quoted) if plain.ends_with('[') => format!("{plain}\"{quoted}\""),
            Some(quoted) => format!("{}[\"{quoted}\"]", plain.trim_end_matches('.')),
        };
    }
    path
}

impl Input {
    /// Returns the position of the trait that an input of a component is for, and the input within its properties. The
    /// key leads into the workload's properties, unless it starts with `properties` or `traits[N]`.
    pub fn within_component(self) -> (Option<usize>, Input) {
        let (attached, rest) = match self.at.as_slice() {
            [first, Step::Index(index), rest @ ..] if *first == field("traits") => (Some(*index), rest),
            whole => (None, whole),
        };
        let at = rest.strip_prefix(&[field("properties")]).unwrap_or(rest).to_vec();
        (attached, Input { at, ..self })
    }
}

impl WorkflowValues {
    fn add(&mut self, component: &str, input: Input) {
        let (attached, input) = input.within_component();
        self.inputs.entry((component.to_owned(), attached)).or_default().push(input);
    }

    fn add_from(&mut self, entry: &Entry<'_>, is_own: bool) {
        let properties = entry.properties();
        match (entry.role, entry.type_name()) {
            (Role::Workload, _) => inputs_of(entry, is_own).for_each(|input| self.add(entry.name(), input)),
            (Role::Step, APPLY_COMPONENT) => {
                inputs_of(entry, is_own).for_each(|input| self.add(text(properties, "component"), input));
            }
            (Role::Policy, OVERRIDE) => {
                self.patches.extend_from_slice(items(properties, "/components"));
                for name in items(properties, "/selector").iter().filter_map(Value::as_str) {
                    self.selected.get_or_insert_default().insert(name.to_owned());
                }
            }
            (Role::Policy, "env-binding") => {
                self.patches
                    .extend(items(properties, "/envs").iter().flat_map(|env| items(env, "/patch/components")).cloned());
            }
            _ => {}
        }
    }
}

impl Resolver<'_> {
    /// Collects the values that an object's entries will supply, with those of the Workflow and Policies that it names.
    pub(super) fn workflow_values(&mut self, object: &Value, own: &[Entry<'_>]) -> Result<WorkflowValues, Exhausted> {
        let mut workflow_values = WorkflowValues::default();
        let (field, pointer) = match kind_of(object) {
            APPLICATION => ("spec.workflow.ref", "/spec/workflow/ref"),
            _ => ("spec.workflowRef", "/spec/workflowRef"),
        };
        let named = object.pointer(pointer).and_then(Value::as_str).filter(|name| !name.is_empty());
        let workflow = named.and_then(|name| self.library.get(WORKFLOW, self.namespace, name));
        if workflow.is_none()
            && let Some(name) = named
        {
            let hint = self.nearest_hint(name, |resolver| {
                resolver.library.names(WORKFLOW, resolver.namespace, super::MAX_HINT_NAMES)
            });
            let message = format_args!("this namespace has no Workflow {:?}{hint}", shorten(name));
            self.problems.add(Severity::MissingReference, Reason::NotFound, &Place::of(field), message);
            workflow_values.is_unknown = true;
        }
        if let Some(workflow) = &workflow {
            self.charge_for(workflow)?;
        }
        let borrowed = workflow.as_ref().map(entries).unwrap_or_default();
        for (entry, is_own) in own.iter().map(|entry| (entry, true)).chain(borrowed.iter().map(|entry| (entry, false)))
        {
            workflow_values.add_from(entry, is_own);
            // A deploy step may name Policy objects beside the application's own.
            for name in items(entry.properties(), "/policies").iter().filter(|_| entry.role == Role::Step) {
                self.budget.spend(ENTRY_STEPS)?;
                let Some(policy) = name.as_str().and_then(|name| self.library.get(POLICY, self.namespace, name)) else {
                    continue;
                };
                self.charge_for(&policy)?;
                entries(&policy).iter().for_each(|entry| workflow_values.add_from(entry, false));
            }
        }
        Ok(workflow_values)
    }

    /// Marks the properties of `entry` that will be supplied later, so that they are not required.
    pub(super) fn supply(
        &mut self,
        given: &mut TracedValue,
        entry: &Entry<'_>,
        workflow_values: &WorkflowValues,
    ) -> Result<(), Exhausted> {
        let Some(component) = entry.component() else {
            if entry.type_name() != APPLY_COMPONENT {
                for input in inputs_of(entry, true) {
                    self.reserve_input(given, &input)?;
                }
            }
            return Ok(());
        };
        if workflow_values.is_unknown
            || workflow_values.selected.as_ref().is_some_and(|selected| !selected.contains(component))
        {
            given.supply(Vec::new());
        }
        let inputs = workflow_values.inputs.get(&(component.to_owned(), entry.host.map(|(_, index)| index)));
        for input in inputs.into_iter().flatten() {
            self.reserve_input(given, input)?;
        }
        for patch in &workflow_values.patches {
            let name = text(patch, "name");
            self.budget.spend(1 + ((name.len() + component.len()) / 16 + items(patch, "/traits").len()) as u64)?;
            // To KubeVela the name is a regular expression, which need not match the whole of a component's.
            if component.contains(name) || name.contains(|letter: char| letter != '-' && letter.is_ascii_punctuation())
            {
                let of_traits = items(patch, "/traits").iter().filter(|each| text(each, "type") == entry.type_name());
                let parts: Vec<&Value> = if entry.host.is_some() { of_traits.collect() } else { vec![patch] };
                for properties in parts.into_iter().filter_map(|part| part.get("properties")) {
                    self.supply_leaves(given, properties, &mut Vec::new())?;
                }
            }
        }
        Ok(())
    }

    fn reserve_input(&mut self, given: &mut TracedValue, Input { at, place }: &Input) -> Result<(), Exhausted> {
        self.budget.spend(ENTRY_STEPS + 16 * at.len() as u64)?;
        // KubeVela fills in lists past their end, so a path that does not fit yet is no mistake.
        if place.as_ref().is_none_or(|place| given.reserve(at.clone(), place, Container::Properties).is_err()) {
            given.supply(at.clone());
        }
        Ok(())
    }

    fn supply_leaves(&mut self, given: &mut TracedValue, patch: &Value, at: &mut Vec<Step>) -> Result<(), Exhausted> {
        let Some(fields) = patch.as_object() else {
            if !at.is_empty() {
                given.supply(at.clone());
            }
            return Ok(());
        };
        for (name, value) in fields {
            at.push(field(name));
            let bytes = at.iter().map(|step| if let Step::Field(name) = step { 16 + name.len() } else { 0 });
            self.budget.spend(bytes.sum::<usize>() as u64)?;
            self.supply_leaves(given, value, at)?;
            at.pop();
        }
        Ok(())
    }
}
