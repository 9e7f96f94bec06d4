//! Checks values against schemas that arrive at run time: users' draft-07 JSON Schemas, and the
//! OpenAPI schemas of a cluster's kinds.
//!
//! Neither the schema nor the value is trusted, so every step of a check is charged to a [`Budget`].

mod alternatives;
mod document;
mod equality;
mod evaluate;
mod format;
mod instance;
mod lists;
mod objects;
mod pattern;
mod scalars;
#[cfg(test)]
mod tests;
mod types;
mod undeclared;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::budget::{Budget, Exhausted};
use crate::field::Step;
use document::{Dialect, Document, SchemaPath};
use evaluate::Evaluation;
use instance::{Instance, SuppliedPaths};
pub use pattern::compile_draft7_pattern;
pub use types::Types;

const MAX_FINDINGS: usize = 100;
/// The keyword beside `if` that gives the condition in words. It is added to the messages about the fields that `then`
/// requires or forbids.
pub const WHEN: &str = "x-oam-when";

type Keywords = Map<String, Value>;
/// The result of work that is charged to a budget.
type Budgeted<T> = Result<T, Exhausted>;

/// True in the schema of Kubernetes' quantities, which itself allows any string.
pub(crate) const QUANTITY_KEYWORD: &str = "x-oam-quantity";

/// One problem in a checked value. The caller knows where that value was written, and turns this into a diagnostic.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The path from the checked value. For a missing or undeclared property, it ends in the property's name.
    pub at: Vec<Step>,
    pub flaw: FindingKind,
    /// The message is worded to follow a field path and a colon.
    pub message: String,
}

/// The kind of problem that a [`Finding`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingKind {
    /// A required property is absent.
    Missing,
    /// The schema accepts no value of this JSON type.
    WrongType,
    /// The value breaks any other rule.
    Invalid,
    /// The schema lists an object's properties without this one, but does not forbid others.
    Undeclared,
    /// The property is undeclared, and its name nearly spells a declared one.
    Misspelt,
}

impl FindingKind {
    /// Whether the finding is about a property that the schema allows but does not mention.
    pub fn is_undeclared(self) -> bool {
        matches!(self, FindingKind::Undeclared | FindingKind::Misspelt)
    }
}

/// A schema, held as a path into a document that other schemas may share.
#[derive(Clone, Debug)]
pub struct JsonSchema {
    document: Arc<Document>,
    schema_path: SchemaPath,
}

impl JsonSchema {
    /// Reads a document as JSON Schema draft-07.
    pub fn draft7(document: Value) -> Self {
        JsonSchema {
            document: Arc::new(Document::new(|| document, Dialect::Draft7)),
            schema_path: SchemaPath::default(),
        }
    }

    /// Reads a document as a self-contained OpenAPI v3 or CRD schema.
    pub fn kubernetes(document: Value) -> Self {
        Self::kubernetes_on_demand(|| document)
    }

    /// Makes a Kubernetes schema that takes no memory until it is first read.
    pub fn kubernetes_on_demand(make: impl FnOnce() -> Value + Send + 'static) -> Self {
        JsonSchema { document: Arc::new(Document::new(make, Dialect::Kubernetes)), schema_path: SchemaPath::default() }
    }

    /// Returns the schema as it is written in its document.
    pub fn value(&self) -> &Value {
        self.schema_path.find(&self.document.root).unwrap_or(&Value::Null)
    }

    /// Returns the target of a `$ref` in the same document.
    pub fn follow(&self, reference: &str) -> Option<&Value> {
        self.document.resolve(reference).map(|(_, target)| target)
    }

    /// Returns the target of a `$ref` as a schema of its own, which shares the document.
    pub fn at(&self, reference: &str) -> Option<JsonSchema> {
        self.document.resolve(reference).map(|(schema_path, _)| self.with_path(schema_path))
    }

    /// Returns the nearest declaration of a property, looking through `$ref` and `allOf`.
    pub fn property(&self, name: &str) -> Option<JsonSchema> {
        let mut queue = VecDeque::from([(self.schema_path.clone(), self.value())]);
        let mut seen = HashSet::new();
        while let Some((schema_path, schema)) = queue.pop_front() {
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
                return Some(self.with_path(schema_path.field("properties").field(name)));
            }
            let subschemas = schema.get("allOf").and_then(Value::as_array).into_iter().flatten();
            for (index, subschema) in subschemas.enumerate() {
                queue.push_back((schema_path.field("allOf").index(index), subschema));
            }
        }
        None
    }

    /// Returns at most 100 problems in `value`, with the undeclared fields last.
    ///
    /// `supplied` lists the paths that someone fills in later. No field at, above or under such a path counts as
    /// missing, and a null there stands for any value.
    pub fn check(&self, value: &Value, supplied: &[Vec<Step>], budget: &mut Budget) -> Result<Vec<Finding>, Exhausted> {
        budget.spend_on_bytes(self.schema_path.bytes())?;
        let schema = self.value();
        let supplied = SuppliedPaths::of(supplied, budget)?;
        let instance = Instance::root(value, supplied.as_ref(), schema);
        let mut evaluation = Evaluation::new(&self.document, budget);
        evaluation.evaluate(schema, &instance)?;
        evaluation.suggest_misspellings(schema, value)?;
        evaluation.find_undeclared(schema, &instance)?;
        Ok(evaluation.findings.into_iter().map(|recorded| recorded.finding).collect())
    }

    fn with_path(&self, schema_path: SchemaPath) -> JsonSchema {
        JsonSchema { document: self.document.clone(), schema_path }
    }
}

/// Whether a schema only gives a type, fields or items, as most do. One pass over its few keys saves
/// looking for each of the other keywords.
fn is_plain(schema: &Keywords) -> bool {
    schema.keys().all(|keyword| {
        matches!(keyword.as_str(), "type" | "properties" | "required" | "items" | "default" | "description" | "title")
    })
}

/// Returns the entries of a keyword that takes a list.
fn list<'a>(schema: &'a Keywords, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn map<'a>(schema: &'a Keywords, keyword: &str) -> Option<&'a Keywords> {
    schema.get(keyword).and_then(Value::as_object)
}

fn is_true(schema: &Keywords, keyword: &str) -> bool {
    schema.get(keyword) == Some(&Value::Bool(true))
}

/// Reads a keyword that takes a count, which may be written as `2.0`.
fn count(schema: &Keywords, keyword: &str) -> Option<usize> {
    schema.get(keyword).and_then(Value::as_f64).filter(|count| *count >= 0.0).map(|count| count as usize)
}
