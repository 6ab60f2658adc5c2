//! What functions cost, in Kubernetes' units. One formula serves the estimate and the run-time budget.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cost {
    Fixed(u64),
    /// This many passes over the text of the first argument.
    Passes(u64),
    /// A fixed part, and one pass over the text of the second argument.
    ReadsSecond(u64),
    /// One pass over both texts.
    Concatenate,
    /// One pass over the shorter of the two.
    Compare,
    /// The product of both texts.
    Search,
    /// The product of a text and a pattern.
    Match,
    /// Checking the second argument against a named format.
    Validate,
    /// A step for each item of the first argument.
    EachItem,
    /// A step for each item of the second argument.
    Membership,
    /// This many steps for each pair of items.
    EachPair(u64),
    /// One pass over the result.
    Join,
    /// A new list, and a step for each of its items.
    Build,
    /// A new list, and a step for each item and level.
    Flatten,
    /// A new list, and two steps for each pair of the first argument's items.
    Square,
    /// The same, and a little more for texts.
    Sort,
}

/// What a call that builds a list costs before its first item.
pub(crate) const NEW_LIST: u64 = 11;

/// How large a function's result can be, for estimates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Growth {
    Unknown,
    /// A multiple of the first argument.
    Times(u64),
    Sum,
    Join,
    Split,
    Replace,
    Slice,
    Range,
    Square,
    /// A multiple of the URL.
    UrlPart(u64),
}

impl Cost {
    /// `size` gives the size of the argument at a position.
    pub fn of(self, size: &dyn Fn(usize) -> u64) -> u64 {
        match self {
            Self::Fixed(cost) => cost,
            Self::Passes(passes) => tenth(size(0).saturating_mul(passes)),
            Self::ReadsSecond(fixed) => fixed + tenth(size(1)),
            Self::Concatenate => tenth(size(0).saturating_add(size(1))),
            Self::Compare => tenth(size(0).min(size(1))),
            Self::Search => tenth(size(0)).saturating_mul(tenth(size(1))),
            Self::Match => tenth(size(0).saturating_add(1)).saturating_mul(size(1).div_ceil(4)),
            Self::Validate => tenth(size(1)).saturating_mul(32),
            Self::EachItem => size(0),
            Self::Membership => size(1),
            Self::EachPair(steps) => size(0).saturating_mul(size(1)).saturating_mul(steps).saturating_add(1),
            // At run time the function charges for the text that it builds.
            Self::Join => tenth(size(0)),
            // So do these for their items.
            Self::Build | Self::Flatten => NEW_LIST,
            Self::Square | Self::Sort => Self::EachPair(2).of(&|_| size(0)).saturating_add(NEW_LIST - 1),
        }
    }
}

/// Ten bytes of text cost one unit.
pub(crate) fn tenth(bytes: u64) -> u64 {
    bytes.div_ceil(10)
}
