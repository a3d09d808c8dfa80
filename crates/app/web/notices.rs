//! The words of chat notices, of comments on pull requests, and of requests for builds.

use botwatch_domain::Label;
use sqlx::PgPool;

use super::home_repo::HomeRepo;
use super::links::{Links, Site};
use super::pages::change::wording;
use super::views::LoneCauseView;
use super::words;
use crate::report::change::ChangeAnswer;
use crate::report::events::Topic;
use crate::report::incident::IncidentSummary;
use crate::report::names::NamedChange;
use crate::report::notice::{News, Subject, WorkerNews};

/// Discord takes no more than 2,000 characters. The rest is room for saying that more happened.
const CHAT_CHARS: usize = 1700;

pub struct Wording(Links);

impl Wording {
    pub async fn new(site: &Site, pool: &PgPool) -> Self {
        let mut links = Links::new(site).absolute();
        if site.repo.is_none()
            && let Some(repo) = HomeRepo::default().get(pool).await
        {
            links.repo = repo;
        }
        Self(links)
    }

    /// One message for some notices, however many they are. Those that do not fit are on the page at `path`.
    pub fn chat(&self, notices: &[String], path: &str) -> String {
        let mut chars = 0;
        let fits = |notice: &&String| {
            chars += notice.encode_utf16().count() + 2;
            chars <= CHAT_CHARS
        };
        let mut shown = Vec::from_iter(notices.iter().take_while(fits).cloned());
        if shown.len() < notices.len() {
            shown.push(format!(
                "And {} more: {}",
                notices.len() - shown.len(),
                self.0.to(path)
            ));
        }
        shown.join("\n\n")
    }

    /// Why botwatch asks for a build. A log's text is left out, because a master's steps may use this property.
    pub fn reason_to_force(&self, incident: &IncidentSummary) -> String {
        format!(
            "botwatch needs this build to decide {}",
            self.0.incident(&incident.first_failure)
        )
    }

    /// One piece of news about an incident that has a label, and the address of its page.
    pub fn notice(&self, subject: &Subject, label: Label, news: News) -> String {
        let Topic::Incident(first, others) = &subject.failure.topic else {
            unreachable!("a subject is an incident")
        };
        let mut place = code(&first.build.builder, 80);
        if *others > 0 {
            place += &format!(" and {}", words::count(others, "other builder"));
        }
        place.extend(
            subject
                .failure
                .branch
                .iter()
                .map(|branch| format!(", on {}", code(branch, 60))),
        );
        let what = match label {
            Label::Real | Label::Preexisting => "a real break",
            Label::External => "a break from outside the code",
            Label::Unknown => "an unexplained failure",
            Label::Flaky => "a flake",
            Label::Infra => "worker trouble",
        };
        let culprit = self.change(
            "Culprit",
            subject.culprit.as_ref().filter(|_| label == Label::Real),
        );
        let (head, change) = match news {
            News::Failed if label == Label::External => (
                format!("New: {what} on {place}"),
                format!("\n{}", words::ADVICE_ON_EXTERNAL),
            ),
            News::Failed => (format!("New: {what} on {place}"), culprit),
            News::Reversed if culprit.is_empty() => (
                format!("Correction: this is {what}, and no change is blamed, on {place}"),
                culprit,
            ),
            News::Reversed => (format!("Correction: this is {what} on {place}"), culprit),
            News::Closed => (
                format!("Closed on {place}"),
                "\nThe builders that still failed are retired. It is not known to be fixed."
                    .to_owned(),
            ),
            News::Recovered => match &subject.failure.disabled {
                Some(disabled) => {
                    let name = |change: &_| self.0.change(&subject.failure.repo, change).text;
                    (
                        format!("Test {}, on {place}", disabled.in_words(name)),
                        culprit,
                    )
                }
                None => (
                    format!("Recovered on {place}"),
                    self.change("Ended by", subject.remedy.as_ref()),
                ),
            },
        };
        format!(
            "{head}: {}{change}\n{}",
            code(&words::title(&subject.failure.title), 160),
            self.0.incident(first)
        )
    }

    /// One piece of news about a worker, and the address of its page.
    pub fn worker_notice(&self, name: &str, news: &WorkerNews) -> String {
        let (worker, page) = (code(name, 80), self.0.worker(name).url);
        match news {
            WorkerNews::Gone => format!("Worker {worker} is offline\n{page}"),
            WorkerNews::Back => format!("Worker {worker} is back\n{page}"),
            WorkerNews::Alone(cause, latest) => format!(
                "Only worker {worker} fails on {}: {}\nIt failed {}.\n{page}",
                code(&cause.builder, 80),
                code(&latest.title, 160),
                LoneCauseView::new(cause, latest, &self.0).counts(),
            ),
        }
    }

    fn change(&self, role: &str, change: Option<&NamedChange>) -> String {
        let Some(change) = change else {
            return String::new();
        };
        let name = self.0.change(&change.repo, &change.name).text;
        let title = change
            .title
            .iter()
            .map(|title| format!(" {}", code(title, 100)));
        let author = change
            .author
            .iter()
            .map(|author| format!(" by {}", code(author, 40)));
        format!("\n{role}: {name}{}", String::from_iter(title.chain(author)))
    }

    /// A comment, as Markdown.
    pub fn comment(&self, answer: &ChangeAnswer) -> String {
        wording::reply(answer, &self.0)
    }

    /// What a comment comes to. It is edited when this changes, and not for each new build.
    pub fn gist(&self, answer: &ChangeAnswer) -> String {
        format!(
            "{} {}",
            wording::summary(answer, &self.0),
            wording::advice(answer, &self.0)
        )
    }
}

/// A stranger's text, so written that no chat service formats it, links it or mentions anyone.
fn code(text: &str, chars: usize) -> String {
    let inert = words::brief(text, chars)
        .replace('`', "'")
        .replace('<', "‹")
        .replace('>', "›");
    format!(
        "`{}`",
        inert
            .replace('@', "@\u{200b}")
            .replace("://", ":\u{200b}//")
    )
}
