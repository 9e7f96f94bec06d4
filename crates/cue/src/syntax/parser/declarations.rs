//! Parses the declarations in structs and lists.

use serde_json::Value;

use super::{Parsed, Parser};
use crate::syntax::comments::Notes;
use crate::syntax::lexer::TokenKind;
use crate::syntax::{Clause, Declaration, Expr, ExprKind, Field, Label, List, Marker, Name, Struct};
use crate::{Error, position};

impl Parser<'_> {
    pub(super) fn declarations(&mut self) -> Parsed<Vec<Declaration>> {
        let mut declarations = Vec::new();
        while !self.is_at("}") && *self.peek(0) != TokenKind::End {
            if !self.is_at("@") {
                declarations.push(self.declaration()?);
            }
            self.attributes()?;
            self.comma("}")?;
        }
        Ok(declarations)
    }

    fn declaration(&mut self) -> Parsed<Declaration> {
        if self.skip("...") {
            return Ok(Declaration::Ellipsis);
        }
        if self.is_at_let() {
            return self.binding().map(|(name, value)| Declaration::Let(name, value));
        }
        if self.is_at_comprehension() {
            return self.comprehension();
        }
        let comments = self.comments.take_above(self.line());
        self.field_or_value(comments)
    }

    /// Only the colon that follows tells a label from an expression.
    fn field_or_value(&mut self, comments: Vec<&str>) -> Parsed<Declaration> {
        let start = self.aliased()?;
        let marker = if self.skip("?") {
            Marker::Optional
        } else if self.skip("!") {
            Marker::Required
        } else {
            Marker::Plain
        };
        if !self.is_at(":") {
            return Ok(Declaration::Embedding(start));
        }
        let offset = start.span.start;
        let (alias, label) = self.label(start)?;
        self.next += 1;
        let value = self.value()?;
        let attributes = self.attributes()?;
        let comment = comments.iter().map(|line| (*line).to_owned()).collect();
        let mut comments = comments;
        if self.tokens.get(self.next + 1).is_none_or(|after| after.line > self.line() || after.kind == TokenKind::End) {
            comments.extend(self.comments.take_after(self.line()));
        }
        let field =
            Box::new(Field { label, alias, marker, value, notes: Notes::of(&comments), comment, attributes, offset });
        if let Some(name) = field.name() {
            *self.label_counts.entry(name.text.clone()).or_default() += 1;
        }
        Ok(Declaration::Field(field))
    }

    fn value(&mut self) -> Parsed<Expr> {
        if self.is_at_let() {
            let (line, column) = position(self.source, self.offset());
            return Err(Error::Unsupported { line, column, why: "expected a value, but found `let`".into() });
        }
        self.descend()?;
        let comments = self.comments.take_above(self.line());
        let start = self.offset();
        let value = match self.field_or_value(comments)? {
            Declaration::Embedding(value) => value,
            field => {
                let mut body = Struct::new(vec![field]);
                body.has_braces = false;
                self.expr_from(start, ExprKind::Struct(Box::new(body)))
            }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn label(&self, start: Expr) -> Parsed<(Option<String>, Label)> {
        let (alias, start) = unalias(start);
        let span = start.span;
        let dynamic = |kind| Label::Dynamic(Expr { kind, span: span.clone() });
        let label = match start.kind {
            ExprKind::Name(name) => Label::Identifier(Name::identifier(&name)),
            ExprKind::Literal(Value::String(name)) => Label::Quoted(Name::quoted(name)),
            ExprKind::Literal(keyword) => Label::Quoted(Name::quoted(keyword.to_string())),
            ExprKind::List(mut list) => match (list.items.pop(), list.items.is_empty()) {
                (Some(Declaration::Embedding(pattern)), true) => {
                    let (alias, pattern) = unalias(pattern);
                    Label::Pattern(alias, pattern)
                }
                _ => dynamic(ExprKind::List(list)),
            },
            kind @ (ExprKind::Parenthesized(_) | ExprKind::Interpolation(_) | ExprKind::Bytes(_)) => dynamic(kind),
            // CUE's parser lets anything that has an alias through.
            kind if alias.is_some() => dynamic(kind),
            _ => return Err(Error::syntax(self.source, self.offset(), "what precedes `:` is not a field's name")),
        };
        Ok((alias, label))
    }

    fn aliased(&mut self) -> Parsed<Expr> {
        if let (TokenKind::Word(alias), TokenKind::Symbol("=")) = (self.peek(0), self.peek(1)) {
            let alias = (*alias).to_owned();
            let start = self.offset();
            self.next += 2;
            let value = self.expression()?;
            return Ok(self.expr_from(start, ExprKind::Aliased(alias, Box::new(value))));
        }
        self.expression()
    }

    fn is_at_let(&self) -> bool {
        matches!((self.peek(0), self.peek(1)), (TokenKind::Word("let"), TokenKind::Word(_)))
    }

    fn binding(&mut self) -> Parsed<(String, Expr)> {
        self.next += 1;
        let name = self.word()?.to_owned();
        self.expect("=")?;
        Ok((name, self.expression()?))
    }

    /// `if` and `for` can also be names.
    fn is_at_comprehension(&self) -> bool {
        match (self.peek(0), self.peek(1), self.peek(2)) {
            (_, TokenKind::Symbol(":" | "=" | "?" | ",") | TokenKind::End, _)
            | (_, TokenKind::Symbol("!"), TokenKind::Symbol(":")) => false,
            (TokenKind::Word("for"), next, _) => matches!(next, TokenKind::Word(_)),
            (first, ..) => *first == TokenKind::Word("if"),
        }
    }

    fn comprehension(&mut self) -> Parsed<Declaration> {
        let mut clauses = Vec::new();
        let depth = self.depth;
        while let TokenKind::Word(keyword @ ("for" | "if" | "let")) = *self.peek(0) {
            self.descend()?;
            clauses.push(self.clause(keyword)?);
            self.skip(",");
        }
        let start = self.offset();
        self.expect("{")?;
        let body = self.structure()?;
        let body = self.expr_from(start, body);
        self.depth = depth;
        Ok(Declaration::Comprehension(clauses, body))
    }

    fn clause(&mut self, keyword: &str) -> Parsed<Clause> {
        if keyword == "let" {
            return self.binding().map(|(name, value)| Clause::Let(name, value));
        }
        self.next += 1;
        if keyword == "if" {
            return self.expression().map(Clause::If);
        }
        let mut key = None;
        let mut value = self.word()?.to_owned();
        if self.skip(",") {
            key = Some(std::mem::replace(&mut value, self.word()?.to_owned()));
        }
        if *self.peek(0) != TokenKind::Word("in") {
            return Err(self.expected("`in`"));
        }
        self.next += 1;
        Ok(Clause::For { key, value, source: self.expression()? })
    }

    /// Parses a struct whose opening brace has been read.
    pub(super) fn structure(&mut self) -> Parsed<ExprKind> {
        let declarations = self.declarations()?;
        self.expect("}")?;
        Ok(ExprKind::Struct(Box::new(Struct::new(declarations))))
    }

    /// Parses a list whose opening bracket has been read.
    pub(super) fn list(&mut self) -> Parsed<ExprKind> {
        let mut list = Box::new(List { items: Vec::new(), rest: None });
        while list.rest.is_none() && !self.is_at("]") {
            if self.skip("...") {
                let is_bare = self.is_at(",") || self.is_at("]");
                let top = self.expr_from(self.previous_end(), ExprKind::Name("_".into()));
                list.rest = Some(if is_bare { top } else { self.expression()? });
            } else if self.is_at_comprehension() {
                list.items.push(self.comprehension()?);
            } else {
                list.items.push(Declaration::Embedding(self.aliased()?));
            }
            self.comma("]")?;
        }
        self.expect("]")?;
        Ok(ExprKind::List(list))
    }
}

fn unalias(expr: Expr) -> (Option<String>, Expr) {
    if let ExprKind::Aliased(alias, inner) = expr.kind { (Some(alias), *inner) } else { (None, expr) }
}
