//! Compiles operators, references and calls.

use std::collections::HashMap;

use machinery::field::shorten;
use serde_json::Value;

use super::scopes::{Binding, Compiled, Compiler, Scope};
use super::{BinaryOperator, Disjunct, Expr, ExprKind, Position, Reference, Root, Step, UnaryOperator};
use crate::Error;
use crate::kinds::Kinds;
use crate::library::{self, Member};
use crate::syntax::{self, Suffix};

/// The parser bounds only brackets, and each pair of those can hold a level for every kind of operator.
const MAX_DEPTH: usize = 100;
/// The packages under this path are KubeVela's own.
const VELA_PREFIX: &str = "vela/";

impl<'s> Compiler<'s> {
    pub fn located(&self, kind: ExprKind, written: &syntax::Expr) -> Expr {
        self.expressions.set(self.expressions.get() + 1);
        Expr { kind, position: self.position(written.span.start), is_unified: false }
    }

    pub fn expr(&mut self, written: &'s syntax::Expr) -> Compiled<Expr> {
        if self.depth == MAX_DEPTH {
            return Err(Error::TooLarge { why: format!("its expressions nest more than {MAX_DEPTH} levels deep") });
        }
        self.depth += 1;
        let compiled = self.nested_expr(written);
        self.depth -= 1;
        compiled
    }

    fn nested_expr(&mut self, written: &'s syntax::Expr) -> Compiled<Expr> {
        let kind = match &written.kind {
            syntax::ExprKind::Bottom => ExprKind::Bottom,
            syntax::ExprKind::Literal(Value::Bool(truth)) => ExprKind::Bool(*truth),
            syntax::ExprKind::Literal(Value::String(text)) => ExprKind::String(text.clone()),
            syntax::ExprKind::Literal(_) => ExprKind::Null,
            syntax::ExprKind::Number(number) => ExprKind::Number(number.clone()),
            syntax::ExprKind::Bytes(bytes) => ExprKind::Bytes(bytes.clone()),
            syntax::ExprKind::Interpolation(string) => {
                let values = self.all(&string.values)?;
                ExprKind::Interpolation { is_bytes: string.is_bytes, texts: string.texts.clone(), values }
            }
            syntax::ExprKind::Parenthesized(inner) => return self.expr(inner),
            syntax::ExprKind::Aliased(alias, inner) => {
                let scope = Scope::with(alias, Binding::Variable);
                ExprKind::Aliased(Box::new(self.in_scope(scope, |compiler| compiler.expr(inner))?))
            }
            syntax::ExprKind::Struct(body) => ExprKind::Struct(self.structure(body, &[])?),
            syntax::ExprKind::List(list) => self.list(list)?,
            syntax::ExprKind::Unary(operator, operand) => self.unary(operator, operand, written.span.start)?,
            syntax::ExprKind::Chain(first, rest) => self.chain(written, first, rest)?,
            syntax::ExprKind::Name(_) => self.access(written, &[])?,
            syntax::ExprKind::Access(base, suffixes) => self.access(base, suffixes)?,
        };
        Ok(self.located(kind, written))
    }

    fn all(&mut self, written: impl IntoIterator<Item = &'s syntax::Expr>) -> Compiled<Vec<Expr>> {
        written.into_iter().map(|each| self.expr(each)).collect()
    }

    /// Compiles an operand that has to be concrete, and refuses one that never can be.
    fn operand(&mut self, written: &'s syntax::Expr, operator: &str) -> Compiled<Expr> {
        let operand = self.expr(written)?;
        let is_range = written.as_name().is_some() && matches!(operand.kind, ExprKind::Unification(_));
        if is_range || matches!(operand.kind, ExprKind::Type(_) | ExprKind::Bound(..)) {
            return Err(self.error(written.span.start, format!("`{operator}` needs a value, and this is a type")));
        }
        Ok(operand)
    }

