//! Reads the text of a template into a syntax tree.

mod comments;
mod lexer;
mod literal;
mod parser;
mod tree;

pub use literal::Quote;
pub use parser::parse;
pub use tree::{
    Clause, Declaration, Expr, ExprKind, Field, File, Import, Interpolation, Label, List, Marker, Name, Struct, Suffix,
    address,
};
