package pages

import (
	"slices"
	"sync"
	"time"
)

const (
	// A spare mapping is kept for so long. One that was in use for longer is not kept, as its successor will be too.
	spareLife = time.Minute
	// A reusable mapping has room to grow by one part in so many.
	growthShare = 8
)

// reusable is a mapping that a later array of about its size may take over.
type reusable struct {
	data  []byte
	taken time.Time
	timer *time.Timer // while it is spare
}

var spare struct {
	sync.Mutex
	mappings []*reusable // oldest first
}

// Dirty is Make for bytes that need not be zeros. It may take over an array that was recycled. That spares a fault for
// each page, which takes milliseconds for a huge one in a virtual machine that returns free memory to its host.
func Dirty(g *Group, size int) ([]byte, error) {
	if size < huge {
		return Make[byte](g, size)
	}
	data := takeSpare(size)
	if data == nil {
		var err error
		if data, err = mapZeros(size + size/growthShare); err != nil {
			return nil, err
		}
	}
	adviseHuge(data[:inHugePages(size)])
	g.Bytes += int64(size)
	g.reusable = append(g.reusable, &reusable{data: data, taken: time.Now()})
	return data[:size:size], nil
}

// takeSpare returns nil if no mapping suits. It then frees as much as was asked for, so that spares never add to the
// most memory that is in use.
func takeSpare(size int) []byte {
	spare.Lock()
	defer spare.Unlock()
	suits := func(r *reusable) bool { return len(r.data) >= size && len(r.data) <= size+2*size/growthShare+huge }
	if i := slices.IndexFunc(spare.mappings, suits); i >= 0 {
		return removeSpare(i)
	}
	for size > 0 && len(spare.mappings) > 0 {
		data := removeSpare(0)
		size -= len(data)
		unmap(data)
	}
	return nil
}

func removeSpare(i int) []byte {
	r := spare.mappings[i]
	r.timer.Stop()
	spare.mappings = slices.Delete(spare.mappings, i, i+1)
	return r.data
}

// Recycle frees the arrays that Dirty made, which are about to be made again. The system may take their pages meanwhile.
func (g *Group) Recycle() {
	for _, r := range g.reusable {
		if time.Since(r.taken) > spareLife {
			unmap(r.data)
			continue
		}
		adviseFree(r.data)
		spare.Lock()
		spare.mappings, r.timer = append(spare.mappings, r), time.AfterFunc(spareLife, r.expire)
		spare.Unlock()
	}
	g.reusable = nil
}

func (r *reusable) expire() {
	spare.Lock()
	defer spare.Unlock()
	if i := slices.Index(spare.mappings, r); i >= 0 {
		unmap(removeSpare(i))
	}
}
