//! From source text to a checked [`Expr`].

mod call;
mod checker;
mod initialiser;
mod macros;

use std::{sync::LazyLock, thread};

use kelson_table::{Change, Profile};

use self::checker::Checker;
pub(crate) use self::checker::dotted_name;
use crate::{
    CompileError,
    error::excerpt,
    expr::Expr,
    types::{JSON_PATCH, Kind, OBJECT, Type},
};

/// A field's name may stand in backticks.
const QUOTED_FIELDS: Change = Change::since("1.37");
const MAX_SOURCE_CHARACTERS: usize = 100_000;
/// The parser's frames are large, and it allows about a hundred levels. Only what it touches takes memory.
const PARSER_STACK_BYTES: usize = 64 << 20;

/// Which functions an expression may use.
#[derive(Clone, Copy, Debug)]
pub enum Dialect {
    /// Those that a cluster allows in what is written to it. A function is allowed one version after it was added,
    /// so that a server of the version before can run the expression too.
    New(Profile),
    /// All, for an expression that was accepted once.
    Stored,
}

impl Dialect {
    fn has(self, change: Change) -> bool {
        match self {
            Self::New(profile) => profile.has(change),
            Self::Stored => true,
        }
    }
}

/// The names that an expression may use.
#[derive(Clone, Copy)]
pub(crate) struct Declarations<'a> {
    /// Each takes the slot at its position. One without a type keeps its slot, but cannot be used.
    pub globals: &'a [(&'static str, Option<Type>)],
    /// What `variables.NAME` may mean.
    pub variables: Option<&'a [(String, Type)]>,
    /// Whether `cel.bind` exists, as it does only for device selectors.
    pub has_bind: bool,
    /// For a device selector, whether `includes` exists, which lists as attributes bring.
    pub has_includes: Option<bool>,
    /// Whether `Object`, `JSONPatch` and `jsonpatch.escapeKey` exist, as they do only for mutations.
    pub has_patch_types: bool,
    pub dialect: Dialect,
}

impl<'a> Declarations<'a> {
    pub fn of(globals: &'a [(&'static str, Option<Type>)]) -> Self {
        Self {
            globals,
            variables: None,
            has_bind: false,
            has_includes: None,
            has_patch_types: false,
            dialect: Dialect::Stored,
        }
    }
}

/// The types that an expression's result may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Bool,
    String,
    StringOrNull,
    /// An `Object`.
    ApplyConfiguration,
    /// A list of `JSONPatch`.
    JsonPatch,
    Anything,
}

pub(crate) struct Compiled {
    pub expr: Expr,
    /// Whether each global is used.
    pub uses: Vec<bool>,
}

pub(crate) fn compile(source: &str, declarations: Declarations, returns: Returns) -> Result<Compiled, CompileError> {
    if source.chars().count() > MAX_SOURCE_CHARACTERS {
        return Err(CompileError::Invalid(format!("it is longer than {MAX_SOURCE_CHARACTERS} characters")));
    }
    let compiled = on_deep_stack(|| parse_and_check(source, declarations)).map_err(CompileError::Invalid)?;
    let ty = &compiled.expr.ty;
    let wanted = match returns {
        Returns::Bool if !ty.is(Kind::Bool) => "bool",
        Returns::String if !ty.is(Kind::String) => "string",
        Returns::StringOrNull if !ty.is(Kind::String) && !ty.is(Kind::Null) => "string or null",
        Returns::ApplyConfiguration if !ty.is_named(OBJECT) => OBJECT,
        Returns::JsonPatch if !matches!(ty, Type::List(item) if item.is_named(JSON_PATCH)) => "list(JSONPatch)",
        _ => return Ok(compiled),
    };
    Err(CompileError::WrongResult { wanted, found: ty.to_string() })
}

/// Only for [`on_deep_stack`].
pub(crate) fn parse(
    source: &str,
    quotes_fields: bool,
) -> Result<(cel::IdedExpr, cel::common::ast::SourceInfo), String> {
    // This environment has no macros, so they reach the checker as the calls that they were written as.
    static SYNTAX: LazyLock<cel::Env> = LazyLock::new(cel::Env::default);
    let parser = SYNTAX.parser().enable_optional_syntax(true).enable_ident_escape_syntax(quotes_fields);
    parser.parse_with_source_info(source).map_err(|failure| match failure.errors.first() {
        Some(error) => format!("{}:{}: {}", error.pos.0, error.pos.1, excerpt(&error.msg)),
        None => "syntax error".into(),
    })
}

fn parse_and_check(source: &str, declarations: Declarations) -> Result<Compiled, String> {
    let (tree, places) = parse(source, declarations.dialect.has(QUOTED_FIELDS))?;
    let mut checker = Checker::new(declarations);
    let expr = checker.check(&tree).map_err(|fault| {
        let offset = places.offset_for(fault.node).map_or(0, |(start, _)| start as usize);
        let before = &source[..source.floor_char_boundary(offset)];
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        format!("{}:{column}: {}", before.matches('\n').count() + 1, fault.message)
    })?;
    Ok(Compiled { expr, uses: checker.uses })
}

/// Runs `work` on a thread of its own, so that neither deep nesting nor a panic in the parser harms the caller.
pub(crate) fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().name("cel-compile".into()).stack_size(PARSER_STACK_BYTES);
        let worker = worker.spawn_scoped(scope, work).map_err(|error| format!("cannot start the parser: {error}"))?;
        let (mut worker, mut outcome) = (Some(worker), None);
        crate::blocking::run(&mut || outcome = worker.take().and_then(|worker| worker.join().ok()));
        outcome.unwrap_or_else(|| Err("syntax error".into()))
    })
}
