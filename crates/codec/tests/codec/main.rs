mod bad_input;
mod fixtures;
mod round_trip;
mod yaml;
