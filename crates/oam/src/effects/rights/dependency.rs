//! What the write of a component, a revision or a definition shows by itself, before any configuration is resolved.

use machinery::budget::{Budget, Exhausted};
use machinery::field::{FieldPath, Place};
use machinery::json::items;
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::{Value, json};

use super::{Accesses, Asset, Name, declared, templated};
use crate::configuration;
use crate::effects::{Change, hides_another_component, lookup_order, text};
use crate::history::{self, REVISION};
use crate::resolve::{self, CONFIGURATION, Capability, Declaration, DefinitionKind, Library, Role, mentions};

/// The name of a configuration and an instance that do not exist, with which a component is rendered by itself.
const STAND_IN: &str = "any-instance";
/// The fields of a component that decide where a configuration's values go, and which definition adds defaults.
const VALUE_ROUTING_FIELDS: [&str; 7] = [
    "/spec/parameters",
    "/spec/workloadSettings",
    "/spec/workloadType",
    "/spec/workload/type",
    "/spec/workload/apiVersion",
    "/spec/workload/kind",
    "/spec/workload/metadata/labels",
];

/// What the write of a component, a revision or a definition changes for pods.
#[derive(Default)]
pub struct Dependency {
    /// The accesses that the written object gives to pods by itself.
    pub accesses: Accesses,
    /// The accesses that the object gave before this write.
    pub earlier: Accesses,
    /// Whether the pods of its users may gain anything beyond `accesses`.
    pub redirects_values: bool,
    /// Whether the write of a definition may change what the templates of its users make.
    pub affects_templates: bool,
    /// Whether a value that is being written to a configuration at this moment could come to name something.
    pub can_race: bool,
}

impl Dependency {
    /// Examines a write. The result is empty for a kind that configurations do not depend on.
    pub fn read(
        change: Change<'_>,
        library: &dyn Library,
        kinds: &dyn Kinds,
        budget: &mut Budget,
    ) -> Result<Self, Exhausted> {
        let role = DefinitionKind::from_name(change.kind()).map(DefinitionKind::role);
        match (change.new, role) {
            (_, Some(role)) => Self::of_definition(change, role, library, budget),
            (Some(new), _) if change.kind() == REVISION => Self::of_revision(change.old, new, library, budget),
            (Some(new), _) if change.is_of_component() => {
                let mut component = Self::of_component(change.old, new, budget)?;
                component.accesses.extend(through_template(new, library, kinds, budget)?);
                if let Some(old) = change.old {
                    component.earlier.extend(through_template(old, library, kinds, budget)?);
                }
                component.can_race |= templated::may_be_template(new);
                Ok(component)
            }
            (None, _) if change.is_of_component() => {
                let uncovers = hides_another_component(change.subject(), library);
                Ok(Dependency { redirects_values: uncovers, can_race: uncovers, ..Self::default() })
            }
            _ => Ok(Self::default()),
        }
    }

    fn of_component(old: Option<&Value>, new: &Value, budget: &mut Budget) -> Result<Self, Exhausted> {
        let accesses = declared::of_component(new, budget)?;
        let has_naming_parameter = !declared::naming_parameters(new).is_empty();
        let changes_value_routing = old.is_none_or(|old| {
            VALUE_ROUTING_FIELDS.iter().any(|field| old.pointer(field) != new.pointer(field))
                || declared::differ_along_parameter_paths(old, new)
        });
        // The names of a template's claims depend on the instance.
        let has_claim_template = accesses.keys().any(|access| access.asset == Asset::TemplateClaims);
        Ok(Dependency {
            accesses,
            earlier: old.map(|old| declared::of_component(old, budget)).transpose()?.unwrap_or_default(),
            redirects_values: changes_value_routing || has_naming_parameter || has_claim_template,
            can_race: changes_value_routing && has_naming_parameter,
            affects_templates: false,
        })
    }

