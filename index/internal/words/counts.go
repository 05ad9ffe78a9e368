package words

// Counts yields each word, in bytewise order, with the number of rows that hold it.
func (ix *Index) Counts(yield func(word string, rows int64) bool) {
	for w := range ix.words.Ends {
		if !yield(string(ix.words.At(w)), int64(ix.postingStarts[w+1]-ix.postingStarts[w])) {
			return
		}
	}
}
