//! A resolved application, and the walk through a configuration that makes it.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::library::COMPONENT_KINDS;
use super::problems::{DUPLICATE, NOT_FOUND, Place, Weight};
use super::scopes::Joinable;
use super::target::Target;
use super::values::{Parameters, Sources};
use super::workload::Use;
use super::{ENTRY_STEPS, MAX_HINT_NAMES, Resolver};
use crate::machinery::field::{Node, shorten};
use crate::machinery::json_schema::Exhausted;
use crate::machinery::metadata;
use crate::oam::{check, configuration, history};

/// A configuration with its names looked up, and its variables, parameters and defaults filled in.
/// What does not resolve is left out.
#[derive(Debug, Default)]
pub struct Application {
    pub instances: Vec<Instance>,
    pub scopes: Vec<Scope>,
}

#[derive(Debug)]
pub struct Instance {
    pub name: String,
    pub component_name: String,
    pub component: Option<Arc<Value>>,
    pub parameters: Parameters,
    pub workload: Option<Workload>,
    pub traits: Vec<Trait>,
    pub memberships: Vec<Membership>,
}

#[derive(Debug)]
pub struct Workload {
    pub target: Target,
    /// A Component's embedded object, or a ComponentSchematic's settings.
    pub content: Value,
}

#[derive(Debug)]
pub struct Trait {
    pub target: Target,
    pub instance_name: Option<String>,
    /// The embedded object, or else the properties.
    pub content: Value,
    pub is_object: bool,
}

#[derive(Debug)]
pub struct Scope {
    pub target: Target,
    pub name: String,
    pub properties: Value,
}

#[derive(Clone, Debug)]
pub struct Membership {
    pub target: Target,
    pub name: String,
    /// The one that creates the scope. `None` if it is an object of its own.
    pub configuration: Option<String>,
}

/// The field that names an instance, and the name.
fn naming(instance: &Value) -> Option<(&'static str, &str)> {
    let fields = ["instanceName", "componentName", "name", "revisionName"];
    fields.into_iter().find_map(|field| Some((field, instance.get(field)?.as_str()?)))
}

pub(super) fn instance_name(instance: &Value) -> &str {
    naming(instance).map_or("", |(_, name)| name)
}

fn latest_revision(component: &Value) -> Option<&str> {
    component.pointer("/status/latestRevision/name")?.as_str()
}

