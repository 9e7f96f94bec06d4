//! The Common Expression Language, as Kubernetes policies use it.
//!
//! There is no type checker: kube-apiserver has checked every expression before it stored it. The
//! interpreter is our own so that every step and every allocation can draw on a budget.

mod budget;
mod error;
mod evaluator;
mod json;
mod lexer;
mod library;
mod loops;
mod operators;
mod parser;
mod syntax_error;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

pub use budget::{BudgetError, CelBudget, Stop};
pub use error::{Error, ExpressionError, Result, VariableError};
pub use evaluator::{Evaluator, Inputs, Variables};
pub use json::ToJsonError;
pub use library::{AnsweredReview, FunctionError};
pub use syntax_error::SyntaxError;
pub use value::Value;

/// A parsed expression. One that does not parse is kept, and fails each time that it is evaluated.
pub struct Program {
    pub source: String,
    tree: Result<parser::Expr, Arc<SyntaxError>>,
}

impl Program {
    pub fn compile(source: String) -> Self {
        Program { tree: parser::parse(&source).map_err(Arc::new), source }
    }
}

/// Runs `work` with a new evaluator, and also returns the reason if the budget stopped it.
pub fn attempt<T>(
    inputs: &Inputs,
    answers: &[AnsweredReview],
    budget: CelBudget,
    work: &impl Fn(&mut Evaluator<'_>) -> T,
) -> (T, Option<Stop>) {
    let mut evaluator = Evaluator::new(inputs, library::Context::new(budget, answers));
    let result = work(&mut evaluator);
    (result, evaluator.budget().stop.take())
}

fn no_overload<T>() -> Result<T> {
    Err(Error::NoSuchOverload)
}
