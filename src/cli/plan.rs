//! `plan`, which shows what applying some manifests would do. `docs/plan.md` is the manual.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use machinery::decode::SyntaxError;

use super::cluster_flags::ClusterFlags;
use super::flag_values::namespace;
use super::helm_flags::HelmFlags;
use super::platform_flags::PlatformFlags;
use super::tasks;
use crate::manifests::report::printable;
use crate::plan::{self, Action, Plan, Settings};

const EXIT_NOT_PLANNED: u8 = 2;
const EXIT_HAS_EFFECT: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if the cluster would accept it all, 1 if it would not, 2 if no plan can be made, \
                        and 3 if the plan has an effect that --fail-on names."
)]
pub struct PlanFlags {
    /// A file, a folder to search for .yaml, .yml and .json files, or - for standard input.
    #[arg(required_unless_present = "filename", value_name = "FILE|DIR|-")]
    paths: Vec<PathBuf>,

    /// The same as naming it without a flag, for those who are used to kubectl.
    #[arg(long, short, value_name = "FILE|DIR|-")]
    filename: Vec<PathBuf>,

    /// The namespace of objects that name none. Left out, it is that of the kubeconfig's context.
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,

    /// What `validate --save-platform` has saved, or a package, for the platform namespaces that you may not read.
    #[arg(long, value_name = "FILE|DIR")]
    definitions: Vec<PathBuf>,

    /// Exit with 3 if the plan has one of these effects.
    #[arg(long, value_enum, value_name = "EFFECTS", value_delimiter = ',')]
    fail_on: Vec<Effect>,

    /// How to print the plan.
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Output,

    #[command(flatten)]
    cluster: ClusterFlags,

    #[command(flatten)]
    platform: PlatformFlags,

    #[command(flatten)]
    helm: HelmFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Effect {
    /// Anything is created, changed, deleted or retained.
    Change,
    /// Pods are replaced.
    Restart,
    /// An object is deleted.
    Delete,
    /// An object is detached from its application and kept.
    Retain,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Process(#[from] io::Error),
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    BuiltIns(#[from] SyntaxError),
    #[error(transparent)]
    Plan(#[from] plan::Error),
    #[error("cannot write the result: {0}")]
    WriteResult(io::Error),
}

impl Effect {
    /// Whether the plan has this effect, or cannot rule it out.
    fn is_in(self, plan: &Plan) -> bool {
        plan.is_partial
            || plan.changes.iter().any(|change| match self {
                Effect::Change => change.action != Action::Unchanged,
                Effect::Restart => change.restarts,
                Effect::Delete => change.action == Action::Delete,
                Effect::Retain => change.action == Action::Retain,
            })
    }
}

pub fn run(flags: &PlanFlags) -> ExitCode {
    tasks::run_to_exit(make_and_print(flags)).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {}", printable(&error.to_string()));
        ExitCode::from(EXIT_NOT_PLANNED)
    })
}

async fn make_and_print(flags: &PlanFlags) -> Result<ExitCode, Error> {
    let client = flags.cluster.connect().await?;
    let settings = Settings {
        paths: &[flags.paths.as_slice(), &flags.filename].concat(),
        objects: &[],
        definitions: &flags.definitions,
        namespace: flags.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned()),
        platform_namespaces: flags.platform.namespaces(),
        built_ins: flags.platform.built_ins()?,
        helm: Some(flags.helm.options()),
        is_for_console: false,
    };
    let plan = plan::make(client, settings).await?;
    let mut out = BufWriter::new(io::stdout().lock());
    let written = match flags.output {
        Output::Text => plan.write_text(&mut out),
        Output::Json => plan.write_json(&mut out),
    };
    match written.and_then(|()| out.flush()) {
        // A closed pipe, as `head` leaves one, does not change the exit code.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::WriteResult(error)),
        _ if !plan.is_valid() => Ok(ExitCode::FAILURE),
        _ if flags.fail_on.iter().any(|effect| effect.is_in(&plan)) => Ok(ExitCode::from(EXIT_HAS_EFFECT)),
        _ => Ok(ExitCode::SUCCESS),
    }
}
