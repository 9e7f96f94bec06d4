//! Evaluates programs as CUE 0.14 does.
//!
//! Every value is a [`node::Node`] with a list of *conjuncts*: the expressions that were unified there, each with the
//! scope in which it was written. Nodes are evaluated only when something reads them. A reference copies its target's
//! conjuncts instead of its value, so that the references inside them see the fields of the new node.
//!
//! | Module | Job |
//! |---|---|
//! | `conjuncts` | Adds a conjunct to a node: its fields at once, and the rest as tasks. |
//! | `tasks` | Runs a node's tasks, and runs again those that failed only because they came too early. |
//! | `lookup`, `references`, `results` | Find a target, and copy its conjuncts or its result. |
//! | `comprehensions`, `disjunctions`, `closedness`, `constraints`, `operators` | One part of the language each. |
//! | `validate`, `equality`, `order`, `export` | Read a whole value. |
//! | `calls` | Finds the calls in a workflow step's template. |

mod atom;
mod calls;
mod closedness;
mod comprehensions;
mod conjuncts;
mod constraints;
mod disjunctions;
mod equality;
mod error;
mod export;
mod lookup;
mod node;
mod operators;
mod order;
mod references;
mod results;
mod tasks;
mod validate;
mod value;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use machinery::budget::{BYTES_PER_STEP, Budget, Exhausted};
use typed_arena::Arena;

pub(crate) use self::atom::{Atom, Term};
pub use self::calls::{Call, CallPath};
use self::closedness::Tag;
use self::comprehensions::{Guard, Run};
pub(crate) use self::constraints::Check;
use self::disjunctions::Alternative;
pub(crate) use self::equality::Equality;
pub(crate) use self::error::{Bottom, Outcome, Problem};
pub use self::error::{Failure, FailureKind};
pub use self::export::Exported;
use self::node::{Env, InputPath};
pub(crate) use self::node::{Label, Node};
use self::references::Trail;
pub(crate) use self::validate::Strictness;
pub use self::value::{Input, Member, Shape, Value};
pub(crate) use crate::kinds::Kinds;
use crate::number::{Number, NumberError};
use crate::program::{Position, Program};

/// Evaluations may nest this deeply. An unoptimized build then needs up to 1.3 MiB of a thread's 2 MiB of stack.
const MAX_DEPTH: usize = 250;
/// A node's lists take about this much memory for each step that fills them.
const BYTES_PER_ENTRY: usize = 96;

/// Whether `+` and `*` work on lists. CUE dropped that in 0.11, and KubeVela still rewrites it for old templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Cue,
    KubeVela,
}

/// One evaluation. Its values live until it ends, and can be unified with each other whichever program they came from.
pub struct Evaluator<'a> {
    dialect: Dialect,
    memory: Memory<'a>,
    budget: RefCell<Budget>,
    /// The reason for which nothing more can be evaluated, and no result can be trusted.
    abort: Cell<Option<&'a Bottom<'a>>>,
    depth: Cell<usize>,
    /// The node whose task is running, and the position of the expression that is being evaluated.
    site: Cell<(Option<&'a Node<'a>>, Position)>,
    /// The input that the running task has read first, among those of the latest source.
    input: Cell<Option<&'a InputPath<'a>>>,
    /// How often a conjunct has reached a node that was evaluated already. Failures from before that may be outdated.
    late_conjuncts: Cell<u64>,
    /// Whether the expression that is being evaluated is compared with `_|_`.
    is_testing_existence: Cell<bool>,
    unknowns_met: Cell<u64>,
    walks: Cell<u64>,
}

#[derive(Default)]
struct Memory<'a> {
    nodes: Arena<Node<'a>>,
    envs: Arena<Env<'a>>,
    tags: Arena<Tag<'a>>,
    trails: Arena<Trail<'a>>,
    runs: Arena<Run<'a>>,
    guards: Arena<Guard<'a>>,
    inputs: Arena<InputPath<'a>>,
    bottoms: Arena<Bottom<'a>>,
    checks: Arena<Check<'a>>,
    env_lists: Arena<Vec<&'a Env<'a>>>,
    alternatives: Arena<Vec<Alternative<'a>>>,
    terms: Arena<Vec<Term<'a>>>,
    fields: Arena<Vec<(Label<'a>, Term<'a>)>>,
    numbers: Arena<Number>,
    strings: Arena<String>,
    bytes: Arena<Vec<u8>>,
    json: Arena<Arc<serde_json::Value>>,
    failure_lists: Arena<Vec<&'a Bottom<'a>>>,
    programs: Arena<Arc<Program>>,
}

