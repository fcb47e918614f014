fn main() -> std::process::ExitCode {
    blocktree::cli::main()
}
