#![no_main]

const MODEL: &str = "{params: {m: \"matrix('f')\"}, signals: {y: transpose(m)}}";

libfuzzer_sys::fuzz_target!(|text: &str| blocktree_fuzz::runs_or_fails(MODEL, text));
