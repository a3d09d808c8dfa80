//! How episodes become incidents, and how those stand.

use crate::sketch::*;

/// The label, state, culprit and number of streaks of each incident.
fn outline_all(sketch: &Sketch) -> String {
    let incidents = sketch.incidents().into_iter().map(|judged| {
        let (incident, streaks) = (judged.incident, judged.streaks.len());
        let culprit = incident.culprit.map_or("-".into(), |it| it.to_string());
        format!(
            "{} {} {culprit} {streaks}",
            incident.verdict.label, incident.state
        )
    });
    Vec::from_iter(incidents).join(", ")
}

#[test]
#[rustfmt::skip]
fn an_incident_runs_from_the_first_failure_to_the_last_recovery() {
    for (sketch, expected) in [
        (lab(&[".FF", ".FF"]), "real open #1 2"),
        (lab(&[".FF.", ".FF"]).reverts(3, 1), "real catching_up #1 2"),
        (lab(&[".FF.", ".FF."]).reverts(3, 1), "real over #1 2"),
        (mail(&[".FF", ".FF"]), "real unobserved #1 2"),
        (lab(&[".F.F."]), "flaky over - 1, flaky over - 1"),
        // A builder that is late to notice joins the incident.
        (lab(&[".FFFFF", "....FF"]), "real open #1 2"),
    ] {
        assert_eq!(outline_all(&sketch), expected);
    }
}
