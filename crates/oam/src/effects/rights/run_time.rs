//! Names that reach a pod only once the application runs, through `dataInputs` or `from`.
//!
//! Such a name cannot be known, so it stands for every name. It is identified by a digest of everything that produces
//! it. Whoever changes the instance that it comes from can change the name, and so needs the right again.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::field::{FieldPath, Place, Step};
use machinery::json::items;
use machinery::kinds::{Kinds, ServedKind};
use serde_json::{Value, json};

use super::declared::{self, ParameterField};
use super::pod_fields::{self, Asset};
use super::{Access, Name};
use crate::effects::text;
use crate::field_path;
use crate::render::names;
use crate::resolve::{Instance, ResolvedConfiguration, Runnable, Trait};

/// The lists of an instance or a trait whose entries may have `from`.
const VALUE_LISTS: [&str; 3] = ["/parameterValues", "/trait/properties", "/trait/parameterValues"];

/// A value from another part of the application, in a field that can name something.
struct RunTimeValue<'a> {
    asset: Asset,
    /// The entry of `dataInputs`, or the entry of a list of values that has `from`.
    entry: &'a Value,
    /// The path of the entry, starting at the instance.
    field: FieldPath,
}

/// The workload or trait that receives a value.
#[derive(Default)]
struct Receiver {
    served: Option<Arc<ServedKind>>,
    has_claim_templates: bool,
}

impl Receiver {
    fn of_workload(instance: &Instance, kinds: &dyn Kinds) -> Self {
        let resolved = instance.workload.as_ref();
        let embedded = instance.component.as_deref().and_then(|component| component.pointer("/spec/workload"));
        Receiver {
            served: resolved.and_then(|workload| workload.target.served_kind(kinds)),
            has_claim_templates: resolved
                .map(|workload| workload.content.value())
                .or(embedded)
                .is_some_and(has_claim_templates),
        }
    }

    fn of_trait(attached: &Trait, kinds: &dyn Kinds) -> Self {
        Receiver {
            served: attached.target.served_kind(kinds),
            has_claim_templates: has_claim_templates(attached.content.value()),
        }
    }

    /// Returns the asset that a value at `path` could name.
    fn nameable_at(&self, path: &[Step], budget: &mut Budget) -> Result<Option<Asset>, Exhausted> {
        if let Some(asset) = pod_fields::nameable_at(path) {
            return Ok(Some(asset));
        }
        let name_path = ["metadata", "name"].map(|field| Step::Field(field.to_owned()));
        if self.has_claim_templates && name_path.starts_with(path) {
            return Ok(Some(Asset::TemplateClaims));
        }
        let Some(served) = &self.served else { return Ok(None) };
        Ok(pod_fields::may_hold_pod_fields(&served.schema, path, budget)?.then_some(Asset::Any))
    }
}

/// Whether `content` has `volumeClaimTemplates`. It is an object, or the properties that become an object's spec.
fn has_claim_templates(content: &Value) -> bool {
    content.get("spec").unwrap_or(content).get("volumeClaimTemplates").is_some()
}

/// Returns an instance and its traits, as they are written.
fn instance_and_traits(instance: &Value) -> impl Iterator<Item = &Value> {
    std::iter::once(instance).chain(items(instance, "/traits"))
}

/// Returns the entries by which an instance and its traits take values from others.
fn inputs(instance: &Value) -> impl Iterator<Item = &Value> {
    instance_and_traits(instance).flat_map(|part| {
        let values = VALUE_LISTS.into_iter().flat_map(|list| items(part, list));
        items(part, "/dataInputs").iter().chain(values.filter(|entry| entry.get("from").is_some()))
    })
}

/// Whether any instance or trait takes a value from another.
pub fn has_inputs(configuration: &Value) -> bool {
    items(configuration, "/spec/components").iter().any(|instance| inputs(instance).next().is_some())
}

