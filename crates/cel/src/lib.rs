//! The Common Expression Language, as Kubernetes policies use it.
//!
//! There is no type checker: kube-apiserver has checked every expression before it stored it. The
//! interpreter is our own so that every step and every allocation can draw on a budget.

mod budget;
mod evaluator;
mod json;
mod lexer;
mod library;
mod loops;
mod operators;
mod parser;
#[cfg(test)]
mod tests;
mod value;

pub use budget::{Budget, Stop};
pub use evaluator::{Evaluator, Inputs, Variables};
pub use json::ToJsonError;
pub use library::Answer;
pub use value::Val;

/// An error is its message, which a policy's failurePolicy then acts on.
pub type Outcome<T = Val> = Result<T, String>;

/// An expression that does not parse is kept, and fails each time that it is evaluated.
pub struct Program {
    pub source: String,
    tree: Outcome<parser::Expr>,
}

impl Program {
    pub fn compile(source: String) -> Self {
        Program { tree: parser::parse(&source), source }
    }
}

/// Runs `work` with a new evaluator, and also returns the reason if the budget stopped it.
pub fn attempt<T>(
    inputs: &Inputs,
    answers: &[Answer],
    budget: Budget,
    work: &impl Fn(&mut Evaluator<'_>) -> T,
) -> (T, Option<Stop>) {
    let mut evaluator = Evaluator::new(inputs, library::Context::new(budget, answers));
    (work(&mut evaluator), evaluator.budget().stop.take())
}

fn no_overload<T>() -> Outcome<T> {
    Err("no such overload".to_owned())
}
