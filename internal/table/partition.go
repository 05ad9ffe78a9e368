package table

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/trawl/trawl/internal/base/value"
)

// Partitioning splits each part of a kv table by a time field. A partition is one day, week, month or year in UTC.
// Each has a number, which is one more than that of the one before.
type Partitioning struct {
	By    string `json:"by"`
	Every string `json:"every"`
	Keep  int    `json:"keep,omitempty"` // 0 keeps all
	Hot   int    `json:"hot,omitempty"`  // 0 leaves it to the table's mode
}

// NoPartition is below the number of every partition.
const NoPartition = math.MinInt32

const (
	secondsPerDay = 24 * 60 * 60
	epochWeekday  = 3 // 1970 began so many days after a Monday
)

// MostPartitions is how many partitions of a table with so many parts get files of their own. Each file takes one
// of the 65,530 mappings that Linux allows a process, and a swap holds two releases.
func MostPartitions(parts int) int { return max(1, min(4096, 16384/max(parts, 1))) }

// Of returns the partition of a time.
func (p *Partitioning) Of(at time.Time) int {
	at = at.UTC()
	switch p.Every {
	case "day":
		return floorDivide(at.Unix(), secondsPerDay)
	case "week":
		return floorDivide(at.Unix()+epochWeekday*secondsPerDay, 7*secondsPerDay)
	case "month":
		return 12*at.Year() + int(at.Month()) - 1
	}
	return at.Year()
}

func floorDivide(n, by int64) int { return int((n - (n%by+by)%by) / by) }

// OfValue returns the partition of a row's date. A null has none, nor has a time before the year 1.
func (p *Partitioning) OfValue(date value.Value) int {
	if date.IsNull() || date.Int() < (time.Time{}).UnixMicro() {
		return NoPartition
	}
	return p.Of(time.UnixMicro(date.Int()))
}

// Start returns the first instant of a partition.
func (p *Partitioning) Start(n int) time.Time {
	switch p.Every {
	case "day":
		return time.Unix(int64(n)*secondsPerDay, 0).UTC()
	case "week":
		return time.Unix((7*int64(n)-epochWeekday)*secondsPerDay, 0).UTC()
	case "month":
		return time.Date(0, time.Month(n+1), 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC)
}

// Name returns the first day of a partition, and "" for NoPartition.
func (p *Partitioning) Name(n int) string {
	if n == NoPartition {
		return ""
	}
	return p.Start(n).Format(time.DateOnly)
}

// Named undoes Name.
func (p *Partitioning) Named(name string) int {
	start, err := time.Parse(time.DateOnly, name)
	if err != nil {
		return NoPartition
	}
	return p.Of(start)
}

// Advance returns the newest partition, once a date has been given at some moment. A partition that had not begun by
// then does not count, or one mistyped year would drop the whole table.
func (p *Partitioning) Advance(newest int, date value.Value, given time.Time) int {
	if n := p.OfValue(date); n > newest && n <= p.Of(given) {
		return n
	}
	return newest
}

// Newest returns the newest partition that some files know of.
func (p *Partitioning) Newest(files []Part) int {
	newest := NoPartition
	for _, f := range files {
		newest = max(newest, p.Named(f.Newest))
	}
	return newest
}

// OldestKept returns the first partition within keep, or NoPartition if none is past it.
func (p *Partitioning) OldestKept(newest int) int {
	if p.Keep == 0 || newest == NoPartition {
		return NoPartition
	}
	return newest - p.Keep + 1
}

// Unite makes one table of parts that were built apart, each knowing only of its own rows. It tells all of the newest
// partition, and leaves out the files past keep, whose rows it counts.
func (p *Partitioning) Unite(files []Part) (kept []Part, dropped int64) {
	newest := p.Newest(files)
	for _, f := range files {
		if f.Partition == "" {
			f.Newest = p.Name(newest)
		} else if p.Named(f.Partition) < p.OldestKept(newest) {
			dropped += f.Rows
			continue
		}
		kept = append(kept, f)
	}
	slices.SortFunc(kept, CompareFiles)
	return kept, dropped
}

// CompareFiles orders files by part, and within a part puts its own before those of its partitions, oldest first.
func CompareFiles(a, b Part) int {
	return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Partition, b.Partition))
}

// CountParts returns how many parts some files make up.
func CountParts(files []Part) (parts int) {
	for _, f := range files {
		if f.Partition == "" {
			parts++
		}
	}
	return parts
}

// ExpiryField returns the field by which rows expire, through ttl or partition.keep, or "" if none do.
func (s *Schema) ExpiryField() string {
	switch {
	case s.TTL != nil:
		return s.TTL.Field
	case s.Partition != nil && s.Partition.Keep > 0:
		return s.Partition.By
	}
	return ""
}

// Expires reports whether the table's rows can expire.
func (s *Schema) Expires() bool { return s.ExpiryField() != "" }
