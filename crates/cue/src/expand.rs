//! Expands an expression to its alternatives. The contents of structs and lists are left for later.

use serde_json::Value;

use super::builtins::bound;
use super::form::{Form, Kinds, Mark, Part};
use super::scope::Scope;
use super::syntax::{Clause, Declaration, Expr, Label, Marker, Struct, address};
use super::translator::{Outcome, Translator};

const MAX_FORMS: usize = 1024;
/// Of operators, references and embeddings inside one another.
const MAX_NESTING: usize = 64;
const STEPS_PER_EXPRESSION: usize = 8;

pub type Forms<'a> = Vec<Form<'a>>;

fn too_many<'a>() -> Forms<'a> {
    vec![Form::unknown(format!("it has more than {MAX_FORMS} alternatives"))]
}

impl<'a> Translator<'a> {
    pub fn expand(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Outcome<Forms<'a>> {
        let forms = self.nested(expr, |translator| translator.forms(expr, scope))?;
        let forms = forms.unwrap_or_else(|| vec![Form::unknown("it refers to itself, or through too many steps")]);
        self.spend(forms.iter().map(Form::size).sum())?;
        Ok(forms)
    }

    /// Does `work` on an expression, unless that would be a cycle or nest too deeply.
    pub fn nested<T>(&mut self, expr: &Expr, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<Option<T>> {
        self.spend(STEPS_PER_EXPRESSION)?;
        if self.expanding.len() >= MAX_NESTING || self.expanding.contains(&address(expr)) {
            return Ok(None);
        }
        self.expanding.push(address(expr));
        let outcome = work(self);
        self.expanding.pop();
        outcome.map(Some)
    }

    fn forms(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Outcome<Forms<'a>> {
        let form = match expr {
            Expr::Bottom => return Ok(Vec::new()),
            Expr::Literal(value) => Form::constant(self.copy(value)?),
            Expr::Interpolation(_) => Form::computed(Kinds::STRING),
            Expr::Opaque(_) => Form::unknown("it has a literal that JSON cannot hold"),
            Expr::Name(_) | Expr::Access(..) => return self.reference(expr, scope),
            Expr::Parenthesized(inner) => return self.expand(inner, scope),
            Expr::Aliased(alias, inner) => return self.expand(inner, &scope.aliasing(alias, inner)),
            Expr::Struct(body) => return self.structure(body, scope),
            Expr::List(list) => {
                self.spend(list.items.len())?;
                match list.items.iter().all(|item| matches!(item, Declaration::Embedding(_))) {
                    true => Form { lists: vec![Part::new(&**list, scope.clone())], ..Form::of(Kinds::LIST) },
                    false => Form { kinds: Kinds::LIST, ..Form::unknown("its items come from a comprehension") },
                }
            }
            Expr::Unary(operator, operand) => self.unary(operator, operand, scope)?,
            Expr::Chain(_, rest) => match rest.first().map_or("", |(operator, _)| operator) {
                "|" => return self.disjunction(&expr.operands("|"), scope),
                "&" => return self.conjunction(expr.operands("&").into_iter().map(|each| (each, scope.clone()))),
                _ => self.operation(expr, scope)?,
            },
        };
        Ok(vec![form])
    }

    /// The value of an expression that has only one, if that is a scalar.
    pub fn constant(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Outcome<Option<Value>> {
        Ok(match self.expand(expr, scope)?.as_slice() {
            [Form { constant: Some(value), is_vague: false, .. }] => Some(Value::clone(value)),
            _ => None,
        })
    }

    fn unary(&mut self, operator: &str, operand: &'a Expr, scope: &Scope<'a>) -> Outcome<Form<'a>> {
        let form = match (operator, self.constant(operand, scope)?) {
            ("-", Some(Value::Number(number))) => match number.as_i128() {
                Some(whole) => serde_json::Number::from_i128(-whole),
                None => number.as_f64().and_then(|float| serde_json::Number::from_f64(-float)),
            }
            .map(|negated| Form::constant(negated.into())),
            ("+", Some(number @ Value::Number(_))) => Some(Form::constant(number)),
            ("!", _) => Some(Form::computed(Kinds::BOOL)),
            (_, Some(limit)) => bound(operator, limit, &mut self.budget)?,
            (_, None) => None,
        };
        Ok(form.unwrap_or_else(|| Form::unknown(format!("the operand of `{operator}` cannot be translated"))))
    }

    /// Arithmetic gives the type of an operand, and the other operators a boolean.
    fn operation(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Outcome<Form<'a>> {
        let Expr::Chain(first, rest) = expr else { return Ok(Form::computed(Kinds::ALL)) };
        if rest.first().is_some_and(|(operator, _)| operator.contains(['=', '<', '>', '~', '&', '|'])) {
            return Ok(Form::computed(Kinds::BOOL));
        }
        let mut kinds = Kinds::among(&self.expand(first, scope)?);
        for (operator, operand) in rest {
            kinds = kinds.or(Kinds::among(&self.expand(operand, scope)?));
            kinds = kinds.or(if *operator == "/" { Kinds::NUMBER } else { Kinds::NONE });
        }
        Ok(Form::computed(kinds))
    }

    fn disjunction(&mut self, arms: &[&'a Expr], scope: &Scope<'a>) -> Outcome<Forms<'a>> {
        let has_star = arms.iter().any(|arm| matches!(arm, Expr::Unary("*", _)));
        let mut all = Vec::new();
        for arm in arms {
            let (arm, is_starred) = if let Expr::Unary("*", inner) = arm { (&**inner, true) } else { (*arm, false) };
            for mut form in self.expand(arm, scope)? {
                if has_star {
                    form.mark = form.mark.max(if is_starred { Mark::Default } else { Mark::Other });
                }
                // Of a computed default, such as `*context.name | string`, the type is all there is to know.
                form.gap = form.gap.filter(|_| !is_starred || form.kinds.meets(Kinds::CONTAINER));
                all.push(form);
            }
            if all.len() > MAX_FORMS {
                return Ok(too_many());
            }
        }
        if all.iter().any(|form| form.mark != Mark::Unmarked) {
            all.iter_mut().filter(|form| form.mark == Mark::Unmarked).for_each(|form| form.mark = Mark::Other);
        }
        Ok(all)
    }

    pub fn conjunction(&mut self, operands: impl IntoIterator<Item = (&'a Expr, Scope<'a>)>) -> Outcome<Forms<'a>> {
        let mut forms = vec![Form::of(Kinds::ALL)];
        for (operand, scope) in operands {
            let more = self.expand(operand, &scope)?;
            forms = self.unify(forms, &more)?;
        }
        Ok(forms)
    }

