package ivf

import (
	"math"

	"github.com/trawl/trawl/index/internal/flat"
	"github.com/trawl/trawl/internal/base/parallel"
	"github.com/trawl/trawl/internal/base/simd"
)

const (
	wordSamples = 2048
	wordRounds  = 8
)

// codebook approximates unit vectors: it cuts them into subspaces of span dimensions, and has 16 words for each.
type codebook struct {
	subspaces, span int
	words           []float32 // for each dimension, its value in each word
	reach           []float32 // for each dimension, the greatest magnitude of those
}

func newCodebook(dim int) codebook {
	span := max(2, (dim+simd.MaxSubspaces-1)/simd.MaxSubspaces)
	return codebook{subspaces: flat.RoundUp((dim+span-1)/span, 4), span: span}
}

// dim returns the length to which vectors are padded with zeros.
func (b *codebook) dim() int { return b.subspaces * b.span }

func (b *codebook) setWords(words []float32) {
	b.words, b.reach = words, make([]float32, len(words)/simd.Words)
	for i, x := range words {
		b.reach[i/simd.Words] = max(b.reach[i/simd.Words], x, -x)
	}
}

// nearest returns the word of a subspace that is nearest to v.
func (b *codebook) nearest(subspace int, v []float32) int {
	var squares [simd.Words]float32
	for d := subspace * b.span; d < (subspace+1)*b.span; d++ {
		x := v[d]
		for w, y := range (*[simd.Words]float32)(b.words[d*simd.Words:]) {
			squares[w] += (x - y) * (x - y)
		}
	}
	best := uint32(math.MaxUint32)
	for w := range squares { // the bits of floats that are not negative order as integers
		best = min(best, math.Float32bits(squares[w])&^(simd.Words-1)|uint32(w))
	}
	return int(best % simd.Words)
}

// train runs k-means in each subspace.
func (b *codebook) train(pool parallel.Pool, samples [][]float32) {
	b.words = make([]float32, b.dim()*simd.Words)
	for i := range b.words {
		b.words[i] = samples[i%simd.Words%len(samples)][i/simd.Words]
	}
	pool.For(pool.Workers(), b.subspaces, func(_, subspace int) {
		for range wordRounds {
			b.moveWords(subspace, samples)
		}
	})
	b.setWords(b.words)
}

// moveWords moves each word to the mean of the samples nearest to it. A word that has none restarts at a sample.
func (b *codebook) moveWords(subspace int, samples [][]float32) {
	start := subspace * b.span
	sums := make([]float32, b.span*simd.Words)
	var counts [simd.Words]int
	for _, v := range samples {
		w := b.nearest(subspace, v)
		counts[w]++
		for d, x := range v[start:][:b.span] {
			sums[d*simd.Words+w] += x
		}
	}
	for i, sum := range sums {
		if w := i % simd.Words; counts[w] > 0 {
			b.words[start*simd.Words+i] = sum / float32(counts[w])
		} else {
			b.words[start*simd.Words+i] = samples[(counts[0]+w*131)%len(samples)][start+i/simd.Words]
		}
	}
}

// fill sets q's tables to the dot products of query with the words, on the finest scale that fits a byte.
func (b *codebook) fill(query []float32, q *simd.BlockQuery) {
	most := float32(1e-18)
	for d := 0; d < len(query); d += b.span {
		var bound float32
		for i, x := range query[d:][:b.span] {
			bound += math.Float32frombits(math.Float32bits(x)&^(1<<31)) * b.reach[d+i]
		}
		if bound > most {
			most = bound
		}
	}
	q.Scale = most / (simd.TableZero - 1)
	simd.FillTables(query, b.words, b.span, 1/q.Scale, q.Tables)
}
