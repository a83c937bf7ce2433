package confine

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const pluginsFlag = "allow-plugins"

func parsePluginRule(entry string) (string, error) {
	hash := strings.ToLower(entry)
	if len(hash) != 2*sha256.Size || strings.Trim(hash, "0123456789abcdef") != "" {
		return "", fmt.Errorf("write the modules' hashes as sha256sum prints them, with commas between, or %s", nothing)
	}
	return hash, nil
}

// PermitModule says why a job can't run the WebAssembly module with a SHA-256, if it can't.
func (g *Guard) PermitModule(hash string) error {
	if !g.plugins.allows(func(allowed string) bool { return allowed == hash }) {
		return g.plugins.refusal("run the module " + hash)
	}
	return nil
}
