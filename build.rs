//! Embeds the console's pages if `console/dist` has them. `make build` builds them there.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const PAGES: &str = "console/dist";

/// Adds an entry with the name and the content of each file below `folder`.
fn add_entries(folder: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            add_entries(&entry.path(), &format!("{name}/"), entries)?;
        } else {
            let path = format!("/{PAGES}/{name}");
            entries.push(format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?})))"));
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut entries = Vec::new();
    // Cargo compiles the crate at every build if a path that is named here is missing. So the folder is named only once
    // it exists, and the Makefile touches this file when it has built the pages.
    println!("cargo::rerun-if-changed=build.rs");
    if Path::new(PAGES).is_dir() {
        println!("cargo::rerun-if-changed={PAGES}");
        add_entries(Path::new(PAGES), "", &mut entries)?;
    }
    entries.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?);
    fs::write(out.join("pages.rs"), format!("&[{}]", entries.join(",\n")))
}
