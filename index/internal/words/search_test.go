package words

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/index/internal/blob"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/table"
)

type hit struct {
	row   uint32
	score float64
}

// best sorts hits and keeps k. Later rows win ties, so a search that drops a tie with its threshold fails.
func best(hits []hit, k int) []hit {
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.row, a.row)) })
	return hits[:min(k, len(hits))]
}

func pack(t testing.TB, texts []string) []byte {
	t.Helper()
	var b Builder
	for _, text := range texts {
		b.Add(text)
	}
	data, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func build(t testing.TB, texts []string) *Index {
	t.Helper()
	ix, err := Open(pack(t, texts))
	if err != nil {
		t.Fatal(err)
	}
	return ix
}

func scorerFor(t testing.TB, query []string, parts ...*Index) *Scorer {
	t.Helper()
	var stats Stats
	for _, ix := range parts {
		ix.AddStats(&stats, query)
	}
	scorer, err := NewScorer(query, stats)
	if err != nil {
		t.Fatal(err)
	}
	return scorer
}

// topK returns the best k rows, and how many the search delivered.
func topK(t testing.TB, ix *Index, scorer *Scorer, allow []uint64, k int) (hits []hit, delivered int) {
	t.Helper()
	last, threshold := -1, math.Inf(-1)
	err := ix.Search(scorer, allow, threshold, func(rows []uint32, scores []float64) (float64, bool) {
		for i, row := range rows {
			if int(row) <= last || scores[i] < threshold {
				t.Fatalf("row %d scoring %v came after row %d and threshold %v", row, scores[i], last, threshold)
			}
			last, hits = int(row), append(hits, hit{row, scores[i]})
		}
		delivered += len(rows)
		if len(hits) >= k {
			hits = best(hits, k)
			threshold = hits[k-1].score
		}
		return threshold, true
	})
	if err != nil {
		t.Fatal(err)
	}
	return best(hits, k), delivered
}

// randomText draws words whose frequencies fall off as in real text.
func randomText(r *rand.Rand, length, vocabulary int) string {
	words := make([]string, length)
	for i := range words {
		words[i] = fmt.Sprint("w", int(math.Pow(float64(vocabulary), r.Float64())))
	}
	return strings.Join(words, " ")
}

func randomTexts(r *rand.Rand, rows, vocabulary int) []string {
	texts := make([]string, rows)
	for row := range texts {
		if texts[row] = randomText(r, r.IntN(10), vocabulary); r.IntN(1000) == 0 {
			texts[row] += strings.Repeat(" w2", 250+r.IntN(10))
		}
	}
	return texts
}

// plainBM25 scores every row straight from the formula.
func plainBM25(rows [][]string, query []string) []float64 {
	var count, length float64
	for _, words := range rows {
		count, length = count+float64(min(len(words), 1)), length+float64(len(words))
	}
	scores := make([]float64, len(rows))
	for _, word := range query {
		var n float64
		frequencies := make([]float64, len(rows))
		for row, words := range rows {
			for _, w := range words {
				if w == word {
					frequencies[row]++
				}
			}
			n += min(frequencies[row], 1)
		}
		for row, f := range frequencies {
			if f > 0 {
				scores[row] += math.Log(1+(count-n+0.5)/(n+0.5)) * f / (f + 1.2*(0.25+0.75*float64(len(rows[row]))/(length/count)))
			}
		}
	}
	return scores
}

func TestSearchMatchesTheFormula(t *testing.T) {
	for seed, size := range []int{0, 1, 64, 300, 2048, 2049, 7000, 9000, 12000} {
		r, vocabulary := rand.New(rand.NewPCG(uint64(seed), 0)), []int{3000, 8, 100}[seed%3]
		texts := randomTexts(r, size, vocabulary)
		rows, allow := make([][]string, size), make([]uint64, (size+63)/64)
		for row, text := range texts {
			rows[row], allow[row/64] = strings.Fields(text), r.Uint64()
		}
		ix, parts := build(t, texts), []*Index{build(t, texts[:size/3]), build(t, texts[size/3:])}
		for range 12 {
			query := Distinct(randomText(r, r.IntN(7), vocabulary+5))
			scorer := scorerFor(t, query, parts...) // statistics of two parts must serve the whole
			var all, allowed []hit
			for row, want := range plainBM25(rows, query) {
				score, ok := scorer.Score(texts[row])
				if ok != (want > 0) || math.Abs(score-want) > 1e-12 {
					t.Fatalf("seed %d, %q in %q: score %v, want %v", seed, query, texts[row], score, want)
				}
				if ok {
					if all = append(all, hit{uint32(row), score}); allow[row/64]>>(row%64)&1 == 1 {
						allowed = append(allowed, hit{uint32(row), score})
					}
				}
			}
			for _, k := range []int{1, 10, 200, size + 1} {
				got, _ := topK(t, ix, scorer, nil, k)
				filtered, _ := topK(t, ix, scorer, allow, k)
				if !slices.Equal(got, best(all, k)) || !slices.Equal(filtered, best(allowed, k)) {
					t.Fatalf("seed %d, %q: the best %d differ from a scan's", seed, query, k)
				}
			}
		}
	}
}

func TestSearchSkipsPostingsThatCannotWin(t *testing.T) {
	texts := slices.Repeat([]string{"mug"}, 3*windowRows)
	texts[0] = "red mug"
	ix := build(t, texts)
	ix.postingRows[windowRows+100] = math.MaxUint32 // reading it is an error
	scorer := scorerFor(t, Distinct("red mug"), ix)
	if got, delivered := topK(t, ix, scorer, nil, 1); got[0].row != 0 || delivered != windowRows {
		t.Errorf("got %v after %d rows", got, delivered)
	}
	if err := ix.Search(scorer, nil, 0, func([]uint32, []float64) (float64, bool) { return 0, true }); !errors.Is(err, blob.ErrDamaged) {
		t.Errorf("reading every posting gave error %v", err)
	}
}

func TestSearchStopsWhenTold(t *testing.T) {
	ix, calls := build(t, slices.Repeat([]string{"mug"}, 3*windowRows)), 0
	err := ix.Search(scorerFor(t, []string{"mug"}, ix), nil, 0, func([]uint32, []float64) (float64, bool) {
		calls++
		return 0, false
	})
	if calls != 1 || err != nil {
		t.Errorf("%d calls, error %v", calls, err)
	}
}

func TestScoreInAnEmptyTable(t *testing.T) {
	if score, ok := scorerFor(t, []string{"mug"}, build(t, nil)).Score("Mug"); !ok || math.Abs(score-math.Ln2/2.2) > 1e-15 {
		t.Errorf("got %v, %v", score, ok)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	for _, stats := range []Stats{{Rows: 1}, {Rows: 1, WordRows: []int64{2}}} {
		if _, err := NewScorer([]string{"mug"}, stats); err == nil {
			t.Errorf("%+v was accepted", stats)
		}
	}
	ix := build(t, make([]string, 65))
	if ix.Search(scorerFor(t, nil, ix), make([]uint64, 1), 0, nil) == nil {
		t.Error("a short bitset was accepted")
	}
}

// allWords returns what an intersection gives.
func allWords(ix *Index, q *Query, allowed *Allowed) (hits []hit, err error) {
	all := math.Inf(-1)
	err = q.Search(new(arena.Arena), []*Index{ix}, allowed, all, func(rows []uint32, scores []float64) (float64, bool) {
		for i, row := range rows {
			hits = append(hits, hit{row, scores[i]})
		}
		return all, true
	})
	return hits, err
}

func TestAllWordsAgreeWithTheTextsUnderAnyFilter(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 0))
	texts := randomTexts(r, 8000, 3000)
	ix, found := build(t, texts), 0
	for range 60 {
		text := randomText(r, 1+r.IntN(2), 6) + " " + randomText(r, r.IntN(2), 3000)
		q := NewQuery(text, table.AllWords, []Field{{Weight: 1, Scorer: scorerFor(t, Distinct(text), ix)}})
		from, oneIn := r.IntN(len(texts)/2), []int{1, 3, 40}[r.IntN(3)]
		set, count := make([]uint64, len(texts)/64), 0
		var want []hit
		for row, to := from, from+r.IntN(len(texts)-from); row < to; row++ {
			if r.IntN(oneIn) == 0 {
				set[row/64] |= 1 << (row % 64)
				count++
				if score, matches := q.Score(texts[row:][:1]); matches {
					want = append(want, hit{uint32(row), score})
				}
			}
		}
		got, err := allWords(ix, q, Allow(set, count))
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q in one of %d rows from %d: got %v (%v), want %v", text, oneIn, from, got, err, want)
		}
		found += len(got)
	}
	if found < 2000 {
		t.Fatalf("only %d rows were found, which tests little", found)
	}
}

