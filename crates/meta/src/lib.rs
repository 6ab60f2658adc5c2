//! Names, selectors, quantities, field errors and Status.
