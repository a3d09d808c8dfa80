//! How episodes become incidents, and how those stand.

use crate::sketch::*;

/// The label, state, culprit and number of streaks of each incident.
fn outline_all(sketch: &Sketch) -> String {
    let incidents = sketch.judged().incidents.into_iter().map(|judged| {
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
        (mail(&[".FF"; 4]), "real unobserved #1 4"),
        (lab(&[".F.F."]), "flaky over - 1, flaky over - 1"),
        // One lucky pass is no fix and makes no new culprit. Two passes are an end.
        (lab(&[".FFFFF.FFF"]), "real open #1 1"),
        (lab(&[".FFFFF..FFFFF"]), "real over #1 1, real open #8 1"),
        // A pass on older code ends nothing.
        (lab(&["..FF"]).changes(2, TEST).then_builds(0, 1, '.').then_builds(0, 4, 'F'), "real open #2 1"),
        // Each branch has its own streaks.
        (lab(&[".FFFF..."]).release_from(5), "real open #1 1"),
        // A pull request's builds make no incident, and end none.
        (lab(&[".."]).then_proposes(0, 50, 1, 'F'), ""),
        (lab(&[".FFFF"]).then_proposes(0, 50, 0, '.'), "real open #1 1"),
        // A builder that is late to notice joins the incident.
        (mail(&[".F", ".F", ".F", ".F", "...F"]), "real unobserved #1 5"),
        (lab(&[".FFFFF", "....FF"]), "real open #1 2"),
    ] {
        assert_eq!(outline_all(&sketch), expected);
    }
}
