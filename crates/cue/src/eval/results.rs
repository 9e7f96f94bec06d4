//! Unifies a node with the result of another, as if that had been printed and read again.
//!
//! A result keeps its defaults, types, bounds and optional fields. It loses its closedness and its patterns.

use super::disjunctions::Disjunction;
use super::node::{Conjunct, Context, Pattern, Source};
use super::order::StructUse;
use super::{Evaluator, Kinds, Label, Node, Outcome, Term};
use crate::program::Presence;

impl<'a> Evaluator<'a> {
    /// Evaluates a node, and returns the one that holds its value, or all its alternatives if it has several.
    pub(super) fn result_of(&'a self, mut node: &'a Node<'a>) -> Outcome<'a, &'a Node<'a>> {
        loop {
            node = self.evaluated(node)?;
            match node.alternatives.get() {
                Some([only]) => node = only.node,
                _ => return Ok(node),
            }
        }
    }

    pub(super) fn add_result(
        &'a self,
        node: &'a Node<'a>,
        target: &'a Node<'a>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        let target = self.result_of(target)?;
        target.failure().map_or(Ok(()), Err)?;
        node.input.set(node.input.get().or(target.input.get()));
        if let Some(alternatives) = target.alternatives.get() {
            return self.add_disjunction(node, Disjunction::of_results(alternatives, context));
        }
        if let Some(atom) = target.atom.get() {
            return self.add_term(node, atom.into(), context);
        }
        let result = |member| Conjunct::new(Source::Result(member), context);
        if target.is_list() {
            let items = Vec::from_iter(self.members(target)?.into_iter().map(result));
            let count = items.len();
            let rest = self.further_item(target)?;
            self.add_items(node, items, rest.is_none(), context)?;
            return rest.map_or(Ok(()), |rest| self.add_pattern(node, Pattern::ItemsFrom(count, result(rest))));
        }
        self.add_term(node, Term::Type(target.kinds.get()), context)?;
        if target.kinds.get() != Kinds::STRUCT {
            return target.checks.iter().try_for_each(|check| self.add_term(node, Term::Check(check), context));
        }
        node.structs.push(StructUse::data(Source::Result(target), context));
        for field in target.children.iter() {
            if let Some(label @ Label::Regular(_)) = field.label
                && let presence @ (Presence::Optional | Presence::Required | Presence::Regular) =
                    self.presence(field)?
            {
                self.add_child(node, label, presence, result(field))?;
            }
        }
        Ok(())
    }

    /// Returns the constraint on an item after the last of a list, or `None` if there can be none.
    pub(super) fn further_item(&'a self, list: &'a Node<'a>) -> Outcome<'a, Option<&'a Node<'a>>> {
        let open = list.length.get().filter(|length| !length.is_closed);
        open.map(|length| self.new_node(Some(list), Some(Label::Index(length.min)))).transpose()
    }
}
