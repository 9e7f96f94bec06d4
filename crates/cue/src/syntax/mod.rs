//! Reads the text of a template into a syntax tree.

mod comments;
mod lexer;
mod literal;
mod parser;
mod tree;

pub use parser::parse;
pub use tree::{Clause, Declaration, Expr, Field, File, Label, List, Marker, Name, Struct, Suffix, address};
