package build

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trawl/trawl/internal/table"
	"github.com/trawl/trawl/internal/trees"
)

// listDAGs returns the path of each stored DAG, by name.
func listDAGs(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the folder of DAGs: %w", err)
	}
	paths := map[string]string{}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok && !strings.HasPrefix(entry.Name(), ".") {
			paths[name] = filepath.Join(dir, entry.Name())
		}
	}
	return paths, nil
}

// readText returns a file as UTF-8 with no byte-order mark.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func readDAG(name, path string) (string, error) {
	data, err := readText(path)
	if err == nil && !utf8.Valid(data) {
		err = fmt.Errorf("%s is not UTF-8; save it as that", path)
	}
	if err != nil {
		return "", fmt.Errorf("DAG %s: %w", name, err)
	}
	return string(data), nil
}

func readModel(name, path string) ([]byte, table.Model, error) {
	data, err := readText(path)
	if err != nil {
		return nil, nil, fmt.Errorf("model %s: %w", name, err)
	}
	model, err := trees.Parse(data)
	if err != nil {
		return nil, nil, fmt.Errorf("model %s (%s): %w", name, path, err)
	}
	return data, model, nil
}
