//! What a workflow's steps say and how far they have got, and the evaluation of a step's CUE. The controller runs them.

mod expression;
mod operations;
mod progress;
mod steps;
mod template;
#[cfg(test)]
mod tests;

pub use self::expression::{evaluate_expression, parse_variables};
pub use self::operations::{Operation, unsupported_calls};
pub use self::progress::{Phase, Progress, Reason, StepStatus, WorkflowPhase};
pub use self::steps::{APPLY_COMPONENT, Input, Mode, Modes, Output, STEP_GROUP, SUSPEND, Step, Workflow, set_input};
pub use self::template::{Call, StepError, StepTemplate};
