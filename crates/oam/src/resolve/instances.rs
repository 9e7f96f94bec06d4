//! The walk through a configuration that resolves it, and the search for the component of each instance.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::budget::Exhausted;
use machinery::field::{Node, Place, Reason, shorten};
use machinery::json::items;
use machinery::metadata;
use serde_json::Value;

use super::container::Container;
use super::instance_names::{InstanceNames, runs_revision};
use super::library::COMPONENT_KINDS;
use super::problems::Severity;
use super::resolved::{Instance, ResolvedConfiguration};
use super::retention::Retention;
use super::scopes::ScopesByName;
use super::sets::Sets;
use super::values::{Parameters, Sources};
use super::workload::ComponentUse;
use super::{ENTRY_STEPS, MAX_HINT_NAMES, Resolver};
use crate::{check, configuration, history};

const RUNNING_INSTANCES_PER_STEP: u64 = 4;

/// Returns the field from which an instance has its name.
fn naming_field(instance: &Value) -> Option<&'static str> {
    let fields = ["instanceName", "componentName", "name", "revisionName"];
    fields.into_iter().find(|field| instance.get(field).is_some_and(Value::is_string))
}

fn latest_revision(component: &Value) -> Option<&str> {
    component.pointer("/status/latestRevision/name")?.as_str()
}