    /// Examines the write of a revision. A revision needs no right to what its component has already, so that the
    /// controller can copy any component.
    fn of_revision(
        old: Option<&Value>,
        new: &Value,
        library: &dyn Library,
        budget: &mut Budget,
    ) -> Result<Self, Exhausted> {
        let held = history::component_in(new.clone());
        let mut revision = Dependency { redirects_values: true, ..Self::default() };
        revision.accesses = declared::of_component(&held, budget)?;
        if revision.accesses.is_empty() {
            return Ok(revision);
        }
        for origin in revision.accesses.values_mut() {
            if let Some(in_spec) = origin.field.strip_prefix("spec") {
                origin.field = FieldPath::from("spec.content").join(in_spec);
            }
        }
        let component = library.get(kind_of(&held), metadata::text(new, "namespace"), pinned_component(new));
        for earlier in component.into_iter().chain(old.cloned().map(history::component_in)) {
            revision.earlier.extend(declared::of_component(&earlier, budget)?);
        }
        Ok(revision)
    }

    fn of_definition(
        change: Change<'_>,
        role: Role,
        library: &dyn Library,
        budget: &mut Budget,
    ) -> Result<Self, Exhausted> {
        let old = change.old.and_then(Capability::read);
        let new = change.new.and_then(Capability::read);
        let mut definition = Dependency::default();
        if let Some(old) = &old {
            definition.earlier = declared::of_definition(old, budget)?;
        }
        if let Some(new) = &new {
            definition.accesses = declared::of_definition(new, budget)?;
        }
        let versions = || old.iter().chain(&new).filter(|version| version.is_for_configurations());
        let has_template = versions().any(|version| version.template().is_some());
        // Templates see the defaults of a workload type. They also wait for every definition of their instance.
        let has_defaults =
            |version: &Capability| matches!(version.declaration, Declaration::Schema(_) | Declaration::Parameters(_));
        let gives_defaults = role == Role::Workload && versions().any(has_defaults);
        let comes_or_goes = role != Role::Scope && versions().count() == 1;
        definition.affects_templates = has_template || gives_defaults || comes_or_goes;
        definition.can_race = has_template;
        if old.zip(new).is_some_and(|(old, new)| old.type_name == new.type_name && old.resource == new.resource) {
            return Ok(definition);
        }
        // A definition that is deleted, or changes its kind, can leave its users with the defaults of another.
        for namespace in lookup_order(change.namespace(), library) {
            for other in library.definitions(namespace).all().iter().filter(|other| other.role == role) {
                definition.redirects_values |= !declared::of_definition(other, budget)?.is_empty();
            }
        }
        Ok(definition)
    }
}

/// Finds the assets that the template of a component's workload type names by the component's own values.
fn through_template(
    component: &Value,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Accesses, Exhausted> {
    let mut accesses = Accesses::new();
    if !templated::may_be_template(component) {
        return Ok(accesses);
    }
    let instance = json!({"componentName": metadata::text(component, "name"), "instanceName": STAND_IN});
    let user = json!({
        "kind": CONFIGURATION,
        "metadata": {"name": STAND_IN, "namespace": metadata::text(component, "namespace")},
        "spec": {"components": [instance]},
    });
    let library = Change { old: None, new: Some(component) }.applied_to(library);
    let (resolved, _) = resolve::resolve(&user, &library, kinds, budget)?;
    for found in templated::accesses(&user, (&resolved, 0), &library, kinds, budget)? {
        // A name that depends on the instance is checked with each configuration.
        if matches!(&found.access.name, Name::Known(name) if !name.contains(STAND_IN)) {
            accesses.insert(found.access, Place::of("spec"));
        }
    }
    Ok(accesses)
}

/// Returns the configurations whose pods the write may change.
pub fn users<'a>(
    change: Change<'a>,
    library: &'a dyn Library,
    kinds: &dyn Kinds,
) -> Box<dyn Iterator<Item = Value> + 'a> {
    if change.kind() != REVISION {
        return Box::new(change.users(library, kinds));
    }
    let component = mentions::component(pinned_component(change.subject()));
    let users = library.mentioning(CONFIGURATION, mentions::reach(change.namespace(), library), &component);
    let is_pin = move |instance: &Value| text(instance, "revisionName") == Some(change.name());
    Box::new(users.filter(move |user| items(user, "/spec/components").iter().any(is_pin)))
}

/// Returns the component that a configuration means when it pins this revision, whatever the revision itself says.
fn pinned_component(revision: &Value) -> &str {
    configuration::component_of_revision(metadata::text(revision, "name"))
}
