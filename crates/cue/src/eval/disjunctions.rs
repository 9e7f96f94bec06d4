//! Disjunctions and their defaults.
//!
//! Each combination of disjuncts is tried in a *candidate*: a new node with the same conjuncts. The candidates without
//! a failure are the node's alternatives.

use super::node::{Conjunct, Context, Env, Source};
use super::{Bottom, Equality, Evaluator, FailureKind, Node, Outcome, Problem, Strictness, Term};
use crate::program::{Disjunct, ExprKind, Presence};

#[derive(Clone, Copy)]
enum Disjuncts<'a> {
    Written(&'a [Disjunct], Option<&'a Env<'a>>),
    Terms(&'a [Term<'a>]),
    Results(&'a [Alternative<'a>]),
}

#[derive(Clone, Copy)]
pub struct Disjunction<'a> {
    disjuncts: Disjuncts<'a>,
    context: Context<'a>,
}

/// Whether an alternative is a default. Combining two modes gives the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// No disjunction that it came from has a default.
    Unmarked,
    Default,
    NotDefault,
}

#[derive(Clone, Copy)]
pub struct Alternative<'a> {
    pub node: &'a Node<'a>,
    pub mode: Mode,
}

/// The choice of one disjunct. A node finds its disjunctions in the same order each time, so positions identify them.
#[derive(Clone, Copy)]
struct Choice {
    disjunction: usize,
    disjunct: usize,
}

#[derive(Clone)]
struct Candidate<'a> {
    node: &'a Node<'a>,
    choices: Vec<Choice>,
    mode: Mode,
}

/// What one choice has led to: a candidate, or several if the disjunct has disjunctions of its own.
struct Branch<'a> {
    earlier_mode: Mode,
    own_mode: Mode,
    candidates: Vec<Candidate<'a>>,
}

impl<'a> Disjunction<'a> {
    pub fn written(disjuncts: &'a [Disjunct], env: Option<&'a Env<'a>>, context: Context<'a>) -> Self {
        Disjunction { disjuncts: Disjuncts::Written(disjuncts, env), context }
    }

