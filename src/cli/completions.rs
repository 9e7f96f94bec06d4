//! `completions`: a completion script for a shell.

use std::io::{self, Write};
use std::string::FromUtf8Error;

use clap::CommandFactory;
use clap_complete::Shell;
use machinery::program;

use super::Arguments;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    NotText(#[from] FromUtf8Error),
    #[error(transparent)]
    Write(#[from] io::Error),
}

#[derive(clap::Args)]
#[command(after_help = "To load the completions into bash: source <(oam-apiserver completions bash)")]
pub struct CompletionsFlags {
    /// The shell to print the script for.
    shell: Shell,
}

pub fn run(flags: &CompletionsFlags) -> Result<(), Error> {
    // The generator panics if a write fails, as on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut Arguments::command(), program::NAME, &mut script);
    // For bash, the generator spells a hyphen in the program's name in two ways, and so completes no flags.
    let script = String::from_utf8(script)?.replace("oam__subcmd__apiserver", "oam__apiserver");
    io::stdout().write_all(script.as_bytes())?;
    Ok(())
}
