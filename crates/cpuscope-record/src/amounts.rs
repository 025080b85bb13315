//! The library's counts and sizes, as keys of a reading or a summary.
//!
//! The library's table gives their keys, columns and metrics, and adds them up.

use std::fmt;

use cpuscope::{Quantities, Quantity, TotalRule};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// `IS_TOTAL` is set for a summary, where the key of a peak says that it is one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amounts<const IS_TOTAL: bool>(pub Quantities);

impl<const IS_TOTAL: bool> Amounts<IS_TOTAL> {
    pub fn get(&self, quantity: Quantity) -> Option<u64> {
        self.0.get(quantity)
    }

    pub fn key(quantity: Quantity) -> String {
        let prefix = if IS_TOTAL && quantity.total() == TotalRule::Peak { "peak_" } else { "" };
        format!("{prefix}{quantity}")
    }

    fn with_key(key: &str) -> Option<Quantity> {
        let quantity = Quantity::with_key(key.strip_prefix("peak_").unwrap_or(key))?;
        (Self::key(quantity) == key).then_some(quantity)
    }
}

impl<const IS_TOTAL: bool> Serialize for Amounts<IS_TOTAL> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(quantity, value)| (Self::key(quantity), value)))
    }
}

impl<'de, const IS_TOTAL: bool> Deserialize<'de> for Amounts<IS_TOTAL> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Amounts::default())
    }
}

impl<'de, const IS_TOTAL: bool> Visitor<'de> for Amounts<IS_TOTAL> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match Self::with_key(&key) {
                Some(quantity) => self.0.set(quantity, map.next_value()?),
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_has_its_own_key_in_a_summary_and_unknown_keys_are_passed_over() {
        let json = r#"{"peak_cgroup_memory_bytes":9,"wakeups":5}"#;
        let total: Amounts<true> = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&total).unwrap(), json);
        let reading: Amounts<false> = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&reading).unwrap(), r#"{"wakeups":5}"#);
    }
}
