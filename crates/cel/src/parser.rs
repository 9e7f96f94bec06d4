//! Builds the syntax tree of an expression.

use std::sync::Arc;

use machinery::field::shorten;

use super::lexer::{self, Token};
use super::library::is_qualified;
use super::loops::Macro;
use super::operators::Operator;
use super::{SyntaxError, Value};

/// Evaluating and dropping a tree recurse, so this limit on its height bounds the stack.
pub const MAX_HEIGHT: usize = 250;
/// Each level of brackets takes the parser several frames.
pub const MAX_BRACKETS: usize = 64;
const QUALIFIED_TYPES: [&str; 7] = [
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "kubernetes.Quantity",
    "kubernetes.Semver",
    "kubernetes.URL",
    "net.CIDR",
    "net.IP",
];

pub struct Expr {
    pub kind: ExprKind,
    pub operands: Vec<Expr>,
    height: usize,
}

pub enum ExprKind {
    Literal(Value),
    /// A macro's variable, counted from the outermost.
    Local(usize),
    Global(String),
    /// `a.b` and `a[b]`, or with `optional`, `a.?b` and `a[?b]`.
    Select {
        optional: bool,
    },
    Has,
    List,
    /// A map literal, in whose operands keys and values alternate.
    Map,
    /// `Object.spec{..}` or `JSONPatch{..}`, with the name of its type. Field names and values alternate.
    Struct(Arc<str>),
    /// An item, a field or a map's value that is marked with `?`, and is left out if it holds nothing.
    IfPresent,
    /// `||` or `&&` over any number of terms. One term with the `decisive` value decides the result.
    Logic {
        decisive: bool,
    },
    Conditional,
    Binary(Operator),
    /// A function call, whose receiver is the first operand. Operators with one operand are named by their symbol.
    Call(String),
    /// A macro, whose first operand is the list or map that it iterates over.
    Loop {
        kind: Macro,
        variables: usize,
    },
}

fn node(kind: ExprKind, operands: Vec<Expr>) -> Result<Expr, SyntaxError> {
    let height = 1 + operands.iter().map(|operand| operand.height).max().unwrap_or(0);
    if height > MAX_HEIGHT {
        return Err(SyntaxError::TooDeep);
    }
    Ok(Expr { kind, operands, height })
}

fn literal(value: Value) -> Expr {
    Expr { kind: ExprKind::Literal(value), operands: Vec::new(), height: 1 }
}

pub fn parse(source: &str) -> Result<Expr, SyntaxError> {
    let tokens = lexer::tokens(source)?;
    let mut parser = Parser { rest: &tokens, locals: Vec::new(), brackets: 0 };
    let tree = parser.expression()?;
    if parser.rest.is_empty() { Ok(tree) } else { parser.unexpected() }
}

struct Parser<'a> {
    rest: &'a [Token<'a>],
    locals: Vec<&'a str>,
    brackets: usize,
}

impl<'a> Parser<'a> {
    fn advance(&mut self, count: usize) {
        self.rest = self.rest.get(count..).unwrap_or_default();
    }

    fn skip(&mut self, symbol: &str) -> bool {
        let found = matches!(self.rest, [Token::Symbol(next), ..] if *next == symbol);
        self.advance(found.into());
        found
    }

    fn expect(&mut self, symbol: &str) -> Result<(), SyntaxError> {
        if self.skip(symbol) { Ok(()) } else { self.unexpected() }
    }

    fn unexpected<T>(&self) -> Result<T, SyntaxError> {
        Err(match self.rest.first() {
            None => SyntaxError::UnexpectedEnd,
            Some(Token::Symbol(text) | Token::Word(text)) => SyntaxError::UnexpectedToken((*text).to_owned()),
            Some(_) => SyntaxError::UnexpectedLiteral,
        })
    }

