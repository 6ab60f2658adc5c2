//! The evaluator.

use std::{ops::ControlFlow, rc::Rc};

use crate::{
    EvalError,
    error::Result,
    expr::{Expr, Fold, Item, Loop, Op, Selection},
    library::{Call, Cost, Overload, sort_by_key},
    meter::Meter,
    value::{Entries, Initialised, Key, Map, Value},
};

/// What Kubernetes charges for each turn of the cheapest loop.
const TURN_COST: u64 = 2;
/// Deeper than any one expression. Only a chain of policy variables can reach it.
const MAX_DEPTH: usize = 256;
const MAX_MESSAGE_BYTES: usize = 5 << 10;

/// A policy variable's expression, or why it has none.
pub(crate) type Variable = Result<Expr>;

pub(crate) struct Evaluator<'a, 'm> {
    meter: &'m Meter,
    slots: Vec<Value<'a>>,
    globals: usize,
    /// The arguments of the calls in progress, so that a call allocates nothing.
    arguments: Vec<Value<'a>>,
    variables: &'a [Variable],
    /// The variables that have been evaluated.
    known: Vec<Option<Result<Value<'a>>>>,
    depth: usize,
    /// In these maps a missing key reads as an empty map, as the domains of a device's attributes do.
    pub open_maps: Vec<Map<'a>>,
}

impl<'a, 'm> Evaluator<'a, 'm> {
    pub fn new(meter: &'m Meter, globals: Vec<Value<'a>>, variables: &'a [Variable]) -> Self {
        let known = vec![None; variables.len()];
        let (arguments, open_maps) = (Vec::new(), Vec::new());
        Self { meter, globals: globals.len(), slots: globals, arguments, variables, known, depth: 0, open_maps }
    }

    /// Evaluates a whole expression, within the limit for one.
    pub fn run(&mut self, expr: &'a Expr) -> Result<Value<'a>> {
        let meter = self.meter;
        meter.limit(|| self.eval(expr))
    }

    /// Evaluates an expression and converts its value, within the limit for one.
    pub fn run_into<T>(&mut self, expr: &'a Expr, convert: fn(&Value, &Meter) -> Result<T>) -> Result<T> {
        let meter = self.meter;
        meter.limit(|| convert(&self.eval(expr)?, meter))
    }

    /// Evaluates a `messageExpression`. A text that is blank, very long or on several lines counts as none.
    pub fn message(&mut self, expr: &'a Expr) -> Result<Option<String>> {
        let Value::String(text) = self.run(expr)? else { return Ok(None) };
        let text = text.trim();
        Ok((!text.is_empty() && text.len() <= MAX_MESSAGE_BYTES && !text.contains(['\n', '\r'])).then(|| text.into()))
    }

    fn eval(&mut self, expr: &'a Expr) -> Result<Value<'a>> {
        if self.depth >= MAX_DEPTH {
            return Err(EvalError::new("the variables depend on each other too deeply"));
        }
        self.depth += 1;
        let value = match &expr.op {
            Op::Literal(literal) => Ok(literal.into()),
            Op::Slot(slot) => self.slot(*slot),
            Op::Variable(position) => self.variable(*position),
            Op::Select { operand, field, mode } => self.select(operand, field, *mode),
            Op::Index { operand, index, optional } => self.index(operand, index, *optional),
            Op::List(items) => self.list(items),
            Op::Map(entries) => self.map(entries),
            Op::Initialiser { name, fields } => self.initialiser(name, fields),
            Op::Logic { decisive, operands } => self.logic(*decisive, operands),
            Op::Conditional(operands) => self.conditional(operands),
            Op::Fallback { unwrap, operands } => self.fallback(*unwrap, operands),
            Op::MapOptional { flat, operand, body } => self.map_optional(*flat, operand, body),
            Op::Loop(comprehension) => self.comprehension(comprehension),
            Op::Call { overloads, arguments } => self.call(overloads, arguments),
        };
        self.depth -= 1;
        value?.within_depth()
    }

    fn test(&mut self, expr: &'a Expr) -> Result<bool> {
        self.eval(expr)?.as_bool()
    }

    fn slot(&self, slot: usize) -> Result<Value<'a>> {
        self.meter.charge(1)?;
        self.slots.get(slot).cloned().ok_or_else(|| EvalError::new("a name has no value"))
    }

    fn variable(&mut self, position: usize) -> Result<Value<'a>> {
        self.meter.charge(2)?;
        let Some(variable) = self.variables.get(position) else { return Err(EvalError::new("no such variable")) };
        if let Some(known) = &self.known[position] {
            return known.clone();
        }
        // Its own loops number their slots from the end of the globals.
        let locals = self.slots.split_off(self.globals);
        let value = variable.as_ref().map_err(Clone::clone).and_then(|expr| self.run(expr));
        self.slots.extend(locals);
        self.known[position].insert(value).clone()
    }