    fn unary(&mut self, symbol: &str, operand: &'s syntax::Expr, offset: usize) -> Compiled<ExprKind> {
        let operator = match (symbol, BinaryOperator::from_symbol(symbol)) {
            ("+", _) => UnaryOperator::Plus,
            ("-", _) => UnaryOperator::Minus,
            ("!", _) => UnaryOperator::Not,
            (_, Some(BinaryOperator::Compare(comparison))) if symbol != "==" => {
                return Ok(ExprKind::Bound(comparison, Box::new(self.expr(operand)?)));
            }
            ("*", _) => return Err(self.error(offset, "`*` marks a default, and may stand only in a list of `|`")),
            _ => return Err(self.error(offset, format!("`{symbol}` needs a value on its left"))),
        };
        Ok(ExprKind::Unary(operator, Box::new(self.expr(operand)?)))
    }

    fn chain(
        &mut self,
        whole: &'s syntax::Expr,
        first: &'s syntax::Expr,
        rest: &'s [(&'static str, syntax::Expr)],
    ) -> Compiled<ExprKind> {
        let symbol = rest.first().map_or("", |(symbol, _)| symbol);
        if symbol == "|" {
            return Ok(ExprKind::Disjunction(self.disjuncts(whole)?));
        }
        if symbol == "&" {
            let operands = self.all(whole.operands("&"))?;
            let operands = operands.into_iter().map(|operand| Expr { is_unified: true, ..operand });
            return Ok(ExprKind::Unification(operands.collect()));
        }
        if let Some((subject, expected)) = whole.as_presence_test() {
            return Ok(ExprKind::Exists { subject: Box::new(self.operand(subject, symbol)?), expected });
        }
        let first = self.operand(first, symbol)?;
        let mut operations = Vec::new();
        for (symbol, operand) in rest {
            let operator = BinaryOperator::from_symbol(symbol);
            let operator = operator.ok_or_else(|| self.error(operand.span.start, "the operator is not known"))?;
            operations.push((operator, self.operand(operand, symbol)?));
        }
        Ok(ExprKind::Binary(Box::new(first), operations))
    }

    fn disjuncts(&mut self, whole: &'s syntax::Expr) -> Compiled<Vec<Disjunct>> {
        let mut disjuncts = Vec::new();
        for written in whole.operands("|") {
            let marked = written.as_unary("*");
            disjuncts.push(Disjunct { value: self.expr(marked.unwrap_or(written))?, is_default: marked.is_some() });
        }
        Ok(disjuncts)
    }

    fn access(&mut self, base: &'s syntax::Expr, suffixes: &'s [Suffix]) -> Compiled<ExprKind> {
        let (start, suffixes) = match base.as_name() {
            Some(name) => self.name(name, suffixes, base.span.start)?,
            None => (self.expr(base)?.kind, suffixes),
        };
        if suffixes.is_empty() {
            return Ok(start);
        }
        let mut reference = match start {
            ExprKind::Reference(reference) => reference,
            other => Reference { root: Root::Value(Box::new(self.located(other, base))), steps: Vec::new() },
        };
        let mut has_call = false;
        for suffix in suffixes {
            match suffix {
                Suffix::Select(name) => reference.steps.push(Step::Select(name.clone())),
                Suffix::Index(index) => reference.steps.push(Step::Index(self.expr(index)?)),
                Suffix::Slice(bounds) => {
                    let [start, end] = bounds.each_ref().map(|bound| bound.as_ref().map(|each| self.expr(each)));
                    reference.steps.push(Step::Slice(Box::new([start.transpose()?, end.transpose()?])));
                }
                Suffix::Call(arguments) => {
                    self.all(arguments)?;
                    has_call = true;
                }
            }
        }
        Ok(if has_call {
            unsupported("a call of something other than a function's name")
        } else {
            ExprKind::Reference(reference)
        })
    }

    /// Compiles a name, with the suffixes that choose and call a function. Returns the other suffixes.
    fn name(&mut self, name: &'s str, suffixes: &'s [Suffix], offset: usize) -> Compiled<(ExprKind, &'s [Suffix])> {
        if name == "_" {
            return Ok((ExprKind::Type(Kinds::ALL), suffixes));
        }
        if let Some(declared) = self.declared(name, offset)? {
            return Ok((declared, suffixes));
        }
        let (member, suffixes) = match (self.package(name), suffixes) {
            (Some(path), [Suffix::Select(member), rest @ ..]) if !path.starts_with(VELA_PREFIX) => {
                (library::member(path, &member.text), rest)
            }
            (Some(path), [Suffix::Select(member), rest @ ..]) if self.calls.is_some() => {
                let package = path.strip_prefix(VELA_PREFIX).unwrap_or(path);
                return Ok((self.outside_call(format!("{package}.{}", member.text), offset), rest));
            }
            (Some(path), _) => {
                self.all(suffixes.iter().flat_map(Suffix::operands))?;
                if !path.starts_with(VELA_PREFIX) {
                    return Ok((unsupported("a package as a value"), &[]));
                }
                return Ok((ExprKind::Outside(path.to_owned()), &[]));
            }
            (None, _) => {
                let unknown = || self.error(offset, format!("`{}` is not declared", shorten(name)));
                (library::predeclared(name.strip_prefix("__").unwrap_or(name)).ok_or_else(unknown)?, suffixes)
            }
        };
        let (arguments, rest) = match suffixes {
            [Suffix::Call(arguments), rest @ ..] => (Some(self.all(arguments)?), rest),
            _ => (None, suffixes),
        };
        Ok((self.member(member, arguments, offset)?, rest))
    }

    fn member(&self, member: Member, arguments: Option<Vec<Expr>>, offset: usize) -> Compiled<ExprKind> {
        Ok(match (member, arguments) {
            (Member::Type(kinds), None) => ExprKind::Type(kinds),
            (Member::Source(source), None) => self.constant(source, self.position(offset))?,
            (Member::Function(function), Some(arguments)) => ExprKind::Call(function, arguments),
            (Member::Function(function), None) if function.is_validator_with(0) => ExprKind::Call(function, Vec::new()),
            (Member::Close, Some(arguments)) => match <[Expr; 1]>::try_from(arguments) {
                Ok([argument]) => ExprKind::Close(Box::new(argument)),
                Err(_) => return Err(self.error(offset, "`close` takes one struct")),
            },
            (Member::Function(_) | Member::Close, None) => unsupported("a function as a value"),
            (Member::Unsupported(name), _) => ExprKind::Unsupported(name),
            (Member::Missing(why), _) => ExprKind::Error(why),
            (Member::Type(_) | Member::Source(_), Some(_)) => ExprKind::Error("this is not a function".to_owned()),
        })
    }

    /// Compiles a constant of the library, which is written in CUE.
    /// Compiles a member of one of KubeVela's packages to an open struct that has its name. `#Steps` only groups calls.
    fn outside_call(&mut self, name: String, offset: usize) -> ExprKind {
        let mut body = super::Struct { has_ellipsis: true, ..super::Struct::default() };
        if !name.ends_with(".#Steps") {
            if let Some(calls) = self.calls.as_mut().filter(|calls| !calls.contains(&name)) {
                calls.push(name.clone());
            }
            let position = self.position(offset);
            let value = Expr { kind: ExprKind::String(name), position, is_unified: false };
            let field = super::Field { presence: super::Presence::Regular, value, directives: Vec::new(), position };
            let label = syntax::Name { text: super::CALL_FIELD.to_owned(), is_regular: false };
            body.declarations.push(super::Declaration::Field(label, field));
        }
        ExprKind::Struct(body)
    }

    fn constant(&self, source: &str, position: Position) -> Compiled<ExprKind> {
        let file = syntax::parse(source)?;
        let no_imports = HashMap::new();
        let mut compiler = Compiler::new(source, &no_imports);
        let mut operands = Vec::new();
        for declaration in &file.body.declarations {
            if let syntax::Declaration::Embedding(value) = declaration {
                operands.push(Expr { position, ..compiler.expr(value)? });
            }
        }
        Ok(match <[Expr; 1]>::try_from(operands) {
            Ok([only]) => only.kind,
            Err(operands) => ExprKind::Unification(operands),
        })
    }
}

fn unsupported(what: &str) -> ExprKind {
    ExprKind::Unsupported(what.to_owned())
}
