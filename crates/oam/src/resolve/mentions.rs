//! The names that an object refers to, by which a [`Library`] finds what uses a thing.

use std::collections::{BTreeSet, HashSet};

use machinery::decode::WantedFields;
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::capability::{Capability, Type, stem};
use super::excerpt::{Excerpt, Text, excerpt};
use super::library::{COMPONENT_KINDS, CONFIGURATION, Library, SCHEMATIC};
use super::role::Role;
use super::target::{TRAIT_TYPE_LABEL, WORKLOAD_TYPE_LABEL};
use super::vela::{APPLICATION, without_revision};
use crate::component_of_revision;

/// Returns the mention of a component by its name.
pub fn component(name: &str) -> String {
    format!("component {name}")
}

/// Returns the mention by which a configuration says that it creates a scope of this name.
pub(super) fn created_scope(name: &str) -> String {
    format!("scope {name}")
}

/// Returns the entry of [`object_names`] for one name.
pub fn object_name(name: &str) -> String {
    format!("object {name}")
}

fn named(role: Role, name: &str) -> String {
    format!("{role} named {name}")
}

fn like(role: Role, stem: &str) -> String {
    format!("{role} like {stem}")
}

excerpt! {
    struct Object {
        kind: Text<'a> = "kind",
        spec: Spec<'a> = "spec",
        status: Status<'a> = "status",
    }

    struct Spec {
        workload: Embedded<'a> = "workload",
        workload_type: Text<'a> = "workloadType",
        scopes: Vec<Embedded<'a>> = "scopes",
        components: Vec<Instance<'a>> = "components",
        policies: Vec<Typed<'a>> = "policies",
        workflow: Workflow<'a> = "workflow",
    }

    struct Instance {
        component_name: Text<'a> = "componentName",
        instance_name: Text<'a> = "instanceName",
        name: Text<'a> = "name",
        revision_name: Text<'a> = "revisionName",
        type_name: Text<'a> = "type",
        traits: Vec<TraitEntry<'a>> = "traits",
        scopes: Vec<ScopeEntry<'a>> = "scopes",
    }

    struct TraitEntry {
        embedded: Embedded<'a> = "trait",
        type_name: Text<'a> = "type",
    }

    struct ScopeEntry {
        reference: Embedded<'a> = "scopeRef",
    }

    struct Embedded {
        api_version: Text<'a> = "apiVersion",
        kind: Text<'a> = "kind",
        name: Text<'a> = "name",
        type_name: Text<'a> = "type",
        metadata: Metadata<'a> = "metadata",
    }

    struct Metadata {
        name: Text<'a> = "name",
        labels: Labels<'a> = "labels",
    }

    struct Labels {
        trait_type: Text<'a> = TRAIT_TYPE_LABEL,
        workload_type: Text<'a> = WORKLOAD_TYPE_LABEL,
    }

    struct Workflow {
        steps: Vec<WorkflowStep<'a>> = "steps",
    }

    struct WorkflowStep {
        type_name: Text<'a> = "type",
        sub_steps: Vec<Typed<'a>> = "subSteps",
    }

    struct Typed {
        type_name: Text<'a> = "type",
    }

    struct Status {
        objects: Vec<Named<'a>> = "objects",
    }

    struct Named {
        name: Text<'a> = "name",
    }
}

/// The fields that [`mentions`] and [`object_names`] read. The store decodes only these to index an object.
pub const MENTIONING_FIELDS: WantedFields = Object::WANTED;

impl<'a> Instance<'a> {
    fn component(&self) -> Text<'a> {
        self.component_name.or(self.name).or(self.revision_name.map(component_of_revision))
    }
}

/// Returns the mentions of a configuration in its storage version, a component or an Application. Other kinds have
/// none.
pub fn mentions(object: &Value) -> BTreeSet<String> {
    let Object { kind, spec, .. } = Object::read(object);
    let mut found = BTreeSet::new();
    match kind.unwrap_or_default() {
        "Component" => found.extend(of_embedded(Role::Workload, &spec.workload)),
        SCHEMATIC => found.extend(of_type(Role::Workload, spec.workload_type)),
        APPLICATION => found = of_application(&spec),
        CONFIGURATION => {
            for scope in &spec.scopes {
                found.extend(scope.name.map(created_scope));
                found.extend(of_type(Role::Scope, scope.type_name));
            }
            for instance in &spec.components {
                found.extend(instance.component().map(component));
                for entry in &instance.traits {
                    found.extend(of_embedded(Role::Trait, &entry.embedded));
                }
                for entry in &instance.scopes {
                    found.extend(of_embedded(Role::Scope, &entry.reference));
                }
            }
        }
        _ => {}
    }
    found
}

