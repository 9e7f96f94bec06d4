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
/// A placeholder for the name that a workload will get from its instance.
pub const ANY_INSTANCE: &str = "INSTANCE";

/// A field of a workload that a parameter sets.
pub struct ParameterField<'a> {
    pub parameter: &'a str,
    pub path: Vec<Step>,
}

/// Returns the fields that a component's parameters set, sorted by path.
pub fn parameter_fields(component: &Value) -> Vec<ParameterField<'_>> {
    let mut parameter_fields = Vec::new();
    for declared in items(component, "/spec/parameters") {
        let parameter = text(declared, "name").unwrap_or_default();
        let paths = items(declared, "/fieldPaths").iter().filter_map(|path| field_path::parse(path.as_str()?).ok());
        parameter_fields.extend(paths.map(|path| ParameterField { parameter, path }));
    }
    for setting in settings(component) {
        parameter_fields
            .extend(setting.parameter.map(|parameter| ParameterField { parameter, path: in_spec(setting.name) }));
    }
    // A list grows only at its end, so its entries must be set in order.
    parameter_fields.sort_by(|one, other| one.path.cmp(&other.path));
    parameter_fields
}

/// Returns the parameters whose values can name an asset, each with the asset that it can name.
pub fn naming_parameters(component: &Value) -> BTreeSet<(&str, Asset)> {
    parameter_fields(component)
        .iter()
        .filter_map(|parameter_field| {
            Some((parameter_field.parameter, pod_fields::nameable_at(&parameter_field.path)?))
        })
        .collect()
}

/// Whether the two workloads differ in what decides if a parameter's path can be set: the type of each value on the
/// way, and the length of each list.
pub fn differ_along_parameter_paths(old: &Value, new: &Value) -> bool {
    let shape = |value: &Value| (std::mem::discriminant(value), value.as_array().map(Vec::len));
    parameter_fields(new).iter().any(|parameter_field| {
        let mut values = [old, new].map(|component| component.pointer("/spec/workload"));
        parameter_field.path.iter().any(|step| {
            let [earlier, later] = values.map(|held| held.map(shape));
            values = values.map(|held| field_path::get(held?, std::slice::from_ref(step)));
            earlier != later
        })
    })
}

/// Returns the path that a setting or a property has in the rendered object.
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

/// Returns a component's workload with `values` in place of its parameters, for cases where the resolver gives no
/// workload.
pub fn workload_with(component: &Value, values: &Map<String, Value>, budget: &mut Budget) -> Result<Value, Exhausted> {
    let mut workload = match component.pointer("/spec/workload") {
        Some(embedded) => embedded.clone(),
        None => {
            let literals = settings(component).filter_map(|setting| Some((setting.name, setting.literal?.clone())));
            json!({"spec": literals.collect::<Value>()})
        }
    };
    charge_for(&workload, budget)?;
    for parameter_field in parameter_fields(component) {
        let Some(value) = values.get(parameter_field.parameter) else { continue };
        charge_for(value, budget)?;
        // The resolver refuses a path that cannot be set.
        if let Ok((held, _)) = field_path::make(&mut workload, &parameter_field.path) {
            held.clone_from(value);
        }
    }
    Ok(workload)
}

/// Charges the budget for reading or copying a value.
pub fn charge_for(value: &Value, budget: &mut Budget) -> Result<(), Exhausted> {
    budget.spend(Extent::of(value).bytes as u64 / 2)
}

/// Finds the assets that a ComponentSchematic's containers name. The resolver's workload holds only the settings, and
/// not the containers.
pub fn in_containers(component: &Value, budget: &mut Budget) -> Result<Vec<pod_fields::NamedAsset>, Exhausted> {
    let containers = component.pointer("/spec/containers").unwrap_or(&Value::Null);
    pod_fields::find(Node { value: containers, path: SPEC.field("containers") }, budget)
}

/// Finds the assets that `properties` name once they are the spec of an object.
pub fn in_properties(properties: &Value, budget: &mut Budget) -> Result<Vec<pod_fields::NamedAsset>, Exhausted> {
    pod_fields::find(Node { value: properties, path: SPEC }, budget)
}

/// Finds the assets that a component names when each parameter has its default.
pub fn of_component(component: &Value, budget: &mut Budget) -> Result<Accesses, Exhausted> {
    let mut values = Map::new();
    for declared in items(component, "/spec/parameters") {
        // The value that is written in the place of a required parameter never runs.
        let placeholder = declared.get("required").is_some_and(|required| *required == true).then_some(Value::Null);
        let value = parameter::default_of(declared).or(placeholder);
        if let Some(name) = text(declared, "name")
            && let Some(value) = value
        {
            values.insert(name.to_owned(), value);
        }
    }
    let is_schematic = kind_of(component) == SCHEMATIC;
    let found = match component.pointer("/spec/workload") {
        Some(embedded) if values.is_empty() => pod_fields::find(Node::root(embedded), budget)?,
        _ => pod_fields::find(Node::root(&workload_with(component, &values, budget)?), budget)?,
    };
    let mut accesses = Accesses::new();
    for named_asset in found {
        let field = match named_asset.path.strip_prefix("spec") {
            Some(setting) if is_schematic => FieldPath::from("spec.workloadSettings").join(setting),
            _ => FieldPath::from("spec.workload").join(named_asset.path.clone()),
        };
        accesses.entry(named_asset.access(ANY_INSTANCE)).or_insert(Place::of(field));
    }
    for named_asset in in_containers(component, budget)? {
        accesses.entry(named_asset.access(ANY_INSTANCE)).or_insert(Place::of(named_asset.path));
    }
    Ok(accesses)
}

/// Finds the assets that a definition's defaults name, and any that its `workloadRefPath` could name.
pub fn of_definition(definition: &Capability, budget: &mut Budget) -> Result<Accesses, Exhausted> {
    let mut accesses = Accesses::new();
    if !definition.is_for_configurations() {
        return Ok(accesses);
    }
    if let Declaration::Schema(schema) | Declaration::Parameters(schema) = &definition.declaration {
        for (name, property) in schema.value().get("properties").and_then(Value::as_object).into_iter().flatten() {
            let default = property.get("default").unwrap_or(&Value::Null);
            for named_asset in pod_fields::find(Node { value: default, path: SPEC.field(name) }, budget)? {
                let origin = Place::of("spec").within(Container::Default(&named_asset.path));
                accesses.entry(named_asset.access(ANY_INSTANCE)).or_insert(origin);
            }
        }
    }
    accesses.extend(by_reference_path(definition).map(|access| (access, Place::of("spec.workloadRefPath"))));
    Ok(accesses)
}

/// Returns the access that a `workloadRefPath` could give. The reference that is put there has a `name`, which could
/// serve as the name of a Secret.
fn by_reference_path(definition: &Capability) -> Option<Access> {
    let written = definition.reference_path.as_ref()?;
    let mut path = field_path::parse(written).ok()?;
    path.push(Step::Field("name".to_owned()));
    Some(Access { asset: pod_fields::nameable_at(&path)?, name: Name::AtRunTime(written.clone()) })
}
