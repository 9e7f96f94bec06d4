//! A template in the form that the evaluator runs: every name is bound to its declaration, and every operator is typed.

mod declarations;
mod expressions;
mod scopes;

use std::fmt;

use self::scopes::Compiler;
use crate::Error;
use crate::kinds::Kinds;
use crate::library::Function;
use crate::number::Number;
use crate::syntax::{File, Name};

/// An expression is mostly part of a declaration, in a list with room to spare.
const BYTES_PER_EXPRESSION: usize = 2 * size_of::<Declaration>();

/// The definition that marks a struct as a call, and holds its name.
pub const CALL_FIELD: &str = "#call";

/// A compiled template. It is immutable, so any number of evaluations can share it.
pub struct Program {
    pub(crate) root: Expr,
    footprint: usize,
    calls: Vec<String>,
}

impl Program {
    pub(crate) fn compile(template: &str, file: &File, given: &[&str], has_calls: bool) -> Result<Program, Error> {
        let mut compiler = Compiler::new(template, &file.imports);
        compiler.calls = has_calls.then(Vec::new);
        let root = compiler.file(&file.body, given)?;
        let footprint = 2 * template.len() + compiler.expressions.get() * BYTES_PER_EXPRESSION;
        Ok(Program { root, footprint, calls: compiler.calls.unwrap_or_default() })
    }

    /// Returns the name of each call that the template has, whether or not it is reached.
    pub fn calls(&self) -> &[String] {
        &self.calls
    }

    /// Estimates the memory that the program takes.
    pub fn footprint(&self) -> usize {
        self.footprint
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Program").finish_non_exhaustive()
    }
}

/// A place in a template. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "line {}, column {}", self.line, self.column)
    }
}

pub struct Expr {
    pub kind: ExprKind,
    pub position: Position,
    /// Whether the expression is an operand of `&`, which puts its fields in no order with those of the others.
    pub is_unified: bool,
}

pub enum ExprKind {
    Bottom,
    /// A type such as `int`, or `_` if it has every kind.
    Type(Kinds),
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Bytes(Vec<u8>),
    Interpolation {
        is_bytes: bool,
        texts: Vec<Vec<u8>>,
        values: Vec<Expr>,
    },
    Struct(Struct),
    List {
        items: Vec<Item>,
        rest: Option<Box<Expr>>,
    },
    Reference(Reference),
    /// The key of a `for` clause, or the label that a pattern has matched, in the scope that is this far up.
    Key(usize),
    /// A value with a scope of its own, in which an alias refers to it.
    Aliased(Box<Expr>),
    Unification(Vec<Expr>),
    Disjunction(Vec<Disjunct>),
    Close(Box<Expr>),
    Unary(UnaryOperator, Box<Expr>),
    Bound(Comparison, Box<Expr>),
    Binary(Box<Expr>, Vec<(BinaryOperator, Expr)>),
    /// A comparison with `_|_`, which holds if the subject's existence equals `expected`.
    Exists {
        subject: Box<Expr>,
        expected: bool,
    },
    Call(&'static Function, Vec<Expr>),
    /// A member of a package that calls the outside. Its value is never known.
    Outside(String),
    /// A mistake that is a fault only where it is evaluated.
    Error(String),
    /// Something that CUE has and this evaluator lacks.
    Unsupported(String),
}

pub struct Disjunct {
    pub value: Expr,
    pub is_default: bool,
}

pub struct Reference {
    pub root: Root,
    pub steps: Vec<Step>,
}

/// Where a reference starts. `up` counts the scopes between the reference and the declaration.
pub enum Root {
    Field {
        up: usize,
        name: Name,
    },
    /// The alias of a field whose label is computed.
    DynamicField {
        up: usize,
        label: Box<Expr>,
    },
    Let {
        up: usize,
        index: usize,
    },
    /// The value of a `for` or `let` clause, or of an alias.
    Variable {
        up: usize,
    },
    Value(Box<Expr>),
}

pub enum Step {
    Select(Name),
    Index(Expr),
    Slice(Box<[Option<Expr>; 2]>),
}

#[derive(Default)]
pub struct Struct {
    pub declarations: Vec<Declaration>,
    pub lets: Vec<Expr>,
    pub has_ellipsis: bool,
    /// Whether the struct, or the body of one of its comprehensions, embeds a value.
    pub has_embedding: bool,
}

pub enum Declaration {
    Field(Name, Field),
    Dynamic(Expr, Field),
    Pattern(Expr, Field),
    Embedding(Expr),
    Comprehension(Comprehension),
}

pub struct Field {
    pub presence: Presence,
    pub value: Expr,
    /// The comment lines above the field that start with `+`, without it, and then its attributes.
    pub directives: Vec<String>,
    pub position: Position,
}

/// How far a field exists. Unifying two fields gives the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    #[default]
    Absent,
    Optional,
    Required,
    Regular,
}

