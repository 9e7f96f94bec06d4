//! What a component or a definition gives to pods by itself, whichever configuration uses it.

use std::collections::BTreeSet;

use machinery::budget::{Budget, Exhausted};
use machinery::decode::Extent;
use machinery::field::{FieldPath, Node, Path, Place, Step};
use machinery::json::items;
use machinery::json::kind_of;
use serde_json::{Map, Value, json};

use super::pod_fields::{self, Asset};
use super::{Access, Accesses, Name};
use crate::effects::text;
use crate::field_path;
use crate::resolve::{Capability, Container, Declaration, SCHEMATIC};
use crate::v1alpha1::{component_schematic, parameter};

const SPEC: Path<'static> = Path::Field(&Path::Root, "spec");
/// Stands for the name that a workload will get from its instance.
pub const ANY_INSTANCE: &str = "INSTANCE";

/// A field of a workload that a parameter sets.
pub struct Slot<'a> {
    pub parameter: &'a str,
    pub path: Vec<Step>,
}

pub fn slots(component: &Value) -> Vec<Slot<'_>> {
    let mut slots = Vec::new();
    for declared in items(component, "/spec/parameters") {
        let parameter = text(declared, "name").unwrap_or_default();
        let paths = items(declared, "/fieldPaths").iter().filter_map(|path| field_path::parse(path.as_str()?).ok());
        slots.extend(paths.map(|path| Slot { parameter, path }));
    }
    for setting in settings(component) {
        slots.extend(setting.parameter.map(|parameter| Slot { parameter, path: in_spec(setting.name) }));
    }
    // A list grows only at its end, so its entries must be set in order.
    slots.sort_by(|one, other| one.path.cmp(&other.path));
    slots
}

/// The parameters whose values can name something, each with what it can name.
pub fn naming_parameters(component: &Value) -> BTreeSet<(&str, Asset)> {
    slots(component).iter().filter_map(|slot| Some((slot.parameter, pod_fields::nameable_at(&slot.path)?))).collect()
}

/// Whether the two workloads differ in what decides if a parameter's path can be set: the type of each value on the
/// way, and the length of each list.
pub fn differ_along_slots(old: &Value, new: &Value) -> bool {
    let shape = |value: &Value| (std::mem::discriminant(value), value.as_array().map(Vec::len));
    slots(new).iter().any(|slot| {
        let mut places = [old, new].map(|component| component.pointer("/spec/workload"));
        slot.path.iter().any(|step| {
            let [earlier, later] = places.map(|place| place.map(shape));
            places = places.map(|place| field_path::get(place?, std::slice::from_ref(step)));
            earlier != later
        })
    })
}

/// The path that a setting or a property has in the rendered object.
pub fn in_spec(name: &str) -> Vec<Step> {
    vec![Step::Field("spec".to_owned()), Step::Field(name.to_owned())]
}

/// An entry of a ComponentSchematic's `workloadSettings`, which are a map or a list.
struct Setting<'a> {
    name: &'a str,
    parameter: Option<&'a str>,
    literal: Option<&'a Value>,
}

fn settings(component: &Value) -> impl Iterator<Item = Setting<'_>> {
    let as_map = component.pointer("/spec/workloadSettings").and_then(Value::as_object).into_iter().flatten();
    let as_map = as_map.map(|(name, value)| {
        let parameter = value.as_str().and_then(component_schematic::parameter_in);
        Setting { name, parameter, literal: parameter.is_none().then_some(value) }
    });
    let as_list = items(component, "/spec/workloadSettings").iter().filter_map(|entry| {
        Some(Setting { name: text(entry, "name")?, parameter: text(entry, "fromParam"), literal: entry.get("value") })
    });
    as_map.chain(as_list)
}

