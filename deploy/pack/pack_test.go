package main

import (
	"os/exec"
	"testing"
)

func TestDebianOrdersVersionsAsGatewaysDo(t *testing.T) {
	if _, err := exec.LookPath("dpkg"); err != nil {
		t.Skip("needs dpkg")
	}
	rising := []string{"v0.0.0-20260101000000-0123456789ab", "v0.9.0", "v1.0.0-rc.1", "v1.0.0", "v1.0.1-0.20260301000000-0123456789ab+dirty", "v1.0.1", "v1.10.0"}
	for i, version := range rising[1:] {
		before, after := debianVersion(rising[i]), debianVersion(version)
		if output, err := exec.Command("dpkg", "--compare-versions", before, "lt", after).CombinedOutput(); err != nil || len(output) > 0 {
			t.Errorf("%s does not come before %s: %v %s", before, after, err, output)
		}
	}
}
