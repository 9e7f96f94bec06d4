//! Lexical scopes: what an identifier refers to.

use std::rc::Rc;

use crate::PARAMETER;
use crate::syntax::{Clause, Declaration, Expr, Field, Label, Struct};

#[derive(Clone)]
pub struct Scope<'a>(Rc<(Frame<'a>, Option<Scope<'a>>)>);

enum Frame<'a> {
    /// A struct, with its depth in the properties if it is being unified with them.
    Struct(&'a Struct, Option<usize>),
    Variable(&'a str, Binding<'a>),
}

#[derive(Clone)]
pub enum Binding<'a> {
    Parameter,
    Field {
        field: &'a Field,
        owner: &'a Struct,
        level: Option<usize>,
        scope: Scope<'a>,
    },
    Let(&'a Expr, Scope<'a>),
    /// The alias of a value, seen from inside it.
    Enclosing(&'a Expr, Scope<'a>),
    /// The variable of a `for` clause, which stands for each item of this expression.
    Item(&'a Expr, Scope<'a>),
    /// The name that a pattern matched.
    Label,
    /// The name or the index of an item.
    Key,
}

impl<'a> Scope<'a> {
    pub fn root(body: &'a Struct) -> Self {
        Scope(Rc::new((Frame::Struct(body, None), None)))
    }

    pub fn is_root(&self) -> bool {
        self.0.1.is_none()
    }

    fn with(&self, frame: Frame<'a>) -> Self {
        Scope(Rc::new((frame, Some(self.clone()))))
    }

    pub fn inside(&self, body: &'a Struct, level: Option<usize>) -> Self {
        self.with(Frame::Struct(body, level))
    }

    pub fn aliasing(&self, alias: &'a str, value: &'a Expr) -> Self {
        self.with(Frame::Variable(alias, Binding::Enclosing(value, self.clone())))
    }

    /// The scope of a field's value.
    pub fn under(&self, field: &'a Field) -> Self {
        match &field.label {
            Label::Pattern(Some(alias), _) => self.with(Frame::Variable(alias, Binding::Label)),
            _ => self.clone(),
        }
    }

    pub fn after(&self, clause: &'a Clause) -> Self {
        match clause {
            Clause::If(_) => self.clone(),
            Clause::Let(name, value) => self.with(Frame::Variable(name, Binding::Let(value, self.clone()))),
            Clause::For { key, value, source } => {
                let scope = self.with(Frame::Variable(value, Binding::Item(source, self.clone())));
                key.as_ref().map_or(scope.clone(), |key| scope.with(Frame::Variable(key, Binding::Key)))
            }
        }
    }

    pub fn resolve(&self, identifier: &str) -> Option<Binding<'a>> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.0.1.as_ref());
        scopes.find_map(|scope| match &scope.0.0 {
            Frame::Variable(name, binding) => (*name == identifier && identifier != "_").then(|| binding.clone()),
            Frame::Struct(owner, level) => match owner.binding(identifier)? {
                Declaration::Let(_, value) => Some(Binding::Let(value, scope.clone())),
                declaration => {
                    let field = declaration.as_field()?;
                    if scope.is_root() && field.name().is_some_and(|name| name.text == PARAMETER) {
                        return Some(Binding::Parameter);
                    }
                    Some(Binding::Field { field, owner, level: *level, scope: scope.clone() })
                }
            },
        })
    }
}
