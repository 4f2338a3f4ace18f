// Each function that main runs makes Go's runtime switch stacks in one way. It first prints its own
// backtrace, from the root, as a line of folded stacks.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var sink int

//go:noinline
func printBacktrace() {
	pcs := make([]uintptr, 64)
	line := ""
	for frames, more := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		line = frame.Function + ";" + line
	}
	syscall.Write(1, []byte(line+"\n"))
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// A test for a loop, which holds for a fixed amount of CPU time.
func stint() func() bool {
	end := cpuTime() + 150*time.Millisecond
	return func() bool { return cpuTime() < end }
}

//go:noinline
func onSystemStack() {
	printBacktrace()
	pcs := make([]uintptr, 32)
	for more := stint(); more(); {
		for i := 0; i < 1000; i++ {
			runtime.Callers(0, pcs)
		}
	}
}

//go:noinline
func inVdso() {
	printBacktrace()
	for more := stint(); more(); {
		for i := 0; i < 10000; i++ {
			sink += time.Now().Nanosecond()
		}
	}
}

//go:noinline
func descend(depth int) int {
	var words [32]int
	if depth > 0 {
		words[depth%32] = descend(depth - 1)
	}
	return words[sink&31]
}

var grown = make(chan int)
var printed bool

//go:noinline
func growing() {
	if !printed {
		printed = true
		printBacktrace()
	}
	grown <- descend(200)
}

//go:noinline
func signalled() {
	printBacktrace()
	runtime.LockOSThread()
	pid, tid := syscall.Getpid(), syscall.Gettid()
	for more := stint(); more(); {
		for i := 0; i < 100; i++ {
			syscall.Tgkill(pid, tid, syscall.SIGURG)
		}
	}
	runtime.UnlockOSThread()
}

var withC = func() {}
var waitInC = func() {}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "waits" {
		waitInC()
	}
	onSystemStack()
	inVdso()
	for more := stint(); more(); {
		go growing()
		sink += <-grown
	}
	signalled()
	withC()
}
