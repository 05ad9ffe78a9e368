package peer

import (
	"bytes"
	"os"
	"os/exec"

	"golang.org/x/sys/cpu"
)

// Kernels names the instructions with which a Redis program compares quantized vectors. No command tells, so this is
// the widest routine that the program has a symbol for and the processor can run.
func Kernels(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	has := func(set string) bool { return bytes.Contains(binary, []byte("vectors_distance_q8_"+set)) }
	switch {
	case cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && has("avx512"):
		return "avx512", nil
	case cpu.X86.HasAVX2 && has("avx2"):
		return "avx2", nil
	}
	return "unknown", nil
}
