package main

import (
	"testing"

	"github.com/blinklist/blinklist/connectors/standard"
)

func TestTheFleetsJobIsValid(t *testing.T) {
	if _, err := fleetJob().Check(standard.Connectors()); err != nil {
		t.Fatal(err)
	}
}