/// A component's workload with `values` in place of its parameters, for when the resolver gives none.
pub fn workload_with(component: &Value, values: &Map<String, Value>, budget: &mut Budget) -> Result<Value, Exhausted> {
    let mut workload = match component.pointer("/spec/workload") {
        Some(embedded) => embedded.clone(),
        None => {
            let literals = settings(component).filter_map(|setting| Some((setting.name, setting.literal?.clone())));
            json!({"spec": literals.collect::<Value>()})
        }
    };
    charge_for(&workload, budget)?;
    for slot in slots(component) {
        let Some(value) = values.get(slot.parameter) else { continue };
        charge_for(value, budget)?;
        // The resolver refuses a path that cannot be set.
        if let Ok((place, _)) = field_path::make(&mut workload, &slot.path) {
            place.clone_from(value);
        }
    }
    Ok(workload)
}

pub fn charge_for(value: &Value, budget: &mut Budget) -> Result<(), Exhausted> {
    budget.spend(Extent::of(value).bytes as u64 / 2)
}

/// A ComponentSchematic has its containers beside the settings that the resolver gives as its workload.
pub fn in_containers(component: &Value, budget: &mut Budget) -> Result<Vec<pod_fields::Naming>, Exhausted> {
    let containers = component.pointer("/spec/containers").unwrap_or(&Value::Null);
    pod_fields::find(Node { value: containers, path: SPEC.field("containers") }, budget)
}

/// Finds what `properties` name once they are the spec of an object.
pub fn in_properties(properties: &Value, budget: &mut Budget) -> Result<Vec<pod_fields::Naming>, Exhausted> {
    pod_fields::find(Node { value: properties, path: SPEC }, budget)
}

pub fn of_component(component: &Value, budget: &mut Budget) -> Result<Accesses, Exhausted> {
    let mut values = Map::new();
    for declared in items(component, "/spec/parameters") {
        // What is written in the place of a required parameter never runs.
        let placeholder = declared.get("required").is_some_and(|required| *required == true).then_some(Value::Null);
        let value = parameter::default_of(declared).or(placeholder);
        values.extend(text(declared, "name").map(str::to_owned).zip(value));
    }
    let is_schematic = kind_of(component) == SCHEMATIC;
    let found = match component.pointer("/spec/workload") {
        Some(embedded) if values.is_empty() => pod_fields::find(Node::root(embedded), budget)?,
        _ => pod_fields::find(Node::root(&workload_with(component, &values, budget)?), budget)?,
    };
    let mut accesses = Accesses::new();
    for naming in found {
        let field = match naming.path.strip_prefix("spec") {
            Some(setting) if is_schematic => FieldPath::from("spec.workloadSettings").join(setting),
            _ => FieldPath::from("spec.workload").join(naming.path.clone()),
        };
        accesses.entry(naming.access(ANY_INSTANCE)).or_insert(Place::of(field));
    }
    for naming in in_containers(component, budget)? {
        accesses.entry(naming.access(ANY_INSTANCE)).or_insert(Place::of(naming.path));
    }
    Ok(accesses)
}

/// What a definition's defaults name, and whether it has a workload's name put into such a field.
pub fn of_definition(definition: &Capability, budget: &mut Budget) -> Result<Accesses, Exhausted> {
    let mut accesses = Accesses::new();
    if !definition.is_for_configurations() {
        return Ok(accesses);
    }
    if let Declaration::Schema(schema) | Declaration::Parameters(schema) = &definition.declaration {
        for (name, property) in schema.value().get("properties").and_then(Value::as_object).into_iter().flatten() {
            let default = property.get("default").unwrap_or(&Value::Null);
            for naming in pod_fields::find(Node { value: default, path: SPEC.field(name) }, budget)? {
                let origin = Place::of("spec").within(Container::Default(&naming.path));
                accesses.entry(naming.access(ANY_INSTANCE)).or_insert(origin);
            }
        }
    }
    accesses.extend(by_reference_path(definition).map(|access| (access, Place::of("spec.workloadRefPath"))));
    Ok(accesses)
}

/// A reference to a workload has a `name`, which could stand for that of a Secret.
fn by_reference_path(definition: &Capability) -> Option<Access> {
    let written = definition.reference_path.as_ref()?;
    let mut path = field_path::parse(written).ok()?;
    path.push(Step::Field("name".to_owned()));
    Some(Access { asset: pod_fields::nameable_at(&path)?, name: Name::AtRunTime(written.clone()) })
}
