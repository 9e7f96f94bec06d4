//! Nodes, their conjuncts, and the scopes in which conjuncts are evaluated.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;

use machinery::field::{FieldPath, Step, shorten};

use super::closedness::Tag;
use super::comprehensions::Guard;
use super::disjunctions::{Alternative, Disjunction};
use super::order::StructUse;
use super::references::Trail;
use super::tasks::{Postponed, Task};
use super::{Atom, Bottom, Check, Evaluator, Input, Kinds, Outcome, Term};
use crate::program::{Expr, Field, Position, Presence, Struct};
use crate::syntax::Name;

/// A node with more fields than this also keeps them in a map.
const MAX_SEARCHED_FIELDS: usize = 12;

/// A list that may grow while it is being read. It lends out no reference, so no borrow can fail.
pub struct List<T>(RefCell<Vec<T>>);

impl<T> Default for List<T> {
    fn default() -> Self {
        List(RefCell::default())
    }
}

impl<T: Copy> List<T> {
    pub fn push(&self, item: T) {
        self.0.borrow_mut().push(item);
    }

    pub fn get(&self, index: usize) -> Option<T> {
        self.0.borrow().get(index).copied()
    }

    pub fn len(&self) -> usize {
        self.0.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Also yields the items that are added meanwhile.
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone {
        (0..).map_while(|index| self.get(index))
    }

    pub fn take(&self) -> Vec<T> {
        self.0.take()
    }

    pub fn set(&self, index: usize, item: T) {
        if let Some(slot) = self.0.borrow_mut().get_mut(index) {
            *slot = item;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label<'a> {
    Index(usize),
    /// The label of a field that is part of the data.
    Regular(&'a str),
    /// The label of a hidden field or a definition.
    Special(&'a str),
}

impl<'a> Label<'a> {
    pub fn of(name: &'a Name) -> Self {
        if name.is_regular { Label::Regular(&name.text) } else { Label::Special(&name.text) }
    }

    pub fn is_definition(self) -> bool {
        matches!(self, Label::Special(name) if name.trim_start_matches('_').starts_with('#'))
    }

    pub fn is_data(self) -> bool {
        !matches!(self, Label::Special(_))
    }

    pub fn text(self) -> &'a str {
        match self {
            Label::Regular(text) | Label::Special(text) => text,
            Label::Index(_) => "",
        }
    }

    pub fn to_step(self) -> Step {
        match self {
            Label::Index(index) => Step::Index(index),
            Label::Regular(name) | Label::Special(name) => Step::Field(name.to_owned()),
        }
    }

    pub fn append_to(self, path: FieldPath) -> FieldPath {
        match self {
            Label::Index(index) => path.index(index),
            Label::Regular(name) | Label::Special(name) => path.field(name),
        }
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Label::Index(index) => write!(out, "item {index}"),
            Label::Regular(name) | Label::Special(name) => write!(out, "field {:?}", shorten(name)),
        }
    }
}

/// The place of a value in the JSON that the caller gave.
pub struct InputPath<'a> {
    pub source: usize,
    /// The value that holds this one, and this one's label there.
    pub parent: Option<(&'a InputPath<'a>, Label<'a>)>,
}

impl InputPath<'_> {
    pub fn to_input(&self) -> Input {
        let upwards = std::iter::successors(self.parent, |(parent, _)| parent.parent);
        let mut path = Vec::from_iter(upwards.map(|(_, label)| label.to_step()));
        path.reverse();
        Input { source: self.source, path }
    }
}

/// The frame of one scope.
pub struct Env<'a> {
    pub parent: Option<&'a Env<'a>>,
    /// The node that the scope's struct was unified into, or the value of its variable.
    pub node: &'a Node<'a>,
    pub key: Option<Label<'a>>,
    pub body: Option<&'a Struct>,
    /// The `let`s of `body` that have been used, by index.
    pub lets: List<(usize, &'a Node<'a>)>,
}

/// How a conjunct has reached its node. It passes on to the conjuncts of the node's fields.
#[derive(Clone, Copy, Default)]
pub struct Context<'a> {
    pub tag: Option<&'a Tag<'a>>,
    pub trail: Option<&'a Trail<'a>>,
    /// Whether the conjunct has come through a reference to a value that contains it.
    pub is_cyclic: bool,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Expr(&'a Expr, Option<&'a Env<'a>>),
    /// A field in the body of a comprehension, which counts once for each result of that.
    Guarded(&'a Guard<'a>, &'a Field),
    Term(Term<'a>),
    Json(&'a serde_json::Value, Option<&'a InputPath<'a>>),
    Items(&'a [Term<'a>]),
    Fields(&'a [(Label<'a>, Term<'a>)]),
    /// Like `Items`, for a list that may have more.
    OpenItems(&'a [Term<'a>]),
    AnyOf(&'a [Term<'a>]),
    /// The value that a node has been evaluated to, without its closedness and its patterns.
    Result(&'a Node<'a>),
    Unknown(&'a str),
}

#[derive(Clone, Copy)]
pub struct Conjunct<'a> {
    pub source: Source<'a>,
    pub context: Context<'a>,
    /// The declaration that gave the conjunct to its field.
    pub field: Option<&'a Field>,
}

impl<'a> Conjunct<'a> {
    pub fn new(source: Source<'a>, context: Context<'a>) -> Self {
        Conjunct { source, context, field: None }
    }

    pub fn of_field(field: &'a Field, env: &'a Env<'a>, context: Context<'a>) -> Self {
        Conjunct { source: Source::Expr(&field.value, Some(env)), context, field: Some(field) }
    }
}

/// A constraint on all the fields or items whose labels match.
#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    Fields { matcher: Term<'a>, field: &'a Field, env: &'a Env<'a>, context: Context<'a> },
    ItemsFrom(usize, Conjunct<'a>),
}

#[derive(Clone, Copy)]
pub struct ListLength {
    pub min: usize,
    pub is_closed: bool,
}

#[derive(Default)]
pub struct Node<'a> {
    pub parent: Option<&'a Node<'a>>,
    /// A node for an intermediate value has a parent, and no label.
    pub label: Option<Label<'a>>,
    pub depth: i32,
    /// The node whose disjunction this one is a candidate for.
    pub stands_for: Option<&'a Node<'a>>,
    pub conjuncts: List<Conjunct<'a>>,
    /// The presence that the unguarded conjuncts give.
    pub presence: Cell<Presence>,
    /// How many of the parent's patterns have been applied.
    pub applied_patterns: Cell<usize>,

    pub is_started: Cell<bool>,
    /// How many of the node's tasks are running.
    pub running: Cell<u32>,
    /// A task is `None` once it has been taken.
    pub tasks: List<Option<Task<'a>>>,
    pub first_open_task: Cell<usize>,
    pub postponed: List<Postponed<'a>>,
    pub error: Cell<Option<&'a Bottom<'a>>>,

    pub kinds: Cell<Kinds>,
    pub atom: Cell<Option<Atom<'a>>>,
    pub checks: List<&'a Check<'a>>,
    pub passed_checks: Cell<usize>,
    pub children: List<&'a Node<'a>>,
    pub children_by_label: RefCell<HashMap<Label<'a>, &'a Node<'a>>>,
    pub patterns: List<Pattern<'a>>,
    pub structs: List<StructUse<'a>>,
    pub length: Cell<Option<ListLength>>,
    /// Whether some struct that only has comprehensions or embeddings was unified here. The node is then an empty
    /// struct, unless one of those gives a value.
    pub may_be_empty_struct: Cell<bool>,
    pub has_type: Cell<bool>,
    /// Whether a conjunct that is not cyclic has given a value. That allows one more turn of a recursive definition.
    pub has_acyclic_value: Cell<bool>,

    pub disjunctions: List<Disjunction<'a>>,
    pub alternatives: Cell<Option<&'a [Alternative<'a>]>>,
    /// The candidate that is being evaluated in this node's place.
    pub candidate: Cell<Option<&'a Node<'a>>>,

