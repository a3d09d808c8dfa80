//! How far this lab can trust a first verdict.

use askama::Template;
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::accuracy::{self, AccuracyAnswer, Answers, Backtest, Changed};
use crate::web::problem::Reply;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

/// The page scores this many of the latest incidents. `botwatch backtest` scores them all.
const INCIDENTS: i64 = 3000;
/// A share of fewer failures than this says little.
const FEW: usize = 50;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "accuracy.html")]
pub struct Accuracy {
    summary: String,
    /// What `botwatch backtest --json` prints.
    #[serde(flatten)]
    backtest: Backtest,
    /// Only the latest incidents are scored, and there are older ones.
    is_cut: bool,
    /// The odds that a new failure starts from now.
    starting_odds: Vec<StartingOdds>,
    /// The lab has shown enough failures for those odds to be its own.
    has_learnt: bool,
}

#[derive(Serialize, ToSchema)]
pub struct StartingOdds {
    /// What had changed when the failure began.
    changed: &'static str,
    /// How many such failures the odds rest on, and how many of those failures were real breaks.
    failures: u32,
    breaks: u32,
    /// From 0 to 1: that such a failure is a real break, before any other evidence.
    probability: f64,
}

/// First verdicts, scored against what later builds showed
#[utoipa::path(get, path = "/accuracy", operation_id = "accuracy", responses((status = OK, body = Accuracy)))]
pub async fn show(visit: Visit) -> Reply {
    let db = &mut *visit.db().await?;
    let AccuracyAnswer {
        backtest,
        is_cut,
        lab,
    } = accuracy::answer(db, None, Some(INCIDENTS)).await?;
    let starting_odds = Changed::ALL.map(|changed| StartingOdds {
        changed: match changed {
            Changed::Nothing => "Nothing: the same code had passed",
            Changed::DistantCode => "Only code that is far from the failure",
            Changed::NearCode => "Code that may bear on the failure",
        },
        failures: lab.plain(changed).all(),
        breaks: lab.plain(changed).yes,
        probability: lab.of_break(changed) / (1.0 + lab.of_break(changed)),
    });
    let page = Accuracy {
        summary: sum_up(&backtest),
        backtest,
        is_cut,
        starting_odds: starting_odds.into(),
        has_learnt: lab.is_learnt(),
    };
    visit.show(db, &page).await
}

fn sum_up(backtest: &Backtest) -> String {
    if backtest.breaks + backtest.flakes == 0 {
        return "No first verdict can be scored yet.".to_owned();
    }
    let (breaks, flakes) = (
        &backtest.methods[0].of_breaks,
        &backtest.methods[0].of_flakes,
    );
    format!(
        "At first sight, botwatch cleared {} of {} and wrongly excused {} of {}. It named an innocent change {}.",
        flakes.excused,
        words::count(backtest.flakes, "flake"),
        breaks.excused,
        words::count(backtest.breaks, "real break"),
        words::count(breaks.named_wrongly + flakes.named_wrongly, "time"),
    )
}

/// A title, how many failures the table is about, and what each method said of those failures.
type Table<'a> = (&'static str, usize, Vec<(&'a str, &'a Answers)>);

impl Accuracy {
    /// The real breaks, and the flakes.
    fn tables(&self) -> [Table<'_>; 2] {
        let methods = || self.backtest.methods.iter();
        [
            (
                "Of the real breaks",
                self.backtest.breaks,
                methods().map(|it| (it.name, &it.of_breaks)).collect(),
            ),
            (
                "Of the flakes",
                self.backtest.flakes,
                methods().map(|it| (it.name, &it.of_flakes)).collect(),
            ),
        ]
    }

    /// In the order of a table's columns.
    fn counts(answers: &Answers) -> [usize; 3] {
        [answers.broken, answers.undecided, answers.excused]
    }

    fn percent(share: &f64) -> String {
        format!("{:.0}%", 100.0 * share)
    }

    fn share(count: &usize, all: &usize) -> String {
        Self::percent(&(*count as f64 / *all as f64))
    }
}

impl Page for Accuracy {
    fn head(&self) -> Head {
        Head::new("How far to trust a verdict", &self.summary)
    }
}
