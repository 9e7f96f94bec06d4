//! The tasks of a node: those of its conjuncts that have to read other nodes.
//!
//! A task may read a node that is itself being evaluated, and then fail for lack of a value that is yet to come. So a
//! task whose failure is provisional is postponed, and run again when there is reason to expect another result.

use super::comprehensions::Guard;
use super::node::{Conjunct, Context, Env, Pattern, Source};
use super::{Atom, Bottom, Evaluator, FailureKind, Kinds, Label, Node, Outcome, Problem, Term};
use crate::program::{Expr, ExprKind, Field, Presence};

#[derive(Clone, Copy)]
pub enum Work<'a> {
    Evaluate(&'a Expr, Option<&'a Env<'a>>),
    Copy(&'a Node<'a>),
    /// Copies a node that contains this one. It waits for the other tasks, whose values may allow that.
    CopyCyclic(&'a Node<'a>),
    /// Adds the result of a node, instead of its conjuncts.
    CopyResult(&'a Node<'a>),
    Dynamic(&'a Expr, &'a Field, &'a Env<'a>),
    Pattern(&'a Expr, &'a Field, &'a Env<'a>),
    /// Adds a guarded field's value, for each result of the comprehension.
    GuardedValue(&'a Guard<'a>, &'a Field),
    /// Adds the declarations of a guarded struct that are not plain fields, for each result of the comprehension.
    GuardedRest(&'a Guard<'a>),
}

#[derive(Clone, Copy)]
pub struct Task<'a> {
    work: Work<'a>,
    context: Context<'a>,
}

/// A provisional failure of a node.
#[derive(Clone, Copy)]
pub struct Postponed<'a> {
    /// The task to run again, if the failure came from one.
    task: Option<Task<'a>>,
    error: &'a Bottom<'a>,
    late_conjuncts: u64,
}

impl<'a> Task<'a> {
    pub fn new(work: Work<'a>, context: Context<'a>) -> Self {
        Task { work, context }
    }

    fn may_declare(self, label: Label<'_>) -> bool {
        match self.work {
            Work::GuardedRest(guard) => guard.rest_may_declare(label),
            Work::Dynamic(..) | Work::Pattern(..) => matches!(label, Label::Regular(_)),
            _ => true,
        }
    }
}

impl<'a> Node<'a> {
    /// Returns the node's own failure, without those of its fields.
    pub fn failure(&self) -> Option<&'a Bottom<'a>> {
        let worst = |worst: &'a Bottom<'a>, next: &'a Bottom<'a>| if next.kind > worst.kind { next } else { worst };
        self.error.get().or_else(|| self.postponed.iter().map(|postponed| postponed.error).reduce(worst))
    }

    /// Replaces the node's provisional failures with the outcome of its disjunctions.
    pub fn replace_failure(&self, failure: Option<&'a Bottom<'a>>, late_conjuncts: u64) {
        self.postponed.take();
        match failure {
            Some(error) if error.is_provisional() => {
                self.postponed.push(Postponed { task: None, error, late_conjuncts })
            }
            other => self.error.set(other),
        }
    }

    /// Returns the failure of a task that depends on an unknown value, and that might have declared this field.
    pub fn unknown_declaration(&self, label: Label<'_>) -> Option<&'a Bottom<'a>> {
        let may_declare = |postponed: &Postponed<'a>| postponed.task.is_none_or(|task| task.may_declare(label));
        let unknown = self.postponed.iter().filter(|postponed| postponed.error.kind == FailureKind::Unknown);
        unknown.filter(may_declare).map(|postponed| postponed.error).next()
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn schedule(&'a self, node: &'a Node<'a>, task: Task<'a>) -> Outcome<'a, ()> {
        self.spend_on_entries(1)?;
        node.tasks.push(Some(task));
        Ok(())
    }

    pub(super) fn record(&'a self, node: &'a Node<'a>, task: Option<Task<'a>>, error: &'a Bottom<'a>) {
        if error.kind == FailureKind::Unknown {
            self.unknowns_met.set(self.unknowns_met.get() + 1);
        }
        if error.is_provisional() {
            node.postponed.push(Postponed { task, error, late_conjuncts: self.late_conjuncts.get() });
        } else if node.error.get().is_none() {
            node.error.set(Some(error));
        }
    }

    pub(super) fn start(&'a self, node: &'a Node<'a>) -> Outcome<'a, ()> {
        if node.is_started.get() {
            return Ok(());
        }
        if let Err(error) = self.apply_patterns(node) {
            self.record(node, None, error);
        }
        // Matching a pattern may have started the node.
        if !node.is_started.replace(true) {
            for conjunct in node.conjuncts.iter().take(node.conjuncts.len()) {
                self.add(node, conjunct);
            }
        }
        self.spend(1)
    }

    /// Runs the node's tasks that are not running. With a `wanted` label, it runs only those that may declare it, so
    /// that a comprehension can depend on the other fields of its own struct.
    pub(super) fn run_tasks(&'a self, node: &'a Node<'a>, wanted: Option<Label<'a>>) -> Outcome<'a, ()> {
        let _level = self.descend()?;
        self.start(node)?;
        let mut retries_cycles = true;
        loop {
            if node.running.get() == 0 {
                self.reschedule(node, std::mem::take(&mut retries_cycles))?;
            }
            let mut has_run = false;
            while let Some(task) = self.take_task(node, wanted)? {
                self.run_task(node, task);
                has_run = true;
            }
            if !has_run || node.postponed.is_empty() {
                return Ok(());
            }
        }
    }

