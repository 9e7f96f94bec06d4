//! An object that a template has made, while traits patch it.

use std::sync::Arc;

use cue::{Evaluator, Exported, Failure, Input, Value};
use machinery::field::Step;
use machinery::patch::{MAX_OPERATIONS, apply_operations, merge};
use serde_json::Value as Json;

use super::patch::{self, Tree};
use super::values::{json_with_unknown, make_whole_numbers_integers};
use super::{Cause, Output};
use crate::field_path;

const REPLICAS: &str = "/spec/replicas";
/// One JSON patch operation may move or copy much of an object.
const STEPS_PER_OPERATION: usize = super::MAX_STEPS as usize / MAX_OPERATIONS;

pub struct Object<'a> {
    /// The object as CUE, whose defaults a later patch can still replace.
    tree: Tree<'a>,
    /// The object as JSON. It lacks the latest patches while `is_changed`.
    pub output: Output,
    is_changed: bool,
    /// The inputs from before the object last went through JSON, which the evaluator no longer knows.
    earlier_inputs: Vec<(Vec<Step>, Input)>,
}

impl<'a> Object<'a> {
    pub fn new(call: usize, name: Option<String>, value: Value<'a>) -> Self {
        let output = Output {
            call,
            name,
            exported: Exported::default(),
            patched_by: Vec::new(),
            changes_of_replicas: 0,
            ignored: Vec::new(),
        };
        Object { tree: Tree::Whole(value), output, is_changed: true, earlier_inputs: Vec::new() }
    }

    /// Brings the JSON up to date after the template of `call`. An object must be concrete after each template.
    pub fn export(&mut self, evaluator: &'a Evaluator<'a>, call: usize) -> Result<(), Cause> {
        if !std::mem::take(&mut self.is_changed) {
            return Ok(());
        }
        let output = &mut self.output;
        let before = std::mem::replace(&mut output.exported, self.tree.to_value(evaluator)?.export()?).value;
        output.exported.inputs.splice(..0, self.earlier_inputs.iter().cloned());
        let after = &output.exported.value;
        if call != output.call && before != *after {
            output.patched_by.push(call);
            output.changes_of_replicas += usize::from(before.pointer(REPLICAS) != after.pointer(REPLICAS));
        }
        Ok(())
    }

    /// Replaces the value at a path of fields.
    pub fn set(&mut self, evaluator: &'a Evaluator<'a>, path: &[&'static str], value: &Json) -> Result<(), Failure> {
        evaluator.charge_for(value)?;
        self.is_changed = true;
        self.tree.set(path, evaluator.json(Arc::new(value.clone()), None)?)
    }

    /// Returns the object with its defaults fixed, as it stands in a trait's `context`.
    pub fn as_traits_see_it(&self, evaluator: &'a Evaluator<'a>, has_status: bool) -> Result<Value<'a>, Failure> {
        let Exported { value, unknown, .. } = &self.output.exported;
        evaluator.charge_for(value)?;
        let mut value = value.clone();
        make_whole_numbers_integers(&mut value);
        let mut unknown = unknown.clone();
        unknown.extend(has_status.then(|| vec![Step::Field("status".to_owned())]));
        json_with_unknown(evaluator, Arc::new(value), &unknown, None, "an earlier object")
    }

    /// Unifies the object with a patch, as the comments on the patch's fields direct.
    pub fn patch(&mut self, evaluator: &'a Evaluator<'a>, patch: Value<'a>) -> Result<(), Cause> {
        self.is_changed = true;
        patch::apply(evaluator, &mut self.tree, patch)
    }

    /// Like [`Object::patch`], unless the comment on the whole patch asks for one of JSON's formats.
    pub fn patch_as_directed(&mut self, evaluator: &'a Evaluator<'a>, patch: Value<'a>) -> Result<(), Cause> {
        let is_merge_patch = match patch::directive(&patch.directives(), patch::STRATEGY) {
            Some("jsonMergePatch") => true,
            Some("jsonPatch") => false,
            _ => return self.patch(evaluator, patch),
        };
        let changes = patch.export()?;
        let before = &self.output.exported;
        self.is_changed = true;
        if !changes.unknown.is_empty() || !before.unknown.is_empty() {
            self.tree = Tree::Whole(evaluator.unknown_at(&[], "a JSON patch of unknown values")?);
            return Ok(());
        }

        let mut patched = before.value.clone();
        if is_merge_patch {
            merge(&mut patched, &changes.value);
        } else {
            let operations = machinery::json::items(&changes.value, "/operations");
            evaluator.charge(operations.len() * STEPS_PER_OPERATION)?;
            apply_operations(&mut patched, operations)?;
        }
        evaluator.charge_for(&patched)?;
        let is_unchanged =
            |(path, _): &&(Vec<Step>, Input)| field_path::get(&before.value, path) == field_path::get(&patched, path);
        self.earlier_inputs = before.inputs.iter().filter(is_unchanged).cloned().collect();
        if is_merge_patch {
            self.earlier_inputs.extend(inputs_of_leaves(&changes));
        }
        self.tree = Tree::Whole(evaluator.json(Arc::new(patched), None)?);
        Ok(())
    }
}

/// Returns the inputs of the values that a merge patch sets. Its structs are merged, so they have other origins too.
fn inputs_of_leaves(patch: &Exported) -> Vec<(Vec<Step>, Input)> {
    let mut leaves = Vec::new();
    let mut open = patch.inputs.clone();
    while let Some((path, input)) = open.pop() {
        let Some(fields) = field_path::get(&patch.value, &path).and_then(Json::as_object) else {
            leaves.push((path, input));
            continue;
        };
        for name in fields.keys() {
            let inside = |outer: &[Step]| [outer, &[Step::Field(name.clone())]].concat();
            open.push((inside(&path), Input { source: input.source, path: inside(&input.path) }));
        }
    }
    leaves
}
