package sorter

import "slices"

// fewRefs is how many refs are sorted sooner by comparing them than by counting.
const fewRefs = 48

func (r *ref) prefixByte(i int) byte {
	if i < 8 {
		return byte(r.high >> (56 - 8*i))
	}
	return byte(r.low >> (120 - 8*i))
}

// sort orders refs whose prefixes agree before byte i. It deals them by each further byte in turn,
// and keeps the order within a heap, so the records of a short key never need comparing.
func (s *Sorter) sort(refs, spare []ref, i int) {
	if len(refs) <= fewRefs || i == prefixBytes {
		slices.SortFunc(refs, s.compare)
		return
	}
	if i >= keyLengthBytes && i == keyLengthBytes+int(refs[0].high>>48) {
		return // they have one key
	}
	var ends [256]int
	for j := range refs {
		ends[refs[j].prefixByte(i)]++
	}
	if ends[refs[0].prefixByte(i)] == len(refs) {
		s.sort(refs, spare, i+1)
		return
	}
	start := 0
	for b, count := range ends {
		ends[b], start = start, start+count
	}
	for j := range refs {
		end := &ends[refs[j].prefixByte(i)]
		spare[*end] = refs[j]
		*end++
	}
	copy(refs, spare)
	start = 0
	for _, end := range ends {
		if end-start > 1 {
			s.sort(refs[start:end], spare, i+1)
		}
		start = end
	}
}
