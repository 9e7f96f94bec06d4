//! Unifies scalars, types, bounds and validators.

use std::cmp::Ordering;
use std::fmt;

use super::node::Context;
use super::{Atom, Evaluator, Kinds, Node, Outcome, Problem, Term};
use crate::library::Function;
use crate::program::{BinaryOperator, Comparison};

/// A constraint that can be decided only for a concrete value.
pub enum Check<'a> {
    Bound(Comparison, Atom<'a>),
    /// A function that gets the value as its first argument, before these.
    Validator(&'static Function, &'a [Term<'a>]),
}

impl Check<'_> {
    pub fn kinds(&self) -> Kinds {
        match self {
            Check::Bound(Comparison::NotEqual, Atom::Null) => Kinds::ALL.without(Kinds::NULL),
            Check::Bound(_, Atom::Number(_)) => Kinds::NUMBER,
            Check::Bound(_, limit) => limit.kind(),
            Check::Validator(function, _) => function.parameters.first().map_or(Kinds::ALL, |first| first.kinds()),
        }
    }

    /// Whether no value is at least this lower bound and at most that upper one.
    fn excludes(&self, upper: &Check<'_>) -> bool {
        use Comparison::{AtLeast, AtMost, Greater, Less};
        let (Check::Bound(from @ (Greater | AtLeast), low), Check::Bound(to @ (Less | AtMost), high)) = (self, upper)
        else {
            return false;
        };
        match low.compare(*high) {
            Some(Ordering::Greater) => true,
            Some(Ordering::Equal) => *from == Greater || *to == Less,
            _ => false,
        }
    }
}

impl fmt::Display for Check<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Check::Bound(comparison, limit) => write!(out, "{}{limit}", BinaryOperator::Compare(*comparison).symbol()),
            Check::Validator(function, [Term::Atom(argument)]) => write!(out, "{}({argument})", function.name),
            Check::Validator(function, _) => out.write_str(function.name),
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Adds an atom, a type or a check to a node.
    pub(super) fn add_term(&'a self, node: &'a Node<'a>, term: Term<'a>, context: Context<'a>) -> Outcome<'a, ()> {
        node.has_acyclic_value.set(node.has_acyclic_value.get() || !context.is_cyclic);
        self.restrict(node, term)?;
        match term {
            Term::Atom(atom) => match node.atom.get() {
                None => node.atom.set(Some(atom)),
                Some(earlier) => {
                    self.spend(atom.size() / 64)?;
                    if !earlier.equals(atom) {
                        return Err(self.fail(Problem::Conflict(earlier.into(), term)));
                    }
                }
            },
            Term::Check(check) => {
                self.spend_on_entries(1 + node.checks.len() / 8)?;
                if let Some(other) = node.checks.iter().find(|other| other.excludes(check) || check.excludes(other)) {
                    return Err(self.fail(Problem::Conflict(Term::Check(other), term)));
                }
                node.checks.push(check);
            }
            Term::Type(_) | Term::Node(_) => node.has_type.set(true),
        }
        Ok(())
    }

    /// Narrows the node's kinds to those of a term.
    pub(super) fn restrict(&'a self, node: &'a Node<'a>, term: Term<'a>) -> Outcome<'a, ()> {
        let earlier = node.kinds.get();
        if !earlier.overlaps(term.kinds()) {
            return Err(self.fail(Problem::Conflict(node.atom.get().map_or(Term::Type(earlier), Term::Atom), term)));
        }
        node.kinds.set(earlier.and(term.kinds()));
        Ok(())
    }

    pub(super) fn apply_check(&'a self, check: &'a Check<'a>, value: Term<'a>) -> Outcome<'a, ()> {
        let holds = match check {
            Check::Bound(comparison, limit) => self.compare(*comparison, value, Term::Atom(*limit))?,
            Check::Validator(function, arguments) => {
                matches!(function.call(self, &[&[value], *arguments].concat())?, Term::Atom(Atom::Bool(true)))
            }
        };
        match check {
            _ if holds => Ok(()),
            Check::Validator(function, _) if function.is_lower_limit && self.may_grow(value)? => {
                Err(self.fail(Problem::NotYetValid(value, check)))
            }
            _ => Err(self.fail(Problem::Violation(value, check))),
        }
    }

    fn may_grow(&'a self, value: Term<'a>) -> Outcome<'a, bool> {
        let Term::Node(node) = value else { return Ok(false) };
        Ok(node.length.get().is_none_or(|length| !length.is_closed))
    }

    pub(super) fn check(&'a self, check: Check<'a>) -> Outcome<'a, Term<'a>> {
        self.keep(&self.memory.checks, check).map(Term::Check)
    }

    pub(crate) fn validator(&'a self, function: &'static Function, arguments: Vec<Term<'a>>) -> Outcome<'a, Term<'a>> {
        self.check(Check::Validator(function, self.keep_list(&self.memory.terms, arguments)?))
    }
}
