//! The syntax tree. It keeps every value, attribute and field comment, and the position of every expression.
//!
//! Chains of operators and of selectors are flat, so the tree's depth follows the nesting of the text.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::comments::Notes;
use crate::number::Number;

pub struct File {
    pub body: Struct,
    /// The imports, by the name that they are used under.
    pub imports: HashMap<String, Import>,
    /// How many fields have each name, at any depth.
    pub label_counts: HashMap<String, usize>,
}

pub struct Import {
    pub path: String,
    pub offset: usize,
}

pub struct Expr {
    pub kind: ExprKind,
    /// The bytes of the text that the expression was read from.
    pub span: Range<usize>,
}

pub enum ExprKind {
    Bottom,
    /// Null, a boolean or a string.
    Literal(Value),
    Number(Number),
    Bytes(Vec<u8>),
    Interpolation(Box<Interpolation>),
    Name(String),
    Parenthesized(Box<Expr>),
    Aliased(String, Box<Expr>),
    Struct(Box<Struct>),
    List(Box<List>),
    Unary(&'static str, Box<Expr>),
    /// A run of binary operators of one precedence.
    Chain(Box<Expr>, Vec<(&'static str, Expr)>),
    Access(Box<Expr>, Vec<Suffix>),
}

pub struct Interpolation {
    pub is_bytes: bool,
    /// The text before each value, and after the last.
    pub texts: Vec<Vec<u8>>,
    pub values: Vec<Expr>,
}

pub enum Suffix {
    /// `.name` or `["name"]`.
    Select(Name),
    /// Any other index.
    Index(Expr),
    Slice(Box<[Option<Expr>; 2]>),
    Call(Vec<Expr>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: String,
    /// Whether the field is neither hidden nor a definition, and so is part of the data.
    pub is_regular: bool,
}

pub struct List {
    /// Each item is an embedding or a comprehension.
    pub items: Vec<Declaration>,
    /// The type of further items, which follows `...`.
    pub rest: Option<Expr>,
}

pub struct Struct {
    pub declarations: Vec<Declaration>,
    /// Whether the struct is written with braces, as opposed to the `b: c` in `a: b: c`.
    pub has_braces: bool,
    /// The declaration that each identifier refers to.
    bindings: HashMap<String, usize>,
    fields: HashMap<Name, Vec<usize>>,
}

pub enum Declaration {
    Field(Box<Field>),
    Let(String, Expr),
    Embedding(Expr),
    /// A comprehension's clauses, and its body, which is a struct.
    Comprehension(Vec<Clause>, Expr),
    Ellipsis,
}

pub struct Field {
    pub label: Label,
    pub alias: Option<String>,
    pub marker: Marker,
    pub value: Expr,
    pub notes: Notes,
    /// The lines of the comment above the field.
    pub comment: Vec<String>,
    /// Each attribute as it is written, such as `@step(1)`.
    pub attributes: Vec<String>,
    /// Where the label starts in the text.
    pub offset: usize,
}

pub enum Label {
    Identifier(Name),
    Quoted(Name),
    /// A pattern constraint, with the alias for the name that matched.
    Pattern(Option<String>, Expr),
    Dynamic(Expr),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Optional,
    Plain,
    Required,
}

pub enum Clause {
    For { key: Option<String>, value: String, source: Expr },
    If(Expr),
    Let(String, Expr),
}

impl Name {
    pub fn identifier(text: &str) -> Self {
        Name { text: text.to_owned(), is_regular: !text.starts_with(['_', '#']) }
    }

    pub fn quoted(text: String) -> Self {
        Name { text, is_regular: true }
    }

    pub fn is_definition(&self) -> bool {
        !self.is_regular && self.text.trim_start_matches('_').starts_with('#')
    }
}

impl Field {
    pub fn name(&self) -> Option<&Name> {
        match &self.label {
            Label::Identifier(name) | Label::Quoted(name) => Some(name),
            Label::Pattern(..) | Label::Dynamic(_) => None,
        }
    }
}

impl Declaration {
    pub fn as_field(&self) -> Option<&Field> {
        if let Declaration::Field(field) = self { Some(field) } else { None }
    }
}

impl Struct {
    pub fn new(declarations: Vec<Declaration>) -> Self {
        let mut bindings = HashMap::new();
        let mut fields = HashMap::<_, Vec<_>>::new();
        for (index, declaration) in declarations.iter().enumerate() {
            if let Declaration::Let(name, _) = declaration {
                bindings.insert(name.clone(), index);
            }
            let Some(field) = declaration.as_field() else { continue };
            bindings.extend(field.alias.clone().map(|alias| (alias, index)));
            if let Label::Identifier(name) = &field.label {
                bindings.insert(name.text.clone(), index);
            }
            if let Some(name) = field.name() {
                fields.entry(name.clone()).or_default().push(index);
            }
        }
        Struct { declarations, has_braces: true, bindings, fields }
    }

    pub fn binding(&self, identifier: &str) -> Option<&Declaration> {
        self.declarations.get(*self.bindings.get(identifier)?)
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.declarations.iter().filter_map(Declaration::as_field)
    }

    pub fn fields_named(&self, name: &Name) -> Vec<&Field> {
        let indices = self.fields.get(name).into_iter().flatten();
        indices.filter_map(|index| self.declarations.get(*index)?.as_field()).collect()
    }
}

impl Expr {
    pub fn is_boolean(&self) -> bool {
        match &self.kind {
            ExprKind::Literal(value) => value.is_boolean(),
            ExprKind::Name(name) => name == "bool",
            ExprKind::Unary(_, inner) => inner.is_boolean(),
            ExprKind::Chain(first, rest) => {
                first.is_boolean() && rest.iter().all(|(operator, other)| *operator == "|" && other.is_boolean())
            }
            _ => false,
        }
    }

    pub fn without_parentheses(&self) -> &Expr {
        let mut expr = self;
        while let ExprKind::Parenthesized(inner) = &expr.kind {
            expr = inner;
        }
        expr
    }

    pub fn as_name(&self) -> Option<&str> {
        if let ExprKind::Name(name) = &self.kind { Some(name) } else { None }
    }

    pub fn as_struct(&self) -> Option<&Struct> {
        if let ExprKind::Struct(body) = &self.kind { Some(body) } else { None }
    }

    /// Returns the operand, if this is that unary operator.
    pub fn as_unary(&self, wanted: &str) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Unary(operator, operand) if *operator == wanted => Some(operand),
            _ => None,
        }
    }

    /// Returns the operands, if this is a chain of `operator`, and otherwise the expression itself.
    pub fn operands(&self, operator: &str) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Chain(first, rest) if rest.iter().all(|(each, _)| *each == operator) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand)).collect()
            }
            _ => vec![self],
        }
    }

    /// Returns the operands and the operator of a chain that has two operands.
    pub fn as_binary(&self) -> Option<(&Expr, &'static str, &Expr)> {
        let ExprKind::Chain(left, rest) = &self.kind else { return None };
        let [(operator, right)] = rest.as_slice() else { return None };
        Some((left.without_parentheses(), operator, right.without_parentheses()))
    }

    /// Returns what is compared with `_|_`, and whether the comparison holds when that is present.
    pub fn as_presence_test(&self) -> Option<(&Expr, bool)> {
        let (left, operator @ ("==" | "!="), right) = self.as_binary()? else { return None };
        match (&left.kind, &right.kind) {
            (_, ExprKind::Bottom) => Some((left, operator == "!=")),
            (ExprKind::Bottom, _) => Some((right, operator == "!=")),
            _ => None,
        }
    }
}

impl Suffix {
    /// Returns the expressions inside the brackets or parentheses.
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Suffix::Select(_) => Vec::new(),
            Suffix::Index(index) => vec![index],
            Suffix::Slice(bounds) => bounds.iter().flatten().collect(),
            Suffix::Call(arguments) => arguments.iter().collect(),
        }
    }
}

/// Identifies a node of the tree.
pub fn address<T>(node: &T) -> usize {
    std::ptr::from_ref(node).addr()
}
