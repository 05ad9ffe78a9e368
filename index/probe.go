package index

import "fmt"

// Probe returns an error if one of the table's mapped files has been cut short, or a fold has found it changed.
// It reads a page of each.
func (f *files) Probe() error {
	for _, p := range f.parts {
		if err := p.File.Probe(); err != nil {
			return fmt.Errorf("%s: %w", p.Info.Path, err)
		}
	}
	return nil
}
