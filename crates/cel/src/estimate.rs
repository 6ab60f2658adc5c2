//! The most that a rule can cost, judged from its schema alone.
//!
//! The figures follow Kubernetes' own, blind spots included, so that both accept the same rules.

use kelson_table::{Change, Profile};

use crate::{
    expr::{Expr, Fold, Literal, Loop, Op, Selection},
    library::{Cost, Function, Growth, NEW_LIST, Overload, tenth},
    types::Shape,
    types::{Kind, Type},
};

const LIST_COST: u64 = 10;
const MAP_COST: u64 = 30;
const OBJECT_COST: u64 = 40;
const UNBOUNDED: u64 = u64::MAX;
/// Before, `matches(a, b)` cost one step, unlike `a.matches(b)`.
const COSTS_GLOBAL_MATCHES: Change = Change::since("1.37");
const BOUNDS_URL_PARTS: Change = Change::since("1.38");

/// The cost of an expression whose two globals, `self` and `oldSelf`, have the given shape.
pub(crate) fn estimate(expr: &Expr, shape: &Shape, profile: Profile) -> u64 {
    Estimator { profile, root: shape, slots: vec![Extent::of(shape); 2] }.visit(expr).0
}

/// What is known of a value's size.
#[derive(Clone, Copy, Default)]
struct Extent<'a> {
    size: Option<u64>,
    origin: Origin<'a>,
    /// The size of the largest item, in a literal.
    item_size: Option<u64>,
}

#[derive(Clone, Copy, Default)]
enum Origin<'a> {
    /// The value was computed. Kubernetes takes its parts to be like `self`.
    #[default]
    Computed,
    Schema(&'a Shape),
    /// The value was reached by a path that the schema does not have.
    Lost,
}

impl<'a> Extent<'a> {
    fn of(shape: &'a Shape) -> Self {
        Self { size: Some(shape.max_size), origin: Origin::Schema(shape), item_size: None }
    }

    fn sized(size: u64) -> Self {
        Self { size: Some(size), ..Self::default() }
    }

    fn size(self) -> u64 {
        self.size.unwrap_or(UNBOUNDED)
    }

    fn item_size(self) -> u64 {
        let declared = if let Origin::Schema(shape) = self.origin { shape.element() } else { None };
        declared.map(|items| items.max_size).or(self.item_size).unwrap_or(UNBOUNDED)
    }
}

struct Estimator<'a> {
    profile: Profile,
    root: &'a Shape,
    slots: Vec<Extent<'a>>,
}

impl<'a> Estimator<'a> {
    fn visit(&mut self, expr: &Expr) -> (u64, Extent<'a>) {
        let (cost, mut extent) = match &expr.op {
            Op::Literal(Literal::Type(_)) => (1, Extent::sized(0)),
            Op::Literal(literal) => (0, Extent::sized(literal_size(literal))),
            Op::Slot(slot) => (1, self.slots.get(*slot).copied().unwrap_or_default()),
            Op::Variable(_) => (2, Extent::default()),
            Op::Select { operand, field, mode } => self.select(operand, field, *mode),
            Op::Index { operand, index, optional } => {
                let ((cost, container), (index_cost, _)) = (self.visit(operand), self.visit(index));
                let is_plain = !optional && matches!(operand.ty, Type::List(_) | Type::Map(..));
                (sum([cost, index_cost, 1]), if is_plain { self.element(container) } else { Extent::default() })
            }
            Op::List(items) => self.literal(LIST_COST, items.iter().map(|item| &item.value)),
            Op::Map(entries) => {
                let keys = sum(entries.iter().map(|(key, _)| self.visit(key).0));
                self.literal(sum([MAP_COST, keys]), entries.iter().map(|(_, item)| &item.value))
            }
            Op::Initialiser { fields, .. } => self.literal(OBJECT_COST, fields.iter().map(|(_, item)| &item.value)),
            Op::Logic { operands, .. } => (sum(operands.iter().map(|it| self.visit(it).0)), Extent::default()),
            Op::Conditional(operands) => {
                let [(condition, _), (yes, first), (no, second)] = operands.each_ref().map(|it| self.visit(it));
                let size = Some(first.size().max(second.size()));
                let item_size = first.item_size.max(second.item_size);
                (sum([condition, yes.max(no)]), Extent { size, item_size, origin: Origin::Computed })
            }
            Op::Fallback { operands, .. } => {
                (sum(operands.iter().map(|it| self.visit(it).0).chain([1])), Extent::default())
            }
            Op::MapOptional { flat, operand, body } => {
                let (cost, _) = self.visit(operand);
                self.slots.push(Extent::default());
                let (body, _) = self.visit(body);
                self.slots.pop();
                (sum([cost, cost, LIST_COST, body, if *flat { 3 } else { 4 }]), Extent::default())
            }
            Op::Loop(comprehension) => self.comprehension(comprehension),
            Op::Call { overloads, arguments } => self.call(overloads, arguments),
        };
        if extent.size.is_none() && is_scalar(&expr.ty) {
            extent.size = Some(1);
        }
        (cost, extent)
    }

