//! The keywords that test a value against schemas which it need not match: `anyOf`, `oneOf`, `not` and `if`.

use serde_json::Value;

use super::evaluate::{Evaluation, MessageKind, Recorded, Verdict};
use super::instance::{Instance, StepRef};
use super::scalars::choice_lists;
use super::types::Types;
use super::{Budgeted, FindingKind, Keywords, Step, WHEN, list};
use crate::decode::Extent;
use crate::field::{quote, shorten};

/// One message explains at most this many alternatives.
const MAX_EXPLAINED: usize = 4;

impl<'a> Evaluation<'a> {
    /// Checks `anyOf`.
    pub fn any_of(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let branches = list(schema, "anyOf");
        let mut best = if branches.is_empty() { Verdict::Passes } else { Verdict::Fails };
        for branch in branches {
            best = best.max(self.test(branch, instance)?);
            if best == Verdict::Passes {
                break;
            }
        }
        if best == Verdict::Fails { self.refuse_all(branches, instance) } else { Ok(best) }
    }

    /// Checks `oneOf`.
    pub fn one_of(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let branches = list(schema, "oneOf");
        let mut passed = None;
        let mut is_unsure = false;
        for branch in branches {
            match (self.test(branch, instance)?, passed) {
                (Verdict::Passes, Some(first)) => return self.refuse_both(first, branch, instance),
                (Verdict::Passes, None) => passed = Some(branch),
                (verdict, _) => is_unsure |= verdict == Verdict::Unsure,
            }
        }
        match passed {
            _ if is_unsure => Ok(Verdict::Unsure),
            None if !branches.is_empty() => self.refuse_all(branches, instance),
            _ => Ok(Verdict::Passes),
        }
    }

    /// Checks `not`.
    pub fn not(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let Some(forbidden) = schema.get("not") else { return Ok(Verdict::Passes) };
        match self.test(forbidden, instance)? {
            Verdict::Fails => Ok(Verdict::Passes),
            Verdict::Unsure => Ok(Verdict::Unsure),
            Verdict::Passes => self.refuse_forbidden(forbidden, instance),
        }
    }

    /// Checks `if`, `then` and `else`.
    pub fn condition(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let Some(condition) = schema.get("if") else { return Ok(Verdict::Passes) };
        let [then, otherwise] = ["then", "else"].map(|keyword| schema.get(keyword).unwrap_or(&Value::Bool(true)));
        let branch = match self.test(condition, instance)? {
            Verdict::Passes => then,
            Verdict::Fails => otherwise,
            Verdict::Unsure if self.test(then, instance)? == Verdict::Fails => {
                if self.test(otherwise, instance)? != Verdict::Fails {
                    return Ok(Verdict::Unsure);
                }
                then
            }
            Verdict::Unsure => return Ok(Verdict::Unsure),
        };
        let earlier_findings = self.findings.len();
        let verdict = self.evaluate(branch, instance)?;
        if std::ptr::eq(branch, then)
            && let Some(when) = schema.get(WHEN).and_then(Value::as_str)
        {
            for recorded in self.findings.iter_mut().skip(earlier_findings) {
                if recorded.kind == MessageKind::Unconditional {
                    recorded.finding.message += &format!(" when {}", shorten(when));
                    recorded.kind = MessageKind::Other;
                }
            }
        }
        Ok(verdict)
    }

    /// Reports a value that fits no branch, as precisely as its type allows.
    fn refuse_all(&mut self, branches: &'a [Value], instance: &Instance<'_>) -> Budgeted<Verdict> {
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let mut types = Types::NONE;
        let mut fitting = Vec::new();
        for branch in branches {
            let possible = self.possible_types(branch)?;
            types = types.or(possible);
            if possible.takes(instance.value) {
                fitting.push(branch);
            }
        }
        match fitting.as_slice() {
            [only] => self.evaluate(only, instance),
            [] => self.refuse_type(types, instance),
            several => self.refuse_several(several, instance),
        }
    }

    fn refuse_type(&mut self, types: Types, instance: &Instance<'_>) -> Budgeted<Verdict> {
        if types == Types::NONE {
            return self.refuse_any_value(instance);
        }
        self.refuse(instance, FindingKind::WrongType, || types.mismatch(instance.value))
    }

