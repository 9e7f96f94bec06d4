//! Expands an expression to its disjuncts. The contents of structs and lists are left for later.

use machinery::budget::Exhausted;
use serde_json::Value;

use super::builtins::bound;
use super::disjunct::{DefaultMark, Disjunct, ScopedLiteral};
use super::scope::Scope;
use super::translator::Translator;
use crate::kinds::Kinds;
use crate::syntax::{Clause, Declaration, Expr, ExprKind, Label, Marker, Struct, address};

const MAX_DISJUNCTS: usize = 1024;
/// Operators, references and embeddings may nest this deeply.
const MAX_NESTING: usize = 64;
const STEPS_PER_EXPRESSION: usize = 8;

pub type Disjuncts<'a> = Vec<Disjunct<'a>>;

fn too_many<'a>() -> Disjuncts<'a> {
    vec![Disjunct::unknown(format!("it has more than {MAX_DISJUNCTS} alternatives"))]
}

const INEXACT_LITERAL: &str = "it has a literal that JSON cannot hold";

impl<'a> Translator<'a> {
    pub fn expand(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Disjuncts<'a>, Exhausted> {
        let disjuncts = self.nested(expr, |translator| translator.disjuncts(expr, scope))?;
        let disjuncts =
            disjuncts.unwrap_or_else(|| vec![Disjunct::unknown("it refers to itself, or through too many steps")]);
        self.spend(disjuncts.iter().map(Disjunct::size).sum())?;
        Ok(disjuncts)
    }

    /// Does `work` on an expression, unless that would be a cycle or nest too deeply.
    pub fn nested<T>(
        &mut self,
        expr: &Expr,
        work: impl FnOnce(&mut Self) -> Result<T, Exhausted>,
    ) -> Result<Option<T>, Exhausted> {
        self.spend(STEPS_PER_EXPRESSION)?;
        if self.expanding.len() >= MAX_NESTING || self.expanding.contains(&address(expr)) {
            return Ok(None);
        }
        self.expanding.push(address(expr));
        let outcome = work(self);
        self.expanding.pop();
        outcome.map(Some)
    }

    fn disjuncts(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Disjuncts<'a>, Exhausted> {
        let disjunct = match &expr.kind {
            ExprKind::Bottom => return Ok(Vec::new()),
            ExprKind::Literal(value) => Disjunct::constant(self.copy(value)?),
            ExprKind::Number(number) => match number.to_exact_json() {
                Some(number) => Disjunct::constant(number.into()),
                None => Disjunct::unknown(INEXACT_LITERAL),
            },
            ExprKind::Interpolation(string) if !string.is_bytes => Disjunct::computed(Kinds::STRING),
            ExprKind::Interpolation(_) | ExprKind::Bytes(_) => Disjunct::unknown(INEXACT_LITERAL),
            ExprKind::Name(_) | ExprKind::Access(..) => return self.reference(expr, scope),
            ExprKind::Parenthesized(inner) => return self.expand(inner, scope),
            ExprKind::Aliased(alias, inner) => return self.expand(inner, &scope.aliasing(alias, inner)),
            ExprKind::Struct(body) => return self.structure(body, scope),
            ExprKind::List(list) => {
                self.spend(list.items.len())?;
                match list.items.iter().all(|item| matches!(item, Declaration::Embedding(_))) {
                    true => Disjunct {
                        lists: vec![ScopedLiteral::new(&**list, scope.clone())],
                        ..Disjunct::of(Kinds::LIST)
                    },
                    false => {
                        Disjunct { kinds: Kinds::LIST, ..Disjunct::unknown("its items come from a comprehension") }
                    }
                }
            }
            ExprKind::Unary(operator, operand) => self.unary(operator, operand, scope)?,
            ExprKind::Chain(_, rest) => match rest.first().map_or("", |(operator, _)| operator) {
                "|" => return self.disjunction(&expr.operands("|"), scope),
                "&" => return self.conjunction(expr.operands("&").into_iter().map(|each| (each, scope.clone()))),
                _ => self.operation(expr, scope)?,
            },
        };
        Ok(vec![disjunct])
    }

    /// Returns the value of an expression, if it has exactly one and that is a scalar.
    pub fn constant(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Option<Value>, Exhausted> {
        Ok(match self.expand(expr, scope)?.as_slice() {
            [Disjunct { constant: Some(value), has_unknown_conjunct: false, .. }] => Some(Value::clone(value)),
            _ => None,
        })
    }

    fn unary(&mut self, operator: &str, operand: &'a Expr, scope: &Scope<'a>) -> Result<Disjunct<'a>, Exhausted> {
        let disjunct = match (operator, self.constant(operand, scope)?) {
            ("-", Some(Value::Number(number))) => match number.as_i128() {
                Some(whole) => serde_json::Number::from_i128(-whole),
                None => number.as_f64().and_then(|float| serde_json::Number::from_f64(-float)),
            }
            .map(|negated| Disjunct::constant(negated.into())),
            ("+", Some(number @ Value::Number(_))) => Some(Disjunct::constant(number)),
            ("!", _) => Some(Disjunct::computed(Kinds::BOOL)),
            (_, Some(limit)) => bound(operator, limit, &mut self.budget)?,
            (_, None) => None,
        };
        Ok(disjunct.unwrap_or_else(|| Disjunct::unknown(format!("the operand of `{operator}` cannot be translated"))))
    }

