//! The command `vouch`.

use std::io::{self, Write};

use futures::StreamExt;

use super::flag_values::{SubjectName, subject_name};
use super::operate::{Error, PlaceFlags, kind_of, run};
use crate::manifests::report::printable;
use crate::operate::kubevela::vouch::{KINDS, Options, Outcome};
use crate::operate::{Kind, Subject, kubevela};

const CONCURRENT_REQUESTS: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "What you vouch for runs with your rights until someone else changes it, so read it first.")]
pub struct VouchFlags {
    /// The Applications, or workflowrun/NAME.
    #[arg(value_name = "NAME", required_unless_present = "all", value_parser = |text: &str| subject_name(text, KINDS))]
    names: Vec<SubjectName>,

    /// Vouch for each Application and unfinished WorkflowRun of the namespace that has no recorded writer.
    #[arg(long, conflicts_with = "names")]
    all: bool,

    /// With --all, look in every namespace.
    #[arg(long, short = 'A', requires = "all", conflicts_with_all = ["names", "namespace"])]
    all_namespaces: bool,

    /// List what would be vouched for, and change nothing.
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    place: PlaceFlags,
}

impl VouchFlags {
    async fn subjects(&self) -> Result<Vec<(Kind, Subject)>, Error> {
        let (client, namespace) = self.place.connect().await?;
        if self.all {
            let namespace = if self.all_namespaces { String::new() } else { namespace };
            return Ok(Subject::new(client, namespace, String::new()).all_with_workflows().await?);
        }
        let mut subjects = Vec::new();
        for named in &self.names {
            let subject = Subject::new(client.clone(), namespace.clone(), named.name.clone());
            subjects.push((kind_of(named, &subject).await?, subject));
        }
        Ok(subjects)
    }

    /// Returns `None` for an object that is not worth a line.
    fn describe(&self, outcome: &Outcome) -> Option<String> {
        match outcome {
            Outcome::Vouched { in_place_of: None } => Some("vouched for".to_owned()),
            Outcome::Vouched { in_place_of: Some(writer) } => Some(format!("vouched for, in place of {writer}")),
            Outcome::Recorded(writer) if !self.all => Some(format!("left alone: its recorded writer is {writer}")),
            Outcome::PartlyRecorded(writer) => Some(format!(
                "left alone: it runs something without a recorded writer, but its own is {writer}, who can vouch for it by name"
            )),
            Outcome::Recorded(_) | Outcome::Finished => None,
        }
    }
}

pub fn vouch(flags: &VouchFlags) -> Result<(), Error> {
    run(async {
        let options = Options { is_named: !flags.all, dry_run: flags.dry_run };
        let suffix = if flags.dry_run { " (dry run)" } else { "" };
        let subjects = flags.subjects().await?;
        let mut results = futures::stream::iter(&subjects)
            .map(|(kind, subject)| async move { (*kind, subject, subject.vouch(*kind, options).await) })
            .buffered(CONCURRENT_REQUESTS);
        let [mut vouched, mut left, mut failed] = [0_usize; 3];
        while let Some((kind, subject, result)) = results.next().await {
            let place = if flags.all_namespaces { format!(" in {}", subject.namespace()) } else { String::new() };
            let name = kind.qualify(subject.name()) + &place;
            match result {
                Ok(outcome) => {
                    *(if matches!(outcome, Outcome::Vouched { .. }) { &mut vouched } else { &mut left }) += 1;
                    if let Some(what) = flags.describe(&outcome) {
                        writeln!(io::stdout(), "{}", printable(&format!("{name} {what}{suffix}")))?;
                    }
                }
                Err(kubevela::Error::Request(error)) if flags.all && error.is_not_found() => {}
                Err(error) => {
                    failed += 1;
                    writeln!(io::stderr(), "{}", printable(&format!("{name}: {error}")))?;
                }
            }
        }
        if flags.all {
            writeln!(io::stdout(), "{vouched} vouched for, {left} left alone{suffix}")?;
        }
        if failed > 0 { Err(Error::NotVouched(failed)) } else { Ok(()) }
    })
}