    pub fn of_terms(terms: &'a [Term<'a>], context: Context<'a>) -> Self {
        Disjunction { disjuncts: Disjuncts::Terms(terms), context }
    }

    pub fn of_results(alternatives: &'a [Alternative<'a>], context: Context<'a>) -> Self {
        Disjunction { disjuncts: Disjuncts::Results(alternatives), context }
    }

    fn modes(self) -> Vec<Mode> {
        match self.disjuncts {
            Disjuncts::Written(all, _) if all.iter().any(|disjunct| disjunct.is_default) => {
                all.iter().map(|disjunct| if disjunct.is_default { Mode::Default } else { Mode::NotDefault }).collect()
            }
            Disjuncts::Written(all, _) => vec![Mode::Unmarked; all.len()],
            Disjuncts::Terms(all) => vec![Mode::Unmarked; all.len()],
            Disjuncts::Results(all) => all.iter().map(|alternative| alternative.mode).collect(),
        }
    }

    fn conjunct(self, index: usize) -> Option<Conjunct<'a>> {
        let source = match self.disjuncts {
            Disjuncts::Written(all, env) => Source::Expr(&all.get(index)?.value, env),
            Disjuncts::Terms(all) => Source::Term(*all.get(index)?),
            Disjuncts::Results(all) => Source::Result(all.get(index)?.node),
        };
        Some(Conjunct::new(source, self.context))
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn add_disjunction(&'a self, node: &'a Node<'a>, disjunction: Disjunction<'a>) -> Outcome<'a, ()> {
        // CUE chooses the default before it closes a struct, so nothing outside the call may affect the choice.
        if disjunction.context.is_argument_of_close(node) {
            return Err(self.fail(Problem::Unsupported("a disjunction in the argument of `close`")));
        }
        node.disjunctions.push(disjunction);
        self.spend_on_entries(1)
    }

    /// Finds the alternatives of a node that has disjunctions. Its failures so far are left to the candidates.
    pub(super) fn choose_alternatives(&'a self, node: &'a Node<'a>) -> Outcome<'a, ()> {
        if node.alternatives.get().is_some() {
            return Ok(());
        }
        let mut failures = Vec::new();
        let unknowns_before = self.unknowns_met.get();
        let start = Candidate { node, choices: Vec::new(), mode: Mode::Unmarked };
        node.running.set(node.running.get() + 1);
        let found = self.combine(node, start, 0..node.disjunctions.len(), true, &mut failures);
        node.running.set(node.running.get() - 1);
        node.candidate.set(None);
        let mut found = found?;
        // An unknown value may be what rules out all but one of them.
        if found.len() > 1 && self.unknowns_met.get() > unknowns_before {
            found.clear();
            failures = vec![self.fail_at(node, Problem::Unknown("another value"))];
        }
        node.replace_failure(found.is_empty().then(|| self.why_none_fits(node, &failures)), self.late_conjuncts.get());
        if !found.is_empty() {
            let alternatives = found.into_iter().map(|Candidate { node, mode, .. }| Alternative { node, mode });
            node.alternatives.set(Some(self.keep_list(&self.memory.alternatives, alternatives.collect())?));
        }
        Ok(())
    }

    /// Returns the failure that says most about why no candidate is left.
    fn why_none_fits(&'a self, node: &'a Node<'a>, failures: &[&'a Bottom<'a>]) -> &'a Bottom<'a> {
        let depth = |failure: &&&Bottom<'a>| failure.node.map_or(0, |failed| failed.depth);
        let provisional = failures.iter().filter(|failure| failure.is_provisional()).min_by_key(|failure| failure.kind);
        let of_user = failures.iter().find(|failure| matches!(failure.problem, Problem::User(_)));
        let deepest = failures.iter().rev().max_by_key(depth).filter(|failure| depth(failure) > node.depth);
        if let Some(failure) = provisional.or(of_user).or(deepest) {
            return failure;
        }
        let failures = self.keep_list(&self.memory.failure_lists, failures.to_vec());
        failures.map_or_else(|error| error, |failures| self.fail_at(node, Problem::NoAlternative(failures)))
    }

    /// Chooses a disjunct of each of `disjunctions`, in every way that does not fail. With `is_final`, no other
    /// disjunction is left to choose from afterwards.
    fn combine(
        &'a self,
        node: &'a Node<'a>,
        start: Candidate<'a>,
        disjunctions: std::ops::Range<usize>,
        is_final: bool,
        failures: &mut Vec<&'a Bottom<'a>>,
    ) -> Outcome<'a, Vec<Candidate<'a>>> {
        let _level = self.descend()?;
        let mut candidates = vec![start];
        for disjunction in disjunctions.clone() {
            let is_final = is_final && disjunction + 1 == disjunctions.end;
            let mut branches = Vec::new();
            for earlier in &candidates {
                let modes = earlier.node.disjunctions.get(disjunction).map(Disjunction::modes).unwrap_or_default();
                for (disjunct, own_mode) in modes.into_iter().enumerate() {
                    let candidates =
                        self.branch(node, earlier, Choice { disjunction, disjunct }, is_final, failures)?;
                    if !candidates.is_empty() {
                        branches.push(Branch { earlier_mode: earlier.mode, own_mode, candidates });
                    }
                }
            }
            candidates = self.without_repeats(with_modes(branches), is_final)?;
        }
        Ok(candidates)
    }

    fn branch(
        &'a self,
        node: &'a Node<'a>,
        earlier: &Candidate<'a>,
        choice: Choice,
        is_final: bool,
        failures: &mut Vec<&'a Bottom<'a>>,
    ) -> Outcome<'a, Vec<Candidate<'a>>> {
        let choices = [earlier.choices.as_slice(), &[choice]].concat();
        let candidate = Candidate { node: self.build(node, &choices)?, choices, mode: Mode::Unmarked };
        let nested = earlier.node.disjunctions.len()..candidate.node.disjunctions.len();
        let failure = match is_final && nested.is_empty() {
            true => self.final_failure(candidate.node)?,
            false => self.early_failure(candidate.node)?,
        };
        match failure {
            Some(failure) if failure.kind == FailureKind::Unknown => Err(failure),
            Some(failure) => {
                failures.push(failure);
                Ok(Vec::new())
            }
            None if nested.is_empty() => Ok(vec![candidate]),
            None => self.combine(node, candidate, nested, is_final, failures),
        }
    }

    fn build(&'a self, node: &'a Node<'a>, choices: &[Choice]) -> Outcome<'a, &'a Node<'a>> {
        let Node { parent, label, depth, .. } = *node;
        let candidate = Node { parent, label, depth, stands_for: Some(node), ..Node::default() };
        let candidate = self.keep(&self.memory.nodes, candidate)?;
        self.spend_on_entries(node.conjuncts.len() + choices.len())?;
        node.conjuncts.iter().for_each(|conjunct| candidate.conjuncts.push(conjunct));
        node.candidate.set(Some(candidate));
        self.run_tasks(candidate, None)?;
        for choice in choices {
            if candidate.error.get().is_some() {
                break;
            }
            let chosen = candidate.disjunctions.get(choice.disjunction).and_then(|all| all.conjunct(choice.disjunct));
            let chosen =
                chosen.ok_or_else(|| self.fail(Problem::Unsupported("a disjunction that depends on itself")))?;
            self.late_conjuncts.set(self.late_conjuncts.get() + u64::from(!candidate.postponed.is_empty()));
            self.add(candidate, chosen);
            self.run_tasks(candidate, None)?;
        }
        Ok(candidate)
    }

    /// Returns a failure that no later choice can mend. Of the fields, it looks only at those with literal values, since
    /// a later choice may change the defaults that others depend on.
    fn early_failure(&'a self, candidate: &'a Node<'a>) -> Outcome<'a, Option<&'a Bottom<'a>>> {
        self.finish(candidate)?;
        let is_literal = |conjunct: Conjunct<'a>| match conjunct.source {
            Source::Expr(expr, _) => super::conjuncts::literal(expr).is_some() || matches!(expr.kind, ExprKind::Bottom),
            Source::Json(json, _) => !json.is_object() && !json.is_array(),
            _ => false,
        };
        for field in candidate.children.iter().filter(|field| field.presence.get() == Presence::Regular) {
            self.spend(field.conjuncts.len())?;
            if candidate.patterns.is_empty() && field.conjuncts.iter().all(is_literal) {
                self.finish(field)?;
                if let Some(error) = field.error.get() {
                    return Ok(Some(error));
                }
            }
        }
        Ok(candidate.error.get())
    }

    fn final_failure(&'a self, candidate: &'a Node<'a>) -> Outcome<'a, Option<&'a Bottom<'a>>> {
        candidate.disjunctions.take();
        self.finish(candidate)?;
        let has_value_despite_cycle =
            |failure: &&Bottom<'a>| failure.kind == FailureKind::Cycle && candidate.atom.get().is_some();
        if let Some(failure) = candidate.failure().filter(|failure| !has_value_despite_cycle(failure)) {
            return Ok(Some(failure));
        }
        let fault = self.validate(candidate, Strictness::NoFaults).err();
        self.spend(1)?;
        if fault.is_some() { Ok(fault) } else { self.incomplete_member(candidate) }
    }

    /// CUE drops a disjunct if an expression in one of its own fields has no result. It does not look more deeply.
    fn incomplete_member(&'a self, candidate: &'a Node<'a>) -> Outcome<'a, Option<&'a Bottom<'a>>> {
        for member in candidate.children.iter().filter(|member| member.presence.get() == Presence::Regular) {
            let failure = self.follow(member)?.failure();
            if failure.is_some_and(|failure| failure.kind == FailureKind::Incomplete) {
                return Ok(failure);
            }
        }
        Ok(None)
    }

    fn without_repeats(&'a self, all: Vec<Candidate<'a>>, is_final: bool) -> Outcome<'a, Vec<Candidate<'a>>> {
        // Unfinished structs and lists may differ in what later choices make of them.
        let is_comparable =
            |node: &Node<'a>| is_final || (node.structs.is_empty() && !node.is_list() && node.postponed.is_empty());
        let mut distinct: Vec<Candidate<'a>> = Vec::new();
        'all: for candidate in all {
            for known in &mut distinct {
                self.spend(1)?;
                if is_comparable(candidate.node)
                    && is_comparable(known.node)
                    && self.are_same(candidate.node, known.node, Equality::Structure)?
                {
                    if candidate.mode == Mode::Default {
                        known.mode = Mode::Default;
                    }
                    continue 'all;
                }
            }
            distinct.push(candidate);
        }
        Ok(distinct)
    }

    /// Returns the default among a node's alternatives, or the only one.
    pub(super) fn default_of(
        &'a self,
        node: &'a Node<'a>,
        alternatives: &[Alternative<'a>],
    ) -> Outcome<'a, &'a Node<'a>> {
        if let [only] = alternatives {
            return Ok(only.node);
        }
        self.spend(alternatives.len() / 8)?;
        let mut defaults = alternatives.iter().filter(|alternative| alternative.mode == Mode::Default);
        match (defaults.next(), defaults.next()) {
            (Some(default), None) => {
                node.is_default_used.set(true);
                Ok(default.node)
            }
            _ => Err(self.fail_at(node, Problem::Ambiguous)),
        }
    }
}

/// Gives each candidate its mode. A side whose defaults have all failed counts as having had none.
fn with_modes(branches: Vec<Branch<'_>>) -> Vec<Candidate<'_>> {
    let keeps_earlier = branches.iter().any(|branch| branch.earlier_mode == Mode::Default);
    let keeps_own = branches.iter().any(|branch| branch.own_mode == Mode::Default);
    let mut has_nested_marks = false;
    let mut all = Vec::new();
    for Branch { earlier_mode, own_mode, candidates } in branches {
        let earlier_mode = if keeps_earlier { earlier_mode } else { Mode::Unmarked };
        let is_nested = candidates.len() > 1;
        for mut candidate in candidates {
            let own_mode = match (is_nested, keeps_own) {
                (true, _) => own_mode.max(candidate.mode),
                (false, true) => own_mode,
                (false, false) => Mode::Unmarked,
            };
            candidate.mode = earlier_mode.max(own_mode);
            has_nested_marks |= is_nested && candidate.mode != Mode::Unmarked;
            all.push(candidate);
        }
    }
    for candidate in all.iter_mut().filter(|candidate| has_nested_marks && candidate.mode == Mode::Unmarked) {
        candidate.mode = Mode::NotDefault;
    }
    all
}
