//! Running as the kubectl plugin `kubectl oam`, and taking kubectl's flags where kubectl takes them.

use std::ffi::OsString;
use std::path::Path;

const PLUGIN_FILE: &str = "kubectl-oam";
const CLUSTER_FLAGS: [&str; 4] = ["--kubeconfig", "--context", "--namespace", "-n"];

/// Returns the name by which help and errors call the program, if it has been started as the plugin.
pub fn name(arguments: &[OsString]) -> Option<&'static str> {
    (Path::new(arguments.first()?).file_stem()? == PLUGIN_FILE).then_some("kubectl oam")
}

/// Returns how many arguments a flag that chooses the cluster takes up, or `None` for any other argument.
fn width(argument: &OsString) -> Option<usize> {
    let argument = argument.to_str()?;
    let has_value =
        |flag: &&str| argument.strip_prefix(*flag).is_some_and(|rest| rest.starts_with('=') || *flag == "-n");
    if CLUSTER_FLAGS.contains(&argument) { Some(2) } else { CLUSTER_FLAGS.iter().any(has_value).then_some(1) }
}

/// Puts the subcommand in front of the flags that choose the cluster, so that `kubectl oam -n shop status web` works.
pub fn move_subcommand_first(arguments: &mut [OsString]) {
    let mut position = 1;
    while let Some(width) = arguments.get(position).and_then(width) {
        position += width;
    }
    if let Some(flags_and_subcommand) = arguments.get_mut(1..=position) {
        flags_and_subcommand.rotate_right(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_may_come_before_the_subcommand() {
        for (given, expected) in [
            ("oam -n a --context=b status web -w", "oam status -n a --context=b web -w"),
            ("oam -na history web", "oam history -na web"),
            ("oam status -n a web", "oam status -n a web"),
            ("oam --help", "oam --help"),
            ("oam -n", "oam -n"),
            ("oam", "oam"),
        ] {
            let mut arguments = Vec::from_iter(given.split(' ').map(OsString::from));
            move_subcommand_first(&mut arguments);
            assert_eq!(arguments, Vec::from_iter(expected.split(' ')));
        }
    }
}
