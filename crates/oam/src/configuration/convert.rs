//! Conversion between the versions, which loses nothing in either direction.
//!
//! Converting to v1alpha2 nests each trait under `trait`. Converting to v1alpha1 also moves the fields that v1alpha1
//! lacks into an annotation, from which the way back restores them. The v1alpha1 view always wins over the annotation,
//! and the annotation can set only the fields named here.

use std::collections::HashSet;

use machinery::field::{Faults, FieldPath, Node};
use serde_json::Value;

use super::conversion_annotation::{
    ANNOTATION, Fields, HiddenFields, InstanceNameGenerator, Record, match_records, object_at, remove_annotation, text,
};
use super::shared::COMPONENT_NAME;
use crate::{GROUP, V1ALPHA1, check};

const HIDDEN_IN_INSTANCE: [&str; 5] = ["revisionName", "dependencies", "scopes", "dataInputs", "dataOutputs"];
const HIDDEN_IN_TRAIT: [&str; 2] = ["dataInputs", "dataOutputs"];
const HIDDEN_IN_STATUS: [&str; 5] = ["status", "rollingStatus", "workloads", "historyWorkloads", "dependency"];
/// The fields of a v1alpha1 trait that v1alpha2 has under `trait`.
const SHORT_FORM: [&str; 3] = ["name", "properties", "parameterValues"];

/// Converts a configuration of either version to `version`.
pub fn convert(mut object: Value, version: &str) -> Value {
    let api_version = object.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
    let is_v1alpha1 = api_version.split_once('/') == Some((GROUP, V1ALPHA1));
    match (is_v1alpha1, version == V1ALPHA1) {
        (true, true) => {}
        (true, false) => to_v1alpha2(&mut object),
        (false, true) => to_v1alpha1(&mut object),
        (false, false) => drop(remove_annotation(&mut object)),
    }
    if let Some(fields) = object.as_object_mut() {
        fields.insert("apiVersion".to_owned(), format!("{GROUP}/{version}").into());
    }
    object
}

/// Reports what a conversion to v1alpha2 would drop from a v1alpha1 view.
pub fn check_lossless(object: Node<'_>, faults: &mut Faults) {
    let Some(annotation) = object.value.pointer("/metadata/annotations").and_then(|all| all.get(ANNOTATION)) else {
        return;
    };
    let Some(hidden_fields) = annotation.as_str().and_then(HiddenFields::parse) else {
        let detail =
            "holds the object's v1alpha2 fields and is damaged; read the object again, or remove this to drop them";
        return faults.invalid(FieldPath::from("metadata.annotations").key(ANNOTATION), annotation, detail);
    };
    let hidden_traits = hidden_fields.components.iter().flat_map(|instance| &instance.traits);
    let full_forms = hidden_traits
        .filter_map(|record| record.fields.get("trait")?.as_object())
        .filter(|hidden| is_full_form(hidden));
    let placeholders: HashSet<String> = full_forms.map(placeholder_name).collect();
    for instance in object.field("spec").field("components").items() {
        for entry in instance.field("traits").items() {
            if entry.field("name").as_str().is_none_or(|name| !placeholders.contains(name)) {
                continue;
            }
            for list in [entry.field("properties"), entry.field("parameterValues")] {
                for property in list.items() {
                    for source in [property.field("from"), property.field("fromParam")].into_iter().filter(Node::is_set)
                    {
                        faults.forbidden(
                            source.path,
                            "this trait is an embedded object in v1alpha2, and takes only plain values",
                        );
                    }
                }
            }
        }
    }
}

