//! Splits a field into cases, in each of which it is known which of its declarations count.
//!
//! The declarations cannot be translated one by one, because one may give a default to what another requires.

use machinery::budget::Exhausted;

use super::members::Member;
use crate::schema::guard::{Assumption, Condition};
use crate::schema::translator::Translator;

const MAX_CASES: usize = 64;

type Case<'m, 'a, 'f> = (Vec<Assumption>, Vec<&'m Member<'a, 'f>>);

fn truth(condition: &Condition, assumptions: &[Assumption]) -> Option<bool> {
    assumptions.iter().find_map(|(assumed, holds)| match holds {
        true => assumed.implies(condition),
        false => (**assumed == *condition).then_some(false),
    })
}

impl<'a> Translator<'a> {
    /// Returns `None` if a guard cannot be translated, or there are too many cases.
    pub(super) fn cases<'m, 'f>(
        &mut self,
        declared: &'m [Member<'a, 'f>],
    ) -> Result<Option<Vec<Case<'m, 'a, 'f>>>, Exhausted> {
        let guards = || declared.iter().flat_map(|member| &member.literal.guard);
        let conditions = guards().count();
        self.spend(conditions)?;
        if guards().any(Option::is_none) {
            return Ok(None);
        }
        let mut cases = Vec::new();
        let mut open = vec![Vec::<Assumption>::new()];
        while let Some(assumptions) = open.pop() {
            self.spend(declared.len() + conditions * (1 + assumptions.len()))?;
            if cases.len() + open.len() >= MAX_CASES {
                return Ok(None);
            }
            let may_count = |member: &&Member<'a, 'f>| {
                member.literal.guard.iter().flatten().all(|condition| truth(condition, &assumptions) != Some(false))
            };
            let active: Vec<_> = declared.iter().filter(may_count).collect();
            let mut conditions = active.iter().flat_map(|member| member.literal.guard.iter().flatten());
            let Some(undecided) = conditions.find(|condition| truth(condition, &assumptions).is_none()) else {
                cases.push((assumptions, active));
                continue;
            };
            let mut holding = assumptions.clone();
            holding.retain(|(assumed, holds)| undecided.implies(assumed) != Some(*holds));
            for (mut assumptions, holds) in [(assumptions, false), (holding, true)] {
                assumptions.push((undecided.clone(), holds));
                open.push(assumptions);
            }
        }
        Ok(Some(cases))
    }
}
