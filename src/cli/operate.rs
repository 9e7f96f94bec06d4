//! The commands for one running configuration or service instance: `status`, `history`, `rollback`, `suspend` and `resume`.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use cluster::json_client::RequestError;
use controller::rollback;
use serde::Serialize;

use super::cluster_flags::ClusterFlags;
use super::flag_values::{SubjectName, configuration_name, namespace, subject_name};
use super::tasks;
use crate::manifests::report::printable;
use crate::operate::Subject;
use crate::operate::suspension::Resumed;

/// How often `status --watch` looks again.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// It waits this many times as long as a look took, so that a large configuration does not keep the cluster busy.
const WATCH_IDLE_FACTOR: u32 = 4;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] io::Error),
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Rollback(#[from] rollback::Error),
    #[error("{0} is not suspended, and has no batch that waits; `status {0}` shows what it is doing")]
    NothingWaits(String),
    #[error("{0} has no release that was rolled back")]
    NothingToRetry(String),
    #[error("the instance {0} has no batch that waits")]
    InstanceDoesNotWait(String),
    #[error("{error}; did you mean serviceinstance/{name}?")]
    NamesInstance { error: Box<Error>, name: String },
}

#[derive(clap::Args)]
pub struct SubjectFlags {
    /// The ApplicationConfiguration.
    #[arg(value_parser = configuration_name)]
    name: String,

    #[command(flatten)]
    place: PlaceFlags,
}

#[derive(clap::Args)]
struct AnySubjectFlags {
    /// The ApplicationConfiguration, or serviceinstance/NAME.
    #[arg(value_parser = subject_name)]
    name: SubjectName,

    #[command(flatten)]
    place: PlaceFlags,
}

#[derive(clap::Args)]
struct PlaceFlags {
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
    subject: AnySubjectFlags,

    /// How to print the releases.
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Output,
}

#[derive(clap::Args)]
pub struct StatusFlags {
    #[command(flatten)]
    subject: AnySubjectFlags,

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
    subject: AnySubjectFlags,

    /// The number of the release. Left out, it is the latest that was Ready and that differs from what is written now.
    #[arg(long, value_name = "NUMBER")]
    to: Option<i64>,
}

#[derive(clap::Args)]
pub struct ResumeFlags {
    #[command(flatten)]
    subject: SubjectFlags,

    /// Approve only the batch of this instance.
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,

    /// Try the release again whose rollout has failed.
    #[arg(long, conflicts_with = "instance")]
    retry: bool,
}

impl PlaceFlags {
    async fn connect(&self) -> Result<(kube::Client, String), Error> {
        let client = self.cluster.connect().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
        Ok((client, namespace))
    }

    async fn open(&self, name: &str) -> Result<Subject, Error> {
        let (client, namespace) = self.connect().await?;
        Ok(Subject::new(client, namespace, name.to_owned()))
    }
}

impl AnySubjectFlags {
    async fn open(&self) -> Result<Subject, Error> {
        let (SubjectName::Configuration(name) | SubjectName::Instance(name)) = &self.name;
        self.place.open(name).await
    }

    /// Runs a command. If it finds no configuration, and there is an instance of that name, its error says so.
    fn run(&self, command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
        run(async {
            let Err(error) = command.await else { return Ok(()) };
            if let Error::Request(cause) | Error::Rollback(rollback::Error::Cluster(cause)) = &error
                && cause.is_not_found()
                && let SubjectName::Configuration(name) = &self.name
                && let Ok(subject) = self.open().await
                && subject.instance_status().await.is_ok()
            {
                return Err(Error::NamesInstance { error: error.into(), name: name.clone() });
            }
            Err(error)
        })
    }
}

impl StatusFlags {
    async fn look(&self, subject: &Subject) -> Result<String, RequestError> {
        Ok(match self.subject.name {
            SubjectName::Configuration(_) => self.output.format(&subject.tree().await?),
            SubjectName::Instance(_) => self.output.format(&subject.instance_status().await?),
        })
    }
}

impl SubjectFlags {
    async fn open(&self) -> Result<Subject, Error> {
        self.place.open(&self.name).await
    }

    fn report(&self, outcome: impl Display) -> io::Result<()> {
        writeln!(io::stdout(), "applicationconfiguration.core.oam.dev/{} {outcome}", self.name)
    }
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
fn run(command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    match tasks::run_to_exit(command) {
        Err(Error::Process(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn status(flags: &StatusFlags) -> Result<(), Error> {
    flags.subject.run(async {
        let subject = flags.subject.open().await?;
        let mut shown = flags.look(&subject).await?;
        write!(io::stdout(), "{shown}")?;
        if !flags.watch {
            return Ok(());
        }
        let mut pause = WATCH_INTERVAL;
        let mut is_failing = false;
        loop {
            tokio::time::sleep(pause).await;
            let started = tokio::time::Instant::now();
            let latest = flags.look(&subject).await;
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

pub fn history(flags: &HistoryFlags) -> Result<(), Error> {
    flags.subject.run(async {
        let subject = flags.subject.open().await?;
        let history = match flags.subject.name {
            SubjectName::Configuration(_) => flags.output.format(&subject.history().await?),
            SubjectName::Instance(_) => flags.output.format(&subject.instance_history().await?),
        };
        Ok(write!(io::stdout(), "{history}")?)
    })
}

pub fn roll_back(flags: &RollbackFlags) -> Result<(), Error> {
    flags.subject.run(async {
        let (client, namespace) = flags.subject.place.connect().await?;
        let (resource, name, outcome) = match &flags.subject.name {
            SubjectName::Configuration(name) => (
                "applicationconfiguration.core.oam.dev",
                name,
                rollback::roll_back(&client, &namespace, name, flags.to).await?,
            ),
            SubjectName::Instance(name) => (
                "serviceinstance.packages.oam.dev",
                name,
                rollback::roll_back_instance(&client, &namespace, name, flags.to).await?,
            ),
        };
        for warning in &outcome.warnings {
            writeln!(io::stderr(), "Warning: {warning}")?;
        }
        writeln!(io::stdout(), "{resource}/{name} rolled back to release {}", outcome.release)?;
        for revision in outcome.pinned {
            writeln!(
                io::stdout(),
                "{revision} is pinned by revisionName, so changes to its component do not reach it"
            )?;
        }
        Ok(())
    })
}

pub fn suspend(flags: &SubjectFlags) -> Result<(), Error> {
    run(async {
        flags.open().await?.suspend().await?;
        Ok(flags.report("suspended")?)
    })
}

pub fn resume(ResumeFlags { subject, instance, retry }: &ResumeFlags) -> Result<(), Error> {
    run(async {
        if *retry {
            let failed =
                subject.open().await?.retry().await?.ok_or_else(|| Error::NothingToRetry(subject.name.clone()))?;
            return Ok(subject.report(format_args!("will try release {failed} again"))?);
        }
        match (subject.open().await?.resume(instance.as_deref()).await?, instance) {
            (Resumed::Suspension, _) => subject.report("resumed")?,
            (Resumed::Batches(rollouts), _) => {
                for rollout in rollouts {
                    let instance = printable(&rollout.instance_name);
                    subject.report(format_args!(
                        "approved batch {} of {} of {instance}",
                        rollout.batch, rollout.batches
                    ))?;
                }
            }
            (Resumed::Nothing, Some(instance)) => return Err(Error::InstanceDoesNotWait(instance.clone())),
            (Resumed::Nothing, None) => return Err(Error::NothingWaits(subject.name.clone())),
        }
        Ok(())
    })
}
