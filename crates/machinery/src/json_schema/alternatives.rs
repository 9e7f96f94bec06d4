//! The keywords that try a value against schemas which it need not fit.

use serde_json::Value;

use super::evaluate::{Evaluation, Verdict};
use super::scalars::choice_lists;
use super::spot::{Key, Spot};
use super::types::Types;
use super::{Finding, Flaw, Keywords, Outcome, Step, WHEN, list};
use crate::decode::Extent;
use crate::field::{quote, shorten};

/// Alternatives that one message goes through.
const MAX_EXPLAINED: usize = 4;

impl<'a> Evaluation<'a> {
    pub fn any_of(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let branches = list(schema, "anyOf");
        let mut best = if branches.is_empty() { Verdict::Passes } else { Verdict::Fails };
        for branch in branches {
            best = best.max(self.test(branch, spot)?);
            if best == Verdict::Passes {
                break;
            }
        }
        if best == Verdict::Fails { self.refuse_all(branches, spot) } else { Ok(best) }
    }

    pub fn one_of(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let branches = list(schema, "oneOf");
        let mut passed = None;
        let mut is_unsure = false;
        for branch in branches {
            match (self.test(branch, spot)?, passed) {
                (Verdict::Passes, Some(first)) => return self.refuse_both(first, branch, spot),
                (Verdict::Passes, None) => passed = Some(branch),
                (verdict, _) => is_unsure |= verdict == Verdict::Unsure,
            }
        }
        match passed {
            _ if is_unsure => Ok(Verdict::Unsure),
            None if !branches.is_empty() => self.refuse_all(branches, spot),
            _ => Ok(Verdict::Passes),
        }
    }

    pub fn not(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let Some(forbidden) = schema.get("not") else { return Ok(Verdict::Passes) };
        match self.test(forbidden, spot)? {
            Verdict::Fails => Ok(Verdict::Passes),
            Verdict::Unsure => Ok(Verdict::Unsure),
            Verdict::Passes => self.refuse_forbidden(forbidden, spot),
        }
    }

    pub fn condition(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let Some(condition) = schema.get("if") else { return Ok(Verdict::Passes) };
        let [then, otherwise] = ["then", "else"].map(|keyword| schema.get(keyword).unwrap_or(&Value::Bool(true)));
        let branch = match self.test(condition, spot)? {
            Verdict::Passes => then,
            Verdict::Fails => otherwise,
            Verdict::Unsure if self.test(then, spot)? == Verdict::Fails => {
                if self.test(otherwise, spot)? != Verdict::Fails {
                    return Ok(Verdict::Unsure);
                }
                then
            }
            Verdict::Unsure => return Ok(Verdict::Unsure),
        };
        let known = self.findings.len();
        let verdict = self.evaluate(branch, spot)?;
        if let Some(when) = schema.get(WHEN).and_then(Value::as_str).filter(|_| std::ptr::eq(branch, then)) {
            for finding in self.findings.iter_mut().skip(known) {
                if matches!(finding.message.as_str(), "is required" | "is not allowed") {
                    finding.message += &format!(" when {}", shorten(when));
                }
            }
        }
        Ok(verdict)
    }

    /// Reports a value that fits no branch, as precisely as its type allows.
    fn refuse_all(&mut self, branches: &'a [Value], spot: &Spot<'_>) -> Outcome<Verdict> {
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let mut types = Types::NONE;
        let mut fitting = Vec::new();
        for branch in branches {
            let possible = self.possible_types(branch)?;
            types = types.or(possible);
            fitting.extend(possible.takes(spot.value).then_some(branch));
        }
        match fitting.as_slice() {
            [only] => self.evaluate(only, spot),
            [] => self.refuse_type(types, spot),
            several => self.refuse_several(several, spot),
        }
    }

    fn refuse_type(&mut self, types: Types, spot: &Spot<'_>) -> Outcome<Verdict> {
        if types == Types::NONE {
            return self.refuse(spot, Flaw::Invalid, || "is not allowed".to_owned());
        }
        self.refuse(spot, Flaw::WrongType, || types.mismatch(spot.value))
    }

