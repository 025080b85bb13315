//! Writes the man pages into the directory that is given.

use clap::CommandFactory;

fn main() -> std::io::Result<()> {
    let directory = std::env::args_os()
        .nth(1)
        .ok_or_else(|| std::io::Error::other("usage: man-pages DIRECTORY"))?;
    std::fs::create_dir_all(&directory)?;
    clap_mangen::generate_to(cpuscope_cli::cli::Cli::command(), directory)
}
