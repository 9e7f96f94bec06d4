//! The `oam-apiserver` program.

fn main() {}
