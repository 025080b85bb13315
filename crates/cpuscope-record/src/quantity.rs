//! How a quantity is declared. The declarations themselves are in `quantities`.

use jiff::Timestamp;

use super::{Reading, Row, Summary};

/// All that the formats, the reader and summaries need to know of one quantity.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    pub unit: Unit,
    pub reading: Option<Field<Reading>>,
    pub summary: Option<Field<Summary>>,
    /// Its CSV column is `by_` and its key.
    pub row: Option<Field<Row>>,
    /// How a summary gets it from the readings. `None` if it does not, or needs a rule of its own.
    pub total: Option<Total>,
    /// Whether the CSV records of a reading's rows repeat it.
    pub is_repeated_on_rows: bool,
    pub is_in_summary_csv: bool,
    /// Whether its CSV columns come after those of the library's counts and sizes.
    pub is_after_amounts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Percent,
    Cores,
    Bytes,
    /// Names, ids, counts and flags.
    Plain,
}

/// The place of a quantity in a reading, a summary or a row.
#[derive(Debug)]
pub struct Field<T> {
    pub key: &'static str,
    pub get: fn(&T) -> Value<'_>,
}

// Deriving these would require them of `T` too.
impl<T> Copy for Field<T> {}

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Total {
    pub rule: Rule,
    /// Stores the total. It is not called if the total is unknown.
    pub set: fn(&mut Summary, f64),
}

/// How the values of many readings become one.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// The sum, which is unknown if a reading with CPU time lacks the value.
    Sum,
    /// The sum of the known values. If a reading with CPU time lacks one, the sum is a lower
    /// bound, and this function marks the summary so.
    SumOfKnown(fn(&mut Summary)),
    /// The value, if all the readings that have one agree.
    Unchanging,
}

impl Quantity {
    pub const fn new(unit: Unit) -> Quantity {
        Quantity {
            unit,
            reading: None,
            summary: None,
            row: None,
            total: None,
            is_repeated_on_rows: false,
            is_in_summary_csv: true,
            is_after_amounts: false,
        }
    }

    pub const fn in_reading(self, key: &'static str, get: fn(&Reading) -> Value<'_>) -> Quantity {
        Quantity { reading: Some(Field { key, get }), ..self }
    }

    pub const fn in_summary(self, key: &'static str, get: fn(&Summary) -> Value<'_>) -> Quantity {
        Quantity { summary: Some(Field { key, get }), ..self }
    }

    pub const fn in_row(self, key: &'static str, get: fn(&Row) -> Value<'_>) -> Quantity {
        Quantity { row: Some(Field { key, get }), ..self }
    }

    pub const fn totalled(self, rule: Rule, set: fn(&mut Summary, f64)) -> Quantity {
        Quantity { total: Some(Total { rule, set }), ..self }
    }

    pub const fn repeated_on_rows(self) -> Quantity {
        Quantity { is_repeated_on_rows: true, ..self }
    }

    pub const fn left_out_of_summary_csv(self) -> Quantity {
        Quantity { is_in_summary_csv: false, ..self }
    }

    pub const fn after_amounts(self) -> Quantity {
        Quantity { is_after_amounts: true, ..self }
    }

    pub fn number_in_reading(&self, reading: &Reading) -> Option<f64> {
        (self.reading?.get)(reading).number()
    }

    pub fn number_in_summary(&self, summary: &Summary) -> Option<f64> {
        (self.summary?.get)(summary).number()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Unknown,
    Decimal(f64),
    Integer(i128),
    Flag(bool),
    /// It may be untrusted.
    Text(&'a str),
    Time(Timestamp),
}

impl Value<'_> {
    pub fn number(self) -> Option<f64> {
        match self {
            Value::Decimal(number) => Some(number),
            Value::Integer(number) => Some(number as f64),
            _ => None,
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Value<'a> {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(
    f64 => Decimal, u32 => Integer, i32 => Integer, u64 => Integer, bool => Flag,
    &'a str => Text, Timestamp => Time
);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Value<'a> {
        value.map_or(Value::Unknown, Into::into)
    }
}
