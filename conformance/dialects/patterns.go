package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

type patternVerdict struct {
	Pattern string `json:"pattern"`
	Error   string `json:"error,omitempty"`
	// For each text, all the matches in it.
	Matches map[string][]string `json:"matches,omitempty"`
}

var (
	letters = strings.Split("aaabbbkKsS019_-. \n\t\v:]{&éÉßſK٣αΣς中😀\u0378\U00010D4A", "")
	atoms   = strings.Fields(`a a a b b k S 0 _ - é ß σ 中 . . ^ $ ] } { \d \D \w \W \s \S \b \B \A \z \n \t \v \. \- \_ \<
		\x61 \x{e9} \141 \0 \Qa.\E \Q\E \pL \PL \pN \p{Lu} \p{^Ll} \P{^Greek} \p{Han} \p{Any} \pC (?i) (?s) (?m) (?U) (?-i)`)
	members = strings.Fields(`a b k s a-c A-Z 0-9 - ^ [ && ~~ -- é α-ω \x00-\x{10FFFF} \x{D7FF}-\x{DFFF} \d \W \s \S \n \] \pL
		\P{Lu} \p{Nd} [:alpha:] [:^lower:] [:space:] [:word:] [:punct:] [:upper:] [:^ascii:] [:graph:] [:cntrl:]`)
	repeats = strings.Fields(`* + ? * + ? *? +? ?? {2} {0} {1,} {0,2} {1,3}? {2,} {,2} {01} {40}`)
	openers = strings.Fields(`( ( (?: (?: (?i: (?s-i: (?mU: (?P<n> (?<1>`)
	strays  = strings.Fields(`( ) [ ] [^ \ * + ? { {1001} {3,2} {1000} {99999999999} | - (? (?= (?<! (?P (?P< (?P=n) (?x) (?-) (?i-
		(?) (?#) \1 \8 \18 \u0041 \e \Z \C \E \Q \h \é \x \xg \x{} \x{110000} \p \p{ \p{} \pX [:nope:] [: :] z-a \b`)
	oddNames = strings.Fields(`Assigned ASCII any Grek Latn IsGreek IsL Alphabetic sc=Greek L& Unknown Garay Lé ^ l_u`)
	// Go 1.25 and 1.26 refuse the scripts whose names have two words. Earlier versions take them, and so does kelson.
	scripts = slices.DeleteFunc(slices.Sorted(maps.Keys(unicode.Scripts)), func(name string) bool { return name[1:] != strings.ToLower(name[1:]) })
	names   = slices.Concat(slices.Sorted(maps.Keys(unicode.Categories)), scripts,
		slices.Sorted(maps.Keys(unicode.CategoryAliases)), oddNames, oddNames)
)

func (g generator) pattern() string {
	if g.oneIn(12) {
		name := g.pick(names...)
		return g.pick("", "", "(?i)") + g.pick(`\p{`, `\P{`) + g.pick(name, name, strings.ToLower(name)) + "}"
	}
	pattern := g.pick("", "", "", "(?i)") + g.alternatives(2)
	if g.oneIn(3) {
		return g.damage(pattern, strays)
	}
	return pattern
}

func (g generator) alternatives(depth int) string {
	var text strings.Builder
	for range g.IntN(4) + depth/2 {
		switch kind := g.IntN(6); {
		case kind == 0 && depth > 0:
			text.WriteString(g.pick(openers...) + g.alternatives(depth-1) + ")")
		case kind == 1:
			text.WriteString(g.pick("[", "[", "[^", "[]") + g.pick(members...) + g.pick("", g.pick(members...)) + "]")
		default:
			text.WriteString(g.pick(atoms...))
		}
		if g.oneIn(3) {
			text.WriteString(g.pick(repeats...))
		}
	}
	if g.oneIn(4) {
		return text.String() + "|" + g.alternatives(depth)
	}
	return text.String()
}

func judgePattern(g generator, pattern string) patternVerdict {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return patternVerdict{Pattern: pattern, Error: err.Error()}
	}
	matches := map[string][]string{}
	for _, length := range []int{g.IntN(3), 5, 12} {
		text := ""
		for range length {
			text += g.pick(letters...)
		}
		matches[text] = append([]string{}, compiled.FindAllString(text, -1)...)
	}
	return patternVerdict{Pattern: pattern, Matches: matches}
}
