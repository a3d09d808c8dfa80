//! Dates builds by their numbers where a clock was wrong, or a message has no date.

use botwatch_domain::{BuildId, Span};
use chrono::TimeDelta;
use sqlx::PgConnection;

use crate::store::Time;
use crate::store::dates::{self, DatedBuild};

/// A build's date is checked against those of this many numbers on either side.
const NEIGHBOURS: i64 = 3;
const MOMENT: TimeDelta = TimeDelta::seconds(1);

/// Puts right the dates that some new builds bear on, and gives the builds that have moved.
pub async fn correct(db: &mut PgConnection, new: &[BuildId]) -> sqlx::Result<Vec<BuildId>> {
    let numbers = dates::confirmed_numbers(db, new).await?.into_iter();
    let checked = Span::merge(
        numbers.map(|it| it.widened(NEIGHBOURS, NEIGHBOURS)),
        2 * NEIGHBOURS,
    );
    let read = Vec::from_iter(checked.iter().map(|it| it.widened(NEIGHBOURS, NEIGHBOURS)));
    let builds = dates::confirmed(db, &read).await?;
    let between = |span: Span<_, _>| {
        let at =
            |number| builds.partition_point(|it| (it.builder_id, it.number) < (span.of, number));
        &builds[at(span.first)..at(span.last + 1)]
    };
    let moved = checked.into_iter().flat_map(between).filter_map(|build| {
        let own = Span::new(build.builder_id, build.number, build.number);
        let date = date_among(build, between(own.widened(NEIGHBOURS, NEIGHBOURS)));
        (date != build.sort_at).then_some((build.id, date))
    });
    let (mut moved, dates): (Vec<_>, Vec<_>) = moved.unzip();
    dates::save(db, &moved, &dates).await?;
    moved.extend(dates::place_undated(db, new).await?);
    Ok(moved)
}

/// A master numbers builds as they start. So a build that is dated before most of those with lower
/// numbers, or after most of those with higher ones, is dated wrongly.
fn date_among(build: &DatedBuild, near: &[DatedBuild]) -> Time {
    let dates = |side: fn(&i64, &i64) -> bool| {
        let on_side = near.iter().filter(|it| side(&it.number, &build.number));
        let mut dates = Vec::from_iter(on_side.map(|it| it.started_at));
        dates.sort_unstable();
        dates
    };
    let (lower, higher) = (dates(i64::lt), dates(i64::gt));
    let earliest = lower
        .get(lower.len().saturating_sub(1) / 2)
        .copied()
        .unwrap_or(Time::MIN_UTC);
    let latest = higher
        .get(higher.len() / 2)
        .copied()
        .unwrap_or(Time::MAX_UTC);
    let right = earliest..=latest;
    // Where numbers have started again, they tell nothing.
    let is_renumbered = right.is_empty() || near.windows(2).any(|it| it[0].number == it[1].number);
    if right.contains(&build.started_at) || near.len() < 3 || is_renumbered {
        return build.started_at;
    }
    let after = lower
        .iter()
        .rfind(|it| right.contains(it))
        .map(|&it| it + MOMENT);
    after.unwrap_or_else(|| {
        *higher
            .iter()
            .find(|it| it.timestamp() > 0)
            .unwrap_or(&latest)
            - MOMENT
    })
}

#[cfg(test)]
mod tests {
    use botwatch_domain::BuilderId;

    use super::*;
    use crate::store::time;

    #[test]
    fn only_a_date_that_its_neighbours_contradict_is_moved() {
        for (dates, expected) in [
            (&[10, 20, 30, 40][..], &[10, 20, 30, 40][..]),
            (&[10, 20, 9000, 40, 50], &[10, 20, 21, 40, 50]),
            (&[10, 20, 0, 40, 50], &[10, 20, 21, 40, 50]),
            (&[10, 20, 30, 0], &[10, 20, 30, 31]),
            (&[9000, 20, 30, 40], &[19, 20, 30, 40]),
            // Nothing says yet which is wrong.
            (&[10, 20, 9000], &[10, 20, 9000]),
            (&[9000, 20], &[9000, 20]),
        ] {
            let build = |(number, &date)| DatedBuild {
                id: BuildId(number),
                builder_id: BuilderId(1),
                number,
                started_at: time(date),
                sort_at: time(date),
            };
            let builds = Vec::from_iter((1..).zip(dates).map(build));
            let corrected = builds.iter().map(|it| date_among(it, &builds).timestamp());
            assert_eq!(Vec::from_iter(corrected), expected);
        }
    }
}
