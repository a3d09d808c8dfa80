//! Verdicts, from made-up labs through ingest and the judge to the API.

mod accuracy;
mod backtest;
mod blame;
mod incidents;
mod labs;
mod outside;
mod properties;
mod rulings;
mod size;
mod traps;
mod trust;

use botwatch_sim::{Builder, Change, Event, Story, Symptom};
use serde_json::Value;

use crate::support::{Sandbox, Server};

const TEST: &str = "LLVM :: CodeGen/X86/select.ll";
const OWN_FILE: &str = "llvm/test/CodeGen/X86/select.ll";
/// In the component that [`TEST`] covers.
const NEAR: &str = "llvm/lib/Target/X86/X86Select.cpp";
const FAR: &str = "llvm/lib/Object/Archive.cpp";

/// A story whose builders have all passed once.
fn story(builders: &[&str]) -> Story {
    let mut story = Story::new(builders.iter().map(|name| Builder::new(name)));
    story.land_harmless([1]);
    story
}

fn breaking(number: u32, file: &str) -> Change {
    Change::new(number, file).breaks(Symptom::mismatch(TEST))
}

/// Makes a builder flake on each of these changes, with a quiet one after each.
fn flake_on(story: &mut Story, builder: &str, symptom: &Symptom, changes: &[u32]) {
    for &change in changes {
        story
            .flake(builder, symptom.clone())
            .land_harmless([change, change + 1]);
    }
}

struct Dashboard {
    server: Server,
    sandbox: Sandbox,
}

impl Dashboard {
    async fn of(story: &Story) -> Self {
        Self::of_events(story.lab()).await
    }

    async fn from_mail(story: &Story) -> Self {
        Self::of_events(story.lab().mail().map(Event::Mail)).await
    }

    async fn of_events(events: impl Iterator<Item = Event> + Send + 'static) -> Self {
        let sandbox = Sandbox::new();
        sandbox.store(events).await;
        Self {
            server: sandbox.serve(&[]).await,
            sandbox,
        }
    }

    async fn pr(&self, number: u32) -> Value {
        self.server.json(&format!("/api/v1/pr/{number}")).await
    }

    async fn label(&self, number: u32) -> String {
        text(&self.pr(number).await["verdict"]["label"])
    }

    /// The first and current labels of a pull request's failed build on a builder.
    async fn then_and_now(&self, number: u32, builder: &str) -> [String; 2] {
        let pr = self.pr(number).await;
        let build = pr["builds"]
            .as_array()
            .unwrap()
            .iter()
            .find(|build| build["builder"] == builder);
        let build = build.unwrap_or_else(|| panic!("no build on {builder} in {pr}"));
        ["first_verdict", "verdict"].map(|key| text(&build[key]["label"]))
    }

    async fn reasons(&self, number: u32) -> String {
        let pr = self.pr(number).await;
        let reasons = pr["verdict"]["reasons"].as_array().unwrap().iter();
        reasons.map(|reason| text(&reason["text"]) + "\n").collect()
    }

    /// `label|state|builders|builds|culprit` of each incident, oldest first.
    fn incidents(&self) -> String {
        self.sandbox.sql(
            "SELECT label, state, builders, builds, culprit_pr FROM incidents ORDER BY first_at",
        )
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or("none").to_owned()
}
