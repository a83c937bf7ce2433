package sql

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
)

// embedded maps each option that names a file to the one that holds its bytes.
var embedded = map[string]string{"protobuf.descriptor-set-file": "protobuf.descriptor-set"}

// EmbedFiles returns a job's text with the files that its options name, in base64, as a job must be whole
// wherever it is planned. Lines keep their numbers.
func EmbedFiles(file, text string, open func(path string) (io.ReadCloser, error)) (string, error) {
	s := NewSource(file, text)
	var whole strings.Builder
	copied := 0
	for i := 2; i < len(s.tokens); i++ {
		key, equals, path := s.tokens[i-2], s.tokens[i-1], s.tokens[i]
		option := embedded[key.text]
		if option == "" || key.kind != stringToken || !equals.is("=") || path.kind != stringToken {
			continue
		}
		if strings.Contains(path.text, "${") {
			return "", s.Error(path.at, "this path can have no ${NAME}", "the file is read here and now, and travels with the job: write its path out")
		}
		data, err := readAtMost(open, path.text, MaxTextBytes)
		if err != nil {
			return "", s.Error(path.at, "the file can't be read: "+err.Error(), "give its path from the folder of the job's file")
		}
		fmt.Fprintf(&whole, "%s'%s'%s'%s'", s.text[copied:key.at], option, s.text[key.end:path.at], base64.StdEncoding.EncodeToString(data))
		if copied = path.end; whole.Len()+len(s.text)-copied > MaxTextBytes {
			return "", s.Error(path.at, fmt.Sprintf("with this file, in base64, the job is longer than %d KiB", MaxTextBytes>>10),
				"make the file smaller: leave out --include_source_info, and the .proto files that the message doesn't use")
		}
	}
	if copied == 0 {
		return text, nil
	}
	return whole.String() + s.text[copied:], nil
}

func readAtMost(open func(path string) (io.ReadCloser, error), path string, limit int64) ([]byte, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, errors.Join(err, file.Close())
}

// ReplaceOption returns a job's text with other values for an option, wherever that stands. The hint is for an error of replace.
func ReplaceOption(file, text, option, hint string, replace func(value string) (string, error)) (string, error) {
	s := NewSource(file, text)
	var replaced strings.Builder
	copied := 0
	for i := 2; i < len(s.tokens); i++ {
		key, equals, value := s.tokens[i-2], s.tokens[i-1], s.tokens[i]
		if key.text != option || key.kind != stringToken || !equals.is("=") || value.kind != stringToken {
			continue
		}
		next, err := replace(value.text)
		if err != nil {
			return "", s.Error(value.at, err.Error(), hint)
		}
		fmt.Fprintf(&replaced, "%s'%s'", s.text[copied:value.at], strings.ReplaceAll(next, "'", "''"))
		copied = value.end
	}
	if copied == 0 {
		return text, nil
	}
	return replaced.String() + s.text[copied:], nil
}
