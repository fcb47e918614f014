//! Hints that name what the user probably meant.
//!
//! Names are compared by the optimal string alignment distance: the number of letters that must be
//! inserted, deleted, replaced or swapped with a neighbour.

/// The distance takes quadratic time, and nobody mistypes a name of this length.
const LONGEST_NAME: usize = 200;
/// One edit is allowed for each so many letters.
const LETTERS_PER_EDIT: usize = 3;
const MOST_EDITS: usize = 4;

/// The candidate that is a plausible correction of `written`.
pub fn nearest<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let written = written.to_lowercase();
    let length = written.chars().count();
    if length >= LONGEST_NAME {
        return None;
    }
    let allowed = (length / LETTERS_PER_EDIT).clamp(1, MOST_EDITS);
    let mut plausible = Vec::new();
    for candidate in candidates {
        if candidate.chars().count().abs_diff(length) > allowed {
            continue;
        }
        let distance = strsim::osa_distance(&written, &candidate.to_lowercase());
        if distance <= allowed && distance < length {
            plausible.push((distance, candidate));
        }
    }
    let (_, candidate) = plausible.into_iter().min()?;
    Some(candidate)
}

/// The built-in name of which `written` is a slip of the fingers. This is stricter than `nearest`,
/// since short names that differ by a letter, such as `ln` and `len`, mean different things.
pub fn misspelt<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let lower = written.to_lowercase();
    let letters = |name: &str| name.chars().collect::<std::collections::BTreeSet<_>>();
    let is_slip = |candidate: &&str| match lower.len().max(candidate.len()) {
        0..=4 => letters(&lower) == letters(candidate),
        5..=8 => strsim::osa_distance(&lower, &candidate.to_lowercase()) <= 1,
        9..LONGEST_NAME => strsim::osa_distance(&lower, &candidate.to_lowercase()) <= 2,
        _ => false,
    };
    let slips: Vec<_> = candidates.into_iter().filter(is_slip).collect();
    if let Some(same) = slips.iter().find(|slip| **slip == lower) {
        return Some(same);
    }
    nearest(written, slips)
}

/// "did you mean ...?", or else the choices.
pub fn suggest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<_> = candidates.into_iter().collect();
    match nearest(written, candidates.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if candidates.is_empty() => "there is none to choose from".to_owned(),
        None => format!("choose from {}", one_of(candidates)),
    }
}

/// What a hint names after its "did you mean".
pub fn suggested(hint: &str) -> Option<&str> {
    let (_, rest) = hint.split_once("did you mean `")?;
    Some(rest.split_once('`')?.0)
}

/// "`a`, `b` or `c`".
pub fn one_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 20;
    let mut quoted: Vec<_> = names.into_iter().take(MOST + 1).map(|n| format!("`{n}`")).collect();
    if quoted.len() > MOST {
        quoted[MOST] = "others".to_owned();
    }
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}