    fn select(&mut self, operand: &Expr, field: &str, mode: Selection) -> (u64, Extent<'a>) {
        let (cost, parent) = self.visit(operand);
        match mode {
            Selection::Presence => (cost, Extent::default()),
            Selection::Optional => (sum([cost, 1]), Extent::default()),
            Selection::Value => {
                let extent = self.part(parent, |shape| shape.field(field).map(|(_, shape)| &**shape));
                (sum([cost, operand.ty.is(Kind::Map).into()]), extent)
            }
        }
    }

    fn element(&self, container: Extent<'a>) -> Extent<'a> {
        self.part(container, |shape| shape.element().map(AsRef::as_ref))
    }

    fn part(&self, whole: Extent<'a>, step: impl Fn(&'a Shape) -> Option<&'a Shape>) -> Extent<'a> {
        match whole.origin {
            Origin::Computed => Extent::of(self.root),
            Origin::Schema(shape) if let Some(part) = step(shape) => Extent::of(part),
            Origin::Schema(_) | Origin::Lost => Extent { origin: Origin::Lost, ..Extent::default() },
        }
    }

    fn literal<'e>(&mut self, base_cost: u64, items: impl Iterator<Item = &'e Expr>) -> (u64, Extent<'a>) {
        let (mut cost, mut count, mut largest) = (base_cost, 0, 0);
        for item in items {
            let (item_cost, extent) = self.visit(item);
            (cost, count, largest) = (sum([cost, item_cost]), count + 1, largest.max(extent.size()));
        }
        (cost, Extent { item_size: Some(largest), ..Extent::sized(count) })
    }

    fn comprehension(&mut self, comprehension: &Loop) -> (u64, Extent<'a>) {
        let Loop { fold, range, two_variables, filter, body } = comprehension;
        let (range_cost, extent) = self.visit(range);
        let (is_list, outer) = (range.ty.is(Kind::List), self.slots.len());
        // A map's keys count as empty.
        let (key, value) = (Extent::sized(is_list.into()), self.element(extent));
        match two_variables {
            true => self.slots.extend([key, value]),
            false => self.slots.push(if is_list { value } else { key }),
        }
        let work = sum(filter.iter().chain([body]).map(|part| self.visit(part).0));
        self.slots.truncate(outer);

        // What the macro's own bookkeeping costs: once, and for each turn.
        let (once, each) = match fold {
            Fold::All => (1, 3),
            Fold::Exists => (1, 4),
            Fold::ExistsOne => (2, 2),
            Fold::List => (LIST_COST + 1, LIST_COST + 2),
            Fold::Map => (MAP_COST + 1, 3),
            Fold::Entries => (MAP_COST + 1, 2),
            Fold::Sorted => (sum([2 * LIST_COST + 3, sort_cost(extent.size(), &body.ty)]), LIST_COST + 2),
        };
        let size = match fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => 1,
            Fold::List | Fold::Map | Fold::Entries => extent.size(),
            Fold::Sorted => extent.size().saturating_pow(2),
        };
        (sum([range_cost, once, extent.size().saturating_mul(sum([each, work]))]), Extent::sized(size))
    }

    fn call(&mut self, overloads: &[&Overload], arguments: &[Expr]) -> (u64, Extent<'a>) {
        let (costs, extents): (Vec<_>, Vec<_>) = arguments.iter().map(|argument| self.visit(argument)).unzip();
        let cost = overloads.iter().map(|it| own_cost(it, arguments, &extents, self.profile)).max().unwrap_or(1);
        let size =
            overloads.iter().filter_map(|it| result_size(it.function.growth, arguments, &extents, self.profile)).max();
        (sum([sum(costs), cost]), Extent { size, ..Extent::default() })
    }
}

