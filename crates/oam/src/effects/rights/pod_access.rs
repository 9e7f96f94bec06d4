//! The Secrets, service accounts and claims that the pods of a configuration get.
//!
//! This module reads what the resolver gives to the renderer, even if it has faults. An instance that cannot be
//! rendered now may be rendered later without any write that is checked here, for example once a CRD is installed or a
//! quota has room.

use std::collections::{BTreeMap, HashMap};

use machinery::budget::{Budget, Exhausted};
use machinery::field::{FieldPath, Node, Place};
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::metadata::{self, set_field};
use serde_json::{Value, json};

use super::pod_fields::{self, NamedAsset};
use super::{Access, declared, run_time, templated};
use crate::effects::{Change, component_named, text};
use crate::render::names;
use crate::resolve::{self, Container, Content, Instance, Library, ResolvedConfiguration};
use crate::{check, configuration};

/// The name of a trait that takes any properties, which stands in for those that are not installed.
const PLACEHOLDER_TRAIT: &str = "stand-in.runtime.oam.dev";

/// Every access that the pods of one configuration get, each with its source.
pub type PodAccesses = BTreeMap<AccessKey, AccessSource>;

/// An access of one component. The key has the component and not the instance, so that an instance keeps its accesses
/// when it is renamed or pinned.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessKey {
    component: String,
    pub access: Access,
    /// The component's namespace, since a component of the same name elsewhere has other authors. It is `None` while
    /// there is no such component.
    component_namespace: Option<String>,
}

/// Returns the entries that give the same access to the same component. A component that does not exist matches any
/// component of its name.
pub fn matching<'a>(pod_access: &'a PodAccesses, key: &'a AccessKey) -> impl Iterator<Item = &'a AccessSource> {
    let from_first_match = pod_access.range(AccessKey { component_namespace: None, ..key.clone() }..);
    from_first_match
        .take_while(|(other, _)| other.component == key.component && other.access == key.access)
        .filter(|(other, _)| {
            other.component_namespace == key.component_namespace
                || other.component_namespace.is_none()
                || key.component_namespace.is_none()
        })
        .map(|(_, access_source)| access_source)
}

/// Where an access comes from.
pub struct AccessSource {
    pub origin: Place,
    /// Whether the configuration supplies the name. Otherwise the component has it by itself.
    pub is_configured: bool,
    /// Whether the access depends on a guess at a pinned revision or a trait that does not exist yet.
    pub is_guess: bool,
}

