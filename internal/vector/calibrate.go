package vector

import "github.com/trawl/trawl/internal/vector/flat"

const calibrationK = 20

type tuning struct{ effort, depth int }

func (t tuning) write(w *flat.Writer) { flat.Put(w, []uint32{uint32(t.effort), uint32(t.depth)}) }

func readTuning(r *flat.Reader) (tuning, error) {
	t := flat.Take[uint32](r, 2)
	if r.Failed() || t[0] == 0 {
		return tuning{}, flat.ErrDamaged
	}
	return tuning{effort: int(t[0]), depth: int(t[1])}, nil
}

func (x *Index) calibrate() { x.tuning = tuning{effort: 200} }
