//! Finds what it is in a batch that cannot be stored, and sets that aside.

use botwatch_mail::Message;

use super::batch::{Batch, MasterNews, Unreadable};
use crate::store::faults::Fault;

impl Batch {
    /// What to store instead of a batch that failed, last first. The last keeps the cursor.
    /// `None` if it holds nothing that can be left out.
    pub(super) fn instead(mut self, fault: &Fault) -> Option<Vec<Self>> {
        let count = self.messages.len() + self.master.as_ref().map_or(0, MasterNews::len);
        if count < 2 {
            return (count == 1).then(|| vec![self.without_its_one_thing(fault)]);
        }
        let mut left = count / 2;
        let first = Self {
            messages: take(&mut self.messages, &mut left),
            master: self.master.as_mut().and_then(|news| news.take_first(left)),
            ..Self::default()
        };
        Some(vec![self, first])
    }

    fn without_its_one_thing(mut self, fault: &Fault) -> Self {
        let (place, raw) = match (self.messages.pop(), self.master.take()) {
            (Some(message), _) => {
                let text = message.text().unwrap_or(&message.subject).to_owned();
                (name_of(&message), text)
            }
            (None, Some(mut news)) => match news.builds.first_mut() {
                // That it failed is worth having, whatever became of its logs.
                Some(build) if !build.failed_steps.is_empty() => {
                    (build.failed_steps, build.is_partial) = (Vec::new(), true);
                    self.master = Some(news);
                    return self;
                }
                _ => {
                    let place = format!("{}: {}", news.url, news.name_of_first());
                    let raw = format!("{news:?}");
                    self.master = news.only_as_missed();
                    (place, raw)
                }
            },
            (None, None) => return self,
        };
        let reason = format!("it cannot be stored: {fault}");
        tracing::warn!("{place} is set aside, as {reason}");
        self.unreadable
            .push(Unreadable::new(place, reason, raw.as_bytes()));
        self
    }
}

/// The status page is public, and a mailbox's subjects are not.
fn name_of(message: &Message) -> String {
    let key = || format!("message {:016x}", message.key);
    message.url.clone().unwrap_or_else(key)
}

impl MasterNews {
    fn len(&self) -> usize {
        let lists = [
            self.builders.len(),
            self.changes.len(),
            self.proposals.len(),
            self.builds.len(),
        ];
        lists.iter().sum::<usize>() + usize::from(self.workers.is_some())
    }

    /// Takes its first `count` things, in the order in which they are stored.
    fn take_first(&mut self, mut count: usize) -> Option<Self> {
        (count > 0).then(|| Self {
            url: self.url.clone(),
            repo: self.repo.clone(),
            builders: take(&mut self.builders, &mut count),
            changes: take(&mut self.changes, &mut count),
            proposals: take(&mut self.proposals, &mut count),
            builds: take(&mut self.builds, &mut count),
            ..Self::default()
        })
    }

    /// News that says no more than that its changes are missed. `None` if it has no change to miss.
    fn only_as_missed(mut self) -> Option<Self> {
        let positions = self.changes.iter().map(|change| change.position);
        self.missed_changes.extend(positions);
        (!self.missed_changes.is_empty()).then(|| Self {
            url: self.url,
            repo: self.repo,
            missed_changes: self.missed_changes,
            ..Self::default()
        })
    }

    fn name_of_first(&self) -> String {
        let builders = self
            .builders
            .iter()
            .map(|it| format!("the builder {}", it.name));
        let changes = self
            .changes
            .iter()
            .map(|it| format!("commit {:.40}", it.commit.sha));
        let pulls = self
            .proposals
            .iter()
            .map(|it| format!("a version of #{}", it.number));
        let builds = self
            .builds
            .iter()
            .map(|it| format!("build {} of {}", it.number, it.builder));
        let first = builders.chain(changes).chain(pulls).chain(builds).next();
        first.unwrap_or_else(|| "its list of workers".into())
    }
}

/// Takes as many of the first as `count` allows, and counts them off.
fn take<T>(list: &mut Vec<T>, count: &mut usize) -> Vec<T> {
    let taken = Vec::from_iter(list.drain(..list.len().min(*count)));
    *count -= taken.len();
    taken
}
