//! What changed besides the code when an incident began.

use botwatch_domain::BuildRef;
use botwatch_verdict::{Differences, NewVersion, VersionOrigin};
use serde::Serialize;
use utoipa::ToSchema;

use crate::web::links::{Link, Links};

#[derive(Serialize, ToSchema)]
#[schema(as = Differences)]
pub struct DifferencesView {
    /// The two builds that are compared.
    pub last_good: Link,
    pub first_bad: Link,
    /// Their workers, if those differ.
    pub workers: Option<WorkersView>,
    /// The tools and packages of which the two builds print different versions. Up to 50 of `version_count`, with
    /// those that are evidence first.
    pub versions: Vec<VersionView>,
    pub version_count: usize,
}

#[derive(Serialize, ToSchema)]
#[schema(as = DifferentWorkers)]
pub struct WorkersView {
    pub good: Link,
    pub bad: Link,
}

#[derive(Serialize, ToSchema)]
#[schema(as = DifferentVersions)]
pub struct VersionView {
    pub name: String,
    pub good: String,
    pub bad: String,
    pub origin: VersionOrigin,
}

impl DifferencesView {
    pub fn new(differences: &Differences, links: &Links) -> Self {
        let build = |number| links.named_build(&BuildRef::new(&differences.builder, number));
        let version = |it: &NewVersion| VersionView {
            name: it.name.clone(),
            good: it.good.clone(),
            bad: it.bad.clone(),
            origin: it.origin,
        };
        Self {
            last_good: build(differences.good),
            first_bad: build(differences.bad),
            workers: differences.workers.as_ref().map(|(good, bad)| WorkersView {
                good: links.worker(good),
                bad: links.worker(bad),
            }),
            versions: differences.versions.iter().map(version).collect(),
            version_count: differences.version_count,
        }
    }
}

impl VersionView {
    /// Why it does not explain a new break, if it does not.
    pub fn excuse(&self) -> Option<&'static str> {
        match self.origin {
            VersionOrigin::Outside => None,
            VersionOrigin::Suspect => Some("A suspect may have set it."),
            VersionOrigin::Worker => Some("The workers differed in it before."),
            VersionOrigin::EveryBuild => Some("It changed in the build before too."),
            VersionOrigin::Unchecked => Some("The build before is yet to be read."),
        }
    }
}
