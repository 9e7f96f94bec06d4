//! What callers do with an evaluator: make values, combine them, and read them.

use std::sync::Arc;

use machinery::decode::Extent;
use machinery::field::Step;

use super::node::{Conjunct, Context, InputPath, Source};
use super::{Evaluator, Exported, Failure, FailureKind, Label, Node, Outcome, Strictness, Term};
use crate::program::{Presence, Program};

/// Decoded JSON takes about this many times the memory of its text.
const COPY_BYTES_PER_JSON_BYTE: usize = 16;

/// A value of an evaluation. It is evaluated as far as it is read.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) evaluator: &'a Evaluator<'a>,
    pub(super) node: &'a Node<'a>,
}

/// A place in the JSON that the caller gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The number that was given to [`Evaluator::json`].
    pub source: usize,
    pub path: Vec<Step>,
}

/// The outermost level of a value.
pub enum Shape<'a> {
    Struct(Vec<Member<'a>>),
    /// `rest` constrains any further items. It is `None` if there can be none.
    List {
        items: Vec<Value<'a>>,
        rest: Option<Value<'a>>,
    },
    Scalar(serde_json::Value),
    /// The value, or the set of its fields, depends on one that arrives at run time.
    Unknown,
    /// The value is a type, has several alternatives, or is incomplete.
    Other,
}

/// A field of a struct that is neither hidden nor a definition.
pub struct Member<'a> {
    pub name: &'a str,
    pub value: Value<'a>,
    /// Whether the field is only a constraint, which applies once something else gives the field.
    pub is_optional: bool,
}

impl<'a> Evaluator<'a> {
    /// Converts a result for the caller. After an abort, even a result that looks right cannot be trusted.
    pub(super) fn report<T>(&'a self, outcome: Outcome<'a, T>) -> Result<T, Failure> {
        self.abort.get().map_or(outcome, Err).map_err(|bottom| bottom.to_failure())
    }

    pub(super) fn value_of(&'a self, sources: Outcome<'a, Vec<Source<'a>>>) -> Result<Value<'a>, Failure> {
        let conjunct = |source| Conjunct::new(source, Context::default());
        let node = sources.and_then(|sources| self.temporary(&Vec::from_iter(sources.into_iter().map(conjunct))));
        self.report(node).map(|node| Value { evaluator: self, node })
    }

    /// Makes the value of a program, unified with top-level `fields` from the caller.
    pub fn run(&'a self, program: Arc<Program>, fields: &[(&str, Value<'a>)]) -> Result<Value<'a>, Failure> {
        self.value_of(self.keep(&self.memory.programs, program).and_then(|program| {
            let mut sources = vec![Source::Expr(&program.root, None)];
            // A program without fields from the caller need not be a struct.
            if !fields.is_empty() {
                sources.push(self.fields_source(fields)?);
            }
            Ok(sources)
        }))
    }

    /// Makes a value of JSON. With a `source`, failures and exports say which part of it a value came from. A value
    /// that is computed from several sources counts as coming from the one with the highest number.
    pub fn json(&'a self, json: Arc<serde_json::Value>, source: Option<usize>) -> Result<Value<'a>, Failure> {
        let root = source.map(|source| self.keep(&self.memory.inputs, InputPath { source, parent: None })).transpose();
        self.value_of(root.and_then(|root| Ok(vec![Source::Json(self.keep(&self.memory.json, json)?, root)])))
    }

    /// Makes a value that has an unknown one at `path`. `origin` says where that will come from.
    pub fn unknown_at(&'a self, path: &[Step], origin: &str) -> Result<Value<'a>, Failure> {
        let mut value = self.value_of(self.keep_str(origin.to_owned()).map(|origin| vec![Source::Unknown(origin)]))?;
        for step in path.iter().rev() {
            value = match step {
                Step::Field(name) => self.structure(&[(name, value)])?,
                Step::Index(index) => {
                    self.report(self.spend_on_entries(*index))?;
                    let earlier = std::iter::repeat_n(self.all(&[])?, *index);
                    self.list(&Vec::from_iter(earlier.chain([value])), true)?
                }
            };
        }
        Ok(value)
    }

    /// Unifies values, as `&` does. Without any, it gives `_`.
    pub fn all(&'a self, values: &[Value<'a>]) -> Result<Value<'a>, Failure> {
        self.value_of(Ok(values.iter().map(|value| Source::Term(Term::Node(value.node))).collect()))
    }

    /// Unifies what values have been evaluated to. Their defaults stay open, and their closedness and patterns are lost.
    pub fn all_results(&'a self, values: &[Value<'a>]) -> Result<Value<'a>, Failure> {
        self.value_of(Ok(values.iter().map(|value| Source::Result(value.node)).collect()))
    }

    /// Makes an open struct.
    pub fn structure(&'a self, fields: &[(&str, Value<'a>)]) -> Result<Value<'a>, Failure> {
        self.value_of(self.fields_source(fields).map(|source| vec![source]))
    }

    /// Makes a list. An open one may get more items.
    pub fn list(&'a self, items: &[Value<'a>], is_open: bool) -> Result<Value<'a>, Failure> {
        let items = self.keep_list(&self.memory.terms, items.iter().map(|item| Term::Node(item.node)).collect());
        self.value_of(items.map(|items| vec![if is_open { Source::OpenItems(items) } else { Source::Items(items) }]))
    }

    /// Pays for work that the caller does on values.
    pub fn charge(&'a self, steps: usize) -> Result<(), Failure> {
        self.report(self.spend(steps))
    }

    /// Pays for the caller's copy of some JSON.
    pub fn charge_for(&'a self, json: &serde_json::Value) -> Result<(), Failure> {
        self.report(self.spend_on_bytes(Extent::of(json).bytes * COPY_BYTES_PER_JSON_BYTE))
    }

    fn fields_source(&'a self, fields: &[(&str, Value<'a>)]) -> Outcome<'a, Source<'a>> {
        let field = |(name, value): &(&str, Value<'a>)| {
            Ok((Label::Regular(self.keep_str((*name).to_owned())?), Term::Node(value.node)))
        };
        let fields = fields.iter().map(field).collect::<Outcome<'a, _>>()?;
        self.keep_list(&self.memory.fields, fields).map(Source::Fields)
    }
}