    fn refuse_several(&mut self, branches: &[&'a Value], instance: &Instance<'_>) -> Budgeted<Verdict> {
        if let Some(lists) = self.as_choices(branches, instance)? {
            return self.refuse_choice(&lists, instance);
        }
        if let Some(verdict) = self.refuse_by_discriminator(branches, instance)? {
            return Ok(verdict);
        }
        let mut findings = Vec::new();
        for branch in branches.iter().take(MAX_EXPLAINED) {
            findings.extend(self.first_finding(branch, instance)?);
        }
        self.refuse_with_summary(findings, branches.len(), instance)
    }

    /// If each branch allows its own values for one field, such as `type`, reports only against the branch that this
    /// field selects.
    fn refuse_by_discriminator(
        &mut self,
        branches: &[&'a Value],
        instance: &Instance<'_>,
    ) -> Budgeted<Option<Verdict>> {
        for (name, value) in instance.value.as_object().into_iter().flatten() {
            self.budget.spend_on_bytes(name.len() * branches.len())?;
            self.budget.spend_on(branches.len())?;
            let choices = |branch: &&'a Value| choice_lists(branch.get("properties")?.get(name)?.as_object()?).next();
            let Some(lists) = branches.iter().map(choices).collect::<Option<Vec<_>>>() else { continue };
            let mut selected = Vec::new();
            for (branch, choices) in branches.iter().zip(&lists) {
                for choice in *choices {
                    if super::equality::equal(choice, value, self.budget)? {
                        selected.push(*branch);
                    }
                }
            }
            match selected.as_slice() {
                [only] => return self.evaluate(only, instance).map(Some),
                [] if !value.is_null() => {
                    return self.refuse_choice(&lists, &instance.child(StepRef::Field(name), value)).map(Some);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Returns the allowed values of each branch, if the branches form an enum that lacks the value. Schemas write an
    /// enum as alternatives in order to describe each value.
    fn as_choices(&mut self, branches: &[&'a Value], instance: &Instance<'_>) -> Budgeted<Option<Vec<&'a [Value]>>> {
        let mut lists = Vec::new();
        for branch in branches {
            let Some(choices) = branch.as_object().and_then(|branch| choice_lists(branch).next()) else {
                return Ok(None);
            };
            for choice in choices {
                if super::equality::equal(choice, instance.value, self.budget)? {
                    return Ok(None);
                }
            }
            lists.push(choices);
        }
        Ok(Some(lists))
    }

    fn refuse_with_summary(
        &mut self,
        findings: Vec<Recorded>,
        branches: usize,
        instance: &Instance<'_>,
    ) -> Budgeted<Verdict> {
        let depth = instance.path(self.budget)?.len();
        let mut reasons = Vec::new();
        for (number, Recorded { finding, kind }) in (1..).zip(findings) {
            let below = finding.at.iter().skip(depth).map(|step| match step {
                Step::Field(name) => format!(".{}", shorten(name)),
                Step::Index(index) => format!("[{index}]"),
            });
            let path = String::from_iter(below);
            let is_named = path.is_empty() || kind == MessageKind::UnknownField;
            let subject =
                if is_named { String::new() } else { format!("{:?} ", shorten(path.trim_start_matches('.'))) };
            reasons.push(format!("({number}) {subject}{}", shorten(&finding.message)));
        }
        let more = if branches > reasons.len() { " ..." } else { "" };
        self.refuse(instance, FindingKind::Invalid, || {
            format!("fits none of its {branches} forms: {}{more}", reasons.join(" "))
        })
    }

    fn refuse_both(&mut self, first: &Value, second: &Value, instance: &Instance<'_>) -> Budgeted<Verdict> {
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let message = match (self.required_names(first)?, self.required_names(second)?) {
            (Some(first), Some(second)) if first != second => format!("may have {first} or {second}, but not both"),
            _ => {
                format!("must fit only one form, but fits both {} and {}", self.excerpt(first)?, self.excerpt(second)?)
            }
        };
        self.refuse(instance, FindingKind::Invalid, || message)
    }

    fn refuse_forbidden(&mut self, forbidden: &Value, instance: &Instance<'_>) -> Budgeted<Verdict> {
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let keywords = forbidden.as_object().filter(|keywords| keywords.len() == 1);
        let message = match (keywords, self.required_names(forbidden)?) {
            (Some(_), Some(names)) if instance.value.is_object() => format!("may not have {names}"),
            (Some(keywords), _) if choice_lists(keywords).next().is_some() => {
                format!("may not be {}", self.excerpt(instance.value)?)
            }
            (Some(keywords), _)
                if instance.value.is_string()
                    && let Some(pattern) = keywords.get("pattern") =>
            {
                format!("may not match {}", self.excerpt(pattern)?)
            }
            _ => format!("may not be anything that fits {}", self.excerpt(forbidden)?),
        };
        self.refuse(instance, FindingKind::Invalid, || message)
    }

    fn required_names(&mut self, schema: &Value) -> Budgeted<Option<String>> {
        let names = schema.as_object().map(|schema| list(schema, "required")).unwrap_or_default();
        if !(1..=MAX_EXPLAINED).contains(&names.len()) {
            return Ok(None);
        }
        let names: Budgeted<Vec<_>> = names.iter().map(|name| self.excerpt(name)).collect();
        Ok(Some(names?.join(" with ")))
    }

    /// Returns the start of a value as JSON, for use in a message.
    pub fn excerpt(&mut self, value: &Value) -> Budgeted<String> {
        self.budget.spend_on(Extent::of(value).bytes / 8)?;
        Ok(quote(value))
    }
}
