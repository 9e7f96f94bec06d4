//! Evaluates a whole value, and finds its first failure.

use super::node::Source;
use super::{Evaluator, FailureKind, Label, Node, Outcome, Problem, Term};
use crate::program::Presence;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    /// The value may be incomplete.
    NoFaults,
    /// The value may have types in place of values, but no required field is missing and every expression has a result.
    Final,
    Concrete,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn validate(&'a self, node: &'a Node<'a>, strictness: Strictness) -> Outcome<'a, ()> {
        self.walks.set(self.walks.get() + 1);
        self.walk(node, Strictness::NoFaults, self.walks.get())?;
        if strictness == Strictness::NoFaults {
            return Ok(());
        }
        self.walks.set(self.walks.get() + 1);
        self.walk(node, strictness, self.walks.get())
    }

    fn walk(&'a self, node: &'a Node<'a>, strictness: Strictness, walk: u64) -> Outcome<'a, ()> {
        let _level = self.descend()?;
        if strictness == Strictness::NoFaults && self.is_only_json(node)? {
            return Ok(());
        }
        let node = if strictness == Strictness::Concrete { self.chosen(node)? } else { self.evaluated(node)? };
        if node.walk.get() == walk {
            return Err(self.fail_at(node, Problem::StructuralCycle));
        }
        if let Some(failure) =
            node.failure().filter(|failure| strictness > Strictness::NoFaults || !failure.is_provisional())
        {
            return Err(failure);
        }
        // Alternatives have been validated already. A node that an outer walk is inside of will be validated by that.
        let is_done = strictness == Strictness::NoFaults
            && (node.valid_at.get().is_some_and(|at| at == self.late_conjuncts.get()) || node.walk.get() != 0);
        if is_done || !node.disjunctions.is_empty() {
            return Ok(());
        }
        if strictness == Strictness::Concrete {
            self.at(node, node.position.get(), || self.concrete(Term::Node(node)))?;
        }
        let outer_walk = node.walk.replace(walk);
        let result = self.walk_children(node, strictness, walk);
        node.walk.set(outer_walk);
        result?;
        if node.atom.get().is_none() && (node.is_list() || node.is_struct()) {
            self.check_container(node, strictness)?;
        }
        if strictness == Strictness::NoFaults && node.running.get() == 0 && node.failure().is_none() {
            node.valid_at.set(Some(self.late_conjuncts.get()));
        }
        Ok(())
    }

    /// Whether a node has nothing but the caller's JSON, which cannot have a fault.
    fn is_only_json(&'a self, mut node: &'a Node<'a>) -> Outcome<'a, bool> {
        loop {
            let has_patterns = node.label.and(node.parent).is_some_and(|parent| !parent.patterns.is_empty());
            if has_patterns || node.conjuncts.len() != 1 {
                return Ok(false);
            }
            self.spend(1)?;
            match node.conjuncts.get(0).map(|conjunct| conjunct.source) {
                Some(Source::Json(..)) => return Ok(true),
                Some(Source::Term(Term::Node(target))) => node = target,
                _ => return Ok(false),
            }
        }
    }

    fn walk_children(&'a self, node: &'a Node<'a>, strictness: Strictness, walk: u64) -> Outcome<'a, ()> {
        if node.children.is_empty() {
            return Ok(());
        }
        let tags = if strictness == Strictness::NoFaults { self.closing_tags(node)? } else { Vec::new() };
        for child in node.children.iter() {
            self.spend(1)?;
            let presence = match self.presence(child) {
                Err(failure) if failure.is_provisional() && strictness == Strictness::NoFaults => continue,
                presence => presence?,
            };
            let is_data = child.label.is_some_and(Label::is_data);
            if presence < Presence::Required || (!is_data && strictness > Strictness::NoFaults) {
                continue;
            }
            if presence == Presence::Required && strictness > Strictness::NoFaults {
                return Err(self.fail_at(child, Problem::Required));
            }
            if !self.is_allowed(child, &tags)? {
                self.start(child)?;
                return Err(self.fail_at(child, Problem::NotAllowed));
            }
            self.walk(child, strictness, walk)?;
        }
        Ok(())
    }

    /// Applies the validators of a struct or a list, which need its members.
    pub(super) fn check_container(&'a self, node: &'a Node<'a>, strictness: Strictness) -> Outcome<'a, ()> {
        // A validator walks the value too, and must not apply itself again.
        if node.passed_checks.get() == usize::MAX {
            return Ok(());
        }
        node.passed_checks.set(usize::MAX);
        let mut results = node
            .checks
            .iter()
            .map(|check| self.at(node, node.position.get(), || self.apply_check(check, Term::Node(node))));
        let counts = |kind: FailureKind| strictness > Strictness::NoFaults || kind >= FailureKind::Invalid;
        let failure = results.find_map(|result| result.err().filter(|failure| counts(failure.kind)));
        node.passed_checks.set(0);
        failure.map_or(Ok(()), Err)
    }
}
