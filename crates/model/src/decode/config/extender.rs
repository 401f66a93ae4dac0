//! An entry of `extenders`.

use std::time::Duration;

use super::process::duration;
use crate::decode::fault::{Read, require};
use crate::decode::reader::{Reader, fields};
use crate::{Extender, ExtenderTls, MAX_PLUGIN_WEIGHT, Text};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// With those of its resources that are `ignoredByScheduler`.
pub(super) type Listed = (Extender, Vec<Text>);

pub(super) fn read(r: &mut Reader) -> Read<Listed> {
    let (at, mut ignored, mut enables_https) = (r.offset(), Vec::new(), false);
    let mut it = Extender { timeout: DEFAULT_TIMEOUT, ..Extender::default() };
    fields!(r {
        "urlPrefix" => it.url = r.string()?.trim_end_matches('/').into(),
        "filterVerb" => it.filter = r.non_empty_text()?,
        "prioritizeVerb" => it.prioritize = r.non_empty_text()?,
        "preemptVerb" => it.preempt = r.non_empty_text()?,
        "bindVerb" => it.bind = r.non_empty_text()?,
        "weight" => it.weight = r.integer(0..=MAX_PLUGIN_WEIGHT)?,
        "httpTimeout" => it.timeout = duration(r)?.unwrap_or(DEFAULT_TIMEOUT),
        "nodeCacheCapable" => it.takes_names = r.boolean()?,
        "ignorable" => it.is_ignorable = r.boolean()?,
        "managedResources" => it.resources = r.list(|r| resource(r, &mut ignored))?,
        "enableHTTPS" => enables_https = r.boolean()?,
        "tlsConfig" => it.tls = tls(r)?,
    });
    require(it.prioritize.is_none() || it.weight > 0, at, "needs a weight for its prioritizeVerb")?;
    // As in kube-scheduler: the charts of GPU extenders rely on it.
    it.tls.is_insecure |= enables_https && it.tls.ca_file.is_none() && it.tls.ca_data.is_none();
    Ok((it, ignored))
}

fn resource(r: &mut Reader, ignored: &mut Vec<Text>) -> Read<Text> {
    let (mut name, mut is_ignored) = (Text::default(), false);
    fields!(r { "name" => name = r.text()?, "ignoredByScheduler" => is_ignored = r.boolean()? });
    ignored.extend(is_ignored.then(|| name.clone()));
    Ok(name)
}

fn tls(r: &mut Reader) -> Read<ExtenderTls> {
    let mut it = ExtenderTls::default();
    fields!(r {
        "insecure" => it.is_insecure = r.boolean()?,
        "serverName" => it.server_name = r.non_empty_text()?,
        "caFile" => it.ca_file = r.non_empty_text()?,
        "caData" => it.ca_data = r.non_empty_text()?,
        "certFile" => it.cert_file = r.non_empty_text()?,
        "certData" => it.cert_data = r.non_empty_text()?,
        "keyFile" => it.key_file = r.non_empty_text()?,
        "keyData" => it.key_data = r.non_empty_text()?,
    });
    Ok(it)
}
