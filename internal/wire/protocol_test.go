package wire

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// schemas holds the digest of cluster.fbs in each protocol. Lines are added, and never edited.
var schemas = map[int]string{
	2: "c43b7acec55c46c8",
	3: "8589ff40f988bb7f",
	4: "8589ff40f988bb7f",
	5: "67dcf629c3505de8",
	6: "67dcf629c3505de8",
}

func TestAChangedSchemaIsANewProtocol(t *testing.T) {
	text, err := os.ReadFile("fb/cluster.fbs")
	if err != nil {
		t.Fatal(err)
	}
	bare := regexp.MustCompile(`//.*`).ReplaceAllString(string(text), "")
	digest := fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(strings.Fields(bare), " "))))
	if want, listed := schemas[Protocol]; !listed {
		t.Errorf("add protocol %d to schemas, with the digest %s", Protocol, digest)
	} else if digest != want {
		t.Errorf("cluster.fbs (%s) is not that of protocol %d: raise wire.Protocol, "+
			"so that the nodes of a cluster being upgraded do not misread each other", digest, Protocol)
	}
}
