//! A device selector in CEL, with what Kubernetes adds to the language for it.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr, MapExpr};
use cel::extractors::This;
use cel::objects::Opaque;
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, Value, extensions};
use kubefit_model::{Attribute, Device, Quantity, Text, printable};

/// The API server's limit.
const MOST_BYTES: usize = 10 << 10;
/// The parser and the interpreter recurse once for each of a row of operators.
const MOST_OPERATORS: usize = 400;
const MOST_ITERATIONS: u64 = 10_000;
/// On the size of a value, in terms of the expression, since bindings can double it again and again.
const MOST_COST: u64 = 100_000;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    for extension in [
        extensions::bindings,
        extensions::strings,
        extensions::lists,
        extensions::sets,
        extensions::network,
        extensions::two_var_comprehensions,
    ] {
        environment.add_extension(extension).expect("the library's extensions do not clash");
    }
    environment.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    Arc::new(environment)
});

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SelectorError {
    pub message: String,
    /// If not, it may use a function that Kubernetes has and kubefit lacks.
    pub is_sure: bool,
}

pub(crate) type Verdict = Result<bool, Arc<SelectorError>>;

#[derive(Clone)]
pub(super) struct Selector {
    expression: Result<IdedExpr, Arc<SelectorError>>,
    functions: Arc<Context<'static, 'static>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Amount(Quantity);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Version(semver::Version);

impl Opaque for Amount {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Quantity"
    }
}

impl Opaque for Version {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Semver"
    }
}

impl Selector {
    pub fn new(source: &str) -> Self {
        Self { expression: compile(source), functions: Arc::new(functions()) }
    }

    pub fn judge(&self, driver: &str, device: &Device) -> Verdict {
        let mut scope = self.functions.new_inner_scope();
        scope.add_variable_from_value("device", variable(driver, device));
        match scope.resolve(self.expression.as_ref().map_err(Arc::clone)?) {
            Ok(Value::Bool(verdict)) => Ok(verdict),
            Ok(_) => Err(error("its result is not true or false", true)),
            // `prepare` misses a domain that is looked up through a variable, which would be an empty map.
            Err(ExecutionError::NoSuchKey(key)) => {
                Err(error(&format!("no such key: {key}"), !key.contains('.')))
            }
            Err(other) => Err(error(&other.to_string(), false)),
        }
    }
}

fn error(message: &str, is_sure: bool) -> Arc<SelectorError> {
    let line: String = message.lines().next().unwrap_or_default().chars().take(200).collect();
    Arc::new(SelectorError { message: printable(&line), is_sure })
}

fn compile(source: &str) -> Result<IdedExpr, Arc<SelectorError>> {
    let too_costly = || error("it is too costly to evaluate", false);
    let operators = source.bytes().filter(|byte| b"+-*/%<>=!.[".contains(byte)).count();
    if source.len() > MOST_BYTES || operators > MOST_OPERATORS {
        return Err(too_costly());
    }
    let parsed = ENVIRONMENT.parser().parse(source);
    let mut expression = parsed.map_err(|errors| error(&errors.to_string(), true))?;
    if prepare(&mut expression, &mut Vec::new()) > MOST_COST {
        return Err(too_costly());
    }
    Ok(expression)
}

/// Makes an unknown domain an empty map, and returns the cost. `bound` has that of each variable.
fn prepare(node: &mut IdedExpr, bound: &mut Vec<(String, u64)>) -> u64 {
    let mut costs = |parts: Vec<&mut IdedExpr>| -> Vec<u64> {
        parts.into_iter().map(|part| prepare(part, bound)).collect()
    };
    let sum = |costs: Vec<u64>| costs.into_iter().fold(1, u64::saturating_add);
    match &mut node.expr {
        Expr::Ident(name) => bound.iter().rfind(|it| it.0 == *name).map_or(1, |it| it.1),
        Expr::Select(select) => sum(costs(vec![&mut select.operand])),
        Expr::List(list) => sum(costs(list.elements.iter_mut().collect())),
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            });
            sum(costs(entries.collect()))
        }
        Expr::Call(call) => {
            let costs =
                costs(call.target.as_deref_mut().into_iter().chain(&mut call.args).collect());
            let multiplies = matches!(call.func_name.as_str(), "replace" | "join");
            let is_domain = matches!(call.args.first().map(|it| &it.expr),
                Some(Expr::Select(it)) if matches!(it.field.as_str(), "attributes" | "capacity"));
            if is_domain && call.func_name == "_[_]" {
                let part = |expr| IdedExpr { id: node.id, expr };
                let lookup = CallExpr { func_name: "_[?_]".into(), ..call.clone() };
                let target = Some(Box::new(part(Expr::Call(lookup))));
                let args = vec![part(Expr::Map(MapExpr { entries: Vec::new() }))];
                *call = CallExpr { func_name: "orValue".into(), target, args };
            }
            if multiplies { costs.into_iter().fold(32, u64::saturating_mul) } else { sum(costs) }
        }
        Expr::Comprehension(it) => {
            let (range, start) =
                (prepare(&mut it.iter_range, bound), prepare(&mut it.accu_init, bound));
            let outer = bound.len();
            bound.extend(
                [&it.iter_var].into_iter().chain(&it.iter_var2).map(|name| (name.clone(), range)),
            );
            bound.push((it.accu_var.clone(), start));
            let parts = [&mut it.loop_cond, &mut it.loop_step, &mut it.result];
            let cost = sum(parts.map(|part| prepare(part, bound)).into());
            bound.truncate(outer);
            cost.saturating_add(range).saturating_add(start)
        }
        _ => 1,
    }
}

