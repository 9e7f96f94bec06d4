//! `package install` and `package uninstall`.

use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use machinery::duration;
use packages::Version;

use super::Error;
use crate::cli::cluster_flags::ClusterFlags;
use crate::cli::flag_values::{label, namespace};
use crate::manifests::report::printable;
use crate::operate::Subject;
use crate::package_install::{self, Api, Choices, Consent, Options, Outcome, Source, instance_owner};

/// The arguments that make sense only for a package, and not for one instance.
const PACKAGE_FLAGS: [&str; 6] =
    ["name", "version", "operator_namespace", "watch_namespace", "watch_all_namespaces", "ignore_requirements"];

#[derive(Args)]
pub struct InstallFlags {
    /// The name of a published package.
    #[arg(value_parser = label, required_unless_present = "instance")]
    name: Option<String>,
    /// Install the cluster-scoped objects that a chart has made for this ServiceInstance, which is in --namespace.
    #[arg(long, value_name = "NAME", value_parser = label, conflicts_with_all = PACKAGE_FLAGS)]
    instance: Option<String>,
    /// The version to install, or to upgrade to. Left out, it is the latest that is published.
    #[arg(long)]
    version: Option<Version>,
    /// The namespace in which the package is published.
    #[arg(long, short, value_parser = namespace, default_value = oam::built_in::NAMESPACE)]
    namespace: String,
    /// The namespace in which the operator runs. Left out, it stays where it is, or gets a new one.
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    operator_namespace: Option<String>,
    /// The namespaces that the operator watches. Left out, they stay as they are, or it watches all.
    #[arg(long, value_name = "NAME,...", value_parser = namespace, value_delimiter = ',')]
    watch_namespace: Option<Vec<String>>,
    /// Let an operator that watches some namespaces watch all.
    #[arg(long, conflicts_with = "watch_namespace")]
    watch_all_namespaces: bool,
    /// Overwrite objects that exist already, and that this package did not install.
    #[arg(long)]
    take_over: bool,
    /// Install the operator even if the packages and kinds that it requires are not found.
    #[arg(long)]
    ignore_requirements: bool,
    /// Allow webhooks that intercept all API groups, the configuration of admission, or service packages. With
    /// --instance, also allow APIServices, admission policies, conversion webhooks and any webhook that fails closed.
    #[arg(long)]
    allow_broad_webhooks: bool,
    /// How long to wait for each CRD, and for an operator whose webhooks could block other kinds.
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, default_value = "5m")]
    timeout: Duration,
    #[command(flatten)]
    consent: ConsentFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Args)]
pub struct UninstallFlags {
    /// The name of an installed package.
    #[arg(value_parser = label, required_unless_present = "instance")]
    name: Option<String>,
    /// Remove the cluster-scoped objects that were installed for this ServiceInstance, which may be gone.
    #[arg(long, value_name = "NAME", value_parser = label, conflicts_with = "name", requires = "namespace")]
    instance: Option<String>,
    /// The namespace of --instance. A package is installed once in a cluster, wherever it was published.
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    consent: ConsentFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Args)]
struct ConsentFlags {
    /// Make the changes without asking.
    #[arg(long, short)]
    yes: bool,
    /// Show the changes, and make none.
    #[arg(long)]
    dry_run: bool,
}

impl ConsentFlags {
    fn consent(&self) -> Consent {
        match (self.dry_run, self.yes) {
            (true, _) => Consent::DryRun,
            (false, true) => Consent::Given,
            (false, false) => Consent::Ask,
        }
    }
}

/// Returns whether the package is installed, or could be in a dry run.
#[tokio::main]
pub async fn install(flags: &InstallFlags) -> Result<bool, Error> {
    let client = flags.cluster.connect().await?;
    let api = Api::new(client.clone(), flags.timeout);
    let name = flags.name.as_deref().unwrap_or_default();
    let source = Source { namespace: &flags.namespace, name, version: flags.version.as_ref() };
    let choices = Choices {
        namespace: flags.operator_namespace.clone(),
        watched: flags.watch_all_namespaces.then(Vec::new).or_else(|| flags.watch_namespace.clone()),
        ignore_requirements: flags.ignore_requirements,
    };
    let options = Options {
        consent: flags.consent.consent(),
        take_over: flags.take_over,
        allow_broad_webhooks: flags.allow_broad_webhooks,
    };
    if let Some(instance) = &flags.instance {
        return install_for_instance(&api, client, &flags.namespace, instance, options).await;
    }
    let result = package_install::install(&api, &source, &choices, options).await;
    report(result.map(|(version, outcome)| (format!("{name} {version}"), outcome)), "installed")
}

async fn install_for_instance(
    api: &Api,
    client: kube::Client,
    namespace: &str,
    name: &str,
    options: Options,
) -> Result<bool, Error> {
    let subject = Subject::new(client, namespace.to_owned(), name.to_owned());
    let Some(rendered) = subject.cluster_objects().await? else {
        eprintln!(
            "not installed: the controller has not rendered the latest change; see `status serviceinstance/{name}`"
        );
        return Ok(false);
    };
    let result = package_install::install_instance(api, namespace, name, &rendered.objects, options).await;
    if matches!(result, Ok(Outcome::Done | Outcome::Unchanged)) && !matches!(options.consent, Consent::DryRun) {
        subject.confirm_installed(&rendered).await?;
    }
    report(result.map(|outcome| (format!("the cluster-scoped part of {name}"), outcome)), "installed")
}

/// Returns whether the package is uninstalled, or could be in a dry run.
#[tokio::main]
pub async fn uninstall(flags: &UninstallFlags) -> Result<bool, Error> {
    // Uninstalling waits for nothing.
    let client = flags.cluster.connect().await?;
    let api = Api::new(client.clone(), Duration::ZERO);
    let instance = flags.instance.as_ref().zip(flags.namespace.as_ref());
    let owner = match instance {
        Some((name, namespace)) => instance_owner(namespace, name),
        None => flags.name.clone().unwrap_or_default(),
    };
    let result = package_install::uninstall(&api, &owner, flags.consent.consent()).await;
    if let Some((name, namespace)) = instance.filter(|_| matches!(result, Ok(Outcome::Done))) {
        Subject::new(client, namespace.clone(), name.clone()).confirm_uninstalled().await?;
    }
    report(result.map(|outcome| (owner.clone(), outcome)), "uninstalled")
}

/// Prints how a command has ended for its subject. `done` is the word for its success.
fn report(result: Result<(String, Outcome), package_install::Error>, done: &str) -> Result<bool, Error> {
    let reasons = match result {
        Ok((subject, Outcome::Done)) => return succeed(format_args!("{subject} {done}")),
        Ok((subject, Outcome::Unchanged)) => return succeed(format_args!("{subject} unchanged")),
        Ok((subject, Outcome::Shown)) => return succeed(format_args!("{subject} can be {done} (dry run)")),
        Ok((_, Outcome::Declined)) => vec!["nothing was changed".to_owned()],
        Ok((_, Outcome::NotAsked)) => {
            vec!["nothing was changed, because there is no terminal to ask on; pass --yes".to_owned()]
        }
        Err(package_install::Error::Refused(refusals)) => refusals.iter().map(ToString::to_string).collect(),
        Err(error) => return Err(error.into()),
    };
    for reason in reasons {
        eprintln!("not {done}: {}", printable(&reason));
    }
    Ok(false)
}

fn succeed(message: std::fmt::Arguments<'_>) -> Result<bool, Error> {
    writeln!(io::stdout(), "{message}")?;
    Ok(true)
}
