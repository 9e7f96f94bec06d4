//! The command `hand-back`.

use std::io::{self, Write};

use super::operate::{Error, PlaceFlags, run};
use crate::manifests::report::printable;
use crate::operate::{Kind, Subject, kubevela};

#[derive(clap::Args)]
#[command(after_help = "It writes a hash of each chart's `valuesFrom` into the status, as KubeVela's controller does.")]
pub struct HandBackFlags {
    /// Look in every namespace.
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,

    #[command(flatten)]
    place: PlaceFlags,
}

pub fn hand_back(flags: &HandBackFlags) -> Result<(), Error> {
    run(async {
        let (client, namespace) = flags.place.connect().await?;
        let namespace = if flags.all_namespaces { String::new() } else { namespace };
        let subjects = Subject::new(client, namespace, String::new()).all_with_workflows().await?;
        let [mut prepared, mut failed] = [0_usize; 2];
        for (kind, subject) in subjects.iter().filter(|(kind, _)| *kind == Kind::Application) {
            match subject.hand_back().await {
                Ok(is_prepared) => prepared += usize::from(is_prepared),
                Err(kubevela::Error::Request(error)) if error.is_not_found() => {}
                Err(error) => {
                    failed += 1;
                    let line = format!("{} in {}: {error}", kind.qualify(subject.name()), subject.namespace());
                    writeln!(io::stderr(), "{}", printable(&line))?;
                }
            }
        }
        writeln!(io::stdout(), "{prepared} prepared for KubeVela's controller")?;
        if failed > 0 { Err(Error::NotPrepared(failed)) } else { Ok(()) }
    })
}