    pub fn unify(&mut self, left: Forms<'a>, right: &[Form<'a>]) -> Outcome<Forms<'a>> {
        let mut all = Vec::new();
        for ours in left {
            let Some((last, others)) = right.split_last() else { break };
            for theirs in others {
                self.spend(ours.size() + theirs.size())?;
                all.extend(ours.clone().and(theirs));
            }
            self.spend(last.size())?;
            all.extend(ours.and(last));
            if all.len() > MAX_FORMS {
                return Ok(too_many());
            }
        }
        Ok(all)
    }

    fn structure(&mut self, body: &'a Struct, scope: &Scope<'a>) -> Outcome<Forms<'a>> {
        self.spend(body.declarations.len())?;
        let scope = scope.inside(body, Some(self.level()));
        let mut forms = vec![Form { structs: vec![Part::new(body, scope.clone())], ..Form::of(Kinds::ALL) }];
        let mut is_struct = true;
        for declaration in &body.declarations {
            let more = match declaration {
                Declaration::Embedding(inner) => self.expand(inner, &scope)?,
                Declaration::Comprehension(clauses, inner) => self.comprehension(clauses, inner, &scope)?,
                Declaration::Field(field) if matches!(field.label, Label::Dynamic(_)) => {
                    vec![Form { kinds: Kinds::STRUCT, ..Form::unknown("the name of one of its fields is computed") }]
                }
                _ => continue,
            };
            is_struct = false;
            forms = self.unify(forms, &more)?;
        }
        // Braces around an embedded value and nothing else that is data are that value, of whatever type.
        is_struct |= body
            .fields()
            .any(|field| field.marker == Marker::Plain && field.name().is_some_and(|name| name.is_regular));
        if is_struct {
            forms = self.unify(forms, &[Form::of(Kinds::STRUCT)])?;
        }
        // What is embedded closes the whole struct, and allows all that the struct declares.
        for form in &mut forms {
            let seals = form.seals();
            self.spend(seals.len() * form.structs.len())?;
            form.seal(&seals);
        }
        Ok(forms)
    }

    fn comprehension(&mut self, clauses: &'a [Clause], body: &'a Expr, scope: &Scope<'a>) -> Outcome<Forms<'a>> {
        let (mut scope, mut guard) = (scope.clone(), Vec::new());
        for clause in clauses {
            match clause {
                Clause::If(test) => {
                    for part in test.bare().operands("&&") {
                        guard.push(self.condition(part, &scope)?);
                    }
                }
                Clause::For { .. } => guard.push(None),
                Clause::Let(..) => {}
            }
            scope = scope.after(clause);
        }
        let mut forms = self.expand(body, &scope)?;
        if forms.is_empty() || forms.iter().any(|form| form.kinds != Kinds::STRUCT || !form.rules.is_empty()) {
            return Ok(vec![Form::unknown("a comprehension gives it something other than fields")]);
        }
        for part in forms.iter_mut().flat_map(|form| &mut form.structs) {
            self.spend(guard.len())?;
            part.guard.splice(..0, guard.iter().cloned());
            // It must not close the struct when the guard fails.
            part.seals.clear();
        }
        Ok(forms)
    }
}
