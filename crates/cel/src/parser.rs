//! Tokens to a tree.

use std::sync::Arc;

use machinery::field::shorten;

use super::lexer::{self, Token};
use super::library::is_qualified;
use super::loops::Macro;
use super::operators::Operator;
use super::{Outcome, Val};

/// Evaluating and dropping a tree recurse, so this bounds the stack.
pub const MAX_HEIGHT: usize = 250;
/// Each level of brackets takes the parser several frames.
const MAX_BRACKETS: usize = 64;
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
    pub form: Form,
    pub parts: Vec<Expr>,
    height: usize,
}

pub enum Form {
    Literal(Val),
    /// A macro's variable, counted from the outermost.
    Local(usize),
    Global(String),
    /// `a.b` and `a[b]`, or with `optional`, `a.?b` and `a[?b]`.
    Select {
        optional: bool,
    },
    Has,
    List,
    /// Keys and values alternate.
    Map,
    /// `Object.spec{..}` or `JSONPatch{..}`, with the name of its type. Field names and values alternate.
    Struct(Arc<str>),
    /// An item, a field or a map's value that is marked with `?`, and is left out if it holds nothing.
    IfPresent,
    /// `||` or `&&` over any number of terms. One term with the `decisive` value settles it.
    Logic {
        decisive: bool,
    },
    Conditional,
    Binary(Operator),
    /// A receiver is the first part. Operators with one operand are named by their symbol.
    Call(String),
    /// The first part is what is looped over.
    Loop {
        kind: Macro,
        variables: usize,
    },
}

fn node(form: Form, parts: Vec<Expr>) -> Outcome<Expr> {
    let height = 1 + parts.iter().map(|part| part.height).max().unwrap_or(0);
    if height > MAX_HEIGHT {
        return Err(format!("the expression is more than {MAX_HEIGHT} levels deep"));
    }
    Ok(Expr { form, parts, height })
}

fn literal(value: Val) -> Expr {
    Expr { form: Form::Literal(value), parts: Vec::new(), height: 1 }
}

