fn main() -> std::process::ExitCode {
    blocktree::cli::main(std::env::args_os()).into()
}
