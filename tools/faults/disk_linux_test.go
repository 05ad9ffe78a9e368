package faults

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

// A seccomp filter hands a command's writes, syncs and renames to the test, which lets each
// go on or fails it. So the binary needs no hooks, and its libraries are tested with it.

const launcherVariable = "TRAWL_TEST_UNDER_FILTER"

var (
	onDescriptor = map[int32]string{
		unix.SYS_WRITE: "write", unix.SYS_PWRITE64: "write", unix.SYS_FTRUNCATE: "truncate", unix.SYS_FSYNC: "sync",
		unix.SYS_FDATASYNC: "sync",
	}
	onName = map[int32]string{
		unix.SYS_RENAMEAT: "rename", unix.SYS_RENAMEAT2: "rename", unix.SYS_LINKAT: "link", unix.SYS_MKDIRAT: "mkdir",
	}
)

// The test binary is also the launcher: it takes the filter, sends the test its end, and becomes the command.
func init() {
	if os.Getenv(launcherVariable) == "" {
		return
	}
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, calls := range []map[int32]string{onDescriptor, onName} {
		for number := range calls {
			program = append(program,
				unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
				unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
		}
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		panic(errno)
	}
	check(unix.Sendmsg(3, []byte{0}, unix.UnixRights(int(listener)), nil, 0))
	panic(syscall.Exec(os.Args[1], os.Args[1:], os.Environ()))
}

// disk fails one of the calls that a command makes on the files in its folder.
type disk struct {
	at     int    // the call that fails, from 1
	full   bool   // every later one fails too
	spared string // calls on paths that hold this are not counted

	mu     sync.Mutex
	paused bool
	calls  int
	failed string // the first call that did
}

func (d *disk) errno() unix.Errno {
	if d.full {
		return unix.ENOSPC
	}
	return unix.EIO
}

func (d *disk) pause(paused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.paused = paused
}

func (d *disk) failure() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.failed
}

func (d *disk) start(t *testing.T, command *exec.Cmd) *testbin.Process {
	ends := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	defer unix.Close(ends[0])
	theirs := os.NewFile(uintptr(ends[1]), "socket")
	command.Path, command.Args = must(os.Executable()), append([]string{"launcher"}, command.Args...)
	command.Env, command.ExtraFiles = append(command.Env, launcherVariable+"=1"), []*os.File{theirs}
	process := testbin.Start(t, command)
	theirs.Close()
	rights := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(ends[0], make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
	check(err)
	if size == 0 {
		testenv.Missing(t, "this test needs seccomp notifications, as in Linux 5.19: %.200s", process.Log())
	}
	go d.answer(must(unix.ParseUnixRights(&must(unix.ParseSocketControlMessage(rights))[0]))[0], command.Dir)
	return process
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      [12]byte
	args   [6]uint64
}

type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

func (d *disk) answer(listener int, dir string) {
	defer unix.Close(listener)
	for {
		waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(waiting, -1); err != nil {
			continue // interrupted
		} else if waiting[0].Revents&unix.POLLIN == 0 {
			return
		}
		var n notification
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV,
			uintptr(unsafe.Pointer(&n))); errno != 0 {
			continue // the call was interrupted, and comes again
		}
		r := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if d.fails(&n, dir) {
			r.errno, r.flags = -int32(d.errno()), 0
		}
		for errno := unix.EINTR; errno == unix.EINTR; {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND,
				uintptr(unsafe.Pointer(&r)))
		}
	}
}

func (d *disk) fails(n *notification, dir string) bool {
	call := onName[n.number]
	if call == "" {
		path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.thread, n.args[0]))
		name, ours := strings.CutPrefix(path+"/", dir+"/")
		if !ours || (d.spared != "" && strings.Contains(name, d.spared)) {
			return false
		}
		call = onDescriptor[n.number] + " " + name
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.paused {
		return false
	}
	d.calls++
	if d.calls == d.at {
		d.failed = call
	}
	return d.calls == d.at || (d.full && d.calls > d.at)
}
