package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// The tests in a browser are those of the demo, which has a fleet to show.

func get(path, etag string) *httptest.ResponseRecorder {
	mux, request, response := http.NewServeMux(), httptest.NewRequest("GET", path, nil), httptest.NewRecorder()
	Register(mux)
	request.Header.Set("If-None-Match", etag)
	mux.ServeHTTP(response, request)
	return response
}

func TestEveryFileHasATypeThePolicyAndATagOfItsOwn(t *testing.T) {
	other := ""
	err := fs.WalkDir(files, "web", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := "/dashboard" + strings.TrimPrefix(name, "web")
		response := get(path, other)
		if header := response.Header(); response.Code != http.StatusOK || header.Get("Content-Type") == "" || header.Get("Content-Security-Policy") != policy {
			t.Errorf("%s is answered with %d and %v", path, response.Code, header)
		}
		if other = response.Header().Get("ETag"); get(path, other).Code != http.StatusNotModified {
			t.Errorf("%s is sent again", path)
		}
		return nil
	})
	if err != nil || other == "" {
		t.Fatal("no files: ", err)
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/dashboard/", "/dashboard/lib", "/dashboard/%2e%2e/dashboard.go", "/dashboard/package.json", "/index.html"} {
		if response := get(path, ""); response.Code != http.StatusNotFound {
			t.Errorf("%s is answered with %d", path, response.Code)
		}
	}
}
