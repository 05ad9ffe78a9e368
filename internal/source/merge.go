package source

import (
	"slices"
	"strings"

	"github.com/trawl/trawl/internal/base/fault"
)

// Merge turns the reports of a source's files, each read apart and given in order, into
// that of reading them all. It fails if together they have too many bad rows.
func Merge(files []Report, o Options) (all Report, err error) {
	withRows, raised := 0, map[string]int{}
	for _, file := range files {
		all.Rows = all.Rows + file.Rows
		all.Filtered = all.Filtered + file.Filtered
		all.Bad = all.Bad + file.Bad
		all.Exported = all.Exported || file.Exported
		all.Dim = max(all.Dim, file.Dim)
		all.FirstBad = append(all.FirstBad, file.FirstBad[:min(len(file.FirstBad), keptBadRows-len(all.FirstBad))]...)
		if file.Rows+file.Filtered > 0 {
			withRows++
		}
		for _, subject := range file.Subjects {
			raised[subject]++
		}
	}
	if all.Bad > int64(o.MaxBadRows) {
		return all, fault.Bad("%d bad rows are more than max_bad_rows, which is %d; the first: %s",
			all.Bad, o.MaxBadRows, strings.Join(all.FirstBad, "; "))
	}
	for _, file := range files {
		for i, subject := range file.Subjects[:min(len(file.Subjects), len(file.Warnings))] {
			seenElsewhere := strings.HasPrefix(subject, unseenColumn) && raised[subject] < withRows
			if !seenElsewhere && !slices.Contains(all.Subjects, subject) {
				all.warn(subject, file.Warnings[i])
			}
		}
	}
	return all, nil
}