/// Runs `work` with a new evaluator, which spends from `budget`.
pub fn evaluate<T>(dialect: Dialect, budget: &mut Budget, work: impl for<'a> FnOnce(&'a Evaluator<'a>) -> T) -> T {
    let evaluator = Evaluator {
        dialect,
        memory: Memory::default(),
        budget: RefCell::new(std::mem::replace(budget, Budget::new(0))),
        abort: Cell::new(None),
        depth: Cell::new(0),
        site: Cell::default(),
        input: Cell::new(None),
        late_conjuncts: Cell::new(0),
        is_testing_existence: Cell::new(false),
        unknowns_met: Cell::new(0),
        walks: Cell::new(0),
    };
    let result = work(&evaluator);
    *budget = evaluator.budget.replace(Budget::new(0));
    result
}

/// One level of nesting, which ends when this is dropped.
struct Level<'e>(&'e Cell<usize>);

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

impl<'a> Evaluator<'a> {
    /// Lets `work` spend from the budget. It must not call back into the evaluator.
    pub(crate) fn metered<T>(&'a self, work: impl FnOnce(&mut Budget) -> Result<T, Exhausted>) -> Outcome<'a, T> {
        if let Some(abort) = self.abort.get() {
            return Err(abort);
        }
        let result = self.budget.try_borrow_mut().map_or(Err(Exhausted), |mut budget| work(&mut budget));
        result.map_err(|Exhausted| self.fail(Problem::OverBudget))
    }

    pub(crate) fn spend(&'a self, steps: usize) -> Outcome<'a, ()> {
        self.metered(|budget| budget.spend(steps as u64))
    }

    /// Pays for the memory of a new string, and for filling it.
    pub(crate) fn spend_on_bytes(&'a self, bytes: usize) -> Outcome<'a, ()> {
        self.metered(|budget| {
            budget.allocate(bytes)?;
            budget.spend(1 + (bytes / BYTES_PER_STEP) as u64)
        })
    }

    /// Pays for new entries in lists.
    pub(crate) fn spend_on_entries(&'a self, count: usize) -> Outcome<'a, ()> {
        self.spend_on_bytes(count.saturating_mul(BYTES_PER_ENTRY))
    }

    fn keep<T>(&'a self, arena: &'a Arena<T>, value: T) -> Outcome<'a, &'a T> {
        self.spend_on_bytes(size_of::<T>())?;
        Ok(arena.alloc(value))
    }

    fn keep_list<T>(&'a self, arena: &'a Arena<Vec<T>>, list: Vec<T>) -> Outcome<'a, &'a [T]> {
        self.spend_on_bytes(list.capacity() * size_of::<T>())?;
        Ok(self.keep(arena, list)?)
    }

    pub(crate) fn keep_str(&'a self, text: String) -> Outcome<'a, &'a str> {
        self.spend_on_bytes(text.capacity())?;
        Ok(self.keep(&self.memory.strings, text)?)
    }

    pub(crate) fn string(&'a self, text: String) -> Outcome<'a, Atom<'a>> {
        self.keep_str(text).map(Atom::String)
    }

    pub(crate) fn bytes(&'a self, bytes: Vec<u8>) -> Outcome<'a, Atom<'a>> {
        self.keep_list(&self.memory.bytes, bytes).map(Atom::Bytes)
    }

    pub(crate) fn number(&'a self, computed: Result<Number, NumberError>) -> Outcome<'a, Atom<'a>> {
        let number = computed.map_err(|why| self.fail(Problem::Number(why)))?;
        self.spend(number.size() / 4)?;
        self.spend_on_bytes(number.size())?;
        self.keep(&self.memory.numbers, number).map(Atom::Number)
    }

    pub(crate) fn integer(&'a self, whole: i64) -> Outcome<'a, Atom<'a>> {
        self.number(Ok(whole.into()))
    }

    fn descend(&'a self) -> Outcome<'a, Level<'a>> {
        self.spend(1)?;
        if self.depth.get() >= MAX_DEPTH {
            return Err(self.fail(Problem::TooDeep));
        }
        self.depth.set(self.depth.get() + 1);
        Ok(Level(&self.depth))
    }

    /// Runs `work` on behalf of a node, to which its errors then belong.
    fn at<T>(&'a self, node: &'a Node<'a>, position: Position, work: impl FnOnce() -> T) -> T {
        let outer = self.site.replace((Some(node), position));
        let result = work();
        self.site.set(outer);
        result
    }
}
