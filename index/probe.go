package index

import "fmt"

// Probe returns an error if one of the table's mapped files has been cut short. It reads a page of each.
func (s *Snapshot) Probe() error {
	for _, p := range s.parts {
		if err := p.File.Probe(); err != nil {
			return fmt.Errorf("%s: %w", p.Info.Path, err)
		}
	}
	return nil
}
