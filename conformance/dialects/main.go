// Command dialects prints what Go makes of generated regular expressions and YAML, one JSON verdict to a line.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"log"
	"math/rand/v2"
	"os"
)

// A generator makes choices that depend only on its seed.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// damage inserts one of the pieces at a random place, or removes a character, or cuts the text short.
func (g generator) damage(text string, pieces []string) string {
	runes := []rune(text)
	at := g.IntN(len(runes) + 1)
	switch g.IntN(6) {
	case 0:
		return string(runes[:at])
	case 1:
		return string(runes[:at]) + string(runes[min(at+1, len(runes)):])
	default:
		return string(runes[:at]) + g.pick(pieces...) + string(runes[at:])
	}
}

func main() {
	seed := flag.Uint64("seed", 1, "decides the cases")
	count := flag.Int("count", 1500, "how many cases to generate")
	flag.Parse()
	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	out := bufio.NewWriter(os.Stdout)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	switch flag.Arg(0) {
	case "patterns":
		for range *count {
			check(encoder.Encode(judgePattern(g, g.pattern())))
		}
	case "yaml":
		for range *count {
			check(encoder.Encode(judgeYAML(g.document())))
		}
	case "files":
		for _, path := range flag.Args()[1:] {
			text, err := os.ReadFile(path)
			check(err)
			for _, document := range separator.Split(string(text), -1) {
				check(encoder.Encode(judgeYAML(document)))
			}
		}
	default:
		log.Fatal("usage: dialects [-seed N] [-count N] patterns | yaml | files FILE...")
	}
	check(out.Flush())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