// searchDamaged searches bytes that may be damaged. No row may be out of bounds or out of order.
func searchDamaged(t *testing.T, data []byte) {
	ix, err := Open(data)
	if err != nil {
		return
	}
	query, stats := Distinct("w1 w2 w5 w9"), Stats{}
	ix.AddStats(&stats, query)
	scorer, err := NewScorer(query, stats)
	if err != nil {
		return
	}
	hits, err := allWords(ix, NewQuery("w1 w2 w5", table.AllWords, []Field{{Weight: 1, Scorer: scorer}}), nil)
	outside := slices.ContainsFunc(hits, func(h hit) bool { return int(h.row) >= ix.Rows() })
	if outside || err != nil && !errors.Is(err, blob.ErrDamaged) {
		t.Fatal(hits, err)
	}
	for _, threshold := range []float64{0, 1.5} {
		last := -1
		err := ix.Search(scorer, nil, threshold, func(rows []uint32, _ []float64) (float64, bool) {
			for _, row := range rows {
				if int(row) <= last || int(row) >= ix.Rows() {
					t.Fatalf("row %d of %d came after %d", row, ix.Rows(), last)
				}
				last = int(row)
			}
			return threshold, true
		})
		if err != nil && !errors.Is(err, blob.ErrDamaged) {
			t.Fatal(err)
		}
	}
}

func TestDamageNeverPanics(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for _, rows := range []int{20, 2500} {
		clean := pack(t, randomTexts(r, rows, 12))
		for range 1500 {
			data := slices.Clone(clean)
			for range 1 + r.IntN(4) {
				data[r.IntN(len(data))] = byte(r.Uint32())
			}
			searchDamaged(t, data)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(pack(f, randomTexts(rand.New(rand.NewPCG(1, 0)), 100, 12)))
	f.Fuzz(func(t *testing.T, data []byte) { searchDamaged(t, slices.Clone(data)) })
}

// BenchmarkSearch compares the best 20 of a million short texts with scoring them all.
func BenchmarkSearch(b *testing.B) {
	ix := build(b, randomTexts(rand.New(rand.NewPCG(1, 0)), 1_000_000, 50_000))
	for _, text := range []string{"w3", "w1 w300", "w3 w10 w30", "w1 w5 w40 w700 w9000"} {
		scorer := scorerFor(b, Distinct(text), ix)
		b.Run(text+"/best", func(b *testing.B) {
			for b.Loop() {
				topK(b, ix, scorer, nil, 20)
			}
		})
		b.Run(text+"/all", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := ix.Search(scorer, nil, 0, func([]uint32, []float64) (float64, bool) { return 0, true }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
