// Eight goroutines, whose habit is the first argument: sleeps or bursts.
package main

import (
	"fmt"
	"math/rand"
	"os"
	"runtime"
	"syscall"
	"time"
)

const rusageThread = 1

func threadTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(rusageThread, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// turnsPerMillisecond times the loop in CPU time, so that neither a quota nor a neighbour skews it.
func turnsPerMillisecond() int {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start, turns := threadTime(), 0
	for threadTime()-start < 40*time.Millisecond {
		compute(100_000)
		turns += 100_000
	}
	return turns / 40
}

//go:noinline
func compute(turns int) (state uint64) {
	for turn := 0; turn < turns; turn++ {
		state = state*6364136223846793005 + 1
	}
	return state
}

func main() {
	millisecond := turnsPerMillisecond()
	const period = 500 * time.Millisecond
	job := map[string]func(){
		"sleeps": func() {
			compute(2 * millisecond)
			time.Sleep(time.Duration(10+rand.Intn(30)) * time.Millisecond)
		},
		"bursts": func() {
			time.Sleep(time.Until(time.Now().Truncate(period).Add(period)))
			compute(15 * millisecond)
		},
	}[os.Args[1]]
	for worker := 0; worker < 8; worker++ {
		go func() {
			for {
				job()
				fmt.Println()
			}
		}()
	}
	select {}
}
