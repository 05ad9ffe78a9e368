package main

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
)

//go:embed peer.py
var peerScript string

// peer is a running peer.py.
type peer struct {
	version  string
	command  *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
}

// startPeer returns once the model and the batches are in folder.
func startPeer(python, folder string) (*peer, error) {
	args := []string{"-c", peerScript, folder}
	for _, n := range []int{treeCount, leafCount, featureCount, batchCount, candidateCount} {
		args = append(args, strconv.Itoa(n))
	}
	p := &peer{command: exec.Command(python, args...)}
	p.command.Stderr = os.Stderr
	replies, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.replies = bufio.NewReader(replies)
	p.requests, err = p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("starting LightGBM: %w", err)
	}
	if _, err := fmt.Fscanln(p.replies, &p.version); err != nil {
		p.stop()
		return nil, fmt.Errorf("LightGBM trained no model: %w", err)
	}
	return p, nil
}

// time has LightGBM predict every batch, and returns the seconds that it counted.
func (p *peer) time() (seconds float64, err error) {
	if _, err := fmt.Fprintln(p.requests); err != nil {
		return 0, fmt.Errorf("asking LightGBM for a round: %w", err)
	}
	if _, err := fmt.Fscanln(p.replies, &seconds); err != nil {
		return 0, fmt.Errorf("reading LightGBM's time: %w", err)
	}
	return seconds, nil
}

// stop ends the script by closing its input. If it failed, it has already said why.
func (p *peer) stop() {
	_ = p.requests.Close()
	_ = p.command.Wait()
}
