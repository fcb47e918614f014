//! Seeded damage to the project's own files, which must still get answers.

use super::super::{Draft, exercise};
use super::own_files;
use super::random::{Dice, respelt, rounds};

#[test]
fn a_garbled_file_gets_answers_and_sound_edits() {
    const MARKS: [&str; 16] =
        ["", "", "", "(", "]", "{", ", ", ": ", "\n", "- ", "'", "\"", "é", " #", "&a ", "? "];
    const LONGEST: usize = 900;
    let files = [own_files("yaml"), own_files("xml")].concat();
    for file in files.iter().step_by(8) {
        let Some(saved) = Draft::read(file).ok().filter(|saved| saved.text().len() < LONGEST)
        else {
            continue;
        };
        for round in 0..rounds() {
            let mut dice = Dice::new(file, round);
            let mut text = respelt(saved.text(), &mut dice);
            for mark in [dice.pick(&MARKS).unwrap(), dice.pick(&MARKS).unwrap(), "|"] {
                let start = text.floor_char_boundary(dice.below(text.len() + 1));
                let length = if mark == "|" { 0 } else { dice.below(3) };
                text.replace_range(start..text.floor_char_boundary(start + length), mark);
            }
            assert!(std::panic::catch_unwind(|| exercise(&text)).is_ok(), "{text}");
        }
    }
}