impl<'a> Value<'a> {
    fn with(self, node: &'a Node<'a>) -> Self {
        Value { node, ..self }
    }

    /// Finds a regular field of the value or its default. A field whose condition is incomplete is not there.
    pub fn field(self, name: &str) -> Result<Option<Value<'a>>, Failure> {
        let evaluator = self.evaluator;
        let found = evaluator.chosen(self.node).and_then(|node| {
            node.error.get().map_or(Ok(()), Err)?;
            let label = Label::Regular(evaluator.keep_str(name.to_owned())?);
            node.unknown_declaration(label).map_or(Ok(()), Err)?;
            let Some(field) = node.child(label) else { return Ok(None) };
            Ok(self.is_present(field)?.then(|| self.with(field)))
        });
        evaluator.report(found)
    }

    /// Returns the fields that [`Value::field`] finds, in CUE's order. It is `None` if the value is not a struct.
    pub fn fields(self) -> Result<Option<Vec<(&'a str, Value<'a>)>>, Failure> {
        let evaluator = self.evaluator;
        let found = evaluator.chosen(self.node).and_then(|node| {
            match node.failure() {
                Some(failure) if failure.kind > FailureKind::Incomplete => return Err(failure),
                None if !node.is_struct() => return Ok(None),
                _ => {}
            }
            let mut fields = Vec::new();
            for field in node.children.iter().filter(|field| matches!(field.label, Some(Label::Regular(_)))) {
                fields.extend(self.is_present(field)?.then_some(field));
            }
            let ordered = evaluator.in_order(node, fields, |_| true)?.into_iter();
            Ok(Some(ordered.filter_map(|field| Some((field.label?.text(), self.with(field)))).collect()))
        });
        evaluator.report(found)
    }

    fn is_present(self, field: &'a Node<'a>) -> Outcome<'a, bool> {
        match self.evaluator.presence(field) {
            Err(failure) if failure.kind <= FailureKind::Incomplete => Ok(false),
            presence => Ok(presence? > Presence::Optional),
        }
    }

    /// Evaluates the outermost level of the value. It takes no default.
    pub fn shape(self) -> Result<Shape<'a>, Failure> {
        let shape = match self.evaluator.result_of(self.node).and_then(|node| self.shape_of(node)) {
            Err(failure) if failure.kind == FailureKind::Unknown => Ok(Shape::Unknown),
            Err(failure) if failure.is_provisional() => Ok(Shape::Other),
            other => other,
        };
        self.evaluator.report(shape)
    }

    fn shape_of(self, node: &'a Node<'a>) -> Outcome<'a, Shape<'a>> {
        let evaluator = self.evaluator;
        node.failure().map_or(Ok(()), Err)?;
        if node.alternatives.get().is_some() {
            return Ok(Shape::Other);
        }
        if let Some(atom) = node.atom.get() {
            return evaluator.export_atom(atom).map(Shape::Scalar);
        }
        if node.is_list() {
            let items = evaluator.members(node)?.into_iter().map(|item| self.with(item)).collect();
            return Ok(Shape::List { items, rest: evaluator.further_item(node)?.map(|rest| self.with(rest)) });
        }
        if !node.is_struct() {
            return Ok(Shape::Other);
        }
        let mut members = Vec::new();
        for field in node.children.iter() {
            let Some(Label::Regular(name)) = field.label else { continue };
            evaluator.spend_on_entries(1)?;
            let is_optional = match evaluator.presence(field)? {
                Presence::Absent => continue,
                Presence::Required => return Ok(Shape::Other),
                presence => presence == Presence::Optional,
            };
            members.push(Member { name, value: self.with(field), is_optional });
        }
        Ok(Shape::Struct(members))
    }

    /// Whether nothing constrains the value, as for the further items of `[1, ...]`.
    pub fn is_top(self) -> bool {
        self.evaluator.apply_patterns(self.node).is_ok() && self.node.conjuncts.is_empty()
    }

    /// Returns the comments that start with `+` above the declarations of this field, without that sign, and its
    /// attributes.
    pub fn directives(self) -> Vec<&'a str> {
        let is_in_effect = |conjunct: &Conjunct<'a>| match conjunct.source {
            Source::Guarded(guard, _) => self.evaluator.frames_of(guard).is_ok_and(|frames| !frames.is_empty()),
            _ => true,
        };
        let fields = self.node.conjuncts.iter().filter(is_in_effect).filter_map(|conjunct| conjunct.field);
        // Running out of budget ends the evaluation, so the caller's next use of any value fails.
        let is_paid = |comment: &&'a str| self.evaluator.spend(1 + comment.len() / 8).is_ok();
        fields.flat_map(|field| &field.directives).map(String::as_str).take_while(is_paid).collect()
    }

    /// Fails if any part of the value has a fault. The value may be incomplete.
    pub fn check(self) -> Result<(), Failure> {
        self.evaluator.report(self.evaluator.validate(self.node, Strictness::NoFaults))
    }

    /// Converts the value, which must be concrete apart from its unknown parts.
    pub fn export(self) -> Result<Exported, Failure> {
        self.evaluator.report(self.evaluator.export(self.node))
    }
}
