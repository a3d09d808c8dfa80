//! Stretches of time or of history.

use std::collections::BTreeSet;
use std::ops::{Add, Sub};

/// A stretch of something's history, with both ends included: a cause's failures between two times,
/// say, or a master's commits between two positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span<Owner, Point> {
    pub of: Owner,
    pub first: Point,
    pub last: Point,
}

impl<Owner: Copy + Ord, Point: Copy + Ord> Span<Owner, Point> {
    pub fn new(of: Owner, first: Point, last: Point) -> Self {
        Self { of, first, last }
    }

    pub fn widened<Step>(self, before: Step, after: Step) -> Self
    where
        Point: Add<Step, Output = Point> + Sub<Step, Output = Point>,
    {
        Self::new(self.of, self.first - before, self.last + after)
    }

    /// Joins each owner's spans where they are at most `gap` apart.
    pub fn merge<Step: Copy>(spans: impl IntoIterator<Item = Self>, gap: Step) -> Vec<Self>
    where
        Point: Add<Step, Output = Point>,
    {
        let mut merged: Vec<Self> = Vec::new();
        for span in BTreeSet::from_iter(spans) {
            match merged.last_mut() {
                Some(open) if open.of == span.of && span.first <= open.last + gap => {
                    open.last = open.last.max(span.last);
                }
                _ => merged.push(span),
            }
        }
        merged
    }

    /// The owners, the starts and the ends, as a query takes them.
    pub fn columns(spans: &[Self]) -> (Vec<Owner>, Vec<Point>, Vec<Point>) {
        let fields = |span: &Self| (span.of, span.first, span.last);
        spans.iter().map(fields).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_owners_near_spans_are_joined() {
        let spans = [('a', 5, 6), ('b', 7, 7), ('a', 1, 3), ('a', 9, 9)];
        let spans = spans.map(|(of, first, last)| Span::new(of, first, last));
        assert_eq!(
            Span::columns(&Span::merge(spans, 2)),
            (vec!['a', 'a', 'b'], vec![1, 9, 7], vec![6, 9, 7])
        );
    }
}
