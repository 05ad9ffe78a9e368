package query

import (
	"math"

	"github.com/trawl/trawl/internal/base/bit"
	"github.com/trawl/trawl/internal/base/value"
)

// What JSON takes for a number, around a string or key, and for a candidate's own keys and score.
const numberBytes, quoteBytes, candidateBytes = 16, 4, 48

// AddSize adds to a size about what the output takes as JSON, without making that. It may stop once past most.
func (o *Output) AddSize(size, most int) int {
	const worthEscapes = 1 << 20
	if plain := o.addSize(size, most, plainBytes); plain <= worthEscapes || plain > most {
		return plain
	}
	return o.addSize(size, most, escapedBytes)
}

func (o *Output) addSize(size, most int, measure func([]string) int) int {
	rows := len(o.IDs)
	size += rows*candidateBytes + measure(o.IDs)
	for _, channel := range o.Channels {
		size += 8 * rows // over RPC, each candidate has a score in each channel
		for _, score := range channel.Scores {
			size += bit.Of(!math.IsNaN(score)) * (len(channel.Name) + numberBytes)
		}
	}
	for i := 0; i < len(o.Fields) && size <= most; i++ {
		column := &o.Fields[i].Values
		size += rows * (len(o.Fields[i].Name) + quoteBytes)
		switch {
		case column.Type.IsString():
			size += measure(column.Strings)
		case column.Type.IsList():
			for row := 0; row < rows && size <= most; row++ {
				size += listBytes(column.At(row), measure)
			}
		default:
			size += rows * numberBytes
		}
	}
	return size
}

func listBytes(list value.Value, measure func([]string) int) int {
	if list.Type() == value.Strings {
		return quoteBytes + measure(list.Strings())
	}
	return quoteBytes + list.Len()*numberBytes
}

func plainBytes(texts []string) int {
	size := len(texts) * quoteBytes
	for _, text := range texts {
		size += len(text)
	}
	return size
}

func escapedBytes(texts []string) int {
	size := plainBytes(texts)
	for _, text := range texts {
		for i := range len(text) {
			if text[i] < ' ' {
				size += len(`\u0000`) - 1
			}
		}
	}
	return size
}
