//! Closed structs.
//!
//! A conjunct that comes through a definition or `close` has a *closing tag*. Where a struct with such a tag is unified
//! into a node, each regular field of the node needs a conjunct with the same tag. A struct that embeds a closed one
//! is closed too, and its own fields count for the embedded one.

use std::cell::Cell;

use super::node::{Context, Source};
use super::{Evaluator, Label, Node, Outcome};
use crate::program::Struct;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Closing {
    Open,
    /// Only the node at the tag's depth is closed.
    Once,
    Recursive,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// The tag of a reference to a definition, or of `close`.
    Reference,
    /// The tag of a struct that embeds something.
    Embedder,
    /// The tag of one embedded value. Its parent is an `Embedder`.
    Embedded,
}

pub struct Tag<'a> {
    parent: Option<&'a Tag<'a>>,
    role: Role,
    closing: Cell<Closing>,
    /// The depth of the node at which the tag was made.
    depth: i32,
}

fn chain<'a>(tag: Option<&'a Tag<'a>>) -> impl Iterator<Item = &'a Tag<'a>> {
    std::iter::successors(tag, |tag| tag.parent)
}

fn is_under<'a>(tag: Option<&'a Tag<'a>>, outer: &Tag<'a>) -> bool {
    chain(tag).any(|each| std::ptr::eq(each, outer))
}

impl<'a> Tag<'a> {
    fn closes(&self, node: &Node<'_>) -> bool {
        match self.closing.get() {
            Closing::Open => false,
            Closing::Once => self.depth == node.depth,
            Closing::Recursive => true,
        }
    }

    /// Returns the tags through which this one was embedded into structs at its own depth.
    fn embeddings(&self) -> impl Iterator<Item = &'a Tag<'a>> {
        let depth = self.depth;
        chain(self.parent).filter(move |outer| outer.role == Role::Embedded && outer.depth >= depth)
    }

    /// Whether a declaration with the tag `other` counts for this one.
    fn accepts(&self, other: Option<&'a Tag<'a>>) -> bool {
        let is_beside = |embedded: &Tag<'a>| {
            embedded.parent.is_some_and(|embedder| is_under(other, embedder)) && !is_under(other, embedded)
        };
        is_under(other, self) || self.embeddings().any(is_beside)
    }
}

impl Context<'_> {
    /// Whether the conjunct is the argument of `close`, or is embedded in that.
    pub fn is_argument_of_close(self, node: &Node<'_>) -> bool {
        chain(self.tag).any(|tag| tag.role == Role::Reference && tag.closing.get() == Closing::Once && tag.closes(node))
    }

    pub fn is_closed(self) -> bool {
        chain(self.tag).any(|tag| tag.closing.get() != Closing::Open)
    }
}

/// The new tags of the conjuncts that one reference copies. Each copy is closed by itself, so it needs its own.
pub struct Grafts<'a> {
    base: Option<&'a Tag<'a>>,
    depth_change: i32,
    is_needed: bool,
    copies: Vec<(&'a Tag<'a>, &'a Tag<'a>)>,
}

impl<'a> Grafts<'a> {
    pub fn new(node: &Node<'a>, target: &Node<'a>, reference: Context<'a>) -> Self {
        let is_needed = target.conjuncts.iter().any(|conjunct| conjunct.context.is_closed());
        Grafts { base: reference.tag, depth_change: node.depth - target.depth, is_needed, copies: Vec::new() }
    }
}

impl<'a> Evaluator<'a> {
    fn tagged(&'a self, context: Context<'a>, role: Role, closing: Closing, depth: i32) -> Outcome<'a, Context<'a>> {
        let tag =
            self.keep(&self.memory.tags, Tag { parent: context.tag, role, closing: Cell::new(closing), depth })?;
        self.spend(chain(context.tag).count() / 4)?;
        // A tag from above the embedding closes only what is below it.
        let is_at_embedding = |embedded: &&Tag<'a>| closing == Closing::Recursive || embedded.depth == depth;
        for embedder in tag.embeddings().filter(is_at_embedding).filter_map(|embedded| embedded.parent) {
            embedder.closing.set(embedder.closing.get().max(closing));
        }
        Ok(Context { tag: Some(tag), ..context })
    }

