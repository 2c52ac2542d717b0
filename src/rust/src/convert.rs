//! R objects to engine values and back.

use std::borrow::Cow;

use extendr_api::prelude::*;
use lapwing_engine::value::Callback;
use lapwing_engine::{Error as EngineError, Result as EngineResult, Value};

/// An R object with its lists opened, which keeps every vector alive while the engine borrows it.
pub enum Tree {
    Leaf(Robj),
    Branch(Vec<(String, Tree)>),
}

impl Tree {
    pub fn open(object: Robj) -> Self {
        // extendr reads NULL as an empty list.
        let Some(list) = object.as_list().filter(|_| !object.is_null()) else { return Self::Leaf(object) };
        let mut names = object.names().into_iter().flatten();
        let named = |item| (names.next().unwrap_or_default().to_owned(), Self::open(item));
        Self::Branch(list.values().map(named).collect())
    }

    /// `register` turns each R function into one that the engine's threads may call.
    pub fn value(&self, register: &mut impl FnMut(&Robj) -> Callback) -> EngineResult<Value<'_>> {
        let object = match self {
            Self::Leaf(object) => object,
            Self::Branch(items) => {
                let items = items.iter().map(|(name, item)| Ok((name.clone(), item.value(register)?)));
                return items.collect::<EngineResult<_>>().map(Value::List);
            }
        };
        Ok(match object.rtype() {
            Rtype::Null => Value::Null,
            Rtype::Doubles => Value::Numbers(Cow::Borrowed(object.as_real_slice().unwrap_or_default())),
            Rtype::Integers => Value::Integers(Cow::Borrowed(object.as_integer_slice().unwrap_or_default())),
            Rtype::Logicals => {
                let flags = object.as_logical_slice().unwrap_or_default();
                Value::Integers(flags.iter().map(|flag| i32::from(flag.is_true())).collect())
            }
            Rtype::Strings => Value::Texts(object.as_string_vector().unwrap_or_default()),
            _ if object.is_function() => Value::Function(register(object)),
            other => return Err(EngineError::Malformed(format!("cannot pass {other:?} to the engine"))),
        })
    }
}

pub fn to_r(value: Value) -> Robj {
    match value {
        Value::Null | Value::Function(_) => ().into(),
        Value::Numbers(numbers) => numbers.into_owned().into(),
        Value::Integers(integers) => integers.into_owned().into(),
        Value::Texts(texts) => texts.into(),
        Value::List(items) if items.iter().all(|item| item.0.is_empty()) => {
            List::from_values(items.into_iter().map(|item| to_r(item.1)).collect::<Vec<_>>()).into()
        }
        Value::List(items) => {
            List::from_pairs(items.into_iter().map(|(name, item)| (name, to_r(item))).collect::<Vec<_>>())
                .into()
        }
    }
}
