package filesystem

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

func localPath(value string) (string, error) {
	if value == "" {
		return "", errors.New("expected the path of a file or folder, or a pattern")
	}
	path, isURL := strings.CutPrefix(value, "file://")
	if !isURL {
		if strings.Contains(value, "://") {
			return "", errors.New("only local files are read: expected a path or a file:// URL")
		}
		return value, nil
	}
	if strings.HasPrefix(path, "localhost/") {
		path = strings.TrimPrefix(path, "localhost")
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	return path, nil
}

func listFiles(path string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(path, "*?["):
		return listMatches(path)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w; set 'path' to a file or folder, absolute or from the working directory", path, fs.ErrNotExist)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return []string{path}, nil
	}
	files, err := appendFolder(nil, path)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the folder %s has no files to read; set 'path' to where the data is", path)
	}
	return files, err
}

func listMatches(pattern string) (files []string, err error) {
	if strings.Contains(pattern, "**") {
		return nil, fmt.Errorf("%s: ** is not supported; write */ for each level, or name a folder to read all that is below it", pattern)
	}
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; a [ that stands for itself is written [[]", pattern, err)
	}
	for _, match := range matches {
		if hidden(match) > hidden(filepath.Clean(pattern)) {
			continue
		}
		if info, err := os.Stat(match); err != nil {
			return nil, err
		} else if !info.IsDir() {
			files = append(files, match)
		} else if files, err = appendFolder(files, match); err != nil {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no file matches %s; set 'path' to where the data is, absolute or from the working directory", pattern)
	}
	return files, nil
}

// hidden counts the names in a path that start with a dot. As in a shell, no wildcard matches that dot.
func hidden(path string) int { return strings.Count("/"+filepath.ToSlash(path), "/.") }

func appendFolder(files []string, folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch path := filepath.Join(folder, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			if files, err = appendFolder(files, path); err != nil {
				return nil, err
			}
		default:
			files = append(files, path)
		}
	}
	return files, nil
}
