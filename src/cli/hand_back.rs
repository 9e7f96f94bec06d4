//! The command `hand-back`.

use std::io::{self, Write};

use controller::{HandBackOptions, HandedBack, Prepared};

use super::operate::{Error, PlaceFlags, run};
use super::platform_flags::LookupFlags;
use crate::manifests::report::printable;

#[derive(clap::Args)]
#[command(after_help = "It stores what KubeVela stores, so values from Secrets get into revisions and ConfigMaps.")]
pub struct HandBackFlags {
    /// Look in every namespace.
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,

    /// The hosts from which the `urls` of `ref-objects` may be fetched, as the controller has them. Left out, there are none.
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    allowed_hosts: Vec<controller::AllowedHost>,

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
        };
        let [mut prepared, mut failed] = [0_usize; 2];
        for HandedBack { kind, namespace, name, result } in controller::hand_back(client, options).await? {
            let lines = match result {
                Ok(Prepared { has_written, warnings }) => {
                    prepared += usize::from(has_written);
                    warnings.iter().map(|warning| format!("warning: {warning}")).collect()
                }
                Err(why) => {
                    failed += 1;
                    vec![why]
                }
            };
            for line in lines {
                writeln!(
                    io::stderr(),
                    "{}",
                    printable(&format!("{}/{name} in {namespace}: {line}", kind.to_lowercase()))
                )?;
            }
        }
        writeln!(io::stdout(), "{prepared} prepared for KubeVela's controller")?;
        if failed > 0 { Err(Error::NotPrepared(failed)) } else { Ok(()) }
    })
}
