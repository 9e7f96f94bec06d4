//! Parses operators and their operands.

use serde_json::Value;

use super::{Parsed, Parser};
use crate::Error;
use crate::number::NumberError;
use crate::syntax::lexer::TokenKind;
use crate::syntax::{Expr, ExprKind, Interpolation, Name, Quote, Suffix, literal};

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

impl<'a> Parser<'a> {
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
            expr = self.expr_from(expr.span.start, ExprKind::Chain(Box::new(expr), rest));
        }
        Ok(expr)
    }

    fn operator(&self) -> Option<(usize, &'static str)> {
        let (TokenKind::Symbol(text) | TokenKind::Word(text)) = self.peek(0) else { return None };
        (0..).zip(BINARY).find_map(|(precedence, all)| Some((precedence, *all.iter().find(|each| *each == text)?)))
    }

    fn unary(&mut self) -> Parsed<Expr> {
        self.descend()?;
        let start = self.offset();
        let expr = match *self.peek(0) {
            TokenKind::Symbol(operator) if UNARY.contains(&operator) => {
                self.next += 1;
                let operand = self.unary()?;
                self.expr_from(start, ExprKind::Unary(operator, Box::new(operand)))
            }
            _ => {
                let operand = self.operand()?;
                let operand = self.expr_from(start, operand);
                match self.suffixes()? {
                    suffixes if suffixes.is_empty() => operand,
                    suffixes => self.expr_from(start, ExprKind::Access(Box::new(operand), suffixes)),
                }
            }
        };
        self.depth -= 1;
        Ok(expr)
    }

    fn operand(&mut self) -> Parsed<ExprKind> {
        let kind = *self.peek(0);
        let start = self.offset();
        self.next += 1;
        Ok(match kind {
            TokenKind::Word("null") => ExprKind::Literal(Value::Null),
            TokenKind::Word(truth @ ("true" | "false")) => ExprKind::Literal(Value::Bool(truth == "true")),
            TokenKind::Word(name) => ExprKind::Name(name.to_owned()),
            TokenKind::Number(written) => return self.number(start, written),
            TokenKind::String(quote, written) => return self.string(start, quote, written),
            TokenKind::StringStart(quote, written) => return self.interpolation(start, quote, written),
            TokenKind::Symbol("_|_") => ExprKind::Bottom,
            TokenKind::Symbol("{") => return self.structure(),
            TokenKind::Symbol("[") => return self.list(),
            TokenKind::Symbol("(") => {
                let inner = self.expression()?;
                self.skip(",");
                self.expect(")")?;
                ExprKind::Parenthesized(Box::new(inner))
            }
            _ => {
                self.next -= 1;
                return Err(self.expected("a value"));
            }
        })
    }

    fn number(&self, start: usize, written: &str) -> Parsed<ExprKind> {
        literal::number(written).0.map(ExprKind::Number).map_err(|why| match why {
            NumberError::TooLarge => Error::TooLarge { why: why.to_string() },
            _ => Error::syntax(self.source, start, why.to_string()),
        })
    }

    fn decode(&self, start: usize, quote: Quote<'_>, pieces: &[&str]) -> Parsed<Vec<Vec<u8>>> {
        quote.decode(pieces).map_err(|why| Error::syntax(self.source, start, why.to_string()))
    }

    fn string(&self, start: usize, quote: Quote<'_>, written: &str) -> Parsed<ExprKind> {
        let bytes = self.decode(start, quote, &[written])?.concat();
        Ok(if quote.is_bytes() {
            ExprKind::Bytes(bytes)
        } else {
            ExprKind::Literal(String::from_utf8_lossy(&bytes).into())
        })
    }

    fn interpolation(&mut self, start: usize, quote: Quote<'a>, first: &'a str) -> Parsed<ExprKind> {
        let mut pieces = vec![first];
        let mut values = Vec::new();
        loop {
            values.push(self.expression()?);
            self.skip(",");
            let token = *self.peek(0);
            let (TokenKind::StringMiddle(written) | TokenKind::StringEnd(written)) = token else {
                return Err(self.expected("`)`"));
            };
            self.next += 1;
            pieces.push(written);
            if let TokenKind::StringEnd(_) = token {
                let texts = self.decode(start, quote, &pieces)?;
                return Ok(ExprKind::Interpolation(Box::new(Interpolation {
                    is_bytes: quote.is_bytes(),
                    texts,
                    values,
                })));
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
        let name = match *self.peek(0) {
            TokenKind::Word(name) => Name::identifier(name),
            TokenKind::String(quote, written) if !quote.is_bytes() => {
                let bytes = self.decode(self.offset(), quote, &[written])?.concat();
                Name::quoted(String::from_utf8_lossy(&bytes).into_owned())
            }
            _ => return Err(self.expected("a name")),
        };
        self.next += 1;
        Ok(Suffix::Select(name))
    }

    fn index(&mut self) -> Parsed<Suffix> {
        let first = if self.is_at(":") { None } else { Some(self.expression()?) };
        let suffix = match first {
            Some(Expr { kind: ExprKind::Literal(Value::String(name)), .. }) if !self.is_at(":") => {
                Suffix::Select(Name::quoted(name))
            }
            Some(index) if !self.is_at(":") => Suffix::Index(index),
            start => {
                self.next += 1;
                let end = if self.is_at("]") { None } else { Some(self.expression()?) };
                Suffix::Slice(Box::new([start, end]))
            }
        };
        self.skip(",");
        self.expect("]")?;
        Ok(suffix)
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
