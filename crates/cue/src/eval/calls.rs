//! The calls to the outside in a workflow step's template. The evaluator only finds them. Its caller makes each call, and
//! runs the template again with the answer filled in.

use std::collections::HashSet;

use super::node::Source;
use super::value::Value;
use super::{Evaluator, Failure, FailureKind, Label, Node, Outcome, Term};
use crate::program::{CALL_FIELD, Presence};

/// The place of a call in its template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallPath(Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Segment {
    Index(usize),
    Regular(String),
    Hidden(String),
}

impl CallPath {
    /// Returns the name of the call's own field.
    pub fn last_name(&self) -> &str {
        match self.0.last() {
            Some(Segment::Regular(name) | Segment::Hidden(name)) => name,
            _ => "",
        }
    }
}

impl std::fmt::Display for CallPath {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(out, "[{index}]")?,
                Segment::Regular(name) | Segment::Hidden(name) if position == 0 => out.write_str(name)?,
                Segment::Regular(name) | Segment::Hidden(name) => write!(out, ".{name}")?,
            }
        }
        Ok(())
    }
}

pub struct Call<'a> {
    pub path: CallPath,
    /// The package and its member, such as `kube.#Apply`.
    pub name: String,
    pub value: Value<'a>,
}

struct Search<'a, 's> {
    evaluator: &'a Evaluator<'a>,
    answered: &'s HashSet<CallPath>,
    path: Vec<Segment>,
}

impl<'a> Value<'a> {
    /// Finds the first call that has no answer yet: inner ones first, by their `@step` attribute and then in field order.
    /// The top-level fields `given` are data, and are not searched.
    pub fn next_call(self, answered: &HashSet<CallPath>, given: &[&str]) -> Result<Option<Call<'a>>, Failure> {
        let mut search = Search { evaluator: self.evaluator, answered, path: Vec::new() };
        self.evaluator.report(search.visit(self.node, given))
    }

    /// Unifies the value with an answer at the place of its call.
    pub fn with_answer(self, path: &CallPath, mut answer: Value<'a>) -> Result<Value<'a>, Failure> {
        let evaluator = self.evaluator;
        for segment in path.0.iter().rev() {
            answer = match segment {
                Segment::Regular(name) => evaluator.structure(&[(name, answer)])?,
                Segment::Hidden(name) => evaluator.value_of(evaluator.keep_str(name.clone()).and_then(|name| {
                    let field = vec![(Label::Special(name), Term::Node(answer.node))];
                    Ok(vec![Source::Fields(evaluator.keep_list(&evaluator.memory.fields, field)?)])
                }))?,
                Segment::Index(index) => {
                    let earlier = std::iter::repeat_n(evaluator.all(&[])?, *index);
                    evaluator.list(&Vec::from_iter(earlier.chain([answer])), true)?
                }
            };
        }
        evaluator.all(&[self, answer])
    }
}

impl<'a> Search<'a, '_> {
    fn visit(&mut self, node: &'a Node<'a>, skipped: &[&str]) -> Outcome<'a, Option<Call<'a>>> {
        let evaluator = self.evaluator;
        let _level = evaluator.descend()?;
        let node = match evaluator.chosen(node) {
            Err(failure) if failure.kind <= FailureKind::Invalid => return Ok(None),
            chosen => chosen?,
        };
        // A struct that has failed may have lost a call, which must not pass for done.
        let is_fatal = |failure: &&super::Bottom<'a>| {
            failure.kind > FailureKind::Invalid || (failure.kind == FailureKind::Invalid && node.is_struct())
        };
        node.error.get().filter(is_fatal).map_or(Ok(()), Err)?;
        let name = self.name_of_call(node);
        if name.is_some() && self.answered.contains(&CallPath(self.path.clone())) {
            return Ok(None);
        }
        for field in self.fields_in_order(node)? {
            let segment = match field.label {
                Some(Label::Regular(name)) if skipped.contains(&name) => continue,
                Some(Label::Regular(name)) => Segment::Regular(name.to_owned()),
                Some(Label::Special(name)) => Segment::Hidden(name.to_owned()),
                Some(Label::Index(index)) => Segment::Index(index),
                None => continue,
            };
            self.path.push(segment);
            let found = self.visit(field, &[])?;
            self.path.pop();
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(name.map(|name| Call { path: CallPath(self.path.clone()), name, value: Value { evaluator, node } }))
    }

    /// A template may also spell a call out, with the fields `#provider` and `#do`.
    fn name_of_call(&self, node: &'a Node<'a>) -> Option<String> {
        let text = |field: &'static str| {
            let exported = self.evaluator.export(node.child(Label::Special(field))?).ok()?;
            Some(exported.value.as_str()?.to_owned())
        };
        text(CALL_FIELD).or_else(|| Some(format!("{}.{}", text("#provider")?, text("#do")?)))
    }

    fn fields_in_order(&self, node: &'a Node<'a>) -> Outcome<'a, Vec<&'a Node<'a>>> {
        let evaluator = self.evaluator;
        let mut fields = Vec::new();
        for field in node.children.iter().filter(|field| field.label.is_some_and(|label| !label.is_definition())) {
            match evaluator.presence(field) {
                Ok(presence) => fields.extend((presence > Presence::Optional).then_some(field)),
                Err(failure) if failure.kind <= FailureKind::Incomplete => {}
                Err(failure) => return Err(failure),
            }
        }
        if node.is_list() {
            return Ok(fields);
        }
        // An answer names the field of its call again, which must not move the calls that are left.
        let mut fields = evaluator.in_order(node, fields, |used| used.body().is_some())?;
        fields.sort_by_cached_key(|field| {
            let directives = Value { evaluator, node: field }.directives();
            let step = directives.iter().find_map(|each| each.strip_prefix("@step(")?.strip_suffix(')')?.parse().ok());
            step.unwrap_or(u32::MAX)
        });
        Ok(fields)
    }
}
