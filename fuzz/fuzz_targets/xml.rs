#![no_main]

const MODEL: &str = "
tree: {xml: f}
define:
  L0: {args: [port=0], node: {wait: 0.02}}
  L1: {args: [port=0], node: {set: {port: row}}}
  L2: {node: row % 2}
  L3: {args: [child=1], node: {selector: [child, skip]}}
  L4: {node: {action: {}}}
  L5: {node: false}
  L6: {node: true}
";

libfuzzer_sys::fuzz_target!(|text: &str| blocktree_fuzz::engines_agree(MODEL, text));
