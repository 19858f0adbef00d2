package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("fscall: ")
	uid := flag.Int("u", -1, "the user to become")
	groups := flag.String("g", "", "that user's group, then any supplementary groups")
	umask := flag.Int("m", 0, "the umask")
	flag.Parse()

	// The mount namespace that bind makes belongs to one thread.
	runtime.LockOSThread()
	signal.Ignore(unix.SIGXFSZ, unix.SIGIO)
	unix.Umask(*umask)
	if *uid >= 0 {
		if err := become(*uid, *groups); err != nil {
			log.Fatalf("cannot become user %d: %v", *uid, err)
		}
	}
	fmt.Println(chain(flag.Args()))
}

func become(uid int, groups string) error {
	var gids []int
	for group := range strings.SplitSeq(groups, ",") {
		gids = append(gids, number(group))
	}
	return errors.Join(syscall.Setgroups(gids[1:]), syscall.Setgid(gids[0]), syscall.Setuid(uid))
}

func chain(words []string) string {
	for {
		end := slices.Index(words, ":")
		if end < 0 {
			value, err := call(words)
			if err != nil {
				return errnoName(err)
			}
			return value
		}
		if _, err := call(words[:end]); err != nil {
			return errnoName(err) + " in " + words[0]
		}
		words = words[end+1:]
	}
}

func call(words []string) (string, error) {
	if len(words) == 0 {
		log.Fatal("name a call")
	}
	name, args := words[0], words[1:]
	if c, ok := plainCalls[name]; ok {
		return "0", c.run(args)
	}
	c, ok := compoundCalls[name]
	if !ok || len(args) != c.arity {
		log.Fatalf("there is no call %s with %d arguments", name, len(args))
	}
	return c.run(args)
}

func errnoName(err error) string {
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		log.Fatal(err)
	}
	return unix.ErrnoName(errno)
}
