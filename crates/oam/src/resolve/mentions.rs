//! The names that an object refers to, by which a [`Library`] finds what uses a thing.

use std::collections::{BTreeSet, HashSet};

use machinery::decode::Wanted;
use machinery::field::Node;
use machinery::json::items;
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::capability::{Capability, Role, Type, stem};
use super::library::{COMPONENT_KINDS, CONFIGURATION, Library, SCHEMATIC};
use super::target::named_definition;
use super::vela::{APPLICATION, entries};
use crate::configuration;

pub fn component(name: &str) -> String {
    format!("component {name}")
}

pub(super) fn created_scope(name: &str) -> String {
    format!("scope {name}")
}

/// The entry of [`object_names`] for one name.
pub fn object_name(name: &str) -> String {
    format!("object {name}")
}

fn named(role: Role, name: &str) -> String {
    format!("{role} named {name}")
}

fn like(role: Role, stem: &str) -> String {
    format!("{role} like {stem}")
}

const TEXT: Wanted = Wanted::TEXT;
const LABELS: Wanted = Wanted(&[("trait.oam.dev/type", TEXT), ("workload.oam.dev/type", TEXT)]);
const EMBEDDED: Wanted = Wanted(&[
    ("apiVersion", TEXT),
    ("kind", TEXT),
    ("name", TEXT),
    ("type", TEXT),
    ("metadata", Wanted(&[("labels", LABELS), ("name", TEXT)])),
]);
const INSTANCE: Wanted = Wanted(&[
    ("componentName", TEXT),
    ("instanceName", TEXT),
    ("name", TEXT),
    ("revisionName", TEXT),
    ("type", TEXT),
    ("traits", Wanted(&[("trait", EMBEDDED), ("type", TEXT)])),
    ("scopes", Wanted(&[("scopeRef", EMBEDDED)])),
]);
const TYPED: Wanted = Wanted(&[("type", TEXT)]);
const WORKFLOW: Wanted = Wanted(&[("steps", Wanted(&[("type", TEXT), ("subSteps", TYPED)]))]);
const SPEC: Wanted = Wanted(&[
    ("workload", EMBEDDED),
    ("workloadType", TEXT),
    ("scopes", EMBEDDED),
    ("components", INSTANCE),
    ("policies", TYPED),
    ("workflow", WORKFLOW),
]);
const STATUS: Wanted = Wanted(&[("objects", Wanted(&[("name", TEXT)]))]);
/// All that [`mentions`] and [`object_names`] read.
pub const MENTIONING_FIELDS: Wanted = Wanted(&[("kind", TEXT), ("spec", SPEC), ("status", STATUS)]);

/// Of a configuration in its storage version, a component or an Application. Other kinds have none.
pub fn mentions(object: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let root = Node::root(object);
    let spec = root.field("spec");
    match kind_of(object) {
        "Component" => found.extend(of_embedded(Role::Workload, spec.field("workload"), "type")),
        SCHEMATIC => found.extend(of_type(Role::Workload, spec.field("workloadType"))),
        APPLICATION => found.extend(entries(object).iter().map(|entry| named(entry.role, entry.definition_name()))),
        CONFIGURATION => {
            for scope in spec.field("scopes").items() {
                found.extend(scope.field("name").as_str().map(created_scope));
                found.extend(of_type(Role::Scope, scope.field("type")));
            }
            for instance in spec.field("components").items() {
                found.extend(configuration::component_of(instance.value).map(|(_, name)| component(name)));
                for entry in instance.field("traits").items() {
                    found.extend(of_embedded(Role::Trait, entry.field("trait"), "name"));
                }
                for entry in instance.field("scopes").items() {
                    found.extend(of_embedded(Role::Scope, entry.field("scopeRef"), "type"));
                }
            }
        }
        _ => {}
    }
    found
}

/// The names that a configuration or a Component gives to rendered objects, as far as it shows them by itself.
/// An index of these finds the few configurations that may render an object, without rendering the others.
pub fn object_names(object: &Value) -> BTreeSet<String> {
    let mut names = Vec::new();
    match kind_of(object) {
        "Component" => names.extend(object.pointer("/spec/workload/metadata/name").and_then(Value::as_str)),
        CONFIGURATION => {
            for instance in items(object, "/spec/components") {
                let text = |field: &str| instance.get(field).and_then(Value::as_str);
                if let Some(name) = text("instanceName") {
                    names.push(name);
                } else {
                    names.extend(configuration::component_of(instance).map(|(_, name)| name));
                    names.extend(text("revisionName"));
                }
                let traits = items(instance, "/traits").iter();
                names.extend(traits.filter_map(|entry| entry.pointer("/trait/metadata/name")?.as_str()));
            }
            names.extend(items(object, "/status/objects").iter().filter_map(|listed| listed.get("name")?.as_str()));
        }
        _ => {}
    }
    names.into_iter().map(object_name).collect()
}

fn of_type(role: Role, type_name: Node<'_>) -> Option<String> {
    let parsed = Type::parse(type_name.as_str()?)?;
    Some(like(role, &stem(&parsed.kind, &parsed.group)))
}

fn of_embedded(role: Role, object: Node<'_>, short_form: &str) -> Vec<String> {
    let Some((api_version, kind)) = object.field("apiVersion").as_str().zip(object.field("kind").as_str()) else {
        return Vec::from_iter(object.field(short_form).as_str().map(|name| named(role, name)));
    };
    let by_label = named_definition(role, object.value).map(|name| named(role, name));
    by_label.into_iter().chain([like(role, &stem(kind, &Type::of_kind(api_version, kind).group))]).collect()
}

/// Where an object in `namespace` can be referred to from: there, or everywhere.
pub fn reach<'a>(namespace: &'a str, library: &dyn Library) -> Option<&'a str> {
    Some(namespace).filter(|_| !library.platform_namespaces().iter().any(|platform| platform == namespace))
}

/// Every configuration and Application that may use the capability, each once.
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

/// The same without Applications.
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
    let mut homes = vec![namespace];
    if let Some(own) = namespace {
        let platforms = library.platform_namespaces().iter().filter(|platform| *platform != own);
        homes.extend(platforms.map(|platform| Some(platform.as_str())));
    }
    let questions: Vec<_> = homes
        .into_iter()
        .flat_map(|home| COMPONENT_KINDS.map(|kind| (kind, home)))
        .flat_map(|(kind, home)| wanted.iter().map(move |mention| (kind, home, mention.clone())))
        .collect();
    let components = questions.into_iter().flat_map(|(kind, home, mention)| library.mentioning(kind, home, &mention));
    distinct(components.flat_map(move |found| {
        let within = namespace.or(reach(metadata::text(&found, "namespace"), library));
        library.mentioning(CONFIGURATION, within, &component(metadata::text(&found, "name")))
    }))
}

pub(super) fn distinct<'a>(objects: impl Iterator<Item = Value> + 'a) -> Box<dyn Iterator<Item = Value> + 'a> {
    let mut seen = HashSet::new();
    let identity = |object: &Value| {
        [kind_of(object), metadata::text(object, "namespace"), metadata::text(object, "name")].map(str::to_owned)
    };
    Box::new(objects.filter(move |object| seen.insert(identity(object))))
}
