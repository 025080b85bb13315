//! Counts and sizes that a reading may have, each declared once.
//!
//! The table drives the adding up of readings, the C and Python bindings, and the command line's
//! keys, columns and metrics. To add a quantity:
//!
//! 1. Declare it at the end of the table.
//! 2. Read it in `sys`, and `set` it in `meter/detail`.
//! 3. Name it in the Python package's `_native.pyi` and in `docs/recordings.md`.

use std::fmt;

macro_rules! quantities {
    ($(#[doc = $description:literal] $name:ident: $key:literal, $unit:ident, $total:ident, $metric:literal;)*) => {
        /// A count or a size that a reading may have: see [`Usage::quantity`](crate::Usage::quantity).
        ///
        /// ```
        /// # let usage = cpuscope::measure(std::process::id(), std::time::Duration::from_millis(20))?;
        /// for quantity in cpuscope::Quantity::all() {
        ///     println!("{quantity}: {:?}", usage.quantity(quantity));
        /// }
        /// # Ok::<(), cpuscope::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Quantity {
            $(#[doc = $description] $name,)*
        }

        const TABLE: &[Entry] = &[$(Entry {
            quantity: Quantity::$name,
            description: $description,
            key: $key,
            unit: Unit::$unit,
            total: TotalRule::$total,
            metric: $metric,
        },)*];
    };
}

// The order is that of the command line's CSV columns, so new entries go at the end.
quantities! {
    /// The memory that a cgroup is charged for, with its page cache, tmpfs files and kernel memory.
    CgroupMemory: "cgroup_memory_bytes", Bytes, Peak, "cgroup_memory_bytes";
    /// The lowest limit on a cgroup's memory, at it or above it. memory.high counts as a limit too.
    MemoryLimit: "memory_limit_bytes", Bytes, Unchanging, "memory_limit_bytes";
    /// With why: how often its threads woke from sleep.
    Wakeups: "wakeups", Count, Sum, "wakeups";
    /// With why: its page faults that needed no storage.
    MinorFaults: "minor_faults", Count, Sum, "page_faults/minor";
    /// With why: its page faults that had to wait for storage.
    MajorFaults: "major_faults", Count, Sum, "page_faults/major";
    /// With why: the bytes that it read from storage. Reads from the page cache do not count.
    ReadBytes: "read_bytes", Bytes, Sum, "read_bytes";
    /// With why: the bytes that it caused to be written to storage.
    WrittenBytes: "written_bytes", Bytes, Sum, "written_bytes";
}

struct Entry {
    quantity: Quantity,
    description: &'static str,
    key: &'static str,
    unit: Unit,
    total: TotalRule,
    metric: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Count,
    Bytes,
}

/// How the values of a [`Quantity`] in several readings become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TotalRule {
    /// The sum of those that are known.
    Sum,
    /// The highest.
    Peak,
    /// The value, if all the readings that have one agree.
    Unchanging,
}

impl Quantity {
    /// Every quantity. Later releases add theirs at the end.
    pub fn all() -> impl Iterator<Item = Quantity> + Clone {
        TABLE.iter().map(|entry| entry.quantity)
    }

    /// The quantity that has this [`key`](Quantity::key).
    pub fn with_key(key: &str) -> Option<Quantity> {
        Quantity::all().find(|quantity| quantity.key() == key)
    }

    fn entry(self) -> &'static Entry {
        &TABLE[self as usize]
    }

    /// Its name in recordings, in Python and in C.
    pub fn key(self) -> &'static str {
        self.entry().key
    }

    /// What it is, in a sentence for people.
    pub fn description(self) -> &'static str {
        self.entry().description.trim_start()
    }

    /// Whether it is a number of bytes. Otherwise it is a count.
    pub fn is_in_bytes(self) -> bool {
        self.entry().unit == Unit::Bytes
    }

    /// How it adds up over readings.
    pub fn total(self) -> TotalRule {
        self.entry().total
    }

    /// Its name as a Prometheus metric, without a prefix or `_total`. Quantities that are kinds of
    /// one thing share a metric, and the second item is then this one's `kind` label.
    pub fn metric(self) -> (&'static str, Option<&'static str>) {
        let metric = self.entry().metric;
        metric.split_once('/').map_or((metric, None), |(name, kind)| (name, Some(kind)))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.key())
    }
}

/// The value of each [`Quantity`] in one reading, or in several that have been added up.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Quantities([Value; TABLE.len()]);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Value {
    #[default]
    Unknown,
    Known(u64),
    /// Readings disagreed on a quantity that has a total only while it is unchanging.
    Changed,
}

impl Quantities {
    /// `None` if it is not known, or was not asked for.
    pub fn get(&self, quantity: Quantity) -> Option<u64> {
        match self.0[quantity as usize] {
            Value::Known(value) => Some(value),
            Value::Unknown | Value::Changed => None,
        }
    }

    /// Sets a value, as when it is read back from a file.
    pub fn set(&mut self, quantity: Quantity, value: Option<u64>) {
        self.0[quantity as usize] = value.map_or(Value::Unknown, Value::Known);
    }

    /// Those that are known.
    pub fn iter(&self) -> impl Iterator<Item = (Quantity, u64)> + '_ {
        Quantity::all().filter_map(|quantity| Some((quantity, self.get(quantity)?)))
    }

    /// Adds a later reading, each quantity by its own [rule](Quantity::total).
    pub fn add_later(&mut self, later: &Quantities) {
        for ((value, later), entry) in self.0.iter_mut().zip(later.0).zip(TABLE) {
            *value = match (*value, later, entry.total) {
                (only, Value::Unknown, _) | (Value::Unknown, only, _) => only,
                (Value::Known(a), Value::Known(b), TotalRule::Sum) => {
                    Value::Known(a.saturating_add(b))
                }
                (Value::Known(a), Value::Known(b), TotalRule::Peak) => Value::Known(a.max(b)),
                (earlier, later, _) if earlier == later => later,
                _ => Value::Changed,
            };
        }
    }
}

impl fmt::Debug for Quantities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total_of(quantity: Quantity, values: &[Option<u64>]) -> Option<u64> {
        let mut total = Quantities::default();
        for &value in values {
            let mut reading = Quantities::default();
            reading.set(quantity, value);
            total.add_later(&reading);
        }
        total.get(quantity)
    }

    #[test]
    fn each_quantity_adds_up_by_its_own_rule() {
        assert_eq!(total_of(Quantity::Wakeups, &[Some(5), None, Some(2)]), Some(7));
        assert_eq!(total_of(Quantity::CgroupMemory, &[Some(5), Some(9), None, Some(2)]), Some(9));
        assert_eq!(total_of(Quantity::MemoryLimit, &[Some(5), None, Some(5)]), Some(5));
        assert_eq!(total_of(Quantity::MemoryLimit, &[Some(5), Some(6), Some(6)]), None);
        assert_eq!(total_of(Quantity::MemoryLimit, &[None]), None);
    }

    #[test]
    fn each_key_finds_its_own_quantity() {
        assert!(Quantity::all().all(|it| Quantity::with_key(it.key()) == Some(it)));
    }
}