    fn reschedule(&'a self, node: &'a Node<'a>, retries_cycles: bool) -> Outcome<'a, ()> {
        self.spend(node.postponed.len())?;
        for postponed in node.postponed.take() {
            let is_outdated = postponed.late_conjuncts != self.late_conjuncts.get();
            let is_due = is_outdated || (retries_cycles && postponed.error.kind == FailureKind::Cycle);
            match postponed.task.filter(|_| is_due) {
                Some(task) => self.schedule(node, task)?,
                None => node.postponed.push(postponed),
            }
        }
        Ok(())
    }

    fn take_task(&'a self, node: &'a Node<'a>, wanted: Option<Label<'a>>) -> Outcome<'a, Option<Task<'a>>> {
        if node.error.get().is_some() {
            return Ok(None);
        }
        while let Some(None) = node.tasks.get(node.first_open_task.get()) {
            node.first_open_task.set(node.first_open_task.get() + 1);
        }
        let mut chosen = None;
        for index in node.first_open_task.get()..node.tasks.len() {
            self.spend(1)?;
            let Some(task) = node.tasks.get(index).flatten() else { continue };
            if let Work::CopyCyclic(_) = task.work {
                chosen = chosen.or(Some((index, task)));
            } else if wanted.is_none_or(|label| task.may_declare(label)) {
                chosen = Some((index, task));
                break;
            }
        }
        let Some((index, task)) = chosen else { return Ok(None) };
        node.tasks.set(index, None);
        Ok(Some(task))
    }

    fn run_task(&'a self, node: &'a Node<'a>, task: Task<'a>) {
        let position = match task.work {
            Work::Evaluate(expr, _) | Work::Dynamic(expr, ..) | Work::Pattern(expr, ..) => expr.position,
            _ => node.position.get(),
        };
        let outer_input = self.input.take();
        node.running.set(node.running.get() + 1);
        let result = self.at(node, position, || self.perform(node, task));
        node.running.set(node.running.get() - 1);
        self.input.set(outer_input);
        if let Err(error) = result {
            self.record(node, Some(task), error);
        }
    }

    fn perform(&'a self, node: &'a Node<'a>, Task { work, context }: Task<'a>) -> Outcome<'a, ()> {
        match work {
            Work::Evaluate(Expr { kind: ExprKind::List { items, rest }, .. }, env) => {
                self.add_list(node, (items, rest.as_deref()), env, context)
            }
            Work::Evaluate(expr, env) => {
                let term = self.evaluate(expr, env, context)?;
                if !matches!(expr.kind, ExprKind::Reference(_)) {
                    node.input.set(node.input.get().or(self.input.get()));
                }
                match term {
                    Term::Node(target) => self.add_reference(node, target, Some(expr), context),
                    other => self.add_term(node, other, context),
                }
            }
            Work::Copy(target) => self.add_reference(node, target, None, context),
            Work::CopyCyclic(_) if !node.has_acyclic_value.get() => Err(self.fail(Problem::StructuralCycle)),
            Work::CopyCyclic(target) => self.copy_conjuncts(node, target, context),
            Work::CopyResult(target) => self.add_result(node, target, context),
            Work::Dynamic(label, field, env) => {
                let name = self.as_string(self.evaluate(label, Some(env), context)?)?;
                self.add_child(node, Label::Regular(name), field.presence, Conjunct::of_field(field, env, context))
            }
            Work::Pattern(label, field, env) => {
                let matcher = self.evaluate(label, Some(env), context)?;
                if let Term::Node(matcher) = matcher {
                    self.finish(matcher)?;
                    self.follow(matcher)?.failure().map_or(Ok(()), Err)?;
                }
                self.add_pattern(node, Pattern::Fields { matcher, field, env, context })
            }
            Work::GuardedValue(guard, field) => {
                for env in self.frames_of(guard)? {
                    self.add(node, Conjunct::new(Source::Expr(&field.value, Some(env)), context));
                }
                Ok(())
            }
            Work::GuardedRest(guard) => self.add_guarded_rest(node, guard, context),
        }
    }

    /// Evaluates a node as far as is possible now, but not its fields. Its own failure is left in the node.
    pub(super) fn finish(&'a self, node: &'a Node<'a>) -> Outcome<'a, ()> {
        self.run_tasks(node, None)?;
        if node.running.get() > 0 || node.error.get().is_some() {
            return Ok(());
        }
        let is_undecided = !node.disjunctions.is_empty() && node.stands_for.is_none();
        let result = if is_undecided { self.choose_alternatives(node) } else { self.complete(node) };
        if let Err(error) = result {
            self.record(node, None, error);
        }
        self.spend(1)
    }

    fn complete(&'a self, node: &'a Node<'a>) -> Outcome<'a, ()> {
        let has_no_value = node.kinds.get() == Kinds::ALL && !node.has_type.get() && node.checks.is_empty();
        let is_struct = has_no_value || (node.kinds.get().overlaps(Kinds::STRUCT) && self.has_constraint_fields(node));
        if node.may_be_empty_struct.get() && is_struct && node.postponed.is_empty() && node.disjunctions.is_empty() {
            node.kinds.set(Kinds::STRUCT);
        }
        let Some(atom) = node.atom.get() else { return Ok(()) };
        while let Some(check) = node.checks.get(node.passed_checks.get()) {
            node.passed_checks.set(node.passed_checks.get() + 1);
            self.at(node, node.position.get(), || self.apply_check(check, Atom::into(atom)))?;
        }
        Ok(())
    }

    fn has_constraint_fields(&self, node: &'a Node<'a>) -> bool {
        node.children
            .iter()
            .any(|child| matches!(child.label, Some(Label::Regular(_))) && child.presence.get() > Presence::Absent)
    }
}
