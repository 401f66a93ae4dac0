//! ResourceQuotas.

use super::Options;
use super::envelope::envelope;
use super::fault::Read;
use super::reader::{Reader, fields};
use crate::{Quota, QuotaScope, Resources};

pub(super) fn quota(r: &mut Reader, options: &Options) -> Read<Quota> {
    let (mut it, mut selected, mut enforced) = (Quota::default(), Vec::new(), Resources::default());
    let named = |r: &mut Reader| Ok(QuotaScope { name: r.text()?, ..QuotaScope::default() });
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "hard" => it.hard = r.resources()?,
            "scopes" => it.scopes = r.list(named)?,
            "scopeSelector" => selected = r.field("matchExpressions", |r| r.list(scope))?,
        }),
        "status" => fields!(r {
            "hard" => enforced = r.resources()?,
            "used" => it.used = r.resources()?,
        }),
    });
    it.declared = it.hard.clone();
    // The API server enforces the status, which follows the spec: within both is safe throughout.
    for (name, amount) in enforced.iter() {
        it.hard.set(name, it.hard.get(name).map_or(amount, |hard| hard.min(amount)));
    }
    it.fixed_scopes = it.scopes.iter().map(|scope| scope.name.clone()).collect();
    it.scopes.append(&mut selected);
    let namespace = metadata.namespace(options);
    Ok(Quota { namespace, name: metadata.name, version: metadata.version, ..it })
}

fn scope(r: &mut Reader) -> Read<QuotaScope> {
    const NEGATES: &[(&str, bool)] =
        &[("In", false), ("NotIn", true), ("Exists", false), ("DoesNotExist", true)];
    let mut it = QuotaScope::default();
    fields!(r {
        "scopeName" => it.name = r.text()?,
        "operator" => it.negated = r.choice(NEGATES)? == Some(true),
        "values" => it.values = r.texts()?,
    });
    Ok(it)
}
