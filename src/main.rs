//! The `oam-apiserver` program.

// A write makes and frees thousands of small values, which costs glibc's allocator a tenth of the request.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    oam_apiserver::run()
}