/// Returns the accesses whose names are known only at run time, each with the index of its instance.
pub fn accesses(
    configuration: &Value,
    resolved: &ResolvedConfiguration,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Vec<(usize, Access, Place)>, Exhausted> {
    let mut found = Vec::new();
    if !has_inputs(configuration) {
        return Ok(found);
    }
    let sources = SourceInstances::new(items(configuration, "/spec/components"), &resolved.instances);
    for (index, (written, instance)) in sources.written.iter().zip(sources.resolved).enumerate() {
        for value in run_time_values(written, instance, kinds, budget)? {
            let access = Access { asset: value.asset, name: Name::AtRunTime(sources.digest(value.entry, budget)?) };
            let field = FieldPath::from("spec.components").index(index).join(value.field);
            found.push((index, access, Place::of(field)));
        }
    }
    Ok(found)
}

/// Returns a digest for each value that the instance at `index` takes from others.
pub fn digests_of_inputs(
    configuration: &Value,
    resolved: &ResolvedConfiguration,
    index: usize,
    budget: &mut Budget,
) -> Result<Vec<String>, Exhausted> {
    let all = items(configuration, "/spec/components");
    let entries = Vec::from_iter(all.get(index).into_iter().flat_map(inputs));
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    budget.spend(all.len() as u64)?;
    let sources = SourceInstances::new(all, &resolved.instances);
    entries.into_iter().map(|entry| sources.digest(entry, budget)).collect()
}

fn run_time_values<'a>(
    written: &'a Value,
    instance: &Instance,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Vec<RunTimeValue<'a>>, Exhausted> {
    if inputs(written).next().is_none() {
        return Ok(Vec::new());
    }
    let workload = Receiver::of_workload(instance, kinds);
    let mut run_time_values = data_inputs(written, &FieldPath::ROOT, &workload, budget)?;
    let of_workload = instance.component.as_deref().map(declared::parameter_fields).unwrap_or_default();
    let mut parameter_fields: Vec<(ParameterField<'_>, &Receiver)> =
        of_workload.into_iter().map(|parameter_field| (parameter_field, &workload)).collect();

    let written_traits = items(written, "/traits");
    // The resolver leaves out a trait that is not installed, and the positions then differ.
    let receivers: Vec<Receiver> = match instance.has_all_traits {
        true => instance.traits.iter().map(|attached| Receiver::of_trait(attached, kinds)).collect(),
        false => written_traits.iter().map(|_| Receiver::default()).collect(),
    };
    for (position, (attached, receiver)) in written_traits.iter().zip(&receivers).enumerate() {
        let prefix = FieldPath::from("traits").index(position);
        run_time_values.extend(data_inputs(attached, &prefix, receiver, budget)?);
        for property in VALUE_LISTS.into_iter().flat_map(|list| items(attached, list)) {
            let path = declared::in_spec(text(property, "name").unwrap_or_default());
            if property.get("from").is_some()
                && let Some(asset) = receiver.nameable_at(&path, budget)?
            {
                run_time_values.push(RunTimeValue { asset, entry: property, field: prefix.clone().field("trait") });
            }
            parameter_fields
                .extend(text(property, "fromParam").map(|parameter| (ParameterField { parameter, path }, receiver)));
        }
    }
    let values = items(written, "/parameterValues").iter().enumerate();
    for (position, entry) in values.filter(|(_, entry)| entry.get("from").is_some()) {
        budget.spend(parameter_fields.len() as u64)?;
        let mut assets = BTreeSet::new();
        for (parameter_field, receiver) in parameter_fields
            .iter()
            .filter(|(parameter_field, _)| Some(parameter_field.parameter) == text(entry, "name"))
        {
            assets.extend(receiver.nameable_at(&parameter_field.path, budget)?);
        }
        let field = FieldPath::from("parameterValues").index(position).field("from");
        run_time_values.extend(assets.into_iter().map(|asset| RunTimeValue { asset, entry, field: field.clone() }));
    }
    Ok(run_time_values)
}

fn data_inputs<'a>(
    part: &'a Value,
    prefix: &FieldPath,
    receiver: &Receiver,
    budget: &mut Budget,
) -> Result<Vec<RunTimeValue<'a>>, Exhausted> {
    let mut run_time_values = Vec::new();
    for (position, entry) in items(part, "/dataInputs").iter().enumerate() {
        for (index, path) in items(entry, "/toFieldPaths").iter().enumerate() {
            let Some(path) = path.as_str().and_then(|path| field_path::parse(path).ok()) else { continue };
            if let Some(asset) = receiver.nameable_at(&path, budget)? {
                let field = prefix.clone().field("dataInputs").index(position).field("toFieldPaths").index(index);
                run_time_values.push(RunTimeValue { asset, entry, field });
            }
        }
    }
    Ok(run_time_values)
}