    fn select(&mut self, operand: &'a Expr, field: &'a str, mode: Selection) -> Result<Value<'a>> {
        let (operand, field) = (self.eval(operand)?, Value::from(field));
        if mode == Selection::Presence {
            // Kubernetes charges nothing for this.
            self.meter.compare()?;
            return Ok(look_up(&operand, &field)?.is_some().into());
        }
        self.member(&operand, &field, mode == Selection::Optional)
    }

    fn index(&mut self, operand: &'a Expr, index: &'a Expr, optional: bool) -> Result<Value<'a>> {
        let (operand, index) = (self.eval(operand)?, self.eval(index)?);
        self.member(&operand, &index, optional)
    }

    fn member(&self, operand: &Value<'a>, key: &Value<'a>, optional: bool) -> Result<Value<'a>> {
        self.meter.charge(1)?;
        self.meter.read_bytes(key.text_bytes())?;
        let is_open = || matches!(operand, Value::Map(map) if self.open_maps.iter().any(|open| open.is(map)));
        let found = look_up(operand, key)?.or_else(|| is_open().then(|| Value::Map(Map::new(Entries::new()))));
        if let Some(Value::Bytes(decoded)) = &found {
            self.meter.read_bytes(decoded.len())?;
        }
        match (found, operand) {
            (found, _) if optional || matches!(operand, Value::Optional(_)) => Ok(Value::optional(found)),
            (Some(found), _) => Ok(found),
            (None, Value::List(_)) => Err(EvalError::new(format!("index out of bounds: {}", Key::require(key)?))),
            (None, _) => Err(EvalError::no_such_key(&Key::require(key)?.to_string())),
        }
    }

    fn item(&mut self, item: &'a Item) -> Result<Option<Value<'a>>> {
        self.meter.compare()?;
        let value = self.eval(&item.value)?;
        if item.optional { Ok(value.as_optional()?.cloned()) } else { Ok(Some(value)) }
    }

    fn list(&mut self, items: &'a [Item]) -> Result<Value<'a>> {
        // Kubernetes builds a list of constants only once, so it charges less for it than it estimates.
        self.meter.copy_items(items.len() + 1)?;
        let items = items.iter().filter_map(|item| self.item(item).transpose());
        Ok(items.collect::<Result<Vec<_>>>()?.into())
    }

    fn map(&mut self, items: &'a [(Expr, Item)]) -> Result<Value<'a>> {
        self.meter.charge(items.len() as u64 + 1)?;
        let mut entries = Entries::new();
        for (key, item) in items {
            let key = self.eval(key)?;
            self.meter.read_bytes(key.text_bytes())?;
            if let Some(value) = self.item(item)? {
                entries.insert(Key::require(&key)?, (key, value));
            }
        }
        Ok(Value::Map(Map::new(entries)))
    }

    fn initialiser(&mut self, name: &'a str, fields: &'a [(String, Item)]) -> Result<Value<'a>> {
        self.meter.charge(fields.len() as u64 + 1)?;
        let mut entries = Entries::new();
        for (field, item) in fields {
            let key = Value::from(field.as_str());
            if let Some(value) = self.item(item)? {
                entries.insert(Key::require(&key)?, (key, value));
            }
        }
        Ok(Value::Initialised(Rc::new(Initialised { name, fields: Map::new(entries) })))
    }

    fn logic(&mut self, decisive: bool, operands: &'a [Expr; 2]) -> Result<Value<'a>> {
        self.meter.compare()?;
        let mut verdict = Verdict::new(decisive);
        for operand in operands {
            if verdict.hear(self.test(operand)).is_break() {
                break;
            }
        }
        verdict.so_far.map(Value::Bool)
    }

    fn conditional(&mut self, [condition, yes, no]: &'a [Expr; 3]) -> Result<Value<'a>> {
        let branch = if self.test(condition)? { yes } else { no };
        self.eval(branch)
    }

    fn fallback(&mut self, unwrap: bool, [first, second]: &'a [Expr; 2]) -> Result<Value<'a>> {
        let first = self.eval(first)?;
        match first.as_optional()? {
            Some(held) if unwrap => Ok(held.clone()),
            Some(_) => Ok(first),
            None => self.eval(second),
        }
    }

    fn map_optional(&mut self, flat: bool, operand: &'a Expr, body: &'a Expr) -> Result<Value<'a>> {
        let operand = self.eval(operand)?;
        let Some(held) = operand.as_optional()? else { return Ok(operand) };
        self.slots.push(held.clone());
        let value = self.eval(body);
        self.slots.pop();
        if flat { value } else { Ok(Value::optional(Some(value?))) }
    }

    fn comprehension(&mut self, comprehension: &'a Loop) -> Result<Value<'a>> {
        let range = self.eval(&comprehension.range)?;
        let (pairs, is_list): (Box<dyn Iterator<Item = _>>, _) = match &range {
            Value::List(list) => (Box::new(list.iter().enumerate().map(|(at, item)| Ok((at.into(), item?)))), true),
            Value::Map(map) => (map.iter(), false),
            _ => return Err(EvalError::no_overload()),
        };
        if comprehension.fold == Fold::Sorted {
            self.meter.charge(Cost::Sort.of(&|_| range.size() as u64))?;
        }
        let mut result = Folded::new(comprehension.fold);
        for pair in pairs {
            self.meter.charge(TURN_COST)?;
            let (key, value) = pair?;
            let outer = self.slots.len();
            let subject = if comprehension.fold == Fold::Sorted { value.clone() } else { key.clone() };
            match (comprehension.two_variables, is_list) {
                (true, _) => self.slots.extend([key, value]),
                (false, true) => self.slots.push(value),
                (false, false) => self.slots.push(key),
            }
            let outcome = self.turn(comprehension).transpose();
            self.slots.truncate(outer);
            if let Some(outcome) = outcome
                && result.add(subject, outcome, self.meter)?.is_break()
            {
                break;
            }
        }
        result.finish(self.meter)
    }

    /// The body's value, unless the filter skips this turn.
    fn turn(&mut self, comprehension: &'a Loop) -> Result<Option<Value<'a>>> {
        match &comprehension.filter {
            Some(filter) if !self.test(filter)? => Ok(None),
            _ => self.eval(&comprehension.body).map(Some),
        }
    }

    fn call(&mut self, overloads: &[&Overload], arguments: &'a [Expr]) -> Result<Value<'a>> {
        let start = self.arguments.len();
        let evaluated = arguments.iter().try_for_each(|it| self.eval(it).map(|value| self.arguments.push(value)));
        let call = Call { arguments: &self.arguments[start..], meter: self.meter };
        let value = evaluated.and_then(|()| call.dispatch(overloads));
        self.arguments.truncate(start);
        value
    }
}

/// `None` if there is nothing under the key. Only an optional's contents can have members, not the optional itself.
fn look_up<'a>(operand: &Value<'a>, key: &Value<'a>) -> Result<Option<Value<'a>>> {
    match operand {
        Value::Map(map) => map.get(key),
        Value::Initialised(object) => object.fields.get(key),
        Value::List(list) => match Key::of(key) {
            Some(Key::Integer(index)) => usize::try_from(index).ok().and_then(|index| list.get(index)).transpose(),
            _ => Err(EvalError::new(format!("a list has no member of type {}", key.kind().name()))),
        },
        Value::Optional(Some(held)) => look_up(held, key),
        _ => Ok(None),
    }
}

/// The outcome of `&&`, `||`, `all` or `exists`. A decisive operand outweighs the failure of any other.
struct Verdict {
    decisive: bool,
    so_far: Result<bool>,
}

impl Verdict {
    fn new(decisive: bool) -> Self {
        Self { decisive, so_far: Ok(!decisive) }
    }

    fn hear(&mut self, outcome: Result<bool>) -> ControlFlow<()> {
        if outcome == Ok(self.decisive) || outcome == Err(EvalError::OverBudget) {
            self.so_far = outcome;
            return ControlFlow::Break(());
        }
        if self.so_far.is_ok() {
            self.so_far = outcome;
        }
        ControlFlow::Continue(())
    }
}

/// What a loop has gathered so far.
enum Folded<'a> {
    Verdict(Verdict),
    Count(usize),
    List(Vec<Value<'a>>),
    Map(Entries<'a>),
    Entries(Entries<'a>),
    /// Each item after its key.
    Sorted(Vec<(Value<'a>, Value<'a>)>),
}

impl<'a> Folded<'a> {
    fn new(fold: Fold) -> Self {
        match fold {
            Fold::All | Fold::Exists => Self::Verdict(Verdict::new(fold == Fold::Exists)),
            Fold::ExistsOne => Self::Count(0),
            Fold::List => Self::List(Vec::new()),
            Fold::Sorted => Self::Sorted(Vec::new()),
            Fold::Map => Self::Map(Entries::new()),
            Fold::Entries => Self::Entries(Entries::new()),
        }
    }

    /// `subject` is the item for a sort, and otherwise its index or key.
    fn add(&mut self, subject: Value<'a>, outcome: Result<Value<'a>>, meter: &Meter) -> Result<ControlFlow<()>> {
        match self {
            Self::Verdict(verdict) => return Ok(verdict.hear(outcome.and_then(|value| value.as_bool()))),
            Self::Count(count) => *count += usize::from(outcome?.as_bool()?),
            Self::List(items) => items.push(outcome?),
            Self::Map(entries) => insert_new(entries, subject, outcome?, meter)?,
            Self::Sorted(pairs) => pairs.push((outcome?, subject)),
            Self::Entries(entries) => {
                let Value::Map(map) = outcome? else { return Err(EvalError::no_overload()) };
                map.iter()
                    .try_for_each(|entry| entry.and_then(|(key, value)| insert_new(entries, key, value, meter)))?;
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn finish(self, meter: &Meter) -> Result<Value<'a>> {
        match self {
            Self::Verdict(verdict) => verdict.so_far.map(Value::Bool),
            Self::Count(count) => Ok((count == 1).into()),
            Self::List(items) => Ok(items.into()),
            Self::Sorted(pairs) => sort_by_key(pairs, meter),
            Self::Map(entries) | Self::Entries(entries) => Ok(Value::Map(Map::new(entries))),
        }
    }
}

fn insert_new<'a>(entries: &mut Entries<'a>, key: Value<'a>, value: Value<'a>, meter: &Meter) -> Result<()> {
    meter.charge(2)?;
    meter.read_bytes(key.text_bytes())?;
    match entries.insert(Key::require(&key)?, (key, value)) {
        Some((key, _)) => Err(EvalError::new(format!("the key {} already exists", Key::require(&key)?))),
        None => Ok(()),
    }
}
