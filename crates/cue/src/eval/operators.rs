//! Evaluates expressions that compute a value from others.

use std::cmp::Ordering;

use super::conjuncts::literal;
use super::node::{Conjunct, Context, Env, Source};
use super::{Atom, Check, Dialect, Equality, Evaluator, FailureKind, Kinds, Label, Outcome, Problem, Strictness, Term};
use crate::library;
use crate::number::Number;
use crate::program::{BinaryOperator, Comparison, Expr, ExprKind, UnaryOperator};

const PRINTABLE: Kinds = Kinds::TEXT.or(Kinds::NUMBER).or(Kinds::BOOL);

impl<'a> Evaluator<'a> {
    pub(super) fn evaluate(
        &'a self,
        expr: &'a Expr,
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, Term<'a>> {
        if let Some(term) = literal(expr) {
            return Ok(term);
        }
        let _level = self.descend()?;
        let outer = self.site.replace((self.site.get().0, expr.position));
        let term = self.compute(expr, env, context);
        self.site.set(outer);
        term
    }

    /// Evaluates an expression to a concrete value of one of the `wanted` kinds.
    pub(super) fn operand(
        &'a self,
        expr: &'a Expr,
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
        wanted: Kinds,
    ) -> Outcome<'a, Term<'a>> {
        let outer = self.site.replace((self.site.get().0, expr.position));
        let term = self.evaluate(expr, env, context).and_then(|term| self.concrete_of(term, wanted));
        self.site.set(outer);
        term
    }

