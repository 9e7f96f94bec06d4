//! The Common Expression Language, as Kubernetes policies use it.
//!
//! There is no type checker: kube-apiserver has checked every expression before it stored it. The
//! interpreter is our own so that every step and every allocation can draw on a budget.

mod budget;
mod engine;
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

pub use engine::Engine;
pub use evaluator::{Evaluator, Inputs, Variables};
pub use json::ToJsonError;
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

fn no_overload<T>() -> Outcome<T> {
    Err("no such overload".to_owned())
}