impl Resolver<'_> {
    pub(super) fn application(&mut self, configuration: &Value) -> Result<Application, Exhausted> {
        let root = Node::root(configuration);
        let spec = root.field("spec");
        let variables = self.variables(spec.field("variables"));
        let sources = Sources { variables: &variables, parameters: &Parameters::default() };
        self.budget.spend(ENTRY_STEPS * spec.field("scopes").items().count() as u64)?;
        let scopes = self.created_scopes(spec.field("scopes"), sources)?;
        let (mut instances, mut joinable) = (Vec::new(), Joinable::new());
        for written in spec.field("components").items() {
            let lists = ["traits", "scopes", "applicationScopes", "dependencies", "dataInputs"];
            let entries: usize = lists.map(|list| written.field(list).items().count()).iter().sum();
            self.budget.spend(ENTRY_STEPS * (entries as u64 + 1))?;
            let mut instance = self.instance(written, sources)?;
            instance.memberships = self.memberships(written, configuration, &mut joinable)?;
            instances.push(instance);
        }
        self.check_instance_names(spec.field("components"));
        self.check_order(spec);
        Ok(Application { instances, scopes })
    }

    fn instance(&mut self, written: Node<'_>, sources: Sources<'_>) -> Result<Instance, Exhausted> {
        let (field, component_name) = configuration::component_of(written.value).unwrap_or_default();
        let place = Place::of(written.field(field).path);
        let mut component = self.component(component_name, &place)?;
        if let Some(revision) = written.field("revisionName").as_str() {
            component = component.map(|found| self.pinned(found, revision, &place)).transpose()?.flatten();
        }
        let given = self.named_values(written.field("parameterValues"), sources)?;
        let (mut parameters, mut workload) = (Parameters { are_open: true, ..Parameters::default() }, None);
        if let Some(component) = &component {
            parameters = self.parameters(component, &given)?;
            let used = Use { instance: written, given: &given, parameters: &parameters };
            workload = self.workload(component, &place.in_component(component_name), Some(used))?;
        }
        let target = workload.as_ref().map(|workload| &workload.target);
        let traits = self.traits(written, target, Sources { parameters: &parameters, ..sources })?;
        let (name, component_name) = (instance_name(written.value).to_owned(), component_name.to_owned());
        Ok(Instance { name, component_name, component, parameters, workload, traits, memberships: Vec::new() })
    }

    fn pinned(
        &mut self,
        component: Arc<Value>,
        revision: &str,
        place: &Place,
    ) -> Result<Option<Arc<Value>>, Exhausted> {
        if let Some(kept) = self.library.get(history::REVISION, metadata::text(&component, "namespace"), revision) {
            self.charge_for(&kept)?;
            return Ok(Some(Arc::new(history::component_in(kept))));
        }
        self.charge_for_text(latest_revision(&component).unwrap_or_default())?;
        Ok(Some(component).filter(|found| self.is_at_revision(found, revision, place)))
    }

    /// For a revision that another runtime keeps. Only the latest one's content is then at hand.
    fn is_at_revision(&mut self, component: &Value, revision: &str, place: &Place) -> bool {
        let number = |name: &str| name.rsplit_once("-v").and_then(|(_, number)| number.parse::<u64>().ok());
        let missing = format_args!("no revision {:?} exists", shorten(revision));
        match latest_revision(component) {
            Some(latest) if latest == revision => return true,
            Some(latest) if number(revision).zip(number(latest)).is_some_and(|(pinned, last)| pinned < last) => {
                self.problems.warn(place, "this is not the latest revision, so the instance is not checked against it");
            }
            Some(latest) => {
                let message = format_args!("{missing}; the latest is {:?}", shorten(latest));
                self.problems.add(Weight::MissingReference, NOT_FOUND, place, message);
            }
            None => {
                let message = format_args!("{missing}; the component has none yet");
                self.problems.add(Weight::MissingReference, NOT_FOUND, place, message);
            }
        }
        false
    }

    fn component(&mut self, name: &str, place: &Place) -> Result<Option<Arc<Value>>, Exhausted> {
        if check::object_name(name).is_some() {
            return Ok(None);
        }
        if !self.components.contains_key(name) {
            let found = self.homes().find_map(|(kind, namespace)| self.library.get(kind, namespace, name));
            found.iter().try_for_each(|found| self.charge_for(found))?;
            self.components.insert(name.to_owned(), found.map(Arc::new));
        }
        let found = self.components.get(name).cloned().flatten();
        if found.is_none() {
            let hint = self.near(name, |resolver| {
                resolver
                    .homes()
                    .flat_map(|(kind, namespace)| resolver.library.names(kind, namespace, MAX_HINT_NAMES))
                    .collect()
            });
            let message = format_args!("no Component or ComponentSchematic {name:?} exists{hint}");
            self.problems.add(Weight::MissingReference, NOT_FOUND, place, message);
        }
        Ok(found)
    }

    /// Where a component may be, in the order of looking.
    fn homes(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.namespaces().flat_map(|namespace| COMPONENT_KINDS.map(|kind| (kind, namespace)))
    }

    /// Two that are both written as `instanceName` are a fault of the object alone.
    fn check_instance_names(&mut self, instances: Node<'_>) {
        let mut taken = HashMap::new();
        for (index, instance) in instances.items().enumerate() {
            let Some((field, name)) = naming(instance.value) else { continue };
            let (first, first_field) = *taken.entry(name).or_insert((index, field));
            if first != index && [field, first_field] != ["instanceName"; 2] {
                let message = format_args!(
                    "spec.components[{first}] also goes by the name {:?}; give each its own instanceName",
                    shorten(name)
                );
                self.problems.fault(DUPLICATE, &Place::of(instance.field(field).path), message);
            }
        }
    }
}
