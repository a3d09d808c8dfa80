//! Stores a batch's messages.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use botwatch_domain::{MessageKey, Role};
use botwatch_mail::{Content, Message, Via};
use sqlx::PgConnection;

use super::batch::{Tally, plausible};
use super::commits::{self, Pulls};
use super::failures::Rules;
use super::texts::{self, Reading};
use super::touched::Touched;
use crate::config::Bot;
use crate::store::Time;
use crate::store::changes::StoredCommit;
use crate::store::messages::{self, Seen};

/// Messages, read as far as they can be without the database.
#[derive(Default)]
pub struct Mail {
    count: u64,
    seen: Vec<Seen>,
    pulls: Pulls,
    commits: Vec<StoredCommit>,
    readings: Vec<Reading>,
}

impl Mail {
    /// Those that are `known`, with the date of an edit no older than theirs, are not scanned again.
    pub fn read(
        mut messages: Vec<Message>,
        known: &HashMap<MessageKey, Option<Time>>,
        bot: &Bot,
        repo: &str,
    ) -> Self {
        let mut mail = Self {
            count: messages.len() as u64,
            ..Self::default()
        };
        messages.sort_by_key(|message| (message.key, Reverse(message.edited), message.date));
        messages.dedup_by_key(|message| message.key);
        for mut message in messages {
            (message.date, message.edited) = (plausible(message.date), plausible(message.edited));
            let (key, edited_at) = (MessageKey::of_hash(message.key), message.edited);
            let is_duplicate = known.get(&key).is_some_and(|&known| known >= edited_at);
            mail.seen.push(Seen {
                key,
                twin: message.twin.map(|twin| twin as i64),
                by_api: message.via == Via::GitHub,
                edited_at,
            });
            let read = |message| Reading::of_message(Some(message).filter(|_| !is_duplicate)?, bot);
            // What came to a followed mailbox and through no list is private, unless Buildbot sent it.
            if message.via == Via::Mailbox {
                mail.readings
                    .extend(read(message).filter(Reading::is_from_buildbot));
                continue;
            }
            mail.pulls.learn(&mut message);
            match message.content {
                // A backport repeats its original's `(#N)`, and a revert there reverts nothing here.
                Content::Commit(commit) if commit.branch.is_some() => {}
                Content::Commit(commit) => mail.commits.push(commits::row(commit, repo, false)),
                // An edit may have taken a failure out of a text that is kept.
                _ => mail.readings.extend(
                    read(message)
                        .filter(|reading| reading.is_worth_keeping() || edited_at.is_some()),
                ),
            }
        }
        mail
    }

    pub async fn store(
        mut self,
        db: &mut PgConnection,
        repo: &str,
        touched: &mut Touched,
    ) -> sqlx::Result<Tally> {
        let mut tally = Tally::default();
        if self.seen.is_empty() {
            return Ok(tally);
        }
        let fresh = messages::note(db, &self.seen).await?;
        tally.messages = fresh
            .iter()
            .filter(|message| message.is_new && !message.echo)
            .count() as u64;
        tally.duplicates = self.count - tally.messages;
        self.pulls.save(db).await?;
        touched.moved.extend(commits::save(db, self.commits).await?);

        let edited: Vec<_> = fresh
            .iter()
            .filter(|message| !message.is_new)
            .map(|message| message.key)
            .collect();
        let kept: HashMap<_, _> = messages::kept(db, &edited).await?.into_iter().collect();
        let fresh: HashMap<_, _> = fresh
            .into_iter()
            .map(|message| (message.key, message))
            .collect();
        // Whoever imports a hidden text again vouches for it.
        let keys = self.readings.iter().map(|reading| reading.text.key);
        let known = Vec::from_iter(keys.filter(|key| !fresh.contains_key(key)));
        let hidden: HashSet<_> = messages::private(db, &known).await?.into_iter().collect();
        self.readings.retain(|reading| {
            let is_first = fresh
                .get(&reading.text.key)
                .is_some_and(|message| !message.echo);
            hidden.contains(&reading.text.key)
                || is_first && (reading.is_worth_keeping() || kept.contains_key(&reading.text.key))
        });
        let count = |role| {
            self.readings
                .iter()
                .filter(|reading| reading.role == role)
                .count() as u64
        };
        (tally.notifications, tally.reports, tally.unrecognised) = (
            count(Role::Notification),
            count(Role::Report),
            count(Role::Unrecognised),
        );
        let builds = texts::file(db, self.readings, repo, Rules::Same, &mut touched.scans).await?;
        touched.reread.extend(builds);
        Ok(tally)
    }
}
