//! Parses operators and their operands.

use serde_json::Value;

use super::{Parsed, Parser};
use crate::syntax::lexer::TokenKind;
use crate::syntax::{Expr, Name, Suffix};

/// The binary operators, from the lowest precedence to the highest.
const BINARY: [&[&str]; 7] = [
    &["|"],
    &["&"],
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">=", "=~", "!~"],
    &["+", "-"],
    &["*", "/", "div", "mod", "quo", "rem"],
];
const UNARY: [&str; 12] = ["*", "+", "-", "!", "==", "!=", "<", "<=", ">", ">=", "=~", "!~"];

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.binary(0)
    }

    fn binary(&mut self, loosest: usize) -> Parsed<Expr> {
        let mut expr = self.unary()?;
        while let Some((precedence, _)) = self.operator().filter(|(precedence, _)| *precedence >= loosest) {
            let mut rest = Vec::new();
            self.descend()?;
            while let Some((_, operator)) = self.operator().filter(|(next, _)| *next == precedence) {
                self.next += 1;
                rest.push((operator, self.binary(precedence + 1)?));
            }
            self.depth -= 1;
            expr = Expr::Chain(Box::new(expr), rest);
        }
        Ok(expr)
    }

    fn operator(&self) -> Option<(usize, &'static str)> {
        let (TokenKind::Symbol(text) | TokenKind::Word(text)) = self.peek(0) else { return None };
        (0..).zip(BINARY).find_map(|(precedence, all)| Some((precedence, *all.iter().find(|each| *each == text)?)))
    }

    fn unary(&mut self) -> Parsed<Expr> {
        self.descend()?;
        let expr = match *self.peek(0) {
            TokenKind::Symbol(operator) if UNARY.contains(&operator) => {
                self.next += 1;
                Expr::Unary(operator, Box::new(self.unary()?))
            }
            _ => {
                let operand = self.operand()?;
                let suffixes = self.suffixes()?;
                if suffixes.is_empty() { operand } else { Expr::Access(Box::new(operand), suffixes) }
            }
        };
        self.depth -= 1;
        Ok(expr)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let kind = self.peek(0).clone();
        self.next += 1;
        Ok(match kind {
            TokenKind::Word("null") => Expr::Literal(Value::Null),
            TokenKind::Word(truth @ ("true" | "false")) => Expr::Literal(Value::Bool(truth == "true")),
            TokenKind::Word(name) => Expr::Name(name.to_owned()),
            TokenKind::Literal(value) => value.map_or(Expr::Opaque(Vec::new()), Expr::Literal),
            TokenKind::StringStart { is_bytes: true } => Expr::Opaque(self.interpolations()?),
            TokenKind::StringStart { is_bytes: false } => Expr::Interpolation(self.interpolations()?),
            TokenKind::Symbol("_|_") => Expr::Bottom,
            TokenKind::Symbol("{") => return self.structure(),
            TokenKind::Symbol("[") => return self.list(),
            TokenKind::Symbol("(") => {
                let inner = self.expression()?;
                self.skip(",");
                self.expect(")")?;
                Expr::Parenthesized(Box::new(inner))
            }
            _ => {
                self.next -= 1;
                return Err(self.expected("a value"));
            }
        })
    }

    fn interpolations(&mut self) -> Parsed<Vec<Expr>> {
        let mut parts = Vec::new();
        loop {
            parts.push(self.expression()?);
            self.skip(",");
            let is_last = match self.peek(0) {
                TokenKind::StringMiddle => false,
                TokenKind::StringEnd => true,
                _ => return Err(self.expected("`)`")),
            };
            self.next += 1;
            if is_last {
                return Ok(parts);
            }
        }
    }

    fn suffixes(&mut self) -> Parsed<Vec<Suffix>> {
        let mut suffixes = Vec::new();
        loop {
            let suffix = if self.skip(".") {
                self.selector()?
            } else if self.skip("[") {
                self.index()?
            } else if self.skip("(") {
                Suffix::Call(self.arguments()?)
            } else {
                return Ok(suffixes);
            };
            suffixes.push(suffix);
        }
    }

    fn selector(&mut self) -> Parsed<Suffix> {
        let suffix = match self.peek(0) {
            TokenKind::Word(name) => Suffix::Select(Name::identifier(name)),
            TokenKind::Literal(Some(Value::String(name))) => Suffix::Select(Name::quoted(name.clone())),
            TokenKind::Literal(None) => Suffix::Index(Vec::new()),
            _ => return Err(self.expected("a name")),
        };
        self.next += 1;
        Ok(suffix)
    }

    fn index(&mut self) -> Parsed<Suffix> {
        let mut bounds = Vec::new();
        if !self.is_at(":") {
            bounds.push(self.expression()?);
        }
        if self.skip(":") && !self.is_at("]") {
            bounds.push(self.expression()?);
        }
        self.skip(",");
        self.expect("]")?;
        Ok(match bounds.as_slice() {
            [Expr::Literal(Value::String(name))] => Suffix::Select(Name::quoted(name.clone())),
            _ => Suffix::Index(bounds),
        })
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        let mut arguments = Vec::new();
        while !self.skip(")") {
            arguments.push(self.expression()?);
            self.comma(")")?;
        }
        Ok(arguments)
    }
}
