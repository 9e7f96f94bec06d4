//! What the pods of a configuration get.
//!
//! This reads what the resolver gives to the renderer, faults or not. An instance that cannot be rendered today may be
//! tomorrow without any write that is checked here, for example once a CRD is installed or a quota has room.

use std::collections::{BTreeMap, HashMap};

use machinery::budget::{Budget, Exhausted};
use machinery::field::{FieldPath, Node, Place};
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::metadata::{self, set_field};
use serde_json::{Value, json};

use super::pod_fields::{self, Naming};
use super::{Access, declared, run_time};
use crate::effects::{Change, component_named, text};
use crate::render::names;
use crate::resolve::{self, Container, Content, Declaration, Instance, Library, ResolvedConfiguration, Target};
use crate::{check, configuration};

/// The name of a trait that takes any properties, which stands in for those that are not installed.
const STAND_IN: &str = "stand-in.runtime.oam.dev";

pub type Exposure = BTreeMap<Key, Exposed>;

/// A key has the component and not the instance, so that an instance keeps what it has when it is renamed or pinned.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    component: String,
    pub access: Access,
    /// The component's namespace, since a namesake has other authors. `None` while there is no such component.
    home: Option<String>,
}

/// The entries that give the same thing to the same component. A missing component matches any of its name.
pub fn matching<'a>(exposure: &'a Exposure, key: &'a Key) -> impl Iterator<Item = &'a Exposed> {
    let from_first_home = exposure.range(Key { home: None, ..key.clone() }..);
    from_first_home
        .take_while(|(other, _)| other.component == key.component && other.access == key.access)
        .filter(|(other, _)| other.home == key.home || other.home.is_none() || key.home.is_none())
        .map(|(_, exposed)| exposed)
}

pub struct Exposed {
    pub origin: Place,
    /// Whether the configuration supplies the name. Otherwise the component has it by itself.
    pub is_configured: bool,
    /// Whether it rests on a guess at a pinned revision or a trait that does not exist yet.
    pub is_guess: bool,
}

/// `configuration` is in its storage version.
pub fn resolve_and_find(
    configuration: &Value,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Exposure, Exhausted> {
    let (resolved, _) = resolve::resolve(configuration, library, kinds, budget)?;
    find(configuration, &resolved, library, kinds, budget)
}

/// `resolved` is what `configuration` resolves to.
pub fn find(
    configuration: &Value,
    resolved: &ResolvedConfiguration,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Exposure, Exhausted> {
    let mut exposure = of_application(configuration, resolved, library, kinds, budget)?;
    let Some(completed) = with_gaps_filled(configuration, resolved) else { return Ok(exposure) };
    let namespace = metadata::text(configuration, "namespace");
    let stand_in = json!({"kind": "Trait", "metadata": {"name": STAND_IN, "namespace": namespace}});
    let library = Change { old: None, new: Some(&stand_in) }.applied_to(library);
    let (guessed, _) = resolve::resolve(&completed, &library, kinds, budget)?;
    for (key, exposed) in of_application(&completed, &guessed, &library, kinds, budget)? {
        exposure.entry(key).or_insert(Exposed { is_guess: true, ..exposed });
    }
    Ok(exposure)
}

/// The configuration as it may resolve later, or `None` if nothing is missing that could make a difference.
/// A revision that is pinned before it exists will be a copy of its component.
fn with_gaps_filled(configuration: &Value, resolved: &ResolvedConfiguration) -> Option<Value> {
    let mut completed = None;
    let instances = items(configuration, "/spec/components").iter().zip(&resolved.instances);
    for (index, (written, instance)) in instances.enumerate() {
        let lacks_revision = instance.component.is_none() && written.get("revisionName").is_some();
        let lacks_trait = !has_all_traits(instance);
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
                    set_field(short_form, "name", Some(STAND_IN.into()));
                }
            }
        }
    }
    completed
}

