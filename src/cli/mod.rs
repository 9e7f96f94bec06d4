//! The command line: flags and wiring for each subcommand.

mod backup;
mod bundled_etcd;
mod cluster_flags;
mod completions;
mod console;
mod controller;
mod crds;
mod flag_values;
mod hand_back;
mod helm_flags;
mod memory;
mod migrate;
mod operate;
mod package;
mod plan;
mod platform_flags;
mod plugin;
mod schema;
mod serve;
mod serve_flags;
mod storage_flags;
mod tasks;
mod validate;
mod vouch;

use std::error::Error;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// A Kubernetes aggregated API server for the Open Application Model.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the oam.dev API groups, behind a cluster or standalone.
    Serve(Box<serve_flags::ServeFlags>),
    /// Make applications run: render configurations, apply their objects and report on them.
    Controller(controller::ControllerFlags),
    /// Serve the web console, for yourself on loopback or for a team.
    Console(console::ConsoleFlags),
    /// Show why an ApplicationConfiguration, a ServiceInstance, an Application or a WorkflowRun is or is not Ready.
    Status(operate::StatusFlags),
    /// List the releases of an ApplicationConfiguration or a ServiceInstance, or the revisions of an Application.
    History(operate::HistoryFlags),
    /// Return an ApplicationConfiguration, a ServiceInstance or an Application to an earlier release or revision.
    Rollback(operate::RollbackFlags),
    /// Hold all changes and repairs of an ApplicationConfiguration, or the workflow of an Application or a WorkflowRun.
    Suspend(operate::SuspendFlags),
    /// End a suspension, or approve the batches or the workflow steps that wait.
    Resume(operate::ResumeFlags),
    /// Become the recorded writer of Applications and WorkflowRuns that have none, so that they run with your rights.
    Vouch(vouch::VouchFlags),
    /// Prepare Applications for KubeVela's controller, so that it runs no finished workflow again.
    HandBack(hand_back::HandBackFlags),
    /// Print the objects that the controller would apply for some manifests, without a cluster.
    Render(validate::RenderFlags),
    /// Give the server's verdict on manifests, without a cluster.
    Validate(validate::ValidateFlags),
    /// Show what applying some manifests would create, change, restart and delete in a cluster.
    Plan(plan::PlanFlags),
    /// Make and check service packages, which hold a Helm chart or an operator.
    #[command(subcommand)]
    Package(package::Command),
    /// Print CustomResourceDefinitions for the same kinds, as far as a CRD can express them.
    Crds(crds::CrdsFlags),
    /// Print a JSON Schema for editors, which knows the installed traits and their properties.
    Schema(schema::SchemaFlags),
    /// Write every stored object, as of one moment, to a backup file.
    Export(backup::ExportFlags),
    /// Put the objects of a backup file into etcd or an embedded store.
    Import(backup::ImportFlags),
    /// Take over the OAM objects that a cluster has in CRDs, or give them back.
    Migrate(Box<migrate::MigrateFlags>),
    /// Look after the TLS of the bundled etcd. The manifests in deploy/ run this.
    #[command(subcommand)]
    BundledEtcd(bundled_etcd::Task),
    /// Print a script that completes this command's subcommands and flags in a shell.
    Completions(completions::CompletionsFlags),
}

fn parse_arguments() -> Arguments {
    let mut arguments = Vec::from_iter(std::env::args_os());
    plugin::move_subcommand_first(&mut arguments);
    let mut command = Arguments::command();
    if let Some(name) = plugin::name(&arguments) {
        command = command.bin_name(name);
    }
    Arguments::from_arg_matches(&command.get_matches_from(arguments)).unwrap_or_else(|error| error.exit())
}

/// Runs the `oam-apiserver` command with this process's arguments.
pub fn run() -> ExitCode {
    match parse_arguments().command {
        Command::Serve(flags) => exit_code(serve::run(*flags)),
        Command::Validate(flags) => validate::run(&flags),
        Command::Controller(flags) => exit_code(controller::run(flags)),
        Command::Console(flags) => exit_code(console::run(&flags)),
        Command::Status(flags) => exit_code(operate::status(&flags)),
        Command::History(flags) => exit_code(operate::history(&flags)),
        Command::Rollback(flags) => exit_code(operate::roll_back(&flags)),
        Command::Suspend(flags) => exit_code(operate::suspend(&flags)),
        Command::Resume(flags) => exit_code(operate::resume(&flags)),
        Command::Vouch(flags) => exit_code(vouch::vouch(&flags)),
        Command::HandBack(flags) => exit_code(hand_back::hand_back(&flags)),
        Command::Render(flags) => validate::render(&flags),
        Command::Plan(flags) => plan::run(&flags),
        Command::Package(command) => package::run(&command),
        Command::Crds(flags) => exit_code(crds::run(&flags)),
        Command::Schema(flags) => exit_code(schema::run(&flags)),
        Command::Export(flags) => exit_code(backup::export(&flags)),
        Command::Import(flags) => exit_code(backup::import(&flags)),
        Command::Migrate(flags) => exit_code(migrate::run(*flags)),
        Command::BundledEtcd(task) => exit_code(bundled_etcd::run(task)),
        Command::Completions(flags) => exit_code(completions::run(&flags)),
    }
}

/// Prints a command's error as one line for the operator, and returns the exit code.
fn exit_code(result: Result<(), impl Error>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
