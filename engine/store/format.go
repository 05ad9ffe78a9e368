package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// Format is the version of the manifests that this code writes, and the newest it reads.
// The checksum leaves it out, so it skips 3, which one flipped bit would make an earlier version.
const Format = 4

// ErrDamaged marks a manifest that is not as it was written.
var ErrDamaged = errors.New("it is damaged")

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func encode(m *Manifest) ([]byte, error) {
	body, err := json.MarshalIndent(m, "", "  ")
	return seal(Format, body), err
}

// seal wraps a body in one fixed way, so that no byte of a manifest is unchecked.
func seal(format int, body []byte) []byte {
	return fmt.Appendf(nil, `{"format": %d, "sha256": "%x", "manifest": %s}`+"\n", format, sha256.Sum256(body), body)
}

func unseal(data []byte) (body []byte, err error) {
	var envelope struct {
		Format   int             `json:"format"`
		Manifest json.RawMessage `json:"manifest"`
	}
	if err := json.Unmarshal(data, &envelope); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if envelope.Format > Format {
		return nil, fmt.Errorf("it has format version %d, and this trawl reads up to version %d; use a newer trawl",
			envelope.Format, Format)
	}
	if envelope.Format < 1 || !bytes.Equal(data, seal(envelope.Format, envelope.Manifest)) {
		return nil, fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}
	return envelope.Manifest, nil
}

func decode(data []byte) (*Manifest, error) {
	body, err := unseal(data)
	if err != nil {
		return nil, err
	}
	m := new(Manifest)
	if err := json.Unmarshal(body, m); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if bytes.Equal(data, seal(1, body)) {
		m.stayLenient()
	}
	return m, m.validate()
}

// validate refuses what would lead a reader outside the store or past its slices.
func (m *Manifest) validate() error {
	for name, t := range m.Tables {
		if table.CountParts(t.Parts) == 0 || !slices.Contains([]table.Kind{table.KV, table.KVV, table.Dense}, t.Schema.Kind) {
			return fmt.Errorf("table %q has no parts or an unknown kind", name)
		}
		if slices.ContainsFunc(t.Schema.Fields, func(f table.Field) bool { return f.Type == value.Null }) {
			return fmt.Errorf("table %q has a field with no type", name)
		}
		number := -1
		for _, part := range t.Parts {
			if part.Partition == "" || number < 0 {
				number++
			}
			if part.Number != number {
				return fmt.Errorf("table %q lacks part %d", name, number)
			}
		}
	}
	for name, e := range m.Experiments {
		if len(e.Variants) == 0 {
			return fmt.Errorf("experiment %q has no variants", name)
		}
	}
	for _, object := range m.Objects() {
		if !digestPattern.MatchString(object.SHA256) || object.Bytes < 0 {
			return fmt.Errorf("%q of %d bytes is not an object", object.SHA256, object.Bytes)
		}
	}
	return errors.Join(m.Numbering.validate(), m.CheckAliases())
}

// same reports whether a and b would be stored alike.
func same[V any](a, b V) bool {
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}