fn of_application(
    configuration: &Value,
    resolved: &ResolvedConfiguration,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Exposure, Exhausted> {
    let mut homes = Vec::new();
    for instance in &resolved.instances {
        homes.push(home_of(instance, configuration, library, budget)?);
    }
    let mut exposure = Exposure::new();
    let mut add = |index: usize, access: Access, origin: Place, is_configured: bool| {
        let Some((instance, home)) = resolved.instances.get(index).zip(homes.get(index)) else { return };
        let key = Key { component: instance.component_name.clone(), access, home: home.clone() };
        let exposed = Exposed { origin, is_configured, is_guess: false };
        exposure.entry(key).or_insert(exposed);
    };
    let instances = items(configuration, "/spec/components").iter().zip(&resolved.instances);
    for (index, (written, instance)) in instances.enumerate() {
        let entry = Place::of(FieldPath::from("spec.components").index(index));
        let found = in_workload(instance, budget)?;
        if let Some(component) = instance.component.as_deref().filter(|_| !found.is_empty()) {
            let own = declared::of_component(component, budget)?;
            let parameters = parameters_by_value(written, instance);
            let component_field = configuration::component_of(written).map_or("componentName", |(field, _)| field);
            let default_name = names::safe(&instance.name);
            for naming in found {
                let position = parameters.get(naming.name.as_str());
                let access = naming.access(&default_name);
                let is_configured = !own.contains_key(&naming.access(declared::ANY_INSTANCE));
                let field = match position {
                    Some(position) => FieldPath::from("parameterValues").index(*position),
                    None if is_configured && written.get("parameterValues").is_some() => "parameterValues".into(),
                    None => component_field.into(),
                };
                add(index, access, entry.at(field).within(Container::Workload).at(naming.path), is_configured);
            }
        }
        if has_all_traits(instance) {
            for (position, attached) in instance.traits.iter().enumerate() {
                for naming in in_content(&attached.content, budget)? {
                    budget.spend(position as u64)?;
                    let access = naming.access(&trait_object_name(written, instance, position));
                    let place = entry.at(FieldPath::from("traits").index(position));
                    add(index, access, place.within(Container::Trait).at(naming.path), true);
                }
            }
        }
    }
    for (index, access, origin) in run_time::accesses(configuration, resolved, kinds, budget)? {
        add(index, access, origin, true);
    }
    Ok(exposure)
}

/// The namespace of an instance's component. A pinned revision that does not exist yet will be in its component's.
fn home_of(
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

/// The name of a trait's object. Unless one is chosen, the renderer makes it
/// from the instance, the trait and the number of such traits before it.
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

/// The resolver leaves out a trait that is not installed. One with a template may later be defined without.
fn has_all_traits(instance: &Instance) -> bool {
    instance.has_all_traits
        && instance.traits.iter().all(|attached| attached.content.is_object() || !has_template(&attached.target))
}

/// The position in `parameterValues` of each parameter whose value is text.
fn parameters_by_value<'a>(written: &Value, instance: &'a Instance) -> HashMap<&'a str, usize> {
    let entries = items(written, "/parameterValues").iter().enumerate();
    let value_of = |entry: &Value| instance.parameters.known.get(text(entry, "name")?)?.as_str();
    entries.filter_map(|(position, entry)| Some((value_of(entry)?, position))).collect()
}

fn in_workload(instance: &Instance, budget: &mut Budget) -> Result<Vec<Naming>, Exhausted> {
    let Some(component) = instance.component.as_deref() else { return Ok(Vec::new()) };
    let mut found = match instance.workload.as_ref().filter(|workload| !has_template(&workload.target)) {
        Some(workload) => in_content(&workload.content, budget)?,
        None => {
            let workload = declared::workload_with(component, &instance.parameters.known, budget)?;
            pod_fields::find(Node::root(&workload), budget)?
        }
    };
    found.extend(declared::in_containers(component, budget)?);
    Ok(found)
}

fn in_content(content: &Content, budget: &mut Budget) -> Result<Vec<Naming>, Exhausted> {
    match content {
        Content::Object(object) => pod_fields::find(Node::root(object), budget),
        Content::Properties(properties) => declared::in_properties(properties, budget),
    }
}

/// The resolver adds a template's defaults to the content, but the controller never evaluates a template.
fn has_template(target: &Target) -> bool {
    target.capability.as_ref().is_some_and(|defined| matches!(defined.declaration, Declaration::Template(_)))
}
