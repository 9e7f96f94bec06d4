//! Comprehensions.
//!
//! The plain fields in the body of a comprehension are added at once, as *guarded* conjuncts, and so are the plain
//! fields inside those. The clauses run only when one of these is needed. A condition can therefore depend on one part
//! of a struct while its body adds to another.

use std::cell::Cell;

use super::node::{Conjunct, Context, Env, Source};
use super::order::StructUse;
use super::tasks::{Task, Work};
use super::{Atom, Bottom, Evaluator, Kinds, Label, Node, Outcome, Problem, Term};
use crate::program::{Clause, Comprehension, Declaration, Expr, Field, Presence, Struct};

#[derive(Clone, Copy)]
enum State<'a> {
    NotRun,
    Running,
    Done(&'a [&'a Env<'a>]),
    /// A provisional failure holds until another late conjunct has come, so it has their count.
    Failed(&'a Bottom<'a>, u64),
}

/// One comprehension in one node.
pub struct Run<'a> {
    clauses: &'a [Clause],
    env: &'a Env<'a>,
    context: Context<'a>,
    state: Cell<State<'a>>,
}

/// The body of a comprehension, or a struct inside it, in the node to which it adds its fields.
pub struct Guard<'a> {
    run: &'a Run<'a>,
    outer: Option<&'a Guard<'a>>,
    node: &'a Node<'a>,
    body: &'a Struct,
    frames: Cell<Option<&'a [&'a Env<'a>]>>,
}

