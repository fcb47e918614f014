#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| blocktree_fuzz::engines_agree(text, ""));