pub fn parse(source: &str) -> Outcome<Expr> {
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

    fn expect(&mut self, symbol: &str) -> Outcome<()> {
        if self.skip(symbol) { Ok(()) } else { self.unexpected() }
    }

    fn unexpected<T>(&self) -> Outcome<T> {
        Err(match self.rest.first() {
            None => "the expression ends too soon".to_owned(),
            Some(Token::Symbol(text) | Token::Word(text)) => format!("unsupported syntax at '{text}'"),
            Some(_) => "unsupported syntax at a literal".to_owned(),
        })
    }

    fn word(&mut self) -> Outcome<&'a str> {
        let [Token::Word(word), ..] = self.rest else { return self.unexpected() };
        self.advance(1);
        Ok(word)
    }

    fn field_name(&mut self) -> Outcome<Expr> {
        let [Token::Word(name) | Token::QuotedField(name), ..] = self.rest else { return self.unexpected() };
        self.advance(1);
        Ok(literal(Val::text(*name)))
    }

    fn expression(&mut self) -> Outcome<Expr> {
        self.brackets += 1;
        if self.brackets > MAX_BRACKETS {
            return Err(format!("brackets are nested more than {MAX_BRACKETS} levels deep"));
        }
        let (mut branches, mut last) = (Vec::new(), self.logic(true)?);
        while self.skip("?") {
            branches.push((last, self.logic(true)?));
            self.expect(":")?;
            last = self.logic(true)?;
        }
        self.brackets -= 1;
        branches.into_iter().try_rfold(last, |other, (test, then)| node(Form::Conditional, vec![test, then, other]))
    }

    fn logic(&mut self, decisive: bool) -> Outcome<Expr> {
        let mut terms = Vec::new();
        loop {
            let term = if decisive { self.logic(false) } else { self.binary(0) }?;
            let goes_on = self.skip(if decisive { "||" } else { "&&" });
            if !goes_on && terms.is_empty() {
                return Ok(term);
            }
            terms.push(term);
            if !goes_on {
                return node(Form::Logic { decisive }, terms);
            }
        }
    }

    fn binary(&mut self, least_precedence: u8) -> Outcome<Expr> {
        let mut left = self.unary()?;
        while let [Token::Symbol(symbol), ..] = self.rest
            && let Some((operator, precedence)) = Operator::named(symbol)
            && precedence >= least_precedence
        {
            self.advance(1);
            left = node(Form::Binary(operator), vec![left, self.binary(precedence + 1)?])?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Outcome<Expr> {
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
        signs.into_iter().try_rfold(operand, |operand, sign| node(Form::Call(sign.to_owned()), vec![operand]))
    }

    fn member(&mut self, operand: Expr) -> Outcome<Expr> {
        let is_index = self.skip("[");
        self.advance((!is_index).into());
        let optional = self.skip("?");
        if is_index {
            let index = self.expression()?;
            self.expect("]")?;
            return node(Form::Select { optional }, vec![operand, index]);
        }
        if optional || !matches!(self.rest, [Token::Word(_), Token::Symbol("("), ..]) {
            return node(Form::Select { optional }, vec![operand, self.field_name()?]);
        }
        let name = self.word()?;
        self.expect("(")?;
        match Macro::named(name) {
            Some(kind) => self.comprehension(kind, operand),
            None => self.call(name.to_owned(), vec![operand]),
        }
    }

    fn comprehension(&mut self, kind: Macro, range: Expr) -> Outcome<Expr> {
        let outer = self.locals.len();
        while self.locals.len() - outer < kind.most_variables()
            && let [Token::Word(variable), Token::Symbol(","), ..] = self.rest
        {
            self.locals.push(variable);
            self.advance(2);
        }
        let parts = self.arguments(vec![range])?;
        let variables = self.locals.drain(outer..).count();
        node(Form::Loop { kind, variables }, parts)
    }

    fn arguments(&mut self, mut parts: Vec<Expr>) -> Outcome<Vec<Expr>> {
        while !self.skip(")") {
            parts.push(self.expression()?);
            self.separator(")")?;
        }
        Ok(parts)
    }

    fn separator(&mut self, closing: &str) -> Outcome<()> {
        if matches!(self.rest, [Token::Symbol(next), ..] if *next == closing) { Ok(()) } else { self.expect(",") }
    }

    fn call(&mut self, name: String, receiver: Vec<Expr>) -> Outcome<Expr> {
        let mut parts = self.arguments(receiver)?;
        if let ("has", [Expr { form: Form::Select { optional: false }, parts, .. }]) =
            (name.as_str(), parts.as_mut_slice())
        {
            return node(Form::Has, std::mem::take(parts));
        }
        node(Form::Call(name), parts)
    }

    fn primary(&mut self) -> Outcome<Expr> {
        let sign = if self.skip("-") { -1 } else { 1 };
        if self.skip("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        } else if self.skip("[") {
            return self.collection(Form::List, "]");
        } else if self.skip("{") {
            return self.collection(Form::Map, "}");
        }
        let value = match self.rest.first() {
            Some(Token::Literal(value)) => value.clone(),
            Some(Token::Integer(digits)) => {
                Val::Int((sign * i128::from(*digits)).try_into().map_err(|_| "invalid int literal")?)
            }
            _ => return self.name(),
        };
        self.advance(1);
        Ok(literal(value))
    }

    fn name(&mut self) -> Outcome<Expr> {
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
            return Ok(literal(Val::Type(type_name)));
        }
        node(local.map_or_else(|| Form::Global(name.to_owned()), Form::Local), Vec::new())
    }

    /// `first` with each `.word` that follows it, and the tokens after those.
    fn peek_dotted_name(&self, first: &str) -> (String, &'a [Token<'a>]) {
        let mut name = first.to_owned();
        let mut rest = self.rest;
        while let [Token::Symbol("."), Token::Word(word), after @ ..] = rest {
            name.extend([".", word]);
            rest = after;
        }
        (name, rest)
    }

    fn initializer(&mut self, type_name: String) -> Outcome<Expr> {
        if type_name != "JSONPatch" && type_name != "Object" && !type_name.starts_with("Object.") {
            return Err(format!("a literal of the type '{}' is not supported", shorten(&type_name)));
        }
        self.collection(Form::Struct(type_name.into()), "}")
    }

    fn collection(&mut self, form: Form, closing: &str) -> Outcome<Expr> {
        let mut parts = Vec::new();
        while !self.skip(closing) {
            let optional = self.skip("?");
            if matches!(form, Form::Map) {
                parts.push(self.expression()?);
                self.expect(":")?;
            } else if matches!(form, Form::Struct(_)) {
                parts.push(self.field_name()?);
                self.expect(":")?;
            }
            let value = self.expression()?;
            parts.push(if optional { node(Form::IfPresent, vec![value])? } else { value });
            self.separator(closing)?;
        }
        node(form, parts)
    }
}
