//! The command `hand-back`.

use std::io::{self, Write};

use controller::{HandBackOptions, HandedBack, Prepared};

use super::operate::{Error, PlaceFlags, run};
use super::platform_flags::LookupFlags;
use crate::manifests::report::printable;

#[derive(clap::Args)]
#[command(
    after_help = "Stop the controller first. It takes a cluster administrator's rights, and stores what KubeVela stores, so the content of Secrets gets into revisions and ConfigMaps."
)]
pub struct HandBackFlags {
    /// Look in every namespace.
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,

    /// The hosts from which the `urls` of `ref-objects` may be fetched, as the controller has them. Left out, there are none.
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    allowed_hosts: Vec<controller::AllowedHost>,

    /// Remove what an earlier run has written, if you stay with this controller after all.
    #[arg(long)]
    undo: bool,

    #[command(flatten)]
    lookup: LookupFlags,

    #[command(flatten)]
    place: PlaceFlags,
}

pub fn hand_back(flags: &HandBackFlags) -> Result<(), Error> {
    run(async {
        let (client, namespace) = flags.place.connect().await?;
        let options = HandBackOptions {
            namespace: if flags.all_namespaces { String::new() } else { namespace },
            platform_namespaces: flags.lookup.namespaces(),
            allowed_hosts: flags.allowed_hosts.clone(),
            undo: flags.undo,
        };
        let outcomes = controller::hand_back(client, options).await?;
        let [mut changed, mut failed] = [0_usize; 2];
        for HandedBack { kind, namespace, name, result } in &outcomes {
            let line =
                |text: &str| printable(&format!("{}/{name} in {namespace}: {text}", kind.to_lowercase())).to_string();
            match result {
                Ok(Prepared { has_written, warnings }) => {
                    for warning in warnings {
                        writeln!(io::stderr(), "warning: {}", line(warning))?;
                    }
                    if *has_written {
                        changed += 1;
                        writeln!(io::stdout(), "{}", line(if flags.undo { "undone" } else { "prepared" }))?;
                    }
                }
                Err(why) => {
                    failed += 1;
                    writeln!(io::stderr(), "{}", line(why))?;
                }
            }
        }
        writeln!(io::stdout(), "{} found, {changed} changed", outcomes.len())?;
        if failed > 0 { Err(Error::NotPrepared(failed)) } else { Ok(()) }
    })
}
