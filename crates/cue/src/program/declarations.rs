//! Compiles structs, lists and comprehensions.

use machinery::field::shorten;

use super::scopes::{Binding, Compiled, Compiler, Scope};
use super::{Clause, Comprehension, Declaration, Expr, ExprKind, Field, Item, Position, Presence, Struct};
use crate::syntax::{self, Label, Marker, Name};

impl<'s> Compiler<'s> {
    pub fn file(&mut self, body: &'s syntax::Struct, given: &[&'s str]) -> Compiled<Expr> {
        let mut scope = self.scope_of(body)?;
        for name in given {
            if !scope.has(name) {
                scope.bind(name, Binding::Field(Name::identifier(name)));
            }
        }
        let root = self.in_scope(scope, |compiler| compiler.declarations(body, &[]))?;
        self.check_imports_are_used()?;
        Ok(Expr { kind: ExprKind::Struct(root), position: Position { line: 1, column: 1 }, is_unified: false })
    }

    /// Compiles a struct. `directives` are those above `a: b: c`, which belong to the innermost field.
    pub fn structure(&mut self, body: &'s syntax::Struct, directives: &[String]) -> Compiled<Struct> {
        let scope = self.scope_of(body)?;
        self.in_scope(scope, |compiler| compiler.declarations(body, directives))
    }

    fn scope_of(&self, body: &'s syntax::Struct) -> Compiled<Scope<'s>> {
        let mut scope = Scope::default();
        for field in body.fields() {
            if let Label::Identifier(name) = &field.label {
                scope.bind(&name.text, Binding::Field(name.clone()));
            }
        }
        let mut lets = 0;
        for declaration in &body.declarations {
            let (name, binding, offset) = match declaration {
                syntax::Declaration::Let(name, value) => {
                    lets += 1;
                    (name, Binding::Let(lets - 1), value.span.start)
                }
                syntax::Declaration::Field(field) => match (&field.alias, &field.label) {
                    (Some(alias), Label::Identifier(name) | Label::Quoted(name)) => {
                        (alias, Binding::Field(name.clone()), field.offset)
                    }
                    (Some(alias), Label::Dynamic(label)) => (alias, Binding::DynamicField(label), field.offset),
                    _ => continue,
                },
                _ => continue,
            };
            if scope.has(name) {
                return Err(self.error(offset, format!("`{}` is declared twice in one struct", shorten(name))));
            }
            scope.bind(name, binding);
            scope.require_use(name, offset);
        }
        Ok(scope)
    }

    fn declarations(&mut self, body: &'s syntax::Struct, directives: &[String]) -> Compiled<Struct> {
        let mut compiled = Struct::default();
        for declaration in &body.declarations {
            match declaration {
                syntax::Declaration::Field(field) => compiled.declarations.push(self.field(field, directives)?),
                syntax::Declaration::Let(_, value) => compiled.lets.push(self.expr(value)?),
                syntax::Declaration::Ellipsis => compiled.has_ellipsis = true,
                syntax::Declaration::Embedding(value) => {
                    if let syntax::ExprKind::Aliased(..) = value.kind {
                        return Err(self.error(value.span.start, "an alias needs a field; write `let` before it"));
                    }
                    compiled.has_embedding = true;
                    compiled.declarations.push(Declaration::Embedding(self.expr(value)?));
                }
                syntax::Declaration::Comprehension(clauses, body) => {
                    let comprehension = self.comprehension(clauses, body)?;
                    compiled.has_embedding |= comprehension.body.as_struct().is_some_and(|body| body.has_embedding);
                    compiled.declarations.push(Declaration::Comprehension(comprehension));
                }
            }
        }
        Ok(compiled)
    }

    fn field(&mut self, field: &'s syntax::Field, inherited: &[String]) -> Compiled<Declaration> {
        Ok(match &field.label {
            Label::Identifier(name) if name.text == "_" => {
                return Err(self.error(field.offset, "`_` cannot be the name of a field"));
            }
            Label::Identifier(name) | Label::Quoted(name) => {
                Declaration::Field(name.clone(), self.field_value(field, inherited)?)
            }
            Label::Dynamic(label) => {
                if !matches!(label.kind, syntax::ExprKind::Parenthesized(_) | syntax::ExprKind::Interpolation(_)) {
                    return Err(self.error(field.offset, "this cannot be the name of a field"));
                }
                Declaration::Dynamic(self.expr(label)?, self.field_value(field, inherited)?)
            }
            Label::Pattern(label_alias, pattern) => {
                // One scope holds both the label that has matched and the field that has it.
                let mut scope = Scope::default();
                label_alias.iter().for_each(|alias| scope.bind(alias, Binding::Key));
                field.alias.iter().for_each(|alias| scope.bind(alias, Binding::Variable));
                let pattern = self.expr(pattern)?;
                Declaration::Pattern(pattern, self.in_scope(scope, |compiler| compiler.field_value(field, inherited))?)
            }
        })
    }

    fn field_value(&mut self, field: &'s syntax::Field, inherited: &[String]) -> Compiled<Field> {
        let own = field.comment.iter().filter_map(|line| line.strip_prefix('+')).map(str::to_owned);
        let mut directives: Vec<String> = inherited.iter().cloned().chain(own).collect();
        let value = match field.value.as_struct().filter(|body| !body.has_braces) {
            Some(body) => {
                let inner = self.structure(body, &std::mem::take(&mut directives))?;
                self.located(ExprKind::Struct(inner), &field.value)
            }
            None => self.expr(&field.value)?,
        };
        let presence = match field.marker {
            Marker::Optional => Presence::Optional,
            Marker::Required => Presence::Required,
            Marker::Plain => Presence::Regular,
        };
        directives.extend(field.attributes.iter().cloned());
        Ok(Field { presence, value, directives, position: self.position(field.offset) })
    }

    fn comprehension(&mut self, clauses: &'s [syntax::Clause], body: &'s syntax::Expr) -> Compiled<Comprehension> {
        let Some((first, rest)) = clauses.split_first() else {
            return Ok(Comprehension { clauses: Vec::new(), body: self.expr(body)? });
        };
        let compile_rest = |compiler: &mut Self| compiler.comprehension(rest, body);
        let (clause, mut comprehension) = match first {
            syntax::Clause::If(condition) => (Clause::If(self.expr(condition)?), compile_rest(self)?),
            syntax::Clause::Let(name, value) => {
                (Clause::Let(self.expr(value)?), self.in_scope(Scope::with(name, Binding::Variable), compile_rest)?)
            }
            syntax::Clause::For { key, value, source } => {
                let mut scope = Scope::with(value, Binding::Variable);
                key.iter().for_each(|key| scope.bind(key, Binding::Key));
                (Clause::For(self.expr(source)?), self.in_scope(scope, compile_rest)?)
            }
        };
        comprehension.clauses.insert(0, clause);
        Ok(comprehension)
    }

    pub fn list(&mut self, list: &'s syntax::List) -> Compiled<ExprKind> {
        let mut items = Vec::new();
        for item in &list.items {
            match item {
                syntax::Declaration::Embedding(value) => items.push(Item::Value(self.expr(value)?)),
                syntax::Declaration::Comprehension(clauses, body) => {
                    items.push(Item::Comprehension(self.comprehension(clauses, body)?));
                }
                _ => {}
            }
        }
        let rest = list.rest.as_ref().map(|rest| self.expr(rest)).transpose()?;
        Ok(ExprKind::List { items, rest: rest.map(Box::new) })
    }
}
