package service

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"guardfs/gate"
	"guardfs/internal/api"
	"guardfs/tests/harness"
)

func TestPaths(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("d/a b", "12345")
		w.Sh(`ln -s d link; ln "d/a b" hard; ln -s "$OUTSIDE" out; ln -s nowhere dangling; mkfifo d/pipe; touch d.txt; chmod 640 hard`).OK()
		a := newAgent(w)

		file := decode[api.Resolved](a.get("resolve/link/a%20b"))
		same(w, "resolved", file, api.Resolved{
			Key: file.Key, Path: "d/a b", ProcessPath: api.Path(w.Workspace + "/d/a b"), URL: "file://" + w.Workspace + "/d/a%20b",
		})
		for target, equal := range map[string]bool{
			"hard": true, "d/../d/a%20b": true, "none/../link/a%20b": true, w.Workspace + "/hard": true, "d.txt": false, "new": false,
		} {
			same(w, "the key of "+target, decode[api.Resolved](a.get("resolve/"+target)).Key == file.Key, equal)
		}
		for target, want := range map[string]bool{
			"d?child=link/new": true, "link?child=d": true, "?child=d": true, "d?child=d.txt": false, "?child=out/x": false, "d?child=d/..": false,
		} {
			a.get("contains/" + target).holds(fmt.Sprintf("{\"contains\":%t}\n", want))
		}

		info := decode[api.Info](a.get("info/link/a%20b"))
		same(w, "info", fmt.Sprint(info.Exists, info.Type, info.Size, info.Mode), fmt.Sprint(true, api.Regular, 5, 0o640))
		same(w, "version", `"`+string(info.Version)+`"`, a.get("files/hard").header.Get("ETag"))
		same(w, "stat", decode[api.Info](a.get("info/link")).Type, api.Directory)
		same(w, "lstat", decode[api.Info](a.get("info/dangling?follow=false")).Target, "nowhere")
		same(w, "lstat", decode[api.Info](a.get("info/out?follow=false")).Type, api.Symlink)
		for _, target := range []string{"dangling", "none/x", "none?follow=false", "none/x?follow=false"} {
			same(w, target, decode[api.Info](a.get("info/"+target)).Exists, false)
		}
		a.get("info/hard/x").refused(gate.NotDirectory)
		a.get("info/hard/x?follow=false").refused(gate.NotDirectory)

		a.get("list/link").holds(`[{"name":"a b","type":"file","size":5},{"name":"pipe","type":"other","size":0}]` + "\n")
		a.get("list/hard").refused(gate.NotDirectory)
		a.get("list/none").refused(gate.NotFound)
		a.get("files/d").refused(gate.NotRegularFile)
		a.get("files/d/pipe").refused(gate.NotRegularFile)
		a.Sh("ln -s loop loop").OK()
		a.get("files/loop").refused(gate.IOError)
	})
}

func TestOnlyAReadThatSendsContentObserves(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Write("f", "0123\xff56789")
		a := newAgent(w)
		etag := a.ask(http.MethodHead, "files/f", "").ok().header.Get("ETag")
		a.get("info/f").ok()
		a.get("files/f?text=true").refused(gate.NotText)
		a.get("files/f?max_bytes=9").refused(gate.TooLarge)
		a.get("files/f", "Range: bytes=10-").is(http.StatusRequestedRangeNotSatisfiable)
		a.get("files/f", `If-Match: "other"`).refused(gate.StaleVersion)
		a.Sh("echo x > f").Refused(gate.NotObserved, "f")

		part := a.get("files/f?max_bytes=10", "Range: bytes=1-3").is(http.StatusPartialContent).holds("123")
		same(w, "range", part.header.Get("Content-Range"), "bytes 1-3/10")
		a.get("files/f", "Range: bytes=-2", "If-Range: "+etag).holds("89")
		a.get("files/f", "If-None-Match: "+etag).is(http.StatusNotModified)
		a.Sh("echo x > f").OK()
		a.get("files/f?text=true", "Range: bytes=1-", "If-Range: "+etag).ok().holds("x\n")
	})
}

func TestAStreamTakesConstantMemoryAndHoldsOneVersion(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Sh("truncate -s 1G big; truncate -s 20M a b c").OK()
		p := python(w)
		p.Eval(`
response, size = send("GET", "files/big"), 0
while part := response.read(1 << 20):
    size += len(part)
print(size)
open("big", "ab").write(b"observed")`).Prints("1073741824\n")
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.Status().PID))
		w.Must(err)
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kib int
		if _, err := fmt.Sscan(peak, &kib); err != nil || kib > 200<<10 {
			w.Fatalf("the daemon's peak memory is %d KiB (%v)", kib, err)
		}

		for change, want := range map[string]string{
			"echo new | dd of=a conv=notrunc bs=1M seek=19 status=none": "short False\n",
			"echo new > t; mv t b": "whole False\n",
		} {
			name := map[bool]string{true: "a", false: "b"}[strings.Contains(change, "dd")]
			p.Eval(`del local.connection; response = send("GET", "files/` + name + `")`).OK()
			w.Sh(change).OK()
			p.Eval(`
try:
    print("whole", b"new" in response.read())
except http.client.IncompleteRead as cut:
    print("short", b"new" in cut.partial)`).Prints(want)
		}
	})
}

func TestMalformedRequests(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("f", "old\n")
		a := newAgent(w)
		a.get("files/f").ok()
		w.Untouched("f", func() {
			for _, query := range []string{"scop=a", "scope=", "scope=a&scope=b", "mode=wide", "show=all", "scope=%zz"} {
				a.put("f?"+query, "x").refused("FS_BAD_REQUEST")
			}
			for _, header := range []string{"If-Match: bare", `If-Match: W/"weak"`, "If-Match;", `If-None-Match: "v"`, "Content-Range: bytes 0-0/9"} {
				a.put("f", "x", header).refused("FS_BAD_REQUEST")
			}
			for _, body := range []string{"", "[]", `{"old": "old"}`, `{"old": "", "new": "x"}`, `{"old": "o", "new": "", "al": true}`} {
				a.ask(http.MethodPatch, "files/f", body).refused("FS_BAD_REQUEST")
			}
			a.edit("f", "old", "\x00").refused(gate.NotText)
			a.put("f", "x", "Content-Length: 67108865").refused(gate.TooLarge)
			a.put(strings.Repeat("d/", 2048)+"f", "x").refused(gate.TooLarge)
			a.put("d/e/"+strings.Repeat("n", 256), "x").refused(gate.TooLarge)
			a.put("d/", "x").refused(gate.NotRegularFile)
			a.put("f/x", "x").refused(gate.NotDirectory)
		})
		w.Sh("ls -A").Prints("f\n")
	})
}

func TestAskingWhetherAFileExistsObservesNothing(t *testing.T) {
	harness.RunAs(t, "user", func(w *harness.World) {
		w.Write("f", "unseen")
		a := newAgent(w)
		a.get("files/f", "If-None-Match: *").is(http.StatusNotModified)
		a.put("f", "x").refused(gate.NotObserved)
	})
}
