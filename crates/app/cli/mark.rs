//! `botwatch mark`

use anyhow::{Context as _, Result, bail, ensure};
use botwatch_domain::{BuildId, BuildRef, Label, PrNumber, RulingId, SignatureId};
use chrono::NaiveDate;
use sqlx::PgConnection;
use url::Url;

use super::Context;
use crate::store::read::builds;
use crate::store::rulings::{self, NewRuling, StoredRuling};
use crate::store::stale;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true).args(["label", "undo", "list"]))]
#[command(group = clap::ArgGroup::new("target").multiple(true).args(["build", "signature"]))]
pub struct Args {
    /// real, preexisting, external, flaky, infra or unknown
    #[arg(requires_all = ["target", "note"])]
    label: Option<Label>,
    /// A build, as BUILDER/NUMBER or by the address of its page
    #[arg(long)]
    build: Option<String>,
    /// A failure's or crash's signature: in the build if one is given, else wherever it occurs
    #[arg(long)]
    signature: Option<SignatureId>,
    /// With `real`: the pull request at fault, where the build had several
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(i32).range(1..))]
    pr: Option<i32>,
    /// Why, for those who read the verdict
    #[arg(long)]
    note: Option<String>,
    /// A bug report or discussion
    #[arg(long, value_name = "URL")]
    link: Option<Url>,
    /// Whose ruling it is, as pages show it
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Leave failures after this day to the engine
    #[arg(long, value_name = "YYYY-MM-DD")]
    expires: Option<NaiveDate>,
    /// Take a ruling back
    #[arg(long, value_name = "ID", conflicts_with = "target")]
    undo: Option<i32>,
    /// List the rulings that stand
    #[arg(long, conflicts_with = "target")]
    list: bool,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let (database, ingest) = context.open().await?;
    let mut db = database.pool.begin().await?;
    let report = match (args.label, args.undo) {
        (Some(label), _) => add(&mut db, label, args).await?,
        (_, Some(id)) => undo(&mut db, RulingId(id)).await?,
        _ => match &rulings::in_force(&mut *db, None).await?[..] {
            [] => "No rulings stand.".to_owned(),
            rulings => rulings.iter().map(describe).collect::<Vec<_>>().join("\n"),
        },
    };
    db.commit().await?;
    ingest.settle().await?;
    println!("{report}");
    Ok(())
}

async fn add(db: &mut PgConnection, label: Label, args: Args) -> Result<String> {
    ensure!(
        args.pr.is_none() || label == Label::Real,
        "--pr names the change at fault, so it goes only with `real`"
    );
    ensure!(
        args.link
            .as_ref()
            .is_none_or(|link| matches!(link.scheme(), "http" | "https")),
        "--link must start with http:// or https://"
    );
    let build_id = match &args.build {
        Some(build) => Some(find_build(db, build).await?),
        None => None,
    };
    let signatures = args.signature.map(|signature| vec![signature]);
    let covered = stale::matching(db, build_id, signatures.as_deref()).await?;
    ensure!(
        covered > 0,
        "no stored failure matches. A failure's signature is on its build's page"
    );
    let draft = NewRuling {
        build_id,
        signatures,
        label,
        culprit_pr: args.pr.map(PrNumber),
        note: args.note.unwrap_or_default(),
        link: args.link.map(String::from),
        author: args.by,
        expires_at: args
            .expires
            .and_then(|day| day.and_hms_opt(23, 59, 59))
            .map(|end| end.and_utc()),
    };
    let id = rulings::add(db, &draft).await?;
    let plural = if covered == 1 { "" } else { "s" };
    Ok(format!(
        "Ruling {id} matches {covered} stored failure{plural}. To take it back: botwatch mark --undo {id}"
    ))
}

async fn undo(db: &mut PgConnection, id: RulingId) -> Result<String> {
    let Some(ruling) = rulings::in_force(&mut *db, None)
        .await?
        .into_iter()
        .find(|ruling| ruling.id == id)
    else {
        bail!("no ruling {id} stands. `botwatch mark --list` shows those that do");
    };
    rulings::undo(db, id).await?;
    stale::matching(db, ruling.build_id, ruling.signatures.as_deref()).await?;
    Ok(format!("Ruling {id} is undone."))
}

async fn find_build(db: &mut PgConnection, build: &str) -> Result<BuildId> {
    let path = match Url::parse(build) {
        Ok(page) if page.has_host() => {
            let path = percent_encoding::percent_decode_str(page.path()).decode_utf8_lossy();
            path.split_once("/builders/")
                .map_or("", |(_, path)| path)
                .replace("/builds/", "/")
        }
        _ => build.to_owned(),
    };
    let name: BuildRef = path.parse().ok().with_context(|| {
        format!("{build:?} is neither BUILDER/NUMBER nor a build's page in botwatch")
    })?;
    let found = builds::find(db, &name).await?.map(|build| build.id);
    found.with_context(|| format!("no build {} of {:?} is stored", name.number, name.builder))
}

fn describe(ruling: &StoredRuling) -> String {
    let signature = ruling
        .signatures
        .iter()
        .flatten()
        .take(1)
        .map(|signature| format!("signature {signature}"));
    let target: Vec<_> = ruling
        .build
        .iter()
        .map(|build| format!("build {}", build.to_string().escape_debug()))
        .chain(signature)
        .collect();
    let until = ruling
        .expires_at
        .map(|end| format!(" until {}", end.date_naive()))
        .unwrap_or_default();
    format!(
        "{:>4}  {}  {:<11}  {}{until}: {}",
        ruling.id,
        ruling.made_at.date_naive(),
        ruling.label,
        target.join(", "),
        ruling.note
    )
}