impl Guard<'_> {
    pub fn has_one_result(&self) -> bool {
        matches!(self.run.state.get(), State::Done([_]))
    }

    /// Whether the declarations that are not plain fields may declare or constrain a field.
    pub fn rest_may_declare(&self, label: Label<'_>) -> bool {
        self.body.declarations.iter().any(|declaration| match declaration {
            Declaration::Field(..) => false,
            Declaration::Comprehension(inner) => {
                inner.body.as_struct().is_some_and(|body| body.may_declare(label.text()))
            }
            Declaration::Dynamic(..) | Declaration::Pattern(..) => matches!(label, Label::Regular(_)),
            Declaration::Embedding(_) => true,
        })
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn add_comprehension(
        &'a self,
        node: &'a Node<'a>,
        comprehension: &'a Comprehension,
        env: &'a Env<'a>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        let run = Run { clauses: &comprehension.clauses, env, context, state: Cell::new(State::NotRun) };
        self.add_guarded_struct(node, &comprehension.body, (self.keep(&self.memory.runs, run)?, None), context)
    }

    pub(super) fn add_guarded(
        &'a self,
        node: &'a Node<'a>,
        guard: &'a Guard<'a>,
        field: &'a Field,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        if let State::Done([]) = guard.run.state.get() {
            return Ok(());
        }
        match field.value.as_struct() {
            Some(body) => {
                let context = self.enter_struct(node, body, context)?;
                self.add_guarded_struct(node, &field.value, (guard.run, Some(guard)), context)
            }
            None => self.schedule(node, Task::new(Work::GuardedValue(guard, field), context)),
        }
    }

    fn add_guarded_struct(
        &'a self,
        node: &'a Node<'a>,
        expr: &'a Expr,
        (run, outer): (&'a Run<'a>, Option<&'a Guard<'a>>),
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        let Some(body) = expr.as_struct() else { return Ok(()) };
        let guard = self.keep(&self.memory.guards, Guard { run, outer, node, body, frames: Cell::new(None) })?;
        self.spend_on_entries(1)?;
        node.structs.push(StructUse::guarded(expr, guard, context));
        for declaration in &body.declarations {
            self.spend(1)?;
            if let Declaration::Field(name, field) = declaration {
                let conjunct = Conjunct { source: Source::Guarded(guard, field), context, field: Some(field) };
                self.add_child(node, Label::of(name), Presence::Absent, conjunct)?;
            }
        }
        self.schedule(node, Task::new(Work::GuardedRest(guard), context))
    }

    pub(super) fn add_guarded_rest(
        &'a self,
        node: &'a Node<'a>,
        guard: &'a Guard<'a>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        let frames = self.frames_of(guard)?;
        if !frames.is_empty() {
            self.mark_as_struct(node, guard.body, context)?;
        }
        for env in frames {
            self.spend(guard.body.declarations.len())?;
            let mut rest = guard.body.declarations.iter().filter(|each| !matches!(each, Declaration::Field(..)));
            rest.try_for_each(|declaration| self.declare(node, declaration, env, context))?;
        }
        Ok(())
    }

    /// Returns the frame of the guard's struct for each result of its comprehension.
    pub(super) fn frames_of(&'a self, guard: &'a Guard<'a>) -> Outcome<'a, &'a [&'a Env<'a>]> {
        if let Some(frames) = guard.frames.get() {
            return Ok(frames);
        }
        let _level = self.descend()?;
        let outer = match guard.outer {
            Some(outer) => self.frames_of(outer)?,
            None => self.force(guard.run, guard.node)?,
        };
        let frames = outer.iter().map(|outer| self.frame(Some(outer), guard.node, None, Some(guard.body)));
        let frames = self.keep_list(&self.memory.env_lists, frames.collect::<Outcome<'a, _>>()?)?;
        guard.frames.set(Some(frames));
        Ok(frames)
    }

    fn force(&'a self, run: &'a Run<'a>, node: &'a Node<'a>) -> Outcome<'a, &'a [&'a Env<'a>]> {
        match run.state.get() {
            State::Done(results) => return Ok(results),
            State::Running => return Err(self.fail(Problem::Cycle)),
            State::Failed(error, at) if !error.is_provisional() || at == self.late_conjuncts.get() => {
                return Err(error);
            }
            State::NotRun | State::Failed(..) => {}
        }
        run.state.set(State::Running);
        let results = self.at(node, node.position.get(), || self.results_of(run.clauses, Some(run.env), run.context));
        let results =
            results.and_then(|all| self.keep_list(&self.memory.env_lists, all.into_iter().flatten().collect()));
        run.state.set(match results {
            Ok(results) => State::Done(results),
            Err(error) if error.kind == super::FailureKind::Cycle => State::NotRun,
            Err(error) => State::Failed(error, self.late_conjuncts.get()),
        });
        results
    }

    /// Runs clauses, and returns the scope of each result.
    pub(super) fn results_of(
        &'a self,
        clauses: &'a [Clause],
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, Vec<Option<&'a Env<'a>>>> {
        // What a clause reads is not where the body's values come from.
        let outer_input = self.input.take();
        let mut results = Vec::new();
        let outcome = self.run_clauses(clauses, env, context, &mut results);
        self.input.set(outer_input);
        outcome.map(|()| results)
    }

    fn run_clauses(
        &'a self,
        clauses: &'a [Clause],
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
        results: &mut Vec<Option<&'a Env<'a>>>,
    ) -> Outcome<'a, ()> {
        let _level = self.descend()?;
        let Some((clause, rest)) = clauses.split_first() else {
            results.push(env);
            return self.spend_on_entries(1);
        };
        match clause {
            Clause::If(condition) => match self.operand(condition, env, context, Kinds::BOOL)? {
                Term::Atom(Atom::Bool(true)) => self.run_clauses(rest, env, context, results),
                _ => Ok(()),
            },
            Clause::Let(value) => {
                let value =
                    self.temporary(&[Conjunct::new(Source::Expr(value, env), Context { tag: None, ..context })])?;
                self.run_clauses(rest, Some(self.frame(env, value, None, None)?), context, results)
            }
            Clause::For(source) => {
                let source = self.operand(source, env, context, Kinds::LIST.or(Kinds::STRUCT))?;
                let Term::Node(source) = source else { return Ok(()) };
                for member in self.members(source)? {
                    self.run_clauses(rest, Some(self.frame(env, member, member.label, None)?), context, results)?;
                }
                source.is_iterated.set(true);
                Ok(())
            }
        }
    }

    /// Returns how far a field exists, which may take running comprehensions.
    pub(super) fn presence(&'a self, field: &'a Node<'a>) -> Outcome<'a, Presence> {
        let mut presence = field.presence.get();
        let mut failure = None;
        for conjunct in field.conjuncts.iter() {
            if presence == Presence::Regular {
                return Ok(presence);
            }
            self.spend(1)?;
            if let Source::Guarded(guard, declared) = conjunct.source
                && declared.presence > presence
            {
                match self.frames_of(guard) {
                    Ok([]) => {}
                    Ok(_) => presence = declared.presence,
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        field.presence.set(presence);
        failure.filter(|_| presence < Presence::Regular).map_or(Ok(presence), Err)
    }

    /// Whether a struct has really been unified into its node.
    pub(super) fn is_in_effect(&'a self, used: StructUse<'a>) -> Outcome<'a, bool> {
        self.spend(1)?;
        Ok(used.guard.is_none_or(|guard| self.frames_of(guard).is_ok_and(|frames| !frames.is_empty())))
    }
}
