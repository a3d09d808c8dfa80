//! Decides what a message's text is, by who wrote it and what it shows, and files it.

use std::collections::HashMap;

use botwatch_domain::{BuildId, MessageKey, Outcome, Purpose, Role, Voice};
use botwatch_mail::{Content, Message, Via};
use botwatch_parse::{
    Findings, Form, LONGEST_TEXT, Notification, looks_like_notification, scan_text,
};
use sqlx::PgConnection;

use super::builders::Roster;
use super::builds;
use super::failures::{self, Origin, Rules};
use crate::config::{Bot, profile};
use crate::store::builds::NewBuild;
use crate::store::messages::{self, Filed, Text};

/// Longer names are no builder's, and would not fit an index.
const MAX_NAME_BYTES: usize = 255;

/// A message's further failures are not stored.
const MOST_FAILURES: usize = 1000;

/// What a message shows, as far as the limits go.
pub fn scan(body: &str) -> Findings {
    let mut findings = scan_text(body, profile());
    findings.failures.truncate(MOST_FAILURES);
    findings.failures.shrink_to_fit();
    findings
}

/// What some notifications show, so that they need not be scanned a second time.
pub type Scans = HashMap<MessageKey, Findings>;

pub struct Reading {
    pub text: Text,
    pub role: Role,
    findings: Findings,
    is_cut: bool,
}

impl Reading {
    /// `None` for a message with no words of its own. A pull request's description has none that
    /// count: a crash that it shows is one that it fixes.
    pub fn of_message(message: Message, bot: &Bot) -> Option<Self> {
        let voice = voice(&message, bot);
        let (Content::Comment { text: body } | Content::Text { text: body }) = message.content
        else {
            return None;
        };
        Some(Self::of(Text {
            key: MessageKey::of_hash(message.key),
            voice,
            subject: message.subject,
            author: message.author.or_else(|| message.sender.clone()),
            sender: message.sender,
            sent_at: message.date,
            pr: message
                .thread
                .as_ref()
                .filter(|thread| thread.is_pull)
                .map(|thread| thread.number.into()),
            repo: message.thread.map(|thread| thread.repo),
            url: message.url,
            body,
        }))
    }

    pub fn of(text: Text) -> Self {
        let mut findings = scan(&text.body);
        let is_cut = text.body.len() > LONGEST_TEXT || findings.failures.len() == MOST_FAILURES;
        let is_own_word = |notification: &Notification| match text.voice {
            Voice::Bot => true,
            // Buildbot mails no PR comments, so in a mail from someone one has been pasted.
            Voice::Operator => notification.form != Form::PrComment || text.author.is_none(),
            _ => false,
        };
        let role = match &findings.notification {
            Some(notification) if notification.quoted || !is_own_word(notification) => Role::Other,
            Some(notification) if names_a_build(notification) => Role::Notification,
            Some(_) => Role::Unrecognised,
            None if text.voice == Voice::Bot
                || text.voice == Voice::Operator && looks_like_notification(&text.body) =>
            {
                Role::Unrecognised
            }
            None if findings.failures.is_empty() || looks_like_notification(&text.body) => {
                Role::Other
            }
            // A log that the operator imports is a report whatever fails in it.
            None if text.voice == Voice::Operator => Role::Report,
            None if findings
                .failures
                .iter()
                .any(|failure| failure.crash.is_some()) =>
            {
                findings.failures.retain(|failure| failure.crash.is_some());
                Role::Report
            }
            None => Role::Other,
        };
        Self {
            text,
            role,
            findings,
            is_cut,
        }
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.role != Role::Other || !self.findings.failures.is_empty()
    }

    /// Whether it is Buildbot's own, and no person's word about a notification.
    pub fn is_from_buildbot(&self) -> bool {
        self.role == Role::Notification
            || self.role == Role::Unrecognised && self.findings.notification.is_some()
    }

    fn notification(&self) -> Option<&Notification> {
        self.findings
            .notification
            .as_ref()
            .filter(|_| self.role == Role::Notification)
    }
}

