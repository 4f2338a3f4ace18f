// The part of switches.go that calls C, and is called back.
package main

// void c_spin(void);
// void c_calls_back(void);
// int usleep(unsigned);
import "C"

//go:noinline
func inC() {
	printBacktrace()
	for more := stint(); more(); {
		C.c_spin()
	}
}

//export calledBack
//go:noinline
func calledBack() {
	descend(200) // This moves the goroutine's stack, beneath the C frames.
	for more := stint(); more(); {
		C.c_spin()
		for i := 0; i < 100000; i++ {
			sink += i
		}
	}
}

//go:noinline
func throughC() {
	printBacktrace()
	C.c_calls_back()
	grown <- 0
}

//go:noinline
func napsInC() {
	printBacktrace()
	for i := 0; i < 20; i++ {
		C.usleep(10000)
	}
}

//go:noinline
func stuckInC() {
	printBacktrace()
	for {
		C.usleep(100000000)
	}
}

func init() {
	waitInC = func() {
		napsInC()
		stuckInC()
	}
	withC = func() {
		inC()
		go throughC()
		<-grown
	}
}
