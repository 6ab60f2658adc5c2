//! Turns a release's feature gates into `gates.txt`.

use serde_json::Value;

use crate::{Line, comma_separated, text};

pub fn render(gates: &Value) -> String {
    let line = |(name, gate): (&String, &Value)| {
        let mut line = Line(name.clone());
        line.setting("stage", text(&gate["stage"]));
        line.flag("on", gate["on"] == true);
        line.flag("locked", gate["locked"] == true);
        line.setting("needs", &comma_separated(&gate["needs"]));
        line.finish()
    };
    gates.as_object().into_iter().flatten().map(line).collect()
}