    /// The target of the node's only conjunct, whose value the node uses instead of evaluating a copy.
    pub shared: Cell<Option<(&'a Node<'a>, Context<'a>)>>,
    pub copied: List<&'a Node<'a>>,
    /// The nodes that have copied this one's conjuncts, and so need any that come later.
    pub copiers: List<(&'a Node<'a>, Context<'a>)>,
    /// Whether a result depends on the node's default, or on its having no more fields.
    pub is_default_used: Cell<bool>,
    pub is_iterated: Cell<bool>,

    /// The input from which the node's value came.
    pub input: Cell<Option<&'a InputPath<'a>>>,
    pub position: Cell<Position>,
    /// The walk over a whole value that is inside this node now.
    pub walk: Cell<u64>,
    /// The count of late conjuncts at which the node and all below it were found free of faults.
    pub valid_at: Cell<Option<u64>>,
}

impl<'a> Node<'a> {
    pub fn child(&self, label: Label<'a>) -> Option<&'a Node<'a>> {
        if self.children.len() > MAX_SEARCHED_FIELDS {
            return self.children_by_label.borrow().get(&label).copied();
        }
        self.children.iter().find(|child| child.label == Some(label))
    }

    pub fn add_child(&self, child: &'a Node<'a>) {
        self.children.push(child);
        if self.children.len() > MAX_SEARCHED_FIELDS {
            let mut by_label = self.children_by_label.borrow_mut();
            let missing = (by_label.len()..).map_while(|index| self.children.get(index));
            by_label.extend(Vec::from_iter(missing.filter_map(|child| Some((child.label?, child)))));
        }
    }

    /// Whether two nodes are the same, or candidates for the same.
    pub fn is(&'a self, other: &'a Node<'a>) -> bool {
        std::ptr::eq(self.stands_for.unwrap_or(self), other.stands_for.unwrap_or(other))
    }

    pub fn ancestors(&'a self) -> impl Iterator<Item = &'a Node<'a>> {
        std::iter::successors(self.parent, |node| node.parent)
    }

    pub fn is_list(&self) -> bool {
        self.length.get().is_some()
    }

    pub fn is_struct(&self) -> bool {
        self.kinds.get() == Kinds::STRUCT && !self.structs.is_empty()
    }

    pub fn path(&'a self) -> FieldPath {
        let upwards = Vec::from_iter(std::iter::once(self).chain(self.ancestors()).filter_map(|node| node.label));
        upwards.into_iter().rev().fold(FieldPath::ROOT, |path, label| label.append_to(path))
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn new_node(
        &'a self,
        parent: Option<&'a Node<'a>>,
        label: Option<Label<'a>>,
    ) -> Outcome<'a, &'a Node<'a>> {
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        self.keep(&self.memory.nodes, Node { parent, label, depth, ..Node::default() })
    }

    /// Makes a node for an intermediate value of the running task.
    pub(super) fn temporary(&'a self, conjuncts: &[Conjunct<'a>]) -> Outcome<'a, &'a Node<'a>> {
        let (parent, position) = self.site.get();
        let node = self.new_node(parent, None)?;
        self.spend_on_entries(conjuncts.len())?;
        node.position.set(position);
        conjuncts.iter().for_each(|conjunct| node.conjuncts.push(*conjunct));
        Ok(node)
    }

