//! What must hold for every kind.

use std::collections::BTreeSet;

use machinery::field::Node;
use serde_json::{Value, json};

use super::{RESOURCES, find, write, yaml};
use crate::history;

fn examples() -> Vec<Value> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap();
    let texts: Vec<String> = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.is_file())
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    texts.iter().flat_map(|text| text.split("\n---\n")).map(yaml).collect()
}

/// Calls `visit` with the path and the schema of each field under a published schema.
fn each_field(path: &str, schema: &Value, visit: &mut impl FnMut(&str, &Value)) {
    for (name, field) in Node::root(schema).field("properties").entries() {
        let path = format!("{path}.{name}");
        visit(&path, field.value);
        each_field(&path, field.value, visit);
    }
    for inner in ["items", "additionalProperties"].iter().filter_map(|keyword| schema.get(keyword)) {
        assert!(inner.is_object(), "{path}");
        each_field(&format!("{path}[]"), inner, visit);
    }
}

fn pointers(prefix: &str, value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (format!("{prefix}/{name}"), field)).collect(),
        Value::Array(items) => items.iter().zip(0..).map(|(item, index)| (format!("{prefix}/{index}"), item)).collect(),
        _ => vec![],
    };
    children.iter().flat_map(|(pointer, child)| pointers(pointer, child)).chain([prefix.to_owned()]).collect()
}

#[test]
fn every_kind_and_field_is_described() {
    for resource in RESOURCES.iter() {
        for version in &resource.versions {
            assert!(version.schema.description.contains(resource.kind));
            each_field(resource.kind, &version.schema.to_openapi_v3(), &mut |path, field| {
                let description = field["description"].as_str().unwrap_or_default();
                let own_words = description.split("One of ").next().unwrap().split("Defaults to ").next().unwrap();
                assert!(own_words.len() > 15 && description.ends_with('.'), "{path}: {description:?}");
            });
        }
    }
}

#[test]
fn no_two_resources_answer_to_one_name() {
    let mut taken = BTreeSet::new();
    for resource in RESOURCES.iter() {
        let singular = resource.singular();
        for name in resource.short_names.iter().chain(&[resource.plural, &singular]) {
            assert!(taken.insert(name.to_string()), "{name}");
        }
    }
}

#[test]
fn only_kinds_of_v1alpha1_and_their_revisions_may_have_capitals_in_their_names() {
    let lenient = RESOURCES.iter().filter(|resource| (resource.name_rule)("My_Name").is_none());
    let kinds: Vec<&str> = lenient.map(|resource| resource.kind).collect();
    assert_eq!(kinds, ["ComponentSchematic", "ApplicationScope", "Trait", "WorkloadType", "ComponentRevision"]);
}

#[test]
fn the_examples_are_valid_and_cover_every_kind_and_version() {
    let mut covered = BTreeSet::new();
    for example in examples() {
        let (resource, version) = find(&example).unwrap();
        covered.insert((resource.kind, version.name));
        assert_eq!((resource.name_rule)(example["metadata"]["name"].as_str().unwrap()), None);
        assert_eq!(example["metadata"]["namespace"], Value::Null);
        let written = write(example);
        assert!(written.faults.is_empty() && written.warnings.is_empty(), "{written:#?}");
        assert_eq!(write(written.object.clone()).object, written.object);
    }
    // Only controllers write these kinds.
    covered.extend([history::REVISION, history::RELEASE].map(|kind| (kind, "v1alpha2")));
    covered.extend(["ApplicationRevision", "DefinitionRevision", "ResourceTracker"].map(|kind| (kind, "v1beta1")));
    // Examples of these kinds would only repeat those of v1alpha2.
    covered.extend(["ScopeDefinition", "WorkloadDefinition"].map(|kind| (kind, "v1beta1")));
    assert_eq!(covered.len(), RESOURCES.iter().map(|resource| resource.versions.len()).sum::<usize>());
}

#[test]
fn a_value_of_the_wrong_type_is_never_more_than_one_fault() {
    for example in examples() {
        let contents = ["spec", "steps", "properties"].into_iter().filter(|field| !example[field].is_null());
        for pointer in contents.flat_map(|field| pointers(&format!("/{field}"), &example[field])) {
            let mut broken = example.clone();
            let value = broken.pointer_mut(&pointer).unwrap();
            *value = if value.is_boolean() { json!(7) } else { json!(true) };
            let written = write(broken);
            assert!(written.faults.len() <= 1, "{pointer}: {:#?}", written.faults);
            for column in find(&example).unwrap().1.columns {
                column.cell.of(&written.object);
            }
        }
    }
}

#[test]
fn columns_sum_up_an_object() {
    let rows: Vec<(Value, Value)> = (examples().into_iter())
        .map(|example| {
            let columns = find(&example).unwrap().1.columns.iter().filter(|column| !column.wide);
            (example["metadata"]["name"].clone(), columns.map(|column| column.cell.of(&example)).collect())
        })
        .collect();
    let expected = [
        ("bookshop", json!(["storefront,baskets", null, null])),
        ("storefront", json!(["core.oam.dev/v1alpha1.Server"])),
        ("rate-limit", json!(["core.oam.dev/v1alpha1.Server"])),
        ("budget", json!(["billing.example.com/v1.Budget", false])),
        ("cache", json!(["data.example.com", "v1", "Cache"])),
        ("reviews", json!(["ContainerizedWorkload"])),
        ("reviews-health", json!([null, 0])),
        ("cover-resizer", json!([2, "cover-resizer", null])),
    ];
    for (name, cells) in expected {
        assert!(rows.contains(&(name.into(), cells)), "{name}: {rows:?}");
    }
}

#[test]
fn every_definition_that_a_configuration_can_use_has_its_writer_recorded() {
    let defined: Vec<_> = examples().iter().filter_map(crate::resolve::Capability::read).collect();
    let kinds: BTreeSet<_> = defined.iter().filter(|each| each.is_for_configurations()).map(|each| each.kind).collect();
    assert_eq!(kinds.len(), 6, "{kinds:?}");
    assert!(kinds.iter().all(|kind| crate::carries_writer_identity(crate::GROUP, kind.name())));
}