/// Resolves a configuration, which is in its storage version, and finds the accesses of its pods.
pub fn resolve_and_find(
    configuration: &Value,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<PodAccesses, Exhausted> {
    let (resolved, _) = resolve::resolve(configuration, library, kinds, budget)?;
    find(configuration, &resolved, library, kinds, budget)
}

/// Finds the accesses of a configuration's pods. `resolved` is what `configuration` resolves to.
pub fn find(
    configuration: &Value,
    resolved: &ResolvedConfiguration,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<PodAccesses, Exhausted> {
    let mut pod_access = of_resolved(configuration, resolved, library, kinds, budget)?;
    let Some(completed) = with_gaps_filled(configuration, resolved) else { return Ok(pod_access) };
    let namespace = metadata::text(configuration, "namespace");
    let placeholder_trait = json!({"kind": "Trait", "metadata": {"name": PLACEHOLDER_TRAIT, "namespace": namespace}});
    let library = Change { old: None, new: Some(&placeholder_trait) }.applied_to(library);
    let (guessed, _) = resolve::resolve(&completed, &library, kinds, budget)?;
    for (key, access_source) in of_resolved(&completed, &guessed, &library, kinds, budget)? {
        pod_access.entry(key).or_insert(AccessSource { is_guess: true, ..access_source });
    }
    Ok(pod_access)
}

/// Returns the configuration as it may resolve later, or `None` if nothing is missing that could make a difference. A
/// revision that is pinned before it exists will be a copy of its component.
fn with_gaps_filled(configuration: &Value, resolved: &ResolvedConfiguration) -> Option<Value> {
    let mut completed = None;
    let instances = items(configuration, "/spec/components").iter().zip(&resolved.instances);
    for (index, (written, instance)) in instances.enumerate() {
        let lacks_revision = instance.component.is_none() && written.get("revisionName").is_some();
        let lacks_trait = !instance.has_all_traits;
        if !lacks_revision && !lacks_trait {
            continue;
        }
        let copy = completed.get_or_insert_with(|| configuration.clone());
        let entry = copy.pointer_mut(&format!("/spec/components/{index}"))?;
        if lacks_revision {
            set_field(entry, "revisionName", None);
            set_field(entry, "componentName", Some(instance.component_name.as_str().into()));
            set_field(entry, "instanceName", Some(instance.name.as_str().into()));
        }
        if lacks_trait {
            let attached = entry.get_mut("traits").and_then(Value::as_array_mut).into_iter().flatten();
            for short_form in attached.filter_map(|attached| attached.get_mut("trait")) {
                if !check::has_type_meta(Node::root(short_form)) {
                    set_field(short_form, "name", Some(PLACEHOLDER_TRAIT.into()));
                }
            }
        }
    }
    completed
}

fn of_resolved(
    configuration: &Value,
    resolved: &ResolvedConfiguration,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<PodAccesses, Exhausted> {
    let mut component_namespaces = Vec::new();
    for instance in &resolved.instances {
        component_namespaces.push(component_namespace_of(instance, configuration, library, budget)?);
    }
    let mut pod_access = PodAccesses::new();
    let mut add = |index: usize, access: Access, origin: Place, is_configured: bool| {
        let Some((instance, component_namespace)) = resolved.instances.get(index).zip(component_namespaces.get(index))
        else {
            return;
        };
        let key = AccessKey {
            component: instance.component_name.clone(),
            access,
            component_namespace: component_namespace.clone(),
        };
        let access_source = AccessSource { origin, is_configured, is_guess: false };
        pod_access.entry(key).or_insert(access_source);
    };
    let instances = items(configuration, "/spec/components").iter().zip(&resolved.instances);
    for (index, (written, instance)) in instances.enumerate() {
        let entry = Place::of(FieldPath::from("spec.components").index(index));
        let found = in_workload(instance, budget)?;
        if !found.is_empty()
            && let Some(component) = instance.component.as_deref()
        {
            let own = declared::of_component(component, budget)?;
            let parameters = parameters_by_value(written, instance);
            let component_field = configuration::component_of(written).map_or("componentName", |(field, _)| field);
            let default_name = names::safe(&instance.name);
            for named_asset in found {
                let position = parameters.get(named_asset.name.as_str());
                let access = named_asset.access(&default_name);
                let is_configured = !own.contains_key(&named_asset.access(declared::ANY_INSTANCE));
                let field = match position {
                    Some(position) => FieldPath::from("parameterValues").index(*position),
                    None if is_configured && written.get("parameterValues").is_some() => "parameterValues".into(),
                    None => component_field.into(),
                };
                add(index, access, entry.at(field).within(Container::Workload).at(named_asset.path), is_configured);
            }
        }
        if instance.has_all_traits {
            for (position, attached) in instance.traits.iter().enumerate() {
                for named_asset in in_content(&attached.content, budget)? {
                    budget.spend(position as u64)?;
                    let access = named_asset.access(&trait_object_name(written, instance, position));
                    let place = entry.at(FieldPath::from("traits").index(position));
                    add(index, access, place.within(Container::Trait).at(named_asset.path), true);
                }
            }
        }
    }
    for index in 0..resolved.instances.len() {
        for found in templated::accesses(configuration, (resolved, index), library, kinds, budget)? {
            let entry = FieldPath::from("spec.components").index(index);
            let maker = match found.attached {
                Some(position) => Place::of(entry.field("traits").index(position)),
                None => Place::of(entry),
            };
            let origin = match &found.field {
                Some((object, path)) => maker.within(Container::Object(&object.to_string())).at(path.clone()),
                None => maker,
            };
            add(index, found.access, origin, found.is_configured);
        }
    }
    for (index, access, origin) in run_time::accesses(configuration, resolved, kinds, budget)? {
        add(index, access, origin, true);
    }
    Ok(pod_access)
}

/// Returns the namespace of an instance's component. A pinned revision that does not exist yet will be in the namespace
/// of its component.
fn component_namespace_of(
    instance: &Instance,
    configuration: &Value,
    library: &dyn Library,
    budget: &mut Budget,
) -> Result<Option<String>, Exhausted> {
    let namespace_of = |object: &Value| metadata::text(object, "namespace").to_owned();
    if let Some(component) = instance.component.as_deref() {
        return Ok(Some(namespace_of(component)));
    }
    let namespace = metadata::text(configuration, "namespace");
    let Some(component) = component_named(&instance.component_name, namespace, library) else { return Ok(None) };
    declared::charge_for(&component, budget)?;
    Ok(Some(namespace_of(&component)))
}

/// Returns the name of a trait's object. Unless the user chooses one, the renderer makes it from the instance, the
/// trait and the number of such traits before it.
fn trait_object_name(written: &Value, instance: &Instance, position: usize) -> String {
    let chosen = written.pointer(&format!("/traits/{position}/trait/metadata/name")).and_then(Value::as_str);
    if let Some(chosen) = chosen.filter(|name| !name.is_empty()) {
        return chosen.to_owned();
    }
    let name = instance.traits.get(position).map_or("", resolve::Trait::name);
    let repeats = instance.traits.iter().take(position).filter(|earlier| earlier.name() == name).count();
    let suffix = if repeats == 0 { String::new() } else { format!("-{}", repeats + 1) };
    names::safe(&format!("{}-{}{suffix}", instance.name, name.to_ascii_lowercase()))
}

/// Maps each string value in `parameterValues` to the position of its entry.
fn parameters_by_value<'a>(written: &Value, instance: &'a Instance) -> HashMap<&'a str, usize> {
    let entries = items(written, "/parameterValues").iter().enumerate();
    let value_of = |entry: &Value| instance.parameters.known.get(text(entry, "name")?)?.as_str();
    entries.filter_map(|(position, entry)| Some((value_of(entry)?, position))).collect()
}

fn in_workload(instance: &Instance, budget: &mut Budget) -> Result<Vec<NamedAsset>, Exhausted> {
    let Some(component) = instance.component.as_deref() else { return Ok(Vec::new()) };
    let mut found = match &instance.workload {
        Some(workload) => in_content(&workload.content, budget)?,
        None => {
            let workload = declared::workload_with(component, &instance.parameters.known, budget)?;
            pod_fields::find(Node::root(&workload), budget)?
        }
    };
    found.extend(declared::in_containers(component, budget)?);
    Ok(found)
}

fn in_content(content: &Content, budget: &mut Budget) -> Result<Vec<NamedAsset>, Exhausted> {
    match content {
        Content::Object(object) => pod_fields::find(Node::root(object), budget),
        Content::Properties(properties) => declared::in_properties(properties, budget),
    }
}
