package dataflow

import (
	"slices"

	"github.com/blinklist/blinklist/statecodec"
)

// stringBytes is what a string in a list costs beside its bytes.
const stringBytes = 24

func sizeOf(rows []string) (size int) {
	for _, row := range rows {
		size += stringBytes + len(row)
	}
	return size
}

func writeList[T any](w *statecodec.Writer, list []T, write func(T)) {
	w.Count(len(list))
	for _, item := range list {
		write(item)
	}
}

func readList[T any](r *statecodec.Reader, read func() T) (list []T) {
	for range r.Count() {
		list = append(list, read())
	}
	return slices.Clip(list)
}
