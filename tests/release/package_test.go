package release

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// dpkg acts on the scratch root. It overrides a small system's rule against docs.
func dpkg(w *harness.World, root, args string) harness.Result {
	w.Helper()
	return w.Sh(fmt.Sprintf("dpkg --root %s --log /dev/null --force-not-root --path-include '*' %s", root, args))
}

// install installs the package on a system that has fuse3 and nothing else.
func install(w *harness.World, r release, root string) {
	w.Helper()
	w.Write(root+"/var/lib/dpkg/status", w.Sh("dpkg-query --status fuse3").OK().Stdout)
	w.Write(root+"/var/lib/dpkg/info/fuse3.list", "")
	dpkg(w, root, "--install "+r.deb(runtime.GOARCH)).Exits(0)
}

func TestInstalledPackageRunsTheDemonstration(t *testing.T) {
	asUser(t, func(w *harness.World, r release, root string) {
		install(w, r, root)
		dpkg(w, root, "--verify guardfs").Prints("")
		demonstrates(w, root+"/usr/share/guardfs/demo", root+"/usr/bin/guardfs")

		dpkg(w, root, "--purge guardfs").Exits(0)
		w.Lacks(root + "/usr")
	})
}

func TestPackageNeedsFuse3(t *testing.T) {
	asUser(t, func(w *harness.World, r release, root string) {
		w.Write(root+"/var/lib/dpkg/status", "")
		dpkg(w, root, "--install "+r.deb(runtime.GOARCH)).Fails().Says("guardfs depends on fuse3")
	})
}

func TestInstalledVersionsAgree(t *testing.T) {
	asUser(t, func(w *harness.World, r release, root string) {
		install(w, r, root)
		w.Guardfs("--version").Prints(fmt.Sprintf("guardfs version %s (commit %s)\n", r.version, r.commit))
		contains(w, dpkg(w, root, "--status guardfs").OK().Stdout, "\nVersion: "+r.version+"\n")

		mcp := w.Command("guardfs", "mcp")
		requests, err := mcp.StdinPipe()
		w.Must(err)
		server := w.Start(mcp)
		_, err = fmt.Fprintln(requests, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
			`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
		w.Must(err)
		contains(w, server.Await("\n"), `"serverInfo":{"name":"guardfs","version":"`+r.version+`"`)
		w.Must(requests.Close())
		server.Wait().OK()
	})
}

func TestBothArchitectures(t *testing.T) {
	asUser(t, func(w *harness.World, r release, _ string) {
		sums := w.Sh("cd " + r.repo + "/dist; sha256sum --check SHA256SUMS").OK().Stdout
		for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			contains(w, sums, "_"+arch+".deb: OK", "_linux_"+arch+": OK")
			w.Sh("dpkg-deb --field " + r.deb(arch) + " Architecture").Prints(arch + "\n")
			w.Sh(fmt.Sprintf("dpkg-deb --extract %s %s; cmp %[2]s/usr/bin/guardfs %s", r.deb(arch), arch, r.binary(arch))).OK()

			binary, err := elf.Open(r.binary(arch))
			w.Must(err)
			if binary.Machine != machine {
				w.Errorf("the %s binary is for %v", arch, binary.Machine)
			}
			for _, segment := range binary.Progs {
				if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
					w.Errorf("the %s binary is not static: it has %v", arch, segment.Type)
				}
			}
			w.Must(binary.Close())
			if strings.Contains(w.Read(r.binary(arch)), ".SH SYNOPSIS") {
				w.Errorf("the %s binary holds the manual page's generator", arch)
			}

			build, err := buildinfo.ReadFile(r.binary(arch))
			w.Must(err)
			notices := w.Read(arch + "/usr/share/doc/guardfs/copyright")
			contains(w, notices, "Redistribution and use in source and binary forms", "Permission is hereby granted")
			for _, module := range build.Deps {
				contains(w, notices, module.Path+" "+module.Version)
			}
		}
	})
}

var (
	listedCommand = regexp.MustCompile(`(?m)^([a-z][a-z-]*)\t`)
	listedFlag    = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
)

func TestManualHasEveryCommandAndFlag(t *testing.T) {
	asUser(t, func(w *harness.World, r release, root string) {
		install(w, r, root)
		// Not man, which small systems replace with a notice.
		shown := w.Sh("set -o pipefail; zcat " + root + "/usr/share/man/man1/guardfs.1.gz | groff -man -ww -Tascii -P-cbou -rLL=200n").OK()
		if shown.Stderr != "" {
			w.Errorf("groff warns: %s", shown.Stderr)
		}
		contains(w, shown.Stdout, "guardfs "+r.version+" ", "2024-02-29", "\n   guardfs run ", "--mode MODE")

		sections := strings.Split(shown.Stdout, "\n   guardfs ")[1:]
		var check func(parent string)
		check = func(parent string) {
			for _, listed := range listedCommand.FindAllStringSubmatch(w.Sh("guardfs __complete "+parent+"''").OK().Stdout, -1) {
				if listed[1] == "help" || listed[1] == "completion" {
					continue
				}
				command, section := parent+listed[1]+" ", ""
				for _, s := range sections {
					if section == "" && strings.HasPrefix(strings.Replace(s, "\n", " ", 1), command) {
						section = s
					}
				}
				if section == "" {
					w.Fatalf("the manual lacks: guardfs %s", command)
				}
				help, _, _ := strings.Cut(w.Sh("guardfs "+command+"--help").OK().Stdout, "Global Flags:")
				for _, flag := range listedFlag.FindAllStringSubmatch(help, -1) {
					if flag[1] != "--help" {
						contains(w, section, flag[1])
					}
				}
				check(command)
			}
		}
		check("")
	})
}
