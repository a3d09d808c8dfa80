//! Ids, a type for each, so that one cannot be passed for another.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$about:meta])* $name:ident($number:ty);)+) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        pub struct $name(pub $number);

        impl From<$number> for $name {
            fn from(number: $number) -> Self {
                Self(number)
            }
        }
    )+};
}

ids! {
    /// A row of `masters`. Like every row id, it depends on the order of arrival, so no URL has it.
    MasterId(i32);
    /// A row of `branches`: a branch of one repository, as one master saw it.
    BranchId(i32);
    /// A row of `builders`.
    BuilderId(i32);
    /// A row of `builds`. It is neither Buildbot's `buildid` nor the build's number.
    BuildId(i64);
    /// A row of `failures`.
    FailureId(i64);
    /// A row of `incidents`. It equals the id of the incident's first failure.
    IncidentId(i64);
    /// A row of `rulings`.
    RulingId(i32);
    /// A pull request's number within its repository.
    PrNumber(i32);
    /// A hash of a message, which is the same in every database.
    MessageKey(i64);
    /// A failure's or a crash's signature, as Postgres holds it.
    SignatureId(i64);
    /// The signature that all the failures of one cause share.
    CauseId(i64);
}

/// Postgres has no unsigned numbers, so a 64-bit hash is stored with its top bit as a sign.
macro_rules! hashes {
    ($($name:ident),+) => {$(
        impl $name {
            pub fn of_hash(hash: u64) -> Self {
                Self(hash.cast_signed())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:016x}", self.0)
            }
        }

        impl std::str::FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(hex: &str) -> Result<Self, Self::Err> {
                u64::from_str_radix(hex, 16).map(Self::of_hash)
            }
        }
    )+};
}

hashes!(MessageKey, SignatureId, CauseId);

impl From<CauseId> for SignatureId {
    fn from(cause: CauseId) -> Self {
        Self(cause.0)
    }
}

impl IncidentId {
    pub fn starting_with(failure: FailureId) -> Self {
        Self(failure.0)
    }

    pub fn first_failure(self) -> FailureId {
        FailureId(self.0)
    }
}

impl From<u32> for PrNumber {
    /// Whatever reads a number from text checks that it fits.
    fn from(number: u32) -> Self {
        Self(number.try_into().unwrap_or(i32::MAX))
    }
}

impl fmt::Display for PrNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for RulingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
