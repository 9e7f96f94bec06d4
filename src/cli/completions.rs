//! `completions`: a completion script for a shell.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use machinery::program;

use super::{Arguments, Failure};

#[derive(clap::Args)]
#[command(after_help = "To load the completions into bash: source <(oam-apiserver completions bash)")]
pub struct CompletionsFlags {
    /// The shell to print the script for.
    shell: Shell,
}

pub fn run(flags: &CompletionsFlags) -> Result<(), Failure> {
    // The generator panics if a write fails, as on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut Arguments::command(), program::NAME, &mut script);
    io::stdout().write_all(&script)?;
    Ok(())
}