/// Drops the nulls in traits that are given by name. v1alpha1 declares these fields and so drops their nulls. If
/// v1alpha2 kept them, any write through v1alpha1 would change the spec.
pub fn drop_nulls_from_short_forms(object: &mut Value) {
    let instances = entries(object.pointer_mut("/spec/components"));
    let traits = instances.into_iter().flat_map(|instance| entries(instance.get_mut("traits")));
    for named in traits.filter_map(|entry| entry.get_mut("trait")?.as_object_mut()).filter(|named| !is_full_form(named))
    {
        named.retain(|name, field| !(field.is_null() && SHORT_FORM.contains(&name.as_str())));
        for property in named.values_mut().flat_map(|list| entries(Some(list))) {
            property.retain(|_, field| !field.is_null());
        }
    }
}

fn to_v1alpha1(object: &mut Value) {
    remove_annotation(object);
    let mut hidden_fields = HiddenFields::default();
    if let Some(status) = object.get_mut("status").and_then(Value::as_object_mut) {
        hidden_fields.status = take(status, &HIDDEN_IN_STATUS);
    }
    let instances = entries(object.pointer_mut("/spec/components"));
    let mut instance_names = InstanceNameGenerator::among(&instances);
    for instance in instances {
        let mut record = instance_to_v1alpha1(instance);
        instance_names.identify(instance, &mut record);
        hidden_fields.components.push(record);
    }
    if hidden_fields.components.iter().all(Record::is_empty) {
        hidden_fields.components.clear();
    }
    hidden_fields.put_in(object);
}

fn to_v1alpha2(object: &mut Value) {
    let mut hidden_fields = HiddenFields::take_from(object);
    let hidden_status = take(&mut hidden_fields.status, &HIDDEN_IN_STATUS);
    if !hidden_status.is_empty()
        && let Some(status) = object.as_object_mut().and_then(|object| object_at(object, "status"))
    {
        restore(status, hidden_status);
    }
    let instances = entries(object.pointer_mut("/spec/components"));
    let records = match_records(&instances, component_name, hidden_fields.components);
    for (instance, record) in instances.into_iter().zip(records) {
        instance_to_v1alpha2(instance, record.unwrap_or_default());
    }
}

fn instance_to_v1alpha1(instance: &mut Fields) -> Record {
    let fields = take(instance, &HIDDEN_IN_INSTANCE);
    if let Some(revision) = text(&fields, "revisionName") {
        instance.entry("componentName").or_insert_with(|| component_of_revision(revision).into());
    }
    Record {
        name: component_name(instance).unwrap_or_default().to_owned(),
        traits: traits_to_v1alpha1(entries(instance.get_mut("traits"))),
        fields,
        ..Record::default()
    }
}

fn instance_to_v1alpha2(instance: &mut Fields, mut record: Record) {
    let mut hidden = take(&mut record.fields, &HIDDEN_IN_INSTANCE);
    if component_name(instance) == Some(&record.name) {
        drop_invented_name(instance, &record);
        if hidden.contains_key("revisionName") {
            take(instance, &COMPONENT_NAME);
        }
    } else {
        // The client chose another component, so the pinned revision no longer applies.
        hidden.remove("revisionName");
    }
    restore(instance, hidden);

    let traits = entries(instance.get_mut("traits"));
    let records = match_records(&traits, |entry| text(entry, "name"), record.traits);
    for (entry, record) in traits.into_iter().zip(records) {
        trait_to_v1alpha2(entry, record.unwrap_or_default());
    }
}

fn traits_to_v1alpha1(mut traits: Vec<&mut Fields>) -> Vec<Record> {
    let records: Vec<Record> = traits.iter_mut().map(|entry| trait_to_v1alpha1(entry)).collect();
    let with_hidden_fields: HashSet<String> =
        records.iter().filter(|record| !record.is_empty()).map(|record| record.name.clone()).collect();
    let mut instance_names = InstanceNameGenerator::among(&traits);
    let recorded = traits.into_iter().zip(records).filter(|(_, record)| with_hidden_fields.contains(&record.name));
    let identified = recorded.map(|(entry, mut record)| {
        instance_names.identify(entry, &mut record);
        record
    });
    identified.collect()
}

