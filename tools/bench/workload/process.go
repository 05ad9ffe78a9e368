package workload

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Process is a program that runs beside a benchmark.
type Process struct {
	command *exec.Cmd
	log     string
	ended   chan struct{}
}

// Start starts a command, with its output going to a file.
func Start(command *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{command, logPath, make(chan struct{})}
	go func() {
		_ = command.Wait() // the log tells why
		close(p.ended)
	}()
	return p, nil
}

// Frozen runs some work while the process is stopped.
func (p *Process) Frozen(work func() error) error {
	if err := p.command.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return errors.Join(work(), p.command.Process.Signal(syscall.SIGCONT))
}

// Await polls until ready returns nil. If the process or ctx ends first, it stops the
// process and fails.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	for err := ready(); err != nil; err = ready() {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-p.ended:
		case <-ctx.Done():
		}
		p.Stop()
		return fmt.Errorf("%s did not become ready: %w\n%s", p.command, err, p.Log())
	}
	return nil
}

// Log returns what the process has written so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// Stop ends the process and waits for it.
func (p *Process) Stop() {
	_ = p.command.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-p.ended:
	case <-time.After(10 * time.Second):
		_ = p.command.Process.Kill()
		<-p.ended
	}
}

// Usage is what a process has taken.
type Usage struct {
	CPU      time.Duration // of all threads, in user and kernel mode
	Resident int64         // bytes, mapped files included
}

// Usage returns the process's usage so far.
func (p *Process) Usage() (Usage, error) { return usageOf(p.command.Process.Pid) }

// OwnUsage returns that of the benchmark itself.
func OwnUsage() (Usage, error) { return usageOf(os.Getpid()) }

func usageOf(pid int) (Usage, error) {
	p := &process.Process{Pid: int32(pid)}
	times, errTimes := p.Times()
	memory, errMemory := p.MemoryInfo()
	if err := errors.Join(errTimes, errMemory); err != nil {
		return Usage{}, err
	}
	return Usage{time.Duration((times.User + times.System) * float64(time.Second)), int64(memory.RSS)}, nil
}
