package limits

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trawl/trawl/internal/base/fault"
)

const (
	// Small is the size of a request that needs no room, and the step in which a larger one takes it.
	Small = 64 << 10

	// SmallResponse is the size of a response that needs no room.
	SmallResponse = 4 << 20

	// stallTime is how long a transfer may fail to move Small bytes before it loses its room to one that needs it.
	stallTime = time.Second

	// How many of the largest queries and responses one listener may hold at once.
	queriesInHand, responsesInHand = 8, 4
)

// Transfers bounds the memory of one listener's large messages. Each kind has its own room, so that no
// query can shut out an update.
type Transfers struct{ Queries, Updates, Responses *Room }

// NewTransfers returns rooms of which nothing is taken. Limits below the defaults do not shrink them.
func NewTransfers(l Limits) Transfers {
	request, response := max(l.RequestBytes, Default().RequestBytes), max(l.ResponseBytes, Default().ResponseBytes)
	return Transfers{
		Queries:   newRoom("large queries", queriesInHand*request),
		Updates:   newRoom("large updates", BatchesInHand*request),
		Responses: newRoom("large responses", responsesInHand*response),
	}
}

// Room is so many bytes. A request takes them as they arrive, so one that only announces its size takes none.
type Room struct {
	bytes *semaphore.Weighted
	full  error

	mu     sync.Mutex
	moving map[*Hold]time.Time // those that wait for their caller, and since when
}

func newRoom(what string, bytes int) *Room {
	return &Room{
		bytes: semaphore.NewWeighted(int64(bytes)), moving: map[*Hold]time.Time{},
		full: fault.New(fault.Overloaded, "the node has too many %s in hand, and shed this call", what),
	}
}

// Hold is the room that one message has taken. It is for one goroutine. A nil Hold has none.
type Hold struct {
	room   *Room
	taken  int64
	cutOff func()
}

// Hold begins a message. cutOff must end its transfer without blocking; it is not called after Release.
func (r *Room) Hold(cutOff func()) *Hold { return &Hold{room: r, cutOff: cutOff} }

// Take adds room. If there is none it cuts off the transfers that have stalled, and sheds the message unless
// room comes soon.
func (h *Hold) Take(ctx context.Context, bytes int) error {
	h.Arrived()
	r := h.room
	took := r.bytes.TryAcquire(int64(bytes))
	for try := 0; !took && try < 2; try++ { // by the second, whatever stood still at the first has stalled
		r.cutOffStalled()
		waiting, cancel := context.WithTimeout(ctx, stallTime)
		took = r.bytes.Acquire(waiting, int64(bytes)) == nil
		cancel()
	}
	if !took {
		return r.full
	}
	h.taken += int64(bytes)
	return nil
}

func (r *Room) cutOffStalled() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for h, since := range r.moving {
		if time.Since(since) >= stallTime {
			h.cutOff()
			delete(r.moving, h)
		}
	}
}

// Moving is called before each step in which the message waits for the caller.
func (h *Hold) Moving() {
	if h == nil {
		return
	}
	h.room.mu.Lock()
	defer h.room.mu.Unlock()
	h.room.moving[h] = time.Now()
}

// Arrived says that the message no longer waits for the caller, and so cannot stall.
func (h *Hold) Arrived() {
	h.room.mu.Lock()
	defer h.room.mu.Unlock()
	delete(h.room.moving, h)
}

// Release gives back all the room.
func (h *Hold) Release() {
	if h != nil {
		h.Arrived()
		h.room.bytes.Release(h.taken)
		h.taken = 0
	}
}

// Encode takes room for a large response, and runs its encoding in its turn.
func (h *Hold) Encode(ctx context.Context, bytes int, encode func()) error {
	if err := h.Take(ctx, bytes); err != nil {
		return err
	}
	return inBulk(ctx, func() error {
		encode()
		return nil
	})
}