fn trait_to_v1alpha1(entry: &mut Fields) -> Record {
    let mut fields = take(entry, &HIDDEN_IN_TRAIT);
    if let Some(Value::Object(mut embedded)) = entry.remove("trait") {
        if is_full_form(&embedded) {
            entry.insert("name".to_owned(), placeholder_name(&embedded).into());
            if embedded.get("spec").is_some_and(Value::is_object) {
                entry.extend(embedded.remove("spec").map(|spec| ("properties".to_owned(), spec)));
            }
        } else {
            entry.extend(take(&mut embedded, &SHORT_FORM));
        }
        if !embedded.is_empty() {
            fields.insert("trait".to_owned(), embedded.into());
        }
    }
    Record { name: text(entry, "name").unwrap_or_default().to_owned(), fields, ..Record::default() }
}

fn trait_to_v1alpha2(entry: &mut Fields, mut record: Record) {
    drop_invented_name(entry, &record);
    let mut shown = take(entry, &SHORT_FORM);
    let mut hidden = match record.fields.remove("trait") {
        Some(Value::Object(hidden)) => hidden,
        _ => Fields::new(),
    };
    let embedded = if is_full_form(&hidden) && text(&shown, "name") == Some(&placeholder_name(&hidden)) {
        if let Some(properties) = shown.remove("properties").or_else(|| shown.remove("parameterValues")) {
            hidden.insert("spec".to_owned(), as_map(properties));
        }
        hidden
    } else {
        // A renamed placeholder is another trait, which the old object's metadata is not meant for.
        if !is_full_form(&hidden) {
            take(&mut hidden, &SHORT_FORM);
            take(&mut hidden, &["apiVersion", "kind"]);
            restore(&mut shown, hidden);
        }
        shown
    };
    entry.insert("trait".to_owned(), embedded.into());
    restore(entry, take(&mut record.fields, &HIDDEN_IN_TRAIT));
}

/// Turns properties, given as a map or as a list, into the spec of an object.
fn as_map(properties: Value) -> Value {
    let Value::Array(list) = &properties else { return properties };
    list.iter().filter_map(|entry| Some((entry.get("name")?.as_str()?, entry.get("value")?.clone()))).collect()
}

fn is_full_form(embedded: &Fields) -> bool {
    text(embedded, "kind").is_some()
}

/// Returns the name that v1alpha1 shows for an embedded trait: `kind.group` in lower case, or the kind alone if that is
/// not a valid name.
fn placeholder_name(embedded: &Fields) -> String {
    let kind = text(embedded, "kind").unwrap_or_default().to_ascii_lowercase();
    let group = text(embedded, "apiVersion").and_then(|api_version| api_version.split_once('/'));
    group.map(|(group, _)| format!("{kind}.{group}")).filter(|name| check::object_name(name).is_none()).unwrap_or(kind)
}

/// Returns the component of a revision, whose name is `COMPONENT-vNUMBER`. Any other name is returned as it is.
pub fn component_of_revision(revision: &str) -> &str {
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    match revision.rsplit_once("-v") {
        Some((component, number)) if is_number(number) && check::object_name(component).is_none() => component,
        _ => revision,
    }
}

fn component_name(instance: &Fields) -> Option<&str> {
    COMPONENT_NAME.iter().find_map(|spelling| text(instance, spelling))
}

fn drop_invented_name(entry: &mut Fields, record: &Record) {
    if record.invented && text(entry, "instanceName") == Some(&record.instance_name) {
        entry.remove("instanceName");
    }
}

fn entries(list: Option<&mut Value>) -> Vec<&mut Fields> {
    list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut).collect()
}

fn take(from: &mut Fields, names: &[&str]) -> Fields {
    names.iter().filter_map(|name| from.remove_entry(*name)).collect()
}

fn restore(into: &mut Fields, hidden: Fields) {
    for (name, value) in hidden {
        into.entry(name).or_insert(value);
    }
}
