//! What an evaluation may spend. On top of a general budget, it adds a limit for each expression, and the move to a
//! thread that may block.

use k8s_openapi::api::authorization::v1::SubjectAccessReviewSpec;
use machinery::budget::{BYTES_PER_STEP, Cancellation, Limit};
use machinery::regex::{Cost, Meter};

use super::{Error, Result, Value};

/// Kubernetes allows a cost of one million, but charges nothing for some of what we count.
const EXPRESSION_STEPS: usize = 4_000_000;
const EVALUATION_STEPS: u64 = 20_000_000;
/// Every allocation counts towards this limit, whether or not it is still held.
const EVALUATION_BYTES: usize = 64 << 20;
/// This many steps take well under a millisecond, which an async thread can spare.
const INLINE_STEPS: usize = 10_000;

/// Why nothing more may be evaluated. Every later step fails too, so `||` cannot hide it.
pub enum Stop {
    /// The current expression has used up its steps. Later expressions may still run.
    ExpressionSteps,
    Steps,
    Memory,
    Cancelled,
    /// The evaluation has to start again on a thread that may block.
    NeedsThread,
    /// The evaluation has to start again, with the answer, once the cluster has answered.
    NeedsAnswer(Box<SubjectAccessReviewSpec>),
}

/// The error of each step after a [`Stop`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BudgetError {
    #[error("operation cancelled: actual cost limit exceeded")]
    ExpressionSteps,
    #[error("validation failed due to running out of cost budget, no further validation rules will be run")]
    Steps,
    #[error("operation cancelled: more than {} MiB allocated", EVALUATION_BYTES >> 20)]
    Memory,
    #[error("operation interrupted")]
    Interrupted,
}

impl Stop {
    fn error(&self) -> BudgetError {
        match self {
            Stop::ExpressionSteps => BudgetError::ExpressionSteps,
            Stop::Steps => BudgetError::Steps,
            Stop::Memory => BudgetError::Memory,
            Stop::Cancelled | Stop::NeedsThread | Stop::NeedsAnswer(_) => BudgetError::Interrupted,
        }
    }
}

pub struct CelBudget {
    /// The limits of the whole evaluation.
    total: machinery::budget::Budget,
    /// The steps that the current expression has spent.
    expression_steps: usize,
    /// The steps that may still run on an async thread. It is `None` on a thread that may block.
    inline_steps: Option<usize>,
    pub(crate) stop: Option<Stop>,
}

impl CelBudget {
    /// Makes a budget for an async thread. Long work stops with [`Stop::NeedsThread`].
    pub fn inline() -> Self {
        let total = machinery::budget::Budget::new(EVALUATION_STEPS).with_bytes(EVALUATION_BYTES);
        CelBudget { total, expression_steps: 0, inline_steps: Some(INLINE_STEPS), stop: None }
    }

    /// Makes a budget for a thread that may block.
    pub fn blocking(cancellation: Cancellation) -> Self {
        let inline = CelBudget::inline();
        CelBudget { total: inline.total.with_cancellation(cancellation), inline_steps: None, ..inline }
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        if let Some(stop) = &self.stop {
            return Err(stop.error().into());
        }
        // Work that the expression's own limit refuses is never done, so it must not use up the whole evaluation.
        if self.total.spend(steps.min(EXPRESSION_STEPS) as u64).is_err() {
            return self.stop_at_limit();
        }
        self.expression_steps = self.expression_steps.saturating_add(steps);
        if self.expression_steps > EXPRESSION_STEPS {
            return self.stop_with(Stop::ExpressionSteps);
        }
        match &mut self.inline_steps {
            Some(left) if *left < steps => return self.stop_with(Stop::NeedsThread),
            Some(left) => *left -= steps,
            None => {}
        }
        Ok(())
    }

    /// Pays for memory. Call it before any allocation that can be much larger than the values it is made from.
    pub fn allocate(&mut self, bytes: usize) -> Result<()> {
        if self.total.allocate(bytes).is_err() {
            return self.stop_at_limit();
        }
        self.spend(bytes / BYTES_PER_STEP)
    }

    pub fn allocate_items(&mut self, count: usize) -> Result<()> {
        self.allocate(count.saturating_mul(size_of::<Value>()))
    }

    /// Pays for a value that has just been made.
    pub fn pay_for(&mut self, value: Value) -> Result<Value> {
        self.allocate(value.own_bytes())?;
        Ok(value)
    }

    pub fn stop_with<T>(&mut self, stop: Stop) -> Result<T> {
        Err(self.stop.get_or_insert(stop).error().into())
    }

    fn stop_at_limit(&mut self) -> Result<()> {
        self.stop_with(match self.total.exceeded() {
            Some(Limit::Bytes) => Stop::Memory,
            Some(Limit::Cancelled | Limit::Deadline) => Stop::Cancelled,
            Some(Limit::Steps) | None => Stop::Steps,
        })
    }

    /// Starts a new count of steps for an expression. Pass the result to `leave_expression`.
    pub fn enter_expression(&mut self) -> usize {
        std::mem::take(&mut self.expression_steps)
    }

    pub fn leave_expression(&mut self, outer_steps: usize) {
        self.expression_steps = outer_steps;
        self.stop.take_if(|stop| matches!(stop, Stop::ExpressionSteps));
    }
}

impl Meter for CelBudget {
    type Error = Error;

    fn charge(&mut self, cost: Cost) -> Result<()> {
        self.spend(cost.steps)?;
        self.allocate(cost.bytes)
    }

    /// An async thread only takes patterns from the cache, which is quick. So this charge does not count towards the
    /// move to another thread.
    fn charge_for_compiling(&mut self, cost: Cost) -> Result<()> {
        if let Some(left) = &mut self.inline_steps {
            *left += cost.steps + cost.bytes / BYTES_PER_STEP;
        }
        self.charge(cost)
    }

    /// A short source may compile to megabytes, so an async thread must not compile any.
    fn before_compiling(&mut self) -> Result<()> {
        if self.inline_steps.is_some() {
            return self.stop_with(Stop::NeedsThread);
        }
        self.total.check_interruption().or_else(|_| self.stop_at_limit())
    }
}
