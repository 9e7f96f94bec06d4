//! Why a value has no result.

use std::fmt;

use machinery::field::{FieldPath, shorten};

use super::node::InputPath;
use super::{Atom, Check, Evaluator, Input, Kinds, Label, Node, Term};
use crate::number::NumberError;
use crate::program::Position;

const MAX_NAMED_ALTERNATIVES: usize = 8;

pub type Outcome<'a, T> = Result<T, &'a Bottom<'a>>;

/// What a failure means for whoever wanted the value. A later kind takes precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureKind {
    /// The value depends on itself, or contains itself. CUE resolves some cycles that this evaluator does not.
    Cycle,
    /// The value is not concrete, and more data could make it so.
    Incomplete,
    /// The value depends on one that arrives only at run time.
    Unknown,
    /// CUE refuses the value, whatever is added to it.
    Invalid,
    /// CUE may have a value, but this evaluator lacks what it takes.
    Unsupported,
    /// CUE may have a value, but finding it takes too much work or memory, or was cancelled.
    OverBudget,
}

/// A failure as the caller sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    /// The field that failed, from the top of its template.
    pub path: FieldPath,
    /// The place in the template, unless only the caller's data is involved.
    pub position: Option<Position>,
    /// The caller's data that the failed value came from.
    pub input: Option<Input>,
    pub message: String,
}

impl FailureKind {
    /// Whether CUE would fail too.
    pub fn is_certain(self) -> bool {
        matches!(self, FailureKind::Incomplete | FailureKind::Invalid)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_root() {
            write!(out, "{}: ", self.path)?;
        }
        out.write_str(&self.message)?;
        self.position.map_or(Ok(()), |position| write!(out, " ({position})"))
    }
}

impl std::error::Error for Failure {}

/// A failure inside the evaluator. Most are never shown, so the message is made only on demand.
pub struct Bottom<'a> {
    pub kind: FailureKind,
    pub problem: Problem<'a>,
    pub node: Option<&'a Node<'a>>,
    pub position: Position,
    input: Option<&'a InputPath<'a>>,
}