    fn compute(&'a self, expr: &'a Expr, env: Option<&'a Env<'a>>, context: Context<'a>) -> Outcome<'a, Term<'a>> {
        match &expr.kind {
            ExprKind::Bottom => Err(self.fail(Problem::Explicit)),
            ExprKind::Outside(package) => Err(self.fail(Problem::Unknown(package))),
            ExprKind::Error(why) => Err(self.fail(Problem::User(why))),
            ExprKind::Unsupported(what) => Err(self.fail(Problem::Unsupported(what))),
            ExprKind::Reference(reference) => self.resolve(reference, env, context),
            ExprKind::Key(up) => self.key(self.scope(env, *up)?),
            ExprKind::Interpolation { is_bytes, texts, values } => {
                self.interpolate(*is_bytes, texts, values, env, context)
            }
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand, env, context),
            ExprKind::Bound(comparison, limit) => self.bound(*comparison, limit, env, context),
            ExprKind::Binary(first, rest) => self.chain(first, rest, env, context),
            ExprKind::Exists { subject, expected } => Ok((self.exists(subject, env, context)? == *expected).into()),
            ExprKind::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.evaluate(argument, env, context));
                function.apply(self, arguments.collect::<Outcome<'a, _>>()?)
            }
            _ => {
                let conjunct = Conjunct::new(Source::Expr(expr, env), Context { tag: None, ..context });
                self.temporary(&[conjunct]).map(Term::Node)
            }
        }
    }

    fn key(&'a self, scope: &'a Env<'a>) -> Outcome<'a, Term<'a>> {
        match scope.key {
            Some(Label::Index(index)) => Ok(self.integer(index as i64)?.into()),
            Some(label) => Ok(Atom::String(label.text()).into()),
            None => Ok(Term::Type(Kinds::STRING)),
        }
    }

    fn interpolate(
        &'a self,
        is_bytes: bool,
        texts: &[Vec<u8>],
        values: &'a [Expr],
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, Term<'a>> {
        let values = self.all_operands(values.iter(), env, context, PRINTABLE)?;
        let sizes = values.iter().map(|value| if let Term::Atom(atom) = value { atom.size() } else { 0 });
        self.spend_on_bytes(sizes.chain(texts.iter().map(Vec::len)).sum())?;
        let mut joined = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            joined.extend(text);
            match values.get(index) {
                Some(Term::Atom(Atom::String(text))) => joined.extend(text.as_bytes()),
                Some(Term::Atom(Atom::Bytes(bytes))) => joined.extend(*bytes),
                Some(Term::Atom(Atom::Number(number))) => joined.extend(number.to_string().bytes()),
                Some(Term::Atom(Atom::Bool(truth))) => joined.extend(truth.to_string().bytes()),
                _ => {}
            }
        }
        Ok(if is_bytes { self.bytes(joined)? } else { self.string(String::from_utf8_lossy(&joined).into_owned())? }
            .into())
    }

    /// Evaluates every operand, so that a fault in one is not hidden by an earlier one that is only incomplete.
    fn all_operands(
        &'a self,
        operands: impl Iterator<Item = &'a Expr>,
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
        wanted: Kinds,
    ) -> Outcome<'a, Vec<Term<'a>>> {
        let results: Vec<_> = operands.map(|operand| self.operand(operand, env, context, wanted)).collect();
        let failures = results.iter().filter_map(|result| result.err());
        match failures.rev().max_by_key(|failure| failure.kind) {
            Some(worst) => Err(worst),
            None => results.into_iter().collect(),
        }
    }

    fn unary(
        &'a self,
        operator: UnaryOperator,
        operand: &'a Expr,
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, Term<'a>> {
        let wanted = if operator == UnaryOperator::Not { Kinds::BOOL } else { Kinds::NUMBER };
        Ok(match (operator, self.operand(operand, env, context, wanted)?) {
            (UnaryOperator::Not, Term::Atom(Atom::Bool(truth))) => (!truth).into(),
            (UnaryOperator::Minus, Term::Atom(Atom::Number(number))) => self.number(Ok(number.negated()))?.into(),
            (_, unchanged) => unchanged,
        })
    }

    fn bound(
        &'a self,
        comparison: Comparison,
        limit: &'a Expr,
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, Term<'a>> {
        let wanted = match comparison {
            Comparison::NotEqual => Kinds::ALL,
            _ => Kinds::NUMBER.or(Kinds::TEXT),
        };
        match self.operand(limit, env, context, wanted)? {
            Term::Atom(limit) => self.check(Check::Bound(comparison, limit)),
            _ => Err(self.fail(Problem::Unsupported("`!=` with a struct or a list as a constraint"))),
        }
    }

    /// Evaluates a comparison with `_|_`.
    fn exists(&'a self, subject: &'a Expr, env: Option<&'a Env<'a>>, context: Context<'a>) -> Outcome<'a, bool> {
        let was_testing = self.is_testing_existence.replace(true);
        let found = self.evaluate(subject, env, context).and_then(|term| self.require_existence(term));
        self.is_testing_existence.set(was_testing);
        match found {
            Ok(()) => Ok(true),
            Err(failure) if matches!(failure.kind, FailureKind::Incomplete | FailureKind::Invalid) => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    /// A value exists if it has no fault, and is concrete, has several alternatives, or may yet be a struct or a list.
    fn require_existence(&'a self, term: Term<'a>) -> Outcome<'a, ()> {
        let Term::Node(node) = term else { return self.concrete(term).map(drop) };
        let node = self.result_of(node)?;
        if node.alternatives.get().is_some_and(|alternatives| self.default_of(node, alternatives).is_err()) {
            return Ok(());
        }
        let chosen = self.chosen(node)?;
        let is_settled = chosen.failure().is_none() && chosen.running.get() == 0;
        if !is_settled || !chosen.kinds.get().overlaps(Kinds::STRUCT.or(Kinds::LIST)) {
            self.concrete(Term::Node(chosen))?;
        }
        self.validate(chosen, Strictness::NoFaults)
    }

    fn chain(
        &'a self,
        first: &'a Expr,
        rest: &'a [(BinaryOperator, Expr)],
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, Term<'a>> {
        let operands = std::iter::once(first).chain(rest.iter().map(|(_, operand)| operand));
        let mut operands = self.all_operands(operands, env, context, Kinds::ALL)?.into_iter();
        let first = operands.next().unwrap_or(Term::Type(Kinds::ALL));
        rest.iter()
            .zip(operands)
            .try_fold(first, |left, ((operator, _), right)| self.binary(*operator, self.concrete(left)?, right))
    }

    pub(crate) fn binary(&'a self, operator: BinaryOperator, left: Term<'a>, right: Term<'a>) -> Outcome<'a, Term<'a>> {
        use Atom::{Bool, Bytes, Number as Numeric, String as Text};
        use BinaryOperator::{Add, And, Compare, Multiply, Or};
        self.spend(1)?;
        let has_list_arithmetic = self.dialect == Dialect::KubeVela;
        Ok(match (operator, left, right) {
            (Compare(comparison), ..) => self.compare(comparison, left, right)?.into(),
            (And, Term::Atom(Bool(left)), Term::Atom(Bool(right))) => (left && right).into(),
            (Or, Term::Atom(Bool(left)), Term::Atom(Bool(right))) => (left || right).into(),
            (_, Term::Atom(Numeric(one)), Term::Atom(Numeric(other)))
                if let Some(result) = arithmetic(operator, one, other) =>
            {
                self.spend(one.size() * other.size() / 256)?;
                self.number(result)?.into()
            }
            (Add, Term::Atom(Text(left)), Term::Atom(Text(right))) => self.string([left, right].concat())?.into(),
            (Add, Term::Atom(Bytes(left)), Term::Atom(Bytes(right))) => self.bytes([left, right].concat())?.into(),
            (Add, Term::Node(one), Term::Node(other)) if has_list_arithmetic && one.is_list() && other.is_list() => {
                self.list_of([self.items(left)?, self.items(right)?].concat())?
            }
            (Multiply, repeated, count @ Term::Atom(Numeric(_)))
            | (Multiply, count @ Term::Atom(Numeric(_)), repeated)
                if repeated.kinds().overlaps(Kinds::TEXT)
                    || (has_list_arithmetic && repeated.kinds() == Kinds::LIST) =>
            {
                self.repeat(repeated, self.as_index(count)?)?
            }
            _ => return Err(self.fail(Problem::Operands(operator.symbol(), left, right))),
        })
    }

    /// Repeats a string, bytes or a list. It pays first, because the count may be huge.
    pub(crate) fn repeat(&'a self, repeated: Term<'a>, count: usize) -> Outcome<'a, Term<'a>> {
        if let Term::Atom(atom) = repeated {
            self.spend_on_bytes(atom.size().saturating_mul(count))?;
        }
        Ok(match repeated {
            Term::Atom(Atom::String(text)) => self.string(text.repeat(count))?.into(),
            Term::Atom(Atom::Bytes(bytes)) => self.bytes(bytes.repeat(count))?.into(),
            list => {
                let items = self.items(list)?;
                self.spend_on_entries(items.len().saturating_mul(count))?;
                self.list_of(items.repeat(count))?
            }
        })
    }

    pub(super) fn compare(&'a self, comparison: Comparison, left: Term<'a>, right: Term<'a>) -> Outcome<'a, bool> {
        use Comparison::{AtLeast, AtMost, Equal, Greater, Less, Matches, NotEqual, NotMatches};
        let mismatch = || self.fail(Problem::Operands(BinaryOperator::Compare(comparison).symbol(), left, right));
        let is_equality = matches!(comparison, Equal | NotEqual);
        let ordering = match (left, right) {
            (Term::Atom(text), Term::Atom(pattern)) if matches!(comparison, Matches | NotMatches) => {
                let [Atom::String(text), Atom::String(pattern)] = [text, pattern] else { return Err(mismatch()) };
                return Ok(library::is_match(self, pattern, text)? == (comparison == Matches));
            }
            (Term::Atom(Atom::Null), _) | (_, Term::Atom(Atom::Null)) if is_equality => {
                return Ok((left.kinds() == right.kinds()) == (comparison == Equal));
            }
            (Term::Node(one), Term::Node(other)) if is_equality && one.is_list() && other.is_list() => {
                self.validate(one, Strictness::Concrete)?;
                self.validate(other, Strictness::Concrete)?;
                return Ok(self.are_same(one, other, Equality::Data)? == (comparison == Equal));
            }
            (Term::Atom(one), Term::Atom(other))
                if is_equality || one.kind().overlaps(Kinds::NUMBER.or(Kinds::TEXT)) =>
            {
                self.spend(one.size() / 64)?;
                one.compare(other).ok_or_else(mismatch)?
            }
            _ => return Err(mismatch()),
        };
        Ok(match comparison {
            Equal => ordering == Ordering::Equal,
            NotEqual => ordering != Ordering::Equal,
            Less => ordering == Ordering::Less,
            AtMost => ordering != Ordering::Greater,
            Greater => ordering == Ordering::Greater,
            AtLeast => ordering != Ordering::Less,
            Matches | NotMatches => false,
        })
    }
}

/// Returns `None` if the operator does not work on these numbers.
fn arithmetic(
    operator: BinaryOperator,
    left: &Number,
    right: &Number,
) -> Option<Result<Number, crate::number::NumberError>> {
    use BinaryOperator::{Add, Div, Divide, Mod, Multiply, Quo, Rem, Subtract};
    let are_whole = !left.is_float() && !right.is_float();
    Some(match operator {
        Add => left.add(right),
        Subtract => left.add(&right.negated()),
        Multiply => left.multiply(right),
        Divide => left.divide(right),
        Div | Quo if are_whole => left.divide_whole(right, operator == Div).map(|[quotient, _]| quotient),
        Mod | Rem if are_whole => left.divide_whole(right, operator == Mod).map(|[_, remainder]| remainder),
        _ => return None,
    })
}
