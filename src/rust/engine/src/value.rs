//! The tree of plain data in which tasks arrive and results leave.
//!
//! Each module reads its own part of a task, so the binding needs no knowledge of models.
//! Indices count from 1 in a `Value` and from 0 in the engine. Matrices are stored by column.

use std::borrow::Cow;
use std::sync::Arc;

use crate::{Error, Result};

/// A function of the caller's, from numeric vectors to one. Any thread may call it.
pub type Callback = Arc<dyn Fn(Vec<Vec<f64>>) -> Result<Vec<f64>> + Send + Sync>;

#[derive(Clone, Default)]
pub enum Value<'a> {
    #[default]
    Null,
    Numbers(Cow<'a, [f64]>),
    Integers(Cow<'a, [i32]>),
    Texts(Vec<String>),
    /// Items with their names, which are empty in a plain sequence.
    List(Vec<(String, Value<'a>)>),
    Function(Callback),
}

fn malformed<T>(name: &str, expected: &str) -> Result<T> {
    Err(Error::Malformed(format!("`{name}` must be {expected}")))
}

impl<'a> Value<'a> {
    pub fn record<'n>(fields: impl IntoIterator<Item = (&'n str, Value<'a>)>) -> Self {
        Self::List(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub fn sequence(items: impl IntoIterator<Item = Value<'a>>) -> Self {
        Self::record(items.into_iter().map(|item| ("", item)))
    }

    pub fn from_indices(indices: impl IntoIterator<Item = usize>) -> Self {
        Self::Integers(indices.into_iter().map(|index| index as i32 + 1).collect())
    }

    /// The named field, or `Null` where there is none.
    pub fn get(&self, name: &str) -> &Value<'a> {
        match self {
            Self::List(fields) => fields.iter().find(|field| field.0 == name).map(|field| &field.1),
            _ => None,
        }
        .unwrap_or(&Value::Null)
    }

    pub fn has(&self, name: &str) -> bool {
        !matches!(self.get(name), Self::Null)
    }

    /// This value as numbers; `Null` is an empty vector.
    pub fn as_numbers(&self) -> Option<Cow<'_, [f64]>> {
        match self {
            Self::Null => Some(Cow::Borrowed(&[])),
            Self::Numbers(numbers) => Some(Cow::Borrowed(numbers)),
            Self::Integers(integers) => Some(integers.iter().map(|&integer| f64::from(integer)).collect()),
            _ => None,
        }
    }

    pub fn numbers(&self, name: &str) -> Result<Cow<'_, [f64]>> {
        self.get(name).as_numbers().map_or_else(|| malformed(name, "numeric"), Ok)
    }

    /// A numeric field that must have `len` elements.
    pub fn numbers_of_len(&self, name: &str, len: usize) -> Result<Cow<'_, [f64]>> {
        let numbers = self.numbers(name)?;
        if numbers.len() != len {
            return malformed(name, &format!("of length {len}"));
        }
        Ok(numbers)
    }

    pub fn number(&self, name: &str) -> Result<f64> {
        Ok(self.numbers_of_len(name, 1)?[0])
    }

    pub fn count(&self, name: &str) -> Result<usize> {
        match self.number(name)? {
            number if number >= 0.0 => Ok(number as usize),
            _ => malformed(name, "a count"),
        }
    }

    /// A logical field, false where it is absent.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.has(name) && self.number(name)? != 0.0)
    }

    /// A field of indices in `1..=len`, shifted to start at 0.
    pub fn indices(&self, name: &str, len: usize) -> Result<Vec<u32>> {
        let range = 1.0..=len as f64;
        match self.get(name) {
            Self::Integers(given) if given.iter().all(|&index| index >= 1 && index as usize <= len) => {
                Ok(given.iter().map(|&index| index as u32 - 1).collect())
            }
            Self::Numbers(given) if given.iter().all(|index| range.contains(index)) => {
                Ok(given.iter().map(|&index| index as u32 - 1).collect())
            }
            Self::Null => Ok(Vec::new()),
            _ => malformed(name, &format!("indices from 1 to {len}")),
        }
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        match self.get(name) {
            Self::Texts(texts) if texts.len() == 1 => Ok(&texts[0]),
            _ => malformed(name, "one string"),
        }
    }

    /// The items of a list field; `Null` is an empty list.
    pub fn items(&self, name: &str) -> Result<Vec<&Value<'a>>> {
        match self.get(name) {
            Self::Null => Ok(Vec::new()),
            Self::List(items) => Ok(items.iter().map(|item| &item.1).collect()),
            _ => malformed(name, "a list"),
        }
    }

    pub fn callback(&self, name: &str) -> Result<Callback> {
        match self.get(name) {
            Self::Function(function) => Ok(Arc::clone(function)),
            _ => malformed(name, "a function"),
        }
    }
}

impl From<Vec<f64>> for Value<'_> {
    fn from(numbers: Vec<f64>) -> Self {
        Self::Numbers(numbers.into())
    }
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        vec![number].into()
    }
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        (count as f64).into()
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Integers(vec![i32::from(flag)].into())
    }
}

impl From<&str> for Value<'_> {
    fn from(text: &str) -> Self {
        Self::Texts(vec![text.to_owned()])
    }
}
