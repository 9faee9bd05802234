//! The base score of a CVSS 3 vector, by the formula of the 3.1 specification.

/// None for anything else, such as a vector of version 4.
pub(super) fn base_score(vector: &str) -> Option<f64> {
    let metrics = vector.strip_prefix("CVSS:3.")?;
    let letter = |name: &str| {
        metrics.split('/').find_map(|it| it.strip_prefix(name)?.strip_prefix(':')?.chars().next())
    };
    let weight =
        |name, letters: &str, weights: &[f64]| weights.get(letters.find(letter(name)?)?).copied();
    let is_changed = letter("S")? == 'C';
    let privileges = if is_changed { [0.85, 0.68, 0.5] } else { [0.85, 0.62, 0.27] };
    let exploitability = 8.22
        * weight("AV", "NALP", &[0.85, 0.62, 0.55, 0.2])?
        * weight("AC", "LH", &[0.77, 0.44])?
        * weight("PR", "NLH", &privileges)?
        * weight("UI", "NR", &[0.85, 0.62])?;
    let spared = |name| Some(1.0 - weight(name, "HLN", &[0.56, 0.22, 0.0])?);
    let harm = 1.0 - spared("C")? * spared("I")? * spared("A")?;
    let (impact, factor) = match is_changed {
        true => (7.52 * (harm - 0.029) - 3.25 * (harm - 0.02).powi(15), 1.08),
        false => (6.42 * harm, 1.0),
    };
    let score = if impact > 0.0 { (factor * (impact + exploitability)).min(10.0) } else { 0.0 };
    Some(((score * 100_000.0).round() / 10_000.0).ceil() / 10.0)
}