    /// Arithmetic gives the type of an operand, and the other operators a boolean.
    fn operation(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Disjunct<'a>, Exhausted> {
        let ExprKind::Chain(first, rest) = &expr.kind else { return Ok(Disjunct::computed(Kinds::JSON)) };
        if rest.first().is_some_and(|(operator, _)| operator.contains(['=', '<', '>', '~', '&', '|'])) {
            return Ok(Disjunct::computed(Kinds::BOOL));
        }
        let mut kinds = Kinds::among(&self.expand(first, scope)?);
        for (operator, operand) in rest {
            kinds = kinds.or(Kinds::among(&self.expand(operand, scope)?));
            kinds = kinds.or(if *operator == "/" { Kinds::NUMBER } else { Kinds::NONE });
        }
        Ok(Disjunct::computed(kinds))
    }

    fn disjunction(&mut self, arms: &[&'a Expr], scope: &Scope<'a>) -> Result<Disjuncts<'a>, Exhausted> {
        let has_star = arms.iter().any(|arm| arm.as_unary("*").is_some());
        let mut all = Vec::new();
        for arm in arms {
            let (arm, is_starred) = arm.as_unary("*").map_or((*arm, false), |inner| (inner, true));
            for mut disjunct in self.expand(arm, scope)? {
                if has_star {
                    disjunct.mark =
                        disjunct.mark.max(if is_starred { DefaultMark::Default } else { DefaultMark::Other });
                }
                // A computed default, such as `*context.name | string`, is no gap, because only its type matters.
                disjunct.gap = disjunct.gap.filter(|_| !is_starred || disjunct.kinds.overlaps(Kinds::CONTAINER));
                all.push(disjunct);
            }
            if all.len() > MAX_DISJUNCTS {
                return Ok(too_many());
            }
        }
        if all.iter().any(|disjunct| disjunct.mark != DefaultMark::Unmarked) {
            all.iter_mut()
                .filter(|disjunct| disjunct.mark == DefaultMark::Unmarked)
                .for_each(|disjunct| disjunct.mark = DefaultMark::Other);
        }
        Ok(all)
    }

    pub fn conjunction(
        &mut self,
        operands: impl IntoIterator<Item = (&'a Expr, Scope<'a>)>,
    ) -> Result<Disjuncts<'a>, Exhausted> {
        let mut disjuncts = vec![Disjunct::of(Kinds::JSON)];
        for (operand, scope) in operands {
            let more = self.expand(operand, &scope)?;
            disjuncts = self.unify(disjuncts, &more)?;
        }
        Ok(disjuncts)
    }

    pub fn unify(&mut self, left: Disjuncts<'a>, right: &[Disjunct<'a>]) -> Result<Disjuncts<'a>, Exhausted> {
        let mut all = Vec::new();
        for ours in left {
            let Some((last, others)) = right.split_last() else { break };
            for theirs in others {
                self.spend(ours.size() + theirs.size())?;
                all.extend(ours.clone().and(theirs));
            }
            self.spend(last.size())?;
            all.extend(ours.and(last));
            if all.len() > MAX_DISJUNCTS {
                return Ok(too_many());
            }
        }
        Ok(all)
    }

    fn structure(&mut self, body: &'a Struct, scope: &Scope<'a>) -> Result<Disjuncts<'a>, Exhausted> {
        self.spend(body.declarations.len())?;
        let scope = scope.inside(body, Some(self.level()));
        let mut disjuncts =
            vec![Disjunct { structs: vec![ScopedLiteral::new(body, scope.clone())], ..Disjunct::of(Kinds::JSON) }];
        let mut is_struct = true;
        for declaration in &body.declarations {
            let more = match declaration {
                Declaration::Embedding(inner) => self.expand(inner, &scope)?,
                Declaration::Comprehension(clauses, inner) => self.comprehension(clauses, inner, &scope)?,
                Declaration::Field(field) if matches!(field.label, Label::Dynamic(_)) => {
                    vec![Disjunct {
                        kinds: Kinds::STRUCT,
                        ..Disjunct::unknown("the name of one of its fields is computed")
                    }]
                }
                _ => continue,
            };
            is_struct = false;
            disjuncts = self.unify(disjuncts, &more)?;
        }
        // Braces that hold an embedded value and no regular field stand for that value, which need not be a struct.
        is_struct |= body
            .fields()
            .any(|field| field.marker == Marker::Plain && field.name().is_some_and(|name| name.is_regular));
        if is_struct {
            disjuncts = self.unify(disjuncts, &[Disjunct::of(Kinds::STRUCT)])?;
        }
        // An embedded definition closes the whole struct, and allows all that the struct declares.
        for disjunct in &mut disjuncts {
            let close_ids = disjunct.close_ids();
            self.spend(close_ids.len() * disjunct.structs.len())?;
            disjunct.close(&close_ids);
        }
        Ok(disjuncts)
    }

    fn comprehension(
        &mut self,
        clauses: &'a [Clause],
        body: &'a Expr,
        scope: &Scope<'a>,
    ) -> Result<Disjuncts<'a>, Exhausted> {
        let mut scope = scope.clone();
        let mut guard = Vec::new();
        for clause in clauses {
            match clause {
                Clause::If(test) => {
                    for operand in test.without_parentheses().operands("&&") {
                        guard.push(self.condition(operand, &scope)?);
                    }
                }
                Clause::For { .. } => guard.push(None),
                Clause::Let(..) => {}
            }
            scope = scope.after(clause);
        }
        let mut disjuncts = self.expand(body, &scope)?;
        if disjuncts.is_empty()
            || disjuncts.iter().any(|disjunct| disjunct.kinds != Kinds::STRUCT || !disjunct.rules.is_empty())
        {
            return Ok(vec![Disjunct::unknown("a comprehension gives it something other than fields")]);
        }
        for literal in disjuncts.iter_mut().flat_map(|disjunct| &mut disjunct.structs) {
            self.spend(guard.len())?;
            literal.guard.splice(..0, guard.iter().cloned());
            // The comprehension's body must not close the struct, since its guard may fail.
            literal.close_ids.clear();
        }
        Ok(disjuncts)
    }
}