pub struct Comprehension {
    pub clauses: Vec<Clause>,
    /// The body is a struct.
    pub body: Expr,
}

pub enum Clause {
    For(Expr),
    If(Expr),
    Let(Expr),
}

pub enum Item {
    Value(Expr),
    Comprehension(Comprehension),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Plus,
    Minus,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Matches,
    NotMatches,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    Or,
    And,
    Compare(Comparison),
    Add,
    Subtract,
    Multiply,
    Divide,
    Div,
    Mod,
    Quo,
    Rem,
}

const BINARY_OPERATORS: [(&str, BinaryOperator); 18] = [
    ("||", BinaryOperator::Or),
    ("&&", BinaryOperator::And),
    ("==", BinaryOperator::Compare(Comparison::Equal)),
    ("!=", BinaryOperator::Compare(Comparison::NotEqual)),
    ("<", BinaryOperator::Compare(Comparison::Less)),
    ("<=", BinaryOperator::Compare(Comparison::AtMost)),
    (">", BinaryOperator::Compare(Comparison::Greater)),
    (">=", BinaryOperator::Compare(Comparison::AtLeast)),
    ("=~", BinaryOperator::Compare(Comparison::Matches)),
    ("!~", BinaryOperator::Compare(Comparison::NotMatches)),
    ("+", BinaryOperator::Add),
    ("-", BinaryOperator::Subtract),
    ("*", BinaryOperator::Multiply),
    ("/", BinaryOperator::Divide),
    ("div", BinaryOperator::Div),
    ("mod", BinaryOperator::Mod),
    ("quo", BinaryOperator::Quo),
    ("rem", BinaryOperator::Rem),
];

impl BinaryOperator {
    fn from_symbol(symbol: &str) -> Option<Self> {
        BINARY_OPERATORS.iter().find(|(written, _)| *written == symbol).map(|(_, operator)| *operator)
    }

    pub fn symbol(self) -> &'static str {
        BINARY_OPERATORS.iter().find(|(_, operator)| *operator == self).map_or("", |(written, _)| written)
    }
}

impl Expr {
    pub fn as_struct(&self) -> Option<&Struct> {
        if let ExprKind::Struct(body) = &self.kind { Some(body) } else { None }
    }
}

impl Struct {
    /// Whether the struct stands for the values that it embeds, and adds nothing to them.
    pub fn only_embeds(&self) -> bool {
        self.has_embedding && self.declarations.iter().all(|each| matches!(each, Declaration::Embedding(_)))
    }

    /// Whether evaluating this struct may declare a field of that name, or constrain one.
    pub fn may_declare(&self, wanted: &str) -> bool {
        self.declarations.iter().any(|declaration| match declaration {
            Declaration::Field(name, _) => name.text == wanted,
            Declaration::Comprehension(inner) => inner.body.as_struct().is_some_and(|body| body.may_declare(wanted)),
            Declaration::Dynamic(..) | Declaration::Pattern(..) | Declaration::Embedding(_) => true,
        })
    }
}
