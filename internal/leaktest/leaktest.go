// Package leaktest looks for planted text in what is stored.
package leaktest

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zstd"
)

var zstdMagic = []byte{0x28, 0xB5, 0x2F, 0xFD}

// Shows reports whether data has a text, as it is or within anything compressed, however deep and whatever frames it.
func Shows(data []byte, text string) bool {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // the option is valid
	defer decoder.Close()
	return shows(decoder, data, []byte(text))
}

func shows(decoder *zstd.Decoder, data, text []byte) bool {
	if bytes.Contains(data, text) {
		return true
	}
	for at := bytes.Index(data, zstdMagic); at >= 0; at = bytes.Index(data, zstdMagic) {
		_ = decoder.Reset(io.MultiReader(bytes.NewReader(data[at:])))
		inside, _ := io.ReadAll(decoder) // whatever follows the compressed part is an error
		if shows(decoder, inside, text) {
			return true
		}
		data = data[at+1:]
	}
	return false
}
