// Calls that grow their goroutine's stack, and change threads.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func descend(depth int) int {
	var frame [64]int
	frame[depth%64] = depth
	if depth == 0 {
		time.Sleep(10 * time.Millisecond)
		return 0
	}
	return descend(depth-1) + 1 + frame[(depth+1)%64]
}

// Its name looks like that of a C function's unlikely part.
//
//go:noinline
func cold(depth int) int { return depth - 1 }

func main() {
	var group sync.WaitGroup
	var most [4]time.Duration
	for i := range most {
		group.Add(1)
		go func(i int) {
			begin := time.Now()
			descend(cold(200))
			most[i] = time.Since(begin)
			group.Done()
		}(i)
	}
	group.Wait()
	fmt.Println(int64(most[0] + most[1] + most[2] + most[3]))
}
