//! The command line: flags and wiring for each subcommand.

mod serve;
mod serve_flags;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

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
    Serve(serve_flags::ServeFlags),
}

/// Runs the `oam-apiserver` command with this process's arguments.
pub fn run() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Serve(flags) => {
            start_logging();
            serve::run(flags)
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn start_logging() {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    // At its finer levels the Kubernetes client logs the bodies of reviews, which hold tokens.
    let filter = "kube_client=error".parse().into_iter().fold(filter, EnvFilter::add_directive);
    let json = tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false).with_target(false);
    json.with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false).init();
}