    pub(super) fn node_of(&'a self, source: Source<'a>) -> Outcome<'a, &'a Node<'a>> {
        match source {
            Source::Term(Term::Node(node)) => Ok(node),
            _ => self.temporary(&[Conjunct::new(source, Context::default())]),
        }
    }

    pub(crate) fn list_of(&'a self, items: Vec<Term<'a>>) -> Outcome<'a, Term<'a>> {
        self.node_of(Source::Items(self.keep_list(&self.memory.terms, items)?)).map(Term::Node)
    }

    pub(crate) fn struct_of(&'a self, fields: Vec<(Label<'a>, Term<'a>)>) -> Outcome<'a, Term<'a>> {
        self.node_of(Source::Fields(self.keep_list(&self.memory.fields, fields)?)).map(Term::Node)
    }

    pub(crate) fn any_of(&'a self, terms: Vec<Term<'a>>) -> Outcome<'a, Term<'a>> {
        self.node_of(Source::AnyOf(self.keep_list(&self.memory.terms, terms)?)).map(Term::Node)
    }

    pub(crate) fn all_of(&'a self, terms: &[Term<'a>]) -> Outcome<'a, &'a Node<'a>> {
        self.temporary(&Vec::from_iter(terms.iter().map(|term| Conjunct::new(Source::Term(*term), Context::default()))))
    }

    pub(super) fn frame(
        &'a self,
        parent: Option<&'a Env<'a>>,
        node: &'a Node<'a>,
        key: Option<Label<'a>>,
        body: Option<&'a Struct>,
    ) -> Outcome<'a, &'a Env<'a>> {
        self.keep(&self.memory.envs, Env { parent, node, key, body, lets: List::default() })
    }
}
