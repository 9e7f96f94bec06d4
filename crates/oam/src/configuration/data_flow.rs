//! Values that pass from one workload or trait of a configuration to another.

use std::collections::HashSet;

use machinery::field::{Faults, Node};
use schemars::JsonSchema;

use crate::check;
use crate::common::reference::LooseReference;

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DataFlow {
    /// Values that this object takes from others. It is not created until all of them are ready.
    data_inputs: Option<Vec<Input>>,
    /// Values that this object offers to others. Names are unique in the whole configuration.
    data_outputs: Option<Vec<Output>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Input {
    /// The output to take the value from.
    value_from: Option<OutputName>,
    /// The fields of this object that get the value, such as `spec.connectionSecret`.
    to_field_paths: Option<Vec<String>>,
    /// When the value is a list: the fields that identify an entry, so that it is merged into the
    /// list that is there.
    strategy_merge_keys: Option<Vec<String>>,
    /// Tests that must all pass before the value is taken.
    conditions: Option<Vec<Requirement>>,
    /// Another object, such as a ConfigMap, to read values from.
    input_store: Option<Store>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OutputName {
    /// The `name` of one of the configuration's `dataOutputs`.
    data_output_name: String,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Output {
    /// The name by which inputs ask for the value.
    name: Option<String>,
    /// The field of this object that holds the value, such as `status.address`.
    field_path: Option<String>,
    /// Tests that must all pass before the value is ready. Without any, it is ready once it is not
    /// empty.
    conditions: Option<Vec<Requirement>>,
    /// Another object, such as a ConfigMap, to write values to.
    output_store: Option<Store>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Requirement {
    /// The field to test. Left out, it is the field that holds the value.
    field_path: Option<String>,
    /// The test: equal to, not equal to, or not empty.
    op: Comparison,
    /// What to compare the field with.
    value: Option<String>,
    /// In place of `value`: a field of the ApplicationConfiguration to compare it with.
    value_from: Option<Field>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Comparison {
    Eq,
    NotEq,
    NotEmpty,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Field {
    /// The path of the field, such as `metadata.labels[stage]`.
    field_path: String,
}

#[derive(JsonSchema)]
struct Store {
    #[serde(flatten)]
    object: LooseReference,
    /// The edits that move values between this object and the store, in order.
    operations: Option<Vec<Operation>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Operation {
    /// The sort of edit, such as `jsonPatch`.
    r#type: String,
    /// What the edit does, such as `add` or `replace`.
    op: String,
    /// The field to edit.
    to_field_path: String,
    /// When that field holds JSON as text: the place to edit within it.
    to_data_path: Option<String>,
    /// The value to write, as JSON text.
    value: Option<String>,
    /// In place of `value`: the field to copy it from.
    value_from: Option<Field>,
    /// Tests that must all pass before the edit is made.
    conditions: Option<Vec<Requirement>>,
}

/// Validates the data inputs and outputs of every instance and trait.
pub fn validate(instances: Node<'_>, faults: &mut Faults) {
    let mut output_names = HashSet::new();
    let mut validate_owner = |owner: Node<'_>| {
        for input in owner.field("dataInputs").items() {
            for path in input.field("toFieldPaths").items() {
                check::text(path, check::field_path, faults);
            }
            validate_step(input, faults);
            input.field("inputStore").field("operations").items().for_each(|edit| validate_step(edit, faults));
        }
        for output in owner.field("dataOutputs").items() {
            let name = output.field("name");
            if name.as_str().is_some_and(|name| !name.is_empty() && !output_names.insert(name.to_owned())) {
                faults.duplicate(name.path, name.value);
            }
            validate_step(output, faults);
            output.field("outputStore").field("operations").items().for_each(|edit| validate_step(edit, faults));
        }
    };
    for instance in instances.items() {
        validate_owner(instance);
        instance.field("traits").items().for_each(&mut validate_owner);
    }
}

/// Validates the field paths of an input, output or operation, and of its conditions.
fn validate_step(step: Node<'_>, faults: &mut Faults) {
    check::text(step.field("toFieldPath"), check::field_path, faults);
    let mut validate_sources = |owner: Node<'_>| {
        check::text_if_given(owner.field("fieldPath"), check::field_path, faults);
        check::text_if_given(owner.field("valueFrom").field("fieldPath"), check::field_path, faults);
    };
    validate_sources(step);
    step.field("conditions").items().for_each(validate_sources);
}
