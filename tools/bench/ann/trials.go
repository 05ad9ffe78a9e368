package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"
)

// trial is how an engine did at one setting.
type trial struct{ Recall, Seconds float64 }

func (s *set) runTrial(e *engine, with setting) (trial, error) {
	seconds, found, err := e.run(with)
	if err != nil {
		return trial{}, err
	}
	return trial{recall(s.truth[with.filtered], found, s.k), seconds / float64(s.queryCount)}, nil
}

// cachedTrial is runTrial, but remembers Faiss's, whose tuning takes most of a run. A remembered time only helps to
// choose the settings that are timed afresh.
func (s *set) cachedTrial(e *engine, with setting) (trial, error) {
	if e.family != "faiss" {
		return s.runTrial(e, with)
	}
	path, key, trials := s.name+"."+e.name+".trials", fmt.Sprint(with), map[string]trial{}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &trials)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return trial{}, fmt.Errorf("%s: %w", path, err)
	}
	if t, ok := trials[key]; ok {
		return t, nil
	}
	if trials[key], err = s.runTrial(e, with); err != nil {
		return trial{}, err
	}
	if text, err = json.Marshal(trials); err != nil {
		return trial{}, err
	}
	return trials[key], renameio.WriteFile(path, text, 0o644)
}