#[derive(Clone, Copy)]
pub enum Problem<'a> {
    Explicit,
    Conflict(Term<'a>, Term<'a>),
    Violation(Term<'a>, &'a Check<'a>),
    /// The value fails a check that more fields or items could pass.
    NotYetValid(Term<'a>, &'a Check<'a>),
    ListLengths(usize, usize),
    NotAllowed,
    /// Every alternative has failed, for these reasons.
    NoAlternative(&'a [&'a Bottom<'a>]),
    StructuralCycle,
    FieldAfterIteration(Label<'a>),
    WrongKind {
        found: Term<'a>,
        wanted: Kinds,
    },
    Operands(&'static str, Term<'a>, Term<'a>),
    Number(NumberError),
    /// A function refuses its arguments, for the reason given.
    Call(&'static str, &'a str),
    User(&'a str),
    /// The struct or list cannot have the field.
    Forbidden(Label<'a>),

    Missing(Label<'a>),
    Required,
    NotConcrete(Term<'a>),
    Ambiguous,
    Cycle,

    Unknown(&'a str),
    Unsupported(&'a str),
    OverBudget,
    TooDeep,
}

impl Problem<'_> {
    fn kind(self) -> FailureKind {
        match self {
            Problem::Missing(_)
            | Problem::Required
            | Problem::NotConcrete(_)
            | Problem::Ambiguous
            | Problem::NotYetValid(..) => FailureKind::Incomplete,
            Problem::Cycle => FailureKind::Cycle,
            Problem::Unknown(_) => FailureKind::Unknown,
            Problem::Unsupported(_) | Problem::Number(NumberError::TooLarge) => FailureKind::Unsupported,
            Problem::OverBudget | Problem::TooDeep => FailureKind::OverBudget,
            _ => FailureKind::Invalid,
        }
    }
}

impl fmt::Display for Problem<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Problem::Explicit => out.write_str("the template makes this an error with `_|_`"),
            Problem::Conflict(one, other) => write!(out, "conflicting values: {one} and {other}"),
            Problem::Violation(value, check) | Problem::NotYetValid(value, check) => {
                write!(out, "{value} does not satisfy {check}")
            }
            Problem::ListLengths(one, other) => write!(out, "conflicting lists of {one} and {other} items"),
            Problem::NotAllowed => out.write_str("the field is not allowed"),
            Problem::NoAlternative(failures) => write_alternatives(failures, out),
            Problem::StructuralCycle => out.write_str("the value contains itself without end"),
            Problem::FieldAfterIteration(label) => write!(out, "the {label} comes from a loop over its own struct"),
            Problem::WrongKind { found, wanted } => write!(out, "found {found}, where {wanted} is needed"),
            Problem::Operands(operator, left, right) => write!(out, "`{operator}` does not work on {left} and {right}"),
            Problem::Number(why) => why.fmt(out),
            Problem::Call(function, why) => write!(out, "{function}: {}", shorten(why).escape_debug()),
            Problem::User(message) => write!(out, "{}", shorten(message).replace(char::is_control, " ")),
            Problem::Forbidden(label) | Problem::Missing(label) => write!(out, "there is no {label}"),
            Problem::Required => out.write_str("the field is required"),
            Problem::NotConcrete(found) => write!(out, "a value is needed, and there is only the type {found}"),
            Problem::Ambiguous => out.write_str("several alternatives fit, and none is the default"),
            Problem::Cycle => out.write_str("the value depends on itself"),
            Problem::Unknown(source) => {
                write!(out, "the value comes from {} at run time", shorten(source).escape_debug())
            }
            Problem::Unsupported(what) => write!(out, "{} is not supported", shorten(what).escape_debug()),
            Problem::OverBudget => out.write_str("evaluating it takes too much work or memory"),
            Problem::TooDeep => out.write_str("its evaluation nests too deeply"),
        }
    }
}

/// Names the value and the alternatives, if each of those is a scalar, a type or a bound.
fn write_alternatives(failures: &[&Bottom<'_>], out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut refused = None;
    let mut alternatives = Vec::new();
    for failure in failures.iter().take(MAX_NAMED_ALTERNATIVES) {
        let (value, alternative) = match failure.problem {
            Problem::Conflict(value, alternative) => (value, alternative),
            Problem::Violation(value, check) => (value, Term::Check(check)),
            _ => return out.write_str("the value fits none of the alternatives"),
        };
        refused = refused.or(Some(value));
        alternatives.push(alternative.to_string());
    }
    alternatives.extend((failures.len() > MAX_NAMED_ALTERNATIVES).then(|| "...".to_owned()));
    match refused {
        Some(value) => write!(out, "{value} does not fit {}", alternatives.join(" | ")),
        None => out.write_str("there is no alternative"),
    }
}

impl Bottom<'_> {
    /// Whether more data, or a later try, could give a value.
    pub fn is_provisional(&self) -> bool {
        self.kind < FailureKind::Invalid
    }

    pub fn to_failure(&self) -> Failure {
        Failure {
            kind: if matches!(self.problem, Problem::StructuralCycle) { FailureKind::Cycle } else { self.kind },
            path: self.node.map(Node::path).unwrap_or_default(),
            position: Some(self.position).filter(|position| position.line > 0),
            input: self.node.and_then(|node| node.input.get()).or(self.input).map(InputPath::to_input),
            message: self.problem.to_string(),
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Makes a failure at the running task's node. One that leaves CUE's result open ends the evaluation.
    pub(crate) fn fail(&'a self, problem: Problem<'a>) -> &'a Bottom<'a> {
        if let Some(abort) = self.abort.get() {
            return abort;
        }
        let is_paid = self.budget.try_borrow_mut().is_ok_and(|mut budget| budget.allocate(size_of::<Bottom>()).is_ok());
        let problem = if is_paid { problem } else { Problem::OverBudget };
        let (node, position) = self.site.get();
        let kind = problem.kind();
        // What a task has read may be why it fails, but not why something is missing.
        let is_in_task = node.is_some_and(|node| node.running.get() > 0);
        let input = self.input.get().filter(|_| is_in_task && kind == FailureKind::Invalid);
        let bottom = self.memory.bottoms.alloc(Bottom { kind, problem, node, position, input });
        if kind > FailureKind::Invalid {
            self.abort.set(Some(bottom));
        }
        bottom
    }

    pub(super) fn fail_at(&'a self, node: &'a Node<'a>, problem: Problem<'a>) -> &'a Bottom<'a> {
        self.at(node, node.position.get(), || self.fail(problem))
    }

    pub(crate) fn wrong_kind(&'a self, found: impl Into<Term<'a>>, wanted: Kinds) -> &'a Bottom<'a> {
        self.fail(Problem::WrongKind { found: found.into(), wanted })
    }

    pub(crate) fn as_string(&'a self, term: Term<'a>) -> Outcome<'a, &'a str> {
        match self.concrete_of(term, Kinds::STRING)? {
            Term::Atom(Atom::String(text)) => Ok(text),
            other => Err(self.wrong_kind(other, Kinds::STRING)),
        }
    }
}