    fn refuse_several(&mut self, branches: &[&'a Value], spot: &Spot<'_>) -> Outcome<Verdict> {
        if let Some(lists) = self.as_choices(branches, spot)? {
            return self.refuse_choice(&lists, spot);
        }
        if let Some(verdict) = self.refuse_by_discriminator(branches, spot)? {
            return Ok(verdict);
        }
        let mut findings = Vec::new();
        for branch in branches.iter().take(MAX_EXPLAINED) {
            findings.extend(self.first_finding(branch, spot)?);
        }
        self.summarize(findings, branches.len(), spot)
    }

    /// Where each branch has its own values for one field, such as `type`, that field says which is meant.
    fn refuse_by_discriminator(&mut self, branches: &[&'a Value], spot: &Spot<'_>) -> Outcome<Option<Verdict>> {
        for (name, value) in spot.value.as_object().into_iter().flatten() {
            self.budget.spend_on_bytes(name.len() * branches.len())?;
            self.budget.spend_on(branches.len())?;
            let choices = |branch: &&'a Value| choice_lists(branch.get("properties")?.get(name)?.as_object()?).next();
            let Some(lists) = branches.iter().map(choices).collect::<Option<Vec<_>>>() else { continue };
            let mut meant = Vec::new();
            for (branch, choices) in branches.iter().zip(&lists) {
                for choice in *choices {
                    meant.extend(super::equality::equal(choice, value, self.budget)?.then_some(*branch));
                }
            }
            match meant.as_slice() {
                [only] => return self.evaluate(only, spot).map(Some),
                [] if !value.is_null() => {
                    return self.refuse_choice(&lists, &spot.child(Key::Field(name), value)).map(Some);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Alternatives that each name their values are an enum, as schemas write one to describe each value.
    fn as_choices(&mut self, branches: &[&'a Value], spot: &Spot<'_>) -> Outcome<Option<Vec<&'a [Value]>>> {
        let mut lists = Vec::new();
        for branch in branches {
            let Some(choices) = branch.as_object().and_then(|branch| choice_lists(branch).next()) else {
                return Ok(None);
            };
            for choice in choices {
                if super::equality::equal(choice, spot.value, self.budget)? {
                    return Ok(None);
                }
            }
            lists.push(choices);
        }
        Ok(Some(lists))
    }

    fn summarize(&mut self, findings: Vec<Finding>, branches: usize, spot: &Spot<'_>) -> Outcome<Verdict> {
        let depth = spot.path(self.budget)?.len();
        let mut reasons = Vec::new();
        for (number, finding) in (1..).zip(findings) {
            let below = finding.at.iter().skip(depth).map(|step| match step {
                Step::Field(name) => format!(".{}", shorten(name)),
                Step::Index(index) => format!("[{index}]"),
            });
            let path = String::from_iter(below);
            let is_named = path.is_empty() || finding.message.starts_with(super::undeclared::UNKNOWN_FIELD);
            let subject =
                if is_named { String::new() } else { format!("{:?} ", shorten(path.trim_start_matches('.'))) };
            reasons.push(format!("({number}) {subject}{}", shorten(&finding.message)));
        }
        let more = if branches > reasons.len() { " ..." } else { "" };
        self.refuse(spot, Flaw::Invalid, || format!("fits none of its {branches} forms: {}{more}", reasons.join(" ")))
    }

    fn refuse_both(&mut self, first: &Value, second: &Value, spot: &Spot<'_>) -> Outcome<Verdict> {
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let message = match (self.demanded_names(first)?, self.demanded_names(second)?) {
            (Some(first), Some(second)) if first != second => format!("may have {first} or {second}, but not both"),
            _ => {
                format!("must fit only one form, but fits both {} and {}", self.excerpt(first)?, self.excerpt(second)?)
            }
        };
        self.refuse(spot, Flaw::Invalid, || message)
    }

    fn refuse_forbidden(&mut self, forbidden: &Value, spot: &Spot<'_>) -> Outcome<Verdict> {
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let keywords = forbidden.as_object().filter(|keywords| keywords.len() == 1);
        let message = match (keywords, self.demanded_names(forbidden)?) {
            (Some(_), Some(names)) if spot.value.is_object() => format!("may not have {names}"),
            (Some(keywords), _) if choice_lists(keywords).next().is_some() => {
                format!("may not be {}", self.excerpt(spot.value)?)
            }
            (Some(keywords), _)
                if spot.value.is_string()
                    && let Some(pattern) = keywords.get("pattern") =>
            {
                format!("may not match {}", self.excerpt(pattern)?)
            }
            _ => format!("may not be anything that fits {}", self.excerpt(forbidden)?),
        };
        self.refuse(spot, Flaw::Invalid, || message)
    }

    fn demanded_names(&mut self, schema: &Value) -> Outcome<Option<String>> {
        let names = schema.as_object().map(|schema| list(schema, "required")).unwrap_or_default();
        if !(1..=MAX_EXPLAINED).contains(&names.len()) {
            return Ok(None);
        }
        let names: Outcome<Vec<_>> = names.iter().map(|name| self.excerpt(name)).collect();
        Ok(Some(names?.join(" with ")))
    }

    /// The start of a value, for a message.
    pub fn excerpt(&mut self, value: &Value) -> Outcome<String> {
        self.budget.spend_on(Extent::of(value).bytes / 8)?;
        Ok(quote(value))
    }
}
