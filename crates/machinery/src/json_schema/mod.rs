//! Checks values against schemas that arrive at run time: users' draft-07 JSON Schemas, and the
//! OpenAPI schemas of a cluster's kinds.
//!
//! Neither the schema nor the value is trusted, so all work is paid for from a [`Budget`].

mod alternatives;
mod document;
mod equality;
mod evaluate;
mod format;
mod lists;
mod objects;
mod pattern;
mod scalars;
mod spot;
#[cfg(test)]
mod tests;
mod types;
mod undeclared;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::budget::{Budget, Exhausted};
use crate::field::Step;
use document::{Dialect, Document, Place};
use evaluate::Evaluation;
pub use pattern::compile_draft7_pattern;
use spot::{Spot, Supplied};
pub use types::Types;

const MAX_FINDINGS: usize = 100;
/// Beside `if`, the condition in words, for the messages about the fields that `then` requires or forbids.
pub const WHEN: &str = "x-oam-when";

type Keywords = Map<String, Value>;
type Outcome<T> = Result<T, Exhausted>;

/// What the evaluator found in a value. The caller knows where that value was written, and makes a diagnostic of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Relative to the checked value. For a missing or undeclared property, it ends in its name.
    pub at: Vec<Step>,
    pub flaw: Flaw,
    /// Worded to follow a field path and a colon.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Missing,
    /// No value of this JSON type would do.
    WrongType,
    Invalid,
    /// The schema lists an object's properties without this one, but does not forbid others.
    Undeclared,
}

/// A place in a shared document.
#[derive(Clone, Debug)]
pub struct JsonSchema {
    document: Arc<Document>,
    place: Place,
}

impl JsonSchema {
    pub fn draft7(document: Value) -> Self {
        JsonSchema { document: Arc::new(Document::new(|| document, Dialect::Draft7)), place: Place::default() }
    }

    /// A self-contained OpenAPI v3 or CRD schema.
    pub fn kubernetes(document: Value) -> Self {
        Self::kubernetes_on_demand(|| document)
    }

    /// Makes a Kubernetes schema that takes no memory until it is first read.
    pub fn kubernetes_on_demand(make: impl FnOnce() -> Value + Send + 'static) -> Self {
        JsonSchema { document: Arc::new(Document::new(make, Dialect::Kubernetes)), place: Place::default() }
    }

    /// The schema at this place, as written.
    pub fn value(&self) -> &Value {
        self.place.find(&self.document.root).unwrap_or(&Value::Null)
    }

    /// The target of a `$ref` in the same document.
    pub fn follow(&self, reference: &str) -> Option<&Value> {
        self.document.resolve(reference).map(|(_, target)| target)
    }

    /// The target of a `$ref` as a schema of its own, which shares the document.
    pub fn at(&self, reference: &str) -> Option<JsonSchema> {
        self.document.resolve(reference).map(|(place, _)| self.moved_to(place))
    }

    /// The nearest declaration of a property, looking through `$ref` and `allOf`.
    pub fn property(&self, name: &str) -> Option<JsonSchema> {
        let mut queue = VecDeque::from([(self.place.clone(), self.value())]);
        let mut seen = HashSet::new();
        while let Some((place, schema)) = queue.pop_front() {
            if !seen.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            if let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
                queue.extend(self.document.resolve(reference));
                if self.document.dialect == Dialect::Draft7 {
                    continue;
                }
            }
            if schema.get("properties").is_some_and(|properties| properties.get(name).is_some()) {
                return Some(self.moved_to(place.field("properties").field(name)));
            }
            let parts = schema.get("allOf").and_then(Value::as_array).into_iter().flatten();
            queue.extend(parts.enumerate().map(|(index, part)| (place.field("allOf").index(index), part)));
        }
        None
    }

    /// What is wrong with `value`: at most 100 findings, with the undeclared fields last.
    ///
    /// `supplied` are the paths that someone fills in later. Nothing at, above or under one is missing,
    /// and a null there stands for any value.
    pub fn check(&self, value: &Value, supplied: &[Vec<Step>], budget: &mut Budget) -> Result<Vec<Finding>, Exhausted> {
        budget.spend_on_bytes(self.place.bytes())?;
        let schema = self.value();
        let supplied = Supplied::of(supplied, budget)?;
        let spot = Spot::root(value, supplied.as_ref(), schema);
        let mut evaluation = Evaluation::new(&self.document, budget);
        evaluation.evaluate(schema, &spot)?;
        evaluation.suggest_misspellings(schema, value)?;
        evaluation.find_undeclared(schema, &spot)?;
        Ok(evaluation.findings)
    }

    fn moved_to(&self, place: Place) -> JsonSchema {
        JsonSchema { document: self.document.clone(), place }
    }
}

/// Whether a schema only gives a type, fields or items, as most do. One pass over its few keys saves
/// looking for each of the other keywords.
fn is_plain(schema: &Keywords) -> bool {
    schema.keys().all(|keyword| {
        matches!(keyword.as_str(), "type" | "properties" | "required" | "items" | "default" | "description" | "title")
    })
}

/// The entries of a keyword that takes a list.
fn list<'a>(schema: &'a Keywords, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn map<'a>(schema: &'a Keywords, keyword: &str) -> Option<&'a Keywords> {
    schema.get(keyword).and_then(Value::as_object)
}

fn is_on(schema: &Keywords, keyword: &str) -> bool {
    schema.get(keyword) == Some(&Value::Bool(true))
}

/// A keyword that takes a count, which may be written as `2.0`.
fn count(schema: &Keywords, keyword: &str) -> Option<usize> {
    schema.get(keyword).and_then(Value::as_f64).filter(|count| *count >= 0.0).map(|count| count as usize)
}
