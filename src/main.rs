//! The `oam-apiserver` program.

fn main() -> std::process::ExitCode {
    oam_apiserver::run()
}
