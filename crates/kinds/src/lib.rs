//! What each kind defaults, refuses and prints.
