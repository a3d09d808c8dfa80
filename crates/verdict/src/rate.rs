//! Rates, and how far they can be trusted.

/// The 95% Wilson interval for the rate of something that happened in `hits` of `runs`.
pub fn rate_interval(hits: u64, runs: u64) -> Option<(f64, f64)> {
    const Z: f64 = 1.96;
    if runs == 0 || hits > runs {
        return None;
    }
    let (hits, runs) = (hits as f64, runs as f64);
    let centre = hits + Z * Z / 2.0;
    let spread = Z * (hits * (runs - hits) / runs + Z * Z / 4.0).sqrt();
    let bound = |value: f64| (value / (runs + Z * Z)).clamp(0.0, 1.0);
    Some((bound(centre - spread), bound(centre + spread)))
}
