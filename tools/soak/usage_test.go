package soak

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// What a node uses is level if, late in the run, it is at most so many times what it was early.
// A shorter run than levelAfter only reports it, since the nodes are still warming up.
const mostGrowth, levelAfter = 1.25, 5 * time.Minute

var gauges = []struct {
	figure, metric string
	unit           float64
	level          func(samples []float64) float64
}{
	{"resident_mib", "process_resident_memory_bytes", 1 << 20, median},
	// This follows the live heap, not the garbage. Replaying a backlog multiplies that for some
	// seconds, so a median would measure which events fell in a fifth. A leak raises the floor.
	{"heap_goal_mib", "go_memstats_next_gc_bytes", 1 << 20, slices.Min[[]float64]},
	{"goroutines", "go_goroutines", 1, median},
	{"open_files", "process_open_fds", 1, median},
}

// usage holds the samples of one node that is never killed, by figure.
type usage map[string][]float64

func (s *soak) sampleUsage() {
	for node := range s.usage {
		_, text := s.nodes[node].Get("/metrics")
		for _, g := range gauges {
			found := regexp.MustCompile(`(?m)^` + g.metric + ` (\S+)$`).FindStringSubmatch(text)
			if found == nil {
				s.Fatalf("the metrics lack %s", g.metric)
			}
			s.usage[node][g.figure] = append(s.usage[node][g.figure], must(strconv.ParseFloat(found[1], 64))/g.unit)
		}
	}
}

// reportUsage compares the second fifth of the run with the last, on the node that grew most.
func (s *soak) reportUsage() {
	for _, g := range gauges {
		early, late := 1.0, 0.0
		for _, u := range s.usage {
			if e, l := g.level(fifthOf(u[g.figure], 1)), g.level(fifthOf(u[g.figure], 4)); l/e > late/early {
				early, late = e, l
			}
		}
		fmt.Printf("%s_early=%.1f %[1]s_late=%.1[3]f\n", g.figure, early, late)
		if *duration >= levelAfter && late > mostGrowth*early {
			s.Errorf("%s is not level: it grew more than %v times", g.figure, mostGrowth)
		}
	}
}

func fifthOf(samples []float64, fifth int) []float64 {
	from := len(samples) * fifth / 5
	return samples[from:max(from+1, len(samples)*(fifth+1)/5)]
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// cpuTime is that of this process, and of its children that have ended.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var used syscall.Rusage
		_ = syscall.Getrusage(who, &used) // it fails only for a wrong argument
		total += time.Duration(used.Utime.Nano() + used.Stime.Nano())
	}
	return total
}
