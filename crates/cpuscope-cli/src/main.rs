fn main() -> std::process::ExitCode {
    cpuscope_cli::cli::main()
}
