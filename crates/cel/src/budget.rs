//! What an evaluation may spend.

use k8s_openapi::api::authorization::v1::SubjectAccessReviewSpec;
use tokio_util::sync::CancellationToken;

use super::{Outcome, Val};

/// Kubernetes allows a cost of one million, but charges nothing for some of what we count.
const EXPRESSION_STEPS: usize = 4_000_000;
const EVALUATION_STEPS: usize = 20_000_000;
/// All that is allocated counts, whether or not it is still held.
const EVALUATION_BYTES: usize = 64 << 20;
/// Well under a millisecond, which an async thread can spare.
const INLINE_STEPS: usize = 10_000;
const BYTES_PER_STEP: usize = 64;

/// Why nothing more may be evaluated. Every later step fails too, so `||` cannot hide it.
pub enum Stop {
    /// Ends only the current expression.
    ExpressionSteps,
    Steps,
    Memory,
    Abandoned,
    /// The evaluation has to start again on a thread that may block.
    NeedsThread,
    /// The evaluation has to start again once the cluster has answered.
    NeedsAnswer(Box<SubjectAccessReviewSpec>),
}

impl Stop {
    fn message(&self) -> String {
        match self {
            Stop::ExpressionSteps => "operation cancelled: actual cost limit exceeded".to_owned(),
            Stop::Steps => {
                "validation failed due to running out of cost budget, no further validation rules will be run"
                    .to_owned()
            }
            Stop::Memory => format!("operation cancelled: more than {} MiB allocated", EVALUATION_BYTES >> 20),
            Stop::Abandoned | Stop::NeedsThread | Stop::NeedsAnswer(_) => "operation interrupted".to_owned(),
        }
    }
}

pub struct Budget {
    steps: usize,
    expression_steps: usize,
    bytes: usize,
    /// `None` on an async thread.
    abandoned: Option<CancellationToken>,
    next_pause: usize,
    pub stop: Option<Stop>,
}

impl Budget {
    pub fn new(abandoned: Option<CancellationToken>) -> Self {
        Budget { steps: 0, expression_steps: 0, bytes: 0, abandoned, next_pause: INLINE_STEPS, stop: None }
    }

    pub fn spend(&mut self, steps: usize) -> Outcome<()> {
        if let Some(stop) = &self.stop {
            return Err(stop.message());
        }
        self.expression_steps = self.expression_steps.saturating_add(steps);
        self.steps += steps.min(EXPRESSION_STEPS);
        if self.steps > EVALUATION_STEPS {
            return self.halt(Stop::Steps);
        }
        if self.expression_steps > EXPRESSION_STEPS {
            return self.halt(Stop::ExpressionSteps);
        }
        if self.steps > self.next_pause {
            self.next_pause = self.steps + INLINE_STEPS;
            return self.require_thread();
        }
        Ok(())
    }

    /// Pays for shared work as if it were done again, so that no result depends on what is cached. It takes no time, so
    /// it brings the move to a thread no closer.
    pub fn spend_on_shared(&mut self, steps: usize, bytes: usize) -> Outcome<()> {
        self.next_pause = self.next_pause.saturating_add(steps + bytes / BYTES_PER_STEP);
        self.spend(steps)?;
        self.allocate(bytes)
    }

    /// Comes before work that an async thread must not do.
    pub fn require_thread(&mut self) -> Outcome<()> {
        match &self.abandoned {
            None => self.halt(Stop::NeedsThread),
            Some(abandoned) if abandoned.is_cancelled() => self.halt(Stop::Abandoned),
            Some(_) => Ok(()),
        }
    }

    /// Comes before any allocation that can be much larger than the values it is made from.
    pub fn allocate(&mut self, bytes: usize) -> Outcome<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > EVALUATION_BYTES {
            return self.halt(Stop::Memory);
        }
        self.spend(bytes / BYTES_PER_STEP)
    }

    pub fn allocate_items(&mut self, count: usize) -> Outcome<()> {
        self.allocate(count.saturating_mul(size_of::<Val>()))
    }

    /// Pays for a value that has just been made.
    pub fn keep(&mut self, value: Val) -> Outcome {
        self.allocate(value.own_bytes()).map(|()| value)
    }

    pub fn halt<T>(&mut self, stop: Stop) -> Outcome<T> {
        Err(self.stop.get_or_insert(stop).message())
    }

    /// Gives an expression its own allowance. The result is for `leave_expression`.
    pub fn enter_expression(&mut self) -> usize {
        std::mem::take(&mut self.expression_steps)
    }

    pub fn leave_expression(&mut self, outer_steps: usize) {
        self.expression_steps = outer_steps;
        self.stop.take_if(|stop| matches!(stop, Stop::ExpressionSteps));
    }
}
