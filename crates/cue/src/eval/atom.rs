//! Scalar values, and the results of expressions.

use std::cmp::Ordering;
use std::fmt;

use machinery::field::shorten;

use super::{Check, Node};
use crate::kinds::Kinds;
use crate::number::Number;

/// A concrete value that is neither a struct nor a list.
#[derive(Clone, Copy, Debug)]
pub enum Atom<'a> {
    Null,
    Bool(bool),
    Number(&'a Number),
    String(&'a str),
    Bytes(&'a [u8]),
}

impl Atom<'_> {
    pub fn kind(self) -> Kinds {
        match self {
            Atom::Null => Kinds::NULL,
            Atom::Bool(_) => Kinds::BOOL,
            Atom::Number(number) if number.is_float() => Kinds::FLOAT,
            Atom::Number(_) => Kinds::INT,
            Atom::String(_) => Kinds::STRING,
            Atom::Bytes(_) => Kinds::BYTES,
        }
    }

    /// Compares two atoms of one kind. An `int` and a `float` are compared by value.
    pub fn compare(self, other: Atom<'_>) -> Option<Ordering> {
        match (self, other) {
            (Atom::Null, Atom::Null) => Some(Ordering::Equal),
            (Atom::Bool(left), Atom::Bool(right)) => Some(left.cmp(&right)),
            (Atom::Number(left), Atom::Number(right)) => Some(left.compare(right)),
            (Atom::String(left), Atom::String(right)) => Some(left.cmp(right)),
            (Atom::Bytes(left), Atom::Bytes(right)) => Some(left.cmp(right)),
            _ => None,
        }
    }

    pub fn equals(self, other: Atom<'_>) -> bool {
        self.compare(other) == Some(Ordering::Equal)
    }

    /// Returns the number of bytes that reading the atom may touch.
    pub fn size(self) -> usize {
        match self {
            Atom::Null | Atom::Bool(_) | Atom::Number(_) => 0,
            Atom::String(text) => text.len(),
            Atom::Bytes(bytes) => bytes.len(),
        }
    }
}

/// Writes the atom for a message.
impl fmt::Display for Atom<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Atom::Null => out.write_str("null"),
            Atom::Bool(truth) => write!(out, "{truth}"),
            Atom::Number(number) => out.write_str(&shorten(&number.to_string())),
            Atom::String(text) => write!(out, "{:?}", shorten(text)),
            Atom::Bytes(bytes) => write!(
                out,
                "'{}'",
                shorten(&bytes.iter().take(256).copied().collect::<Vec<_>>().escape_ascii().to_string())
            ),
        }
    }
}

/// The result of an expression.
#[derive(Clone, Copy)]
pub enum Term<'a> {
    Atom(Atom<'a>),
    /// A node may not be evaluated yet. After [`super::Evaluator::concrete`] it is a struct or a list.
    Node(&'a Node<'a>),
    Type(Kinds),
    Check(&'a Check<'a>),
}

impl Term<'_> {
    /// Returns the kinds that the term is known to be among.
    pub fn kinds(self) -> Kinds {
        match self {
            Term::Atom(atom) => atom.kind(),
            Term::Node(node) => node.kinds.get(),
            Term::Type(kinds) => kinds,
            Term::Check(check) => check.kinds(),
        }
    }
}

impl<'a> From<Atom<'a>> for Term<'a> {
    fn from(atom: Atom<'a>) -> Self {
        Term::Atom(atom)
    }
}

impl From<bool> for Term<'_> {
    fn from(truth: bool) -> Self {
        Term::Atom(Atom::Bool(truth))
    }
}

impl fmt::Display for Term<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Term::Atom(atom) => atom.fmt(out),
            Term::Check(check) => check.fmt(out),
            Term::Node(node) if let Some(atom) = node.atom.get() => atom.fmt(out),
            _ if self.kinds() == Kinds::STRUCT => out.write_str("a struct"),
            _ if self.kinds() == Kinds::LIST => out.write_str("a list"),
            _ => self.kinds().fmt(out),
        }
    }
}
