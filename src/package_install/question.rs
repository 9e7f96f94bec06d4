//! Asks the administrator whether to make the changes that were shown.

use std::io::{self, IsTerminal};

use super::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Ask,
    Given,
    DryRun,
}

/// Returns `None` if the changes are to be made, and otherwise how the command ends.
pub fn ask(consent: Consent) -> io::Result<Option<Outcome>> {
    match consent {
        Consent::Given => Ok(None),
        Consent::DryRun => Ok(Some(Outcome::Shown)),
        Consent::Ask if !io::stdin().is_terminal() => Ok(Some(Outcome::NotAsked)),
        Consent::Ask => {
            eprint!("Make these changes? [y/N] ");
            let mut answer = String::new();
            io::stdin().read_line(&mut answer)?;
            let agrees = matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes");
            Ok((!agrees).then_some(Outcome::Declined))
        }
    }
}
