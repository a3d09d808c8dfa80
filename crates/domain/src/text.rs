//! Types that are stored and sent as text.

/// Text that is not the written form of the type that was expected.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct Misspelt {
    text: String,
    expected: String,
}

impl Misspelt {
    pub(crate) fn new(text: &str, expected: &str) -> Self {
        Self {
            text: text.to_owned(),
            expected: expected.to_owned(),
        }
    }
}

/// The one of `all` whose word is `text`, in any letter case.
pub(crate) fn find_word<T: Copy>(
    all: &[T],
    word: fn(T) -> &'static str,
    text: &str,
) -> Result<T, Misspelt> {
    let found = all
        .iter()
        .find(|&&each| word(each).eq_ignore_ascii_case(text));
    found.copied().ok_or_else(|| {
        let mut words: Vec<_> = all.iter().copied().map(word).collect();
        let last = words.pop().unwrap_or_default();
        Misspelt::new(text, &format!("one of {} and {last}", words.join(", ")))
    })
}

/// Has serde and sqlx write a type with its `Display` and read it with its `FromStr`.
macro_rules! stored_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                output.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let text = String::deserialize(input)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        #[cfg(feature = "sqlx")]
        const _: () = {
            use sqlx::encode::IsNull;
            use sqlx::error::BoxDynError;
            use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef};
            use sqlx::{Decode, Encode, Postgres, Type};

            impl Type<Postgres> for $name {
                fn type_info() -> PgTypeInfo {
                    <str as Type<Postgres>>::type_info()
                }
            }

            impl PgHasArrayType for $name {
                fn array_type_info() -> PgTypeInfo {
                    String::array_type_info()
                }
            }

            impl Encode<'_, Postgres> for $name {
                fn encode_by_ref(&self, to: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
                    Encode::<Postgres>::encode(self.to_string(), to)
                }
            }

            impl Decode<'_, Postgres> for $name {
                fn decode(value: PgValueRef) -> Result<Self, BoxDynError> {
                    Ok(value.as_str()?.parse()?)
                }
            }
        };
    };
}

/// Describes a type that has `ALL` and `as_str` to OpenAPI, as one of its words.
macro_rules! described_as_words {
    ($name:ty) => {
        #[cfg(feature = "utoipa")]
        const _: () = {
            use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

            impl utoipa::PartialSchema for $name {
                fn schema() -> RefOr<Schema> {
                    let words = Some(Self::ALL.map(Self::as_str));
                    let text = ObjectBuilder::new().schema_type(Type::String);
                    text.enum_values(words).into()
                }
            }

            impl utoipa::ToSchema for $name {}
        };
    };
}

/// Defines an enum whose variants are each written as a word.
macro_rules! words {
    ($(#[$about:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$about])*
        pub enum $name {
            $($(#[$doc])* $variant,)+
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: [Self; [$($word),+].len()] = [$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::text::Misspelt;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $crate::text::find_word(&Self::ALL, Self::as_str, text)
            }
        }

        $crate::text::stored_as_text!($name);
        $crate::text::described_as_words!($name);
    };
}

pub(crate) use {described_as_words, stored_as_text, words};
