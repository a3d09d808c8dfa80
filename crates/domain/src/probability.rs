//! Probabilities, as they are stored and shown.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A probability, to the nearest percent. JSON has it as a number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Probability(u8);

impl Probability {
    pub const ZERO: Self = Self(0);

    pub fn percent(self) -> u8 {
        self.0
    }
}

impl From<f64> for Probability {
    fn from(share: f64) -> Self {
        Self((100.0 * share.clamp(0.0, 1.0)).round() as u8)
    }
}

impl From<Probability> for f64 {
    fn from(probability: Probability) -> Self {
        Self::from(probability.0) / 100.0
    }
}

/// Rounding must not make a probability read as a certainty.
impl fmt::Display for Probability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => f.pad("under 1%"),
            100 => f.pad("over 99%"),
            percent => f.pad(&format!("{percent}%")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probability_never_reads_as_a_certainty() {
        let shown = [0.004, 0.006, 0.5, 0.996].map(|share| Probability::from(share).to_string());
        assert_eq!(shown, ["under 1%", "1%", "50%", "over 99%"]);
    }
}
