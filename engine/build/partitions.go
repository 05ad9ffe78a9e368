package build

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/trawl/trawl/internal/table"
)

// reusable returns what index.BuildOptions takes as Reuse: the last release's partitions that are still intact.
func (j *tableJob) reusable(ctx context.Context, reused *atomic.Int64) func(string) (table.Part, bool) {
	if j.Force {
		return nil
	}
	byDigest := map[string]table.Part{}
	for _, file := range slices.Concat(j.last.Parts, j.last.SourceParts) {
		byDigest[file.Digest] = file
	}
	return func(digest string) (table.Part, bool) {
		file, ok := byDigest[digest]
		if !ok || !j.intact(ctx, []table.Part{file}) {
			return table.Part{}, false
		}
		reused.Add(1)
		return file, true
	}
}

// unitePartitions completes a table by date, once it has taken all its parts.
func (j *tableJob) unitePartitions() {
	if dates := j.next.Schema.Partition; dates != nil {
		var dropped int64
		j.next.Parts, dropped = dates.Unite(j.next.Parts)
		j.report.Expired += dropped
	}
}
