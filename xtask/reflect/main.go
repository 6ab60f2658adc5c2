// Prints, as JSON, the facts about one Kubernetes release that its server does not publish.
// `cargo xtask table` runs it with that release's modules.
package main

import (
	"encoding/json"
	"log"
	"os"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	gates := featureGates()
	must(json.NewEncoder(os.Stdout).Encode(map[string]any{
		"types":  stableTypes(),
		"layout": templateLayout(),
		"gates":  gates,
		"roles":  rolesByGates(gates),
	}))
}
