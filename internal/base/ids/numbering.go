package ids

import (
	"math"
)

const noNumber = math.MaxUint32

// Numbering gives some ids numbers that are the same in every process that has added them in the same order, whatever
// handles they have there. Numbers can then travel in place of those ids. A nil Numbering has none.
type Numbering struct {
	Digest uint64 // tells it from one of other ids
	Room   int    // how many it is to have, if that is known

	// Below same, an id's number is its handle. That is all of them if they were the first in the dictionary.
	same    uint32
	handles []Handle // by number, less same
	numbers []uint32 // by handle, less same
}

// Add numbers those of some handles that have no number yet.
func (n *Numbering) Add(handles []Handle) {
	for _, h := range handles {
		switch {
		case n.numberOf(h) != noNumber:
		case n.handles == nil && uint32(h) == n.same:
			n.same++
		default:
			if room := n.Room - int(n.same); n.handles == nil && room > 0 {
				n.handles, n.numbers = make([]Handle, 0, room), make([]uint32, 0, room)
			}
			at := int(uint32(h) - n.same)
			for len(n.numbers) <= at {
				n.numbers = append(n.numbers, noNumber)
			}
			n.numbers[at] = uint32(n.Len())
			n.handles = append(n.handles, h)
		}
	}
}

// AddFrom numbers so many ids of another numbering under the same dictionary, from a number on. It ends with an error
// of step, which it calls every so often.
func (n *Numbering) AddFrom(other *Numbering, first uint32, count int, step func() error) error {
	var handles [16 * findBatch]Handle
	for done := 0; done < count; done += len(handles) {
		some := handles[:min(len(handles), count-done)]
		for i := range some {
			some[i] = other.Handle(first + uint32(done+i))
		}
		n.Add(some)
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Len counts the ids. Their numbers are 0 to Len-1.
func (n *Numbering) Len() int {
	if n == nil {
		return 0
	}
	return int(n.same) + len(n.handles)
}

// Handle returns that of a number below Len.
func (n *Numbering) Handle(number uint32) Handle {
	if number < n.same {
		return Handle(number)
	}
	return n.handles[number-n.same]
}

func (n *Numbering) numberOf(h Handle) uint32 {
	if uint32(h) < n.same {
		return uint32(h)
	}
	if at := int(uint32(h) - n.same); at < len(n.numbers) {
		return n.numbers[at]
	}
	return noNumber
}

// Move returns the same numbering under another dictionary, to which it adds the ids. It ends with an error of step,
// which it calls every so often.
func (n *Numbering) Move(from *Snapshot, to *Dictionary, step func() error) (*Numbering, error) {
	if n == nil {
		return nil, nil
	}
	const batch = 4 * findBatch
	moved, names, handles := &Numbering{Digest: n.Digest, Room: n.Len()}, make([]string, batch), make([]Handle, batch)
	for first := 0; first < n.Len(); first += batch {
		names = names[:min(batch, n.Len()-first)]
		for i := range names {
			names[i] = from.ID(n.Handle(uint32(first + i)))
		}
		to.AddAll(names, handles)
		moved.Add(handles[:len(names)])
		if err := step(); err != nil {
			return nil, err
		}
	}
	return moved, nil
}

// Numbered returns the snapshot with a numbering, which must be complete and no newer than the snapshot.
func (s Snapshot) Numbered(n *Numbering) Snapshot {
	s.numbering = n
	return s
}
