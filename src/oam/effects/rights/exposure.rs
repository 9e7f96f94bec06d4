//! What the pods of a configuration get.
//!
//! This reads what the resolver gives to the renderer, faults or not. An instance that cannot be rendered today may be
//! tomorrow without any write that is checked here, for example once a CRD is installed or a quota has room.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::pod_fields::{self, Naming};
use super::{Access, Origin, declared, run_time};
use crate::machinery::field::Node;
use crate::machinery::json_schema::{Budget, Exhausted};
use crate::machinery::kinds::Kinds;
use crate::machinery::metadata::{self, set_field};
use crate::oam::columns::items;
use crate::oam::effects::{Change, text};
use crate::oam::resolve::{self, Application, Declaration, Instance, Library, SCHEMATIC, Target, kind_of};
use crate::oam::{check, configuration};

/// The name of a trait that takes any properties, which stands in for those that are not installed.
const STAND_IN: &str = "stand-in.runtime.oam.dev";

/// By the name of the component, so that an instance keeps what it has when it is renamed or pinned.
pub type Exposure = BTreeMap<(String, Access), Exposed>;

pub struct Exposed {
    pub origin: Origin,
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
    let (application, _) = resolve::resolve(configuration, library, kinds, budget)?;
    find(configuration, &application, library, kinds, budget)
}

/// `application` is what `configuration` resolves to.
pub fn find(
    configuration: &Value,
    application: &Application,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Exposure, Exhausted> {
    let mut exposure = of_application(configuration, application, budget)?;
    let Some(completed) = with_gaps_filled(configuration, application) else { return Ok(exposure) };
    let namespace = metadata::text(configuration, "namespace");
    let stand_in = json!({"kind": "Trait", "metadata": {"name": STAND_IN, "namespace": namespace}});
    let library = Change { old: None, new: Some(&stand_in) }.applied_to(library);
    let (guessed, _) = resolve::resolve(&completed, &library, kinds, budget)?;
    for (key, exposed) in of_application(&completed, &guessed, budget)? {
        exposure.entry(key).or_insert(Exposed { is_guess: true, ..exposed });
    }
    Ok(exposure)
}

/// The configuration as it may resolve later, or `None` if nothing is missing that could make a difference.
/// A revision that is pinned before it exists will be a copy of its component.
fn with_gaps_filled(configuration: &Value, application: &Application) -> Option<Value> {
    let mut completed = None;
    let instances = items(configuration, "/spec/components").iter().zip(&application.instances);
    for (index, (written, instance)) in instances.enumerate() {
        let lacks_revision = instance.component.is_none() && written.get("revisionName").is_some();
        let lacks_trait = !has_all_traits(written, instance);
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
    application: &Application,
    budget: &mut Budget,
) -> Result<Exposure, Exhausted> {
    let mut exposure = Exposure::new();
    let mut add = |instance: &Instance, access: Access, origin: Origin, is_configured: bool| {
        let exposed = Exposed { origin, is_configured, is_guess: false };
        exposure.entry((instance.component_name.clone(), access)).or_insert(exposed);
    };
    let instances = items(configuration, "/spec/components").iter().zip(&application.instances);
    for (index, (written, instance)) in instances.enumerate() {
        let found = in_workload(instance, budget)?;
        if let Some(component) = instance.component.as_deref().filter(|_| !found.is_empty()) {
            let own = declared::of_component(component, budget)?;
            let parameters = parameters_by_value(written, instance);
            let component_field = configuration::component_of(written).map_or("componentName", |(field, _)| field);
            for Naming { asset, name, path } in found {
                let position = parameters.get(name.as_str());
                let access = Access::named(asset, name);
                let is_configured = !own.contains_key(&access);
                let field = match position {
                    Some(position) => format!("parameterValues[{position}]"),
                    None if is_configured && written.get("parameterValues").is_some() => "parameterValues".to_owned(),
                    None => component_field.to_owned(),
                };
                let within = Some(format!("in the workload at {path}"));
                add(
                    instance,
                    access,
                    Origin { field: format!("spec.components[{index}].{field}"), within },
                    is_configured,
                );
            }
        }
        if has_all_traits(written, instance) {
            for (position, attached) in instance.traits.iter().enumerate() {
                for Naming { asset, name, path } in in_trait(attached, budget)? {
                    let field = format!("spec.components[{index}].traits[{position}]");
                    let within = Some(format!("in the trait at {path}"));
                    add(instance, Access::named(asset, name), Origin { field, within }, true);
                }
            }
        }
    }
    for (index, access, origin) in run_time::accesses(configuration, application, budget)? {
        if let Some(instance) = application.instances.get(index) {
            add(instance, access, origin, true);
        }
    }
    Ok(exposure)
}

/// The resolver leaves out a trait that is not installed. One with a template may later be defined without.
fn has_all_traits(written: &Value, instance: &Instance) -> bool {
    instance.traits.len() == items(written, "/traits").len()
        && instance.traits.iter().all(|attached| attached.is_object || !has_template(&attached.target))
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
        Some(workload) if kind_of(component) == SCHEMATIC => declared::in_properties(&workload.content, budget)?,
        Some(workload) => pod_fields::find(Node::root(&workload.content), budget)?,
        None => {
            let workload = declared::workload_with(component, &instance.parameters.known, budget)?;
            pod_fields::find(Node::root(&workload), budget)?
        }
    };
    found.extend(declared::in_containers(component, budget)?);
    Ok(found)
}

fn in_trait(attached: &resolve::Trait, budget: &mut Budget) -> Result<Vec<Naming>, Exhausted> {
    match attached.is_object {
        true => pod_fields::find(Node::root(&attached.content), budget),
        false => declared::in_properties(&attached.content, budget),
    }
}

/// The resolver adds a template's defaults to the content, but the controller never evaluates a template.
fn has_template(target: &Target) -> bool {
    target.capability.as_ref().is_some_and(|defined| matches!(defined.declaration, Declaration::Template(_)))
}