/// The instances of a configuration, as the sources of values.
struct SourceInstances<'a> {
    written: &'a [Value],
    resolved: &'a [Instance],
    by_name: HashMap<&'a str, usize>,
    by_output: HashMap<&'a str, usize>,
}

impl<'a> SourceInstances<'a> {
    fn new(written: &'a [Value], resolved: &'a [Instance]) -> Self {
        let by_name = resolved.iter().enumerate().map(|(index, instance)| (instance.name.as_str(), index)).collect();
        let mut by_output = HashMap::new();
        for (index, instance) in written.iter().enumerate() {
            let outputs = instance_and_traits(instance).flat_map(|part| items(part, "/dataOutputs"));
            by_output.extend(outputs.filter_map(|output| Some((text(output, "name")?, index))));
        }
        SourceInstances { written, resolved, by_name, by_output }
    }

    fn source_of(&self, input: &Value) -> Option<usize> {
        let look_up =
            |pointer: &str, known: &HashMap<&str, usize>| known.get(input.pointer(pointer)?.as_str()?).copied();
        look_up("/valueFrom/dataOutputName", &self.by_output).or_else(|| look_up("/from/component", &self.by_name))
    }

    /// Returns a digest of the input, the instance that it reads, and the instances that this one reads in turn.
    fn digest(&self, input: &Value, budget: &mut Budget) -> Result<String, Exhausted> {
        declared::charge_for(input, budget)?;
        let mut description = input.to_string();
        let mut seen = BTreeSet::new();
        let mut unvisited = Vec::from_iter(self.source_of(input));
        while let Some(index) = unvisited.pop() {
            if !seen.insert(index) {
                continue;
            }
            let (Some(written), Some(instance)) = (self.written.get(index), self.resolved.get(index)) else { continue };
            let described = describe(written, instance).to_string();
            budget.spend(described.len() as u64)?;
            description.push_str(&described);
            unvisited.extend(inputs(written).filter_map(|input| self.source_of(input)));
        }
        Ok(names::hash(&description))
    }
}

/// Returns everything that decides the output values of an instance. The result is the same for a component and for its
/// revision.
fn describe(written: &Value, instance: &Instance) -> Value {
    let outputs: Vec<_> =
        instance_and_traits(written).map(|part| items(part, "/dataOutputs")).filter(|all| !all.is_empty()).collect();
    let has_trait_outputs = items(written, "/traits").iter().any(|attached| attached.get("dataOutputs").is_some());
    let contents: Vec<_> = instance.traits.iter().map(|attached| attached.content.value()).collect();
    json!({
        "name": instance.name,
        "component": instance.component.as_deref().and_then(|component| component.get("spec")),
        "parameters": instance.parameters.known,
        "inputs": inputs(written).collect::<Vec<_>>(),
        "outputs": outputs,
        "templates": instance.has_templates().then(|| json!([Vec::from_iter(instance.templates().map(Runnable::text)), contents])),
        "traits": has_trait_outputs.then(|| json!([written.get("traits"), contents])),
    })
}
