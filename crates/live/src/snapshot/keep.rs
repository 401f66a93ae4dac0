//! Cuts a value down to the fields that are allowed.

use kubefit_model::masked;
use serde_json::Value;

/// What stays of a value. A rule for a list applies to each of its items.
pub enum Keep {
    Whole,
    /// A hash of a string.
    Masked,
    /// Only that it is there.
    Blank,
    /// Of a list, that field of the items that have it.
    Having(&'static str),
    /// A name that ends in `*` stands for all that start so.
    Fields(&'static [(&'static str, Keep)]),
    /// All of a value whose `type` is one of these.
    ByType {
        whole: &'static [&'static str],
        otherwise: &'static Keep,
    },
}

/// `keep! { "a", "b": RULE }` keeps all of `a`, what the rule allows of `b`, and nothing else.
macro_rules! keep {
    (@rule) => { Keep::Whole };
    (@rule $rule:expr) => { $rule };
    ($($name:literal $(: $rule:expr)?),* $(,)?) => {
        Keep::Fields(&[$(($name, keep!(@rule $($rule)?))),*])
    };
}
pub(super) use keep;

impl Keep {
    pub fn apply(&self, value: &mut Value) {
        match (self, value) {
            (Self::Whole, _) => {}
            (Self::Having(name), Value::Array(items)) => items.retain_mut(|item| {
                let Some(kept) = item.get_mut(name).map(Value::take) else { return false };
                *item = Value::from_iter([(*name, kept)]);
                true
            }),
            (_, Value::Array(items)) => items.iter_mut().for_each(|item| self.apply(item)),
            (Self::Masked, value) => {
                *value = value.as_str().map(|it| masked(it).to_string()).into()
            }
            (Self::Blank, value) => *value = "".into(),
            (Self::ByType { whole, otherwise }, value) => {
                if !value["type"].as_str().is_some_and(|name| whole.contains(&name)) {
                    otherwise.apply(value);
                }
            }
            (Self::Fields(allowed), Value::Object(fields)) => fields.retain(|key, value| {
                let rule = allowed.iter().find(|(name, _)| covers(name, key));
                rule.is_some_and(|(_, rule)| {
                    rule.apply(value);
                    !matches!(rule, Self::Having(_)) || value.get(0).is_some()
                })
            }),
            (Self::Fields(_) | Self::Having(_), unforeseen) => *unforeseen = Value::Null,
        }
    }
}

fn covers(name: &str, key: &str) -> bool {
    name.strip_suffix('*').map_or(name == key, |start| key.starts_with(start))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_not_named_goes_even_where_it_has_an_unforeseen_form() {
        const RULE: Keep = keep! { "ours/*", "list": keep! { "name" }, "map": keep! { "name" } };
        let mut value = json!({
            "ours/a": {"b": 1}, "theirs": 1, "list": [{"name": "a", "env": 1}], "map": "text",
        });
        RULE.apply(&mut value);
        assert_eq!(value, json!({"ours/a": {"b": 1}, "list": [{"name": "a"}], "map": null}));
    }
}
