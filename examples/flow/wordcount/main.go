// Command wordcount counts the words in a file of JSON Lines:
//
//	go run ./examples/flow/wordcount examples/flow/wordcount/log.jsonl
package main

import (
	"context"
	"log"
	"os"
	"strings"
	"unicode"

	"github.com/blinklist/blinklist/connectors/standard"
	"github.com/blinklist/blinklist/flow"
)

type line struct{ Text string }

type count struct {
	Word string
	N    int64
}

var split = flow.NewFunc("split@1", func(l line) (counts []count, _ error) {
	for word := range strings.FieldsFuncSeq(l.Text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		counts = append(counts, count{strings.ToLower(word), 1})
	}
	return counts, nil
})

var add = flow.NewReducer("add@1", func(a, b count) count { return count{a.Word, a.N + b.N} })

func run(path string) error {
	job := flow.NewJob("wordcount")
	lines := flow.From[line](job, flow.Table{Name: "lines", Options: map[string]string{"connector": "filesystem", "path": path, "format": "json"}})
	words := flow.FlatMap(lines, split)
	flow.KeyBy(words, func(c *count) *string { return &c.Word }).Reduce(add).View("counts", nil)

	job.Statement("SELECT * FROM counts ORDER BY n DESC, word LIMIT 5")
	return job.Run(context.Background(), standard.Connectors(), "table", os.Stdout)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: wordcount FILE")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