fn own_cost(overload: &Overload, arguments: &[Expr], extents: &[Extent], profile: Profile) -> u64 {
    let Function { cost, growth, .. } = *overload.function;
    let (first, first_type) = (extents.first().copied().unwrap_or_default(), arguments.first().map(|it| &it.ty));
    match (cost, first_type) {
        (Cost::Compare, Some(Type::Plain(Kind::Format))) => 7,
        (Cost::Compare, Some(Type::Plain(kind))) if is_parsed(*kind) => 1,
        (Cost::EachItem, Some(Type::List(item))) if item.kind().is_some_and(Kind::is_text) => {
            first.size().saturating_mul(sum([1, tenth(first.item_size())]))
        }
        (Cost::Match, _) if !overload.is_method && !profile.has(COSTS_GLOBAL_MATCHES) => 1,
        (Cost::Build, _) => sum([NEW_LIST, result_size(growth, arguments, extents, profile).unwrap_or(UNBOUNDED)]),
        (Cost::Flatten, _) => {
            let depth = arguments.get(1).map_or(1, |depth| count(depth).unwrap_or(UNBOUNDED));
            sum([NEW_LIST, first.size().saturating_mul(depth)])
        }
        (Cost::Sort, Some(Type::List(item))) => sort_cost(first.size(), item),
        (Cost::Join, _) => tenth(joined_size(extents)),
        _ => cost.of(&|position| extents.get(position).map_or(0, |extent| extent.size())),
    }
}

fn result_size(growth: Growth, arguments: &[Expr], extents: &[Extent], profile: Profile) -> Option<u64> {
    let size = |position: usize| extents.get(position).map_or(0, |extent| extent.size());
    let literal = |position: usize| match &arguments.get(position)?.op {
        Op::Literal(literal) => Some(literal),
        _ => None,
    };
    Some(match growth {
        Growth::Unknown => return None,
        Growth::Times(factor) => size(0).saturating_mul(factor),
        Growth::UrlPart(factor) => return profile.has(BOUNDS_URL_PARTS).then(|| size(0).saturating_mul(factor)),
        Growth::Square => size(0).saturating_pow(2),
        Growth::Range => count(arguments.first()?).unwrap_or(UNBOUNDED),
        Growth::Slice => {
            let end = count(arguments.get(2)?).unwrap_or(size(0));
            end.checked_sub(count(arguments.get(1)?).unwrap_or(0)).unwrap_or(UNBOUNDED)
        }
        Growth::Sum => sum([size(0), size(1)]),
        Growth::Join => joined_size(extents),
        Growth::Split => match literal(2) {
            Some(Literal::Int(limit)) => u64::try_from(*limit).unwrap_or(size(0)),
            _ => size(0),
        },
        Growth::Replace => match literal(1).map_or(0, literal_size) {
            0 => sum([size(0), sum([size(0), 1]).saturating_mul(size(2))]),
            old if size(2) <= old => size(0),
            old => size(0).div_ceil(old).saturating_mul(size(2)),
        },
    })
}

/// The value of an integer literal, or zero for a negative one.
fn count(expr: &Expr) -> Option<u64> {
    if let Op::Literal(Literal::Int(value)) = expr.op { Some(value.try_into().unwrap_or(0)) } else { None }
}

fn sort_cost(items: u64, key: &Type) -> u64 {
    let may_be_text = key.kind().is_none_or(Kind::is_text);
    sum([Cost::Sort.of(&|_| items), if may_be_text { items.saturating_pow(2) / 10 } else { 0 }])
}

fn joined_size(extents: &[Extent]) -> u64 {
    let Some(list) = extents.first() else { return 0 };
    let separators = list.size().saturating_sub(1).saturating_mul(extents.get(1).map_or(0, |it| it.size()));
    sum([list.size().saturating_mul(list.item_size()), separators])
}

fn literal_size(literal: &Literal) -> u64 {
    match literal {
        Literal::String(text) => text.chars().count() as u64,
        Literal::Pattern(pattern) => pattern.as_str().chars().count() as u64,
        Literal::Bytes(bytes) => bytes.len() as u64,
        _ => 1,
    }
}

fn is_scalar(ty: &Type) -> bool {
    match ty {
        Type::Optional(held) => is_scalar(held),
        _ => ty.kind().is_some_and(|kind| kind.is_ordered() && !kind.is_text()),
    }
}

/// The values that the libraries parse from text.
fn is_parsed(kind: Kind) -> bool {
    matches!(kind, Kind::Quantity | Kind::Url | Kind::Ip | Kind::Cidr | Kind::Semver)
}

fn sum(parts: impl IntoIterator<Item = u64>) -> u64 {
    parts.into_iter().fold(0, u64::saturating_add)
}