    pub(super) fn closing(
        &'a self,
        node: &Node<'a>,
        context: Context<'a>,
        is_recursive: bool,
    ) -> Outcome<'a, Context<'a>> {
        self.tagged(context, Role::Reference, if is_recursive { Closing::Recursive } else { Closing::Once }, node.depth)
    }

    pub(super) fn enter_struct(
        &'a self,
        node: &Node<'a>,
        body: &Struct,
        context: Context<'a>,
    ) -> Outcome<'a, Context<'a>> {
        if body.has_embedding { self.tagged(context, Role::Embedder, Closing::Open, node.depth) } else { Ok(context) }
    }

    pub(super) fn embedding(&'a self, node: &Node<'a>, context: Context<'a>) -> Outcome<'a, Context<'a>> {
        self.tagged(context, Role::Embedded, Closing::Open, node.depth)
    }

    pub(super) fn graft(
        &'a self,
        tag: Option<&'a Tag<'a>>,
        grafts: &mut Grafts<'a>,
    ) -> Outcome<'a, Option<&'a Tag<'a>>> {
        let mut grafted = grafts.base;
        if !grafts.is_needed {
            return Ok(grafted);
        }
        for old in Vec::from_iter(chain(tag)).into_iter().rev() {
            self.spend(1 + (grafts.copies.len() + chain(grafts.base).count()) / 8)?;
            // A field of a definition is not closed to the other fields of the same definition.
            if is_under(grafts.base, old) {
                continue;
            }
            if let Some((_, copy)) = grafts.copies.iter().find(|(original, _)| std::ptr::eq(*original, old)) {
                grafted = Some(copy);
                continue;
            }
            let context = Context { tag: grafted, ..Context::default() };
            grafted = self.tagged(context, old.role, old.closing.get(), old.depth + grafts.depth_change)?.tag;
            grafts.copies.extend(grafted.map(|copy| (old, copy)));
        }
        Ok(grafted)
    }

    pub(super) fn is_closed(&'a self, node: &'a Node<'a>) -> Outcome<'a, bool> {
        Ok(!self.closing_tags(node)?.is_empty())
    }

    /// Returns the tags that restrict the fields of a node.
    pub(super) fn closing_tags(&'a self, node: &'a Node<'a>) -> Outcome<'a, Vec<&'a Tag<'a>>> {
        let mut tags: Vec<&'a Tag<'a>> = Vec::new();
        let mut opening = Vec::new();
        for used in node.structs.iter() {
            let length = chain(used.context.tag).count();
            self.spend(1 + length * tags.len() / 8)?;
            if length == 0 || !self.is_in_effect(used)? {
                continue;
            }
            if used.body().is_some_and(|body| body.has_ellipsis) {
                opening.push(used.context.tag);
            }
            if used.body().is_some_and(Struct::only_embeds) {
                continue;
            }
            for tag in chain(used.context.tag).filter(|tag| tag.closes(node)) {
                if !tags.iter().any(|known| std::ptr::eq(*known, tag)) {
                    tags.push(tag);
                }
            }
        }
        self.spend(tags.len() * opening.len())?;
        tags.retain(|tag| !opening.iter().any(|open| tag.accepts(*open)));
        Ok(tags)
    }

    /// Whether each of `tags`, which close the field's parent, declares the field.
    pub(super) fn is_allowed(&'a self, field: &'a Node<'a>, tags: &[&'a Tag<'a>]) -> Outcome<'a, bool> {
        if tags.is_empty() || !matches!(field.label, Some(Label::Regular(_))) {
            return Ok(true);
        }
        self.apply_patterns(field)?;
        let mut declarations = Vec::new();
        for conjunct in field.conjuncts.iter() {
            self.spend(1 + tags.len() * chain(conjunct.context.tag).count() / 4)?;
            match conjunct.source {
                Source::Guarded(guard, _) if self.frames_of(guard).is_ok_and(<[_]>::is_empty) => {}
                _ => declarations.push(conjunct.context.tag),
            }
        }
        Ok(tags.iter().all(|tag| declarations.iter().any(|declaration| tag.accepts(*declaration))))
    }
}
