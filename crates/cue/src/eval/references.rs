//! Unifies a node with another, by copying the other's conjuncts, and finds the cycles in that.

use super::closedness::Grafts;
use super::node::{Conjunct, Context, Source};
use super::tasks::{Task, Work};
use super::{Evaluator, Node, Outcome, Term};
use crate::program::{Expr, ExprKind, Root, Step};

/// The references through which a conjunct has come, the latest first.
pub struct Trail<'a> {
    target: &'a Node<'a>,
    earlier: Option<&'a Trail<'a>>,
    /// The earliest reference, and the node that has it. They decide the order of fields.
    pub first: Option<(&'a Expr, &'a Node<'a>)>,
}

fn targets<'a>(trail: Option<&'a Trail<'a>>) -> impl Iterator<Item = &'a Node<'a>> {
    std::iter::successors(trail, |trail| trail.earlier).map(|trail| trail.target)
}

/// Whether a reference names a definition on its way. What it refers to is then closed.
fn names_definition(expr: &Expr) -> bool {
    let ExprKind::Reference(reference) = &expr.kind else { return false };
    let selects_definition = |step: &Step| matches!(step, Step::Select(name) if name.is_definition());
    matches!(&reference.root, Root::Field { name, .. } if name.is_definition())
        || reference.steps.iter().any(selects_definition)
}

impl<'a> Evaluator<'a> {
    /// Unifies `node` with `target`, which `expr` has evaluated to.
    pub(super) fn add_reference(
        &'a self,
        node: &'a Node<'a>,
        target: &'a Node<'a>,
        expr: Option<&'a Expr>,
        mut context: Context<'a>,
    ) -> Outcome<'a, ()> {
        self.spend(1 + (node.copied.len() + node.depth as usize + targets(context.trail).count()) / 8)?;
        let is_copied = node.copied.iter().any(|copied| std::ptr::eq(copied, target));
        let is_repeated = targets(context.trail).any(|earlier| earlier.is(target));
        // A target that comes twice under different tags counts twice, since each tag has to allow its fields.
        if node.is(target) || (is_copied && (is_repeated || context.tag.is_none())) {
            return Ok(());
        }
        let is_cyclic = is_repeated || node.ancestors().any(|ancestor| ancestor.is(target));
        if expr.is_some_and(names_definition) || target.label.is_some_and(|label| label.is_definition()) {
            context = self.closing(node, context, true)?;
        }
        let own = expr.filter(|expr| matches!(expr.kind, ExprKind::Reference(_))).map(|expr| (expr, node));
        let first = context.trail.and_then(|trail| trail.first).or(own);
        context.trail = Some(self.keep(&self.memory.trails, Trail { target, earlier: context.trail, first })?);
        if is_cyclic {
            return self.schedule(node, Task::new(Work::CopyCyclic(target), Context { is_cyclic, ..context }));
        }
        if self.may_share(node, target, expr, context)? {
            node.shared.set(Some((target, context)));
            return Ok(());
        }
        self.copy_conjuncts(node, target, context)
    }

    /// Whether the reference is all that the node has, so that its value is the target's.
    fn may_share(
        &'a self,
        node: &'a Node<'a>,
        target: &'a Node<'a>,
        expr: Option<&'a Expr>,
        context: Context<'a>,
    ) -> Outcome<'a, bool> {
        let is_only_conjunct = node.conjuncts.len() == 1
            && node.conjuncts.iter().all(|conjunct| match (conjunct.source, expr) {
                (Source::Expr(own, _), Some(expr)) => std::ptr::eq(own, expr),
                (Source::Guarded(guard, field), Some(expr)) => {
                    std::ptr::eq(&field.value, expr) && guard.has_one_result()
                }
                (Source::Term(Term::Node(own)), None) => std::ptr::eq(own, target),
                _ => false,
            });
        if !is_only_conjunct || node.stands_for.is_some() || context.is_cyclic || context.is_closed() {
            return Ok(false);
        }
        Ok(!self.follow(target)?.is(node))
    }

    pub(super) fn copy_conjuncts(
        &'a self,
        node: &'a Node<'a>,
        target: &'a Node<'a>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        self.apply_patterns(target)?;
        self.spend_on_entries(2)?;
        node.copied.push(target);
        target.copiers.push((node, context));
        let mut grafts = Grafts::new(node, target, context);
        for conjunct in target.conjuncts.iter().take(target.conjuncts.len()) {
            let context = self.combined(conjunct.context, context, &mut grafts)?;
            self.add(node, Conjunct { context, ..conjunct });
        }
        node.input.set(node.input.get().or(target.input.get()));
        Ok(())
    }

    /// Passes a conjunct that `target` has got late on to a node that has copied the earlier ones.
    pub(super) fn copy_late(
        &'a self,
        node: &'a Node<'a>,
        target: &'a Node<'a>,
        conjunct: Conjunct<'a>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        let _level = self.descend()?;
        let context = self.combined(conjunct.context, context, &mut Grafts::new(node, target, context))?;
        self.add_late(node, Conjunct { context, ..conjunct })
    }

    /// Returns the context of a copied conjunct, from its `own` and that of the reference.
    fn combined(
        &'a self,
        own: Context<'a>,
        reference: Context<'a>,
        grafts: &mut Grafts<'a>,
    ) -> Outcome<'a, Context<'a>> {
        let mut trail = reference.trail;
        let first = trail.and_then(|trail| trail.first).or(own.trail.and_then(|trail| trail.first));
        for target in targets(own.trail) {
            self.spend(targets(trail).count() / 8)?;
            if !targets(trail).any(|known| std::ptr::eq(known, target)) {
                trail = Some(self.keep(&self.memory.trails, Trail { target, earlier: trail, first })?);
            }
        }
        Ok(Context { tag: self.graft(own.tag, grafts)?, trail, is_cyclic: reference.is_cyclic })
    }
}
