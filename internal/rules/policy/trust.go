package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"guardfs/containment"
)

// The workspace's own file may classify its files and tighten the rest. These
// checks compare outcomes, so a file that restates the policy passes.

func looserGate(before, after Policy, _ string) string {
	if after.Gate.Mode.Looser(before.Gate.Mode) {
		return fmt.Sprintf("loosen the gate from %s to %s", before.Gate.Mode, after.Gate.Mode)
	}
	return ""
}

func widerMode(before, after Policy, _ string) string {
	if after.Containment.Mode.Wider(before.Containment.Mode) {
		return fmt.Sprintf("widen containment from %s to %s", before.Containment.Mode, after.Containment.Mode)
	}
	return ""
}

func moreViewers(before, after Policy, _ string) string {
	all := slices.Contains(before.Gate.Viewers, everyProgram)
	return first("add the viewer %q", after.Gate.Viewers, func(name string) bool {
		return slices.Contains(before.Gate.Searchers, name) || !all && !slices.Contains(before.Gate.Viewers, name)
	})
}

func fewerSearchers(before, after Policy, _ string) string {
	return first("remove the searcher %q", before.Gate.Searchers, func(name string) bool {
		return !slices.Contains(after.Gate.Searchers, name)
	})
}

func moreWritable(before, after Policy, workspace string) string {
	return first("make %q writable", after.Containment.Writable, func(dir string) bool {
		return !before.permits(dir, workspace)
	})
}

func moreTemp(before, after Policy, workspace string) string {
	return first("make %q writable", after.Containment.Temp, func(dir string) bool {
		return !before.permitsTemp(dir, workspace)
	})
}

// onlyGrows is a list that the workspace's file may add to, and no more.
func onlyGrows(name string, k kind, list func(*Policy) *[]string) key {
	return key{name: name, kind: k, list: list, loosens: func(before, after Policy, _ string) string {
		return first("take %q out of "+name, *list(&before), func(entry string) bool { return !slices.Contains(*list(&after), entry) })
	}}
}

// onlyShrinks is a list that the workspace's file may take from, and no more.
func onlyShrinks(name string, k kind, list func(*Policy) *[]string) key {
	return key{name: name, kind: k, list: list, loosens: func(before, after Policy, _ string) string {
		return first("add %q to "+name, *list(&after), func(entry string) bool { return !slices.Contains(*list(&before), entry) })
	}}
}

// fixed is a list that the workspace's file may only restate.
func fixed(name string, k kind, list func(*Policy) *[]string) key {
	grows, shrinks := onlyGrows(name, k, list), onlyShrinks(name, k, list)
	return key{name: name, kind: k, list: list, loosens: func(before, after Policy, workspace string) string {
		return cmp.Or(grows.loosens(before, after, workspace), shrinks.loosens(before, after, workspace))
	}}
}

// onlyOff is a switch that the workspace's file may turn off, and not on.
func onlyOff(name string, field func(*Policy) *bool) key {
	return key{name: name, syntax: boolean,
		word: func(p *Policy) (string, textField) { return strconv.FormatBool(*field(p)), (*toggle)(field(p)) },
		loosens: func(before, after Policy, _ string) string {
			if *field(&after) && !*field(&before) {
				return "turn on " + name
			}
			return ""
		}}
}

func moreCache(before, after Policy, _ string) string {
	if after.Sandbox.CacheMiB > before.Sandbox.CacheMiB {
		return fmt.Sprintf("give the caches more than %d MiB", before.Sandbox.CacheMiB)
	}
	return ""
}

// otherCacheDisk refuses a lower limit too, which would drop other workspaces' caches.
func otherCacheDisk(before, after Policy, _ string) string {
	if n := after.Sandbox.CacheDiskMiB; n != 0 && n != before.Sandbox.CacheDiskMiB {
		return "set sandbox.cache_disk_mib to anything but 0"
	}
	return ""
}

// first formats the first entry of list that is bad, or returns "".
func first(format string, list []string, bad func(string) bool) string {
	if i := slices.IndexFunc(list, bad); i >= 0 {
		return fmt.Sprintf(format, list[i])
	}
	return ""
}

// permits reports whether p already lets a session write below dir.
func (p Policy) permits(dir, workspace string) bool {
	if p.Containment.Mode == containment.FullAccess {
		return true
	}
	roots := p.WritableRoots()
	if rel, err := filepath.Rel(workspace, dir); err == nil && filepath.IsLocal(rel) {
		return containment.NewRules(p.Containment.Mode, workspace, roots).Allows(rel)
	}
	return slices.ContainsFunc(roots, func(root string) bool { return containment.Within(root, dir) })
}

func (p Policy) permitsTemp(dir, workspace string) bool {
	return slices.Contains(p.Containment.Temp, dir) || p.permits(dir, workspace)
}

// limitTo drops the roots that trusted, the same layers without the workspace's
// file, does not grant. That file may open "src" as part of narrowing the mode,
// and this must not survive a later --mode read-only.
func (p *Policy) limitTo(trusted Policy, workspace string) {
	c := &p.Containment
	c.Writable = slices.DeleteFunc(slices.Clone(c.Writable), func(dir string) bool { return !trusted.permits(dir, workspace) })
	c.Temp = slices.DeleteFunc(slices.Clone(c.Temp), func(dir string) bool { return !trusted.permitsTemp(dir, workspace) })
}