fn variable(driver: &str, device: &Device) -> Value {
    let attributes = device.attributes.iter().map(|(name, value)| match value {
        Attribute::Bool(value) => (name, (*value).into()),
        Attribute::Int(value) => (name, (*value).into()),
        Attribute::String(text) => (name, text.as_str().into()),
        Attribute::Version(text) => (name, version(text).unwrap_or(Value::Null)),
    });
    let capacity = device.capacity.iter().map(|(name, it)| (name, amount(it.value)));
    Value::from(HashMap::from([
        ("driver", driver.into()),
        ("attributes", by_domain(driver, attributes.collect())),
        ("capacity", by_domain(driver, capacity.collect())),
        ("allowMultipleAllocations", device.is_shareable.into()),
    ]))
}

fn by_domain(driver: &str, values: Vec<(&Text, Value)>) -> Value {
    let mut domains: HashMap<&str, HashMap<&str, Value>> = HashMap::new();
    for (name, value) in values {
        let (domain, name) = name.split_once('/').unwrap_or((driver, name));
        domains.entry(domain).or_default().insert(name, value);
    }
    domains.into()
}

fn amount(value: Quantity) -> Value {
    Value::Opaque(Arc::new(Amount(value)))
}

/// Its build metadata takes no part in comparisons.
fn version(text: &str) -> Option<Value> {
    let version = semver::Version { build: semver::BuildMetadata::EMPTY, ..text.parse().ok()? };
    Some(Value::Opaque(Arc::new(Version(version))))
}

fn downcast<T: Opaque>(value: &Value) -> Option<&T> {
    if let Value::Opaque(value) = value { value.downcast_ref() } else { None }
}

fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::Int(units) => Some(Quantity::from_units((*units).into())),
        _ => downcast(value).map(|it: &Amount| it.0),
    }
}

fn compare(one: &Value, other: &Value) -> Option<Ordering> {
    match downcast::<Version>(one) {
        Some(one) => Some(one.0.cmp(&downcast::<Version>(other)?.0)),
        None => Some(downcast::<Amount>(one)?.0.cmp(&downcast::<Amount>(other)?.0)),
    }
}

fn whole(value: &Value) -> Option<i64> {
    let millis = quantity(value)?.millis();
    (millis % 1000 == 0).then(|| (millis / 1000).try_into().ok())?
}

type OfText = fn(&str) -> Option<Value>;
type OfOne = fn(&Value) -> Option<Value>;
type OfTwo = fn(&Value, &Value) -> Option<Value>;

const OF_TEXT: [(&str, OfText); 4] = [
    ("quantity", |text| text.parse().ok().map(amount)),
    ("isQuantity", |text| Some(text.parse::<Quantity>().is_ok().into())),
    ("semver", version),
    ("isSemver", |text| Some(version(text).is_some().into())),
];

const OF_ONE: [(&str, OfOne); 7] = [
    ("asInteger", |it| whole(it).map(Value::Int)),
    ("isInteger", |it| Some(whole(it).is_some().into())),
    ("asApproximateFloat", |it| Some(Value::Float(quantity(it)?.millis() as f64 / 1000.0))),
    ("sign", |it| Some(Value::Int(quantity(it)?.millis().signum() as i64))),
    ("major", |it| Some(Value::Int(downcast::<Version>(it)?.0.major as i64))),
    ("minor", |it| Some(Value::Int(downcast::<Version>(it)?.0.minor as i64))),
    ("patch", |it| Some(Value::Int(downcast::<Version>(it)?.0.patch as i64))),
];

const OF_TWO: [(&str, OfTwo); 5] = [
    ("compareTo", |one, other| Some(Value::Int(compare(one, other)? as i64))),
    ("isLessThan", |one, other| Some(compare(one, other)?.is_lt().into())),
    ("isGreaterThan", |one, other| Some(compare(one, other)?.is_gt().into())),
    ("add", |one, other| Some(amount(quantity(one)? + quantity(other)?))),
    ("sub", |one, other| Some(amount(quantity(one)? - quantity(other)?))),
];

fn functions() -> Context<'static, 'static> {
    let mut context = Context::with_env(Arc::clone(&ENVIRONMENT));
    let checked = |name, value: Option<Value>| {
        value.ok_or_else(|| ExecutionError::function_error(name, "it cannot take this value"))
    };
    let mut added = Vec::new();
    for (name, call) in OF_TEXT {
        added.push(context.add_function(name, move |text: Arc<String>| checked(name, call(&text))));
    }
    for (name, call) in OF_ONE {
        added.push(
            context.add_function(name, move |This(it): This<Value>| checked(name, call(&it))),
        );
    }
    for (name, call) in OF_TWO {
        let method = move |This(one): This<Value>, other: Value| checked(name, call(&one, &other));
        added.push(context.add_function(name, method));
    }
    debug_assert!(added.iter().all(Result::is_ok), "a name is taken");
    context
}
