//! Decides which builder a name means.

use botwatch_domain::{BuilderId, MasterId};
use sqlx::PgConnection;
use url::Url;

use crate::store::builders::{self, StoredBuilder};
use crate::store::stale;

/// All builders. Only the holder of the ingest turn adds any, so this stays true.
pub struct Roster(Vec<StoredBuilder>);

impl Roster {
    pub async fn load(db: &mut PgConnection) -> sqlx::Result<Self> {
        builders::all(db).await.map(Self)
    }

    /// The builder that a notification names.
    pub async fn notified(
        &mut self,
        db: &mut PgConnection,
        master: &str,
        repo: &str,
        name: &str,
        upstream_id: Option<i64>,
    ) -> sqlx::Result<BuilderId> {
        let index = match self.find(master, name, |builder| {
            builder.followed || master.is_empty()
        }) {
            Some(index) => index,
            None => {
                let master_id = builders::master(db, master, repo, false).await?;
                self.add(db, master, master_id, name, upstream_id).await?
            }
        };
        Ok(self.0[index].id)
    }

    /// The builder that a polled master names, with its id there and its tags if it gave those.
    pub async fn followed(
        &mut self,
        db: &mut PgConnection,
        master: &str,
        master_id: MasterId,
        name: &str,
        details: Option<(i64, &[String])>,
    ) -> sqlx::Result<BuilderId> {
        let index = match self.find(master, name, |builder| !builder.followed) {
            Some(index) => index,
            None => self.add(db, master, master_id, name, None).await?,
        };
        let builder = &mut self.0[index];
        let is_current = details
            .is_none_or(|(id, tags)| builder.upstream_id == Some(id) && builder.tags == tags);
        if !(builder.followed && is_current) {
            if let Some((id, tags)) = details {
                (builder.upstream_id, builder.tags) = (Some(id), tags.to_vec());
            }
            (builder.master, builder.followed) = (master.to_owned(), true);
            builders::follow(db, builder, master_id).await?;
            stale::builders(db, &[builder.id]).await?;
        }
        Ok(builder.id)
    }

    /// A master is often polled under another host name than its mail gives, so across hosts mail
    /// and the API mean the same builder. Two paths on one host are two masters.
    fn find(
        &self,
        master: &str,
        name: &str,
        may_be_alias: impl Fn(&StoredBuilder) -> bool,
    ) -> Option<usize> {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let named = || {
            self.0
                .iter()
                .enumerate()
                .filter(|(_, builder)| builder.name == name)
        };
        let exact = named().find(|(_, builder)| builder.master == master);
        let alias = || {
            named().find(|(_, builder)| {
                may_be_alias(builder) && origin(&builder.master) != origin(master)
            })
        };
        exact.or_else(alias).map(|(index, _)| index)
    }

    async fn add(
        &mut self,
        db: &mut PgConnection,
        master: &str,
        master_id: MasterId,
        name: &str,
        upstream_id: Option<i64>,
    ) -> sqlx::Result<usize> {
        // Browsers drop "." and ".." from a path.
        let is_free = |slug: &String| {
            !matches!(&**slug, "" | "." | "..")
                && self.0.iter().all(|builder| builder.slug != *slug)
        };
        let mut slugs = [name.to_owned()]
            .into_iter()
            .chain((2..).map(|n| format!("{name}~{n}")));
        let slug = slugs.find(is_free).expect("numbers do not run out");
        let id = builders::add(db, name, &slug, master_id, upstream_id).await?;
        let (name, master) = (name.to_owned(), master.to_owned());
        self.0.push(StoredBuilder {
            id,
            name,
            slug,
            master,
            upstream_id,
            tags: Vec::new(),
            followed: false,
        });
        Ok(self.0.len() - 1)
    }
}
