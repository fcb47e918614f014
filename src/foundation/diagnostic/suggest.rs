//! Hints that name what the user probably meant.

/// The candidate that is a plausible correction of `written`.
pub fn nearest<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let written = written.to_lowercase();
    let length = written.chars().count();
    let allowed = (length / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= allowed && length < 200)
        .map(|candidate| (strsim::osa_distance(&written, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed && distance < length)
        .min()
        .map(|(_, candidate)| candidate)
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
        9..200 => strsim::osa_distance(&lower, &candidate.to_lowercase()) <= 2,
        _ => false,
    };
    let slips: Vec<_> = candidates.into_iter().filter(is_slip).collect();
    let same = slips.iter().copied().find(|slip| *slip == lower);
    same.or_else(|| nearest(written, slips))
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
