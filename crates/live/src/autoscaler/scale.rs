//! Which pods a workload of any kind has, from its `scale` subresource.

use kubefit_model::{Operator, Requirement, Selector, Target, Text};
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Call, Client};

#[derive(Default, Deserialize)]
struct Kinds {
    resources: Vec<Served>,
}

#[derive(Deserialize)]
struct Served {
    name: Text,
    kind: Text,
}

pub async fn selector(
    client: &Client,
    namespace: &str,
    target: &Target,
) -> Result<Selector, String> {
    let Target { api_version, kind, name } = target;
    // Anyone who may write a VPA chooses these, so they must not lead to another path.
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    if ![group, version, name].into_iter().all(is_segment) {
        return Err("the targetRef needs an apiVersion with a group, and a valid name".into());
    }
    let root = format!("/apis/{api_version}");
    let Kinds { resources } = match client.json(&Call::get(root.clone())).await {
        Err(failure) if failure.status() == Some(404) => Kinds::default(),
        result => result.map_err(|failure| failure.to_string())?,
    };
    let is_wanted =
        |plural: &&str| resources.iter().any(|it| it.name == *plural && it.kind == *kind);
    let mut scalable = resources.iter().filter_map(|it| it.name.strip_suffix("/scale"));
    let Some(plural) = scalable.find(is_wanted) else {
        return Err(format!("{api_version} has no kind {kind} with a scale subresource"));
    };
    let call = Call::get(format!("{root}/namespaces/{namespace}/{plural}/{name}/scale"));
    let scale: Value = client.json(&call).await.map_err(|failure| failure.to_string())?;
    let text = scale["status"]["selector"].as_str().unwrap_or_default();
    parse(text).ok_or_else(|| format!("its scale has no usable selector: {text:?}"))
}

fn is_segment(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && !text.contains('/') && is_word(text)
}

fn is_word(text: &str) -> bool {
    text.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '.' | '_' | '/'))
}

/// kubectl's syntax. An empty selector is refused: it would take in the whole namespace.
fn parse(text: &str) -> Option<Selector> {
    let mut in_set = false;
    let parts = text.split(|letter| {
        in_set = letter == '(' || (in_set && letter != ')');
        letter == ',' && !in_set
    });
    Some(Selector { requirements: parts.map(requirement).collect::<Option<_>>()? })
}

fn requirement(text: &str) -> Option<Requirement> {
    use Operator::*;
    let text = text.trim();
    let signs = [("!=", NotIn), ("==", In), ("=", In), (">", Gt), ("<", Lt)];
    let signed = signs.into_iter().find_map(|(sign, it)| Some((text.split_once(sign)?, it)));
    let (key, operator, values) = if let Some((head, set)) = text.split_once('(') {
        let (key, word) = head.trim_end().split_once(' ')?;
        let (_, operator) =
            [("in", In), ("notin", NotIn)].into_iter().find(|it| it.0 == word.trim())?;
        (key, operator, set.strip_suffix(')')?.split(',').collect())
    } else if let Some(((key, value), operator)) = signed {
        (key, operator, vec![value])
    } else {
        text.strip_prefix('!').map_or((text, Exists, vec![]), |key| (key, DoesNotExist, vec![]))
    };
    let key = Text::new(key.trim());
    let values: Vec<_> = values.into_iter().map(|it| Text::new(it.trim())).collect();
    let is_valid = !key.is_empty() && values.iter().chain([&key]).all(|it| is_word(it));
    is_valid.then_some(Requirement { key, operator, values })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_a_path() {
        assert!(is_segment("web-1.eu"));
        assert!(!["", "..", "a/b", "a?b", "a%2fb"].into_iter().any(is_segment));
    }

    #[test]
    fn a_selector_is_read_in_all_its_forms() {
        let selector = parse("a.io/b==1, c != 2,d in (x, y),e notin (p,q),f,!g,h>3").unwrap();
        assert_eq!(selector.to_string(), "a.io/b=1,c!=2,d in (x,y),e notin (p,q),f,!g,h>3");
        for text in ["", "a,", "a in (x", "a near (x)", "map[a:b]"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
