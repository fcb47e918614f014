#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| blocktree::exercise(text));