    fn word(&mut self) -> Result<&'a str, SyntaxError> {
        let [Token::Word(word), ..] = self.rest else { return self.unexpected() };
        self.advance(1);
        Ok(word)
    }

    fn field_name(&mut self) -> Result<Expr, SyntaxError> {
        let [Token::Word(name) | Token::QuotedField(name), ..] = self.rest else { return self.unexpected() };
        self.advance(1);
        Ok(literal(Value::string(*name)))
    }

    fn expression(&mut self) -> Result<Expr, SyntaxError> {
        self.brackets += 1;
        if self.brackets > MAX_BRACKETS {
            return Err(SyntaxError::TooManyBrackets);
        }
        let mut branches = Vec::new();
        let mut last = self.logic(true)?;
        while self.skip("?") {
            branches.push((last, self.logic(true)?));
            self.expect(":")?;
            last = self.logic(true)?;
        }
        self.brackets -= 1;
        branches.into_iter().try_rfold(last, |other, (test, then)| node(ExprKind::Conditional, vec![test, then, other]))
    }

    fn logic(&mut self, decisive: bool) -> Result<Expr, SyntaxError> {
        let mut terms = Vec::new();
        loop {
            let term = if decisive { self.logic(false) } else { self.binary(0) }?;
            let goes_on = self.skip(if decisive { "||" } else { "&&" });
            if !goes_on && terms.is_empty() {
                return Ok(term);
            }
            terms.push(term);
            if !goes_on {
                return node(ExprKind::Logic { decisive }, terms);
            }
        }
    }

    fn binary(&mut self, least_precedence: u8) -> Result<Expr, SyntaxError> {
        let mut left = self.unary()?;
        while let [Token::Symbol(symbol), ..] = self.rest
            && let Some((operator, precedence)) = Operator::named(symbol)
            && precedence >= least_precedence
        {
            self.advance(1);
            left = node(ExprKind::Binary(operator), vec![left, self.binary(precedence + 1)?])?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr, SyntaxError> {
        let mut signs = Vec::new();
        while let [Token::Symbol(sign @ ("!" | "-")), after @ ..] = self.rest
            && !(*sign == "-" && matches!(after, [Token::Integer(_), ..]))
        {
            signs.push(*sign);
            self.advance(1);
        }
        let mut operand = self.primary()?;
        while matches!(self.rest, [Token::Symbol("." | "["), ..]) {
            operand = self.member(operand)?;
        }
        signs.into_iter().try_rfold(operand, |operand, sign| node(ExprKind::Call(sign.to_owned()), vec![operand]))
    }

    fn member(&mut self, operand: Expr) -> Result<Expr, SyntaxError> {
        let is_index = self.skip("[");
        self.advance((!is_index).into());
        let optional = self.skip("?");
        if is_index {
            let index = self.expression()?;
            self.expect("]")?;
            return node(ExprKind::Select { optional }, vec![operand, index]);
        }
        if optional || !matches!(self.rest, [Token::Word(_), Token::Symbol("("), ..]) {
            return node(ExprKind::Select { optional }, vec![operand, self.field_name()?]);
        }
        let name = self.word()?;
        self.expect("(")?;
        match Macro::named(name) {
            Some(kind) => self.comprehension(kind, operand),
            None => self.call(name.to_owned(), vec![operand]),
        }
    }

    fn comprehension(&mut self, kind: Macro, range: Expr) -> Result<Expr, SyntaxError> {
        let outer = self.locals.len();
        while self.locals.len() - outer < kind.most_variables()
            && let [Token::Word(variable), Token::Symbol(","), ..] = self.rest
        {
            self.locals.push(variable);
            self.advance(2);
        }
        let operands = self.arguments(vec![range])?;
        let variables = self.locals.drain(outer..).count();
        node(ExprKind::Loop { kind, variables }, operands)
    }

    fn arguments(&mut self, mut operands: Vec<Expr>) -> Result<Vec<Expr>, SyntaxError> {
        while !self.skip(")") {
            operands.push(self.expression()?);
            self.separator(")")?;
        }
        Ok(operands)
    }

    fn separator(&mut self, closing: &str) -> Result<(), SyntaxError> {
        if matches!(self.rest, [Token::Symbol(next), ..] if *next == closing) { Ok(()) } else { self.expect(",") }
    }

    fn call(&mut self, name: String, receiver: Vec<Expr>) -> Result<Expr, SyntaxError> {
        let mut operands = self.arguments(receiver)?;
        if let ("has", [Expr { kind: ExprKind::Select { optional: false }, operands, .. }]) =
            (name.as_str(), operands.as_mut_slice())
        {
            return node(ExprKind::Has, std::mem::take(operands));
        }
        node(ExprKind::Call(name), operands)
    }

    fn primary(&mut self) -> Result<Expr, SyntaxError> {
        let sign = if self.skip("-") { -1 } else { 1 };
        if self.skip("(") {
            let inner = self.expression()?;
            self.expect(")")?;
            return Ok(inner);
        } else if self.skip("[") {
            return self.collection(ExprKind::List, "]");
        } else if self.skip("{") {
            return self.collection(ExprKind::Map, "}");
        }
        let value = match self.rest.first() {
            Some(Token::Literal(value)) => value.clone(),
            Some(Token::Integer(digits)) => {
                Value::Int((sign * i128::from(*digits)).try_into().map_err(|_| SyntaxError::InvalidInt)?)
            }
            _ => return self.name(),
        };
        self.advance(1);
        Ok(literal(value))
    }

    fn name(&mut self) -> Result<Expr, SyntaxError> {
        // A leading dot names the root scope, and policies have no other.
        self.skip(".");
        let name = self.word()?;
        if let [Token::Symbol("."), Token::Word(function), Token::Symbol("("), ..] = self.rest
            && is_qualified(name, function)
        {
            self.advance(3);
            return self.call(format!("{name}.{function}"), Vec::new());
        }
        if self.skip("(") {
            return self.call(name.to_owned(), Vec::new());
        }
        let local = self.locals.iter().rposition(|local| *local == name);
        let (dotted_name, after) = self.peek_dotted_name(name);
        if let [Token::Symbol("{"), fields @ ..] = after {
            self.rest = fields;
            return self.initializer(dotted_name);
        }
        if let Some(type_name) = QUALIFIED_TYPES.into_iter().find(|known| *known == dotted_name && local.is_none()) {
            self.rest = after;
            return Ok(literal(Value::Type(type_name)));
        }
        node(local.map_or_else(|| ExprKind::Global(name.to_owned()), ExprKind::Local), Vec::new())
    }

    /// Returns `first` with each `.word` that follows it, and the tokens after those.
    fn peek_dotted_name(&self, first: &str) -> (String, &'a [Token<'a>]) {
        let mut name = first.to_owned();
        let mut rest = self.rest;
        while let [Token::Symbol("."), Token::Word(word), after @ ..] = rest {
            name.extend([".", word]);
            rest = after;
        }
        (name, rest)
    }

    fn initializer(&mut self, type_name: String) -> Result<Expr, SyntaxError> {
        if type_name != "JSONPatch" && type_name != "Object" && !type_name.starts_with("Object.") {
            return Err(SyntaxError::UnknownType(shorten(&type_name).into_owned()));
        }
        self.collection(ExprKind::Struct(type_name.into()), "}")
    }

    fn collection(&mut self, kind: ExprKind, closing: &str) -> Result<Expr, SyntaxError> {
        let mut operands = Vec::new();
        while !self.skip(closing) {
            let optional = self.skip("?");
            if matches!(kind, ExprKind::Map) {
                operands.push(self.expression()?);
                self.expect(":")?;
            } else if matches!(kind, ExprKind::Struct(_)) {
                operands.push(self.field_name()?);
                self.expect(":")?;
            }
            let value = self.expression()?;
            operands.push(if optional { node(ExprKind::IfPresent, vec![value])? } else { value });
            self.separator(closing)?;
        }
        node(kind, operands)
    }
}
