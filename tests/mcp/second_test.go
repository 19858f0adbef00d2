package mcp

import (
	"testing"

	"guardfs/tests/harness"
)

func TestToolsReachASecondRepository(t *testing.T) {
	harness.Each(t, placements, func(w *harness.World, start start) {
		other := w.AlsoWorkspace(w.Dir + "/other")
		w.Write("f", "here\n")
		w.Write(other+"/f", "there\n")
		w.Write(other+"/secret", "there\n")
		w.Write(other+"/.guardfs.toml", "protect.hidden = ['secret']\n")
		c := start(w, "--writable", other)

		c.does("read", args{"path": "f"}, "here")
		c.expect("write", args{"path": "../other/f", "content": "mine\n"}, true, "FS_NOT_OBSERVED")
		c.does("read", args{"path": other + "/f"}, "there")
		c.gives("glob", args{"pattern": "../other/[fs]*"}, other+"/f")
		c.gives("grep", args{"pattern": "there", "path": "../other"}, other+"/f:1:there")
		c.does("edit", args{"path": "../other/f", "old_string": "there", "new_string": "mine"}, "Updated "+other+"/f")
		w.Holds(other+"/f", "mine\n")

		w.Session("-C", other).Sh("cat f; echo theirs > f").OK()
		c.expect("write", args{"path": "../other/f", "content": "again\n"}, true, "FS_STALE_VERSION.*theirs")
		c.expect("read", args{"path": "../other/secret"}, true, "FS_SANDBOX_DENIED")
		c.expect("write", args{"path": w.Outside + "/f", "content": "x"}, true, "outside the workspace")
		w.Holds("f", "here\n")
	})
}
