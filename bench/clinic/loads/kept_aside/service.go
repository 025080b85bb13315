// Eight goroutines, whose habit is the first argument: parallel, mutex or garbage.
package main

import (
	"crypto/sha512"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
)

type node struct{ left, right *node }

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

var live *node

func main() {
	block := make([]byte, 1<<20)
	var mutex sync.Mutex
	job := map[string]func(){
		"parallel": func() { sha512.Sum512(block) },
		"mutex": func() {
			mutex.Lock()
			sha512.Sum512(block)
			mutex.Unlock()
		},
		"garbage": func() { tree(14) },
	}[os.Args[1]]
	if os.Args[1] == "garbage" {
		live = tree(20)
		debug.SetGCPercent(10)
	}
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
