//! What changed besides the code, between an episode's last good build and its first bad build.

use std::cell::LazyCell;

use botwatch_domain::{BuildNumber, Label};
use serde::{Deserialize, Serialize};

use crate::episode::Episode;
use crate::history::{Build, History};
use crate::inquiry::{Inquiry, Versions};
use crate::model::stated;
use crate::paths::pins_versions;
use crate::streak::Streak;
use crate::verdict::Reason;

/// An incident keeps this many of the versions that differ, and a reason names this many.
const KEPT: usize = 50;
const TOLD: usize = 3;

/// How two builds of one builder differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Differences {
    pub builder: String,
    pub good: BuildNumber,
    pub bad: BuildNumber,
    /// The good build's worker and the bad build's, if they differ.
    pub workers: Option<(String, String)>,
    /// The first of `version_count`. Those that are evidence come first.
    pub versions: Vec<NewVersion>,
    pub version_count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewVersion {
    pub name: String,
    pub good: String,
    pub bad: String,
    pub origin: VersionOrigin,
}

/// Why a version differs. Only `outside` is evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum VersionOrigin {
    /// No commit explains it.
    Outside,
    /// A suspect changes a file that sets versions.
    Suspect,
    /// The bad build is of another worker, and has the version of the build before the good build.
    Worker,
    /// It changed in the build before too, as the project's own version does.
    EveryBuild,
    /// The build before has not been read yet.
    Unchecked,
}

/// The two builds that are compared. They are of the builder that reported first, so later builders change nothing.
pub struct Surroundings<'e, 'a> {
    history: &'e History,
    streak: &'e Streak<'a>,
    good: &'a Build,
    /// Those that are evidence come first.
    changed: Vec<(VersionOrigin, &'e str, &'e str, &'e str)>,
    /// Some other version had changed in the build before, so versions change often here.
    is_restless: bool,
}

/// Whether it is worth asking what else changed. Flakes and full disks come and go with nothing changed.
pub fn needs_explaining(episode: &Episode, label: Label) -> bool {
    label != Label::Flaky && !(label == Label::Infra && episode.symptom.is_machine_trouble())
}

/// The names that both builds print with different versions. An incremental build prints few, so a name that only
/// one build prints says nothing.
fn differing<'v>(a: &'v Versions, b: &'v Versions) -> impl Iterator<Item = [&'v str; 3]> {
    a.iter().filter_map(|(name, old)| {
        let new = b.get(name).filter(|&new| new != old)?;
        Some([&**name, old, new])
    })
}

impl<'e, 'a> Surroundings<'e, 'a> {
    /// `None` if no good build is known before the episode.
    pub fn of(history: &'e History, episode: &'e Episode<'a>) -> Option<Self> {
        let streak = episode.streaks.iter().min_by_key(|it| it.first.finished)?;
        let good = streak.good_before?;
        let readings = &history.readings;
        let mut found = Self {
            history,
            streak,
            good,
            changed: Vec::new(),
            is_restless: false,
        };
        let read = |build| readings.versions.get(build);
        let Some((old, new)) = read(&good.id).zip(read(&streak.first.id)) else {
            return Some(found);
        };
        // A batch may have thousands of suspects, and versions seldom differ.
        let is_pinned_anew = LazyCell::new(|| {
            let mut suspects = streak.suspects().iter().map(|&it| &history.changes[it]);
            suspects.any(|it| it.files.iter().any(|file| pins_versions(file)))
        });
        let earlier = readings.build_before.get(&good.id).map(read);
        for [name, good, bad] in differing(old, new) {
            let origin = match earlier.flatten().and_then(|it| it.get(name)) {
                Some(then) if then == bad && found.workers().is_some() => VersionOrigin::Worker,
                Some(then) if then != good => VersionOrigin::EveryBuild,
                _ if *is_pinned_anew => VersionOrigin::Suspect,
                _ if earlier == Some(None) => VersionOrigin::Unchecked,
                _ => VersionOrigin::Outside,
            };
            found.changed.push((origin, name, good, bad));
        }
        found.changed.sort_unstable();
        found.is_restless = earlier.flatten().is_some_and(|earlier| {
            differing(earlier, old)
                .any(|[name, _, then]| new.get(name).is_some_and(|it| it == then))
        });
        Some(found)
    }

    pub fn streak(&self) -> &'e Streak<'a> {
        self.streak
    }

    /// What is yet to be read. The build before the good build is needed only if some version differs.
    pub fn inquiries(&self) -> impl Iterator<Item = Inquiry> {
        let (readings, good, bad) = (&self.history.readings, self.good.id, self.streak.first.id);
        let earlier = readings.build_before.get(&good);
        let earlier = earlier.filter(|_| !self.changed.is_empty());
        let wanted = [(good, Some(bad)), (bad, Some(good))].into_iter();
        let are_confirmed = self.good.confirmed && self.streak.first.confirmed;
        wanted
            .chain(earlier.map(|&it| (it, None)))
            .filter(move |(build, _)| are_confirmed && !readings.versions.contains_key(build))
            .map(|(build, unlike)| Inquiry::Versions { build, unlike })
    }

    fn workers(&self) -> Option<(&str, &str)> {
        let workers = (self.good.worker.as_deref()).zip(self.streak.first.worker.as_deref());
        workers.filter(|(good, bad)| good != bad)
    }

    fn evidence(&self) -> &[(VersionOrigin, &str, &str, &str)] {
        &self.changed[..self
            .changed
            .partition_point(|it| it.0 == VersionOrigin::Outside)]
    }

    /// What the differences add to the score of "something outside the code".
    pub fn weight(&self) -> f64 {
        match self.evidence() {
            [] => 0.0,
            _ if self.is_restless || self.workers().is_some() => stated::USUAL_NEW_VERSION,
            _ => stated::NEW_VERSION,
        }
    }

    pub fn reason(&self) -> Option<Reason> {
        let evidence = Some(self.evidence()).filter(|it| !it.is_empty())?;
        let told = evidence.iter().take(TOLD);
        let mut told =
            Vec::from_iter(told.map(|(_, name, old, new)| format!("{name} from {old} to {new}")));
        told.extend((evidence.len() > TOLD).then(|| format!("and {} more", evidence.len() - TOLD)));
        let place = self
            .workers()
            .map_or("", |_| ", which ran on another worker");
        let text = format!(
            "Versions changed since the last good build{place}, and no suspect sets them: {}.",
            told.join(", ")
        );
        let builds = [self.good, self.streak.first];
        let builds = builds.map(|it| self.history.cite(self.streak.builder, it));
        Some(Reason::new("new_versions", Label::External, text).citing(builds))
    }

    /// `None` if nothing is known to differ.
    pub fn differences(&self) -> Option<Differences> {
        let version = |&(origin, name, good, bad): &(_, &str, &str, &str)| NewVersion {
            name: name.to_owned(),
            good: good.to_owned(),
            bad: bad.to_owned(),
            origin,
        };
        (self.workers().is_some() || !self.changed.is_empty()).then(|| Differences {
            builder: self.history.builders[self.streak.builder].name.clone(),
            good: self.good.number,
            bad: self.streak.first.number,
            workers: self.workers().map(|(good, bad)| (good.into(), bad.into())),
            versions: self.changed.iter().take(KEPT).map(version).collect(),
            version_count: self.changed.len(),
        })
    }
}
