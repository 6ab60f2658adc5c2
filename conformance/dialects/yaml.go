package main

import (
	"encoding/json"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

type yamlVerdict struct {
	YAML  string          `json:"yaml"`
	Error string          `json:"error,omitempty"`
	JSON  json.RawMessage `json:"json,omitempty"`
	// Whether strict field validation would report a repeated key.
	Repeats bool `json:"repeats,omitempty"`
}

var (
	separator = regexp.MustCompile(`(?m)^---.*\n`)
	words     = strings.Split(`a|b c|é|-|-f|--|a:b|a:|http://h/p?q=1|a#b|a #b|hi!|it's|a\'b|a\b|*|~|null|Null|nULL|y|N|yes|oN|Off|TRUE|=|<<|`+
		`0|-0|+1|007|08|0o17|0O7|0x1F|-0x1f|0b11|-0b1|0b-1|1_000|_1|1_|1.|.5|-.5|._5|.5_0|1.50|1e3|1E+3|1e-7|12e3456|0x1p4|1:30|1.2.3|`+
		`9223372036854775807|9223372036854775808|-9223372036854775809|123456789012345678.9|1e21|.inf|-.Inf|.nan|inf|+|.|`+
		`2001-01-02|2001-01-02T03:04:05Z|aGk=`, "|")
	escapes = strings.Fields(`\n \t \" \' \\ \\' \/ \x41 \u00e9 \U0001F600 \ud83d \0 \e \_ \N \q`)
	keys    = strings.Fields(`a a b b c d e "f" 'g' on n 1 0x10 2.50 1e7 0.00001 .inf ~ <<`)
	tags    = strings.Fields(`!!str !!str !!int !!float !!bool !!null !!binary !!timestamp !!map ! !mine !<tag:yaml.org,2002:str>`)
	litter  = []string{" ", "  ", "\t", "\n", "\n ", "\r\n", "#", " #", ":", ": ", "-", "- ", "? ", ",", "[", "]", "{", "}", `"`, "'",
		`\`, "!", "&", "*", "|", ">", "%", "@", "\n---\n", "\n...\n", "\u00a0", "\u0085", "\u2028", "\x07"}
)

func (g generator) document() string {
	text := g.pick("", "", "", "", "---\n", "# note\n", "\ufeff", "%YAML 1.1\n---\n")
	if g.oneIn(3) {
		text += "x: &x " + g.pick("{a: 1, b: 2}", "{a: 1, b: 2}", "[{c: 3}]", "1.0") + "\n"
	}
	text += g.mapping("", 2)
	if g.oneIn(3) {
		text = g.damage(text, litter)
	}
	if g.oneIn(4) {
		text = strings.TrimSuffix(text, "\n")
	}
	if g.oneIn(10) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

func (g generator) mapping(indent string, depth int) string {
	text := ""
	for range 1 + g.IntN(2) {
		if key := g.pick(keys...); key == "<<" {
			text += indent + "<<: " + g.pick("*x", "{a: 5}", "[{a: 6}, {a: 7, d: 8}]", "[*x]", "1") + "\n"
		} else {
			text += indent + key + ":" + g.block(indent, depth)
		}
	}
	return text
}

// block gives what follows a key or a dash, up to the end of its last line.
func (g generator) block(indent string, depth int) string {
	inner := indent + g.pick(" ", "  ")
	switch kind := g.IntN(8); {
	case kind == 0 && depth > 0:
		return g.pick("\n", " &x\n") + g.mapping(inner, depth-1)
	case kind == 1 && depth > 0:
		dash := g.pick(indent, inner)
		return "\n" + dash + "-" + g.block(dash, depth-1) + dash + "-" + g.block(dash, 0)
	case kind == 2:
		text := " " + g.pick("|", "|", ">", "|-", "|+", ">-", ">+", "|1", "| # note", "|#note") + "\n"
		for range g.IntN(4) {
			text += g.pick(inner+g.pick(words...), inner+g.pick(words...), inner+" more", inner+"\ttab", inner, "") + "\n"
		}
		return text
	default:
		return g.pick(" ", " ", " ", " ", "\t") + g.flow(inner, depth) + g.pick("", "", "", "", " # note", "#note", " ") + "\n"
	}
}

func (g generator) flow(indent string, depth int) string {
	gap := g.pick(" ", " ", " ", "", "\n"+indent, "\n")
	switch kind := g.IntN(16); {
	case kind < 2 && depth > 0:
		return "[" + g.flow(indent, depth-1) + "," + gap + g.flow(indent, depth-1) + g.pick("]", "]", ",]", gap+"]")
	case kind < 4 && depth > 0:
		return "{" + g.pick(keys...) + ":" + gap + g.flow(indent, depth-1) + g.pick("}", "}", ", z}", ", z:}", `, "z":}`)
	case kind == 4:
		return `"` + g.pick(words...) + g.pick("", gap, g.pick(escapes...)) + `"`
	case kind == 5:
		return "'" + g.pick(words...) + g.pick("", gap, "''", `\`, " !") + "'"
	case kind == 6:
		return g.pick(tags...) + " " + g.pick(words...)
	case kind == 7:
		return g.pick("*x", "&x 1", "&x [*x]", "", "!")
	default:
		return g.pick(words...)
	}
}

func judgeYAML(text string) yamlVerdict {
	converted, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		// The rest can show a map, whose order changes from run to run.
		cause, _, _ := strings.Cut(err.Error(), ", key:")
		return yamlVerdict{YAML: text, Error: cause}
	}
	_, err = yaml.YAMLToJSONStrict([]byte(text))
	return yamlVerdict{YAML: text, JSON: converted, Repeats: err != nil}
}
