package codec

import "testing"

func BenchmarkAgainstJSON(b *testing.B) {
	for b.Loop() {
		result, err := Measure()
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(result.Ratio(), "json_ratio")
		b.ReportMetric(float64(result.Ours.Microseconds()), "ours-µs")
		b.ReportMetric(float64(result.JSON.Microseconds()), "json-µs")
	}
}
