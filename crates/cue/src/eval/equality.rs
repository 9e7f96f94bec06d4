//! Tells whether two values are the same.

use super::disjunctions::Alternative;
use super::node::Pattern;
use super::{Check, Evaluator, Label, Node, Outcome, Term};
use crate::program::{Field, Presence};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Equality {
    /// The values export the same data.
    Data,
    /// The values also have the same constraints, so that one can stand for the other in a disjunction.
    Structure,
}

/// Optional fields may be recursive without end. Those that nest more deeply than this count as the same.
const MAX_OPTIONAL_DEPTH: usize = 3;

impl<'a> Evaluator<'a> {
    pub(crate) fn are_equal(&'a self, one: Term<'a>, other: Term<'a>) -> Outcome<'a, bool> {
        let [one, other] = [one, other].map(|term| self.node_of(super::node::Source::Term(term)));
        self.are_same(one?, other?, Equality::Data)
    }

    pub(super) fn are_same(&'a self, one: &'a Node<'a>, other: &'a Node<'a>, equality: Equality) -> Outcome<'a, bool> {
        self.same_nodes(one, other, equality, 0)
    }

    fn same_nodes(
        &'a self,
        one: &'a Node<'a>,
        other: &'a Node<'a>,
        equality: Equality,
        optional_depth: usize,
    ) -> Outcome<'a, bool> {
        let _level = self.descend()?;
        let value = |node: &'a Node<'a>| -> Outcome<'a, &'a Node<'a>> {
            let node = self.evaluated(node)?;
            Ok(match node.alternatives.get() {
                Some([only]) => only.node,
                Some(several) if equality == Equality::Data => self.default_of(node, several).unwrap_or(node),
                _ => node,
            })
        };
        let one = value(one)?;
        let other = value(other)?;
        if std::ptr::eq(one, other) {
            return Ok(true);
        }
        match (one.failure(), other.failure()) {
            (None, None) => {}
            (failures, others) => {
                return Ok(
                    equality == Equality::Structure && failures.map(|each| each.kind) == others.map(|each| each.kind)
                );
            }
        }
        match (one.alternatives.get(), other.alternatives.get()) {
            (None, None) => {}
            (Some(ours), Some(theirs)) => return self.same_alternatives(ours, theirs, equality, optional_depth),
            _ => return Ok(false),
        }
        let has_same_scalar = match (one.atom.get(), other.atom.get()) {
            (Some(ours), Some(theirs)) => {
                self.spend(ours.size() / 64)?;
                ours.equals(theirs) && (equality == Equality::Data || ours.kind() == theirs.kind())
            }
            (None, None) => {
                one.kinds.get() == other.kinds.get()
                    && (equality == Equality::Data || self.same_constraints(one, other)?)
            }
            _ => false,
        };
        Ok(has_same_scalar && self.same_children(one, other, equality, optional_depth)?)
    }

    fn same_alternatives(
        &'a self,
        ours: &[Alternative<'a>],
        theirs: &[Alternative<'a>],
        equality: Equality,
        optional_depth: usize,
    ) -> Outcome<'a, bool> {
        for (one, other) in ours.iter().zip(theirs) {
            if one.mode != other.mode || !self.same_nodes(one.node, other.node, equality, optional_depth)? {
                return Ok(false);
            }
        }
        Ok(ours.len() == theirs.len())
    }

    fn same_constraints(&'a self, one: &'a Node<'a>, other: &'a Node<'a>) -> Outcome<'a, bool> {
        self.spend(one.checks.len() * other.checks.len() + one.patterns.len() * other.patterns.len())?;
        let has_checks_of = |node: &'a Node<'a>, source: &'a Node<'a>| {
            source.checks.iter().all(|wanted| node.checks.iter().any(|check| same_check(check, wanted)))
        };
        let has_patterns_of = |node: &'a Node<'a>, source: &'a Node<'a>| {
            field_patterns(source).all(|wanted| field_patterns(node).any(|pattern| std::ptr::eq(pattern, wanted)))
        };
        let is_closed_list = |node: &Node<'a>| node.length.get().map(|length| length.is_closed);
        let is_container = one.is_list() || one.is_struct();
        Ok(is_closed_list(one) == is_closed_list(other)
            && (is_container || (has_checks_of(one, other) && has_checks_of(other, one)))
            && (has_patterns_of(one, other) && has_patterns_of(other, one))
            && self.is_closed(one)? == self.is_closed(other)?)
    }

    fn same_children(
        &'a self,
        one: &'a Node<'a>,
        other: &'a Node<'a>,
        equality: Equality,
        optional_depth: usize,
    ) -> Outcome<'a, bool> {
        let presence = |child: Option<&'a Node<'a>>| {
            let counts =
                |child: &&'a Node<'a>| equality == Equality::Structure || child.label.is_some_and(Label::is_data);
            let presence =
                child.filter(counts).map_or(Presence::Absent, |child| self.presence(child).unwrap_or_default());
            if equality == Equality::Data && presence < Presence::Regular { Presence::Absent } else { presence }
        };
        for (node, counterpart) in [(other, one), (one, other)] {
            for child in node.children.iter() {
                self.spend(1)?;
                if presence(Some(child)) != presence(child.label.and_then(|label| counterpart.child(label))) {
                    return Ok(false);
                }
            }
        }
        for child in one.children.iter() {
            let Some(counterpart) = child.label.and_then(|label| other.child(label)) else { continue };
            let optional_depth = match presence(Some(child)) {
                Presence::Absent => continue,
                Presence::Optional if optional_depth >= MAX_OPTIONAL_DEPTH => continue,
                Presence::Optional => optional_depth + 1,
                Presence::Required | Presence::Regular => optional_depth,
            };
            if !self.same_nodes(child, counterpart, equality, optional_depth)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn same_check(one: &Check<'_>, other: &Check<'_>) -> bool {
    let same_argument =
        |pair: (&Term<'_>, &Term<'_>)| matches!(pair, (Term::Atom(one), Term::Atom(other)) if one.equals(*other));
    match (one, other) {
        (Check::Bound(ours, limit), Check::Bound(theirs, other_limit)) => ours == theirs && limit.equals(*other_limit),
        (Check::Validator(ours, arguments), Check::Validator(theirs, other_arguments)) => {
            ours.name == theirs.name && arguments.iter().zip(*other_arguments).all(same_argument)
        }
        _ => false,
    }
}

fn field_patterns<'a>(node: &'a Node<'a>) -> impl Iterator<Item = &'a Field> {
    node.patterns.iter().filter_map(|pattern| match pattern {
        Pattern::Fields { field, .. } => Some(field),
        Pattern::ItemsFrom(..) => None,
    })
}