fn voice(message: &Message, bot: &Bot) -> Voice {
    let is_bot = message
        .author
        .as_ref()
        .is_some_and(|login| login.eq_ignore_ascii_case(&bot.login));
    let verb = message.subject.split_once(':').map_or("", |(verb, _)| verb);
    let is_reply = ["re", "fw", "fwd"]
        .iter()
        .any(|word| verb.eq_ignore_ascii_case(word));
    match (message.via, &message.sender) {
        (Via::GitHub, _) | (Via::File, None) if is_bot => Voice::Bot,
        (_, Some(sender)) if is_bot && *sender == bot.sender => Voice::Bot,
        (Via::Mailbox | Via::File, _) if message.author.is_none() && !is_reply => Voice::Operator,
        _ => Voice::Anyone,
    }
}

pub fn outcome_of(notification: &Notification) -> Outcome {
    match notification.passed {
        true => Outcome::Passed,
        false => Outcome::Failed,
    }
}

fn names_a_build(notification: &Notification) -> bool {
    let names = [Some(&notification.builder), notification.master.as_ref()];
    notification
        .number
        .is_some_and(|number| i32::try_from(number).is_ok())
        && names
            .into_iter()
            .flatten()
            .all(|name| name.len() <= MAX_NAME_BYTES)
}

/// Stores texts, the builds that notifications are about, and the failures in reports.
///
/// Returns the builds that the texts are about now, or were about before they were read again.
pub async fn file(
    db: &mut PgConnection,
    mut readings: Vec<Reading>,
    default_repo: &str,
    rules: Rules,
    scans: &mut Scans,
) -> sqlx::Result<Vec<BuildId>> {
    if readings.is_empty() {
        return Ok(Vec::new());
    }
    let keys: Vec<_> = readings.iter().map(|reading| reading.text.key).collect();
    let mut builds: Vec<_> = messages::kept(db, &keys)
        .await?
        .into_iter()
        .filter_map(|(_, build)| build)
        .collect();
    let mut told = identify_builds(db, &readings, default_repo)
        .await?
        .into_iter();
    let filed = readings.iter().map(|reading| Filed {
        text: &reading.text,
        role: reading.role,
        is_cut: reading.is_cut,
        build_id: reading.notification().and_then(|_| told.next()),
        reproducer: reading.findings.reproducer.as_ref(),
    });
    let filed: Vec<_> = filed.collect();
    builds.extend(filed.iter().filter_map(|filed| filed.build_id));
    messages::save_texts(db, &filed).await?;

    let notifications = readings.extract_if(.., |it| it.role == Role::Notification);
    scans.extend(notifications.map(|it| (it.text.key, it.findings)));
    let reports = readings
        .into_iter()
        .filter(|reading| reading.role == Role::Report);
    let rows = reports.flat_map(|Reading { text, findings, .. }| {
        let origin = Origin {
            text_key: Some(text.key),
            at: text.sent_at,
            ..Origin::default()
        };
        findings
            .failures
            .into_iter()
            .map(move |failure| failures::row(origin, failure))
    });
    failures::replace(db, &[], &keys, rows.collect(), rules).await?;
    Ok(builds)
}

/// The build of each notification among the readings, in order.
async fn identify_builds(
    db: &mut PgConnection,
    readings: &[Reading],
    default_repo: &str,
) -> sqlx::Result<Vec<BuildId>> {
    let mut roster = Roster::load(db).await?;
    let mut claims = Vec::new();
    for reading in readings {
        let Some(notification) = reading.notification() else {
            continue;
        };
        let master = notification.master.as_deref().unwrap_or_default();
        let repo = reading.text.repo.as_deref().unwrap_or(default_repo);
        let upstream_id = notification.builder_id.and_then(|id| id.try_into().ok());
        claims.push(NewBuild {
            id: BuildId::default(),
            builder_id: roster
                .notified(db, master, repo, &notification.builder, upstream_id)
                .await?,
            number: notification.number.unwrap_or_default() as i64,
            edition: 0,
            outcome: outcome_of(notification),
            no_result: None,
            lacks_buildset: false,
            confirmed: false,
            worker: notification.worker.as_deref(),
            started_at: None,
            finished_at: reading.text.sent_at,
            purpose: Purpose::Landed,
            pr: None,
            revision: None,
            revisions: None,
            branch: None,
            projects: &[],
            configure: None,
            is_partial: false,
        });
    }
    Ok(builds::identify(db, claims)
        .await?
        .into_iter()
        .map(|(id, _)| id)
        .collect())
}
