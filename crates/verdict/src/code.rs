//! The order of code, which clocks and start times do not give.

use std::cmp::Ordering;

use botwatch_domain::MasterId;
use serde::{Deserialize, Serialize};

use crate::time::Time;

/// Where a commit stands among those that a master saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub master: MasterId,
    pub position: i64,
}

/// How new some code is.
///
/// Two commits of one master compare by their places, whatever their dates. Anything else can only
/// be compared by time. With wrong dates the two orders disagree, so this is not `Ord`.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    /// When it was the newest, or a time by which it had been.
    pub time: Time,
    pub place: Option<Place>,
}

impl Code {
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        match self.place.zip(other.place) {
            Some((a, b)) if a.master == b.master => a.position.cmp(&b.position),
            _ => self.time.cmp(&other.time),
        }
    }

    /// Sorts things by time, and then lets those of each master trade places until they are in its order.
    pub(crate) fn sort<T>(things: &mut Vec<T>, code: impl Fn(&T) -> Self) {
        let codes = Vec::from_iter(things.iter().map(code));
        let mut by_time = Vec::from_iter(0..codes.len());
        by_time.sort_by_key(|&thing| codes[thing].time);
        let mut slots = Vec::from_iter(0..codes.len());
        slots.sort_by_key(|&slot| codes[by_time[slot]].place.map(|place| place.master));
        let mut by_place = by_time;
        by_place.sort_by_key(|&thing| codes[thing].place);

        // The things are large, so each is moved only once.
        let mut order = vec![0; codes.len()];
        for (slot, thing) in slots.into_iter().zip(by_place) {
            order[slot] = thing;
        }
        let mut unsorted = Vec::from_iter(things.drain(..).map(Some));
        things.extend(order.into_iter().filter_map(|thing| unsorted[thing].take()));
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.order(other).is_eq()
    }
}

impl PartialOrd for Code {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.order(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masters_order_outranks_the_dates_of_its_commits() {
        let code = |(time, position): (Time, Option<i64>)| Code {
            time,
            place: position.map(|position| Place {
                master: MasterId(1),
                position,
            }),
        };
        let mut all = vec![(90, Some(1)), (25, None), (20, Some(2)), (30, Some(3))];
        assert!(code(all[0]) < code(all[2]));
        Code::sort(&mut all, |&each| code(each));
        assert_eq!(
            all,
            [(90, Some(1)), (25, None), (20, Some(2)), (30, Some(3))]
        );
    }
}