/// Returns the names that a configuration or a Component gives to rendered objects, as far as its own fields show them.
/// An index of these finds the few configurations that may render an object, without rendering the others.
pub fn object_names(object: &Value) -> BTreeSet<String> {
    let Object { kind, spec, status } = Object::read(object);
    let mut names = Vec::new();
    match kind.unwrap_or_default() {
        "Component" => names.extend(spec.workload.metadata.name),
        CONFIGURATION => {
            for instance in &spec.components {
                if let Some(name) = instance.instance_name {
                    names.push(name);
                } else {
                    names.extend(instance.component());
                    names.extend(instance.revision_name);
                }
                names.extend(instance.traits.iter().filter_map(|entry| entry.embedded.metadata.name));
            }
            names.extend(status.objects.iter().filter_map(|listed| listed.name));
        }
        _ => {}
    }
    names.into_iter().map(object_name).collect()
}

fn of_application(spec: &Spec<'_>) -> BTreeSet<String> {
    let mut types = Vec::new();
    for component in &spec.components {
        types.push((Role::Workload, component.type_name));
        types.extend(component.traits.iter().map(|entry| (Role::Trait, entry.type_name)));
    }
    types.extend(spec.policies.iter().map(|policy| (Role::Policy, policy.type_name)));
    for step in &spec.workflow.steps {
        types.push((Role::Step, step.type_name));
        types.extend(step.sub_steps.iter().map(|inner| (Role::Step, inner.type_name)));
    }
    types.into_iter().map(|(role, type_name)| named(role, without_revision(type_name.unwrap_or_default()))).collect()
}

fn of_type(role: Role, type_name: Text<'_>) -> Option<String> {
    let parsed = Type::parse(type_name?)?;
    Some(like(role, &stem(&parsed.kind, &parsed.group)))
}

fn of_embedded(role: Role, object: &Embedded<'_>) -> Vec<String> {
    let (short_form, label) = match role {
        Role::Trait => (object.name, object.metadata.labels.trait_type),
        _ => (object.type_name, object.metadata.labels.workload_type),
    };
    let Some((api_version, kind)) = object.api_version.zip(object.kind) else {
        return Vec::from_iter(short_form.map(|name| named(role, name)));
    };
    let mut found = Vec::from_iter(label.map(|name| named(role, name)));
    found.push(like(role, &stem(kind, &Type::of_kind(api_version, kind).group)));
    found
}

/// Returns the namespace from which an object in `namespace` can be referred to. For a platform namespace it returns
/// `None`, which means every namespace.
pub fn reach<'a>(namespace: &'a str, library: &dyn Library) -> Option<&'a str> {
    let is_platform = library.platform_namespaces().iter().any(|platform| platform == namespace);
    if is_platform { None } else { Some(namespace) }
}

/// Returns every configuration and Application that may use the capability, each once.
pub(super) fn possible_users<'a>(
    capability: &Capability,
    namespace: Option<&'a str>,
    library: &'a dyn Library,
    kinds: &dyn Kinds,
) -> Box<dyn Iterator<Item = Value> + 'a> {
    let configurations = possible_configurations(capability, namespace, library, kinds);
    let applications = (!capability.is_older_kind())
        .then(|| library.mentioning(APPLICATION, namespace, &named(capability.role, &capability.name)));
    Box::new(configurations.chain(applications.into_iter().flatten()))
}

/// Returns every configuration that may use the capability, each once.
pub fn possible_configurations<'a>(
    capability: &Capability,
    namespace: Option<&'a str>,
    library: &'a dyn Library,
    kinds: &dyn Kinds,
) -> Box<dyn Iterator<Item = Value> + 'a> {
    if !capability.is_for_configurations() {
        return Box::new(std::iter::empty());
    }
    let served = capability.served(kinds).ok().flatten().map(|served| stem(&served.kind, served.group()));
    let stems = capability.stems().into_iter().chain(served).map(|stem| like(capability.role, &stem));
    let wanted: BTreeSet<String> = stems.chain([named(capability.role, &capability.name)]).collect();
    if capability.role != Role::Workload {
        return distinct(wanted.into_iter().flat_map(move |each| library.mentioning(CONFIGURATION, namespace, &each)));
    }
    let mut namespaces = vec![namespace];
    if let Some(own) = namespace {
        let platforms = library.platform_namespaces().iter().filter(|platform| *platform != own);
        namespaces.extend(platforms.map(|platform| Some(platform.as_str())));
    }
    let queries: Vec<_> = namespaces
        .into_iter()
        .flat_map(|searched| COMPONENT_KINDS.map(|kind| (kind, searched)))
        .flat_map(|(kind, searched)| wanted.iter().map(move |mention| (kind, searched, mention.clone())))
        .collect();
    let components =
        queries.into_iter().flat_map(|(kind, searched, mention)| library.mentioning(kind, searched, &mention));
    distinct(components.flat_map(move |found| {
        let within = namespace.or(reach(metadata::text(&found, "namespace"), library));
        library.mentioning(CONFIGURATION, within, &component(metadata::text(&found, "name")))
    }))
}

/// Leaves out the objects that have appeared earlier.
pub(super) fn distinct<'a>(objects: impl Iterator<Item = Value> + 'a) -> Box<dyn Iterator<Item = Value> + 'a> {
    let mut seen = HashSet::new();
    let object_key = |object: &Value| {
        [kind_of(object), metadata::text(object, "namespace"), metadata::text(object, "name")].map(str::to_owned)
    };
    Box::new(objects.filter(move |object| seen.insert(object_key(object))))
}
