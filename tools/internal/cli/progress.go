package cli

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress shows one bar at a time on standard error, and nothing unless that is a
// terminal. It is safe for concurrent use.
type progress struct {
	mu    sync.Mutex
	out   io.Writer // nil when quiet
	stage string
	bar   *progressbar.ProgressBar
}

func (p *printer) progress() *progress {
	if !isTerminal(p.stderr) {
		return new(progress)
	}
	return &progress{out: p.stderr}
}

// show says how far a stage has come. A new stage replaces the bar of the last.
func (p *progress) show(stage string, done, total int64) {
	if p.out == nil || total <= 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil || stage != p.stage {
		p.erase()
		p.stage, p.bar = stage, progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.out),
			progressbar.OptionSetDescription(safe(stage)),
			progressbar.OptionSetWidth(24),
			progressbar.OptionThrottle(80*time.Millisecond),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionClearOnFinish())
	}
	if total != p.bar.GetMax64() {
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(min(done, total)) // a bar that cannot be drawn fails no command
}

// clear removes the bar. Call it before printing.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

func (p *progress) erase() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}
