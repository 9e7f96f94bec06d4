//! What the pods of an instance get from its templates.
//!
//! A template can make any property into the name of a Secret, so only its objects tell. If they cannot be known now,
//! the instance counts as naming anything, and any change to it counts as a new name.

use machinery::budget::{Budget, Exhausted};
use machinery::decode::Extent;
use machinery::field::{FieldPath, Node};
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::{Value, json};

use super::metered::DECODED_BYTES_PER_STEP;
use super::pod_fields::{self, Asset};
use super::{Access, Name, declared, run_time};
use crate::effects::{component_named, lookup_order, text};
use crate::field_path;
use crate::render::{self, Part, Reference, RenderError, names};
use crate::resolve::{Instance, Library, ResolvedConfiguration, Role, SCHEMATIC};

/// An access that the objects of an instance give.
pub struct Found {
    pub access: Access,
    /// The position of the trait whose object gives it, or `None` for the workload.
    pub attached: Option<usize>,
    /// The object and its field, unless the name is known only at run time.
    pub field: Option<(Reference, FieldPath)>,
    /// Whether the name may come from the configuration. Otherwise a template or the component has it as it is.
    pub is_configured: bool,
}

/// Finds the accesses of the instance at `index`, if it has templates.
pub fn accesses(
    configuration: &Value,
    (resolved, index): (&ResolvedConfiguration, usize),
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Vec<Found>, Exhausted> {
    let Some(instance) = resolved.instances.get(index).filter(|instance| instance.has_templates()) else {
        return Ok(Vec::new());
    };
    // What is missing can come only by a write, which is checked then.
    if instance.workload.is_none() || !instance.has_all_traits {
        return Ok(Vec::new());
    }
    let sources = run_time::digests_of_inputs(configuration, resolved, index, budget)?;
    if sources.is_empty() {
        match render::parts_of(configuration, (instance, index), library, kinds, budget) {
            Ok(parts) => return in_parts(&parts, instance, budget),
            Err(RenderError::Exhausted) => return Err(Exhausted),
            Err(error) if error.is_settled() => return Ok(Vec::new()),
            Err(_) => {}
        }
    }
    let description = json!([describe(instance), sources]).to_string();
    budget.spend(description.len() as u64)?;
    let access = Access { asset: Asset::Any, name: Name::AtRunTime(names::hash(&description)) };
    Ok(vec![Found { access, attached: None, field: None, is_configured: false }])
}

/// Returns everything that the templates of an instance get, and their text.
fn describe(instance: &Instance) -> Value {
    let traits = instance.traits.iter().map(|attached| json!([attached.content.value(), attached.metadata]));
    json!({
        "name": instance.name,
        "component": instance.component.as_deref().and_then(|component| component.get("spec")),
        "workload": instance.workload.as_ref().map(|workload| workload.content.value()),
        "parameters": instance.parameters.known,
        "traits": Vec::from_iter(traits),
        "templates": Vec::from_iter(instance.templates().map(|template| template.text())),
    })
}

/// `parts` are the workload and then the traits.
fn in_parts(parts: &[Part], instance: &Instance, budget: &mut Budget) -> Result<Vec<Found>, Exhausted> {
    let mounts = parts.first().map_or(&[][..], |workload| &workload.mounts);
    let is_own = |asset: Asset, name: &str| {
        let kind = match asset {
            Asset::Secret => "Secret",
            Asset::VolumeClaim => "PersistentVolumeClaim",
            _ => return false,
        };
        mounts.iter().any(|mounted| mounted.kind == kind && mounted.name == name)
    };
    let mut found = Vec::new();
    for (position, part) in parts.iter().enumerate() {
        for object in &part.objects {
            for named in pod_fields::find(Node::root(object), budget)? {
                budget.spend(mounts.len() as u64)?;
                if is_own(named.asset, &named.name) {
                    continue;
                }
                found.push(Found {
                    access: named.access(metadata::text(object, "name")),
                    attached: position.checked_sub(1),
                    is_configured: !is_given_as_it_is(&named.name, instance, budget)?,
                    field: Some((Reference::to(object), named.path)),
                });
            }
        }
    }
    Ok(found)
}

/// Whether one of the instance's templates, or its component, spells out this name.
fn is_given_as_it_is(name: &str, instance: &Instance, budget: &mut Budget) -> Result<bool, Exhausted> {
    let literal = format!("{name:?}");
    for template in instance.templates() {
        budget.spend(template.text().len() as u64 / 8)?;
        if template.text().contains(&literal) {
            return Ok(true);
        }
    }
    let Some(spec) = instance.component.as_deref().and_then(|component| component.get("spec")) else {
        return Ok(false);
    };
    declared::charge_for(spec, budget)?;
    Ok(!field_path::find_scalars(spec, &|value| value == name).is_empty())
}

/// Whether a component's workload type may be a template, judging by the component alone.
pub fn may_be_template(component: &Value) -> bool {
    let has_settings =
        machinery::json::kind_of(component) == SCHEMATIC && items(component, "/spec/containers").is_empty();
    let is_short_form = component.pointer("/spec/workload").is_some_and(|workload| workload.get("kind").is_none());
    has_settings || is_short_form
}

/// Whether a configuration may have a template, judging by its names alone, which is far less work than resolving it.
pub fn may_have_templates(
    configuration: &Value,
    library: &dyn Library,
    budget: &mut Budget,
) -> Result<bool, Exhausted> {
    let namespace = metadata::text(configuration, "namespace");
    let definitions = Vec::from_iter(lookup_order(namespace, library).map(|namespace| library.definitions(namespace)));
    let is_template = |attached: &Value| {
        let name = attached.get("trait").and_then(|written| text(written, "name")).unwrap_or_default();
        let defined = definitions.iter().find_map(|definitions| definitions.named(Role::Trait, name));
        defined.is_some_and(|defined| defined.template().is_some())
    };
    for instance in items(configuration, "/spec/components") {
        if items(instance, "/traits").iter().any(is_template) || instance.get("revisionName").is_some() {
            return Ok(true);
        }
        let (_, name) = crate::configuration::component_of(instance).unwrap_or_default();
        let Some(component) = component_named(name, namespace, library) else { continue };
        budget.spend((Extent::of(&component).bytes / DECODED_BYTES_PER_STEP) as u64)?;
        if may_be_template(&component) {
            return Ok(true);
        }
    }
    Ok(false)
}