impl Resolver<'_> {
    /// Resolves a configuration, which is in its storage version.
    pub(super) fn configuration(&mut self, configuration: &Value) -> Result<ResolvedConfiguration, Exhausted> {
        let root = Node::root(configuration);
        let spec = root.field("spec");
        let variables = self.variables(spec.field("variables"));
        let sources = Sources { variables: &variables, parameters: &Parameters::default() };
        self.budget.spend(ENTRY_STEPS * spec.field("scopes").items().count() as u64)?;
        let scopes = self.created_scopes(spec.field("scopes"), sources)?;
        self.check_retention_mark(configuration, &Place::default());
        self.check_annotation_values(configuration);
        let names = InstanceNames::of(configuration);
        let mut instances = Vec::new();
        let mut scopes_by_name = ScopesByName::new();
        for (position, written) in spec.field("components").items().enumerate() {
            let lists = ["traits", "scopes", "applicationScopes", "dependencies", "dataInputs"];
            let entries: usize = lists.map(|list| written.field(list).items().count()).iter().sum();
            self.budget.spend(ENTRY_STEPS * (entries as u64 + 1))?;
            let mut instance = self.instance(written, names.name(position), configuration, sources)?;
            let dependencies = written.field("dependencies");
            instance.dependencies = dependencies.items().filter_map(|name| names.position(name.as_str()?)).collect();
            instance.memberships = self.memberships(written, configuration, &mut scopes_by_name)?;
            self.check_traits_have_effect(written, &instance)?;
            self.check_scopes_have_effect(written, &instance)?;
            instances.push(instance);
        }
        self.check_instance_names(spec.field("components"), &names);
        self.check_order(spec, &names);
        Ok(ResolvedConfiguration { instances, scopes, names })
    }

    fn instance(
        &mut self,
        written: Node<'_>,
        name: &str,
        configuration: &Value,
        sources: Sources<'_>,
    ) -> Result<Instance, Exhausted> {
        let (field, component_name) = configuration::component_of(written.value).unwrap_or_default();
        let place = Place::of(written.field(field).path);
        let current = self.find_component(component_name)?;
        let retention = current.as_deref().and_then(Retention::marked_on);
        let pin = written.field("revisionName").as_str();
        let pinned = match pin {
            Some(revision) => self.find_revision(revision, current.as_deref(), configuration)?,
            None => None,
        };
        self.is_component_in_set =
            pinned.is_none() && current.as_deref().is_some_and(|current| Sets::of(current).overlaps(&self.sets));
        let component = match (pinned, current, pin) {
            (Some(pinned), ..) => Some(pinned),
            (None, None, _) => {
                self.report_missing_component(component_name, &place);
                None
            }
            (None, Some(current), None) => Some(current),
            (None, Some(current), Some(revision)) => {
                self.charge_for_text(latest_revision(&current).unwrap_or_default())?;
                self.is_at_revision(&current, revision, &place).then_some(current)
            }
        };
        let given = self.named_values(written.field("parameterValues"), sources)?;
        let mut parameters = Parameters { are_open: true, ..Parameters::default() };
        let mut workload = None;
        if let Some(component) = &component {
            let is_in_set = self.is_component_in_set;
            parameters = self.mendable_if(is_in_set, |resolver| resolver.parameters(component, &given))?;
            let earlier = self.problems.len();
            let used = ComponentUse { instance: written, given: &given, parameters: &parameters };
            workload = self.workload(component, &place.within(Container::Component(component_name)), Some(used))?;
            self.problems
                .mark_mendable(earlier, |problem| is_in_set && problem.diagnostic.place.is_in_another_object());
        }
        let target = workload.as_ref().map(|workload| &workload.target);
        if let Some(target) = target {
            self.check_definition_is_followed(target, &place);
        }
        let traits = self.traits(written, target, Sources { parameters: &parameters, ..sources })?;
        Ok(Instance {
            name: name.to_owned(),
            component_name: component_name.to_owned(),
            pin: pin.map(str::to_owned),
            component,
            retention,
            parameters,
            workload,
            has_all_traits: traits.len() == written.field("traits").items().count(),
            traits,
            memberships: Vec::new(),
            dependencies: Vec::new(),
            has_data_inputs: written.field("dataInputs").items().next().is_some(),
            has_ref_name: written.value.get("refName").is_some(),
        })
    }

    /// Returns the content of a pinned revision, which outlives its component.
    ///
    /// The search ends in the namespace of the `current` component, because a revision further on belongs to
    /// the component that this one hides. Only an instance that runs that revision already may keep it.
    fn find_revision(
        &mut self,
        revision: &str,
        current: Option<&Value>,
        configuration: &Value,
    ) -> Result<Option<Arc<Value>>, Exhausted> {
        self.budget.spend(items(configuration, "/status/workloads").len() as u64 / RUNNING_INSTANCES_PER_STEP)?;
        let last = current.map(|component| metadata::text(component, "namespace"));
        let mut found = None;
        for namespace in self.namespaces() {
            found = self.library.get(history::REVISION, namespace, revision);
            if found.is_some() || (Some(namespace) == last && !runs_revision(configuration, revision)) {
                break;
            }
        }
        let Some(found) = found else { return Ok(None) };
        self.charge_for(&found)?;
        Ok(Some(Arc::new(history::component_in(found))))
    }

    /// Checks a pin to a revision that another runtime keeps. Only the latest revision's content is then available.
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
                self.problems.add(Severity::MissingReference, Reason::NotFound, place, message);
            }
            None => {
                let message = format_args!("{missing}; the component has none yet");
                self.problems.add(Severity::MissingReference, Reason::NotFound, place, message);
            }
        }
        false
    }

    fn find_component(&mut self, name: &str) -> Result<Option<Arc<Value>>, Exhausted> {
        if check::object_name(name).is_some() {
            return Ok(None);
        }
        if !self.components.contains_key(name) {
            let found =
                self.component_locations().find_map(|(kind, namespace)| self.library.get(kind, namespace, name));
            if let Some(found) = &found {
                self.charge_for(found)?;
            }
            self.components.insert(name.to_owned(), found.map(Arc::new));
        }
        Ok(self.components.get(name).cloned().flatten())
    }

    fn report_missing_component(&mut self, name: &str, place: &Place) {
        // The schema reports a name that no object can have.
        if check::object_name(name).is_some() {
            return;
        }
        let hint = self.nearest_hint(name, |resolver| {
            resolver
                .component_locations()
                .flat_map(|(kind, namespace)| resolver.library.names(kind, namespace, MAX_HINT_NAMES))
                .collect()
        });
        let message = format_args!("no Component or ComponentSchematic {name:?} exists{hint}");
        self.problems.add(Severity::MissingReference, Reason::NotFound, place, message);
    }

    /// Returns the kinds and namespaces in which a component is looked up, in order.
    fn component_locations(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.namespaces().flat_map(|namespace| COMPONENT_KINDS.map(|kind| (kind, namespace)))
    }

    /// Reports instances that have the same name. If both names are written as `instanceName`, the kind's own
    /// validation reports them instead.
    fn check_instance_names(&mut self, instances: Node<'_>, names: &InstanceNames) {
        let mut taken = HashMap::new();
        for (index, instance) in instances.items().enumerate() {
            let Some(field) = naming_field(instance.value) else { continue };
            let name = names.name(index);
            let (first, first_field) = *taken.entry(name).or_insert((index, field));
            if first != index && [field, first_field] != ["instanceName"; 2] {
                let message = format_args!(
                    "spec.components[{first}] also goes by the name {:?}; give each its own instanceName",
                    shorten(name)
                );
                self.problems.fault(Reason::Duplicate, &Place::of(instance.field(field).path), message);
            }
        }
    }
}
