//! The commands for one running configuration, service instance, Application or WorkflowRun: `status`, `history`, `rollback`, `suspend` and `resume`.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use cluster::json_client::RequestError;
use serde::Serialize;

use super::cluster_flags::ClusterFlags;
use super::flag_values::{SubjectName, namespace, subject_name};
use super::tasks;
use crate::manifests::report::printable;
use crate::operate::actions::{self, Outcome};
use crate::operate::{Kind, Subject, kubevela};

/// How often `status --watch` looks again.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// It waits this many times as long as a look took, so that a large configuration does not keep the cluster busy.
const WATCH_IDLE_FACTOR: u32 = 4;

const WITH_STATUS: &[Kind] = &[Kind::Configuration, Kind::Instance, Kind::Application, Kind::WorkflowRun];
const WITH_HISTORY: &[Kind] = &[Kind::Configuration, Kind::Instance, Kind::Application];
const WITH_SUSPENSION: &[Kind] = &[Kind::Configuration, Kind::Application, Kind::WorkflowRun];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] io::Error),
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Action(#[from] actions::Error),
    #[error("{error}; did you mean serviceinstance/{name}?")]
    NamesInstance { error: Box<Error>, name: String },
    #[error(transparent)]
    KubeVela(#[from] kubevela::Error),
    #[error(transparent)]
    Controller(#[from] controller::Error),
    #[error("several kinds have an object of this name; say {0}")]
    Ambiguous(String),
    #[error("{0} could not be vouched for")]
    NotVouched(usize),
    #[error("{0} could not be prepared")]
    NotPrepared(usize),
}

#[derive(clap::Args)]
pub struct SuspendFlags {
    /// The ApplicationConfiguration, application/NAME or workflowrun/NAME.
    #[arg(value_parser = |text: &str| subject_name(text, WITH_SUSPENSION))]
    name: SubjectName,

    #[command(flatten)]
    place: PlaceFlags,
}

#[derive(clap::Args)]
struct ReleasedFlags {
    /// The ApplicationConfiguration, application/NAME or serviceinstance/NAME.
    #[arg(value_parser = |text: &str| subject_name(text, WITH_HISTORY))]
    name: SubjectName,

    #[command(flatten)]
    place: PlaceFlags,
}

#[derive(clap::Args)]
pub(super) struct PlaceFlags {
    /// Left out, it is that of the kubeconfig's context.
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct HistoryFlags {
    #[command(flatten)]
    subject: ReleasedFlags,

    /// How to print the releases.
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Output,
}

#[derive(clap::Args)]
pub struct StatusFlags {
    /// The ApplicationConfiguration, application/NAME, workflowrun/NAME or serviceinstance/NAME.
    #[arg(value_parser = |text: &str| subject_name(text, WITH_STATUS))]
    name: SubjectName,

    #[command(flatten)]
    place: PlaceFlags,

    /// Print the status again whenever it changes, until interrupted.
    #[arg(long, short)]
    watch: bool,

    /// How to print the status.
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Output,
}

#[derive(clap::Args)]
#[command(after_help = "`history` lists the releases.")]
pub struct RollbackFlags {
    #[command(flatten)]
    subject: ReleasedFlags,

    /// The number of the release or revision. Left out, it is the latest that was Ready and that differs from what is written now.
    #[arg(long, value_name = "NUMBER")]
    to: Option<i64>,
}

#[derive(clap::Args)]
pub struct ResumeFlags {
    #[command(flatten)]
    subject: SuspendFlags,

    /// Approve only the batch of this instance.
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,

    /// Try the release again whose rollout has failed.
    #[arg(long, conflicts_with = "instance")]
    retry: bool,
}

impl PlaceFlags {
    pub(super) async fn connect(&self) -> Result<(kube::Client, String), Error> {
        let client = self.cluster.connect().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
        Ok((client, namespace))
    }

    /// Runs a command on a subject. If it finds no configuration, and there is an instance of that name, its error says so.
    fn run(
        &self,
        named: &SubjectName,
        command: impl AsyncFnOnce(Kind, &Subject) -> Result<(), Error>,
    ) -> Result<(), Error> {
        run(async {
            let (client, namespace) = self.connect().await?;
            let subject = Subject::new(client, namespace, named.name.clone());
            let kind = kind_of(named, &subject).await?;
            let Err(error) = command(kind, &subject).await else { return Ok(()) };
            let cause = match &error {
                Error::Request(cause) => Some(cause),
                Error::Action(error) => error.request_error(),
                _ => None,
            };
            if cause.is_some_and(RequestError::is_not_found)
                && kind == Kind::Configuration
                && named.allowed.contains(&Kind::Instance)
                && subject.instance_status().await.is_ok()
            {
                return Err(Error::NamesInstance { error: error.into(), name: named.name.clone() });
            }
            Err(error)
        })
    }
}

/// Finds the kind of a bare name. That never stands for an instance, which often has the name of its configuration.
pub(super) async fn kind_of(named: &SubjectName, subject: &Subject) -> Result<Kind, Error> {
    if let Some(kind) = named.kind {
        return Ok(kind);
    }
    let candidates = named.allowed.iter().copied().filter(|kind| *kind != Kind::Instance);
    match subject.existing_kinds(candidates).await?.as_slice() {
        // The command itself then says what is missing or forbidden.
        [] => Ok(named.allowed.first().copied().unwrap_or(Kind::Configuration)),
        [only] => Ok(*only),
        several => {
            let names = several.iter().map(|kind| format!("{}/{}", kind.singular(), named.name));
            Err(Error::Ambiguous(Vec::from_iter(names).join(" or ")))
        }
    }
}

impl StatusFlags {
    async fn look(&self, kind: Kind, subject: &Subject) -> Result<String, RequestError> {
        Ok(match kind {
            Kind::Configuration => self.output.format(&subject.tree().await?),
            Kind::Instance => self.output.format(&subject.instance_status().await?),
            Kind::Application | Kind::WorkflowRun => self.output.format(&subject.workflow_status(kind).await?),
        })
    }
}

fn report(kind: Kind, subject: &Subject, Outcome { done, notes, warnings }: Outcome) -> Result<(), Error> {
    for warning in warnings {
        writeln!(io::stderr(), "Warning: {}", printable(&warning))?;
    }
    let name = kind.qualify(subject.name());
    for line in done.iter().map(|done| format!("{name} {done}")).chain(notes) {
        writeln!(io::stdout(), "{}", printable(&line))?;
    }
    Ok(())
}

impl Output {
    fn format(self, shown: &(impl Display + Serialize)) -> String {
        match self {
            Output::Text => shown.to_string(),
            Output::Json => format!("{:#}\n", oam::status::encode(shown)),
        }
    }
}

/// A closed pipe, as `head` leaves one, ends a command without an error.
pub(super) fn run(command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    match tasks::run_to_exit(command) {
        Err(Error::Process(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn status(flags: &StatusFlags) -> Result<(), Error> {
    flags.place.run(&flags.name, async |kind, subject| {
        let mut shown = flags.look(kind, subject).await?;
        write!(io::stdout(), "{shown}")?;
        if !flags.watch {
            return Ok(());
        }
        let mut pause = WATCH_INTERVAL;
        let mut is_failing = false;
        loop {
            tokio::time::sleep(pause).await;
            let started = tokio::time::Instant::now();
            let latest = flags.look(kind, subject).await;
            pause = WATCH_INTERVAL.max(started.elapsed() * WATCH_IDLE_FACTOR);
            let was_failing = std::mem::replace(&mut is_failing, latest.is_err());
            match latest {
                Ok(latest) if latest == shown => {}
                Ok(latest) => {
                    write!(io::stdout(), "\n{latest}")?;
                    shown = latest;
                }
                Err(error) if !error.is_transient() || error.is_not_found() => return Err(error.into()),
                Err(_) if was_failing => {}
                Err(error) => writeln!(io::stderr(), "Warning: {error}; trying again")?,
            }
        }
    })
}

pub fn history(HistoryFlags { subject: flags, output }: &HistoryFlags) -> Result<(), Error> {
    flags.place.run(&flags.name, async |kind, subject| {
        let history = match kind {
            Kind::Configuration => output.format(&subject.history().await?),
            Kind::Instance => output.format(&subject.instance_history().await?),
            Kind::Application | Kind::WorkflowRun => output.format(&subject.application_history().await?),
        };
        Ok(write!(io::stdout(), "{history}")?)
    })
}

pub fn roll_back(RollbackFlags { subject: flags, to }: &RollbackFlags) -> Result<(), Error> {
    flags.place.run(&flags.name, async |kind, subject| report(kind, subject, subject.roll_back(kind, *to).await?))
}

pub fn suspend(flags: &SuspendFlags) -> Result<(), Error> {
    flags.place.run(&flags.name, async |kind, subject| report(kind, subject, subject.suspend_as(kind).await?))
}

pub fn resume(ResumeFlags { subject: flags, instance, retry }: &ResumeFlags) -> Result<(), Error> {
    flags.place.run(&flags.name, async |kind, subject| {
        report(kind, subject, subject.resume_as(kind, instance.as_deref(), *retry).await?)
    })
}
