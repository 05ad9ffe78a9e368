package requestlog

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/trawl/trawl/internal/query"
)

// The lines that may wait for the disk.
const mostWaitingLines, mostWaitingBytes = 1024, 16 << 20

// Recorder appends requests to DIR/requests.jsonl. No caller waits for the disk: if that
// falls behind, requests are left out.
type Recorder struct {
	dir          string
	fileBytes    int
	failed       func(error)
	waiting      chan []byte
	waitingBytes atomic.Int64
	stop, ended  chan struct{}
}

// NewRecorder starts one whose file, before it outgrows fileBytes, becomes requests.1.jsonl.
func NewRecorder(dir string, fileBytes int, failed func(error)) *Recorder {
	r := &Recorder{
		dir: dir, fileBytes: fileBytes, failed: failed,
		waiting: make(chan []byte, mostWaitingLines), stop: make(chan struct{}), ended: make(chan struct{}),
	}
	go r.run()
	return r
}

// Add records a request, without its debug and why. It keeps none of the request's memory.
func (r *Recorder) Add(request *query.Request) {
	line, err := encode(request)
	if err != nil {
		r.failed(err)
		return
	}
	if len(line) > r.fileBytes || r.waitingBytes.Load() > mostWaitingBytes {
		return
	}
	select {
	case r.waiting <- line:
		r.waitingBytes.Add(int64(len(line)))
	default:
	}
}

func encode(request *query.Request) ([]byte, error) {
	var dag any = request.Name
	if request.Name == "" {
		dag = json.RawMessage(request.DAG)
	}
	line, err := json.Marshal(struct {
		DAG       any            `json:"dag"`
		Params    map[string]any `json:"params,omitempty"`
		TimeoutMS float64        `json:"timeout_ms,omitempty"`
		Now       time.Time      `json:"now,omitzero"`
		Partial   bool           `json:"partial,omitempty"`
		Variant   string         `json:"variant,omitempty"`
		Served    string         `json:"served_variant,omitempty"`
	}{
		dag, request.Params, float64(request.Timeout) / float64(time.Millisecond), request.Now.UTC(), request.Partial,
		request.Variant, request.Served,
	})
	return append(line, '\n'), err
}

// Close writes what is waiting.
func (r *Recorder) Close() {
	close(r.stop)
	<-r.ended
}

func (r *Recorder) run() {
	defer close(r.ended)
	for {
		select {
		case line := <-r.waiting:
			r.waitingBytes.Add(-int64(len(line)))
			if err := r.write(line); err != nil {
				r.failed(err)
			}
		case <-r.stop:
			if len(r.waiting) == 0 {
				return
			}
		}
	}
}

// write opens the file anew each time, so that it can be moved away at any moment.
func (r *Recorder) write(line []byte) error {
	path, size := filepath.Join(r.dir, "requests.jsonl"), int64(0)
	if info, err := os.Stat(path); err == nil {
		size = info.Size()
	}
	if size+int64(len(line)) > int64(r.fileBytes) {
		if err := os.Rename(path, filepath.Join(r.dir, "requests.1.jsonl")); err != nil {
			return err
		}
		size = 0
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(line); err != nil {
		err = errors.Join(err, file.Truncate(size)) // half a line would spoil the next
	}
	return errors.Join(err, file.Close())
}
